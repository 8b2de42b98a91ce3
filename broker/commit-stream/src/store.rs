//! What the engine needs of a store.

use ferrymq_proto::{Error, Timestamp};

use crate::{Commit, Entry, PageNumber, Place, QueueId, Record, Slots, StreamPosition};

pub trait Writer {
    /// Makes the commits durable, all or none. After an error the store must be opened again.
    fn write(&mut self, commits: &[Commit]) -> Result<(), Error>;
}

/// Sees everything that the writer has made durable, and may see what it is writing.
pub trait Reader {
    /// Reads the wanted messages in order, and stops once it has `max_bytes` of their footprints.
    /// It passes over any that have been removed.
    fn load(&self, load: &Load) -> Result<Vec<Loaded>, Error>;
}

/// What a store held when it was opened. Its size follows the number of pages, not of messages.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recovered {
    pub position: StreamPosition,
    /// In no particular order.
    pub records: Vec<Record>,
    /// Those with a published message, by queue and number.
    pub pages: Vec<PageSummary>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PageSummary {
    pub queue: QueueId,
    pub number: PageNumber,
    pub published: Slots,
    /// Those of them that are segments, or in a group.
    pub grouped: Slots,
    /// No message here expires before this. `None` if none expires at all.
    pub earliest_expiry: Option<Timestamp>,
    /// The slots that have been backed out, in order, and how often.
    pub backout_counts: Vec<(u16, u32)>,
}

/// A request for stored messages of one page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Load {
    pub queue: QueueId,
    pub page: PageNumber,
    pub wanted: Slots,
    pub part: LoadPart,
    pub max_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadPart {
    Whole,
    /// Bodies are left empty and unread.
    Descriptors,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    pub place: Place,
    pub entry: Entry,
    /// The stored body's length, whether or not it was read.
    pub body_length: usize,
}
