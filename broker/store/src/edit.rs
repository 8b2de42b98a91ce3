//! What the database does not hold yet. Changes are gathered until a checkpoint, so each page's record is written
//! once, and a message that comes and goes meanwhile is not written at all.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::ControlFlow,
};

use ferrymq_commit_stream::{Change, Entry, LoadPart, PageNumber, Place, QueueId, Slots};
use rocksdb::{DB, ReadOptions, WriteBatch};
use rustc_hash::FxHashMap;

use crate::{
    failure::Failure,
    key::PageId,
    page::Page,
    record,
    run::{self, Packer, StoredRun},
};

pub type Pages = BTreeMap<PageId, Page>;

#[derive(Clone, Default)]
pub struct Edits {
    edits: Vec<PageEdit>,
    index: FxHashMap<PageId, usize>,
    latest: usize,
    /// By key. `None` deletes it.
    pub records: FxHashMap<Vec<u8>, Option<Vec<u8>>>,
    /// The footprints of the messages that it holds.
    message_bytes: usize,
}

#[derive(Clone)]
pub struct PageEdit {
    pub id: PageId,
    /// As it will be, but for its runs.
    pub page: Page,
    /// The slots that the database holds.
    written: Slots,
    /// Those of `page.held` that are among the arrivals.
    pub fresh: Slots,
    /// By slot.
    pub arrivals: VecDeque<(usize, Entry)>,
}

/// About how many bytes of runs a write added and deleted.
#[derive(Clone, Copy, Default)]
pub struct Turnover {
    pub added: u64,
    pub freed: u64,
}

impl Edits {
    /// `pages` are the database's.
    pub fn apply(&mut self, pages: &Pages, change: &Change) -> Result<(), Failure> {
        match *change {
            Change::MessageStored {
                queue,
                place,
                ref entry,
            } => {
                self.page_of(pages, queue, place)
                    .store(place.slot(), entry)?;
                self.message_bytes += entry.message.footprint();
            }
            Change::MessagePublished { queue, place } => {
                self.page_of(pages, queue, place).publish(place.slot())?
            }
            Change::MessageRemoved { queue, place } => {
                self.message_bytes -= self.page_of(pages, queue, place).remove(place.slot())?;
            }
            Change::MessageBackedOut {
                queue,
                place,
                count,
            } => {
                self.page_of(pages, queue, place)
                    .back_out(place.slot(), count)?;
            }
            Change::QueueEmptied { queue } => self.empty_queue(pages, queue),
            Change::RecordSet(ref set) => drop(
                self.records
                    .insert(record::key(&set.key()), Some(record::encode(set))),
            ),
            Change::RecordDeleted(ref key) => drop(self.records.insert(record::key(key), None)),
        }
        Ok(())
    }

    pub fn keep_only(&mut self, pages: &Pages, id: PageId, kept: Slots) {
        self.message_bytes -= self.page(pages, id).keep_only(kept);
    }

    pub fn message_bytes(&self) -> usize {
        self.message_bytes
    }

    pub fn of_page(&self, id: PageId) -> Option<&PageEdit> {
        self.index.get(&id).map(|index| &self.edits[*index])
    }

    pub fn page_ids(&self) -> impl Iterator<Item = PageId> {
        self.edits.iter().map(|edit| edit.id)
    }

    /// Puts the pages and their runs in `batch`, and makes `pages` what the database will then hold.
    pub fn write_pages(
        self,
        pages: &mut Pages,
        database: &DB,
        batch: &mut WriteBatch,
    ) -> Result<Turnover, Failure> {
        let (mut turnover, mut packer) = (Turnover::default(), Packer::default());
        for mut edit in self.edits {
            let bytes_before = edit.page.run_bytes;
            edit.delete_spent_runs(batch)?;
            edit.unpack_runs_in_the_way(database, batch)?;
            turnover.freed += bytes_before - edit.page.run_bytes;
            turnover.added += edit.pack_arrivals(&mut packer, batch);
            if !edit.page.held.is_empty() {
                batch.put(edit.id.key(), edit.page.encode());
                pages.insert(edit.id, edit.page);
            } else if pages.remove(&edit.id).is_some() {
                batch.delete(edit.id.key());
            }
        }
        Ok(turnover)
    }

    fn page_of(&mut self, pages: &Pages, queue: QueueId, place: Place) -> &mut PageEdit {
        let number = place.page();
        self.page(pages, PageId { queue, number })
    }

    fn page(&mut self, pages: &Pages, id: PageId) -> &mut PageEdit {
        if self.edits.get(self.latest).is_none_or(|edit| edit.id != id) {
            self.latest = *self.index.entry(id).or_insert_with(|| {
                let page = pages.get(&id).cloned().unwrap_or_default();
                self.edits.push(PageEdit {
                    id,
                    written: page.held,
                    page,
                    fresh: Slots::EMPTY,
                    arrivals: VecDeque::new(),
                });
                self.edits.len() - 1
            });
        }
        &mut self.edits[self.latest]
    }

    fn empty_queue(&mut self, pages: &Pages, queue: QueueId) {
        let [first, last] = [0, u64::MAX].map(|number| PageId {
            queue,
            number: PageNumber(number),
        });
        let edited = Vec::from_iter(self.page_ids().filter(|id| id.queue == queue));
        for id in pages.range(first..=last).map(|(id, _)| *id).chain(edited) {
            self.keep_only(pages, id, Slots::EMPTY);
        }
    }
}

impl PageEdit {
    fn store(&mut self, slot: usize, entry: &Entry) -> Result<(), Failure> {
        if !self.page.held.insert(slot) {
            return Err(self.misuse(slot, "stored twice"));
        }
        self.add_arrival(slot, entry.clone());
        Ok(())
    }

    fn publish(&mut self, slot: usize) -> Result<(), Failure> {
        if !self.page.held.contains(slot) {
            return Err(self.misuse(slot, "published, but is not stored"));
        }
        self.page.published.insert(slot);
        Ok(())
    }

    fn back_out(&mut self, slot: usize, count: u32) -> Result<(), Failure> {
        if !self.page.held.contains(slot) {
            return Err(self.misuse(slot, "backed out, but is not stored"));
        }
        self.page.set_backout_count(slot, count);
        Ok(())
    }

    /// This and the next return the footprints of the arrivals that they dropped.
    fn remove(&mut self, slot: usize) -> Result<usize, Failure> {
        if !self.page.held.remove(slot) {
            return Err(self.misuse(slot, "removed, but is not stored"));
        }
        self.page.published.remove(slot);
        self.page.set_backout_count(slot, 0);
        if !self.fresh.remove(slot) {
            return Ok(0);
        }
        let first = self.arrivals.pop_front_if(|(first, _)| *first == slot);
        let dropped = first.or_else(|| self.arrivals.remove(self.arrivals_before(slot)));
        Ok(dropped.map_or(0, |(_, entry)| entry.message.footprint()))
    }

    fn keep_only(&mut self, kept: Slots) -> usize {
        self.page.held = self.page.held & kept;
        self.page.published = self.page.published & kept;
        self.page
            .backout_counts
            .retain(|(slot, _)| kept.contains(usize::from(*slot)));
        self.fresh = self.fresh & kept;
        let leaving = self
            .arrivals
            .iter()
            .filter(|(slot, _)| !kept.contains(*slot));
        let dropped = leaving.map(|(_, entry)| entry.message.footprint()).sum();
        self.arrivals.retain(|(slot, _)| kept.contains(*slot));
        dropped
    }

    fn add_arrival(&mut self, slot: usize, entry: Entry) {
        self.fresh.insert(slot);
        match self.arrivals.back() {
            Some((last, _)) if *last > slot => self
                .arrivals
                .insert(self.arrivals_before(slot), (slot, entry)),
            _ => self.arrivals.push_back((slot, entry)),
        }
    }

    fn arrivals_before(&self, slot: usize) -> usize {
        self.arrivals.partition_point(|(other, _)| *other < slot)
    }

    fn delete_spent_runs(&mut self, batch: &mut WriteBatch) -> Result<(), Failure> {
        let staying = self.page.held - self.fresh;
        let leaving = self.written - staying;
        let mut from = 0;
        while let Some(slot) = leaving.first_from(from) {
            let run = self.page.run_around(slot)?;
            let first_staying = staying.first_from(run.start);
            if first_staying.is_none_or(|slot| slot >= run.end) {
                self.delete_run(run.start, batch);
            }
            from = run.end;
        }
        if staying.is_empty() {
            self.page.earliest_expiry = None;
        }
        Ok(())
    }

    /// A place that is used again can lie inside an older run, ahead of messages that are still
    /// held. The new run would hide those, so they are stored afresh.
    fn unpack_runs_in_the_way(
        &mut self,
        database: &DB,
        batch: &mut WriteBatch,
    ) -> Result<(), Failure> {
        for slot in self.fresh.iter() {
            let staying = self.page.held - self.fresh;
            let Some(next) = staying.first_from(slot) else {
                break;
            };
            let run = self.page.run_around(next)?;
            if run.start > slot {
                continue;
            }
            let stored = StoredRun {
                database,
                options: &ReadOptions::default(),
                page: self.id,
                start: run.start,
            };
            let _ = stored.read(staying, run.end, LoadPart::Whole, |loaded| {
                self.add_arrival(loaded.place.slot(), loaded.entry);
                ControlFlow::Continue(())
            })?;
            self.delete_run(run.start, batch);
        }
        Ok(())
    }

    /// Returns the bytes that it added.
    fn pack_arrivals(&mut self, packer: &mut Packer, batch: &mut WriteBatch) -> u64 {
        let expiries = self
            .arrivals
            .iter()
            .filter_map(|(_, entry)| entry.expires());
        self.page.earliest_expiry = expiries.chain(self.page.earliest_expiry).min();

        for (slot, entry) in &self.arrivals {
            match entry.is_grouped() {
                true => self.page.grouped.insert(*slot),
                false => self.page.grouped.remove(*slot),
            };
        }

        let mut added = 0;
        for mut consecutive in self
            .arrivals
            .make_contiguous()
            .chunk_by(|a, b| a.0 + 1 == b.0)
        {
            while let Some(&(start, _)) = consecutive.first() {
                let entries = consecutive.iter().map(|(_, entry)| entry);
                let packed = packer.pack(batch, self.id, start, entries);
                self.page.run_starts.insert(start);
                added += packed.bytes as u64;
                consecutive = &consecutive[packed.messages..];
            }
        }
        self.page.run_bytes += added;
        added
    }

    fn delete_run(&mut self, start: usize, batch: &mut WriteBatch) {
        self.page.run_bytes -= self.page.run_bytes / self.page.run_starts.len() as u64;
        self.page.run_starts.remove(start);
        run::delete(batch, self.id, start);
    }

    fn misuse(&self, slot: usize, what: &str) -> Failure {
        Failure::Misuse(format!(
            "the message at place {:#x} of the queue with id {} was {what}",
            self.id.number.place(slot).0,
            self.id.queue.0,
        ))
    }
}
