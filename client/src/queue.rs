use std::fmt::Display;

use ferrymq_proto::v1::{self, GetMode, request::Verb};

use crate::{
    Destination, Error, Get, Message, Put, QueueName, Result,
    handle::Handle,
    put::To,
    receipt::succeeded,
    session::{GetKind, State},
};

/// An open queue. Dropping it closes it; neither that nor [`close`](Self::close) commits.
#[derive(Debug)]
pub struct Queue {
    pub(crate) handle: Handle,
    resolved: Destination,
    local_queue: Option<QueueName>,
    is_new: bool,
    max_message_length: usize,
    backout_threshold: u32,
    backout_queue: Option<QueueName>,
}

/// What [`Queue::close_with`] does to a dynamic queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deletion {
    /// Nothing, except that a temporary queue always goes with the handle that made it.
    #[default]
    Keep,
    /// Deletes it, or fails with 2055 `Q_NOT_EMPTY`.
    IfEmpty,
    /// Deletes it with its messages.
    Purge,
}

/// The outcome of [`Queue::close_with`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Closed {
    /// That a group (2241) or a segmented message (2242) was left unfinished.
    pub warning: Option<Error>,
    /// The messages, almost always none, that [cancelled gets](Get#cancelling) took from the queue
    /// and no later get returned.
    pub messages: Vec<Message>,
}

impl Queue {
    /// Puts a message. One made by [`Message::new`] is persistent, and is on disk when this returns.
    pub fn put(&self, message: Message) -> Put<'_> {
        Put::new(
            &self.handle.session,
            Ok(To::Handle(self.handle.id)),
            message,
        )
    }

    /// Removes the first message, by priority and then by age.
    pub fn get(&self) -> Get<'_> {
        Get::new(self, GetMode::Unspecified)
    }

    /// Returns a copy of the first message, and sets this handle's cursor on it.
    pub fn browse_first(&self) -> Get<'_> {
        Get::new(self, GetMode::BrowseFirst)
    }

    /// Returns a copy of the message after the cursor, or of the first if there is no cursor yet.
    pub fn browse_next(&self) -> Get<'_> {
        Get::new(self, GetMode::BrowseNext)
    }

    /// Returns a copy of the message last browsed, or fails with 2034 `NO_MSG_UNDER_CURSOR`. It
    /// matches on nothing, and never waits.
    pub fn browse_under_cursor(&self) -> Get<'_> {
        Get::new(self, GetMode::BrowseUnderCursor)
    }

    /// Removes the message last browsed. The queue must be open for both browsing and input.
    pub fn get_under_cursor(&self) -> Get<'_> {
        Get::new(self, GetMode::RemoveUnderCursor)
    }

    /// Releases the message that a browse [locked](Get::lock). If there is none, it gives the
    /// warning 2209 `NO_MSG_LOCKED`.
    pub async fn unlock(&self) -> Result<Option<Error>> {
        let handle = self.handle.id;
        succeeded(self.handle.ask(Verb::Unlock(v1::Unlock { handle }))).await
    }

    /// For a trigger monitor, on the initiation queue that it has open for input: the program
    /// started for `queue` has ended, and `failure` says how if it failed. If it left messages
    /// behind, the queue is triggered again, with back-off.
    pub async fn trigger_ended(&self, queue: impl Display, failure: Option<&str>) -> Result<()> {
        let ended = v1::TriggerEnded {
            handle: self.handle.id,
            queue: queue.to_string(),
            failure: failure.unwrap_or_default().to_owned(),
        };
        succeeded(self.handle.ask(Verb::TriggerEnded(ended)))
            .await
            .map(drop)
    }

    /// What the name resolved to: the queue and queue manager behind an alias or a remote
    /// definition, or the new queue that a model made.
    pub fn resolved(&self) -> &Destination {
        &self.resolved
    }

    /// The local queue that it leads to, which for a remote queue is its transmission queue.
    pub fn local_queue(&self) -> Option<&QueueName> {
        self.local_queue.as_ref()
    }

    /// Whether a model was opened, and so made this queue.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// The longest message that could be put without being split, when the queue was opened.
    pub fn max_message_length(&self) -> usize {
        self.max_message_length
    }

    /// The resolved queue's BOTHRESH, when it was opened.
    pub fn backout_threshold(&self) -> u32 {
        self.backout_threshold
    }

    /// The resolved queue's BOQNAME, when it was opened.
    pub fn backout_queue(&self) -> Option<&QueueName> {
        self.backout_queue.as_ref()
    }

    /// Closes it. Returns the messages, almost always none, that [cancelled gets](Get#cancelling)
    /// took from the queue and no later get returned.
    pub async fn close(mut self) -> Result<Vec<Message>> {
        Ok(self.close_with(Deletion::Keep).await?.messages)
    }

    /// Closes it, and may delete a dynamic queue. If the deletion is refused, the queue stays open.
    /// Otherwise every later call fails with 2019 `HOBJ_ERROR`.
    pub async fn close_with(&mut self, deletion: Deletion) -> Result<Closed> {
        let handle = self.handle.id;
        let settled = self.handle.session.until(|state| {
            (state.gets.settled(Some(handle)) && !state.is_backing_out()).then_some(())
        });
        // If the connection broke, the close below says so.
        drop(settled.await);
        let deletion = match deletion {
            Deletion::Keep => return self.close_and_keep().await,
            Deletion::IfEmpty => v1::Deletion::IfEmpty.into(),
            Deletion::Purge => v1::Deletion::Purge.into(),
        };
        let warning =
            succeeded(self.handle.ask(Verb::Close(v1::Close { handle, deletion }))).await?;
        self.handle.closed = true;
        let mut state = self.handle.state();
        let messages = take_kept(&mut state, handle);
        state.forget_handle(handle);
        Ok(Closed { warning, messages })
    }

    pub(crate) fn new(handle: Handle, named: Destination, opened: &v1::Opened) -> Result<Self> {
        let resolved = opened.resolved.as_ref().map(Destination::from_wire);
        Ok(Self {
            handle,
            resolved: resolved.transpose()?.unwrap_or(named),
            local_queue: opened.local_queue.parse().ok(),
            is_new: opened.created,
            max_message_length: opened.max_message_length as usize,
            backout_threshold: opened.backout_threshold,
            backout_queue: opened.backout_queue.parse().ok(),
        })
    }

    async fn close_and_keep(&mut self) -> Result<Closed> {
        self.handle.closed = true;
        let (messages, answer) = {
            let mut state = self.handle.state();
            (
                take_kept(&mut state, self.handle.id),
                state.close(self.handle.id),
            )
        };
        // These exist nowhere else, so neither a failure nor a cancellation may come between.
        let warning = match messages.is_empty() {
            true => succeeded(answer).await?,
            false => None,
        };
        Ok(Closed { warning, messages })
    }
}

fn take_kept(state: &mut State, handle: u32) -> Vec<Message> {
    let removed = |kind, _, _: &Message| kind != GetKind::Browse;
    let kept = std::iter::from_fn(|| state.gets.take_kept(handle, removed));
    kept.map(|got| got.message).collect()
}
