//! Discards expired messages that no get will meet. It reads only pages that may hold one.

use std::time::Duration;

use ferrymq_commit_stream::{Entry, Place, QueueId};
use ferrymq_proto::Timestamp;

use super::{Queue, Queues, existing};

/// After a sweep, a queue rests this many times as long as the sweep took.
const REST_FACTOR: u32 = 10;

#[derive(Default)]
pub struct Expiry {
    /// No sweep is needed before this.
    due: Option<Timestamp>,
    sweep: Option<Sweep>,
}

struct Sweep {
    started: Timestamp,
    next: Place,
    /// Among the messages before `next` in its page that stay.
    earliest: Option<Timestamp>,
}

impl Expiry {
    pub fn note(&mut self, expires: Option<Timestamp>) {
        self.due = earlier(self.due, expires);
    }
}

impl Queues {
    /// Starts the sweeps that are due. Returns whether any queue has messages that will expire.
    pub fn start_sweeps(&mut self, now: Timestamp) -> bool {
        let mut any = false;
        for queue in self.queues.values_mut() {
            any |= queue.expiry.due.is_some() || queue.expiry.sweep.is_some();
            if queue.expiry.sweep.is_none() && queue.expiry.due.is_some_and(|due| due <= now) {
                queue.expiry.sweep = Some(Sweep {
                    started: now,
                    next: Place::FIRST,
                    earliest: None,
                });
                queue.stir(&mut self.stirred);
            }
        }
        any
    }

    /// The expired messages that asked for a report.
    pub fn take_expired(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.expired)
    }

    pub(super) fn discard_expired(&mut self, id: QueueId, place: Place) {
        let entry = self[id].resident(place);
        if entry.message.descriptor.report != 0 {
            self.expired.push(entry.clone());
        }
        self.remove(id, place);
    }

    /// Goes on until the sweep is done, or has to wait for a load.
    pub(super) fn continue_sweep(&mut self, id: QueueId, now: Timestamp) {
        let Some(mut sweep) = self[id].expiry.sweep.take() else {
            return;
        };
        while let Some(place) = self[id].next_to_sweep(&mut sweep, now) {
            let queue = existing(&mut self.queues, id);
            let expires = match queue.pages.entry(place) {
                Some(entry) => entry.expires(),
                None if queue.pages.is_available(place) => {
                    if queue.load_failure.is_none() {
                        self.loads.extend(queue.load(place, true));
                    }
                    queue.expiry.sweep = Some(sweep);
                    return;
                }
                // It is in use and not in memory, so the page is looked at again next time.
                None => Some(now),
            };
            if expires.is_some_and(|expires| expires <= now) && queue.pages.is_available(place) {
                self.discard_expired(id, place);
            } else {
                sweep.earliest = earlier(sweep.earliest, expires);
            }
            sweep.next = place.next();
            if sweep.next.page() != place.page() {
                self[id].finish_page(place, &mut sweep);
            }
        }
        let queue = &mut self[id];
        let earliest = queue
            .pages
            .pages_from(Place::FIRST.page())
            .filter_map(|(_, page)| page.earliest_expiry)
            .min();
        let rested = now.plus(now.since(sweep.started).min(Duration::from_secs(60)) * REST_FACTOR);
        queue.expiry.due = earliest.map(|earliest| earliest.max(rested));
    }
}

impl Queue {
    fn next_to_sweep(&mut self, sweep: &mut Sweep, now: Timestamp) -> Option<Place> {
        if sweep.next.slot() > 0 {
            let number = sweep.next.page();
            match self
                .pages
                .page(number)
                .and_then(|page| page.present.first_from(sweep.next.slot()))
            {
                Some(slot) => return Some(number.place(slot)),
                None => self.finish_page(sweep.next, sweep),
            }
        }
        let mut pages = self.pages.pages_from(sweep.next.page());
        let (number, page) =
            pages.find(|(_, page)| page.earliest_expiry.is_some_and(|earliest| earliest <= now))?;
        Some(number.place(page.present.first_from(0)?))
    }

    fn finish_page(&mut self, within: Place, sweep: &mut Sweep) {
        let earliest = sweep.earliest.take();
        if let Some(page) = self.pages.page_mut(within.page()) {
            page.earliest_expiry = earliest;
        }
        sweep.next = within.page().next().place(0);
    }
}

fn earlier(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}
