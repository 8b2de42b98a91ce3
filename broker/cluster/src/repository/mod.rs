//! The repository of one queue manager, over all its clusters.

mod commands;
mod lookups;

use std::{collections::BTreeMap, mem, sync::Arc};

use ferrymq_proto::{
    ChannelName, ClusterName, Error, Reason, Timestamp,
    cluster::v1::{Space, StoredKey, stored_key::Kind},
    link::{KeyId, Partner},
};

use crate::{
    Configuration, Entitlement, Identity, Instance, Notice, Output, Sender,
    cluster::{Cluster, Desired, Received},
    limits::DAY,
    output::Context,
    records::decode,
};

/// What a queue manager knows of its clusters. After any call that takes `&mut self`, even one
/// that fails, commit what [`take_output`](Self::take_output) gives.
pub struct Repository {
    pub(crate) clusters: BTreeMap<ClusterName, Cluster>,
    pub(crate) context: Context,
    generation: u64,
    /// The known answers of this generation, by space and name.
    known: BTreeMap<Space, BTreeMap<String, Arc<[Instance]>>>,
    sweep_at: Timestamp,
}

impl Repository {
    /// `stored` is all the pairs that were written, in any order, and empty at first.
    pub fn restore(
        own: Identity,
        stored: Vec<(Vec<u8>, Vec<u8>)>,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let mut repository = Self {
            clusters: BTreeMap::new(),
            context: Context {
                own,
                now,
                output: Output::default(),
                return_addresses: Default::default(),
                changed: false,
            },
            generation: 0,
            known: BTreeMap::new(),
            sweep_at: now,
        };
        repository.load(stored).map_err(|error| {
            let cause = format!(
                "the stored cluster repository cannot be read ({})",
                error.cause()
            );
            Error::new(Reason::UNEXPECTED_ERROR, cause)
                .with_remedy("Start the version of FerryMQ that wrote it, or restore a backup.")
        })?;
        repository.settle();
        Ok(repository)
    }

    /// Call once after restoring a backup, since versions have gone back.
    pub fn rejoin(&mut self, now: Timestamp) {
        self.context.now = now;
        for cluster in self
            .clusters
            .values_mut()
            .filter(|cluster| cluster.is_joined())
        {
            cluster.rejoin(&mut self.context);
        }
        self.settle();
    }

    /// The queue manager has a new key, which its clusters must learn.
    pub fn rekey(&mut self, key: KeyId, now: Timestamp) {
        if std::mem::replace(&mut self.context.own.key, key) != key {
            self.rejoin(now);
        }
    }

    /// Publishes how `configuration` differs from the last. If it breaks one of the
    /// [limits](crate::limits), nothing changes.
    pub fn configure(
        &mut self,
        configuration: &Configuration,
        now: Timestamp,
    ) -> Result<(), Error> {
        self.context.now = now;
        let desired = Desired::split(configuration)?;
        for (&name, desired) in &desired {
            if desired.has_channels() && !self.clusters.contains_key(name) {
                self.clusters
                    .insert(name.clone(), Cluster::unjoined(name.clone(), &self.context));
            }
        }
        let nothing = Desired::default();
        for (name, cluster) in &mut self.clusters {
            cluster.configure(desired.get(name).unwrap_or(&nothing), &mut self.context);
        }
        self.settle();
        Ok(())
    }

    /// Call each time that a manual sender connects, before any of its messages go. Other
    /// channels are ignored.
    pub fn reached(&mut self, channel: &ChannelName, partner: &Partner, now: Timestamp) {
        self.context.now = now;
        for cluster in self.clusters.values_mut() {
            cluster.reached(channel, partner);
        }
        self.settle();
    }

    /// Whether it is a manual sender that has not been [`reached`](Self::reached) yet.
    pub fn awaits_partner(&self, channel: &ChannelName) -> bool {
        let mut clusters = self.clusters.values();
        clusters.any(|cluster| cluster.awaits_partner(channel))
    }

    /// The key that a repository message says its sender has.
    pub fn claimed_key(body: &[u8]) -> Option<ferrymq_proto::link::KeyId> {
        Received::claimed_key(body)
    }

    /// Acts on a repository message that came straight from `from`. An error is for the log: the
    /// message is finished with either way.
    pub fn receive(
        &mut self,
        from: &Sender,
        entitlement: &Entitlement,
        body: &[u8],
        now: Timestamp,
    ) -> Result<(), Error> {
        self.context.now = now;
        let received = Received::parse(from, body, now)?;
        let (own, name) = (&self.context.own.name, &received.cluster);
        let fault = if matches!(entitlement, Entitlement::Only(clusters) if !clusters.contains(name))
        {
            Some("it is not trusted in that cluster")
        } else if from.name == *own {
            Some("it has this queue manager's name")
        } else if !received.to.is_empty() && received.to != own.as_str() {
            Some("the message is for another queue manager")
        } else {
            None
        };
        if let Some(fault) = fault {
            let cause = format!(
                "a message from {} about cluster {name} was dropped: {fault}",
                from.name
            );
            return Err(Error::new(Reason::NOT_AUTHORIZED, cause).with_remedy(
                "Check the CLUSTER and CONNAME of its channels, and how it was trusted.",
            ));
        }
        let result = match self
            .clusters
            .get_mut(name)
            .filter(|cluster| cluster.is_joined())
        {
            Some(cluster) => cluster.receive(received, &mut self.context),
            None => {
                received.turn_away(&mut self.context);
                Ok(())
            }
        };
        self.settle();
        result
    }

    pub fn take_output(&mut self) -> Output {
        mem::take(&mut self.context.output)
    }

    /// Rises whenever an answer, a key or a channel may have changed. It also rises daily, so
    /// that a caller who keeps answers asks again and its subscriptions count as used.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Sends our own record over the channel unless its member has it, so that replies find their
    /// way back. Call it before routing a message there, at least once in each generation. It
    /// counts as a use of that member, so call it too while messages wait for the channel.
    pub fn greet(&mut self, channel: &ChannelName, now: Timestamp) {
        self.context.now = now;
        let owner = self
            .channel_owner(channel)
            .map(|(_, held)| held.record.identity.name.clone());
        let Some(name) = owner.filter(|name| *name != self.context.own.name) else {
            return;
        };
        for cluster in self
            .clusters
            .values_mut()
            .filter(|cluster| cluster.is_joined())
        {
            let held = cluster.table.member(name.as_str());
            if held.is_some_and(|held| held.record.receiver(channel.as_str()).is_some()) {
                cluster.greet(name.as_str(), channel, &mut self.context);
            }
        }
        self.settle();
    }

    /// When to call [`tick`](Self::tick). It may change with any other call.
    pub fn deadline(&self) -> Option<Timestamp> {
        let clusters = self
            .clusters
            .values()
            .map(|cluster| cluster.deadline().min(self.sweep_at));
        clusters
            .chain(self.context.return_addresses.deadline())
            .min()
    }

    /// Republishes, retries and expires whatever is due.
    pub fn tick(&mut self, now: Timestamp) {
        self.context.now = now;
        self.context.age_return_addresses();
        if self.sweep_at <= now {
            self.sweep_at = now.plus(DAY);
            for cluster in self.clusters.values_mut() {
                cluster.sweep(now);
                self.context.changed = true;
            }
        }
        for (name, mut cluster) in mem::take(&mut self.clusters) {
            if cluster.is_due_for_renewal(now) && !cluster.renew(&mut self.context) {
                cluster.erase(&mut self.context);
            } else {
                self.clusters.insert(name, cluster);
            }
        }
        self.settle();
    }

    pub(crate) fn joined(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.values().filter(|cluster| cluster.is_joined())
    }

    fn load(&mut self, stored: Vec<(Vec<u8>, Vec<u8>)>) -> Result<(), Error> {
        for (key, value) in stored {
            let key: StoredKey = decode(&key)?;
            let name: ClusterName = key.cluster.parse()?;
            if key.kind() == Kind::ReturnAddress {
                self.context.return_addresses.restore(name, &value)?;
            } else {
                let cluster = self.clusters.entry(name.clone());
                cluster
                    .or_insert_with(|| Cluster::new(name, &self.context))
                    .restore(key, &value)?;
            }
        }
        self.clusters
            .values_mut()
            .try_for_each(|cluster| cluster.finish_restoring(&mut self.context))
    }

    fn settle(&mut self) {
        for cluster in self.clusters.values_mut() {
            cluster.settle(&mut self.context);
        }
        if mem::take(&mut self.context.changed) {
            self.generation += 1;
            self.known.clear();
            let notices = &mut self.context.output.notices;
            if !notices.contains(&Notice::Changed) {
                notices.push(Notice::Changed);
            }
        }
    }
}
