//! The catalogue of objects, with what routing and triggering need of it ready to hand.

use std::collections::BTreeSet;

use ferrymq_commit_stream::QueueId;
use ferrymq_objects::{
    AliasQueueConfig, Catalog, Config, Definition, QueueManagerConfig, RemoteQueueConfig,
};
use ferrymq_proto::{QueueManagerName, QueueName, v1::ObjectType};
use rustc_hash::FxHashMap;

pub struct Definitions {
    catalog: Catalog,
    queue_manager: QueueManagerConfig,
    queues: FxHashMap<QueueName, QueueDefinition>,
    /// Each INITQ, with the queues that name it.
    triggered: BTreeSet<(QueueName, QueueId)>,
    /// Rises with every change, so that a handle knows when to resolve its name again.
    generation: u64,
}

pub enum QueueDefinition {
    Local(QueueId),
    Remote(RemoteQueueConfig),
    Alias(AliasQueueConfig),
    Model,
}

impl Definitions {
    /// Knows only the defaults, until the stored objects are inserted.
    pub fn new(name: &QueueManagerName) -> Self {
        let catalog = Catalog::new(name);
        let own = catalog.find(ObjectType::Qmgr, "").map(Definition::config);
        let Ok(Config::QueueManager(queue_manager)) = own else {
            unreachable!("a catalogue always holds its queue manager");
        };
        Self {
            catalog,
            queue_manager,
            queues: FxHashMap::default(),
            triggered: BTreeSet::new(),
            generation: 0,
        }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn queue_manager(&self) -> &QueueManagerConfig {
        &self.queue_manager
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn queue(&self, name: &str) -> Option<(&QueueName, &QueueDefinition)> {
        self.queues.get_key_value(name)
    }

    pub fn local_queue(&self, name: &str) -> Option<QueueId> {
        match self.queues.get(name)? {
            QueueDefinition::Local(id) => Some(*id),
            _ => None,
        }
    }

    pub fn triggered_through(&self, initiation_queue: &QueueName) -> impl Iterator<Item = QueueId> {
        let with = |id| (initiation_queue.clone(), QueueId(id));
        self.triggered
            .range(with(0)..=with(u64::MAX))
            .map(|(_, id)| *id)
    }

    /// `local` is the id of a local queue's messages.
    pub fn insert(&mut self, definition: Definition, local: Option<QueueId>) {
        self.unlink(&definition);
        let queue = match definition.config() {
            Config::QueueManager(config) => {
                self.queue_manager = config;
                None
            }
            Config::LocalQueue(config) => {
                self.triggered
                    .extend(config.trigger.initiation_queue.zip(local));
                local.map(QueueDefinition::Local)
            }
            Config::RemoteQueue(config) => Some(QueueDefinition::Remote(config)),
            Config::AliasQueue(config) => Some(QueueDefinition::Alias(config)),
            Config::ModelQueue => Some(QueueDefinition::Model),
            _ => None,
        };
        if let (Some(queue), Ok(name)) = (queue, definition.name().parse()) {
            self.queues.insert(name, queue);
        }
        self.catalog.insert(definition);
    }

    pub fn remove(&mut self, definition: &Definition) {
        self.unlink(definition);
        self.catalog
            .remove(definition.object_type(), definition.name());
    }

    /// Forgets what was derived from the definition that now has this one's name.
    fn unlink(&mut self, definition: &Definition) {
        self.generation += 1;
        let name = definition.name();
        let Ok(current) = self.catalog.find(definition.object_type(), name) else {
            return;
        };
        match current.config() {
            Config::LocalQueue(config) => {
                if let Some(link) = config.trigger.initiation_queue.zip(self.local_queue(name)) {
                    self.triggered.remove(&link);
                }
            }
            Config::RemoteQueue(_) | Config::AliasQueue(_) | Config::ModelQueue => {}
            _ => return,
        }
        self.queues.remove(name);
    }
}
