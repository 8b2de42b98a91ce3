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
    CommitReceipt, Id, Message, Open, Queue, Reason, Result, get::Selector, receipt::answered,
    session::Inbox,
};

const DEFAULT_PREFETCH: u32 = 2048;

/// A queue's messages, pushed ahead of need. It is also a [`Stream`].
///
/// A message taken from a consumer is only reserved: it leaves the queue when a commit follows, and
/// otherwise comes again. Messages that were pushed and never taken are never committed. Closing or
/// dropping the consumer returns everything uncommitted, so commit first.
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
    queue: Queue,
    /// The stream has yielded an error that it cannot go on from.
    failed: bool,
}

/// A call to [`Connection::consume`](crate::Connection::consume).
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Consume<'a> {
    open: Open<'a>,
    browse: bool,
    exclusive: bool,
    selector: Selector,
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
        self.queue.session.state().take(self.queue.handle)
    }

    /// Removes the messages taken from this consumer so far, atomically with the connection's puts
    /// and gets under syncpoint. What was taken from its other consumers stays reserved.
    ///
    /// The commit is sent at once. Await the receipt now, or take more and await it later.
    pub fn commit(&self) -> CommitReceipt {
        CommitReceipt(self.queue.session.state().commit(Some(self.queue.handle)))
    }

    /// Closes it. Uncommitted messages go back to their places, with their backout counts unchanged.
    pub async fn close(self) -> Result<()> {
        self.queue.close().await.map(drop)
    }

    fn poll_take(&self, or_idle: bool, context: &mut Context<'_>) -> Poll<Result<Option<Message>>> {
        let mut state = self.queue.session.state();
        state.poll_take(self.queue.handle, or_idle, context)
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

    pub(crate) fn new(open: Open<'a>) -> Self {
        Self {
            open,
            browse: false,
            exclusive: false,
            selector: Selector::default(),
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
            handle: queue.handle,
            browse: self.browse,
            selector: self.selector.to_wire(),
        };
        let inbox = Inbox::new(self.browse, self.prefetch, self.limit);
        let answer = queue.session.state().consume(consume, inbox);
        answered(answer).await?;
        Ok(Consumer {
            queue,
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
