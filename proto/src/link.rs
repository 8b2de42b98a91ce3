//! How the two ends of a channel name each other, and a place in what passed between them.

use std::fmt;

use crate::QueueManagerName;

/// Random, and made when a queue manager is created. It tells a recreated one from its old self.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Incarnation(pub u128);

/// One end of a channel. The name is the authenticated one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partner {
    pub name: QueueManagerName,
    pub incarnation: Incarnation,
}

/// Random, so that a restored or cloned sender cannot pass its batches off as the original's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BatchId(pub u64);

/// The last message that passed: its number, and the batch that held it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub sequence: u64,
    pub batch: BatchId,
}

impl Position {
    /// Where two ends stand before anything has passed.
    pub const ZERO: Self = Self {
        sequence: 0,
        batch: BatchId(0),
    };
}

impl fmt::Display for Incarnation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}
