use std::{
    pin::Pin,
    task::{Context, Poll},
};

use crate::{
    Id, Result,
    session::{Answer, broken},
};

/// What the queue manager says of a put that succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accepted {
    /// The message's id, which the queue manager generated unless the descriptor had one.
    pub msg_id: Id,
}

/// The outcome of a [pipelined](crate::Put::pipelined) put. Dropping it does not cancel the put.
#[derive(Debug)]
#[must_use = "the put may fail, and only its receipt says why"]
pub struct PutReceipt(pub(crate) Answer<Id>);

/// The outcome of a commit, which is already on its way. Dropping it does not cancel the commit.
#[derive(Debug)]
#[must_use = "the commit may fail, and is not durable until its receipt says so"]
pub struct CommitReceipt(pub(crate) Answer<()>);

impl Future for PutReceipt {
    type Output = Result<Accepted>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        poll_answer(&mut self.0, context).map_ok(|msg_id| Accepted { msg_id })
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

pub(crate) fn poll_answer<T>(answer: &mut Answer<T>, context: &mut Context<'_>) -> Poll<Result<T>> {
    let unanswered = |_| Err(broken("the connection ended before the reply came"));
    let polled = Pin::new(answer).poll(context);
    polled.map(|answer| answer.unwrap_or_else(unanswered))
}
