//! Times the store's writer, and can be read while that waits for the disk.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use ferrymq_proto::v1;
use ferrymq_store::Space;

const BUCKETS_US: [u64; 13] = [
    100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000,
    5_000_000,
];
const STALL: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Readings>>);

#[derive(Default)]
struct Readings {
    syncs: u64,
    sync_time: Duration,
    /// Each counts those that took at most its bound.
    buckets: [u64; BUCKETS_US.len()],
    stalls: u64,
    busy_since: Option<Instant>,
    space: Space,
}

impl Meter {
    pub fn time_sync<T>(&self, work: impl FnOnce() -> T) -> T {
        let (outcome, took) = self.watch(work);
        let mut readings = self.readings();
        readings.syncs += 1;
        readings.sync_time += took;
        for (count, bound) in readings.buckets.iter_mut().zip(BUCKETS_US) {
            *count += u64::from(took <= Duration::from_micros(bound));
        }
        outcome
    }

    /// For work that holds up syncs, and so can stall them.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> (T, Duration) {
        let began = Instant::now();
        self.readings().busy_since = Some(began);
        let (outcome, took) = (work(), began.elapsed());
        let mut readings = self.readings();
        readings.busy_since = None;
        readings.stalls += u64::from(took > STALL);
        (outcome, took)
    }

    pub fn note_space(&self, space: Space) {
        self.readings().space = space;
    }

    pub fn status(&self) -> v1::StoreStatus {
        let readings = self.readings();
        let buckets = BUCKETS_US.into_iter().zip(readings.buckets);
        v1::StoreStatus {
            syncs: readings.syncs,
            sync_time_us: readings.sync_time.as_micros() as u64,
            sync_buckets: buckets
                .map(|(at_most_us, syncs)| v1::SyncBucket { at_most_us, syncs })
                .collect(),
            stalls: readings.stalls,
            busy_us: readings
                .busy_since
                .map_or(0, |began| began.elapsed().as_micros() as u64),
            disk_bytes: readings.space.total_bytes,
            disk_free_bytes: readings.space.free_bytes,
            disk_needed_bytes: readings.space.needed_bytes,
            reserve_bytes: readings.space.reserve_bytes,
        }
    }

    fn readings(&self) -> MutexGuard<'_, Readings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_write_shows_while_it_lasts_and_is_then_a_stall() {
        let meter = Meter::default();
        meter.time_sync(|| {
            while meter.status().busy_us <= STALL.as_micros() as u64 {
                std::thread::sleep(STALL / 20);
            }
        });
        let status = meter.status();
        assert_eq!((status.syncs, status.stalls, status.busy_us), (1, 1, 0));
        assert_eq!(
            status.sync_buckets[11],
            v1::SyncBucket {
                at_most_us: 1_000_000,
                syncs: 0
            }
        );
    }
}
