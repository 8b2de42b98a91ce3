//! Whether a name leads into a cluster, and through which definitions.

use ferrymq_objects::PutDefaults;
use ferrymq_proto::{Destination, QueueManagerName, QueueName};

use crate::{definitions::QueueDefinition, routing::Route, state::State};

/// A name that members advertise, or that is a member's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sought {
    Queue(QueueName),
    QueueManager(QueueManagerName),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Way {
    /// What the caller named. Ordinary resolution of it gives the local instance, if there is one.
    pub name: Destination,
    pub sought: Sought,
    /// The queue's name at the instance.
    pub queue: QueueName,
    /// The local definitions passed, the first one last.
    pub passed: Vec<(QueueName, PutDefaults)>,
}

impl Sought {
    pub fn name(&self) -> &str {
        match self {
            Self::Queue(name) => name.as_str(),
            Self::QueueManager(name) => name.as_str(),
        }
    }
}

impl Way {
    /// Adds the local definitions to a route that starts at the instance.
    pub fn lead_to(&self, route: Route) -> Route {
        self.passed
            .iter()
            .fold(route, |route, (name, put)| route.through(name, *put))
    }

    fn to(sought: Sought, queue: &QueueName) -> Self {
        Self {
            name: queue.clone().into(),
            sought,
            queue: queue.clone(),
            passed: Vec::new(),
        }
    }

    fn through(mut self, name: &QueueName, put: PutDefaults) -> Self {
        self.passed.push((name.clone(), put));
        self
    }
}

impl State {
    /// `None` if local definitions settle where it goes.
    pub fn cluster_way(&self, destination: &Destination) -> Option<Way> {
        if !self.cluster.is_member() {
            return None;
        }
        let queue = &destination.queue;
        let way = match &destination.queue_manager {
            Some(other) if !self.is_own(other) => match self.definitions.queue(other.as_str()) {
                Some((alias, QueueDefinition::Remote(config))) if config.queue.is_none() => {
                    let way = match &config.queue_manager {
                        Some(next) if !self.is_own(next) => {
                            self.way_to(queue, next, config.transmission_queue.as_ref())
                        }
                        named => self.way_here(queue, named.is_none()),
                    };
                    way?.through(alias, config.put)
                }
                _ => self.way_to(queue, other, None)?,
            },
            named => self.way_here(queue, named.is_none())?,
        };
        Some(Way {
            name: destination.clone(),
            ..way
        })
    }

    /// With `anywhere`, no queue manager was named.
    fn way_here(&self, queue: &QueueName, anywhere: bool) -> Option<Way> {
        let any_instance = || anywhere.then(|| Way::to(Sought::Queue(queue.clone()), queue));
        match self.definitions.queue(queue.as_str()) {
            None => any_instance(),
            Some((_, QueueDefinition::Local(id)))
                if self.queues[*id].config.spreading.advertised =>
            {
                any_instance()
            }
            Some((name, QueueDefinition::Alias(config))) => {
                let target = config.target.as_ref().filter(|_| !config.to_topic)?;
                let is_alias = matches!(
                    self.definitions.queue(target.as_str()),
                    Some((_, QueueDefinition::Alias(_)))
                );
                Some(
                    (!is_alias)
                        .then(|| self.way_here(target, true))??
                        .through(name, config.put),
                )
            }
            Some((name, QueueDefinition::Remote(config))) => {
                let other = config
                    .queue_manager
                    .as_ref()
                    .filter(|other| !self.is_own(other))?;
                let queue = config.queue.as_ref()?;
                let way = match self.onward_alias(other, config) {
                    Some((alias, next, onward)) => self
                        .way_to(queue, next, onward.transmission_queue.as_ref())?
                        .through(alias, onward.put),
                    None => self.way_to(queue, other, config.transmission_queue.as_ref())?,
                };
                Some(way.through(name, config.put))
            }
            Some(_) => None,
        }
    }

    fn way_to(
        &self,
        queue: &QueueName,
        other: &QueueManagerName,
        named: Option<&QueueName>,
    ) -> Option<Way> {
        let has_route = named.is_some() || self.has_transmission_queue_for(other);
        (!has_route).then(|| Way::to(Sought::QueueManager(other.clone()), queue))
    }
}
