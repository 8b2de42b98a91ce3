//! The last half hour of each queue, kept in memory so that a page has plots as soon as it opens.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use ferrymq_operations::admin::{admin, answer};
use ferrymq_proto::{Channel, Timestamp, v1};
use serde::Serialize;
use tokio::time::{MissedTickBehavior, interval};

const INTERVAL: Duration = Duration::from_secs(5);
const MAX_SAMPLES: usize = 360;

/// With the above, at most 15 MB.
const MAX_QUEUES: usize = 1000;

#[derive(Default)]
pub struct History(Mutex<HashMap<String, VecDeque<Sample>>>);

#[derive(Clone, Copy, Serialize)]
pub struct Sample {
    time_ms: u64,
    pub depth: u64,
    oldest_age_ms: u64,
    added: u64,
    removed: u64,
}

impl History {
    /// Never ends.
    pub async fn keep_sampling(&self, channel: &Channel) {
        let mut ticks = interval(INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let listed = admin(channel.clone())
                .list_queue_status(v1::ListQueueStatusRequest::default())
                .await;
            if let Ok(listed) = answer(listed) {
                self.record(listed.queues);
            }
        }
    }

    /// The latest, oldest first.
    pub fn of(&self, queue: &str, most: usize) -> Vec<Sample> {
        let queues = self.queues();
        let latest = |samples: &VecDeque<Sample>| {
            samples
                .range(samples.len().saturating_sub(most)..)
                .copied()
                .collect()
        };
        queues.get(queue).map(latest).unwrap_or_default()
    }

    /// A queue's history begins with its first message. If there are too many, the deepest have one.
    fn record(&self, mut queues: Vec<v1::QueueStatus>) {
        queues.retain(|queue| queue.depth + queue.added + queue.removed > 0);
        queues.sort_by_key(|queue| std::cmp::Reverse(queue.depth));
        let (time_ms, mut kept) = (Timestamp::now().as_micros() / 1000, self.queues());
        let mut before = std::mem::take(&mut *kept);
        for queue in queues.into_iter().take(MAX_QUEUES) {
            let mut samples = before
                .remove(&queue.name)
                .unwrap_or_else(|| VecDeque::with_capacity(MAX_SAMPLES));
            if samples.len() == MAX_SAMPLES {
                samples.pop_front();
            }
            let v1::QueueStatus {
                depth,
                added,
                removed,
                ..
            } = queue;
            samples.push_back(Sample {
                time_ms,
                depth,
                oldest_age_ms: queue.oldest_age_ms.unwrap_or(0),
                added,
                removed,
            });
            kept.insert(queue.name, samples);
        }
    }

    fn queues(&self) -> MutexGuard<'_, HashMap<String, VecDeque<Sample>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
