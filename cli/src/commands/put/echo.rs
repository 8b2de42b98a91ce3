use std::{collections::VecDeque, pin::pin};

use bytes::Bytes;
use ferrymq_proto::Error;
use futures_util::FutureExt;
use tokio::{sync::Notify, task::unconstrained};

use crate::output::MessageSink;

const WRITE_BYTES: usize = 256 << 10;

/// Lines on their way to standard output. After a failed write it discards them, so that the puts
/// already sent can still be counted.
pub struct Echo<'a> {
    sink: Result<MessageSink, Error>,
    failed: &'a Notify,
    /// Accepted, but not durable until their batch commits.
    held: VecDeque<Bytes>,
    durable: Vec<u8>,
}

impl<'a> Echo<'a> {
    pub fn new(sink: MessageSink, failed: &'a Notify) -> Self {
        Self {
            sink: Ok(sink),
            failed,
            held: VecDeque::new(),
            durable: Vec::new(),
        }
    }

    pub fn hold(&mut self, line: Option<Bytes>) {
        self.held.extend(line);
    }

    /// The lines held are durable now.
    pub async fn release(&mut self) {
        while let Some(line) = self.held.pop_front() {
            self.durable.extend_from_slice(&line);
            self.durable.push(b'\n');
            if self.durable.len() >= WRITE_BYTES {
                self.flush().await;
            }
        }
    }

    /// Awaits `next`. If that means waiting, what is durable is printed first.
    pub async fn flush_unless_ready<T>(&mut self, next: impl Future<Output = T>) -> T {
        let mut next = pin!(next);
        if !self.durable.is_empty() {
            if let Some(ready) = unconstrained(&mut next).now_or_never() {
                return ready;
            }
            self.flush().await;
        }
        next.await
    }

    pub async fn finish(mut self) -> Result<(), Error> {
        self.flush().await;
        self.sink.map(drop)
    }

    async fn flush(&mut self) {
        if let Ok(sink) = &mut self.sink
            && let Err(error) = sink.write(&self.durable).await
        {
            self.sink = Err(error);
            self.failed.notify_one();
        }
        self.durable.clear();
    }
}
