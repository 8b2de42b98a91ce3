//! Gives back the disk and memory that removed messages took.
//!
//! RocksDB compacts only as new data pushes it to. Deletes are tiny, so a drained backlog would
//! otherwise stay on disk for as long as traffic is light.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rocksdb::{BottommostLevelCompaction, CompactOptions, DB, FlushOptions};

use crate::{database::statistic, edit::Turnover};

/// Less garbage than this is left alone, unless the disk is nearly full.
const WORTHWHILE_BYTES: u64 = 16 << 20;

/// The share of blob files that must be garbage before what is live in them is moved; and on a nearly full disk.
const GARBAGE_PERCENT: u64 = 75;
const URGENT_GARBAGE_PERCENT: u64 = 25;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// A memtable larger than this is flushed once nothing has been written for `IDLE_TIME`.
const IDLE_MEMTABLE_BYTES: u64 = 4 << 20;
const IDLE_TIME: Duration = Duration::from_secs(10);

pub struct Reclaimer {
    database: Arc<DB>,
    live_bytes: u64,
    /// Since the last compaction began.
    freed_bytes: u64,
    /// The disk was nearly full, but had room for a copy of what is live.
    was_urgent: bool,
    checked: Instant,
    written: Instant,
    compaction: Option<JoinHandle<()>>,
}

impl Reclaimer {
    pub fn new(database: Arc<DB>, live_bytes: u64) -> Self {
        Self {
            freed_bytes: file_bytes(&database).saturating_sub(live_bytes),
            database,
            live_bytes,
            was_urgent: false,
            checked: Instant::now(),
            written: Instant::now(),
            compaction: None,
        }
    }

    pub fn count(&mut self, turnover: Turnover) {
        self.live_bytes = (self.live_bytes + turnover.added).saturating_sub(turnover.freed);
        self.freed_bytes += turnover.freed;
        self.written = Instant::now();
    }

    /// `scarce` is what is free, if the disk is nearly full.
    pub fn check(&mut self, scarce: Option<u64>) {
        if self.checked.elapsed() < CHECK_INTERVAL {
            return;
        }
        self.checked = Instant::now();
        self.compaction.take_if(|thread| thread.is_finished());
        if self.compaction.is_some() {
            return;
        }
        let is_urgent = scarce.is_some_and(|free| self.live_bytes < free / 4 * 3);
        if is_urgent && !self.was_urgent {
            // What was not worth moving before may be now.
            self.freed_bytes = file_bytes(&self.database);
        }
        self.was_urgent = is_urgent;
        if self.is_worth_compacting(scarce.is_some()) {
            self.start_compaction(if is_urgent {
                URGENT_GARBAGE_PERCENT
            } else {
                GARBAGE_PERCENT
            });
        } else if self.written.elapsed() >= IDLE_TIME
            && statistic(&self.database, "rocksdb.cur-size-active-mem-table") > IDLE_MEMTABLE_BYTES
        {
            let mut options = FlushOptions::default();
            options.set_wait(false);
            if let Err(error) = self.database.flush_opt(&options) {
                tracing::warn!(%error, "cannot flush the idle store");
            }
        }
    }

    /// A compaction may rewrite all that is live, so it waits for as much garbage.
    fn is_worth_compacting(&self, disk_is_low: bool) -> bool {
        let garbage = file_bytes(&self.database).saturating_sub(self.live_bytes);
        if disk_is_low {
            return garbage.min(self.freed_bytes) > self.live_bytes / 16;
        }
        // A backlog's last few messages may be all that kept much older garbage.
        garbage >= self.live_bytes.max(WORTHWHILE_BYTES)
            && self.freed_bytes >= self.live_bytes.max(WORTHWHILE_BYTES / 16)
    }

    fn start_compaction(&mut self, garbage_percent: u64) {
        let database = self.database.clone();
        let spawned = thread::Builder::new()
            .name("store-reclaim".into())
            .spawn(move || {
                if let Err(error) = compact(&database, garbage_percent) {
                    tracing::warn!(%error, "cannot reclaim the store's blob files");
                }
            });
        match spawned {
            Ok(thread) => {
                self.compaction = Some(thread);
                self.freed_bytes = 0;
            }
            Err(error) => tracing::warn!(%error, "cannot start to reclaim disk space"),
        }
    }
}

impl Drop for Reclaimer {
    /// The thread holds the database open, and the caller may be about to open it again.
    fn drop(&mut self) {
        if let Some(thread) = self.compaction.take() {
            self.database.cancel_all_background_work(false);
            let _ = thread.join();
        }
    }
}

fn compact(database: &DB, garbage_percent: u64) -> Result<(), rocksdb::Error> {
    let mut options = CompactOptions::default();
    options.set_exclusive_manual_compaction(false);
    database.compact_range_opt(None::<&[u8]>, None::<&[u8]>, &options);

    // A blob file goes when all of it is garbage, so a few messages that stay can pin many files.
    // Moving them is left off at other times, when it would copy a backlog again and again.
    let garbage = statistic(database, "rocksdb.live-blob-file-garbage-size");
    let total = statistic(database, "rocksdb.live-blob-file-size");
    if garbage < WORTHWHILE_BYTES.max(total / 100 * garbage_percent) {
        return Ok(());
    }
    database.set_options(&[
        ("enable_blob_garbage_collection", "true"),
        ("blob_garbage_collection_age_cutoff", "1"),
    ])?;
    options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
    database.compact_range_opt(None::<&[u8]>, None::<&[u8]>, &options);
    database.set_options(&[("enable_blob_garbage_collection", "false")])
}

fn file_bytes(database: &DB) -> u64 {
    statistic(database, "rocksdb.live-sst-files-size")
        + statistic(database, "rocksdb.live-blob-file-size")
}
