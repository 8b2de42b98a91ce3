use std::marker::PhantomData;

use ferrymq_proto::{MAX_BODY_BYTES, MAX_FRAME_BYTES, v1};
use futures_util::future::BoxFuture;

use crate::{
    Accepted, Error, ListError, Message, Overrides, PutReceipt, Queue, Reason, Result,
    session::{Marks, Session},
};

/// A put, to one queue or (failing with a [`ListError`]) to a distribution list. Await it, or make
/// it [`pipelined`](Self::pipelined).
///
/// If an awaited put fails, the connection carries on. Only puts and commits that were already on
/// their way behind it fail too, untried, with 5001 `EARLIER_PUT_FAILED`.
///
/// A put whose future is dropped may still take effect.
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Put<'a, E = Error> {
    session: &'a Session,
    /// The handle, or what to open, or why the put cannot be sent.
    to: Result<To>,
    message: Message,
    syncpoint: bool,
    logical_order: bool,
    new_correl_id: bool,
    context: v1::Context,
    context_handle: u32,
    overrides: Vec<v1::Overrides>,
    on_behalf_of: String,
    marks: Marks,
    error: PhantomData<fn() -> E>,
}

/// Where a put's identity and origin context come from. All but the first two need
/// [`Open::allow_context`](crate::Open::allow_context).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub enum Context<'a> {
    /// The queue manager sets both.
    #[default]
    Default,
    /// Both are emptied.
    None,
    /// The identity of the last message got from this queue, which was opened to
    /// [`save_context`](crate::Open::save_context).
    PassIdentity(&'a Queue),
    /// That message's identity and origin.
    PassAll(&'a Queue),
    /// The identity in the message's descriptor.
    SetIdentity,
    /// The identity and origin in the message's descriptor.
    SetAll,
}

#[derive(Debug)]
pub(crate) enum To {
    Handle(u32),
    Once(Box<v1::Open>),
}

impl<'a, E: From<ListError>> Put<'a, E> {
    /// Makes it part of the unit of work: nobody can get the message, and it is not durable, until
    /// [`Connection::commit`](crate::Connection::commit).
    pub fn syncpoint(mut self) -> Self {
        self.syncpoint = true;
        self
    }

    /// Has the handle number groups and segments, going by the message's flags.
    pub fn logical_order(mut self) -> Self {
        self.logical_order = true;
        self
    }

    /// Has the queue manager generate the correlation id.
    pub fn new_correl_id(mut self) -> Self {
        self.new_correl_id = true;
        self
    }

    /// Says where the identity and origin context come from.
    pub fn context(mut self, context: Context<'_>) -> Self {
        let (option, source) = match context {
            Context::Default => (v1::Context::Unspecified, None),
            Context::None => (v1::Context::None, None),
            Context::PassIdentity(source) => (v1::Context::PassIdentity, Some(source)),
            Context::PassAll(source) => (v1::Context::PassAll, Some(source)),
            Context::SetIdentity => (v1::Context::SetIdentity, None),
            Context::SetAll => (v1::Context::SetAll, None),
        };
        // On this connection, another's handle number would name some other queue.
        if source.is_some_and(|source| !std::ptr::eq(self.session, &*source.handle.session)) {
            let cause = "the queue that saved the context is open on another connection";
            self.to = Err(Error::new(Reason::CONTEXT_HANDLE_ERROR, cause));
        }
        self.context = option;
        self.context_handle = source.map_or(0, |source| source.handle.id);
        self
    }

    /// For replaying a dead letter: whoever sent `original` must be allowed to make this put too.
    pub fn on_behalf_of(mut self, original: &Message) -> Self {
        self.on_behalf_of = original
            .descriptor
            .authority
            .as_deref()
            .unwrap_or_default()
            .to_owned();
        self
    }

    /// Whether to fail with 2161 `Q_MGR_QUIESCING` while the queue manager is ending. By default
    /// it does not.
    pub fn fail_if_quiescing(mut self, fail: bool) -> Self {
        self.marks.fail_if_quiescing = fail;
        self
    }

    /// Numbers a [named client's](crate::ConnectOptions::client_name) put outside syncpoint. The
    /// number must be above every earlier one, and is stored in the same write as the message.
    pub fn operation(mut self, number: u64) -> Self {
        self.marks.operation = number;
        self
    }

    /// Sends the put without waiting for its outcome, so that many share one write to disk. It waits
    /// only while the connection has [too much in flight](crate::ConnectOptions::in_flight_bytes).
    /// An error here means that nothing was sent.
    ///
    /// Once a pipelined put has failed, every later put and commit on the connection fails with
    /// 5001 `EARLIER_PUT_FAILED`, until [`resume`](crate::Connection::resume) or
    /// [`backout`](crate::Connection::backout). So what took effect is always a prefix of what was
    /// sent, and sending again from the first failure keeps the order.
    ///
    /// ```no_run
    /// # use ferrymq_client::{Message, Queue};
    /// # async fn example(orders: Queue) -> ferrymq_client::Result<()> {
    /// let mut receipts = Vec::new();
    /// for n in 0..1000 {
    ///     receipts.push(orders.put(Message::new(format!("order {n}"))).pipelined().await?);
    /// }
    /// for receipt in receipts {
    ///     receipt.await?;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn pipelined(self) -> Result<PutReceipt<E>> {
        self.send(true).await
    }

    pub(crate) fn new(session: &'a Session, to: Result<To>, message: Message) -> Self {
        Self {
            session,
            to,
            message,
            syncpoint: false,
            logical_order: false,
            new_correl_id: false,
            context: v1::Context::Unspecified,
            context_handle: 0,
            overrides: Vec::new(),
            on_behalf_of: String::new(),
            marks: Marks::default(),
            error: PhantomData,
        }
    }

    async fn send(mut self, pipelined: bool) -> Result<PutReceipt<E>> {
        self.message.transit = None;
        let (handle, once) = match self.to? {
            To::Handle(handle) => (handle, None),
            To::Once(open) => (0, Some(open)),
        };
        let listed = once.as_ref().map_or(0, |open| open.distribution_list.len());
        let bytes = sendable_bytes(&self.message, listed + self.overrides.len())?;
        let room = self.session.take_room(bytes).await;
        let put = v1::Put {
            handle,
            message: Some(self.message.into()),
            syncpoint: self.syncpoint,
            once,
            logical_order: self.logical_order,
            new_correl_id: self.new_correl_id,
            context: self.context.into(),
            context_handle: self.context_handle,
            overrides: self.overrides,
            on_behalf_of: self.on_behalf_of,
        };
        let answer = self
            .session
            .state()
            .put(put, self.marks, bytes, room, pipelined)?;
        Ok(PutReceipt(answer, PhantomData))
    }
}

impl Put<'_, ListError> {
    /// Descriptor fields that differ by destination: one for each, in the list's order.
    pub fn overrides(mut self, overrides: impl IntoIterator<Item = Overrides>) -> Self {
        self.overrides = overrides.into_iter().map(|each| each.to_wire()).collect();
        self
    }
}

impl<'a, E: From<ListError> + 'a> IntoFuture for Put<'a, E> {
    type Output = Result<Accepted, E>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.send(false).await.map_err(ListError::from)?.await })
    }
}

/// What a put counts for, with its records for destinations. Sending one that is too long would end
/// the whole stream.
pub(crate) fn sendable_bytes(message: &Message, records: usize) -> Result<usize> {
    const RECORD_BYTES: usize = 128;
    let bytes = message.footprint() + records * RECORD_BYTES;
    if message.body.len() > MAX_BODY_BYTES || bytes > MAX_FRAME_BYTES {
        let cause = format!("a message of {bytes} bytes is more than a connection can carry");
        return Err(Error::new(Reason::DATA_LENGTH_ERROR, cause));
    }
    Ok(bytes)
}
