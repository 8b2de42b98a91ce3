//! The journal: where commits become durable, ahead of the database.
//!
//! It is written from its start again, as a new lap, once the database holds all that is in it. So a write nearly
//! always overwrites, which changes no file metadata and halves the cost of its sync.

mod changes;
mod replay;

use std::{
    fs::File,
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
};

use ferrymq_commit_stream::{Change, StreamPosition};
use rustix::fs::{OFlags, fcntl_setfl};

pub use self::replay::{replay, salvage};

/// Its name, among the database's files.
pub const JOURNAL: &str = "journal";

/// Entries start at multiples of this, so that a torn write cannot harm an earlier one.
const BLOCK_BYTES: usize = 4096;
const HEADER_BYTES: usize = 32;

/// A larger write goes straight to the database.
const MAX_ENTRY_BYTES: usize = 8 << 20;

/// The file grows ahead of need by as much as it has, within these bounds.
const LEAST_GROWTH: usize = 64 << 10;
const MOST_GROWTH: usize = 1 << 20;

/// Random for each store and known to no client, so that a message's body cannot pass for an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(pub u32);

pub struct Journal {
    file: File,
    stamp: Stamp,
    length: usize,
    limit: usize,
    offset: usize,
    /// Random, so that an earlier lap's entry cannot pass for the next entry.
    lap: u32,
    /// The prepared entry, from `start`, where its address suits direct I/O.
    buffer: Vec<u8>,
    start: usize,
}

struct Header {
    stamp: Stamp,
    lap: u32,
    /// The entry holds the commits after `from`, up to `to`.
    from: StreamPosition,
    to: StreamPosition,
    length: usize,
}

impl Journal {
    pub fn create(store: &Path) -> io::Result<()> {
        File::create_new(store.join(JOURNAL))?.sync_all()?;
        File::open(store)?.sync_all()
    }

    /// The database must hold all that is in it.
    pub fn open(store: &Path, stamp: Stamp, limit: u64) -> io::Result<Self> {
        let open = |flags: OFlags| {
            let flags = (flags | OFlags::DSYNC).bits() as i32;
            File::options()
                .write(true)
                .custom_flags(flags)
                .open(store.join(JOURNAL))
        };
        // Direct I/O saves a copy, but not every file system has it.
        let file = open(OFlags::DIRECT).or_else(|_| open(OFlags::empty()))?;
        Ok(Self {
            length: file.metadata()?.len() as usize,
            file,
            stamp,
            limit: limit as usize,
            offset: 0,
            lap: rand::random(),
            buffer: Vec::new(),
            start: 0,
        })
    }

    /// Whether they fit in this lap. If so, [`Self::append`] writes them.
    pub fn prepare<'a>(
        &mut self,
        changes: impl Iterator<Item = &'a Change>,
        may_grow: bool,
    ) -> bool {
        let limit = if may_grow {
            self.limit
        } else {
            self.limit.min(self.length)
        };
        let room = MAX_ENTRY_BYTES.min(limit.saturating_sub(self.offset));
        self.buffer.clear();
        // Enough that it never moves while it holds an entry that fits.
        self.buffer
            .reserve(MAX_ENTRY_BYTES + MOST_GROWTH + 2 * BLOCK_BYTES);
        self.start = self.buffer.as_ptr().align_offset(BLOCK_BYTES);
        self.buffer.resize(self.start + HEADER_BYTES, 0);
        changes::write(changes, &mut self.buffer, self.start + room)
    }

    /// Returns when the entry is durable, with the bytes by which the file grew.
    pub fn append(&mut self, from: StreamPosition, to: StreamPosition) -> io::Result<u64> {
        let entry = &mut self.buffer[self.start..];
        let (stamp, lap, length) = (self.stamp, self.lap, entry.len() - HEADER_BYTES);
        Header {
            stamp,
            lap,
            from,
            to,
            length,
        }
        .seal(entry);
        let bytes = entry.len().next_multiple_of(BLOCK_BYTES);
        let ahead = match self.offset + bytes > self.length {
            true => self
                .length
                .clamp(LEAST_GROWTH, MOST_GROWTH)
                .next_multiple_of(BLOCK_BYTES),
            false => 0,
        };
        let written = bytes.max(ahead);
        self.buffer.resize(self.start + written, 0);
        let write = || {
            self.file
                .write_all_at(&self.buffer[self.start..], self.offset as u64)
        };
        write().or_else(|error| match error.kind() {
            // Some file systems open a file for direct I/O, and then want another alignment.
            io::ErrorKind::InvalidInput => {
                fcntl_setfl(&self.file, OFlags::empty())?;
                write()
            }
            _ => Err(error),
        })?;
        let growth = (self.offset + written).saturating_sub(self.length);
        self.length += growth;
        self.offset += bytes;
        Ok(growth as u64)
    }

    /// The database must hold all that is in it.
    pub fn begin_lap(&mut self) {
        (self.offset, self.lap) = (0, rand::random());
    }

    pub fn free_memory(&mut self) {
        self.buffer = Vec::new();
    }
}

impl Header {
    /// Puts itself at the entry's start, with the checksum of the whole.
    fn seal(&self, entry: &mut [u8]) {
        for (at, number) in [(4, self.length as u32), (8, self.stamp.0), (12, self.lap)] {
            entry[at..at + 4].copy_from_slice(&number.to_be_bytes());
        }
        for (at, number) in [(16, self.from.0), (24, self.to.0)] {
            entry[at..at + 8].copy_from_slice(&number.to_be_bytes());
        }
        let checksum = crc32fast::hash(&entry[4..]);
        entry[..4].copy_from_slice(&checksum.to_be_bytes());
    }

    /// With the checksum, which has yet to be checked.
    fn read(bytes: &[u8; HEADER_BYTES]) -> (Self, u32) {
        let number = |at: usize| u64::from_be_bytes(std::array::from_fn(|n| bytes[at + n]));
        let header = Self {
            length: number(0) as u32 as usize,
            stamp: Stamp((number(8) >> 32) as u32),
            lap: number(8) as u32,
            from: StreamPosition(number(16)),
            to: StreamPosition(number(24)),
        };
        (header, (number(0) >> 32) as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A power cut on a loop device cannot show this, since a direct write reaches it either way.
    #[test]
    fn every_write_is_synced_with_or_without_direct_io() {
        let store = tempfile::tempdir().unwrap();
        Journal::create(store.path()).unwrap();
        let Journal { file, .. } = Journal::open(store.path(), Stamp(1), 1 << 20).unwrap();
        assert!(
            rustix::fs::fcntl_getfl(&file)
                .unwrap()
                .contains(OFlags::DSYNC)
        );
        fcntl_setfl(&file, OFlags::empty()).unwrap();
        assert_eq!(
            rustix::fs::fcntl_getfl(&file).unwrap() & (OFlags::DSYNC | OFlags::DIRECT),
            OFlags::DSYNC
        );
    }
}
