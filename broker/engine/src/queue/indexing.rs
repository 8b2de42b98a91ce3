//! Builds a queue's indexes when it first needs them, from descriptors that it reads page by page.

use ferrymq_commit_stream::{
    Entry, Load, LoadPart, Loaded, PageNumber, Place, QueueId, Slots, StreamPosition,
};
use ferrymq_proto::Error;

use super::{
    Queue, Queues, existing,
    group_index::{GroupIndex, Incomplete},
    id_index::IdIndex,
    pages::{Page, Pages},
    paging::LOAD_BYTES,
};

/// Status must stay cheap, so on a larger queue it uses the group index only if a get has built it.
const MOST_INDEXED_FOR_STATUS: usize = 200_000;

/// An index, which new messages enter at once while a scan adds those that were there before.
pub struct Indexed<I> {
    pub index: I,
    /// `None` once every message is in.
    scan: Option<Scan>,
}

struct Scan {
    page: PageNumber,
    /// The messages of `page` that must still be read from the store.
    unread: Slots,
    next_page: PageNumber,
    awaited: Option<Load>,
}

pub trait Scanned {
    fn empty(pages: &Pages) -> Self;
    /// The messages of a page that it must be shown.
    fn wanted(page: &Page) -> Slots;
    fn add(&mut self, place: Place, entry: &Entry, length: usize);
}

impl Queues {
    /// `None` while the index that tells is being built.
    pub fn incomplete_groups(
        &mut self,
        id: QueueId,
        most: usize,
    ) -> Option<(u64, Vec<Incomplete>)> {
        let queue = existing(&mut self.queues, id);
        let pages = queue.pages.pages_from(Place::FIRST.page());
        let grouped: usize = pages.map(|(_, page)| page.grouped.len()).sum();
        let worth_indexing =
            queue.groups.is_some() || (1..=MOST_INDEXED_FOR_STATUS).contains(&grouped);
        if queue.config.transmission || !worth_indexing {
            return Some((0, Vec::new()));
        }
        queue
            .groups_ready(&mut self.loads)
            .ok()
            .filter(|ready| *ready)?;
        Some(queue.groups.as_ref()?.index.incomplete(&queue.pages, most))
    }
}

impl Queue {
    pub(super) fn ids_ready(
        &mut self,
        loads: &mut Vec<(StreamPosition, Load)>,
    ) -> Result<bool, Error> {
        let ids = self.ids.get_or_insert_with(|| Indexed::new(&self.pages));
        ids.advance(self.id, &self.pages, &self.load_failure, loads)
    }

    pub(super) fn groups_ready(
        &mut self,
        loads: &mut Vec<(StreamPosition, Load)>,
    ) -> Result<bool, Error> {
        let groups = self.groups.get_or_insert_with(|| Indexed::new(&self.pages));
        let ready = groups.advance(self.id, &self.pages, &self.load_failure, loads)?;
        if ready {
            groups.index.refresh(&self.pages);
        }
        Ok(ready)
    }

    pub(super) fn index(&mut self, place: Place, entry: &Entry) {
        let length = entry.message.body.len();
        self.ids
            .iter_mut()
            .for_each(|ids| ids.index.add(place, entry, length));
        self.groups
            .iter_mut()
            .for_each(|groups| groups.index.add(place, entry, length));
    }

    pub(super) fn finish_scan_load(&mut self, load: &Load, loaded: &[Loaded]) {
        self.ids
            .iter_mut()
            .for_each(|ids| ids.finish_load(&self.pages, load, loaded));
        self.groups
            .iter_mut()
            .for_each(|groups| groups.finish_load(&self.pages, load, loaded));
    }

    /// Goes on with any scan, whether or not someone still waits for it.
    pub(super) fn continue_scans(&mut self, loads: &mut Vec<(StreamPosition, Load)>) {
        let (id, pages, failure) = (self.id, &self.pages, &self.load_failure);
        self.ids
            .iter_mut()
            .for_each(|ids| drop(ids.advance(id, pages, failure, loads)));
        self.groups
            .iter_mut()
            .for_each(|groups| drop(groups.advance(id, pages, failure, loads)));
    }
}

impl<I: Scanned> Indexed<I> {
    fn new(pages: &Pages) -> Self {
        let first = Place::FIRST.page();
        Self {
            index: I::empty(pages),
            scan: Some(Scan {
                page: first,
                unread: Slots::EMPTY,
                next_page: first,
                awaited: None,
            }),
        }
    }

    /// Adds what is in memory and asks for what is not. Returns whether the index is complete.
    fn advance(
        &mut self,
        queue: QueueId,
        pages: &Pages,
        failure: &Option<Error>,
        loads: &mut Vec<(StreamPosition, Load)>,
    ) -> Result<bool, Error> {
        let Some(scan) = &mut self.scan else {
            return Ok(true);
        };
        failure.clone().map_or(Ok(()), Err)?;
        while scan.awaited.is_none() {
            let unread = pages
                .page(scan.page)
                .map(|page| (page.stored_by, scan.unread & page.present));
            if let Some((after, wanted)) = unread.filter(|(_, wanted)| !wanted.is_empty()) {
                let load = Load {
                    queue,
                    page: scan.page,
                    wanted,
                    part: LoadPart::Descriptors,
                    max_bytes: LOAD_BYTES,
                };
                loads.push((after, scan.awaited.insert(load).clone()));
                break;
            }
            let Some((number, page)) = pages.pages_from(scan.next_page).next() else {
                self.scan = None;
                return Ok(true);
            };
            for (slot, entry) in I::wanted(page)
                .iter()
                .filter_map(|slot| Some((slot, page.entry(slot)?)))
            {
                self.index
                    .add(number.place(slot), entry, entry.message.body.len());
            }
            *scan = Scan {
                page: number,
                unread: I::wanted(page) - page.resident,
                next_page: number.next(),
                awaited: None,
            };
        }
        Ok(false)
    }

    fn finish_load(&mut self, pages: &Pages, load: &Load, loaded: &[Loaded]) {
        let Some(scan) = self
            .scan
            .as_mut()
            .filter(|scan| scan.awaited.as_ref() == Some(load))
        else {
            return;
        };
        scan.awaited = None;
        for one in loaded.iter().filter(|one| pages.is_present(one.place)) {
            scan.unread.remove(one.place.slot());
            self.index.add(one.place, &one.entry, one.body_length);
        }
    }
}

impl Scanned for IdIndex {
    fn empty(_: &Pages) -> Self {
        Self::default()
    }

    fn wanted(page: &Page) -> Slots {
        page.present
    }

    fn add(&mut self, place: Place, entry: &Entry, _: usize) {
        self.insert(place, &entry.message.descriptor);
    }
}

impl Scanned for GroupIndex {
    fn empty(pages: &Pages) -> Self {
        Self::new(pages)
    }

    fn wanted(page: &Page) -> Slots {
        page.grouped
    }

    fn add(&mut self, place: Place, entry: &Entry, length: usize) {
        self.insert(place, entry, length);
    }
}
