//! Moves messages between memory and the store, so that memory follows what is in flight.

use ferrymq_commit_stream::{
    Load, LoadPart, Loaded, PageNumber, Place, QueueId, Slots, StreamPosition,
};
use ferrymq_proto::{Error, Reason};

use super::{Queue, Queues, existing, pages::Page};

/// Past this, a queue's new messages go straight to the store.
pub const QUEUE_RESIDENT_BYTES: usize = 32 << 20;

/// Past this over all queues, the pages used longest ago leave memory.
const RESIDENT_BYTES: usize = 96 << 20;

/// The total is checked after this much growth, and trimmed this far below its limit.
const TRIM_STEP_BYTES: usize = 8 << 20;

pub const LOAD_BYTES: usize = 1 << 20;
const READ_AHEAD_BYTES: usize = 4 << 20;
const READ_AHEAD_PAGES: usize = 8;

/// How many messages in a row were wanted from near the one before.
#[derive(Default)]
pub struct Streak {
    last: u64,
    length: u32,
}

impl Streak {
    /// Returns whether it is long enough for reading ahead to pay.
    pub fn extend(&mut self, place: Place) -> bool {
        const NEAR: u64 = 64;
        const LONG: u32 = 8;
        self.length = match std::mem::replace(&mut self.last, place.0).abs_diff(place.0) {
            0 => self.length,
            1..=NEAR => self.length.saturating_add(1),
            _ => 0,
        };
        self.length >= LONG
    }
}

impl Queues {
    pub fn take_loads(&mut self) -> Vec<(StreamPosition, Load)> {
        std::mem::take(&mut self.loads)
    }

    /// On an error the queue's searches fail with it, until `retry_loads`.
    pub fn finish_load(
        &mut self,
        load: &Load,
        result: Result<Vec<Loaded>, Error>,
    ) -> Result<(), Error> {
        let Some(queue) = self.queues.get_mut(&load.queue) else {
            return Ok(());
        };
        queue.stir(&mut self.stirred);
        let result = result.and_then(|loaded| queue.check_complete(load, loaded));
        let loaded = result.as_deref().unwrap_or_default();
        match load.part {
            LoadPart::Descriptors => queue.finish_scan_load(load, loaded),
            LoadPart::Whole => self.growth += queue.finish_whole_load(load.page, loaded, self.tick),
        }
        result
            .map(drop)
            .inspect_err(|error| queue.load_failure = Some(error.clone()))
    }

    pub fn retry_loads(&mut self, id: QueueId) {
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.load_failure = None;
            queue.stir(&mut self.stirred);
        }
    }

    /// Call it only after waiters have been served, so that what was loaded for them is used first.
    pub fn trim(&mut self) {
        self.tick += 1;
        if self.growth < TRIM_STEP_BYTES {
            return;
        }
        self.growth = 0;
        let mut total: usize = self.iter().map(|queue| queue.pages.resident_bytes()).sum();
        if total <= RESIDENT_BYTES {
            return;
        }
        let mut cached = Vec::new();
        // A message being joined needs all of its segments in memory at once.
        for queue in self.iter().filter(|queue| !queue.assembling) {
            cached.extend(
                queue
                    .pages
                    .cached()
                    .map(|(number, page)| (page.last_used, queue.id, number)),
            );
        }
        cached.sort_unstable();
        for (_, id, number) in cached {
            let queue = existing(&mut self.queues, id);
            let Some(page) = queue.pages.page(number) else {
                continue;
            };
            total -= page.resident_bytes;
            for slot in (page.resident - page.stored).iter() {
                queue.store(number.place(slot), &mut self.journal);
            }
            queue.pages.evict(number);
            if total <= RESIDENT_BYTES - TRIM_STEP_BYTES {
                break;
            }
        }
    }
}

impl Queue {
    /// Asks for a message that is not in memory, and with `following` for those after it.
    pub(super) fn load(&mut self, place: Place, following: bool) -> Option<(StreamPosition, Load)> {
        let page = self
            .pages
            .page_mut(place.page())
            .filter(|page| !page.loading)?;
        page.loading = true;
        let wanted = if following {
            absent_from(page, place.slot())
        } else {
            Slots::EMPTY
        };
        let wanted = wanted | Slots::from_iter([place.slot()]);
        let load = Load {
            queue: self.id,
            page: place.page(),
            wanted,
            part: LoadPart::Whole,
            max_bytes: LOAD_BYTES,
        };
        Some((page.stored_by, load))
    }

    /// Asks for the next messages after `place`, unless enough of them are in memory.
    pub(super) fn read_ahead(&mut self, place: Place) -> Option<(StreamPosition, Load)> {
        if self.pages.all_resident() || self.load_failure.is_some() {
            return None;
        }
        let mut ahead = 0;
        let mut wanted = None;
        for (number, page) in self.pages.ready_from(place.page()).take(READ_AHEAD_PAGES) {
            ahead += page.resident_bytes;
            if ahead >= READ_AHEAD_BYTES || page.loading {
                break;
            }
            let from = if number == place.page() {
                place.slot()
            } else {
                0
            };
            if let Some(slot) = (page.available - page.resident).first_from(from) {
                wanted = Some(number.place(slot));
                break;
            }
        }
        self.load(wanted?, true)
    }

    /// Returns the bytes taken into memory.
    fn finish_whole_load(&mut self, number: PageNumber, loaded: &[Loaded], tick: u64) -> usize {
        let Some(page) = self.pages.page_mut(number) else {
            return 0;
        };
        page.loading = false;
        let present = page.present;
        let wanted = loaded
            .iter()
            .filter(|one| present.contains(one.place.slot()));
        wanted
            .map(|one| self.pages.keep(one.place, one.entry.clone(), tick))
            .sum()
    }

    /// The store may pass over only those messages that have been removed.
    fn check_complete(&self, load: &Load, loaded: Vec<Loaded>) -> Result<Vec<Loaded>, Error> {
        let present = self
            .pages
            .page(load.page)
            .map_or(Slots::EMPTY, |page| page.present);
        let returned: Slots = loaded.iter().map(|one| one.place.slot()).collect();
        let bytes: usize = loaded.iter().map(|one| one.entry.message.footprint()).sum();
        let stopped_at = loaded
            .last()
            .filter(|_| bytes >= load.max_bytes)
            .map(|one| one.place.slot());
        match ((load.wanted & present) - returned).first_from(0) {
            Some(missing) if stopped_at.is_none_or(|last| missing < last) => {
                let cause = format!("a message of queue {} is missing from the store", self.name);
                Err(Error::new(Reason::OBJECT_DAMAGED, cause).with_object(&self.name))
            }
            _ => Ok(loaded),
        }
    }
}

fn absent_from(page: &Page, slot: usize) -> Slots {
    (page.available - page.resident)
        .iter()
        .filter(|other| *other >= slot)
        .collect()
}
