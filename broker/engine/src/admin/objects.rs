//! Defining, altering, deleting and listing objects.

use ferrymq_commit_stream::{QueueId, Record};
use ferrymq_objects::{Catalog, Config, Definition, LocalQueueConfig, RemoteQueueConfig};
use ferrymq_proto::{
    Error, QueueName, Reason, Timestamp,
    link::Partner,
    v1::{self, ObjectType},
};

use crate::{Engine, queue::Queue};

/// What a new queue manager's store starts with: its identity, the default objects and `extra`.
pub fn initial_records(
    identity: Partner,
    extra: &[v1::DefineObjectRequest],
    now: Timestamp,
) -> Result<Vec<Record>, Error> {
    let mut catalog = Catalog::new(&identity.name);
    for request in ferrymq_objects::standard_objects().iter().chain(extra) {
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
    records.extend(
        ferrymq_security::default_rules()
            .into_iter()
            .map(Record::ChannelRule),
    );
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
            }
            Config::RemoteQueue(_) | Config::AliasQueue(_)
                if self.is_routed_via(&name.parse()?) =>
            {
                return Err(open(name, "is open"));
            }
            Config::ServerConnection(_) => self.forget_client_channel(&name.parse()?)?,
            Config::Sender(_) | Config::Receiver(_) => {
                self.channels.forget(&mut self.state, &name.parse()?)?
            }
            _ => {}
        }
        self.state.undefine(&definition);
        if !request.keep_authorities {
            self.state
                .forget_authorities(definition.object_type(), name);
        }
        self.definitions_changed(&definition);
        Ok(())
    }

    pub fn reset_queue_statistics(
        &mut self,
        name: &str,
    ) -> Result<v1::ResetQueueStatisticsResponse, Error> {
        let id = self.local_queue(name)?;
        Ok(self.state.queues[id].reset_statistics(self.state.now.wall))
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
            .map(|one| self.state.describe(one))
            .collect())
    }

    fn apply(&mut self, definition: Definition, force: bool) -> Result<v1::Object, Error> {
        let name = definition.name();
        let before = self
            .catalog()
            .find(definition.object_type(), name)
            .map(Definition::config);
        let rerouted = match (definition.config(), before) {
            (Config::LocalQueue(config), Ok(_)) => {
                let existing = self.state.definitions.local_queue(name);
                existing.map_or(Ok(()), |id| {
                    check_change(&self.state.queues[id], &config, force)
                })?;
                false
            }
            (Config::RemoteQueue(new), Ok(Config::RemoteQueue(old))) => {
                RemoteQueueConfig {
                    put: old.put,
                    ..new
                } != old
            }
            (Config::AliasQueue(new), Ok(Config::AliasQueue(old))) => {
                (new.target, new.to_topic) != (old.target, old.to_topic)
            }
            _ => false,
        };
        if rerouted && !force && self.is_routed_via(&name.parse()?) {
            return Err(needs_force(
                name,
                "is open, and this changes where it leads",
            ));
        }
        self.state.redefine(&definition)?;
        self.definitions_changed(&definition);
        Ok(self.state.describe(&definition))
    }

    fn definitions_changed(&mut self, changed: &Definition) {
        if matches!(
            changed.object_type(),
            ObjectType::Channel | ObjectType::Qmgr
        ) {
            self.channels.definitions_changed(&mut self.state);
        }
    }

    fn is_routed_via(&self, name: &QueueName) -> bool {
        self.connections
            .values()
            .any(|connection| connection.routes_via(name))
    }

    fn local_queue(&self, name: &str) -> Result<QueueId, Error> {
        self.catalog().find(ObjectType::Qlocal, name)?;
        Ok(self
            .state
            .definitions
            .local_queue(name)
            .expect("a local queue's definition has a queue"))
    }

    /// A local queue that nothing has open and nothing has work on.
    fn idle_queue(&self, name: &str) -> Result<QueueId, Error> {
        let id = self.local_queue(name)?;
        let queue = &self.state.queues[id];
        queue.check_nothing_in_doubt()?;
        if queue.usage.handles > 0 {
            return Err(open(name, "is open"));
        }
        if queue.has_uncommitted_work() {
            return Err(open(name, "has uncommitted work"));
        }
        Ok(id)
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
