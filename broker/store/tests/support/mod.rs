//! A store in a temporary directory. Each test file uses a part of this.
#![allow(dead_code)]

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use ferrymq_commit_stream::{
    Change, Commit, Entry, Load, LoadPart, Place, QueueId, Reader, Recovered, StreamPosition,
    Writer,
};
use ferrymq_proto::{Message, Timestamp};
use ferrymq_store::{StoreReader, StoreWriter};
use rocksdb::{DB, IteratorMode, Options};
use tempfile::TempDir;

pub const QUEUE: QueueId = QueueId(7);

pub struct Store {
    pub writer: StoreWriter,
    pub reader: StoreReader,
    pub recovered: Recovered,
    position: StreamPosition,
}

impl Store {
    pub fn open(directory: &Path) -> Self {
        let (writer, reader, recovered) = ferrymq_store::open(directory).unwrap();
        Self {
            writer,
            reader,
            position: recovered.position,
            recovered,
        }
    }

    /// As far as the database.
    pub fn commit(&mut self, changes: impl IntoIterator<Item = Change>) {
        self.journal(changes);
        self.writer.checkpoint().unwrap();
    }

    /// Dropping the store is then a crash.
    pub fn journal(&mut self, changes: impl IntoIterator<Item = Change>) {
        self.position = self.position.next();
        let commit = Commit {
            position: self.position,
            changes: changes.into_iter().collect(),
        };
        self.writer.write(&[commit]).unwrap();
    }

    pub fn body(&self, place: u64) -> Option<Vec<u8>> {
        let load = Load {
            queue: QUEUE,
            page: Place(place).page(),
            wanted: [Place(place).slot()].into_iter().collect(),
            part: LoadPart::Whole,
            max_bytes: usize::MAX,
        };
        let loaded = self.reader.load(&load).unwrap().pop()?;
        Some(loaded.entry.message.body.to_vec())
    }
}

pub fn new_directory() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    ferrymq_store::create(directory.path(), Vec::new()).unwrap();
    directory
}

/// Each body is its place's low byte, repeated.
pub fn puts(places: Range<u64>, body_bytes: usize) -> impl Iterator<Item = Change> {
    places.map(Place).flat_map(move |place| {
        let entry = Entry {
            message: Arc::new(Message::new(vec![place.0 as u8; body_bytes])),
            arrived: Timestamp::from_micros(1),
        };
        let queue = QUEUE;
        [
            Change::MessageStored {
                queue,
                place,
                entry,
            },
            Change::MessagePublished { queue, place },
        ]
    })
}

pub fn removals(places: Range<u64>) -> impl Iterator<Item = Change> {
    let queue = QUEUE;
    places
        .map(Place)
        .map(move |place| Change::MessageRemoved { queue, place })
}

/// RocksDB's files with this extension, oldest first.
pub fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory.join("store"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect();
    paths.sort();
    paths
}

pub fn contents(directory: &Path) -> Vec<(Vec<u8>, Vec<u8>)> {
    let database = DB::open_for_read_only(&Options::default(), directory.join("store"), false);
    let database = database.unwrap();
    let pairs = database.iterator(IteratorMode::Start).map(Result::unwrap);
    pairs
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// The first byte of each key.
pub fn prefixes(directory: &Path) -> Vec<u8> {
    contents(directory)
        .into_iter()
        .map(|(key, _)| key[0])
        .collect()
}
