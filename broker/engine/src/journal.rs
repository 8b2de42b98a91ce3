//! The engine's end of the commit stream.

use ferrymq_commit_stream::{Change, Commit, Record, RecordKey, StreamPosition};

/// What an output waits for when it depends on no commit.
pub const AT_ONCE: StreamPosition = StreamPosition(0);

pub struct Journal {
    /// The last commit handed to the driver.
    submitted: StreamPosition,
    pending: Vec<Change>,
}

impl Journal {
    pub fn new(recovered: StreamPosition) -> Self {
        Self {
            submitted: recovered,
            pending: Vec::new(),
        }
    }

    /// Returns the commit that will hold it.
    pub fn push(&mut self, change: Change) -> StreamPosition {
        self.pending.push(change);
        self.open_commit()
    }

    pub fn set(&mut self, record: Record) -> StreamPosition {
        self.push(Change::RecordSet(Box::new(record)))
    }

    pub fn delete(&mut self, key: RecordKey) -> StreamPosition {
        self.push(Change::RecordDeleted(key))
    }

    /// The commit that covers every change so far.
    pub fn position(&self) -> StreamPosition {
        if self.pending.is_empty() {
            self.submitted
        } else {
            self.submitted.next()
        }
    }

    /// The commit that the next change will be part of.
    pub fn open_commit(&self) -> StreamPosition {
        self.submitted.next()
    }

    /// What must be waited for, given what `pending_changes` was before some work.
    pub fn position_if_changed(&self, before: usize) -> StreamPosition {
        if self.pending.len() > before {
            self.open_commit()
        } else {
            AT_ONCE
        }
    }

    pub fn pending_changes(&self) -> usize {
        self.pending.len()
    }

    pub fn take(&mut self) -> Option<Commit> {
        if self.pending.is_empty() {
            return None;
        }
        self.submitted = self.submitted.next();
        let room = Vec::with_capacity(self.pending.len());
        Some(Commit {
            position: self.submitted,
            changes: std::mem::replace(&mut self.pending, room),
        })
    }
}
