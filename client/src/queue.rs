use std::{future::poll_fn, sync::Arc};

use ferrymq_proto::v1::{self, GetMode, Input};
use futures_util::future::BoxFuture;

use crate::{
    Destination, Get, Message, Put, Result,
    receipt::{answered, poll_answer},
    session::{Answer, GetKind, Session},
};

/// An open queue. Dropping it closes it; neither that nor [`close`](Self::close) commits.
#[derive(Debug)]
pub struct Queue {
    pub(crate) session: Arc<Session>,
    pub(crate) handle: u32,
    resolved: Destination,
    closed: bool,
}

/// A call to [`Connection::open`](crate::Connection::open). Name at least one use, and await it.
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Open<'a> {
    session: &'a Arc<Session>,
    destination: String,
    input: Input,
    browse: bool,
    output: bool,
}

impl Queue {
    /// Puts a message. One made by [`Message::new`] is persistent, and is on disk when this returns.
    pub fn put(&self, message: Message) -> Put<'_> {
        Put::new(self, message)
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

    /// What the name resolved to, such as the queue and queue manager behind a remote definition.
    pub fn resolved(&self) -> &Destination {
        &self.resolved
    }

    /// Closes it. Returns the messages, almost always none, that [cancelled gets](Get#cancelling)
    /// took from the queue and no later get returned.
    pub async fn close(mut self) -> Result<Vec<Message>> {
        let handle = self.handle;
        let settled = self.session.until(|state| {
            (state.gets.settled(Some(handle)) && !state.is_backing_out()).then_some(())
        });
        // If the connection broke, the close below says so.
        drop(settled.await);
        let (kept, answer) = {
            let mut state = self.session.state();
            let removed = |kind, _: &Message| kind != GetKind::Browse;
            let kept = std::iter::from_fn(|| state.gets.take_kept(handle, removed));
            (kept.collect::<Vec<_>>(), state.close(handle))
        };
        self.closed = true;
        // These exist nowhere else, so neither a failure nor a cancellation may come between.
        if kept.is_empty() {
            answered(answer).await?;
        }
        Ok(kept)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if !self.closed {
            self.session.state().close(self.handle);
        }
    }
}

impl<'a> Open<'a> {
    /// For puts.
    pub fn for_output(mut self) -> Self {
        self.output = true;
        self
    }

    /// For gets, shared or exclusive as the queue's DEFSOPT says.
    pub fn for_input(mut self) -> Self {
        self.input = Input::QueueDefault;
        self
    }

    /// For gets, alongside other handles.
    pub fn for_shared_input(mut self) -> Self {
        self.input = Input::Shared;
        self
    }

    /// For gets by this handle alone. It fails with 2042 `OBJECT_IN_USE` if another has input.
    pub fn for_exclusive_input(mut self) -> Self {
        self.input = Input::Exclusive;
        self
    }

    /// For browsing.
    pub fn for_browse(mut self) -> Self {
        self.browse = true;
        self
    }

    pub(crate) fn new(session: &'a Arc<Session>, destination: String) -> Self {
        Self {
            session,
            destination,
            input: Input::Unspecified,
            browse: false,
            output: false,
        }
    }

    async fn run(self) -> Result<Queue> {
        let destination: Destination = self.destination.parse()?;
        let answer = self.session.state().open(v1::Open {
            destination: Some(destination.to_wire()),
            input: self.input.into(),
            browse: self.browse,
            output: self.output,
        });
        let mut opening = Opening(self.session, answer);
        let opened = poll_fn(|context| poll_answer(&mut opening.1, context)).await?;
        let mut queue = Queue {
            session: self.session.clone(),
            handle: opened.handle,
            resolved: destination,
            closed: false,
        };
        if let Some(resolved) = &opened.resolved {
            queue.resolved = Destination::from_wire(resolved)?;
        }
        Ok(queue)
    }
}

impl<'a> IntoFuture for Open<'a> {
    type Output = Result<Queue>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

/// Closes a handle that was opened for a caller who has stopped waiting.
struct Opening<'a>(&'a Session, Answer<v1::Opened>);

impl Drop for Opening<'_> {
    fn drop(&mut self) {
        self.1.close();
        if let Ok(Ok(opened)) = self.1.try_recv() {
            self.0.state().close(opened.handle);
        }
    }
}
