use std::sync::Arc;

use ferrymq_proto::v1::{self, Input};
use futures_util::future::BoxFuture;

use crate::{
    Destination, Queue, Result,
    handle::Handle,
    session::{Marks, Session},
};

/// A call to [`Connection::open`](crate::Connection::open). Name at least one use, and await it.
///
/// Opening a model queue makes a new queue, which [`Queue::resolved`] names.
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Open<'a> {
    session: &'a Arc<Session>,
    destination: String,
    open: v1::Open,
    marks: Marks,
}

/// What a handle's puts may do about [context](crate::Context).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ContextAccess {
    /// Pass on a saved identity.
    PassIdentity,
    /// Pass on a saved identity, with or without its origin.
    PassAll,
    /// Set the identity, or pass it on.
    SetIdentity,
    /// Anything.
    SetAll,
}

/// When one of a cluster queue's instances is chosen. All segments of a message go to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bind {
    /// Once, so the handle's messages keep their order, and wait for that instance if it is away.
    Open,
    /// For each message. Those that wait for an instance that has failed go to another.
    NotFixed,
    /// The same, for each group.
    Group,
}

impl<'a> Open<'a> {
    /// For puts.
    pub fn for_output(mut self) -> Self {
        self.open.output = true;
        self
    }

    /// For gets, shared or exclusive as the queue's DEFSOPT says.
    pub fn for_input(mut self) -> Self {
        self.open.set_input(Input::QueueDefault);
        self
    }

    /// For gets, alongside other handles.
    pub fn for_shared_input(mut self) -> Self {
        self.open.set_input(Input::Shared);
        self
    }

    /// For gets by this handle alone. It fails with 2042 `OBJECT_IN_USE` if another has input.
    pub fn for_exclusive_input(mut self) -> Self {
        self.open.set_input(Input::Exclusive);
        self
    }

    /// For browsing.
    pub fn for_browse(mut self) -> Self {
        self.open.browse = true;
        self
    }

    /// For [`Queue::inquire`].
    pub fn for_inquire(mut self) -> Self {
        self.open.inquire = true;
        self
    }

    /// For [`Queue::set`].
    pub fn for_set(mut self) -> Self {
        self.open.set = true;
        self
    }

    /// Names the queue that opening a model makes. A final `*`, after at most 32 characters, becomes
    /// 16 unique hex digits. The default is `AMQ.*`.
    pub fn dynamic_name(mut self, pattern: impl Into<String>) -> Self {
        self.open.dynamic_queue_name = pattern.into();
        self
    }

    /// With input: keeps the context of the last message that a get removed, for puts to pass on.
    pub fn save_context(mut self) -> Self {
        self.open.save_context = true;
        self
    }

    /// With output: lets puts pass or set context. It may be called more than once.
    pub fn allow_context(mut self, access: ContextAccess) -> Self {
        self.open.push_allow_context(access.to_wire());
        self
    }

    /// With output, for a cluster queue. By default its DEFBIND decides.
    pub fn bind(mut self, bind: Bind) -> Self {
        self.open.set_bind(bind.to_wire());
        self
    }

    /// Whether to fail with 2161 `Q_MGR_QUIESCING` while the queue manager is ending. By default
    /// it does not.
    pub fn fail_if_quiescing(mut self, fail: bool) -> Self {
        self.marks.fail_if_quiescing = fail;
        self
    }

    pub(crate) fn new(session: &'a Arc<Session>, destination: String) -> Self {
        Self {
            session,
            destination,
            open: v1::Open::default(),
            marks: Marks::default(),
        }
    }

    async fn run(mut self) -> Result<Queue> {
        let named: Destination = self.destination.parse()?;
        self.open.destination = Some(named.to_wire());
        let opened = Handle::open(self.session, self.open, self.marks).await?;
        Queue::new(opened.handle, named, &opened.details)
    }
}

impl<'a> IntoFuture for Open<'a> {
    type Output = Result<Queue>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl ContextAccess {
    pub(crate) fn to_wire(self) -> v1::Context {
        match self {
            Self::PassIdentity => v1::Context::PassIdentity,
            Self::PassAll => v1::Context::PassAll,
            Self::SetIdentity => v1::Context::SetIdentity,
            Self::SetAll => v1::Context::SetAll,
        }
    }
}

impl Bind {
    pub(crate) fn to_wire(self) -> v1::Bind {
        match self {
            Self::Open => v1::Bind::Open,
            Self::NotFixed => v1::Bind::NotFixed,
            Self::Group => v1::Bind::Group,
        }
    }
}
