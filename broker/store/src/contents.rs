//! What the store holds: the database, and the edits that so far are only in the journal.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ferrymq_commit_stream::{Change, Record, Recovered, StreamPosition};
use rocksdb::{DB, WriteBatch};
use rustc_hash::FxHashSet;

use crate::{
    chain::Chain,
    database,
    edit::{Edits, Pages, Turnover},
    failure::Failure,
    journal::{self, Stamp},
    key::{self, PageId},
    page::Page,
    record,
};

pub struct Contents {
    pub database: Arc<DB>,
    /// Held throughout each change and each checkpoint.
    written: Mutex<Written>,
    /// Never held while waiting for the disk, since readers need it.
    edits: Mutex<Edits>,
}

/// The database's state, and how far the edits are ahead of it.
struct Written {
    stamp: Stamp,
    pages: Pages,
    record_keys: FxHashSet<Vec<u8>>,
    chain: Chain,
    /// With the edits.
    position: StreamPosition,
    is_behind: bool,
    /// Since it was last asked for.
    turnover: Turnover,
    /// A change or a checkpoint failed, so these no longer describe the database.
    is_spoilt: bool,
}

impl Contents {
    /// Reads the database's pages, and replays the journal. It writes nothing.
    pub fn read(database: DB) -> Result<Self, Failure> {
        let (pages, chain) = (read_pages(&database)?, Chain::read(&database)?);
        let mut record_keys = FxHashSet::default();
        database::scan(&database, key::RECORD_PREFIX, |key, _| {
            record_keys.insert(key.to_vec());
            Ok(())
        })?;
        let (stamp, checkpointed) = read_checkpoint(&database)?;
        let (edits, position) = journal::replay(database.path(), stamp, &pages, checkpointed)?;
        let written = Written {
            stamp,
            pages,
            record_keys,
            chain,
            position,
            is_behind: position > checkpointed,
            turnover: Turnover::default(),
            is_spoilt: false,
        };
        Ok(Self {
            database: Arc::new(database),
            written: Mutex::new(written),
            edits: Mutex::new(edits),
        })
    }

    pub fn position(&self) -> StreamPosition {
        lock(&self.written).position
    }

    pub fn stamp(&self) -> Stamp {
        lock(&self.written).stamp
    }

    pub fn edits(&self) -> MutexGuard<'_, Edits> {
        lock(&self.edits)
    }

    /// The database's own, without the edits.
    pub fn with_pages<T>(&self, read: impl FnOnce(&Pages) -> T) -> T {
        read(&lock(&self.written).pages)
    }

    /// Readers see them at once. It returns the footprints of all messages among the edits.
    pub fn apply<'a>(
        &self,
        changes: impl IntoIterator<Item = &'a Change>,
        position: StreamPosition,
    ) -> Result<usize, Failure> {
        self.change(|written| {
            let mut edits = self.edits();
            changes
                .into_iter()
                .try_for_each(|change| edits.apply(&written.pages, change))?;
            (written.position, written.is_behind) = (position, true);
            Ok(edits.message_bytes())
        })
    }

    /// Makes the edits one synced write to the database.
    pub fn checkpoint(&self) -> Result<(), Failure> {
        self.change(|written| {
            if std::mem::take(&mut written.is_behind) {
                // Readers use the original until the database has it all.
                let edits = self.edits().clone();
                written.write(edits, &self.database)?;
                *self.edits() = Edits::default();
            }
            Ok(())
        })
    }

    pub fn take_turnover(&self) -> Turnover {
        std::mem::take(&mut lock(&self.written).turnover)
    }

    /// It must follow a checkpoint.
    pub fn drop_unpublished(&self) -> Result<(), Failure> {
        /// Bounds a write to some megabytes, however many messages were left unpublished.
        const PAGES_PER_WRITE: usize = 256;

        self.change(|written| {
            let unfinished = written
                .pages
                .iter()
                .filter(|(_, page)| page.held != page.published);
            let unfinished = Vec::from_iter(unfinished.map(|(&id, page)| (id, page.published)));
            for chunk in unfinished.chunks(PAGES_PER_WRITE) {
                let mut edits = Edits::default();
                for &(id, published) in chunk {
                    edits.keep_only(&written.pages, id, published);
                }
                written.write(edits, &self.database)?;
            }
            Ok(())
        })
    }

    /// What a start would find.
    pub fn recovered(&self) -> Result<Recovered, Failure> {
        let (written, edits) = (lock(&self.written), self.edits().clone());
        let mut records = Vec::<Record>::new();
        database::scan(&self.database, key::RECORD_PREFIX, |key, value| {
            if !edits.records.contains_key(key) {
                records.push(record::decode(key, value)?);
            }
            Ok(())
        })?;
        for (key, value) in &edits.records {
            records.extend(
                value
                    .as_ref()
                    .map(|value| record::decode(key, value))
                    .transpose()?,
            );
        }
        let mut pages = written.pages.clone();
        edits.write_pages(&mut pages, &self.database, &mut WriteBatch::default())?;
        let summaries = pages.iter().map(|(&id, page)| page.summary(id));
        Ok(Recovered {
            position: written.position,
            records,
            pages: summaries
                .filter(|page| !page.published.is_empty())
                .collect(),
        })
    }

    fn change<T>(
        &self,
        change: impl FnOnce(&mut Written) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut written = lock(&self.written);
        if written.is_spoilt {
            return Err(Failure::File(std::io::Error::other(
                "an earlier write failed",
            )));
        }
        // Set first, so that a panic leaves it set.
        written.is_spoilt = true;
        change(&mut written).inspect(|_| written.is_spoilt = false)
    }
}

impl Written {
    fn write(&mut self, mut edits: Edits, database: &DB) -> Result<(), Failure> {
        const PAGES_AND_RECORDS_BYTES: usize = 16 << 10;

        // A batch that outgrows its buffer is copied.
        let mut batch =
            WriteBatch::with_capacity_bytes(edits.message_bytes() + PAGES_AND_RECORDS_BYTES);
        for (key, value) in std::mem::take(&mut edits.records) {
            match value {
                Some(value) => {
                    batch.put(&key, value);
                    self.record_keys.insert(key);
                }
                None if self.record_keys.remove(&key) => batch.delete(key),
                None => {}
            }
        }
        let Turnover { added, freed } = edits.write_pages(&mut self.pages, database, &mut batch)?;
        self.turnover.added += added;
        self.turnover.freed += freed;
        put_checkpoint(&mut batch, self.stamp, self.position);
        self.chain.extend(&mut batch, self.position);
        database::write_synced(database, batch)
    }
}

/// The stamp never changes. It is written again so that a salvage finds it wherever it finds a position.
pub fn put_checkpoint(batch: &mut WriteBatch, stamp: Stamp, position: StreamPosition) {
    batch.put(key::JOURNAL_STAMP, u64::from(stamp.0).to_be_bytes());
    batch.put(key::POSITION, position.0.to_be_bytes());
}

pub fn read_checkpoint(database: &DB) -> Result<(Stamp, StreamPosition), Failure> {
    let stamp = database::read_number(database, key::JOURNAL_STAMP, "journal's stamp")?;
    let position = database::read_number(database, key::POSITION, "stream position")?;
    Ok((Stamp(stamp as u32), StreamPosition(position)))
}

fn read_pages(database: &DB) -> Result<Pages, Failure> {
    let mut pages = Pages::new();
    database::scan(database, key::PAGE_PREFIX, |key, value| {
        let id = PageId::from_key(key)
            .ok_or_else(|| Failure::Damaged("a page's key has the wrong length".into()))?;
        pages.insert(id, Page::decode(value)?);
        Ok(())
    })?;
    Ok(pages)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
