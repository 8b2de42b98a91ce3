//! Defining, altering, deleting and listing objects.

use ferrymq_commit_stream::{QueueId, Record, RecordKey};
use ferrymq_objects::{Catalog, Config, Definition, LocalQueueConfig};
use ferrymq_proto::{
    Error, QueueName, Reason, Timestamp,
    link::Partner,
    v1::{self, ObjectType, value::Kind},
};

use crate::{Engine, queue::Queue, state::State};

/// What a new queue manager's store starts with: its identity, the default objects and `extra`.
pub fn initial_records(
    identity: Partner,
    extra: &[v1::DefineObjectRequest],
    now: Timestamp,
) -> Result<Vec<Record>, Error> {
    let mut catalog = Catalog::new(&identity.name);
    for request in extra {
        catalog.insert(catalog.define(request, now)?);
    }
    let mut records = vec![Record::Identity(identity)];
    for (definition, id) in catalog.iter().zip(1..) {
        let queue = (definition.object_type() == ObjectType::Qlocal).then_some(QueueId(id));
        records.push(Record::Object {
            object: definition.to_object(),
            queue,
        });
    }
    Ok(records)
}

impl Engine {
    pub fn catalog(&self) -> &Catalog {
        self.state.definitions.catalog()
    }

    pub fn define_object(
        &mut self,
        request: &v1::DefineObjectRequest,
    ) -> Result<v1::Object, Error> {
        let definition = self.catalog().define(request, self.state.now.wall)?;
        self.apply(definition, false)
    }

    pub fn alter_object(&mut self, request: &v1::AlterObjectRequest) -> Result<v1::Object, Error> {
        let definition = self.catalog().alter(request, self.state.now.wall)?;
        self.apply(definition, request.force)
    }

    pub fn delete_object(&mut self, request: &v1::DeleteObjectRequest) -> Result<(), Error> {
        let definition = self
            .catalog()
            .find(request.r#type(), &request.name)?
            .clone();
        let name = definition.name();
        if definition.is_template()
            || matches!(request.r#type(), ObjectType::Qmgr | ObjectType::Queue)
        {
            return Err(Error::new(Reason::OBJECT_TYPE_ERROR, format!("{name} cannot be deleted in this way"))
                .with_object(name)
                .with_remedy("Name the object's exact type. Default objects and the queue manager can only be altered."));
        }
        match definition.config() {
            Config::LocalQueue(_) => {
                let id = self.idle_queue(name)?;
                let depth = self.state.queues[id].depth();
                if depth > 0 && !request.purge {
                    let cause = format!("queue {name} holds {depth} messages");
                    return Err(Error::new(Reason::Q_NOT_EMPTY, cause).with_object(name));
                }
                self.state.queues.delete(id);
            }
            Config::RemoteQueue(_) if self.is_routed_via(&name.parse()?) => {
                return Err(open(name, "is open"));
            }
            Config::Sender(_) | Config::Receiver(_) => {
                self.channels.forget(&mut self.state, &name.parse()?)?
            }
            _ => {}
        }
        self.state
            .queues
            .journal
            .delete(RecordKey::Object(definition.object_type(), name.to_owned()));
        self.state.definitions.remove(&definition);
        self.definitions_changed(&definition);
        Ok(())
    }

    pub fn clear_queue(&mut self, request: &v1::ClearQueueRequest) -> Result<(), Error> {
        let id = self.idle_queue(&request.name)?;
        self.state.queues.clear(id);
        Ok(())
    }

    pub fn list_objects(&self, request: &v1::ListObjectsRequest) -> Result<Vec<v1::Object>, Error> {
        if request.r#type() == ObjectType::Unspecified {
            return Err(Error::new(
                Reason::OBJECT_TYPE_ERROR,
                "the request names no type of object",
            ));
        }
        Ok(self
            .catalog()
            .matching(request.r#type(), &request.name)
            .map(|one| self.describe(one))
            .collect())
    }

    fn apply(&mut self, definition: Definition, force: bool) -> Result<v1::Object, Error> {
        let name = definition.name();
        let before = self
            .catalog()
            .find(definition.object_type(), name)
            .map(Definition::config);
        let mut queue = None;
        match (definition.config(), before) {
            (Config::LocalQueue(config), _) => {
                let existing = self.state.definitions.local_queue(name);
                existing.map_or(Ok(()), |id| {
                    check_change(&self.state.queues[id], &config, force)
                })?;
                queue = existing.or(Some(self.state.queues.unused_id()));
            }
            (Config::RemoteQueue(new), Ok(Config::RemoteQueue(old))) => {
                let rerouted = ferrymq_objects::RemoteQueueConfig {
                    put: old.put,
                    ..new
                } != old;
                if rerouted && !force && self.is_routed_via(&name.parse()?) {
                    return Err(needs_force(
                        name,
                        "is open, and this changes where it leads",
                    ));
                }
            }
            _ => {}
        }
        self.state.install(definition.clone(), queue)?;
        self.state.queues.journal.set(Record::Object {
            object: definition.to_object(),
            queue,
        });
        self.definitions_changed(&definition);
        Ok(self.describe(&definition))
    }

    fn definitions_changed(&mut self, changed: &Definition) {
        self.state.queues.make_room();
        if changed.object_type() == ObjectType::Channel {
            self.channels.definitions_changed(&mut self.state);
        }
    }

    fn is_routed_via(&self, name: &QueueName) -> bool {
        self.connections
            .values()
            .any(|connection| connection.routes_via(name))
    }

    /// A local queue that nothing has open and nothing has work on.
    fn idle_queue(&self, name: &str) -> Result<QueueId, Error> {
        self.catalog().find(ObjectType::Qlocal, name)?;
        let id = self
            .state
            .definitions
            .local_queue(name)
            .expect("a local queue's definition has a queue");
        let queue = &self.state.queues[id];
        queue.check_nothing_in_doubt()?;
        if queue.usage.handles > 0 {
            return Err(open(name, "is open"));
        }
        if queue.usage.uncommitted_puts + queue.usage.uncommitted_gets > 0 {
            return Err(open(name, "has uncommitted work"));
        }
        Ok(id)
    }

    /// With the read-only attributes that only a running queue manager knows.
    fn describe(&self, definition: &Definition) -> v1::Object {
        let mut object = definition.to_object();
        let mut add = |keyword: &str, kind| {
            object
                .attributes
                .insert(keyword.to_owned(), v1::Value { kind: Some(kind) })
        };
        match (
            definition.object_type(),
            self.state.definitions.local_queue(definition.name()),
        ) {
            (ObjectType::Qlocal, Some(id)) => {
                let queue = &self.state.queues[id];
                add("CURDEPTH", Kind::Number(queue.depth() as i64));
                add("IPPROCS", Kind::Number(queue.usage.input_handles.into()));
                add("OPPROCS", Kind::Number(queue.usage.output_handles.into()));
            }
            (ObjectType::Qmgr, _) => {
                let Partner { name, incarnation } = &self.state.identity;
                add("QMID", Kind::Text(format!("{name}_{incarnation}")));
            }
            _ => {}
        }
        object
    }
}

impl State {
    /// Puts a definition into effect. `queue` is where a local queue's messages are kept.
    pub fn install(&mut self, definition: Definition, queue: Option<QueueId>) -> Result<(), Error> {
        if let Config::LocalQueue(config) = definition.config() {
            let name = definition.name();
            let lost = || {
                Error::new(
                    Reason::OBJECT_DAMAGED,
                    format!("queue {name} has no place in the store"),
                )
            };
            self.queues
                .configure(queue.ok_or_else(lost)?, name.parse()?, config);
        }
        self.definitions.insert(definition, queue);
        Ok(())
    }
}

fn check_change(queue: &Queue, config: &LocalQueueConfig, force: bool) -> Result<(), Error> {
    let name = queue.name.as_str();
    if config.transmission != queue.config.transmission {
        queue.check_nothing_in_doubt()?;
        if !force && (queue.usage.handles > 0 || queue.pages.count() > 0) {
            return Err(needs_force(
                name,
                "is open or holds messages, and this changes its USAGE",
            ));
        }
    }
    if !force && !config.shareable && queue.config.shareable && queue.usage.input_handles > 1 {
        return Err(needs_force(
            name,
            "is open for input by several handles, and this makes it NOSHARE",
        ));
    }
    Ok(())
}

fn open(name: &str, fault: &str) -> Error {
    Error::new(Reason::OBJECT_OPEN, format!("queue {name} {fault}")).with_object(name)
}

fn needs_force(name: &str, fault: &str) -> Error {
    open(name, fault).with_remedy("Wait until it is not in use, or use ALTER with FORCE.")
}
