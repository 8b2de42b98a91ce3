//! The repository of one queue manager, over all its clusters.

use std::{collections::BTreeMap, mem, sync::Arc};

use ferrymq_proto::{
    ChannelName, ClusterName, Error, QueueManagerName, QueueName, Reason, Timestamp,
    cluster::v1::{Removal, Space, StoredKey, Subject, stored_key::Kind},
    link::{KeyId, Partner},
};

use crate::{
    Answer, Attributes, Configuration, Destination, Entitlement, Identity, Instance, Member,
    MemberKey, Notice, ObjectKind, Output, Sender, Target,
    answers::qmid,
    cluster::{Cluster, Desired, Received},
    limits::DAY,
    output::Context,
    records::{MemberRecord, decode, subject},
    table::HeldMember,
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

    /// Rises whenever an answer, a key or a channel may have changed. It also rises daily, so
    /// that a caller who keeps answers asks again and its subscriptions count as used.
    pub fn generation(&self) -> u64 {
        self.generation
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

    /// SUSPEND QMGR.
    pub fn suspend(&mut self, cluster: &ClusterName, now: Timestamp) -> Result<(), Error> {
        self.command(cluster, now, |cluster, context| {
            cluster.set_suspended(true, context)
        })
    }

    /// RESUME QMGR.
    pub fn resume(&mut self, cluster: &ClusterName, now: Timestamp) -> Result<(), Error> {
        self.command(cluster, now, |cluster, context| {
            cluster.set_suspended(false, context)
        })
    }

    /// REFRESH CLUSTER, of one cluster or all. `repositories` is REPOS(YES).
    pub fn refresh(
        &mut self,
        cluster: Option<&ClusterName>,
        repositories: bool,
        now: Timestamp,
    ) -> Result<(), Error> {
        let names = match cluster {
            Some(name) => vec![name.clone()],
            None => self.joined().map(|cluster| cluster.name.clone()).collect(),
        };
        for name in &names {
            if self.joined_cluster(name)?.is_full() && repositories {
                let cause =
                    format!("REPOS(YES) is not allowed on a full repository of cluster {name}");
                return Err(Error::new(Reason::ATTR_VALUE_ERROR, cause)
                    .with_object(name)
                    .with_remedy("Use REPOS(NO), or first clear the queue manager's REPOS."));
            }
        }
        names.iter().try_for_each(|name| {
            self.command(name, now, |cluster, context| {
                cluster.refresh(repositories, context)
            })
        })
    }

    /// RESET CLUSTER ACTION(FORCEREMOVE). Without `queues` they stay listed, but cannot be reached.
    pub fn force_remove(
        &mut self,
        cluster: &ClusterName,
        target: Target,
        queues: bool,
        now: Timestamp,
    ) -> Result<(), Error> {
        let found = self.joined_cluster(cluster)?;
        let refuse = |reason, cause: String, remedy| {
            Error::new(reason, cause)
                .with_object(cluster)
                .with_remedy(remedy)
        };
        if !found.is_full() {
            let cause = format!("this queue manager is not a full repository of cluster {cluster}");
            return Err(refuse(
                Reason::ATTR_VALUE_ERROR,
                cause,
                "Run the command on a full repository.",
            ));
        }
        let identities = || found.table.members().map(|held| &held.record.identity);
        let (shown, identity) = match target {
            Target::Name(name) => (name.as_str(), identities().find(|id| id.name == *name)),
            Target::Qmid(text) => (
                text,
                identities().find(|id| qmid(&id.name, id.incarnation).eq_ignore_ascii_case(text)),
            ),
        };
        let Some(name) = identity.map(|identity| identity.name.clone()) else {
            let cause = format!("cluster {cluster} has no member {shown:?}");
            return Err(refuse(
                Reason::UNKNOWN_OBJECT_NAME,
                cause,
                "List the members with DISPLAY CLUSQMGR(*).",
            ));
        };
        if name == self.context.own.name {
            let cause = format!("a repository cannot remove itself from cluster {cluster}");
            return Err(refuse(
                Reason::ATTR_VALUE_ERROR,
                cause,
                "To leave, clear CLUSTER on its CLUSRCVR.",
            ));
        }
        let removal = if queues {
            Removal::MemberAndQueues
        } else {
            Removal::Member
        };
        self.command(cluster, now, |cluster, context| {
            cluster.force_remove(name.as_str(), removal, context)
        })
    }

    pub(crate) fn joined(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.values().filter(|cluster| cluster.is_joined())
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

    fn channel_owner(&self, channel: &ChannelName) -> Option<(&Cluster, &HeldMember)> {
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

    fn joined_cluster(&self, name: &ClusterName) -> Result<&Cluster, Error> {
        self.joined()
            .find(|cluster| cluster.name == *name)
            .ok_or_else(|| {
                Error::new(
                    Reason::UNKNOWN_OBJECT_NAME,
                    format!("this queue manager is not in cluster {name}"),
                )
                .with_object(name)
                .with_remedy("Check the name, or join by defining a CLUSRCVR with that CLUSTER.")
            })
    }

    fn command(
        &mut self,
        name: &ClusterName,
        now: Timestamp,
        act: impl FnOnce(&mut Cluster, &mut Context),
    ) -> Result<(), Error> {
        self.joined_cluster(name)?;
        self.context.now = now;
        if let Some(cluster) = self.clusters.get_mut(name) {
            act(cluster, &mut self.context);
        }
        self.settle();
        Ok(())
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
