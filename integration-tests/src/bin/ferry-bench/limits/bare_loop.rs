//! The yardstick: synced RocksDB writes, with no broker around them.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use ferrymq_integration_tests::numbered;
use rocksdb::{DB, DBCompressionType, DBRecoveryMode, Options, WriteBatch, WriteOptions};

use crate::Result;

pub const MESSAGES_PER_SYNC: u64 = 50;

pub struct BareLoop {
    database: DB,
    /// The keys of the last write.
    stored: std::ops::Range<u64>,
}

impl BareLoop {
    pub fn create(directory: &Path) -> Result<Self> {
        let mut options = Options::default();
        options.create_if_missing(true);
        options.set_compression_type(DBCompressionType::None);
        options.set_recycle_log_file_num(4);
        options.set_wal_recovery_mode(DBRecoveryMode::PointInTime);
        Ok(Self {
            database: DB::open(&options, directory)?,
            stored: 0..0,
        })
    }

    /// Each write puts new messages, a key each, and deletes those of the write before.
    pub fn run(&mut self, messages: u64, body_bytes: usize) -> Result<Duration> {
        let mut options = WriteOptions::default();
        options.set_sync(true);
        let capacity = MESSAGES_PER_SYNC as usize * (body_bytes + 32);
        let end = self.stored.end + messages;
        let start = Instant::now();
        while self.stored.end < end {
            let next = self.stored.end..end.min(self.stored.end + MESSAGES_PER_SYNC);
            let mut batch = WriteBatch::with_capacity_bytes(capacity);
            for number in next.clone() {
                let body = numbered::body(number, Duration::ZERO, body_bytes);
                batch.put(number.to_be_bytes(), body);
            }
            for number in std::mem::replace(&mut self.stored, next) {
                batch.delete(number.to_be_bytes());
            }
            self.database.write_opt(batch, &options)?;
        }
        Ok(start.elapsed())
    }
}
