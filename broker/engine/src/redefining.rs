//! Puts definitions into effect, whether an administrator, an application or a rule changed them.

use ferrymq_commit_stream::{QueueId, Record, RecordKey};
use ferrymq_objects::{Config, Definition, Dynamic};
use ferrymq_proto::{
    Error, QueueName, Reason,
    link::Partner,
    v1::{self, ObjectType, value::Kind},
};

use crate::state::State;

/// Applications make dynamic queues, and each costs memory.
const MAX_QUEUES: usize = 100_000;

const DEFAULT_DYNAMIC_NAME: &str = "AMQ.*";
const LONGEST_DYNAMIC_PREFIX: usize = 32;

impl State {
    /// Takes a definition from the store. `queue` is where a local queue's messages are kept.
    pub fn install(&mut self, definition: Definition, queue: Option<QueueId>) -> Result<(), Error> {
        if let Config::LocalQueue(config) = definition.config() {
            let name = definition.name();
            let lost = || {
                Error::new(
                    Reason::OBJECT_DAMAGED,
                    format!("queue {name} has no place in the store"),
                )
            };
            self.queues.configure(
                queue.ok_or_else(lost)?,
                name.parse()?,
                config,
                self.now.wall,
            );
        }
        self.definitions.insert(definition, queue);
        Ok(())
    }

    /// Adds or replaces a definition, stores it, and acts on the difference.
    pub fn redefine(&mut self, definition: &Definition) -> Result<(), Error> {
        if definition.object_type() == ObjectType::Qlocal {
            self.queue_changed_by_hand(definition.name());
        }
        self.put_into_effect(definition)
    }

    fn put_into_effect(&mut self, definition: &Definition) -> Result<(), Error> {
        let (object_type, name) = (definition.object_type(), definition.name());
        let replaced = self
            .definitions
            .catalog()
            .find(object_type, name)
            .ok()
            .cloned();
        let existed = replaced.is_some();
        for changed in replaced.iter().chain([definition]) {
            self.note_for_clusters(changed);
        }
        let existing = self
            .definitions
            .local_queue(name)
            .filter(|_| object_type == ObjectType::Qlocal);
        let before = existing.map(|id| (id, self.queues[id].config.clone()));
        let queue = (object_type == ObjectType::Qlocal)
            .then(|| existing.unwrap_or(self.queues.unused_id()));
        self.install(definition.clone(), queue)?;
        if !is_temporary(definition) {
            self.queues.journal.set(Record::Object {
                object: definition.to_object(),
                queue,
            });
        }
        self.queues.make_room();
        match (object_type, before) {
            (_, Some((id, before))) => self.queue_reconfigured(id, &before),
            (ObjectType::Qalias, _) if existed => self.queues.stir_all(),
            (ObjectType::Process, _) if !existed => self.process_defined(name),
            _ => {}
        }
        Ok(())
    }

    /// Deletes a definition, and a local queue's messages with it.
    pub fn undefine(&mut self, definition: &Definition) {
        let (object_type, name) = (definition.object_type(), definition.name());
        if let Some(id) = self
            .definitions
            .local_queue(name)
            .filter(|_| object_type == ObjectType::Qlocal)
        {
            self.queues.delete(id);
        }
        if is_temporary(definition) {
            self.security.makers.remove(name);
        } else {
            self.queues
                .journal
                .delete(RecordKey::Object(object_type, name.to_owned()));
        }
        self.note_for_clusters(definition);
        self.definitions.remove(definition);
        self.queues.make_room();
    }

    /// Sets attributes of a local queue as a rule demands.
    pub fn switch(
        &mut self,
        id: QueueId,
        settings: impl IntoIterator<Item = (&'static str, Kind)>,
    ) {
        let attributes = settings
            .into_iter()
            .map(|(keyword, kind)| (keyword.to_owned(), v1::Value { kind: Some(kind) }));
        let request = v1::AlterObjectRequest {
            r#type: ObjectType::Qlocal.into(),
            name: self.queues[id].name.to_string(),
            attributes: attributes.collect(),
            force: false,
        };
        let altered = self.definitions.catalog().alter(&request, self.now.wall);
        altered
            .and_then(|definition| self.put_into_effect(&definition))
            .expect("a rule sets only what a queue takes");
    }

    /// Makes a local queue from a model. A final `*` in the pattern becomes unique digits.
    pub fn create_dynamic_queue(
        &mut self,
        model: &QueueName,
        pattern: &str,
    ) -> Result<QueueName, Error> {
        let pattern = if pattern.is_empty() {
            DEFAULT_DYNAMIC_NAME
        } else {
            pattern
        };
        let name = match pattern.strip_suffix('*') {
            Some(prefix) if prefix.len() <= LONGEST_DYNAMIC_PREFIX => {
                format!("{prefix}{:016X}", self.ids.unique_number())
            }
            _ => pattern.to_owned(),
        };
        let name: QueueName = name
            .parse()
            .map_err(|error: Error| Error::new(Reason::DYNAMIC_Q_NAME_ERROR, error.cause()))?;
        if self.queues.iter().len() >= MAX_QUEUES {
            let cause = format!("the queue manager has {MAX_QUEUES} local queues");
            return Err(Error::new(Reason::RESOURCE_PROBLEM, cause)
                .with_remedy("Delete dynamic queues that are no longer used."));
        }
        let definition =
            self.definitions
                .catalog()
                .instantiate(model.as_str(), name.as_str(), self.now.wall)?;
        self.redefine(&definition)?;
        Ok(name)
    }

    pub fn delete_dynamic_queue(&mut self, id: QueueId) {
        let queue = &self.queues[id];
        let definition = self
            .definitions
            .catalog()
            .find(ObjectType::Qlocal, queue.name.as_str());
        if let (false, Ok(definition)) = (queue.deleted, definition.cloned()) {
            self.undefine(&definition);
            if !is_temporary(&definition) {
                self.forget_authorities(ObjectType::Queue, definition.name());
            }
        }
    }

    /// With the read-only attributes that only a running queue manager knows.
    pub fn describe(&self, definition: &Definition) -> v1::Object {
        let mut object = definition.to_shown_object();
        let mut add = |keyword: &str, kind| {
            object
                .attributes
                .insert(keyword.to_owned(), v1::Value { kind: Some(kind) })
        };
        match (
            definition.object_type(),
            self.definitions.local_queue(definition.name()),
        ) {
            (ObjectType::Qlocal, Some(id)) => {
                let queue = &self.queues[id];
                add("CURDEPTH", Kind::Number(queue.depth() as i64));
                add("IPPROCS", Kind::Number(queue.usage.input_handles.into()));
                add("OPPROCS", Kind::Number(queue.usage.output_handles.into()));
            }
            (ObjectType::Qmgr, _) => {
                let Partner { name, incarnation } = &self.identity;
                add("QMID", Kind::Text(format!("{name}_{incarnation}")));
                let numbers = env!("CARGO_PKG_VERSION").split('.').chain(["0"]);
                add(
                    "VERSION",
                    Kind::Text(numbers.map(|it| format!("{it:0>2}")).collect()),
                );
            }
            _ => {}
        }
        object
    }
}

/// A temporary queue is never stored, so a restart deletes it.
fn is_temporary(definition: &Definition) -> bool {
    matches!(definition.config(), Config::LocalQueue(config) if config.dynamic == Some(Dynamic::Temporary))
}
