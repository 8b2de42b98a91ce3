use std::{
    fmt, io,
    sync::Arc,
    time::{Duration, Instant},
};

use ferrymq_commit_stream::{Change, Commit, StreamPosition, Writer};
use ferrymq_proto::Error;
use rustc_hash::FxHashSet;

use crate::{
    contents::Contents,
    failure::Failure,
    journal::{JOURNAL, Journal},
    reclaim::Reclaimer,
    reserve::{Reserve, Space},
    witness::Witness,
};

/// A checkpoint is due when the messages that the database lacks take this much memory.
const CHECKPOINT_BYTES: usize = 16 << 20;

/// It is also due this long after the first commit that the database lacks, so that disk space comes back.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);

/// While a backlog grows, a write of this much skips the journal, where it would only be written once more.
const BACKLOG_WRITE_BYTES: usize = 256 << 10;

/// A checkpoint holds a copy of each body in it, though in memory many messages may share one body.
const BATCH_BYTES: usize = 32 << 20;

/// Makes commits durable. Its calls block, so it belongs on a thread of its own.
pub struct StoreWriter {
    contents: Arc<Contents>,
    journal: Journal,
    witness: Witness,
    reserve: Reserve,
    reclaimer: Reclaimer,
    position: StreamPosition,
    /// When the journal's lap got its first entry.
    lap_began: Option<Instant>,
    is_backlog_growing: bool,
    failed: Option<Error>,
}

impl StoreWriter {
    /// Returns the error for puts while the disk is nearly full, and starts to reclaim the space
    /// of removed messages when that is worthwhile. Call it after each write, and once a second
    /// when idle; most calls do no I/O.
    pub fn check_space(&mut self) -> Option<Error> {
        let refusal = self.reserve.check();
        self.reclaimer
            .check(refusal.as_ref().map(|_| self.reserve.space().free_bytes));
        refusal
    }

    /// As of the last check.
    pub fn space(&self) -> Space {
        self.reserve.space()
    }

    /// Call it as often as [`Self::check_space`], once the last write's outcome has been passed on.
    pub fn checkpoint_if_due(&mut self) -> Result<(), Error> {
        match self.lap_began {
            Some(began) if began.elapsed() >= CHECKPOINT_INTERVAL => self.checkpoint(),
            Some(_) if self.contents.edits().message_bytes() >= CHECKPOINT_BYTES => {
                self.checkpoint()?;
                self.is_backlog_growing = true;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Brings the database up to date, so that an opening has nothing to replay.
    pub fn checkpoint(&mut self) -> Result<(), Error> {
        self.unless_failed(Self::write_checkpoint)
    }

    /// For when nothing has been written for a while.
    pub fn free_memory(&mut self) {
        self.journal.free_memory();
    }

    pub(crate) fn new(
        contents: Arc<Contents>,
        journal: Journal,
        witness: Witness,
        reserve: Reserve,
    ) -> Self {
        let live_bytes =
            contents.with_pages(|pages| pages.values().map(|page| page.run_bytes).sum());
        contents.take_turnover();
        Self {
            reclaimer: Reclaimer::new(contents.database.clone(), live_bytes),
            position: contents.position(),
            contents,
            journal,
            witness,
            reserve,
            lap_began: None,
            is_backlog_growing: false,
            failed: None,
        }
    }

    fn unless_failed(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.failed.clone().map_or(Ok(()), Err)?;
        work(self).inspect_err(|error| self.failed = Some(error.clone()))
    }

    fn write_commits(&mut self, commits: &[Commit]) -> Result<(), Error> {
        let mut position = self.position;
        for commit in commits {
            if commit.position != position.next() {
                let how = format!(
                    "commit {} came after commit {}",
                    commit.position.0, position.0
                );
                return Err(self.blame(Failure::Misuse(how)));
            }
            position = commit.position;
        }
        let changes = commits.iter().flat_map(|commit| &commit.changes);
        let bytes = likely_bytes(changes.clone());
        let skips_journal = self.is_backlog_growing && bytes >= BACKLOG_WRITE_BYTES;
        if bytes > BATCH_BYTES {
            self.write_in_parts(changes, position)?;
        } else if skips_journal
            || !self
                .journal
                .prepare(changes.clone(), !self.reserve.is_refusing())
        {
            self.apply(changes, position)?;
            self.write_checkpoint()?;
        } else {
            // First, so that a stream that breaks the contract never reaches the disk.
            self.apply(changes, position)?;
            self.append_prepared(position)?;
        }
        self.position = position;
        self.witness.record(position)
    }

    fn append_prepared(&mut self, position: StreamPosition) -> Result<(), Error> {
        match self.journal.append(self.position, position) {
            Ok(growth) => {
                self.reserve.count_written(growth);
                self.lap_began.get_or_insert_with(Instant::now);
                Ok(())
            }
            // The database's log may have room that it took earlier.
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
                ) =>
            {
                self.write_checkpoint()
            }
            Err(error) => {
                Err(Failure::File(error).at(&self.contents.database.path().join(JOURNAL)))
            }
        }
    }

    /// A message that is only stored counts for nothing after a crash, so it can go ahead.
    fn write_in_parts<'a>(
        &mut self,
        changes: impl Iterator<Item = &'a Change>,
        position: StreamPosition,
    ) -> Result<(), Error> {
        let (ahead, rest) = split_off_stored(changes);
        self.write_checkpoint()?;
        for change in ahead {
            if self.apply([change], self.position)? >= BATCH_BYTES {
                self.write_checkpoint()?;
            }
        }
        self.apply(rest, position)?;
        self.write_checkpoint()
    }

    fn apply<'a>(
        &self,
        changes: impl IntoIterator<Item = &'a Change>,
        position: StreamPosition,
    ) -> Result<usize, Error> {
        self.contents
            .apply(changes, position)
            .map_err(|failure| self.blame(failure))
    }

    fn write_checkpoint(&mut self) -> Result<(), Error> {
        self.contents
            .checkpoint()
            .map_err(|failure| self.blame(failure))?;
        self.journal.begin_lap();
        self.lap_began = None;
        let turnover = self.contents.take_turnover();
        self.is_backlog_growing &= turnover.added > 2 * turnover.freed;
        self.reserve.count_written(turnover.added);
        self.reclaimer.count(turnover);
        Ok(())
    }

    fn blame(&self, failure: Failure) -> Error {
        failure.at(self.contents.database.path())
    }
}

impl Writer for StoreWriter {
    fn write(&mut self, commits: &[Commit]) -> Result<(), Error> {
        self.unless_failed(|writer| match commits {
            [] => Ok(()),
            _ => writer.write_commits(commits),
        })
    }
}

impl fmt::Debug for StoreWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreWriter")
            .field("path", &self.contents.database.path())
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}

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
