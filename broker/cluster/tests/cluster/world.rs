//! Repositories, their stores, and store-and-forward channels between them.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt::Debug,
    hash::{DefaultHasher, Hash},
    str::FromStr,
    time::Duration,
};

use ferrymq_cluster::{limits::*, *};
use ferrymq_proto::{
    ChannelName, ClusterName, Error, Timestamp,
    link::{Incarnation, KeyId, Partner},
    v1,
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

pub const DAY: Duration = Duration::from_hours(24);
/// The full repositories of [`World::with_repositories`].
pub const R1: usize = 0;
pub const R2: usize = 1;

pub type Store = BTreeMap<Vec<u8>, Vec<u8>>;

pub struct World {
    pub nodes: Vec<Node>,
    pub now: Timestamp,
    pub random: Xoshiro256PlusPlus,
    /// Nodes that nothing reaches or leaves.
    pub down: BTreeSet<usize>,
    /// Messages do not pass from the first to the second.
    pub cuts: BTreeSet<(usize, usize)>,
    /// Each channel delivers in any order.
    pub shuffles: bool,
    pub errors: Vec<Error>,
    pub messages: usize,
    pub bytes: usize,
    /// Of every write and message.
    pub digest: DefaultHasher,
    addresses: BTreeMap<String, usize>,
    lanes: BTreeMap<(usize, ChannelName), Lane>,
}

type Lane = VecDeque<(Timestamp, Vec<u8>)>;

pub struct Node {
    pub identity: Identity,
    pub configuration: Configuration,
    pub repository: Repository,
    pub store: Store,
    pub writes: usize,
    /// Bytes sent and received.
    pub traffic: usize,
    pub notices: Vec<Notice>,
    pub clock_behind: Duration,
    address: String,
    /// Whom each manual sender dials, and the incarnation that it is connected to.
    manual: BTreeMap<ChannelName, (usize, Option<Incarnation>)>,
}

pub fn named<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

/// The cluster of most tests.
pub fn shop() -> ClusterName {
    named("SHOP")
}

pub fn owners(answer: Answer) -> Vec<String> {
    match answer {
        Answer::Known(all) => all.iter().map(|i| i.owner.name.to_string()).collect(),
        Answer::Unknown => Vec::new(),
        Answer::Pending => vec!["pending".into()],
    }
}

impl Node {
    pub fn stored_bytes(&self) -> usize {
        self.store
            .iter()
            .map(|(key, value)| key.len() + value.len())
            .sum()
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            nodes: Vec::new(),
            now: Timestamp::default().plus(DAY * 20_000),
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            down: BTreeSet::new(),
            cuts: BTreeSet::new(),
            shuffles: false,
            errors: Vec::new(),
            messages: 0,
            bytes: 0,
            digest: DefaultHasher::new(),
            addresses: BTreeMap::new(),
            lanes: BTreeMap::new(),
        }
    }

    /// Nothing has been delivered yet.
    pub fn with_repositories(seed: u64) -> Self {
        let mut world = Self::new(seed);
        for name in ["R1", "R2"] {
            let node = world.add(name);
            world.listen(node, "SHOP");
            world.configure(node, |c| c.repository_for.push(shop()));
        }
        world.point(R1, R2, "SHOP");
        world.point(R2, R1, "SHOP");
        world
    }

    /// A has ORDERS and points at R1. B points at R2, and has looked ORDERS up.
    pub fn shop() -> (Self, usize, usize) {
        let mut world = Self::with_repositories(1);
        let (a, b) = (world.join("A", R1), world.join("B", R2));
        world.advertise(a, "ORDERS");
        assert_eq!(world.find(b, "ORDERS"), ["A"]);
        assert_eq!(world.errors, []);
        (world, a, b)
    }

    pub fn add(&mut self, name: &str) -> usize {
        let (node, identity) = (self.nodes.len(), self.new_identity(name));
        self.nodes.push(Node {
            repository: Repository::restore(identity.clone(), Vec::new(), self.now).unwrap(),
            identity,
            configuration: Configuration::default(),
            store: Store::new(),
            writes: 0,
            traffic: 0,
            notices: Vec::new(),
            clock_behind: Duration::ZERO,
            address: String::new(),
            manual: BTreeMap::new(),
        });
        self.move_house(node);
        node
    }

    pub fn join(&mut self, name: &str, repository: usize) -> usize {
        let node = self.add(name);
        self.listen(node, "SHOP");
        self.point(node, repository, "SHOP");
        node
    }

    /// Gives the node a new address, which it publishes when it is next configured.
    pub fn move_house(&mut self, node: usize) {
        let address = format!("host{:08x}(1414)", self.random.random::<u32>());
        self.addresses.remove(&self.nodes[node].address);
        self.addresses.insert(address.clone(), node);
        for own in &mut self.nodes[node].configuration.receivers {
            own.receiver.connection_name.clone_from(&address);
        }
        self.nodes[node].address = address;
    }

    /// Defines a CLUSRCVR.
    pub fn listen(&mut self, node: usize, cluster: &str) {
        let channel = self.channel_name(node, cluster);
        let receiver = Receiver {
            template: v1::Object {
                name: channel.to_string(),
                ..Default::default()
            },
            channel,
            connection_name: self.nodes[node].address.clone(),
            rank: 0,
            priority: 0,
            weight: 50,
            network_priority: 0,
        };
        let clusters = vec![named(cluster)];
        self.configure(node, |c| {
            c.receivers.push(OwnReceiver { clusters, receiver })
        });
    }

    /// Defines a CLUSSDR.
    pub fn point(&mut self, node: usize, at: usize, cluster: &str) {
        let (channel, clusters) = (self.channel_name(at, cluster), vec![named(cluster)]);
        self.nodes[node].manual.insert(channel.clone(), (at, None));
        self.configure(node, |c| c.senders.push(ManualSender { channel, clusters }));
    }

    pub fn advertise(&mut self, node: usize, queue: &str) {
        self.configure(node, |c| c.objects.push(queue_in(queue, "SHOP")));
    }

    pub fn configure(&mut self, node: usize, change: impl FnOnce(&mut Configuration)) {
        change(&mut self.nodes[node].configuration);
        let configuration = self.nodes[node].configuration.clone();
        self.call(node, |r, now| r.configure(&configuration, now))
            .unwrap();
    }

    /// Makes a call and commits its output.
    pub fn call<T>(
        &mut self,
        index: usize,
        call: impl FnOnce(&mut Repository, Timestamp) -> T,
    ) -> T {
        let now = self.clock(index);
        let node = &mut self.nodes[index];
        let result = call(&mut node.repository, now);
        let output = node.repository.take_output();
        node.writes += output.writes.len();
        for Write { key, value } in output.writes {
            (&key, &value).hash(&mut self.digest);
            match value {
                Some(value) => node.store.insert(key, value),
                None => node.store.remove(&key),
            };
        }
        for Outgoing { channel, body } in output.messages {
            assert!(body.len() <= MAX_MESSAGE_BYTES);
            assert!(
                node.manual.contains_key(&channel) || node.repository.channel(&channel).is_some(),
                "{} has no channel {channel}",
                node.identity.name
            );
            (&channel, &body).hash(&mut self.digest);
            self.messages += 1;
            self.bytes += body.len();
            node.traffic += body.len();
            self.lanes
                .entry((index, channel))
                .or_default()
                .push_back((self.now, body));
        }
        node.notices
            .extend(output.notices.into_iter().filter(|n| *n != Notice::Changed));
        result
    }

    pub fn look_up(&mut self, node: usize, queue: &str) -> Answer {
        self.call(node, |r, now| r.look_up_queue(&named(queue), now))
    }

    /// The owners of a queue, once all that can be delivered has been.
    pub fn find(&mut self, node: usize, queue: &str) -> Vec<String> {
        self.look_up(node, queue);
        self.settle();
        owners(self.look_up(node, queue))
    }

    pub fn find_member(&mut self, node: usize, name: &str) -> Answer {
        self.call(node, |r, now| r.look_up_queue_manager(&named(name), now));
        self.settle();
        self.call(node, |r, now| r.look_up_queue_manager(&named(name), now))
    }

    pub fn contact(&self, node: usize) -> Contact {
        self.nodes[node].repository.clusters()[0].senders[0]
            .contact
            .clone()
    }

    pub fn members(&self, node: usize) -> Vec<String> {
        let members = self.nodes[node].repository.members();
        members
            .iter()
            .map(|member| member.name.to_string())
            .collect()
    }

    pub fn restart(&mut self, node: usize) {
        self.load(node);
        self.configure(node, |_| {});
    }

    /// `repositories` is REPOS(YES).
    pub fn refresh(&mut self, node: usize, repositories: bool) {
        self.call(node, |r, now| r.refresh(None, repositories, now))
            .unwrap();
    }

    /// Keeps the definitions, and loses all else.
    pub fn recreate(&mut self, node: usize) {
        self.nodes[node].identity = self.new_identity(&self.nodes[node].identity.name.to_string());
        self.nodes[node].store.clear();
        self.take_messages(node);
        self.restart(node);
    }

    pub fn restore(&mut self, node: usize, backup: Store) {
        self.nodes[node].store = backup;
        self.take_messages(node);
        self.load(node);
        self.call(node, |r, now| r.rejoin(now));
        self.configure(node, |_| {});
    }

    /// Removes those that the node has yet to deliver.
    pub fn take_messages(&mut self, node: usize) -> Vec<(ChannelName, Vec<u8>)> {
        let lanes = self.lanes.extract_if(.., |(from, _), _| *from == node);
        lanes
            .flat_map(|((_, channel), lane)| {
                lane.into_iter()
                    .map(move |(_, body)| (channel.clone(), body))
            })
            .collect()
    }

    pub fn receive(&mut self, node: usize, from: &Sender, body: &[u8]) -> Result<(), Error> {
        self.nodes[node].traffic += body.len();
        self.call(node, |r, now| r.receive(from, &Entitlement::All, body, now))
    }

    /// Delivers some of what waits on each channel. Says whether any channel could run.
    pub fn deliver_some(&mut self) -> bool {
        let mut lanes: Vec<_> = self.lanes.keys().cloned().collect();
        lanes.shuffle(&mut self.random);
        let mut ran = false;
        for lane in lanes {
            let Some(to) = self.connect(lane.0, &lane.1) else {
                continue;
            };
            ran = true;
            let waiting = self.lanes.get_mut(&lane).unwrap();
            if self.shuffles {
                waiting.make_contiguous().shuffle(&mut self.random);
            }
            let batch: Vec<_> = waiting
                .drain(..self.random.random_range(0..=waiting.len()))
                .collect();
            if waiting.is_empty() {
                self.lanes.remove(&lane);
            }
            let from = self.nodes[lane.0].identity.clone();
            for (sent, body) in batch {
                if self.now.since(sent) < LIFETIME
                    && let Err(error) = self.receive(to, &from, &body)
                {
                    self.errors.push(error);
                }
            }
        }
        self.now = self.now.plus(Duration::from_millis(1));
        ran
    }

    pub fn settle(&mut self) {
        assert!(
            (0..1000).any(|_| !self.deliver_some()),
            "the messages never stop"
        );
    }

    /// Lets time go by, a day at most at a time.
    pub fn pass(&mut self, mut time: Duration) {
        while !time.is_zero() {
            self.now = self.now.plus(time.min(DAY));
            time = time.saturating_sub(DAY);
            for node in 0..self.nodes.len() {
                self.call(node, |repository, now| {
                    if repository
                        .deadline()
                        .is_some_and(|deadline| deadline <= now)
                    {
                        repository.tick(now);
                        assert!(repository.deadline().is_none_or(|deadline| deadline > now));
                    }
                });
            }
            self.settle();
        }
    }

    fn connect(&mut self, from: usize, channel: &ChannelName) -> Option<usize> {
        let manual = self.nodes[from].manual.get(channel).copied();
        let to = match manual {
            Some((to, _)) => to,
            None => *self.addresses.get(
                &self.nodes[from]
                    .repository
                    .channel(channel)?
                    .receiver
                    .connection_name,
            )?,
        };
        if self.down.contains(&from) || self.down.contains(&to) || self.cuts.contains(&(from, to)) {
            return None;
        }
        let Identity {
            name, incarnation, ..
        } = self.nodes[to].identity.clone();
        if manual.is_some_and(|(_, connected)| connected != Some(incarnation)) {
            self.nodes[from]
                .manual
                .insert(channel.clone(), (to, Some(incarnation)));
            self.call(from, |r, now| {
                r.reached(channel, &Partner { name, incarnation }, now)
            });
        }
        Some(to)
    }

    fn load(&mut self, index: usize) {
        let now = self.clock(index);
        let node = &mut self.nodes[index];
        let stored = node.store.clone().into_iter().collect();
        node.repository = Repository::restore(node.identity.clone(), stored, now).unwrap();
        node.manual
            .values_mut()
            .for_each(|(_, connected)| *connected = None);
    }

    fn clock(&self, node: usize) -> Timestamp {
        Timestamp::from_micros(
            self.now.as_micros() - self.nodes[node].clock_behind.as_micros() as u64,
        )
    }

    fn channel_name(&self, node: usize, cluster: &str) -> ChannelName {
        named(&format!("{cluster}.{}", self.nodes[node].identity.name))
    }

    fn new_identity(&mut self, name: &str) -> Identity {
        Identity {
            name: named(name),
            incarnation: Incarnation(self.random.random()),
            key: KeyId(self.random.random()),
        }
    }
}

pub fn queue_in(name: &str, cluster: &str) -> Advertised {
    Advertised {
        name: named(name),
        clusters: vec![named(cluster)],
        attributes: Attributes::new(ObjectKind::Local),
    }
}
