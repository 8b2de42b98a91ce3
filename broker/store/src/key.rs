//! The keys of the one column family. A first byte never changes its meaning.

use ferrymq_commit_stream::{PageNumber, QueueId};

pub const FORMAT: &[u8] = b"F";
pub const POSITION: &[u8] = b"S";
pub const JOURNAL_STAMP: &[u8] = b"J";
pub const RECORD_PREFIX: u8 = b'R';
pub const PAGE_PREFIX: u8 = b'P';
pub const DESCRIPTORS_PREFIX: u8 = b'D';
pub const BODIES_PREFIX: u8 = b'B';
pub const LINK_PREFIX: u8 = b'W';

pub type Key = [u8; 17];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PageId {
    pub queue: QueueId,
    pub number: PageNumber,
}

impl PageId {
    pub fn from_key(key: &[u8]) -> Option<Self> {
        let (queue, number) = key.strip_prefix(&[PAGE_PREFIX])?.split_first_chunk()?;
        Some(Self {
            queue: QueueId(u64::from_be_bytes(*queue)),
            number: PageNumber(u64::from_be_bytes(number.try_into().ok()?)),
        })
    }

    pub fn key(self) -> Key {
        self.key_with(PAGE_PREFIX, self.number.0)
    }

    pub fn descriptors_key(self, run_start: usize) -> Key {
        self.key_with(DESCRIPTORS_PREFIX, self.number.place(run_start).0)
    }

    pub fn bodies_key(self, run_start: usize) -> Key {
        self.key_with(BODIES_PREFIX, self.number.place(run_start).0)
    }

    fn key_with(self, prefix: u8, suffix: u64) -> Key {
        let mut key = [prefix; 17];
        key[1..9].copy_from_slice(&self.queue.0.to_be_bytes());
        key[9..].copy_from_slice(&suffix.to_be_bytes());
        key
    }
}
