use std::{
    marker::PhantomData,
    pin::Pin,
    task::{Context, Poll},
};

use ferrymq_proto::v1;

use crate::{
    Destination, DestinationResults, Error, Id, ListError, Result, Timestamp,
    session::{Answer, PutAnswer, Replied, broken},
};

/// What the queue manager says of a put that succeeded. For a distribution list, the ids are the
/// first destination's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accepted {
    /// The message's id, which the queue manager generated unless the descriptor had one.
    pub msg_id: Id,
    /// Its correlation id.
    pub correl_id: Id,
    /// Its group, if it has any message flag.
    pub group_id: Id,
    /// Its number in the group.
    pub msg_seq_number: u32,
    /// Where it starts in its logical message.
    pub offset: u32,
    /// The time in its origin context.
    pub put_time: Timestamp,
    /// It went to a transmission queue.
    pub remote: bool,
    /// For [`Connection::put`](crate::Connection::put): what the name resolved to.
    pub resolved: Option<Destination>,
    /// Something to know, such as 2136 `MULTIPLE_REASONS` if some destinations failed.
    pub warning: Option<Error>,
    /// One for each destination of a distribution list. Otherwise empty.
    pub destinations: DestinationResults,
}

/// The outcome of a [pipelined](crate::Put::pipelined) put. Dropping it does not cancel the put.
#[derive(Debug)]
#[must_use = "the put may fail, and only its receipt says why"]
pub struct PutReceipt<E = Error>(pub(crate) PutAnswer, pub(crate) PhantomData<fn() -> E>);

/// The outcome of a commit, which is already on its way. Dropping it does not cancel the commit.
#[derive(Debug)]
#[must_use = "the commit may fail, and is not durable until its receipt says so"]
pub struct CommitReceipt(pub(crate) Answer<()>);

impl Accepted {
    pub(crate) fn from_wire(
        done: &v1::PutDone,
        warning: Option<Error>,
        destinations: DestinationResults,
    ) -> Result<Self> {
        Ok(Self {
            msg_id: Id::from_slice(&done.msg_id)?,
            correl_id: Id::from_slice(&done.correl_id)?,
            group_id: Id::from_slice(&done.group_id)?,
            msg_seq_number: done.msg_seq_number,
            offset: done.offset,
            put_time: Timestamp::from_micros(done.put_time_us),
            remote: done.remote,
            resolved: done
                .resolved
                .as_deref()
                .map(Destination::from_wire)
                .transpose()?,
            warning,
            destinations,
        })
    }
}

impl<E: From<ListError>> Future for PutReceipt<E> {
    type Output = Result<Accepted, E>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        poll_answer(&mut self.0, context).map_err(E::from)
    }
}

impl Future for CommitReceipt {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        poll_answer(&mut self.0, context)
    }
}

pub(crate) async fn answered<T>(mut answer: Answer<T>) -> Result<T> {
    std::future::poll_fn(|context| poll_answer(&mut answer, context)).await
}

/// The warning of a request that returns nothing else.
pub(crate) async fn succeeded(answer: Answer<Replied>) -> Result<Option<Error>> {
    let replied = answered(answer).await?;
    replied.outcome.map(|_| replied.warning)
}

pub(crate) fn poll_answer<T, E: From<Error>>(
    answer: &mut tokio::sync::oneshot::Receiver<Result<T, E>>,
    context: &mut Context<'_>,
) -> Poll<Result<T, E>> {
    let unanswered = |_| Err(broken("the connection ended before the reply came").into());
    let polled = Pin::new(answer).poll(context);
    polled.map(|answer| answer.unwrap_or_else(unanswered))
}
