//! Name resolution: from a destination to the local queue that takes its messages.

use ferrymq_commit_stream::QueueId;
use ferrymq_objects::{AliasQueueConfig, PutDefaults, RemoteQueueConfig};
use ferrymq_proto::{
    Descriptor, Destination, Error, QueueManagerName, QueueName, Reason, Target, v1::Rerouting,
};

use crate::{definitions::QueueDefinition, state::State};

#[derive(Clone, Debug)]
pub struct Route {
    pub queue: QueueId,
    /// The destination on another queue manager, when `queue` is a transmission queue.
    pub remote: Option<Destination>,
    /// The definitions passed on the way to `queue`.
    pub via: Vec<QueueName>,
    /// Those of the first object on the way.
    pub defaults: PutDefaults,
    /// The first definition in `via` that has PUT(DISABLED).
    pub put_inhibited_by: Option<QueueName>,
    /// An alias on the way that has GET(DISABLED).
    pub get_inhibited_by: Option<QueueName>,
    /// Set if a cluster instance was chosen, and the message is not bound to it.
    pub rerouting: Option<Rerouting>,
}

/// The reasons for a transmission queue that is missing, not local, or of the wrong usage.
struct TransmissionFaults([Reason; 3]);

const NAMED: TransmissionFaults = TransmissionFaults([
    Reason::UNKNOWN_XMIT_Q,
    Reason::XMIT_Q_TYPE_ERROR,
    Reason::XMIT_Q_USAGE_ERROR,
]);
const DEFAULT: TransmissionFaults = TransmissionFaults([
    Reason::UNKNOWN_DEF_XMIT_Q,
    Reason::DEF_XMIT_Q_TYPE_ERROR,
    Reason::DEF_XMIT_Q_USAGE_ERROR,
]);

impl Route {
    pub fn leads_to_same_place(&self, other: &Self) -> bool {
        self.queue == other.queue && self.remote == other.remote
    }

    /// Sets the priority and persistence that the sender left to the queue, and caps the lifetime.
    pub fn fill_defaults(&self, descriptor: &mut Descriptor) {
        descriptor.priority.get_or_insert(self.defaults.priority);
        descriptor
            .persistent
            .get_or_insert(self.defaults.persistent);
        if let Some(longest) = self.defaults.longest_life {
            descriptor.expiry = Some(
                descriptor
                    .expiry
                    .map_or(longest, |asked| asked.min(longest)),
            );
        }
    }

    /// `None` for a local queue.
    pub fn target(&self) -> Option<Target> {
        let mut target = Target::new(self.remote.clone()?);
        target.rerouting = self.rerouting;
        Some(target)
    }

    pub fn through(mut self, name: &QueueName, put: PutDefaults) -> Self {
        self.via.insert(0, name.clone());
        let caps = [self.defaults.longest_life, put.longest_life];
        self.defaults = PutDefaults {
            longest_life: caps.into_iter().flatten().min(),
            ..put
        };
        if !put.put_enabled {
            self.put_inhibited_by = Some(name.clone());
        }
        self
    }
}

impl State {
    pub fn resolve(&self, destination: &Destination) -> Result<Route, Error> {
        let queue = &destination.queue;
        let Some(other) = destination
            .queue_manager
            .as_ref()
            .filter(|name| !self.is_own(name))
        else {
            return self.resolve_here(queue);
        };
        match self.definitions.queue(other.as_str()) {
            Some((alias, QueueDefinition::Remote(config))) if config.queue.is_none() => {
                let route = match config
                    .queue_manager
                    .as_ref()
                    .filter(|name| !self.is_own(name))
                {
                    Some(next) => self.route_to(queue, next, config.transmission_queue.as_ref()),
                    None => self.resolve_here(queue),
                };
                Ok(route?.through(alias, config.put))
            }
            Some((name, QueueDefinition::Remote(_) | QueueDefinition::Model)) => {
                let cause = format!("{name} is a queue, and not a route to a queue manager");
                Err(Error::new(Reason::UNKNOWN_REMOTE_Q_MGR, cause).with_object(name))
            }
            _ => self.route_to(queue, other, None),
        }
    }

    /// The queue that a sender channel or a remote definition names as its XMITQ.
    pub fn transmission_queue(&self, name: &str) -> Result<QueueId, Error> {
        self.checked_transmission_queue(name, &NAMED)
    }

    pub fn is_own(&self, name: &QueueManagerName) -> bool {
        *name == self.identity.name
    }

    fn resolve_here(&self, queue: &QueueName) -> Result<Route, Error> {
        match self.definitions.queue(queue.as_str()) {
            Some((_, QueueDefinition::Local(id))) => Ok(self.route_onto(*id, None)),
            Some((name, QueueDefinition::Remote(config))) => {
                Ok(self.resolve_remote(name, config)?.through(name, config.put))
            }
            Some((name, QueueDefinition::Alias(config))) => self.resolve_alias(name, config),
            Some((name, QueueDefinition::Model)) => {
                let cause = format!("{name} is a model queue, which holds no messages");
                Err(Error::new(Reason::Q_TYPE_ERROR, cause)
                    .with_object(name)
                    .with_remedy("Open it to make a queue from it."))
            }
            None => {
                let cause = format!("queue manager {} has no queue {queue}", self.identity.name);
                Err(Error::new(Reason::UNKNOWN_OBJECT_NAME, cause).with_object(queue))
            }
        }
    }

    fn resolve_alias(&self, name: &QueueName, config: &AliasQueueConfig) -> Result<Route, Error> {
        let target = config.target.as_ref().map_or("", QueueName::as_str);
        let refusal = |reason, fault| {
            Error::new(
                reason,
                format!("alias {name} has TARGET({target}), which is {fault}"),
            )
            .with_object(name)
        };
        let route = match self.definitions.queue(target) {
            _ if config.to_topic => {
                let refusal = refusal(Reason::FUNCTION_NOT_SUPPORTED, "a topic");
                return Err(refusal.with_remedy(
                    "Publishing is not offered: use a distribution list, or STREAMQ.",
                ));
            }
            Some((target, QueueDefinition::Local(_) | QueueDefinition::Remote(_))) => {
                self.resolve_here(target)?
            }
            Some(_) => {
                return Err(refusal(
                    Reason::ALIAS_BASE_Q_TYPE_ERROR,
                    "an alias or a model",
                ));
            }
            None => return Err(refusal(Reason::UNKNOWN_ALIAS_BASE_Q, "not defined")),
        };
        let get_inhibited_by = (!config.get_enabled).then(|| name.clone());
        Ok(Route {
            get_inhibited_by,
            ..route.through(name, config.put)
        })
    }

    fn resolve_remote(&self, name: &QueueName, config: &RemoteQueueConfig) -> Result<Route, Error> {
        let Some(queue) = &config.queue else {
            let cause =
                format!("{name} has no RNAME, so it stands for a queue manager, not a queue");
            return Err(Error::new(Reason::REMOTE_Q_NAME_ERROR, cause).with_object(name));
        };
        let Some(other) = config
            .queue_manager
            .as_ref()
            .filter(|name| !self.is_own(name))
        else {
            let cause = format!("remote queue {name} does not name another queue manager");
            return Err(Error::new(Reason::UNKNOWN_REMOTE_Q_MGR, cause)
                .with_object(name)
                .with_remedy("Set its RQMNAME."));
        };
        match self.onward_alias(other, config) {
            Some((alias, next, onward)) => {
                let route = self.route_to(queue, next, onward.transmission_queue.as_ref())?;
                Ok(route.through(alias, onward.put))
            }
            None => self.route_to(queue, other, config.transmission_queue.as_ref()),
        }
    }

    /// The alias that a remote queue with no XMITQ finds under its RQMNAME, and where that leads.
    pub fn onward_alias(
        &self,
        other: &QueueManagerName,
        remote: &RemoteQueueConfig,
    ) -> Option<(&QueueName, &QueueManagerName, &RemoteQueueConfig)> {
        let (name, QueueDefinition::Remote(alias)) = self.definitions.queue(other.as_str())? else {
            return None;
        };
        let next = alias
            .queue_manager
            .as_ref()
            .filter(|next| !self.is_own(next))?;
        (remote.transmission_queue.is_none() && alias.queue.is_none())
            .then_some((name, next, alias))
    }

    pub fn has_transmission_queue_for(&self, other: &QueueManagerName) -> bool {
        let namesake = self.definitions.local_queue(other.as_str());
        namesake.is_some_and(|id| self.queues[id].config.transmission)
    }

    fn route_to(
        &self,
        queue: &QueueName,
        other: &QueueManagerName,
        named: Option<&QueueName>,
    ) -> Result<Route, Error> {
        let default = &self.definitions.queue_manager().default_transmission_queue;
        let transmission_queue = if let Some(named) = named {
            self.transmission_queue(named.as_str())?
        } else if self.has_transmission_queue_for(other)
            || (default.is_none() && self.definitions.queue(other.as_str()).is_some())
        {
            self.transmission_queue(other.as_str())?
        } else if let Some(default) = default {
            self.checked_transmission_queue(default.as_str(), &DEFAULT)?
        } else {
            let cause = format!(
                "queue manager {} has no route to {other}",
                self.identity.name
            );
            return Err(Error::new(Reason::UNKNOWN_REMOTE_Q_MGR, cause)
                .with_object(other)
                .with_remedy(format!(
                    "Add one with DEFINE QLOCAL('{other}') USAGE(XMITQ)."
                )));
        };
        let remote = Destination {
            queue: queue.clone(),
            queue_manager: Some(other.clone()),
        };
        Ok(self.route_onto(transmission_queue, Some(remote)))
    }

    pub fn route_onto(&self, queue: QueueId, remote: Option<Destination>) -> Route {
        Route {
            queue,
            remote,
            via: Vec::new(),
            defaults: self.queues[queue].config.put,
            put_inhibited_by: None,
            get_inhibited_by: None,
            rerouting: None,
        }
    }

    fn checked_transmission_queue(
        &self,
        name: &str,
        faults: &TransmissionFaults,
    ) -> Result<QueueId, Error> {
        let [missing, not_local, wrong_usage] = faults.0;
        let (reason, fault) = match self.definitions.queue(name) {
            Some((_, QueueDefinition::Local(id))) if self.queues[*id].config.transmission => {
                return Ok(*id);
            }
            Some((_, QueueDefinition::Local(_))) => (wrong_usage, "lacks USAGE(XMITQ)"),
            Some(_) => (not_local, "is not a local queue"),
            None => (missing, "is not defined"),
        };
        Err(Error::new(reason, format!("transmission queue {name} {fault}")).with_object(name))
    }
}
