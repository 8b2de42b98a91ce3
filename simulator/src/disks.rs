//! Disks, on which a commit lasts only once its sync has ended.

use std::time::Duration;

use bytes::Bytes;
use ferrymq_commit_stream::{
    Change, Commit, Load, LoadPart, Reader, Record, StreamPosition, Writer, memory::MemoryStore,
};
use ferrymq_engine::Input;
use ferrymq_proto::{
    Timestamp,
    link::{Incarnation, Partner},
};
use rand::RngExt;

use crate::{
    ledger::SEEN,
    world::{Local, World},
};

pub struct Disk {
    pub store: MemoryStore,
    pub unsynced: Vec<Commit>,
    is_syncing: bool,
}

impl Disk {
    pub fn new(name: &str, now: Timestamp) -> Self {
        let identity = Partner {
            name: name.parse().expect("the names are valid"),
            incarnation: Incarnation(1),
        };
        let records =
            ferrymq_engine::initial_records(identity, &[], now).expect("the defaults are valid");
        let changes = records
            .into_iter()
            .map(|record| Change::RecordSet(Box::new(record)));
        let mut disk = Self {
            store: MemoryStore::default(),
            unsynced: vec![Commit {
                position: StreamPosition(1),
                changes: changes.collect(),
            }],
            is_syncing: false,
        };
        disk.write(1);
        disk
    }

    /// Returns the last one's position.
    pub fn write(&mut self, commits: usize) -> StreamPosition {
        let commits: Vec<_> = self.unsynced.drain(..commits).collect();
        self.store
            .write(&commits)
            .expect("a store in memory cannot fail");
        commits.last().expect("a write is never empty").position
    }

    pub fn lose_unsynced(&mut self) {
        self.unsynced.clear();
        self.is_syncing = false;
    }

    /// The bodies that a restart would find on SEEN. No other queue may have any.
    pub fn seen(&mut self) -> Result<Vec<Bytes>, String> {
        let recovered = self.store.recover();
        let seen = recovered.records.iter().find_map(|record| match record {
            Record::Object { object, queue } if object.name == SEEN => *queue,
            _ => None,
        });
        let mut bodies = Vec::new();
        for page in recovered.pages {
            if Some(page.queue) != seen {
                return Err("a queue that was drained still has messages on disk".into());
            }
            let loaded = self.store.load(&Load {
                queue: page.queue,
                page: page.number,
                wanted: page.published,
                part: LoadPart::Whole,
                max_bytes: usize::MAX,
            });
            let loaded = loaded.map_err(|error| error.to_string())?;
            bodies.extend(loaded.iter().map(|it| it.entry.message.body.clone()));
        }
        Ok(bodies)
    }
}

impl World {
    pub fn begin_sync(&mut self, site: usize) {
        let disk = &mut self.sites[site].disk;
        let commits = disk.unsynced.len();
        if commits == 0 || std::mem::replace(&mut disk.is_syncing, true) {
            return;
        }
        let is_slow = self.befalls(self.weather.slow_sync);
        // A disk that is about to fail often stalls first.
        let fails = self.befalls(if is_slow {
            0.3
        } else {
            self.weather.failed_sync
        });
        let time = match is_slow {
            true => self.millis(100..1500),
            false => self.micros(100..8000),
        };
        self.after_at(site, time, Local::SyncEnds { commits, fails });
    }

    /// A write whose sync fails may be on the disk all the same.
    pub fn end_sync(&mut self, site: usize, commits: usize, fails: bool) {
        if !fails {
            let disk = &mut self.sites[site].disk;
            let position = disk.write(commits);
            disk.is_syncing = false;
            return self.submit(site, Input::Durable(position));
        }
        if self.random.random() {
            self.sites[site].disk.write(commits);
        }
        self.count("failed syncs");
        let pause = Duration::from_millis(1) + self.millis(0..400);
        self.bring_down(site, pause);
    }
}
