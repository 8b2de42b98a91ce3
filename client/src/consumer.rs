use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use ferrymq_proto::v1;
use futures_util::{Stream, future::BoxFuture};
use tokio::time::timeout;

use crate::{
    CommitReceipt, Connection, Error, Id, Message, Open, Queue, Reason, Result,
    receipt::succeeded,
    selection::{Selection, selection_options},
    session::{BackoutRule, Inbox},
};

const DEFAULT_PREFETCH: u32 = 2048;

/// A queue's messages, pushed ahead of need. It is also a [`Stream`].
///
/// A message taken from a consumer is only reserved: it leaves the queue when a commit follows, and
/// otherwise comes again. Messages that were pushed and never taken are never committed. Closing or
/// dropping the consumer returns everything uncommitted, so commit first.
///
/// A message that has been backed out as often as its queue's BOTHRESH says is not yielded. It is
/// moved to the queue's BOQNAME, or failing that to the dead-letter queue: at once if the
/// connection has no work open, and otherwise with the application's next commit. If it can go
/// nowhere, it stays on the queue and the consumer fails with 2362 `BACKOUT_THRESHOLD_REACHED`.
///
/// Its futures can be dropped at any point, and lose nothing.
///
/// ```no_run
/// # use std::time::Duration;
/// # async fn example(connection: ferrymq_client::Connection) -> ferrymq_client::Result<()> {
/// let mut orders = connection.consume("ORDERS").await?;
/// while let Some(first) = orders.next_within(Duration::from_secs(1)).await? {
///     println!("{:?}", first.body);
///     while let Some(another) = orders.next_buffered() {
///         println!("{:?}", another.body);
///     }
///     orders.commit().await?; // One write to disk for them all.
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Consumer {
    pub(crate) queue: Queue,
    pub(crate) segments_in_order: bool,
    /// The stream has yielded an error that it cannot go on from.
    failed: bool,
}

/// A call to [`Connection::consume`](crate::Connection::consume).
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Consume<'a> {
    connection: &'a Connection,
    open: Open<'a>,
    applies_threshold: bool,
    browse: bool,
    exclusive: bool,
    selection: Selection,
    limit: u64,
    prefetch: u32,
}

impl Consumer {
    /// Waits for the next message. `None` follows the [`limit`](Consume::limit), or an error.
    ///
    /// The one error that it goes on from is 2024 `SYNCPOINT_LIMIT_REACHED`: the application has
    /// taken MAXUMSGS messages, and must commit or back out before it can have more.
    pub async fn next(&mut self) -> Option<Result<Message>> {
        poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }

    /// The next message, or `None` if the queue is empty once `wait` has passed or the
    /// [`limit`](Consume::limit) is reached.
    ///
    /// Only the queue manager's word makes a queue empty. While its messages are slow in coming, from
    /// a busy disk say, this waits longer than `wait`.
    pub async fn next_within(&mut self, wait: Duration) -> Result<Option<Message>> {
        if !wait.is_zero() {
            let next = poll_fn(|context| self.poll_take(false, context));
            if let Ok(outcome) = timeout(wait, next).await {
                return outcome;
            }
        }
        poll_fn(|context| self.poll_take(true, context)).await
    }

    /// The next message if it has already been pushed. `None` says nothing about the queue.
    pub fn next_buffered(&mut self) -> Option<Message> {
        self.queue.handle.state().take(self.queue.handle.id)
    }

    /// What came with the last message taken: that it was not converted, or only partly joined.
    pub fn warning(&self) -> Option<Error> {
        self.queue
            .handle
            .state()
            .delivery_warning(self.queue.handle.id)
    }

    /// The open queue, for its name or for [`Queue::trigger_ended`].
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Removes the messages taken from this consumer so far, atomically with the connection's puts
    /// and gets under syncpoint. What was taken from its other consumers stays reserved.
    ///
    /// The commit is sent at once. Await the receipt now, or take more and await it later.
    pub fn commit(&self) -> CommitReceipt {
        self.commit_as(0)
    }

    /// Commits as [`commit`](Self::commit) does, with a number as [`Connection::commit_as`] does.
    pub fn commit_as(&self, operation: u64) -> CommitReceipt {
        let handle = &self.queue.handle;
        CommitReceipt(handle.state().commit(Some(handle.id), operation))
    }

    /// Closes it. Uncommitted messages go back to their places, with their backout counts unchanged.
    pub async fn close(self) -> Result<()> {
        self.queue.close().await.map(drop)
    }

    fn poll_take(&self, or_idle: bool, context: &mut Context<'_>) -> Poll<Result<Option<Message>>> {
        let mut state = self.queue.handle.state();
        state.poll_take(self.queue.handle.id, or_idle, context)
    }
}

impl Stream for Consumer {
    type Item = Result<Message>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.failed {
            return Poll::Ready(None);
        }
        let polled = self.poll_take(false, context);
        if let Poll::Ready(Err(error)) = &polled {
            self.failed = error.reason() != Reason::SYNCPOINT_LIMIT_REACHED;
        }
        polled.map(Result::transpose)
    }
}

impl<'a> Consume<'a> {
    /// Yields copies, and removes nothing.
    pub fn browse(mut self) -> Self {
        self.browse = true;
        self
    }

    /// Keeps other handles from getting, or fails with 2042 `OBJECT_IN_USE`. Otherwise the queue's
    /// DEFSOPT decides. It has no effect on a browse.
    pub fn exclusive(mut self) -> Self {
        self.exclusive = true;
        self
    }

    selection_options!();

    /// Ends after yielding this many messages, and reserves none beyond them.
    pub fn limit(mut self, messages: u64) -> Self {
        self.limit = messages;
        self
    }

    /// How many messages may be pushed ahead of the application: 2,048 by default, and never much
    /// over 4 MiB. No other consumer can have them meanwhile, so lower it to share out slow work.
    pub fn prefetch(mut self, messages: u32) -> Self {
        self.prefetch = messages.max(1);
        self
    }

    /// Yields every message, however often it has been backed out.
    pub fn ignore_backout_threshold(mut self) -> Self {
        self.applies_threshold = false;
        self
    }

    pub(crate) fn new(connection: &'a Connection, open: Open<'a>) -> Self {
        Self {
            connection,
            open,
            applies_threshold: true,
            browse: false,
            exclusive: false,
            selection: Selection::default(),
            limit: u64::MAX,
            prefetch: DEFAULT_PREFETCH,
        }
    }

    async fn run(self) -> Result<Consumer> {
        let queue = match (self.browse, self.exclusive) {
            (true, _) => self.open.for_browse().await?,
            (false, true) => self.open.for_exclusive_input().await?,
            (false, false) => self.open.for_input().await?,
        };
        let consume = v1::Consume {
            handle: queue.handle.id,
            browse: self.browse,
            selection: self.selection.to_wire(),
            convert: self.selection.conversion(),
        };
        let shape = self.selection.shape;
        let applies = self.applies_threshold && !self.browse && queue.backout_threshold() > 0;
        let rule = applies.then(|| BackoutRule::new(self.connection, &queue, shape));
        let inbox = Inbox::new(self.browse, self.prefetch, self.limit, rule);
        let answer = queue.handle.state().consume(consume, inbox);
        succeeded(answer).await?;
        Ok(Consumer {
            queue,
            segments_in_order: shape.assembly == v1::Assembly::InOrder,
            failed: false,
        })
    }
}

impl<'a> IntoFuture for Consume<'a> {
    type Output = Result<Consumer>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}
