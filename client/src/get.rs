use std::sync::Arc;
use std::time::Duration;

use ferrymq_proto::v1::{self, GetMode};
use futures_util::future::BoxFuture;

use crate::{
    Error, Id, Message, Queue, Reason, Result,
    selection::{Selection, selection_options},
    session::{Form, GetKind, Marks, Session, State},
};

/// A call to [`Queue::get`], or to one of the browses. Awaiting it gives `None` if no message
/// matches in time. Await [`detailed`](Self::detailed) instead to hear of warnings.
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
/// for its next get that matches and has the same options, or for [`Queue::close`] to return. A kept message that has left
/// the queue for good (it was got outside syncpoint, or committed since) is only in this process's
/// memory. A [`Consumer`](crate::Consumer) has no such window.
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Get<'a> {
    queue: &'a Queue,
    mode: GetMode,
    removal: GetKind,
    wait: Duration,
    selection: Selection,
    lock: bool,
    max_length: Option<u32>,
    accept_truncated: bool,
    fail_if_quiescing: Option<bool>,
    mqi_layout: Option<v1::MqiLayout>,
    probe: bool,
}

/// A message, with all that the queue manager said of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Got {
    /// The message.
    pub message: Message,
    /// The whole body's length, even if it was cut.
    pub length: usize,
    /// Why it was cut, not converted or only partly joined, or that it broke off a group.
    pub warning: Option<Error>,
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
        self.removal = GetKind::RemoveUnderSyncpoint;
        self
    }

    /// As [`syncpoint`](Self::syncpoint), but only if the message is persistent.
    pub fn syncpoint_if_persistent(mut self) -> Self {
        self.removal = GetKind::RemoveUnderSyncpointIfPersistent;
        self
    }

    selection_options!();

    /// Hides the browsed message from other handles, until this one browses again, removes it,
    /// [unlocks](Queue::unlock) it or closes.
    pub fn lock(mut self) -> Self {
        self.lock = true;
        self
    }

    /// Leaves a longer message where it is, with 2080 `TRUNCATED_MSG_FAILED`. That is an error,
    /// except to [`detailed`](Self::detailed), which gives the first bytes and the length.
    pub fn max_length(mut self, bytes: usize) -> Self {
        self.max_length = Some(bytes.try_into().unwrap_or(u32::MAX));
        self.accept_truncated = false;
        self
    }

    /// Takes a longer message all the same, and loses the rest of its body, with the warning 2079
    /// `TRUNCATED_MSG_ACCEPTED`.
    pub fn truncate_to(mut self, bytes: usize) -> Self {
        self = self.max_length(bytes);
        self.accept_truncated = true;
        self
    }

    /// Whether to fail with 2161 `Q_MGR_QUIESCING` while the queue manager is ending. By default a
    /// get that waits does, and one that does not wait does not.
    pub fn fail_if_quiescing(mut self, fail: bool) -> Self {
        self.fail_if_quiescing = Some(fail);
        self
    }

    #[doc(hidden)]
    pub fn laid_out(mut self, layout: v1::MqiLayout) -> Self {
        self.mqi_layout = Some(layout);
        self
    }

    /// Only waits for a message, so it can be cancelled without keeping one.
    #[doc(hidden)]
    pub fn probe(mut self) -> Self {
        self.probe = true;
        self
    }

    /// Makes the get, and gives the message with its whole length and any warning.
    pub async fn detailed(self) -> Result<Option<Got>> {
        let session = &self.queue.handle.session;
        let handle = self.queue.handle.id;
        let kept = session.until(|state| {
            let settled = state.gets.settled(Some(handle)) && !state.is_backing_out();
            settled.then(|| self.take_kept(state))
        });
        if let Some(got) = kept.await? {
            return Ok(Some(got));
        }
        let get = v1::Get {
            handle,
            mode: self.mode.into(),
            syncpoint: self.removal.syncpoint().into(),
            wait_ms: i64::try_from(self.wait.as_nanos().div_ceil(1_000_000)).unwrap_or(-1),
            selection: self.selection.to_wire(),
            lock: self.lock,
            max_length: self.max_length,
            accept_truncated: self.accept_truncated,
            convert: self.selection.conversion(),
            mqi_layout: self.mqi_layout,
            probe: self.probe,
        };
        let marks = Marks {
            fail_if_quiescing: self.fail_if_quiescing.unwrap_or(!self.wait.is_zero()),
            ..Marks::default()
        };
        let id = session.state().get(get, marks, self.kind(), self.form())?;
        let _cancel_if_dropped = Waiting(session, id);
        session.until(|state| state.gets.take_answer(id)).await?
    }

    pub(crate) fn new(queue: &'a Queue, mode: GetMode) -> Self {
        Self {
            queue,
            mode,
            removal: GetKind::Remove,
            wait: Duration::ZERO,
            selection: Selection::default(),
            lock: false,
            max_length: None,
            accept_truncated: false,
            fail_if_quiescing: None,
            mqi_layout: None,
            probe: false,
        }
    }

    fn take_kept(&self, state: &mut State) -> Option<Got> {
        let handle = self.queue.handle.id;
        let browsed = |kind| kind == GetKind::Browse;
        if self.mode == GetMode::BrowseFirst {
            // The cursor starts again, so copies from its old place are of no use.
            while (state.gets.take_kept(handle, |kind, _, _| browsed(kind))).is_some() {}
            return None;
        }
        state.gets.take_kept(handle, |kind, form, message| {
            browsed(kind) == browsed(self.kind())
                && form == self.form()
                && (form.under_cursor || self.selection.matches(message))
        })
    }

    fn kind(&self) -> GetKind {
        match self.mode {
            GetMode::Unspecified | GetMode::RemoveUnderCursor => self.removal,
            GetMode::BrowseFirst | GetMode::BrowseNext | GetMode::BrowseUnderCursor => {
                GetKind::Browse
            }
        }
    }

    fn form(&self) -> Form {
        Form {
            under_cursor: matches!(
                self.mode,
                GetMode::BrowseUnderCursor | GetMode::RemoveUnderCursor
            ),
            lock: self.lock,
            max_length: self.max_length,
            accept_truncated: self.accept_truncated,
            shape: self.selection.shape,
        }
    }
}

impl<'a> IntoFuture for Get<'a> {
    type Output = Result<Option<Message>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.detailed().await?.map(Got::into_message).transpose() })
    }
}

impl Got {
    pub(crate) fn from_wire(got: v1::Got, warning: Option<Error>) -> Result<Self> {
        Ok(Self {
            message: Arc::unwrap_or_clone(got.message.unwrap_or_default().into_message()?),
            length: got.length as usize,
            warning,
        })
    }

    /// Whether it was too long, and so is still on the queue.
    pub(crate) fn was_left(&self) -> bool {
        self.warning.as_ref().map(Error::reason) == Some(Reason::TRUNCATED_MSG_FAILED)
    }

    fn into_message(self) -> Result<Message> {
        let left = self.was_left();
        self.warning.filter(|_| left).map_or(Ok(self.message), Err)
    }
}

/// Abandons the get, unless its answer was taken.
struct Waiting<'a>(&'a Session, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.state().abandon_get(self.1);
    }
}
