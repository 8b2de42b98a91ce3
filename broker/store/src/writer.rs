use std::{fmt, sync::Arc};

use ferrymq_commit_stream::{Change, Commit, StreamPosition, Writer};
use ferrymq_proto::Error;
use rocksdb::{DB, WriteBatch};

use crate::{
    database,
    edit::{Edits, Pages},
    failure::Failure,
    key,
    reclaim::Reclaimer,
    record,
    reserve::Reserve,
    run::Packer,
    witness::Witness,
};

/// Makes commits durable. Its calls block, so it belongs on a thread of its own.
pub struct StoreWriter {
    database: Arc<DB>,
    witness: Witness,
    reserve: Reserve,
    reclaimer: Reclaimer,
    position: StreamPosition,
    pages: Pages,
    packer: Packer,
    /// After a failed write, `pages` no longer describes the database.
    failed: Option<Error>,
}

impl StoreWriter {
    /// Returns the error for puts while the disk is nearly full, and starts to reclaim the space
    /// of removed messages when that is worthwhile. Call it after each write, and once a second
    /// when idle; most calls do no I/O.
    pub fn check_space(&mut self) -> Option<Error> {
        let refusal = self.reserve.check();
        self.reclaimer.check(refusal.is_some());
        refusal
    }

    pub(crate) fn new(
        database: Arc<DB>,
        witness: Witness,
        reserve: Reserve,
        position: StreamPosition,
        pages: Pages,
    ) -> Self {
        let live_bytes = pages.values().map(|page| page.run_bytes).sum();
        Self {
            reclaimer: Reclaimer::new(database.clone(), live_bytes),
            database,
            witness,
            reserve,
            position,
            pages,
            packer: Packer::default(),
            failed: None,
        }
    }

    fn write_batch(&mut self, commits: &[Commit]) -> Result<(), Failure> {
        let mut batch = WriteBatch::with_capacity_bytes(likely_bytes(commits));
        let mut edits = Edits::new(&mut self.pages);
        for commit in commits {
            if commit.position != self.position.next() {
                return Err(Failure::Misuse(format!(
                    "commit {} came after commit {}",
                    commit.position.0, self.position.0
                )));
            }
            self.position = commit.position;
            for change in &commit.changes {
                apply(change, &mut edits, &mut batch)?;
            }
        }
        let turnover = edits.finish(&self.database, &mut self.packer, &mut batch)?;
        batch.put(key::POSITION, self.position.0.to_be_bytes());
        self.reserve.count_written(batch.size_in_bytes() as u64);
        self.reclaimer.count(turnover);
        database::write_synced(&self.database, batch)
    }
}

impl Writer for StoreWriter {
    fn write(&mut self, commits: &[Commit]) -> Result<(), Error> {
        if let Some(error) = &self.failed {
            return Err(error.clone());
        }
        if commits.is_empty() {
            return Ok(());
        }
        self.write_batch(commits)
            .map_err(|failure| failure.at(self.database.path()))
            .and_then(|()| self.witness.record(self.position))
            .inspect_err(|error| self.failed = Some(error.clone()))
    }
}

impl fmt::Debug for StoreWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreWriter")
            .field("path", &self.database.path())
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}

/// A batch that outgrows its buffer is copied.
fn likely_bytes(commits: &[Commit]) -> usize {
    let changes = commits.iter().flat_map(|commit| &commit.changes);
    let bytes = changes.map(|change| match change {
        Change::MessageStored { entry, .. } => entry.message.body.len() + 192,
        Change::RecordSet(_) => 192,
        _ => 0,
    });
    bytes.sum::<usize>() + 2048
}

fn apply<'a>(
    change: &'a Change,
    edits: &mut Edits<'a>,
    batch: &mut WriteBatch,
) -> Result<(), Failure> {
    match *change {
        Change::MessageStored {
            queue,
            place,
            ref entry,
        } => edits.page_of(queue, place).store(place.slot(), entry)?,
        Change::MessagePublished { queue, place } => {
            edits.page_of(queue, place).publish(place.slot())?;
        }
        Change::MessageRemoved { queue, place } => {
            edits.page_of(queue, place).remove(place.slot())?;
        }
        Change::MessageBackedOut {
            queue,
            place,
            count,
        } => edits.page_of(queue, place).back_out(place.slot(), count)?,
        Change::QueueEmptied { queue } => edits.empty_queue(queue),
        Change::RecordSet(ref set) => batch.put(record::key(&set.key()), record::encode(set)),
        Change::RecordDeleted(ref key) => batch.delete(record::key(key)),
    }
    Ok(())
}
