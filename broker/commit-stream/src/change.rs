use std::sync::Arc;

use ferrymq_proto::{Message, Timestamp};

use crate::{Place, QueueId, Record, RecordKey};

/// How many commits the stream has had, over the queue manager's whole life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamPosition(pub u64);

/// Changes that last together or not at all.
#[derive(Clone, Debug)]
pub struct Commit {
    /// One more than the commit before.
    pub position: StreamPosition,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug)]
pub enum Change {
    /// The message can be loaded from now on, but is dropped at a restart unless it is published.
    /// That stages a unit of work as it grows, and lets non-persistent messages leave memory.
    /// A place is stored once, though not always in the order of places.
    MessageStored {
        queue: QueueId,
        place: Place,
        entry: Entry,
    },
    /// The stored message survives a restart.
    MessagePublished {
        queue: QueueId,
        place: Place,
    },
    /// The stored message is gone, published or not.
    MessageRemoved {
        queue: QueueId,
        place: Place,
    },
    /// The published message has now been backed out `count` times.
    MessageBackedOut {
        queue: QueueId,
        place: Place,
        count: u32,
    },
    /// Every message of the queue is gone.
    QueueEmptied {
        queue: QueueId,
    },
    /// Replaces any record with the same key.
    RecordSet(Box<Record>),
    RecordDeleted(RecordKey),
}

/// A message on a queue.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub message: Arc<Message>,
    /// When it was put on this queue. Its expiry counts from here.
    pub arrived: Timestamp,
}

impl StreamPosition {
    pub const fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl Entry {
    /// Whether it is a segment, or in a group.
    pub fn is_grouped(&self) -> bool {
        self.message.descriptor.flags.is_grouped()
    }

    pub fn expires(&self) -> Option<Timestamp> {
        self.message
            .descriptor
            .expiry
            .map(|lifetime| self.arrived.plus(lifetime))
    }
}
