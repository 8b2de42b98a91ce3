//! Shows a write to RocksDB that is missing from the middle of the store's history.
//!
//! RocksDB passes over a log that is missing or cut short, and over a MANIFEST's lost end, and then
//! replays the later logs. So each write adds a link and deletes the one before: a lost write leaves
//! a link behind.

use ferrymq_commit_stream::StreamPosition;
use rocksdb::{DB, WriteBatch};

use crate::{database, failure::Failure, key::LINK_PREFIX};

/// The number of the last write.
pub struct Chain(u64);

impl Chain {
    pub fn begin(batch: &mut WriteBatch) {
        Self(0).put(batch, StreamPosition::default());
    }

    pub fn read(database: &DB) -> Result<Self, Failure> {
        let mut links = Vec::new();
        database::scan(database, LINK_PREFIX, |key, value| {
            let number = |bytes: &[u8]| bytes.try_into().ok().map(u64::from_be_bytes);
            links.extend(
                number(&key[1..])
                    .zip(number(value))
                    .filter(|_| links.len() < 2),
            );
            Ok(())
        })?;
        match links[..] {
            [(number, _)] => Ok(Self(number)),
            [] => Err(Failure::Damaged("its last write is missing".into())),
            [(_, position), ..] => Err(Failure::Damaged(format!(
                "some writes after commit {position} are missing, though later ones are there"
            ))),
        }
    }

    pub fn extend(&mut self, batch: &mut WriteBatch, position: StreamPosition) {
        batch.single_delete(self.key());
        self.0 += 1;
        self.put(batch, position);
    }

    fn put(&self, batch: &mut WriteBatch, position: StreamPosition) {
        batch.put(self.key(), position.0.to_be_bytes());
    }

    fn key(&self) -> [u8; 9] {
        let mut key = [LINK_PREFIX; 9];
        key[1..].copy_from_slice(&self.0.to_be_bytes());
        key
    }
}
