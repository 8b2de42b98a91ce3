//! Chooses the next step. It looks at the model, so that most steps make sense where things stand.

use ferrymq_proto::v1::{self, GetMode, Input, request::Verb};

use crate::{
    dice::Dice,
    model::{Handle, IN_GROUP, LAST_IN_GROUP, LAST_SEGMENT, Model, SEGMENT, State, Stored},
    support::attributes,
};

/// Expired messages are swept away at least this often.
pub const SWEEP_MS: u64 = 1000;

#[derive(Clone, Debug)]
pub enum Step {
    Connect,
    Request(u64, Box<Verb>),
    LoseConnection(u64),
    Pass(u64),
    Crash,
}

pub struct Generator {
    dice: Dice,
    /// Each run has its own leanings, as chances in a hundred.
    grouping: usize,
    own_numbering: usize,
    matching: usize,
    syncpoint: usize,
    browsing: usize,
    consuming: usize,
    putting: usize,
    favourite: &'static str,
    bodies: u8,
}

const NAMES: [&str; 9] = [
    "PRIORITY",
    "FIFO",
    "ALIAS",
    "UNSHARED",
    "TEMPORARY",
    "PERMANENT",
    "D1",
    "D2",
    "MISSING",
];

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        Self {
            grouping: dice.pick(&[10, 50, 90]),
            own_numbering: dice.pick(&[5, 30, 90]),
            matching: dice.pick(&[3, 15]),
            syncpoint: dice.pick(&[10, 40, 80]),
            browsing: dice.pick(&[10, 40, 70]),
            consuming: dice.pick(&[0, 15, 50]),
            putting: dice.pick(&[35, 50, 60]),
            favourite: dice.pick(&["PRIORITY", "PRIORITY", "FIFO", "D1"]),
            bodies: 0,
            dice,
        }
    }

    pub fn step(&mut self, model: &Model) -> Step {
        if model.connections.is_empty() || (model.connections.len() < 3 && self.dice.percent(10)) {
            return Step::Connect;
        }
        let connection = self.dice.pick(&model.connections);
        let session = connection.session;
        let own: Vec<_> = model
            .handles
            .iter()
            .filter(|one| one.session == session)
            .collect();
        let unknown = Handle {
            id: 99,
            ..Handle::default()
        };
        let handle = self.dice.maybe(99, &own).unwrap_or(&unknown);
        let verb = match self.dice.below(400) {
            _ if connection.put_failed && self.dice.percent(90) => Verb::Resume(v1::Resume {}),
            _ if own.len() < 2 && self.dice.percent(80) => self.open(),
            0..2 => return Step::Crash,
            2 => return Step::LoseConnection(session),
            3..5 => Verb::Disconnect(v1::Disconnect {
                consumed: self.consumed(&own),
                forget_name: false,
            }),
            5..17 => return Step::Pass(self.time(model)),
            17..31 => self.open(),
            31..41 => Verb::Close(v1::Close {
                handle: handle.id,
                deletion: self.dice.rarely(30, &[1, 2]),
            }),
            41..65 => Verb::Commit(v1::Commit {
                consumed: self.consumed(&own),
            }),
            65..79 => Verb::Backout(v1::Backout {
                consumed: self.consumed(&own),
            }),
            79..84 => self.inquire(handle),
            84..94 => self.set(handle),
            94..99 => Verb::Unlock(v1::Unlock { handle: handle.id }),
            _ if self.dice.percent(self.putting) => self.put(handle),
            _ => self.read(model, handle),
        };
        Step::Request(session, Box::new(verb))
    }

    /// When an expired message goes is the engine's choice. That must not decide whether a group
    /// is whole or a lock is held, so such messages expire only where a sweep will take them at once.
    fn time(&mut self, model: &Model) -> u64 {
        let time = self.dice.pick(&[1, 50, 100, 400, SWEEP_MS, 2500]);
        let is_delicate = |one: &Stored| match one.state {
            State::Locked => true,
            State::Available if time >= SWEEP_MS => false,
            _ => one.has(SEGMENT | IN_GROUP),
        };
        let mut messages = model.queues.iter().flat_map(|queue| &queue.messages);
        if messages.any(|one| one.has_expired(model.now_ms + time) && is_delicate(one)) {
            0
        } else {
            time
        }
    }

    fn destination(&mut self) -> Option<v1::Destination> {
        let mut queue = self.dice.maybe(35, &NAMES).unwrap_or(self.favourite);
        if queue == "D1" && self.dice.percent(35) {
            queue = self.dice.pick(&["TEMPORARY", "PERMANENT"]);
        }
        Some(v1::Destination {
            queue: queue.into(),
            queue_manager: self.dice.rarely(10, &["A"]).into(),
        })
    }

    fn open(&mut self) -> Verb {
        let chance = self.dice.pick(&[100, 100, 100, 80, 30]);
        let input = self
            .dice
            .maybe(15, &[Input::Exclusive, Input::QueueDefault])
            .unwrap_or(Input::Shared);
        Verb::Open(v1::Open {
            destination: self.destination(),
            input: self.dice.rarely(chance.min(90), &[input]).into(),
            browse: self.dice.percent(chance),
            output: self.dice.percent(chance),
            inquire: self.dice.percent(chance),
            set: self.dice.percent(chance),
            dynamic_queue_name: self.dice.pick(&["D1", "D1", "D1", "D2", "D 3"]).into(),
            ..Default::default()
        })
    }

    fn consumed(&mut self, own: &[&Handle]) -> Vec<v1::Consumed> {
        let named = |handle: &&Handle| {
            let last = handle.consumer.as_ref()?.last_tag;
            let through_tag = self.dice.maybe(
                30,
                &[
                    last / 2,
                    last.saturating_sub(1),
                    last.saturating_sub(2),
                    last + 1,
                ],
            );
            self.dice.percent(80).then(|| v1::Consumed {
                handle: handle.id,
                through_tag: through_tag.unwrap_or(last),
            })
        };
        own.iter().filter_map(named).collect()
    }

    fn inquire(&mut self, handle: &Handle) -> Verb {
        let keywords = [
            "CURDEPTH", "CURDEPTH", "IPPROCS", "GET", "PUT", "DEFPRTY", "DEFPRTY", "COLOUR",
        ];
        Verb::Inquire(v1::Inquire {
            handle: handle.id,
            keywords: (0..2).map(|_| self.dice.pick(&keywords).into()).collect(),
        })
    }

    fn set(&mut self, handle: &Handle) -> Verb {
        let text = self.dice.maybe(
            20,
            &["GET=DISABLED", "PUT=DISABLED", "GET=DISABLED MAXDEPTH=1"],
        );
        Verb::Set(v1::Set {
            handle: handle.id,
            attributes: attributes(text.unwrap_or("GET=ENABLED PUT=ENABLED")),
        })
    }

    fn id(&mut self, chance: usize) -> Vec<u8> {
        self.dice.rarely(
            chance,
            &[vec![1], vec![1], vec![2; 24], vec![3, 0, 3], vec![0; 24]],
        )
    }

    fn put(&mut self, handle: &Handle) -> Verb {
        let grouped = self.dice.percent(self.grouping);
        let any_flags = self.dice.below(32) as u32;
        let mut descriptor = v1::Descriptor {
            msg_id: self.id(30),
            correl_id: self.id(50),
            group_id: self.id(80),
            msg_seq_number: self.dice.rarely(50, &[1, 2, 2, 2, 3]),
            offset: self.dice.rarely(50, &[8, 8, 8, 16]),
            flags: if grouped {
                self.dice
                    .pick(&[1, 1, 2, 2, 4, 8, 8, 9, 10, 16, 17, any_flags])
            } else {
                0
            },
            priority: self.dice.maybe(40, &[0, 4, 4, 7, 9, 12]),
            persistent: self.dice.maybe(75, &[true, true, false]),
            expiry_ms: self.dice.maybe(15, &[50, 100, 500, 1000, 4000]),
            ccsid: self.dice.rarely(3, &[819]),
            encoding: self.dice.rarely(3, &[273]),
            backout_count: self.dice.rarely(5, &[3]),
            user: self.dice.rarely(5, &["someone"]).into(),
            ..Default::default()
        };
        match self.dice.below(200) {
            0 => descriptor.expiry_ms = Some(0),
            1 => descriptor.msg_type = self.dice.pick(&[1, 2, 3]),
            2 => descriptor.flags |= 32,
            3 => descriptor.msg_seq_number = 1_000_000_000,
            4 => descriptor.offset = 1_000_000_000,
            _ => {}
        }
        let once = self.dice.percent(8).then(|| {
            Box::new(v1::Open {
                destination: self.destination(),
                ..Default::default()
            })
        });
        let mut put = v1::Put {
            handle: handle.id,
            syncpoint: self.dice.percent(self.syncpoint),
            logical_order: !self.dice.percent(if once.is_some() {
                95
            } else {
                self.own_numbering
            }),
            new_correl_id: self.dice.percent(5),
            once,
            ..Default::default()
        };
        if let Some(unfinished) = handle
            .putting
            .now
            .as_ref()
            .filter(|_| self.dice.percent(85))
        {
            descriptor.flags = match unfinished.within_message() {
                true => {
                    unfinished.flags & (IN_GROUP | LAST_IN_GROUP)
                        | self.dice.pick(&[SEGMENT, LAST_SEGMENT, LAST_SEGMENT])
                }
                false => {
                    self.dice.pick(&[IN_GROUP, LAST_IN_GROUP]) | self.dice.rarely(30, &[SEGMENT])
                }
            } | self.dice.rarely(25, &[1]);
            descriptor.group_id.clone_from(&unfinished.next.group);
            (descriptor.msg_seq_number, descriptor.offset) =
                (unfinished.next.sequence, unfinished.next.offset);
            descriptor.persistent = Some(unfinished.persistent ^ self.dice.percent(4));
            put.syncpoint = unfinished.syncpoint ^ self.dice.percent(4);
        }
        let long = if descriptor.flags & 1 == 0 { 10 } else { 70 };
        let length = self
            .dice
            .maybe(long, &[0, 16, 20, 21, 40, 41, 64, 70])
            .unwrap_or(8);
        self.bodies = self.bodies.wrapping_add(1);
        let body: Vec<u8> = format!("{:03}-", self.bodies)
            .bytes()
            .chain((b'a'..=b'z').cycle())
            .take(length)
            .collect();
        put.message = Some(
            v1::Message {
                descriptor: Some(descriptor),
                body: body.into(),
                transit: None,
            }
            .into(),
        );
        Verb::Put(put)
    }

    fn selection(&mut self, model: &Model, handle: &Handle) -> v1::Selection {
        let mut selection = v1::Selection {
            msg_id: self.id(self.matching),
            correl_id: self.id(self.matching),
            group_id: self.id(self.matching / 2),
            msg_seq_number: self.dice.maybe(self.matching / 2, &[1, 2]),
            offset: self.dice.maybe(self.matching / 2, &[0, 8]),
            logical_order: self.dice.percent(self.grouping / 2),
            availability: self.dice.rarely(self.grouping / 2, &[1, 2]),
            assembly: self.dice.rarely(self.grouping / 2, &[1, 1, 2]),
        };
        let messages: Vec<_> = model.queues[handle.queue].messages.iter().collect();
        if let Some(Stored { descriptor, .. }) = self.dice.maybe(self.matching, &messages) {
            match self.dice.below(3) {
                0 => selection.msg_id.clone_from(&descriptor.msg_id),
                1 => selection.correl_id.clone_from(&descriptor.correl_id),
                _ => selection.group_id.clone_from(&descriptor.group_id),
            }
        }
        selection
    }

    /// A handle's cursor and its place in a group serve one reader at a time, so no get joins a
    /// consumer or a waiting browse.
    fn read(&mut self, model: &Model, handle: &Handle) -> Verb {
        if handle.consumer.is_some() && self.dice.percent(97) {
            return Verb::Credit(v1::Credit {
                handle: handle.id,
                messages: self.dice.pick(&[0, 1, 2, 9]),
                bytes: self.dice.pick(&[0, 5, 30, 500]),
            });
        }
        let browse_waits = handle
            .waiting
            .iter()
            .any(|one| one.get.mode() != GetMode::Unspecified);
        if browse_waits || (!handle.waiting.is_empty() && self.dice.percent(20)) {
            return Verb::Cancel(v1::Cancel {
                request_id: self.dice.pick(&handle.waiting).request,
            });
        }
        let mut selection = self.selection(model, handle);
        if handle.consumer.is_some()
            || (handle.waiting.is_empty() && self.dice.percent(self.consuming / 3))
        {
            return Verb::Consume(v1::Consume {
                handle: handle.id,
                browse: self.dice.percent(25),
                selection: Some(selection),
                convert: None,
            });
        }
        let modes = [
            GetMode::BrowseFirst,
            GetMode::BrowseNext,
            GetMode::BrowseNext,
            GetMode::BrowseNext,
            GetMode::BrowseUnderCursor,
            GetMode::RemoveUnderCursor,
        ];
        let mode = self.dice.rarely(self.browsing, &modes);
        let removes = matches!(mode, GetMode::Unspecified | GetMode::RemoveUnderCursor);
        let mut syncpoint = self
            .dice
            .rarely(if removes { self.syncpoint } else { 1 }, &[1, 1, 1, 2]);
        match (mode, &handle.getting.now, handle.cursor.logical_order) {
            _ if self.dice.percent(15) => {}
            (GetMode::Unspecified, Some(unfinished), _) if self.dice.percent(70) => {
                selection.logical_order = unfinished.logical_order;
                syncpoint = unfinished.syncpoint.into();
            }
            (GetMode::BrowseNext, _, Some(logical_order)) => {
                selection.logical_order = logical_order
            }
            _ => {}
        }
        Verb::Get(v1::Get {
            mqi_layout: None,
            probe: false,
            handle: handle.id,
            mode: mode.into(),
            syncpoint,
            wait_ms: self
                .dice
                .rarely(20, &[-1, -1, 50, 100, 100, 1000, 1000, 3000, -2]),
            selection: Some(selection),
            lock: self.dice.percent(if removes { 1 } else { 35 }),
            max_length: self.dice.maybe(12, &[0, 7, 8, 30]),
            accept_truncated: self.dice.percent(50),
            convert: None,
        })
    }
}
