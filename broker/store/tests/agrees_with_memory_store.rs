//! Random valid streams, with reopenings, give the same answers from the store as from memory.

mod support;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use ferrymq_commit_stream::{
    Change, ChannelControl, Claim, Commit, Entry, LinkKey, Load, LoadPart, PAGE_SLOTS, Place,
    QueueId, Reader, Record, Recovered, StreamPosition, Writer, memory::MemoryStore,
};
use ferrymq_proto::{
    Message, Target, Timestamp, Transit,
    link::{BatchId, Incarnation, Partner, Position},
    v1,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use support::Store;

const QUEUES: [QueueId; 2] = [QueueId(0), QueueId(u64::MAX)];

/// Places are drawn from a narrow band across a page boundary, so that they are used again.
const BAND: std::ops::Range<u64> = 470..560;
const LANES: [usize; 2] = [0, 9];

#[test]
fn random_streams_agree() {
    for seed in 0..24 {
        println!("seed {seed}");
        run(seed);
    }
}

#[test]
fn a_commit_too_large_for_one_batch_agrees() {
    let directory = support::new_directory();
    let mut store = Store::open(directory.path());
    let mut model = MemoryStore::default();
    let entry = |fill| Entry {
        message: Arc::new(Message::new(vec![fill; 1 << 20])),
        arrived: Timestamp::default(),
    };
    let put = |queue, slots: std::ops::Range<u64>, fill| {
        let entry = entry(fill);
        slots.map(Place).flat_map(move |place| {
            [
                Change::MessageStored {
                    queue,
                    place,
                    entry: entry.clone(),
                },
                Change::MessagePublished { queue, place },
            ]
        })
    };
    let [one, other] = [QUEUES[0], QUEUES[1]];
    let changes = (put(one, 0..80, 1).chain(put(other, 0..3, 2)))
        .chain([
            Change::QueueEmptied { queue: other },
            Change::MessageRemoved {
                queue: one,
                place: Place(7),
            },
        ])
        .chain(put(other, 3..5, 3).chain(put(one, 7..8, 4)));
    let commits = [Commit {
        position: StreamPosition(1),
        changes: changes.collect(),
    }];
    model.write(&commits).unwrap();
    store.writer.write(&commits).unwrap();

    drop(store);
    let store = Store::open(directory.path());
    assert_same_recovery(store.recovered.clone(), model.recover());
    for queue in [one, other] {
        let load = Load {
            queue,
            page: Place(0).page(),
            wanted: (0..80).collect(),
            part: LoadPart::Whole,
            max_bytes: usize::MAX,
        };
        assert!(store.reader.load(&load).unwrap() == model.load(&load).unwrap());
    }
}

fn run(seed: u64) {
    let directory = support::new_directory();
    let mut store = Store::open(directory.path());
    let mut model = MemoryStore::default();
    let mut stream = Stream {
        random: StdRng::seed_from_u64(seed),
        position: StreamPosition::default(),
        held: BTreeSet::new(),
        published: BTreeSet::new(),
    };
    for _ in 0..60 {
        let commits = stream.commits();
        model.write(&commits).unwrap();
        store.writer.write(&commits).unwrap();
        if stream.random.random_ratio(1, 4) {
            store.writer.checkpoint().unwrap();
        }
        if stream.random.random_ratio(1, 12) {
            drop(store);
            let checked = ferrymq_store::check(directory.path()).unwrap();
            store = Store::open(directory.path());
            assert_same_recovery(store.recovered.clone(), model.recover());
            assert_same_recovery(checked, model.recover());
            stream.held = stream.published.clone();
        }
        for load in stream.loads() {
            let loaded = store.reader.load(&load).unwrap();
            assert!(loaded == model.load(&load).unwrap(), "{load:?}");
        }
    }

    let removal = |&(queue, place): &(QueueId, Place)| Change::MessageRemoved { queue, place };
    let deletions = model.recover().records.into_iter();
    let deletions = deletions.map(|record| Change::RecordDeleted(record.key()));
    let last = Commit {
        position: stream.position.next(),
        changes: stream.held.iter().map(removal).chain(deletions).collect(),
    };
    store.writer.write(&[last]).unwrap();
    store.writer.checkpoint().unwrap();
    drop(store);
    assert_eq!(support::prefixes(directory.path()), b"FJSW");
}

fn assert_same_recovery(mut real: Recovered, model: Recovered) {
    real.records.sort_by_key(Record::key);
    for (real, model) in real.pages.iter_mut().zip(&model.pages) {
        // The real store's is a bound, which removals do not raise.
        if let Some(exact) = model.earliest_expiry {
            assert!(real.earliest_expiry.is_some_and(|bound| bound <= exact));
        }
        real.earliest_expiry = model.earliest_expiry;
    }
    assert_eq!(real, model);
}

struct Stream {
    random: StdRng,
    position: StreamPosition,
    held: BTreeSet<(QueueId, Place)>,
    published: BTreeSet<(QueueId, Place)>,
}

impl Stream {
    fn commits(&mut self) -> Vec<Commit> {
        let count = self.random.random_range(1..4);
        let commit = |_| {
            let mut changes = Vec::new();
            for _ in 0..self.random.random_range(0..5) {
                self.step(&mut changes);
            }
            self.position = self.position.next();
            let position = self.position;
            Commit { position, changes }
        };
        (0..count).map(commit).collect()
    }

    fn step(&mut self, changes: &mut Vec<Change>) {
        let queue = *QUEUES.choose(&mut self.random).unwrap();
        let lane = Place::start_of_lane(*LANES.choose(&mut self.random).unwrap());
        let first = lane.0 + self.random.random_range(BAND);
        let places = (first..first + self.random.random_range(1..30)).map(Place);
        let (held, free): (Vec<_>, Vec<_>) =
            places.partition(|&place| self.held.contains(&(queue, place)));
        match self.random.random_range(0..50) {
            0..18 => {
                let publish = self.random.random_ratio(2, 3);
                for place in free {
                    let entry = self.entry();
                    self.held.insert((queue, place));
                    changes.push(Change::MessageStored {
                        queue,
                        place,
                        entry,
                    });
                    if publish {
                        self.published.insert((queue, place));
                        changes.push(Change::MessagePublished { queue, place });
                    }
                }
            }
            18..22 => {
                for place in held {
                    if self.published.insert((queue, place)) {
                        changes.push(Change::MessagePublished { queue, place });
                    }
                }
            }
            22..38 => {
                for place in held {
                    self.held.remove(&(queue, place));
                    self.published.remove(&(queue, place));
                    changes.push(Change::MessageRemoved { queue, place });
                }
            }
            38..42 => {
                for place in held {
                    if self.published.contains(&(queue, place)) {
                        let count = self.random.random_range(1..1000);
                        changes.push(Change::MessageBackedOut {
                            queue,
                            place,
                            count,
                        });
                    }
                }
            }
            42 => {
                self.held.retain(|key| key.0 != queue);
                self.published.retain(|key| key.0 != queue);
                changes.push(Change::QueueEmptied { queue });
            }
            43..48 => changes.push(Change::RecordSet(Box::new(self.record()))),
            _ => changes.push(Change::RecordDeleted(self.record().key())),
        }
    }

    fn entry(&mut self) -> Entry {
        let length = match self.random.random_range(0..200) {
            0 => 300_000,
            1..5 => 100_000,
            5..20 => 0,
            _ => self.random.random_range(1..600),
        };
        let mut body = self.random.random::<[u8; 8]>().repeat(length / 8 + 1);
        body.truncate(length);
        let mut message = Message::new(body);
        message.descriptor.feedback = self.random.random();
        message.descriptor.flags.0 = [0, 0, 1, 2, 8][self.random.random_range(0..5)];
        if self.random.random_ratio(1, 20) {
            let lifetime = Duration::from_millis(self.random.random_range(1..9999));
            message.descriptor.expiry = Some(lifetime);
        }
        if let Some(name) = [None, Some("Q@B"), Some("Q@C")]
            .choose(&mut self.random)
            .unwrap()
        {
            let target = Target::new(name.parse().unwrap());
            message.transit = Some(Arc::new(Transit::new(vec![target], 1)));
        }
        Entry {
            message: Arc::new(message),
            arrived: Timestamp::from_micros(self.random.random_range(0..1 << 50)),
        }
    }

    fn record(&mut self) -> Record {
        let random = &mut self.random;
        // Joined without a separator, some pairs of these names would give the same key.
        let [first, second] = [(); 2].map(|()| *["A", "AA"].choose(random).unwrap());
        let partner = Partner {
            name: second.parse().unwrap(),
            incarnation: Incarnation(u128::MAX - random.random_range(0..2)),
        };
        let link = LinkKey {
            channel: first.parse().unwrap(),
            partner: partner.clone(),
        };
        let position = Position {
            sequence: random.random(),
            batch: BatchId(random.random()),
        };
        match random.random_range(0..12) {
            0 => Record::Identity(partner),
            1 => {
                let kind = Some(v1::value::Kind::Number(random.random()));
                let object = v1::Object {
                    r#type: random.random_range(3..6),
                    name: first.into(),
                    attributes: [("MAXDEPTH".into(), v1::Value { kind })].into(),
                };
                let queue = random.random_bool(0.5).then_some(QUEUES[0]);
                Record::Object { object, queue }
            }
            2 => Record::ChannelControl {
                channel: link.channel,
                control: ChannelControl {
                    stopped: random.random(),
                    requesting: random.random(),
                    restored: random.random(),
                    salvaged: random.random(),
                    bound_to: random.random_bool(0.5).then_some(partner.name),
                    reset: [None, Some(Position::ZERO), Some(position)][random.random_range(0..3)],
                },
            },
            7 => Record::Pairing {
                partner: partner.name,
                pairing: ferrymq_commit_stream::Pairing {
                    key: ferrymq_proto::link::KeyId(random.random()),
                    since: Timestamp::from_micros(position.sequence),
                    channels: random.random(),
                    clusters: vec![first.into()],
                    token: random
                        .random_bool(0.5)
                        .then_some(ferrymq_proto::link::SecretDigest([1; 32])),
                },
            },
            8 => Record::Invitation {
                partner: partner.name,
                invitation: ferrymq_commit_stream::Invitation {
                    token: ferrymq_proto::link::SecretDigest(random.random()),
                    expires: Timestamp::from_micros(position.sequence),
                    cluster: random.random_bool(0.5).then(|| first.into()),
                },
            },
            11 => Record::Repository {
                key: first.into(),
                value: second.into(),
            },
            10 => Record::Affinity {
                unit: ferrymq_commit_stream::UnitKey {
                    name: first.into(),
                    group: ferrymq_proto::Id::new([random.random_range(0..2); 24]),
                    sequence: [None, Some(0), Some(1)][random.random_range(0..3)],
                },
                affinity: ferrymq_commit_stream::Affinity {
                    remote: random
                        .random_bool(0.5)
                        .then_some((link.channel, partner.name)),
                    pinned: random.random(),
                },
            },
            3 => Record::Received { link, position },
            4 => Record::Confirmed { link, position },
            5 => Record::ClientOperation {
                client: ferrymq_commit_stream::ClientKey {
                    user: first.into(),
                    name: second.into(),
                },
                operation: ferrymq_commit_stream::Operation {
                    number: position.sequence,
                    instance: position.batch.0,
                },
            },
            9 => Record::Restored {
                with_gaps: random.random(),
                at: ferrymq_proto::Timestamp::from_micros(position.sequence),
            },
            _ => {
                let mut claim = Claim {
                    batch: position.batch,
                    first_sequence: random.random_range(1..4),
                    queue: QUEUES[1],
                    messages: Vec::new(),
                };
                for place in [4, 5, 9 << 60] {
                    claim.push(Place(place));
                }
                Record::Claim { link, claim }
            }
        }
    }

    /// Every page whole, and in a random part.
    fn loads(&mut self) -> Vec<Load> {
        let mut loads = Vec::new();
        for queue in QUEUES {
            let first_pages = LANES.map(|lane| Place::start_of_lane(lane).page());
            for page in first_pages.into_iter().flat_map(|page| [page, page.next()]) {
                let whole = Load {
                    queue,
                    page,
                    wanted: (0..PAGE_SLOTS).collect(),
                    part: LoadPart::Whole,
                    max_bytes: usize::MAX,
                };
                let mask = std::array::from_fn(|_| self.random.random());
                loads.push(Load {
                    wanted: ferrymq_commit_stream::Slots(mask),
                    part: [LoadPart::Whole, LoadPart::Descriptors][self.random.random_range(0..2)],
                    max_bytes: self.random.random_range(0..20_000),
                    ..whole.clone()
                });
                loads.push(whole);
            }
        }
        loads
    }
}
