use std::time::Duration;

use ferrymq_proto::v1::{self, GetMode};
use futures_util::future::BoxFuture;

use crate::{
    Id, Message, Queue, Result,
    session::{GetKind, Session, State},
};

/// A call to [`Queue::get`], [`Queue::browse_first`] or [`Queue::browse_next`]. Awaiting it gives
/// `None` if no message matches in time.
///
/// ```no_run
/// # use std::time::Duration;
/// # use ferrymq_client::{Id, Queue};
/// # async fn example(replies: Queue, request_id: Id) -> ferrymq_client::Result<()> {
/// let reply = replies.get().correl_id(request_id).wait(Duration::from_secs(5)).await?;
/// # Ok(())
/// # }
/// ```
///
/// # Cancelling
///
/// Dropping the future cancels the get. If it had already taken a message, the [`Queue`] keeps that
/// for its next get that matches, or for [`Queue::close`] to return. A kept message that has left
/// the queue for good (it was got outside syncpoint, or committed since) is only in this process's
/// memory. A [`Consumer`](crate::Consumer) has no such window.
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Get<'a> {
    queue: &'a Queue,
    mode: GetMode,
    syncpoint: bool,
    wait: Duration,
    selector: Selector,
}

/// Which messages match. [`Id::NONE`] matches anything.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Selector {
    pub msg_id: Id,
    pub correl_id: Id,
}

impl<'a> Get<'a> {
    /// Waits this long for a message. [`Duration::MAX`] waits without limit.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// Makes it part of the unit of work, so that the message comes back unless that is committed.
    /// Otherwise the message is gone before the application sees it. A browse cannot take this.
    pub fn syncpoint(mut self) -> Self {
        self.syncpoint = true;
        self
    }

    /// Matches only this message id.
    pub fn msg_id(mut self, id: Id) -> Self {
        self.selector.msg_id = id;
        self
    }

    /// Matches only this correlation id.
    pub fn correl_id(mut self, id: Id) -> Self {
        self.selector.correl_id = id;
        self
    }

    pub(crate) fn new(queue: &'a Queue, mode: GetMode) -> Self {
        Self {
            queue,
            mode,
            syncpoint: false,
            wait: Duration::ZERO,
            selector: Selector::default(),
        }
    }

    async fn run(self) -> Result<Option<Message>> {
        let session = &self.queue.session;
        let handle = self.queue.handle;
        let kept = session.until(|state| {
            let settled = state.gets.settled(Some(handle)) && !state.is_backing_out();
            settled.then(|| self.take_kept(state))
        });
        if let Some(message) = kept.await? {
            return Ok(Some(message));
        }
        let get = v1::Get {
            handle,
            mode: self.mode.into(),
            syncpoint: self.syncpoint,
            wait_ms: i64::try_from(self.wait.as_nanos().div_ceil(1_000_000)).unwrap_or(-1),
            selector: self.selector.to_wire(),
        };
        let id = session.state().get(get, self.kind())?;
        let _cancel_if_dropped = Waiting(session, id);
        session.until(|state| state.gets.take_answer(id)).await?
    }

    fn take_kept(&self, state: &mut State) -> Option<Message> {
        let handle = self.queue.handle;
        let browsed = |kind| kind == GetKind::Browse;
        if self.mode == GetMode::BrowseFirst {
            // The cursor starts again, so copies from its old place are of no use.
            while (state.gets.take_kept(handle, |kind, _| browsed(kind))).is_some() {}
            return None;
        }
        state.gets.take_kept(handle, |kind, message| {
            browsed(kind) == browsed(self.kind()) && self.selector.matches(message)
        })
    }

    fn kind(&self) -> GetKind {
        match self.mode {
            GetMode::Unspecified if self.syncpoint => GetKind::RemoveUnderSyncpoint,
            GetMode::Unspecified => GetKind::Remove,
            GetMode::BrowseFirst | GetMode::BrowseNext => GetKind::Browse,
        }
    }
}

impl<'a> IntoFuture for Get<'a> {
    type Output = Result<Option<Message>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl Selector {
    pub fn to_wire(self) -> Option<v1::Selector> {
        let selective = !self.msg_id.is_none() || !self.correl_id.is_none();
        selective.then(|| v1::Selector {
            msg_id: self.msg_id.to_wire(),
            correl_id: self.correl_id.to_wire(),
        })
    }

    fn matches(&self, message: &Message) -> bool {
        let fits = |wanted: Id, actual: Id| wanted.is_none() || wanted == actual;
        fits(self.msg_id, message.descriptor.msg_id)
            && fits(self.correl_id, message.descriptor.correl_id)
    }
}

/// Abandons the get, unless its answer was taken.
struct Waiting<'a>(&'a Session, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.state().abandon_get(self.1);
    }
}
