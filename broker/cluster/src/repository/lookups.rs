//! Who has a queue, where a channel leads, and whose key is whose.

use std::{collections::BTreeMap, sync::Arc};

use ferrymq_proto::{
    ChannelName, QueueManagerName, QueueName, Timestamp,
    cluster::v1::{Space, Subject},
};

use super::Repository;
use crate::{
    Answer, Attributes, Destination, Instance, Member, MemberKey, ObjectKind,
    cluster::Cluster,
    records::{MemberRecord, subject},
    table::HeldMember,
};

impl Repository {
    /// Subscribes on first use. A known answer is cached, and has no output.
    pub fn look_up_queue(&mut self, name: &QueueName, now: Timestamp) -> Answer {
        self.look_up(Space::Queue, name.as_str(), now)
    }

    /// Gives the member of that name in each cluster, and any queue manager aliases of that name.
    pub fn look_up_queue_manager(&mut self, name: &QueueManagerName, now: Timestamp) -> Answer {
        self.look_up(Space::QueueManager, name.as_str(), now)
    }

    /// Whether a cluster has yet to answer a look-up, so that even a known answer may grow.
    pub fn awaits_queue(&self, name: &QueueName) -> bool {
        self.joined()
            .any(|cluster| cluster.awaits(&subject(Space::Queue, name.as_str())))
    }

    pub fn awaits_queue_manager(&self, name: &QueueManagerName) -> bool {
        self.joined()
            .any(|cluster| cluster.awaits(&subject(Space::QueueManager, name.as_str())))
    }

    /// Where an automatic sender of that name leads.
    pub fn channel(&self, channel: &ChannelName) -> Option<Destination> {
        let destination = |record: &MemberRecord| {
            Some(Destination {
                member: record.identity.clone(),
                receiver: record.receiver(channel.as_str())?.clone(),
            })
        };
        let addresses = &self.context.return_addresses;
        let Some((cluster, held)) = self.channel_owner(channel) else {
            return addresses
                .iter()
                .find_map(|(_, address)| destination(&address.record));
        };
        let caller = addresses
            .get(&cluster.name, held.record.name())
            .filter(|address| address.preferred);
        let found = caller
            .and_then(|caller| destination(&caller.record))
            .or_else(|| destination(&held.record));
        found.filter(|found| found.member.name != self.context.own.name)
    }

    /// The keys of the members of that name: one, unless clusters disagree. A cluster that we have
    /// left counts only for those that our farewell goes to.
    pub fn key_of(&self, name: &QueueManagerName) -> Vec<MemberKey> {
        let mut keys = BTreeMap::<_, Vec<_>>::new();
        for cluster in self.clusters.values() {
            if let Some(held) = cluster.table.live_member(name.as_str())
                && (cluster.is_joined() || cluster.believes(name.as_str()))
            {
                keys.entry(held.record.identity.key)
                    .or_default()
                    .push(cluster.name.clone());
            }
        }
        keys.into_iter()
            .map(|(key, clusters)| MemberKey { key, clusters })
            .collect()
    }

    pub(crate) fn describe(&self, cluster: &Cluster, held: &HeldMember) -> Member {
        let record = &held.record;
        let local = record.identity.name == self.context.own.name;
        let leads_there = |channel| {
            self.channel_owner(channel)
                .is_some_and(|(_, owner)| owner.record.name() == record.name())
        };
        let receivers = record
            .receivers
            .iter()
            .filter(|r| held.is_live() && (local || leads_there(&r.channel)));
        Member {
            cluster: cluster.name.clone(),
            name: record.identity.name.clone(),
            incarnation: record.identity.incarnation,
            local,
            repository: if local {
                record.repository
            } else {
                cluster.believes(record.name())
            },
            suspended: record.suspended,
            receivers: receivers.cloned().collect(),
        }
    }

    fn look_up(&mut self, space: Space, name: &str, now: Timestamp) -> Answer {
        if let Some(instances) = self.known.get(&space).and_then(|known| known.get(name)) {
            return Answer::Known(instances.clone());
        }
        self.context.now = now;
        let subject = subject(space, name);
        let mut answered = true;
        for cluster in self
            .clusters
            .values_mut()
            .filter(|cluster| cluster.is_joined())
        {
            answered &= cluster.look_up(&subject, now);
        }
        self.settle();
        let instances: Arc<[_]> = self
            .joined()
            .flat_map(|cluster| self.instances(cluster, &subject))
            .collect();
        if instances.is_empty() {
            return if answered {
                Answer::Unknown
            } else {
                Answer::Pending
            };
        }
        self.known
            .entry(space)
            .or_default()
            .insert(subject.name, instances.clone());
        Answer::Known(instances)
    }

    fn instances(&self, cluster: &Cluster, subject: &Subject) -> Vec<Instance> {
        let table = &cluster.table;
        let itself = (subject.space() == Space::QueueManager)
            .then(|| (&subject.name, Attributes::new(ObjectKind::QueueManager)));
        let objects = table.owners(subject).filter_map(|owner| {
            Some((
                owner,
                table.object(owner, subject)?.record.attributes.clone()?,
            ))
        });
        let instances = itself
            .into_iter()
            .chain(objects)
            .filter_map(|(owner, attributes)| {
                Some(Instance {
                    owner: self.describe(cluster, table.member(owner)?),
                    name: subject.name.parse().ok()?,
                    attributes,
                })
            });
        instances
            .filter(|instance| !instance.owner.receivers.is_empty())
            .collect()
    }

    pub(super) fn channel_owner(&self, channel: &ChannelName) -> Option<(&Cluster, &HeldMember)> {
        let mut best = None;
        for cluster in self.clusters.values() {
            for held in cluster.table.claimants(channel.as_str()) {
                let claim = (!cluster.is_joined(), cluster.claim(held));
                if best.is_none_or(|(least, _)| claim < least) {
                    best = Some((claim, (cluster, held)));
                }
            }
        }
        best.map(|(_, owner)| owner)
    }
}
