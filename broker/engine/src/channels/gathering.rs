//! BATCHINT: a batch that is not full waits a while for more messages. They stay unclaimed meanwhile.

use std::time::Duration;

use ferrymq_commit_stream::{Place, QueueId};

use crate::{state::State, timers::Timer};

/// A batch is full once it reaches either.
#[derive(Clone, Copy)]
pub struct BatchSize {
    pub messages: usize,
    pub bytes: usize,
}

pub struct Gathering {
    interval: Duration,
    /// When the batch in hand must go, and the number of its timer.
    until: Option<(Duration, u64)>,
}

impl Gathering {
    pub fn new(interval: Duration) -> Self {
        Self {
            interval,
            until: None,
        }
    }

    /// If not, the queue is stirred when the wait is over.
    pub fn is_due(&mut self, state: &mut State, id: QueueId, size: BatchSize) -> bool {
        if self.interval.is_zero() {
            return true;
        }
        let pages = &state.queues[id].pages;
        let waiting = std::iter::successors(pages.next_available(Place::FIRST), |place| {
            pages.next_available(place.next())
        });
        let (mut messages, mut bytes) = (0, 0);
        for place in waiting.take(size.messages) {
            messages += 1;
            // One that is only in the store has waited long enough.
            bytes += pages
                .entry(place)
                .map_or(size.bytes, |entry| entry.message.footprint());
        }
        let is_late = self
            .until
            .is_some_and(|(until, _)| until <= state.now.uptime);
        let due = is_late || messages == 0 || messages == size.messages || bytes >= size.bytes;
        if let Some((until, number)) = self.until.take_if(|_| due) {
            state.timers.cancel(until, Timer::Wait(id, number));
        } else if !due && self.until.is_none() {
            let (until, number) = *self
                .until
                .insert((state.now.uptime + self.interval, state.ids.unique_number()));
            state.timers.set(until, Timer::Wait(id, number));
        }
        due
    }
}
