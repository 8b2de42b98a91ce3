use ferrymq_proto::{MAX_BODY_BYTES, MAX_FRAME_BYTES, v1};
use futures_util::future::BoxFuture;

use crate::{Accepted, Error, Message, PutReceipt, Queue, Reason, Result};

/// A call to [`Queue::put`]. Await it, or make it [`pipelined`](Self::pipelined).
///
/// If an awaited put fails, the connection carries on. Only puts and commits that were already on
/// their way behind it fail too, untried, with 5001 `EARLIER_PUT_FAILED`.
///
/// A put whose future is dropped may still take effect.
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Put<'a> {
    queue: &'a Queue,
    message: Message,
    syncpoint: bool,
}

impl<'a> Put<'a> {
    /// Makes it part of the unit of work: nobody can get the message, and it is not durable, until
    /// [`Connection::commit`](crate::Connection::commit).
    pub fn syncpoint(mut self) -> Self {
        self.syncpoint = true;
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
    pub async fn pipelined(self) -> Result<PutReceipt> {
        self.send(true).await
    }

    pub(crate) fn new(queue: &'a Queue, message: Message) -> Self {
        Self {
            queue,
            message,
            syncpoint: false,
        }
    }

    async fn send(mut self, pipelined: bool) -> Result<PutReceipt> {
        self.message.transit = None;
        let bytes = self.message.footprint();
        // Sending it would end the whole stream.
        if self.message.body.len() > MAX_BODY_BYTES || bytes > MAX_FRAME_BYTES {
            let cause = format!("a message of {bytes} bytes is more than a connection can carry");
            return Err(Error::new(Reason::DATA_LENGTH_ERROR, cause));
        }
        let session = &self.queue.session;
        let room = session.take_room(bytes).await;
        let put = v1::Put {
            handle: self.queue.handle,
            message: Some(self.message.to_wire()),
            syncpoint: self.syncpoint,
        };
        let answer = session.state().put(put, bytes, room, pipelined)?;
        Ok(PutReceipt(answer))
    }
}

impl<'a> IntoFuture for Put<'a> {
    type Output = Result<Accepted>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.send(false).await?.await })
    }
}
