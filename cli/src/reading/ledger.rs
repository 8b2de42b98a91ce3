//! What `get` has printed and not yet removed, so that a lost connection repeats nothing.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use ferrymq_client::{Connection, Error, Id, Message, Queue};

use super::Options;

/// A unit is what one commit must remove whole: a message, with `--complete` all its segments, and
/// with `--group` all its group. A piece is one delivery.
#[derive(Default)]
pub struct Ledger {
    /// The pieces printed of a unit whose last piece has yet to come.
    unfinished: Vec<Mark>,
    /// Pieces of finished units, which the next commit removes.
    held: Vec<Mark>,
    /// Pieces of finished units, which a lost connection left on the queue.
    returned: Vec<Mark>,
    /// The number of the last commit known to have taken effect. `None` keeps no record at all.
    last_operation: Option<u64>,
}

/// Recognises a piece. Applications may repeat ids, and puts may share a time, so the body counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub msg_id: Id,
    pub group_id: Id,
    pub msg_seq_number: u32,
    digest: u64,
}

impl Ledger {
    /// For a named client.
    pub fn numbered() -> Self {
        Self {
            last_operation: Some(0),
            ..Self::default()
        }
    }

    pub fn is_numbered(&self) -> bool {
        self.last_operation.is_some()
    }

    pub fn unfinished(&self) -> &[Mark] {
        &self.unfinished
    }

    pub fn record(&mut self, piece: &Message, ends_unit: bool) {
        if self.is_numbered() {
            self.unfinished.push(Mark::of(piece));
        }
        if ends_unit {
            self.held.append(&mut self.unfinished);
        }
    }

    pub async fn commit(&mut self, connection: &Connection) -> Result<(), Error> {
        let operation = self.last_operation.map(|last| last + 1);
        connection.commit_as(operation.unwrap_or(0)).await?;
        self.last_operation = operation;
        self.held.clear();
        Ok(())
    }

    /// Removes the finished units that the last connection did not. Any that cannot be found have
    /// expired, were not persistent, or are with another reader.
    pub async fn settle(
        &mut self,
        connection: &Connection,
        options: &Options,
    ) -> Result<(), Error> {
        let last_operation = Some(connection.last_operation());
        if last_operation <= self.last_operation {
            self.returned.append(&mut self.held);
        }
        self.held.clear();
        self.last_operation = last_operation;
        if self.returned.is_empty() {
            return Ok(());
        }
        // A consumer could not pass over a message that has come to stand before them.
        let open = connection.open(&options.queue).for_input().for_browse();
        let queue = open.await?;
        let mut pieces_by_id = HashMap::new();
        for mark in &self.returned {
            *pieces_by_id.entry(mark.msg_id).or_default() += 1;
        }
        for (id, pieces) in pieces_by_id {
            self.remove(connection, &queue, options, id, pieces).await?;
        }
        self.commit(connection).await?;
        self.returned.clear();
        queue.close().await.map(drop)
    }

    async fn remove(
        &mut self,
        connection: &Connection,
        queue: &Queue,
        options: &Options,
        id: Id,
        mut pieces: usize,
    ) -> Result<(), Error> {
        let mut browse = queue.browse_first();
        while pieces > 0 {
            let Some(piece) = options.as_printed(browse.msg_id(id).lock()).await? else {
                break;
            };
            let mark = Mark::of(&piece);
            if let Some(index) = self.returned.iter().position(|it| *it == mark) {
                let get = queue.get_under_cursor().syncpoint();
                options.as_printed(get).await?;
                self.held.push(self.returned.swap_remove(index));
                pieces -= 1;
            }
            // Each may bring a delivery report into the unit of work.
            if self.held.len() >= (connection.max_uncommitted_messages() / 2).max(1) {
                self.commit(connection).await?;
            }
            browse = queue.browse_next();
        }
        Ok(())
    }
}

impl Mark {
    pub fn of(piece: &Message) -> Self {
        let it = &piece.descriptor;
        let mut hasher = DefaultHasher::new();
        (it.correl_id, it.offset, it.origin.time, it.priority).hash(&mut hasher);
        piece.body.hash(&mut hasher);
        Self {
            msg_id: it.msg_id,
            group_id: it.group_id,
            msg_seq_number: it.msg_seq_number,
            digest: hasher.finish(),
        }
    }
}
