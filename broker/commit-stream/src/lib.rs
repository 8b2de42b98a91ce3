//! The commit stream: the changes that the engine makes, and what a store gives back.
//!
//! Changes carry their decisions (which message, which id, what time), so applying the same
//! stream always gives the same state.

mod change;
pub mod memory;
mod place;
mod record;
mod store;

pub use change::{Change, Commit, Entry, StreamPosition};
pub use place::{PAGE_SLOTS, PageNumber, Place, QueueId, Slots};
pub use record::{
    Affinity, ChannelControl, Claim, Claimed, ClientKey, Invitation, LinkKey, Operation, Pairing,
    Record, RecordKey, UnitKey, User,
};
pub use store::{Load, LoadPart, Loaded, PageSummary, Reader, Recovered, Writer};
