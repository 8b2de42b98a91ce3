//! Which messages a queue holds, and those of them that are in memory.
//!
//! A page costs a few hundred bytes whatever it holds, so a backlog costs under a byte a message.

use std::collections::{BTreeMap, BTreeSet};

use ferrymq_commit_stream::{Entry, PageNumber, PageSummary, Place, Slots, StreamPosition};
use ferrymq_proto::Timestamp;

pub struct Pages {
    pages: BTreeMap<PageNumber, Page>,
    /// The pages that have an available message.
    ready: BTreeSet<PageNumber>,
    /// The pages that have a message in memory.
    cached: BTreeSet<PageNumber>,
    /// The next place in each lane.
    tails: [Place; Place::PRIORITIES],
    lane_counts: [u64; Place::PRIORITIES],
    count: u64,
    resident_count: u64,
    resident_bytes: usize,
}

#[derive(Default)]
pub struct Page {
    pub present: Slots,
    /// Committed, and not taken, reserved or claimed.
    pub available: Slots,
    pub persistent: Slots,
    /// Segments, and members of groups.
    pub grouped: Slots,
    /// Handed to the store. Every message is stored, or resident, or both.
    pub stored: Slots,
    pub resident: Slots,
    /// The stored ones can be loaded once this is durable.
    pub stored_by: StreamPosition,
    pub loading: bool,
    pub earliest_expiry: Option<Timestamp>,
    pub resident_bytes: usize,
    pub last_used: u64,
    backout_counts: BTreeMap<u16, u32>,
    entries: Vec<Option<Entry>>,
}

/// What a removed message was.
pub struct Removed {
    pub stored: bool,
    pub persistent: bool,
}

impl Pages {
    pub fn new() -> Self {
        Self {
            pages: BTreeMap::new(),
            ready: BTreeSet::new(),
            cached: BTreeSet::new(),
            tails: std::array::from_fn(Place::start_of_lane),
            lane_counts: [0; Place::PRIORITIES],
            count: 0,
            resident_count: 0,
            resident_bytes: 0,
        }
    }

    pub fn restore(&mut self, summary: PageSummary) {
        let slots = summary.published;
        let page = Page {
            present: slots,
            available: slots,
            persistent: slots,
            grouped: summary.grouped & slots,
            stored: slots,
            earliest_expiry: summary.earliest_expiry,
            backout_counts: summary.backout_counts.into_iter().collect(),
            ..Page::default()
        };
        self.count += slots.len() as u64;
        self.lane_counts[summary.number.place(0).lane()] += slots.len() as u64;
        self.ready.insert(summary.number);
        self.pages.insert(summary.number, page);
        self.start_after(summary.number);
    }

    /// Gives new messages of that page's lane places beyond it.
    pub fn start_after(&mut self, number: PageNumber) {
        let tail = &mut self.tails[number.place(0).lane()];
        *tail = number.next().place(0).max(*tail);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// How many are queued at this priority or above.
    pub fn count_from_priority(&self, priority: u32) -> u64 {
        self.lane_counts[..=lane_of(priority)].iter().sum()
    }

    pub fn resident_bytes(&self) -> usize {
        self.resident_bytes
    }

    pub fn all_resident(&self) -> bool {
        self.resident_count == self.count
    }

    pub fn page(&self, number: PageNumber) -> Option<&Page> {
        self.pages.get(&number)
    }

    pub fn page_mut(&mut self, number: PageNumber) -> Option<&mut Page> {
        self.pages.get_mut(&number)
    }

    pub fn pages_from(&self, number: PageNumber) -> impl Iterator<Item = (PageNumber, &Page)> {
        self.pages
            .range(number..)
            .map(|(number, page)| (*number, page))
    }

    pub fn ready_from(&self, number: PageNumber) -> impl Iterator<Item = (PageNumber, &Page)> {
        self.ready
            .range(number..)
            .map(|number| (*number, &self.pages[number]))
    }

    pub fn cached(&self) -> impl Iterator<Item = (PageNumber, &Page)> {
        self.cached
            .iter()
            .map(|number| (*number, &self.pages[number]))
    }

    pub fn is_present(&self, place: Place) -> bool {
        self.page(place.page())
            .is_some_and(|page| page.present.contains(place.slot()))
    }

    pub fn is_available(&self, place: Place) -> bool {
        self.page(place.page())
            .is_some_and(|page| page.available.contains(place.slot()))
    }

    pub fn has_available(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn next_available(&self, from: Place) -> Option<Place> {
        self.ready_from(from.page()).find_map(|(number, page)| {
            let slot = if number == from.page() {
                from.slot()
            } else {
                0
            };
            page.available
                .first_from(slot)
                .map(|slot| number.place(slot))
        })
    }

    /// The first message of each priority. One of them is the oldest.
    pub fn heads(&self) -> impl Iterator<Item = Place> {
        (0..Place::PRIORITIES).filter_map(|lane| {
            let (number, page) = self.pages_from(Place::start_of_lane(lane).page()).next()?;
            Some(number.place(page.present.first_from(0)?)).filter(|place| place.lane() == lane)
        })
    }

    /// `None` if it is not in memory.
    pub fn entry(&self, place: Place) -> Option<&Entry> {
        self.page(place.page())?.entry(place.slot())
    }

    /// Takes a place for a message, which is not yet available. The caller keeps or stores it.
    pub fn append(&mut self, lane: usize, entry: &Entry) -> Place {
        let place = self.tails[lane];
        self.tails[lane] = place.next();
        let page = self.pages.entry(place.page()).or_default();
        page.present.insert(place.slot());
        if entry.message.descriptor.is_persistent() {
            page.persistent.insert(place.slot());
        }
        if entry.is_grouped() {
            page.grouped.insert(place.slot());
        }
        page.earliest_expiry = page
            .earliest_expiry
            .into_iter()
            .chain(entry.expires())
            .min();
        self.count += 1;
        self.lane_counts[lane] += 1;
        place
    }

    pub fn show(&mut self, place: Place) -> &mut Page {
        let page = present_page(&mut self.pages, place);
        if page.available.is_empty() {
            self.ready.insert(place.page());
        }
        page.available.insert(place.slot());
        page
    }

    pub fn hide(&mut self, place: Place) {
        let page = present_page(&mut self.pages, place);
        if page.available.remove(place.slot()) && page.available.is_empty() {
            self.ready.remove(&place.page());
        }
    }

    pub fn remove(&mut self, place: Place) -> Removed {
        let (number, slot) = (place.page(), place.slot());
        let page = present_page(&mut self.pages, place);
        page.present.remove(slot);
        page.grouped.remove(slot);
        page.backout_counts.remove(&(slot as u16));
        let removed = Removed {
            stored: page.stored.remove(slot),
            persistent: page.persistent.remove(slot),
        };
        if page.available.remove(slot) && page.available.is_empty() {
            self.ready.remove(&number);
        }
        if let Some(entry) = page.entries.get_mut(slot).and_then(Option::take) {
            let bytes = entry.message.footprint();
            page.resident.remove(slot);
            page.resident_bytes -= bytes;
            self.resident_bytes -= bytes;
            self.resident_count -= 1;
            if page.resident.is_empty() {
                page.entries = Vec::new();
                self.cached.remove(&number);
            }
        }
        if page.present.is_empty() {
            self.pages.remove(&number);
        }
        self.count -= 1;
        self.lane_counts[place.lane()] -= 1;
        removed
    }

    /// Places already given out are not used again.
    pub fn clear(&mut self) {
        *self = Self {
            tails: self.tails,
            ..Self::new()
        };
    }

    /// Keeps a present message in memory, and returns how many bytes that added.
    pub fn keep(&mut self, place: Place, entry: Entry, tick: u64) -> usize {
        let page = present_page(&mut self.pages, place);
        if page.resident.is_empty() {
            self.cached.insert(place.page());
        }
        if !page.resident.insert(place.slot()) {
            return 0;
        }
        if page.entries.len() <= place.slot() {
            page.entries.resize(place.slot() + 1, None);
        }
        let bytes = entry.message.footprint();
        page.entries[place.slot()] = Some(entry);
        page.last_used = tick;
        page.resident_bytes += bytes;
        self.resident_bytes += bytes;
        self.resident_count += 1;
        bytes
    }

    /// Drops a page's messages from memory. They must all be stored.
    pub fn evict(&mut self, number: PageNumber) {
        let Some(page) = self.pages.get_mut(&number) else {
            return;
        };
        assert!(
            (page.resident - page.stored).is_empty(),
            "evicting the only copy of a message"
        );
        self.resident_count -= page.resident.len() as u64;
        self.resident_bytes -= std::mem::take(&mut page.resident_bytes);
        page.resident = Slots::EMPTY;
        page.entries = Vec::new();
        self.cached.remove(&number);
    }
}

impl Page {
    pub fn entry(&self, slot: usize) -> Option<&Entry> {
        self.entries.get(slot)?.as_ref()
    }

    pub fn backout_count(&self, slot: usize) -> u32 {
        self.backout_counts
            .get(&(slot as u16))
            .copied()
            .unwrap_or(0)
    }

    /// Returns the new count.
    pub fn count_backout(&mut self, slot: usize) -> u32 {
        let count = self.backout_counts.entry(slot as u16).or_default();
        *count = count.saturating_add(1);
        *count
    }
}

/// Priorities above the highest share its lane.
pub fn lane_of(priority: u32) -> usize {
    (Place::PRIORITIES - 1).saturating_sub(priority as usize)
}

fn present_page(pages: &mut BTreeMap<PageNumber, Page>, place: Place) -> &mut Page {
    let page = pages
        .get_mut(&place.page())
        .filter(|page| page.present.contains(place.slot()));
    page.expect("a place in use has a message")
}
