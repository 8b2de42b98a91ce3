//! Copies all that can be read of a damaged store into a new one.

use std::{collections::BTreeMap, fs, ops::ControlFlow, path::Path};

use ferrymq_commit_stream::{Change, Commit, QueueId, Record, StreamPosition, Writer};
use ferrymq_proto::{Error, link::Incarnation};

use crate::{
    StoreWriter,
    chain::Chain,
    failure::Failure,
    files, incarnation,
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
    if files::named(&store, |name| {
        name.ends_with(".sst") || name.ends_with(".log")
    })
    .is_empty()
    {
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
        has_gaps: has_gaps(&wreck, from),
        incarnation: incarnation::read(from),
        ..Salvage::default()
    };
    for key in wreck.keys(key::RECORD_PREFIX) {
        match wreck
            .value(&key)
            .and_then(|value| value.map(|it| record::decode(&key, &it)).transpose())
        {
            Ok(record) => salvage.records.extend(record),
            Err(newer @ Failure::Newer(_)) => return Err(newer.at(&store)),
            Err(_) => salvage.has_gaps = true,
        }
    }
    for key in wreck.keys(key::PAGE_PREFIX) {
        let page = wreck
            .value(&key)
            .and_then(|value| value.map(|it| Page::decode(&it)).transpose());
        match (PageId::from_key(&key), page) {
            (Some(id), Ok(Some(page))) if !page.published.is_empty() => {
                let saved = copier.copy(&wreck, id, &page)?;
                let counts = salvage.queues.entry(id.queue).or_default();
                counts.saved += saved;
                counts.lost += page.published.len() as u64 - saved;
            }
            (Some(_), Ok(_)) => {}
            _ => salvage.has_gaps = true,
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

fn has_gaps(wreck: &Wreck, directory: &Path) -> bool {
    let witnessed = Witness::open(&directory.join(WITNESS)).map(|it| it.position());
    let reached = opening::read_position(&wreck.database);
    let is_up_to_date =
        matches!((reached, witnessed), (Ok(reached), Ok(witnessed)) if reached >= witnessed);
    wreck.was_rebuilt || !is_up_to_date || Chain::read(&wreck.database).is_err()
}

struct Copier {
    writer: StoreWriter,
    position: StreamPosition,
    changes: Vec<Change>,
    bytes: usize,
}

impl Copier {
    /// Each message keeps its place, so claims still fit. Returns how many could be read.
    fn copy(&mut self, wreck: &Wreck, id: PageId, page: &Page) -> Result<u64, Error> {
        let (queue, mut saved, mut from) = (id.queue, 0, 0);
        while let Some(slot) = page.published.first_from(from) {
            let run = page.run_around(slot).unwrap_or(slot..slot + 1);
            from = run.end;
            let values = [id.descriptors_key(run.start), id.bodies_key(run.start)]
                .map(|key| wreck.wanted_value(&key));
            let [Some(descriptors), Some(bodies)] = &values else {
                continue;
            };
            let unpacking = Unpacking {
                page: id,
                start: run.start,
                descriptors,
                bodies: Some(bodies),
            };
            // Those after a fault are counted as lost.
            drop(unpacking.read(page.published, run.end, |loaded| {
                let (place, entry) = (loaded.place, loaded.entry);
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
                    .find(|(slot, _)| usize::from(*slot) == place.slot());
                self.changes
                    .extend(backouts.map(|&(_, count)| Change::MessageBackedOut {
                        queue,
                        place,
                        count,
                    }));
                saved += 1;
                ControlFlow::Continue(())
            }));
            if self.bytes >= WRITE_BYTES {
                self.write()?;
            }
        }
        Ok(saved)
    }

    fn write(&mut self) -> Result<(), Error> {
        (self.position, self.bytes) = (self.position.next(), 0);
        let changes = std::mem::take(&mut self.changes);
        self.writer.write(&[Commit {
            position: self.position,
            changes,
        }])
    }
}
