//! The rules of a queue manager, with lists and scans in place of pages and indexes.
//!
//! It is shown what the engine said, and judges it. Where the rules leave a choice (which of several
//! faults is named, which waiter goes first, what id is generated), any allowed answer passes.

mod choosing;
mod connections;
mod consuming;
mod getting;
mod opening;
mod putting;

use std::fmt::Debug;

use ferrymq_proto::{
    Reason,
    v1::{self, reply::Outcome},
};

pub const MAX_HANDLES: usize = 6;
pub const MAX_UNCOMMITTED: usize = 7;

pub const SEGMENTATION_ALLOWED: u32 = 1;
pub const SEGMENT: u32 = 2;
pub const LAST_SEGMENT: u32 = 4;
pub const IN_GROUP: u32 = 8;
pub const LAST_IN_GROUP: u32 = 16;

/// `Err` says how the engine broke the rules.
pub type Verdict<T = ()> = Result<T, String>;

#[derive(Clone, Default)]
pub struct Model {
    /// Deleted ones stay, so that an index names a queue for good.
    pub queues: Vec<Queue>,
    /// Of `ALIAS`, which leads to the first queue.
    pub alias: Attributes,
    pub connections: Vec<Connection>,
    pub handles: Vec<Handle>,
    pub now_ms: u64,
    /// States of interest that were reached since this was last emptied.
    pub reached: Vec<&'static str>,
    arrivals: u64,
    generated_ids: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub priority: u32,
    pub persistent: bool,
    pub put_inhibited: bool,
    pub get_inhibited: bool,
}

#[derive(Clone, Default)]
pub struct Queue {
    pub name: String,
    pub attributes: Attributes,
    pub fifo: bool,
    pub unshareable: bool,
    pub exclusive_by_default: bool,
    pub max_depth: usize,
    pub max_length: usize,
    pub lifetime: Lifetime,
    pub deleted: bool,
    /// In the order of their ranks.
    pub messages: Vec<Stored>,
    /// Expired messages that may still count in the depth.
    pub lingering: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Lifetime {
    #[default]
    Predefined,
    Permanent,
    Temporary,
}

/// How far below the top priority it is queued, and when it arrived.
pub type Rank = (u32, u64);

#[derive(Clone, Debug)]
pub struct Stored {
    pub rank: Rank,
    pub descriptor: v1::Descriptor,
    pub body: Vec<u8>,
    pub expires_ms: Option<u64>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Available,
    PutBy(u64),
    GotBy(u64),
    Reserved,
    Locked,
}

#[derive(Clone, Default)]
pub struct Connection {
    pub session: u64,
    pub uncommitted: usize,
    pub put_failed: bool,
}

#[derive(Clone, Default)]
pub struct Handle {
    pub session: u64,
    pub id: u32,
    pub open: v1::Open,
    pub queue: usize,
    pub via_alias: bool,
    pub exclusive: bool,
    pub created: bool,
    pub putting: Progress,
    pub getting: Progress,
    pub cursor: Cursor,
    pub locked: Vec<Rank>,
    pub waiting: Vec<WaitingGet>,
    pub consumer: Option<Consumer>,
}

#[derive(Clone, Default)]
pub struct Progress {
    pub now: Option<Unfinished>,
    before_unit: Option<Option<Unfinished>>,
}

/// A group or logical message that a handle is in the middle of.
#[derive(Clone)]
pub struct Unfinished {
    pub next: Position,
    /// These describe the last call and its message.
    pub flags: u32,
    pub persistent: bool,
    pub logical_order: bool,
    pub syncpoint: bool,
}

#[derive(Clone, PartialEq)]
pub struct Position {
    pub group: Vec<u8>,
    pub sequence: u32,
    pub offset: u32,
}

#[derive(Clone, Default)]
pub struct Cursor {
    pub on: Option<Rank>,
    /// Everything up to here is behind it.
    passed: Option<Rank>,
    unfinished: Option<Unfinished>,
    pub logical_order: Option<bool>,
}

#[derive(Clone)]
pub struct WaitingGet {
    pub request: u64,
    pub get: v1::Get,
    until_ms: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Consumer {
    pub last_tag: u64,
    consume: v1::Consume,
    messages: u64,
    bytes: i64,
    reserved: Vec<Reservation>,
    told_idle: bool,
    ended: bool,
}

#[derive(Clone)]
struct Reservation {
    tag: u64,
    ranks: Vec<Rank>,
    stood: Option<Unfinished>,
}

/// The reasons that apply to a call. The engine may name any one of them.
#[derive(Default, Debug)]
struct Reasons(Vec<Reason>);

impl Model {
    pub const START_US: u64 = 1_700_000_000_000_000;

    pub fn queue_named(&self, name: &str) -> Option<usize> {
        let named = |queue: &Queue| queue.name == name && !queue.deleted;
        self.queues.iter().position(named)
    }

    /// An expired message is as good as gone once nobody holds it.
    pub fn drop_expired(&mut self) {
        for queue in &mut self.queues {
            let before = queue.messages.len();
            let gone = |one: &Stored| one.state == State::Available && one.has_expired(self.now_ms);
            queue.messages.retain(|one| !gone(one));
            queue.lingering += before - queue.messages.len();
            if before > queue.messages.len() {
                self.reached.push("expired");
            }
        }
    }

    fn connection(&mut self, session: u64) -> &mut Connection {
        let mut all = self.connections.iter_mut();
        all.find(|one| one.session == session).unwrap()
    }

    fn handle(&self, session: u64, id: u32) -> Option<usize> {
        let named = |handle: &Handle| (handle.session, handle.id) == (session, id);
        self.handles.iter().position(named)
    }

    /// Why nothing can be got through the handle just now.
    fn read_faults(&self, handle: &Handle) -> Reasons {
        let (queue, mut faults) = (&self.queues[handle.queue], Reasons::default());
        let inhibited =
            queue.attributes.get_inhibited || (handle.via_alias && self.alias.get_inhibited);
        faults.when(queue.deleted, Reason::Q_DELETED);
        faults.when(inhibited, Reason::GET_INHIBITED);
        faults
    }
}

impl Queue {
    pub fn depth(&self) -> usize {
        let counted = |one: &&Stored| !matches!(one.state, State::GotBy(_));
        self.messages.iter().filter(counted).count() + self.lingering
    }

    pub fn uncommitted(&self) -> usize {
        let open = |one: &&Stored| matches!(one.state, State::PutBy(_) | State::GotBy(_));
        self.messages.iter().filter(open).count()
    }

    fn set_state(&mut self, ranks: &[Rank], state: State) {
        for one in self
            .messages
            .iter_mut()
            .filter(|one| ranks.contains(&one.rank))
        {
            one.state = state;
        }
    }

    fn delete(&mut self) {
        (self.deleted, self.lingering) = (true, 0);
        self.messages.clear();
    }
}

impl Stored {
    pub fn has(&self, flags: u32) -> bool {
        self.descriptor.flags & flags != 0
    }

    pub fn has_expired(&self, now_ms: u64) -> bool {
        self.expires_ms.is_some_and(|expires| expires <= now_ms)
    }
}

impl Progress {
    fn move_to(&mut self, next: Option<Unfinished>, syncpoint: bool) {
        if syncpoint && self.before_unit.is_none() {
            self.before_unit = Some(self.now.clone());
        }
        self.now = next;
    }
}

impl Unfinished {
    fn after(
        descriptor: &v1::Descriptor,
        length: usize,
        logical_order: bool,
        syncpoint: bool,
    ) -> Option<Self> {
        let (flags, mut next) = (descriptor.flags, Position::of(descriptor));
        if flags & (SEGMENT | LAST_SEGMENT) == SEGMENT {
            next.offset += length as u32;
        } else if flags & (IN_GROUP | LAST_IN_GROUP) == IN_GROUP {
            (next.sequence, next.offset) = (next.sequence + 1, 0);
        } else {
            return None;
        }
        Some(Self {
            next,
            flags,
            persistent: descriptor.persistent(),
            logical_order,
            syncpoint,
        })
    }

    pub fn within_message(&self) -> bool {
        self.next.offset > 0
    }

    fn reason(&self) -> Reason {
        if self.within_message() {
            Reason::INCOMPLETE_MSG
        } else {
            Reason::INCOMPLETE_GROUP
        }
    }
}

impl Position {
    fn of(descriptor: &v1::Descriptor) -> Self {
        Self {
            group: descriptor.group_id.clone(),
            sequence: descriptor.msg_seq_number,
            offset: descriptor.offset,
        }
    }
}

impl Reasons {
    fn only(reason: Reason) -> Self {
        Self(vec![reason])
    }

    fn when(&mut self, applies: bool, reason: Reason) {
        self.0.extend(applies.then_some(reason));
    }

    fn any(&self) -> bool {
        !self.0.is_empty()
    }

    /// Checks that the call failed if any applies, and not otherwise. Returns whether it failed.
    fn refuse(&self, reply: &v1::Reply) -> Verdict<bool> {
        let error = match &reply.outcome {
            Some(Outcome::Error(error)) => Some(error),
            _ => None,
        };
        self.explain("error", error).map(|()| self.any())
    }

    fn warn(&self, reply: &v1::Reply) -> Verdict {
        self.explain("warning", reply.warning.as_deref())
    }

    fn explain(&self, what: &str, given: Option<&v1::Error>) -> Verdict {
        match given.map(|error| Reason::from_code(error.reason)) {
            None if !self.any() => Ok(()),
            Some(reason) if self.0.contains(&reason) => Ok(()),
            other => Err(format!(
                "the {what} is {other:?}, and the rules give {:?}",
                self.0
            )),
        }
    }
}

pub fn same<T: PartialEq + Debug>(what: &str, given: T, expected: T) -> Verdict {
    if given == expected {
        return Ok(());
    }
    Err(format!(
        "{what}:\n  engine {given:?}\n  model  {expected:?}"
    ))
}

/// An id as it is stored and returned.
fn padded(id: &[u8]) -> Vec<u8> {
    let mut id = id.to_vec();
    id.resize(
        if id.iter().all(|byte| *byte == 0) {
            0
        } else {
            24
        },
        0,
    );
    id
}
