//! The last durable stream position, kept outside RocksDB.
//!
//! The journal and RocksDB's logs are overwritten in place, so a damaged last write looks just like
//! their end. The witness tells the two apart. It is written after each sync and is not itself synced,
//! so a power cut can leave it behind the store, but never ahead.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use ferrymq_commit_stream::StreamPosition;
use ferrymq_proto::Error;

use crate::failure::Failure;

/// Each slot has a disk block to itself, so that a torn write spoils only one.
const BLOCK_BYTES: usize = 4096;
const MAGIC: &[u8; 4] = b"FMQW";

type Slot = [u8; 16];

pub struct Witness {
    path: PathBuf,
    file: File,
    position: StreamPosition,
    /// The slot that does not hold `position`.
    spare: usize,
}

impl Witness {
    pub fn create(path: &Path) -> io::Result<()> {
        let mut block = encode(StreamPosition::default()).to_vec();
        block.resize(BLOCK_BYTES, 0);
        let mut file = File::create_new(path)?;
        file.write_all(&block.repeat(2))?;
        file.sync_all()
    }

    pub fn open(path: &Path) -> Result<Self, Failure> {
        let file = File::options().read(true).write(true).open(path)?;
        let slots = [read_slot(&file, 0)?, read_slot(&file, 1)?];
        let position = slots[0]
            .max(slots[1])
            .ok_or_else(|| Failure::Damaged("neither of its two slots can be read".into()))?;
        Ok(Self {
            path: path.to_owned(),
            file,
            position,
            spare: usize::from(slots[0] >= slots[1]),
        })
    }

    pub fn position(&self) -> StreamPosition {
        self.position
    }

    /// `position` must be durable already.
    pub fn record(&mut self, position: StreamPosition) -> Result<(), Error> {
        self.file
            .write_all_at(&encode(position), (self.spare * BLOCK_BYTES) as u64)
            .map_err(|error| Failure::File(error).at(&self.path))?;
        self.position = position;
        self.spare = 1 - self.spare;
        Ok(())
    }
}

fn read_slot(file: &File, index: usize) -> io::Result<Option<StreamPosition>> {
    let mut slot = Slot::default();
    match file.read_exact_at(&mut slot, (index * BLOCK_BYTES) as u64) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        result => result?,
    }
    let position = StreamPosition(u64::from_be_bytes(std::array::from_fn(|n| slot[4 + n])));
    Ok((slot == encode(position)).then_some(position))
}

fn encode(position: StreamPosition) -> Slot {
    let mut slot = Slot::default();
    slot[..4].copy_from_slice(MAGIC);
    slot[4..12].copy_from_slice(&position.0.to_be_bytes());
    let checksum = crc32fast::hash(&slot[..12]);
    slot[12..].copy_from_slice(&checksum.to_be_bytes());
    slot
}
