//! One logical message of up to 999,999,999 bytes, in a few megabytes of memory.

use std::{collections::VecDeque, fmt, io, time::Duration};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::{
    Consumer, Descriptor, Error, Message, MessageExt, MessageFlags, PutReceipt, Queue, Reason,
    Result, receipt::answered, session::Session,
};

/// With this, the longest message keeps well within the default MAXUMSGS and MAXDEPTH.
const SEGMENT_BYTES: usize = 1 << 20;
const MAX_LOGICAL_BYTES: u64 = 999_999_999;
const MAX_SEGMENTS_IN_FLIGHT: usize = 64;

/// A call to [`Queue::put_stream`].
///
/// The segments make one unit of work, so the message appears whole or not at all. If the call
/// fails or its future is dropped, **it backs out the connection's unit of work**.
///
/// ```no_run
/// # async fn example(files: ferrymq_client::Queue) -> Result<(), Box<dyn std::error::Error>> {
/// let file = tokio::fs::File::open("backup.tar").await?;
/// files.put_stream(file).progress(|bytes| eprintln!("{bytes}")).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct PutStream<'a, R> {
    queue: &'a Queue,
    reader: R,
    descriptor: Descriptor,
    syncpoint: bool,
    progress: Progress<'a>,
}

/// A call to [`Consumer::write_next`]. Awaiting it gives `None` if no whole message comes in time.
///
/// The message is only reserved: make the output durable, then [commit](Consumer::commit). If the
/// call fails or its future is dropped partway, **it backs out the connection's unit of work**, so
/// that no commit can remove half a message.
///
/// ```no_run
/// # async fn example(connection: ferrymq_client::Connection) -> Result<(), Box<dyn std::error::Error>> {
/// let mut files = connection.consume("FILES").segments_in_order().await?;
/// let mut file = tokio::fs::File::create("backup.tar").await?;
/// if files.write_next(&mut file).await?.is_some() {
///     file.sync_all().await?;
///     files.commit().await?;
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct WriteNext<'a, W> {
    consumer: &'a mut Consumer,
    writer: W,
    wait: Duration,
    progress: Progress<'a>,
}

/// A logical message that was streamed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Streamed {
    /// Its first segment's descriptor.
    pub descriptor: Descriptor,
    /// The length of its body.
    pub length: u64,
    /// How many physical messages it was put or got in.
    pub segments: u64,
    /// The first warning that any of them came with.
    pub warning: Option<Error>,
}

struct Progress<'a>(Box<dyn FnMut(u64) + Send + 'a>);

/// Backs out when dropped, unless the message was finished.
struct Unfinished<'a>(Option<&'a Session>);

impl Queue {
    /// Puts all that `reader` gives as one persistent logical message, in segments of about 1 MiB,
    /// and commits it. It fails with 2255 `UOW_NOT_AVAILABLE` if a unit of work is open, unless it
    /// is [part of that](PutStream::syncpoint).
    pub fn put_stream<R: AsyncRead + Unpin + Send>(&self, reader: R) -> PutStream<'_, R> {
        PutStream {
            queue: self,
            reader,
            descriptor: Message::new("").descriptor,
            syncpoint: false,
            progress: Progress(Box::new(drop)),
        }
    }
}

impl Consumer {
    /// Writes the body of the next whole logical message to `writer`, and flushes it. The consumer
    /// must take [`segments_in_order`](crate::Consume::segments_in_order).
    pub fn write_next<W: AsyncWrite + Unpin + Send>(&mut self, writer: W) -> WriteNext<'_, W> {
        WriteNext {
            consumer: self,
            writer,
            wait: Duration::ZERO,
            progress: Progress(Box::new(drop)),
        }
    }
}

impl<'a, R: AsyncRead + Unpin + Send> PutStream<'a, R> {
    /// The descriptor that every segment gets. Of its flags, only those for groups are kept.
    pub fn descriptor(mut self, descriptor: Descriptor) -> Self {
        self.descriptor = descriptor;
        self
    }

    /// Makes it part of the connection's unit of work, and leaves the commit to the application.
    pub fn syncpoint(mut self) -> Self {
        self.syncpoint = true;
        self
    }

    /// Is told how many bytes the queue manager has accepted so far, after each segment.
    pub fn progress(mut self, report: impl FnMut(u64) + Send + 'a) -> Self {
        self.progress = Progress(Box::new(report));
        self
    }

    async fn run(mut self) -> Result<Streamed> {
        let handle = &self.queue.handle;
        if !self.syncpoint {
            let busy = handle.session.until(|state| {
                (!state.is_committing() && !state.is_backing_out())
                    .then(|| state.unit_may_be_open())
            });
            if busy.await? {
                let cause =
                    "the stream needs a unit of work of its own, and the connection has one open";
                return Err(Error::new(Reason::UOW_NOT_AVAILABLE, cause));
            }
        }
        let first = self.read_segment().await?;
        let mut unfinished = Unfinished(Some(&handle.session));
        let streamed = self.put_segments(first).await?;
        if !self.syncpoint {
            // No consumer has handle 0, so this commit names no delivery.
            let answer = handle.state().commit(Some(0), 0);
            answered(answer).await?;
        }
        unfinished.0 = None;
        Ok(streamed)
    }

    async fn put_segments(&mut self, mut body: Vec<u8>) -> Result<Streamed> {
        let in_group = MessageFlags::IN_GROUP | MessageFlags::LAST_IN_GROUP;
        let flags =
            MessageFlags(self.descriptor.flags.0 & in_group.0) | MessageFlags::SEGMENTATION_ALLOWED;
        let mut streamed = Streamed::starting_with(self.descriptor.clone());
        let mut in_flight: VecDeque<(PutReceipt, u64)> = VecDeque::new();
        loop {
            // Only reading on tells whether this segment is the last.
            let following = match body.len() < self.segment_bytes() {
                true => Vec::new(),
                false => self.read_segment().await?,
            };
            let is_last = following.is_empty();
            streamed.length += body.len() as u64;
            streamed.segments += 1;
            if streamed.length + following.len() as u64 > MAX_LOGICAL_BYTES {
                let cause = format!(
                    "the input has more than {MAX_LOGICAL_BYTES} bytes, which is the most that one message holds"
                );
                return Err(Error::new(Reason::DATA_LENGTH_ERROR, cause)
                    .with_remedy("Send it as several messages."));
            }
            let mut segment = Message::new(body);
            segment.descriptor = streamed.descriptor.clone();
            let is_first = streamed.segments == 1;
            segment.descriptor.flags = flags | segment_flags(is_first, is_last);
            if is_first {
                streamed.descriptor.flags = segment.descriptor.flags;
            }
            let put = self.queue.put(segment).syncpoint().logical_order();
            in_flight.push_back((put.pipelined().await?, streamed.length));

            // The first is awaited for its message id, which the rest share.
            let may_remain = if is_first || is_last {
                0
            } else {
                MAX_SEGMENTS_IN_FLIGHT
            };
            while let Some((receipt, length)) = pop_due(&mut in_flight, may_remain) {
                let accepted = receipt.await?;
                if is_first {
                    streamed.descriptor.msg_id = accepted.msg_id;
                    streamed.descriptor.group_id = accepted.group_id;
                    streamed.descriptor.msg_seq_number = accepted.msg_seq_number;
                }
                streamed.warning = streamed.warning.or(accepted.warning);
                (self.progress.0)(length);
            }
            if is_last {
                return Ok(streamed);
            }
            body = following;
        }
    }

    fn segment_bytes(&self) -> usize {
        segment_bytes(self.queue.max_message_length())
    }

    /// It is short only at the end of the input.
    async fn read_segment(&mut self) -> Result<Vec<u8>> {
        let limit = self.segment_bytes();
        let mut body = Vec::with_capacity(limit);
        let mut reader = (&mut self.reader).take(limit as u64);
        while body.len() < limit {
            let read = reader.read_buf(&mut body).await;
            if read.map_err(|fault| io_failure("the input cannot be read", &fault))? == 0 {
                break;
            }
        }
        Ok(body)
    }
}

impl<'a, R: AsyncRead + Unpin + Send + 'a> IntoFuture for PutStream<'a, R> {
    type Output = Result<Streamed>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl<'a, W: AsyncWrite + Unpin + Send> WriteNext<'a, W> {
    /// Waits this long for a whole message. [`Duration::MAX`] waits without limit.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// Is told how many bytes have been written so far, after each segment.
    pub fn progress(mut self, report: impl FnMut(u64) + Send + 'a) -> Self {
        self.progress = Progress(Box::new(report));
        self
    }

    async fn run(mut self) -> Result<Option<Streamed>> {
        if !self.consumer.segments_in_order {
            return Err(Error::new(
                Reason::OPTIONS_ERROR,
                "the consumer does not take segments in order",
            )
            .with_remedy("Make it with `segments_in_order`."));
        }
        let Some(mut segment) = self.consumer.next_within(self.wait).await? else {
            return Ok(None);
        };
        let session = self.consumer.queue.handle.session.clone();
        let mut unfinished = Unfinished(Some(&session));
        let unwritable = |fault| io_failure("the output cannot be written", &fault);
        let mut streamed = Streamed::starting_with(segment.descriptor.clone());
        let mut offset = 0;
        loop {
            let (first, this) = (&streamed.descriptor, &segment.descriptor);
            if (this.group_id, this.msg_seq_number, this.offset)
                != (first.group_id, first.msg_seq_number, offset)
            {
                return Err(streamed.broken_off());
            }
            // Conversion changes a body's length, and not its place.
            offset =
                offset.saturating_add(this.original_length.unwrap_or(segment.body.len() as u32));
            self.writer
                .write_all(&segment.body)
                .await
                .map_err(unwritable)?;
            streamed.length += segment.body.len() as u64;
            streamed.segments += 1;
            streamed.warning = streamed.warning.or_else(|| self.consumer.warning());
            (self.progress.0)(streamed.length);
            if !segment.has_more_segments() {
                break;
            }
            let next = self.consumer.next_within(Duration::ZERO).await?;
            segment = next.ok_or_else(|| streamed.broken_off())?;
        }
        self.writer.flush().await.map_err(unwritable)?;
        unfinished.0 = None;
        Ok(Some(streamed))
    }
}

impl<'a, W: AsyncWrite + Unpin + Send + 'a> IntoFuture for WriteNext<'a, W> {
    type Output = Result<Option<Streamed>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl Streamed {
    fn starting_with(descriptor: Descriptor) -> Self {
        Self {
            descriptor,
            length: 0,
            segments: 0,
            warning: None,
        }
    }

    fn broken_off(&self) -> Error {
        let cause = format!(
            "message {} breaks off after {} bytes",
            self.descriptor.msg_id, self.length
        );
        Error::new(Reason::INCOMPLETE_MSG, cause).with_remedy(
            "Check that its segments have not expired or gone to another reader, and that the consumer has no limit.",
        )
    }
}

impl fmt::Debug for Progress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.0 {
            session.state().backout();
        }
    }
}

/// The oldest put, if it has been answered or too many are in flight.
fn pop_due(
    in_flight: &mut VecDeque<(PutReceipt, u64)>,
    may_remain: usize,
) -> Option<(PutReceipt, u64)> {
    let too_many = in_flight.len() > may_remain;
    in_flight.pop_front_if(|(receipt, _)| too_many || !receipt.0.is_empty())
}

fn io_failure(what: &str, fault: &io::Error) -> Error {
    Error::new(Reason::RESOURCE_PROBLEM, format!("{what} ({fault})"))
        .with_remedy("Put that right, and try again.")
}

/// How long a stream's segments are. Like a queue manager's, its cuts fall on multiples of 16.
pub fn segment_bytes(max_message_length: usize) -> usize {
    match max_message_length.min(SEGMENT_BYTES) {
        short @ ..16 => short.max(1),
        length => length / 16 * 16,
    }
}

/// A stream that fits in one piece is not a segment at all.
pub fn segment_flags(is_first: bool, is_last: bool) -> MessageFlags {
    match (is_first, is_last) {
        (true, true) => MessageFlags::NONE,
        (false, true) => MessageFlags::SEGMENT | MessageFlags::LAST_SEGMENT,
        (_, false) => MessageFlags::SEGMENT,
    }
}
