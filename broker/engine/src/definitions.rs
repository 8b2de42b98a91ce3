//! The catalogue of objects, with what routing needs of it ready to hand.

use ferrymq_commit_stream::QueueId;
use ferrymq_objects::{Catalog, Config, Definition, QueueManagerConfig, RemoteQueueConfig};
use ferrymq_proto::{QueueManagerName, QueueName, v1::ObjectType};
use rustc_hash::FxHashMap;

pub struct Definitions {
    catalog: Catalog,
    queue_manager: QueueManagerConfig,
    queues: FxHashMap<QueueName, QueueDefinition>,
    /// Rises with every change, so that a handle knows when to resolve its name again.
    generation: u64,
}

pub enum QueueDefinition {
    Local(QueueId),
    Remote(RemoteQueueConfig),
}

impl Definitions {
    /// Knows only the queue manager's own defaults, until the stored objects are inserted.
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

    /// `local` is the id of a local queue's messages.
    pub fn insert(&mut self, definition: Definition, local: Option<QueueId>) {
        let queue = match definition.config() {
            Config::QueueManager(config) => {
                self.queue_manager = config;
                None
            }
            Config::RemoteQueue(config) => Some(QueueDefinition::Remote(config)),
            _ => local.map(QueueDefinition::Local),
        };
        if let (Some(queue), Ok(name)) = (queue, definition.name().parse()) {
            self.queues.insert(name, queue);
        }
        self.catalog.insert(definition);
        self.generation += 1;
    }

    pub fn remove(&mut self, definition: &Definition) {
        if matches!(
            definition.config(),
            Config::LocalQueue(_) | Config::RemoteQueue(_)
        ) {
            self.queues.remove(definition.name());
        }
        self.catalog
            .remove(definition.object_type(), definition.name());
        self.generation += 1;
    }
}
