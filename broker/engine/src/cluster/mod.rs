//! The queue manager's part in its clusters: it feeds the repository, and routes by what that knows.

mod advertising;
mod affinity;
mod choosing;
mod instances;
mod messages;
mod rerouting;
mod senders;
mod way;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use ferrymq_cluster::{Availability, Balancer, Identity, Notice, Repository};
use ferrymq_commit_stream::{Record, RecordKey};
use ferrymq_proto::{ChannelName, ClusterName, Error, Timestamp, log_ids};

use self::{advertising::Advertising, affinity::Affinities, choosing::Choice, instances::Known};
pub use self::{
    advertising::clusters_of,
    choosing::Spread,
    instances::{LOOKUP_TIME, bind_of},
    messages::is_for_repository,
    rerouting::Survey,
    senders::ClusterSender,
    way::{Sought, Way},
};
use crate::{state::State, timers::Timer};

pub struct Cluster {
    pub repository: Repository,
    balancer: Balancer,
    advertising: Advertising,
    /// The clusters of each channel that is defined here.
    pub channels: BTreeMap<ChannelName, BTreeSet<ClusterName>>,
    is_member: bool,
    /// One for each cluster transmission queue.
    pub senders: BTreeMap<ChannelName, ClusterSender>,
    senders_stale: bool,
    /// The channels that have failed, paused or been stopped, until they run again.
    unreachable: BTreeMap<ChannelName, Availability>,
    /// These two last for one generation of the repository.
    known: BTreeMap<Sought, Known>,
    greeted: BTreeSet<ChannelName>,
    cached_generation: u64,
    /// When each name that is known, but perhaps not in full, was first waited for.
    asked: BTreeMap<Sought, Duration>,
    affinities: Affinities,
    remembered: BTreeMap<Sought, Choice>,
    /// The uptime for which the repository's timer is set.
    alarm: Option<Duration>,
}

impl Cluster {
    /// Records of other kinds are passed over.
    pub fn restore(own: Identity, records: &[Record], now: Timestamp) -> Result<Self, Error> {
        let (mut stored, mut affinities) = (Vec::new(), Affinities::default());
        for record in records {
            match record {
                Record::Repository { key, value } => stored.push((key.clone(), value.clone())),
                Record::Affinity { unit, affinity } => {
                    affinities.restore(unit.clone(), affinity.clone())
                }
                _ => {}
            }
        }
        Ok(Self {
            repository: Repository::restore(own, stored, now)?,
            balancer: Balancer::default(),
            advertising: Advertising::default(),
            channels: BTreeMap::new(),
            is_member: false,
            senders: BTreeMap::new(),
            senders_stale: true,
            unreachable: BTreeMap::new(),
            known: BTreeMap::new(),
            greeted: BTreeSet::new(),
            cached_generation: 0,
            asked: BTreeMap::new(),
            affinities,
            remembered: BTreeMap::new(),
            alarm: None,
        })
    }

    pub fn is_member(&self) -> bool {
        self.is_member
    }

    pub fn generation(&self) -> u64 {
        self.repository.generation()
    }

    pub fn is_unreachable(&self, channel: &ChannelName) -> bool {
        let availability = self.unreachable.get(channel);
        availability.is_some_and(|it| *it != Availability::Paused)
    }

    /// Returns whether that is news.
    pub fn set_availability(&mut self, channel: &ChannelName, availability: Availability) -> bool {
        let before = match availability {
            Availability::Available => self.unreachable.remove(channel),
            _ => self.unreachable.insert(channel.clone(), availability),
        };
        let changed = before.unwrap_or(Availability::Available) != availability;
        if changed {
            self.known.clear();
        }
        changed
    }

    fn drop_outdated(&mut self) {
        let generation = self.generation();
        if std::mem::replace(&mut self.cached_generation, generation) != generation {
            self.known.clear();
            self.greeted.clear();
        }
    }

    fn can_reach(&self, choice: &Choice) -> bool {
        choice
            .affinity
            .remote
            .as_ref()
            .is_none_or(|(channel, _)| !self.is_unreachable(channel))
    }
}

impl State {
    /// Stores and sends what the repository has for it. Returns whether answers or senders changed.
    pub fn settle_cluster(&mut self) -> bool {
        self.advertise_if_due();
        let output = self.cluster.repository.take_output();
        let is_idle = output == ferrymq_cluster::Output::default();
        if is_idle && !self.cluster.senders_stale {
            return false;
        }
        for write in output.writes {
            match write.value {
                Some(value) => self.queues.journal.set(Record::Repository {
                    key: write.key,
                    value,
                }),
                None => self.queues.journal.delete(RecordKey::Repository(write.key)),
            };
        }
        for message in output.messages {
            self.send_to_repository(message);
        }
        let mut changed = std::mem::take(&mut self.cluster.senders_stale);
        for notice in output.notices {
            match notice {
                Notice::Changed => changed = true,
                Notice::Namesake(cluster) => {
                    tracing::error!(id = log_ids::CLUSTER_NAMESAKE, %cluster, "another queue manager claims this one's name");
                }
            }
        }
        if changed {
            self.cluster.drop_outdated();
            self.refresh_cluster_senders();
            self.queues.make_room();
        }
        self.set_repository_alarm();
        // Refreshing the senders may have given it more to send.
        self.settle_cluster() | changed
    }

    pub fn tick_repository(&mut self) {
        self.cluster.alarm = None;
        self.cluster.repository.tick(self.now.wall);
        self.set_repository_alarm();
    }

    fn set_repository_alarm(&mut self) {
        /// The repository's deadlines are in wall time, which can jump.
        const LONGEST: Duration = Duration::from_secs(3600);
        const SHORTEST: Duration = Duration::from_secs(1);
        let Some(deadline) = self.cluster.repository.deadline() else {
            return;
        };
        let at = self.now.uptime + deadline.since(self.now.wall).clamp(SHORTEST, LONGEST);
        if self.cluster.alarm.is_none_or(|alarm| at < alarm) {
            if let Some(later) = self.cluster.alarm.replace(at) {
                self.timers.cancel(later, Timer::Repository);
            }
            self.timers.set(at, Timer::Repository);
        }
    }
}
