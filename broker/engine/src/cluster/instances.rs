//! The instances that a name has, and the choice among them.

use std::time::Duration;

use ferrymq_cluster::{Answer, Candidate, ChoiceOptions, Instance, ObjectKind};
use ferrymq_commit_stream::Affinity;
use ferrymq_objects::PutDefaults;
use ferrymq_proto::{ClusterName, Destination, Error, Reason, v1::Bind};

use super::{Choice, Sought, Way};
use crate::state::State;

/// How long a put or a channel waits for the repositories to say where a name leads.
pub const LOOKUP_TIME: Duration = Duration::from_secs(10);

/// How long they are waited for, once, when an instance is known already and others may be missing.
const COMPLETION_TIME: Duration = Duration::from_secs(1);

/// A name's instances, ready for the balancer.
pub struct Known {
    candidates: Vec<Candidate>,
    choices: Vec<Choice>,
    bind: Bind,
    /// It is a member's own name, so its messages have one place to go.
    is_member: bool,
}

impl State {
    /// How much longer it is worth waiting for the repositories, before opening `destination`.
    pub fn lookup_wait(&mut self, destination: &Destination) -> Option<Duration> {
        self.advertise();
        let sought = self.cluster_way(destination)?.sought;
        match self.look_up(&sought) {
            Answer::Pending => Some(LOOKUP_TIME),
            Answer::Known(_) if self.awaits_answer(&sought) => {
                let asked = *self.cluster.asked.entry(sought).or_insert(self.now.uptime);
                (asked + COMPLETION_TIME)
                    .checked_sub(self.now.uptime)
                    .filter(|left| !left.is_zero())
            }
            _ => {
                self.cluster.asked.remove(&sought);
                None
            }
        }
    }

    /// Fails while the repositories have not said where it leads.
    pub fn check_looked_up(&mut self, destination: &Destination) -> Result<(), Error> {
        match self.cluster_way(destination) {
            Some(way) => self.known(&way.sought).map(drop),
            None => Ok(()),
        }
    }

    pub fn look_up(&mut self, sought: &Sought) -> Answer {
        let (repository, now) = (&mut self.cluster.repository, self.now.wall);
        match sought {
            Sought::Queue(name) => repository.look_up_queue(name, now),
            Sought::QueueManager(name) => repository.look_up_queue_manager(name, now),
        }
    }

    /// `None` if no cluster has the name.
    pub(super) fn choose_instance(
        &mut self,
        way: &Way,
        from_cluster: bool,
    ) -> Result<Option<Choice>, Error> {
        if self.known(&way.sought)?.is_none() {
            return Ok(None);
        }
        let own = self.definitions.queue_manager();
        own.cluster_obstacle.clone().map_or(Ok(()), Err)?;
        let local = self.definitions.local_queue(way.sought.name());
        let prefers_local = local.and_then(|id| self.queues[id].config.spreading.prefers_local);
        let options = ChoiceOptions {
            prefer_local: from_cluster || prefers_local.unwrap_or(own.prefers_local),
            most_recent_channels: Some(own.most_channels_used as usize),
        };
        let known = &self.cluster.known[&way.sought];
        // What another member sent here was meant for this instance, whatever its rank.
        let index = match known
            .candidates
            .iter()
            .position(|candidate| from_cluster && candidate.local && candidate.put_enabled)
        {
            Some(local) => local,
            None => self
                .cluster
                .balancer
                .choose(way.sought.name(), &known.candidates, options)?,
        };
        Ok(Some(known.choices[index].clone()))
    }

    pub(super) fn still_serves(&mut self, way: &Way, choice: &Choice) -> bool {
        let can_reach = self.cluster.can_reach(choice);
        let Ok(Some(known)) = self.known(&way.sought) else {
            return false;
        };
        let mut instances = known.choices.iter().zip(&known.candidates);
        can_reach
            && instances.any(|(other, candidate)| {
                other.affinity == choice.affinity && candidate.put_enabled && !candidate.suspended
            })
    }

    /// `None` for a member's own name, whose messages are always bound.
    pub(super) fn advertised_bind(&mut self, sought: &Sought) -> Option<Bind> {
        let known = self.known(sought).ok()?.filter(|known| !known.is_member);
        known.map(|known| known.bind)
    }

    fn awaits_answer(&self, sought: &Sought) -> bool {
        match sought {
            Sought::Queue(name) => self.cluster.repository.awaits_queue(name),
            Sought::QueueManager(name) => self.cluster.repository.awaits_queue_manager(name),
        }
    }

    fn not_told(&self, sought: &Sought) -> Error {
        let (own, name) = (&self.identity.name, sought.name());
        let cause = format!("no full repository has told {own} where {name} is");
        Error::new(Reason::CLUSTER_RESOLUTION_ERROR, cause).with_object(name)
    }

    fn known(&mut self, sought: &Sought) -> Result<Option<&Known>, Error> {
        self.advertise();
        self.cluster.drop_outdated();
        if !self.cluster.known.contains_key(sought) {
            let answer = self.look_up(sought);
            let instances = match &answer {
                Answer::Known(instances) => onward(instances),
                Answer::Unknown => return Ok(None),
                Answer::Pending => return Err(self.not_told(sought)),
            };
            if instances.is_empty() {
                return match self.awaits_answer(sought) {
                    true => Err(self.not_told(sought)),
                    false => Ok(None),
                };
            }
            let mut known = Known {
                candidates: Vec::new(),
                choices: Vec::new(),
                bind: bind_of(instances[0].attributes.default_bind),
                is_member: instances
                    .iter()
                    .all(|instance| instance.attributes.kind == ObjectKind::QueueManager),
            };
            for instance in instances.iter() {
                let attributes = &instance.attributes;
                let defaults =
                    (attributes.kind != ObjectKind::QueueManager).then_some(PutDefaults {
                        put_enabled: true,
                        persistent: attributes.default_persistent,
                        priority: attributes.default_priority.into(),
                        bind: bind_of(attributes.default_bind),
                        longest_life: None,
                    });
                let addressed = match sought {
                    Sought::Queue(_) => &instance.owner.name,
                    Sought::QueueManager(name) => name,
                };
                for receiver in &instance.owner.receivers {
                    let mut candidate = Candidate::new(instance, receiver);
                    candidate.availability = self
                        .cluster
                        .unreachable
                        .get(&receiver.channel)
                        .copied()
                        .unwrap_or(candidate.availability);
                    let remote =
                        (!candidate.local).then(|| (receiver.channel.clone(), addressed.clone()));
                    known.candidates.push(candidate);
                    known.choices.push(Choice {
                        affinity: Affinity {
                            remote,
                            pinned: false,
                        },
                        defaults,
                    });
                }
            }
            self.cluster.known.insert(sought.clone(), known);
        }
        Ok(self.cluster.known.get(sought))
    }
}

/// A gateway that advertises an alias for a queue manager looks beyond it, and beyond the like aliases of
/// that cluster's other gateways, which would pass the message back.
fn onward(instances: &[Instance]) -> Vec<&Instance> {
    let is_alias = |instance: &Instance| instance.attributes.kind == ObjectKind::QueueManagerAlias;
    let is_gateway_for = |cluster: &ClusterName| {
        let mut own = instances.iter().filter(|instance| instance.owner.local);
        own.any(|own| is_alias(own) && own.owner.cluster == *cluster)
    };
    instances
        .iter()
        .filter(|instance| !(is_alias(instance) && is_gateway_for(&instance.owner.cluster)))
        .collect()
}

pub fn bind_of(advertised: ferrymq_cluster::Bind) -> Bind {
    match advertised {
        ferrymq_cluster::Bind::Open => Bind::Open,
        ferrymq_cluster::Bind::NotFixed => Bind::NotFixed,
        ferrymq_cluster::Bind::Group => Bind::Group,
    }
}
