use std::{fmt, sync::Arc};

use ferrymq_commit_stream::{Change, Commit, StreamPosition, Writer};
use ferrymq_proto::Error;
use rocksdb::{DB, WriteBatch};
use rustc_hash::FxHashSet;

use crate::{
    chain::Chain,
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

/// A batch holds a copy of each body in it, though in memory many messages may share one body.
const BATCH_BYTES: usize = 32 << 20;

/// Makes commits durable. Its calls block, so it belongs on a thread of its own.
pub struct StoreWriter {
    database: Arc<DB>,
    witness: Witness,
    chain: Chain,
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
        (witness, chain): (Witness, Chain),
        reserve: Reserve,
        position: StreamPosition,
        pages: Pages,
    ) -> Self {
        let live_bytes = pages.values().map(|page| page.run_bytes).sum();
        Self {
            reclaimer: Reclaimer::new(database.clone(), live_bytes),
            database,
            witness,
            chain,
            reserve,
            position,
            pages,
            packer: Packer::default(),
            failed: None,
        }
    }

    fn write_commits(&mut self, commits: &[Commit]) -> Result<(), Failure> {
        let mut position = self.position;
        for commit in commits {
            if commit.position != position.next() {
                return Err(Failure::Misuse(format!(
                    "commit {} came after commit {}",
                    commit.position.0, position.0
                )));
            }
            position = commit.position;
        }
        let changes = commits.iter().flat_map(|commit| &commit.changes);
        if likely_bytes(changes.clone()) <= BATCH_BYTES {
            return self.write_batch(changes, position);
        }

        // A message that is only stored counts for nothing after a crash, so it can go ahead.
        let (ahead, rest) = split_off_stored(changes);
        let mut ahead = ahead.as_slice();
        while !ahead.is_empty() {
            let mut bytes = 0;
            let full = ahead.iter().position(|change| {
                bytes += likely_bytes([*change]);
                bytes >= BATCH_BYTES
            });
            let (chunk, later) = ahead.split_at(full.map_or(ahead.len(), |last| last + 1));
            self.write_batch(chunk.iter().copied(), self.position)?;
            ahead = later;
        }
        self.write_batch(rest.into_iter(), position)
    }

    fn write_batch<'a>(
        &mut self,
        changes: impl Iterator<Item = &'a Change> + Clone,
        position: StreamPosition,
    ) -> Result<(), Failure> {
        const PAGES_AND_POSITION_BYTES: usize = 2048;
        let mut batch = WriteBatch::with_capacity_bytes(
            likely_bytes(changes.clone()) + PAGES_AND_POSITION_BYTES,
        );
        let mut edits = Edits::new(&mut self.pages);
        for change in changes {
            apply(change, &mut edits, &mut batch)?;
        }
        let turnover = edits.finish(&self.database, &mut self.packer, &mut batch)?;
        self.position = position;
        batch.put(key::POSITION, position.0.to_be_bytes());
        self.chain.extend(&mut batch, position);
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
        self.write_commits(commits)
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
fn likely_bytes<'a>(changes: impl IntoIterator<Item = &'a Change>) -> usize {
    let bytes = changes.into_iter().map(|change| match change {
        Change::MessageStored { entry, .. } => entry.message.body.len() + 192,
        Change::RecordSet(_) => 192,
        _ => 0,
    });
    bytes.sum()
}

/// The messages that can be stored before the other changes, and those others in their order.
fn split_off_stored<'a>(
    changes: impl Iterator<Item = &'a Change>,
) -> (Vec<&'a Change>, Vec<&'a Change>) {
    let (mut emptied, mut vacated) = (FxHashSet::default(), FxHashSet::default());
    changes.partition(|change| {
        match **change {
            Change::MessageStored { queue, place, .. } => {
                return !emptied.contains(&queue) && !vacated.contains(&(queue, place));
            }
            Change::MessageRemoved { queue, place } => vacated.insert((queue, place)),
            Change::QueueEmptied { queue } => emptied.insert(queue),
            _ => false,
        };
        false
    })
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
