//! What one write does to the pages that it touches. Changes are gathered first, so each page's
//! record is written once, and a message that comes and goes within the write is not written at all.

use std::{borrow::Cow, collections::BTreeMap, ops::ControlFlow};

use ferrymq_commit_stream::{Entry, LoadPart, PageNumber, Place, QueueId, Slots};
use rocksdb::{DB, ReadOptions, WriteBatch};
use rustc_hash::FxHashMap;

use crate::{
    failure::Failure,
    key::PageId,
    page::Page,
    run::{self, Packer, StoredRun},
};

pub type Pages = BTreeMap<PageId, Page>;

/// Touched pages leave `pages` until [`Edits::finish`].
pub struct Edits<'a> {
    pages: &'a mut Pages,
    edits: Vec<PageEdit<'a>>,
    index: FxHashMap<PageId, usize>,
    latest: usize,
}

pub struct PageEdit<'a> {
    id: PageId,
    page: Page,
    /// The slots that the database holds.
    written: Slots,
    /// Those of `page.held` that this write stores.
    fresh: Slots,
    /// In the order of storing, and with those since removed.
    arrivals: Vec<(usize, Cow<'a, Entry>)>,
}

/// About how many bytes of runs a write added and deleted.
#[derive(Clone, Copy, Default)]
pub struct Turnover {
    pub added: u64,
    pub freed: u64,
}

impl<'a> Edits<'a> {
    pub fn new(pages: &'a mut Pages) -> Self {
        Self {
            pages,
            edits: Vec::new(),
            index: FxHashMap::default(),
            latest: 0,
        }
    }

    pub fn page_of(&mut self, queue: QueueId, place: Place) -> &mut PageEdit<'a> {
        let number = place.page();
        self.page(PageId { queue, number })
    }

    pub fn page(&mut self, id: PageId) -> &mut PageEdit<'a> {
        if self.edits.get(self.latest).is_none_or(|edit| edit.id != id) {
            self.latest = *self.index.entry(id).or_insert_with(|| {
                let page = self.pages.remove(&id).unwrap_or_default();
                self.edits.push(PageEdit {
                    id,
                    written: page.held,
                    page,
                    fresh: Slots::EMPTY,
                    arrivals: Vec::new(),
                });
                self.edits.len() - 1
            });
        }
        &mut self.edits[self.latest]
    }

    pub fn empty_queue(&mut self, queue: QueueId) {
        let [first, last] = [0, u64::MAX].map(|number| PageId {
            queue,
            number: PageNumber(number),
        });
        while let Some((&id, _)) = self.pages.range(first..=last).next() {
            self.page(id);
        }
        for edit in self.edits.iter_mut().filter(|edit| edit.id.queue == queue) {
            edit.keep_only(Slots::EMPTY);
        }
    }

    pub fn finish(
        self,
        database: &DB,
        packer: &mut Packer,
        batch: &mut WriteBatch,
    ) -> Result<Turnover, Failure> {
        let mut turnover = Turnover::default();
        for mut edit in self.edits {
            let bytes_before = edit.page.run_bytes;
            edit.delete_spent_runs(batch)?;
            edit.unpack_runs_in_the_way(database, batch)?;
            turnover.freed += bytes_before - edit.page.run_bytes;
            turnover.added += edit.pack_arrivals(packer, batch);
            if !edit.page.held.is_empty() {
                batch.put(edit.id.key(), edit.page.encode());
                self.pages.insert(edit.id, edit.page);
            } else if !edit.written.is_empty() {
                batch.delete(edit.id.key());
            }
        }
        Ok(turnover)
    }
}

impl<'a> PageEdit<'a> {
    pub fn store(&mut self, slot: usize, entry: &'a Entry) -> Result<(), Failure> {
        if !self.page.held.insert(slot) {
            return Err(self.misuse(slot, "stored twice"));
        }
        self.fresh.insert(slot);
        self.arrivals.push((slot, Cow::Borrowed(entry)));
        Ok(())
    }

    pub fn publish(&mut self, slot: usize) -> Result<(), Failure> {
        if !self.page.held.contains(slot) {
            return Err(self.misuse(slot, "published, but is not stored"));
        }
        self.page.published.insert(slot);
        Ok(())
    }

    pub fn back_out(&mut self, slot: usize, count: u32) -> Result<(), Failure> {
        if !self.page.held.contains(slot) {
            return Err(self.misuse(slot, "backed out, but is not stored"));
        }
        self.page.set_backout_count(slot, count);
        Ok(())
    }

    pub fn remove(&mut self, slot: usize) -> Result<(), Failure> {
        if !self.page.held.remove(slot) {
            return Err(self.misuse(slot, "removed, but is not stored"));
        }
        self.page.published.remove(slot);
        self.fresh.remove(slot);
        self.page.set_backout_count(slot, 0);
        Ok(())
    }

    pub fn keep_only(&mut self, kept: Slots) {
        self.page.held = self.page.held & kept;
        self.page.published = self.page.published & kept;
        self.fresh = self.fresh & kept;
        let counts = &mut self.page.backout_counts;
        counts.retain(|&(slot, _)| kept.contains(slot.into()));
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
                let slot = loaded.place.slot();
                self.fresh.insert(slot);
                self.arrivals.push((slot, Cow::Owned(loaded.entry)));
                ControlFlow::Continue(())
            })?;
            self.delete_run(run.start, batch);
        }
        Ok(())
    }

    /// Returns the bytes that it added.
    fn pack_arrivals(&mut self, packer: &mut Packer, batch: &mut WriteBatch) -> u64 {
        // If a place was used again within this write, its last arrival counts.
        self.arrivals.reverse();
        self.arrivals.retain(|&(slot, _)| self.fresh.remove(slot));
        self.arrivals.sort_unstable_by_key(|&(slot, _)| slot);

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
        for mut consecutive in self.arrivals.chunk_by(|a, b| a.0 + 1 == b.0) {
            while let Some(&(start, _)) = consecutive.first() {
                let entries = consecutive.iter().map(|(_, entry)| entry.as_ref());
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
