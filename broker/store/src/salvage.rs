//! Copies all that can be read of a damaged store into a new one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::ControlFlow,
    path::Path,
};

use ferrymq_commit_stream::{
    Change, Commit, Entry, QueueId, Record, Slots, StreamPosition, Writer,
};
use ferrymq_proto::{Error, link::Incarnation};

use crate::{
    StoreWriter,
    chain::Chain,
    contents,
    edit::{PageEdit, Pages},
    failure::Failure,
    files, incarnation, journal,
    key::{self, PageId},
    opening::{self, DATABASE, WITNESS},
    page::Page,
    record,
    run::Unpacking,
    witness::Witness,
    wreck::Wreck,
};

const WRITE_BYTES: usize = 16 << 20;

#[derive(Debug, Default)]
pub struct Salvage {
    /// They are not yet in the new store.
    pub records: Vec<Record>,
    pub queues: BTreeMap<QueueId, Counts>,
    /// Whole writes, records or pages may be missing, so there may be losses that are not counted.
    pub has_gaps: bool,
    /// From outside the database, in case its identity is lost.
    pub incarnation: Option<Incarnation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub saved: u64,
    pub lost: u64,
}

/// Both are queue managers' directories, on one disk. `to` gets a store that has only the messages.
pub fn salvage(from: &Path, to: &Path) -> Result<Salvage, Error> {
    let (store, scratch) = (from.join(DATABASE), to.join("scratch"));
    if files::tables_and_logs(&store).is_empty() {
        let nothing = Failure::Damaged("it has no tables or logs to salvage".into());
        return Err(nothing
            .at(&store)
            .with_remedy("Restore a backup with `ferry restore`."));
    }
    let wreck = Wreck::open(&store, &scratch).map_err(|failure| failure.at(&store))?;
    opening::create(to, Vec::new())?;
    let mut copier = Copier {
        writer: opening::open(to)?.0,
        position: StreamPosition::default(),
        changes: Vec::new(),
        bytes: 0,
    };
    let mut salvage = Salvage {
        has_gaps: wreck.was_rebuilt || Chain::read(&wreck.database).is_err(),
        incarnation: incarnation::read(from),
        ..Salvage::default()
    };
    let pages = read_pages(&wreck, &mut salvage.has_gaps);
    let (edits, reached) = match contents::read_checkpoint(&wreck.database) {
        Ok((stamp, position)) => journal::salvage(&store, stamp, &pages, position)
            .map_err(|failure| failure.at(&store))?,
        // Nothing then says which entries are genuine, or which the database has already.
        Err(_) => Default::default(),
    };
    let witnessed = Witness::open(&from.join(WITNESS)).map(|it| it.position());
    salvage.has_gaps |=
        !matches!((reached, witnessed), (Some(reached), Ok(witnessed)) if reached >= witnessed);

    let mut keys = wreck.keys(key::RECORD_PREFIX);
    keys.extend(edits.records.keys().cloned());
    for key in keys {
        let value = edits
            .records
            .get(&key)
            .cloned()
            .map_or_else(|| wreck.value(&key), Ok);
        match value.and_then(|value| value.map(|it| record::decode(&key, &it)).transpose()) {
            Ok(record) => salvage.records.extend(record),
            Err(newer @ Failure::Newer(_)) => return Err(newer.at(&store)),
            Err(_) => salvage.has_gaps = true,
        }
    }
    for id in BTreeSet::from_iter(pages.keys().copied().chain(edits.page_ids())) {
        let edit = edits.of_page(id);
        let page = edit.map_or_else(|| &pages[&id], |edit| &edit.page);
        if !page.published.is_empty() {
            let saved = copier.copy(&wreck, id, page, edit)?;
            let counts = salvage.queues.entry(id.queue).or_default();
            counts.saved += saved;
            counts.lost += page.published.len() as u64 - saved;
        }
    }
    copier.write()?;
    salvage.has_gaps |= wreck.has_guessed.get();
    if wreck.was_rebuilt {
        drop(wreck);
        fs::remove_dir_all(&scratch).map_err(|error| Failure::File(error).at(&scratch))?;
    }
    Ok(salvage)
}

fn read_pages(wreck: &Wreck, has_gaps: &mut bool) -> Pages {
    let mut pages = Pages::new();
    for key in wreck.keys(key::PAGE_PREFIX) {
        let page = wreck
            .value(&key)
            .and_then(|value| value.map(|it| Page::decode(&it)).transpose());
        match (PageId::from_key(&key), page) {
            (Some(id), Ok(page)) => pages.extend(page.map(|page| (id, page))),
            _ => *has_gaps = true,
        }
    }
    pages
}

struct Copier {
    writer: StoreWriter,
    position: StreamPosition,
    changes: Vec<Change>,
    bytes: usize,
}

impl Copier {
    /// Each message keeps its place, so claims still fit. Returns how many could be read.
    fn copy(
        &mut self,
        wreck: &Wreck,
        id: PageId,
        page: &Page,
        edit: Option<&PageEdit>,
    ) -> Result<u64, Error> {
        let (mut saved, mut from) = (0, 0);
        let arrivals = edit.into_iter().flat_map(|edit| &edit.arrivals);
        for (slot, entry) in arrivals.filter(|(slot, _)| page.published.contains(*slot)) {
            self.add(id, page, *slot, entry.clone());
            saved += 1;
        }
        let in_runs = edit.map_or(page.published, |edit| page.published - edit.fresh);
        while let Some(slot) = in_runs.first_from(from) {
            let run = page.run_around(slot).unwrap_or(slot..slot + 1);
            from = run.end;
            let values = [
                wreck.wanted_value(&id.descriptors_key(run.start)),
                wreck.bodies(&id.bodies_key(run.start)),
            ];
            let [Some(descriptors), Some(bodies)] = &values else {
                continue;
            };
            let unpacking = Unpacking {
                page: id,
                start: run.start,
                descriptors,
                bodies: Some(bodies),
            };
            let mut unread = Slots::from_iter(run.clone()) & in_runs;
            while !unread.is_empty() {
                drop(unpacking.read(unread, run.end, |loaded| {
                    unread.remove(loaded.place.slot());
                    self.add(id, page, loaded.place.slot(), loaded.entry);
                    saved += 1;
                    ControlFlow::Continue(())
                }));
                // The one that it stopped at is lost.
                unread = unread.iter().skip(1).collect();
            }
            if self.bytes >= WRITE_BYTES {
                self.write()?;
            }
        }
        Ok(saved)
    }

    fn add(&mut self, id: PageId, page: &Page, slot: usize, entry: Entry) {
        let (queue, place) = (id.queue, id.number.place(slot));
        self.bytes += entry.message.footprint();
        self.changes.push(Change::MessageStored {
            queue,
            place,
            entry,
        });
        self.changes.push(Change::MessagePublished { queue, place });
        let backouts = page
            .backout_counts
            .iter()
            .find(|(other, _)| usize::from(*other) == slot);
        self.changes
            .extend(backouts.map(|&(_, count)| Change::MessageBackedOut {
                queue,
                place,
                count,
            }));
    }

    fn write(&mut self) -> Result<(), Error> {
        (self.position, self.bytes) = (self.position.next(), 0);
        let changes = std::mem::take(&mut self.changes);
        self.writer.write(&[Commit {
            position: self.position,
            changes,
        }])?;
        self.writer.checkpoint()
    }
}
