//! Reads a client's frames from its gRPC stream.
//!
//! A frame can hold a 100 MiB body, and must be in memory whole. So long ones share a budget, and a
//! client that dawdles over one while others wait is disconnected.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use bytes::{Buf, BufMut, Bytes};
use ferrymq_proto::{Error, MAX_FRAME_BYTES, Reason};
use tokio::sync::{Semaphore, SemaphorePermit};
use tonic::{body::Body, codegen::Body as _};

/// A frame is long above this. While others wait, this much of it must arrive in each `PATIENCE`.
const STEP_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(5);

static BUDGET: Semaphore = Semaphore::const_new(256 << 20);
static WAITING: AtomicUsize = AtomicUsize::new(0);

pub struct Frames {
    body: Body,
    chunk: Bytes,
}

/// A long frame's part of the budget.
pub struct Share(Option<SemaphorePermit<'static>>);

struct Waiting;

impl Frames {
    pub fn new(body: Body) -> Self {
        Self {
            body,
            chunk: Bytes::new(),
        }
    }

    /// `None` at the stream's end.
    pub async fn next(&mut self) -> Result<Option<(Bytes, Share)>, Error> {
        if !self.has_more().await? {
            return Ok(None);
        }
        let mut prefix = [0; 5];
        self.read(5, &mut prefix.as_mut_slice()).await?;
        let [compressed, length @ ..] = prefix;
        let length = u32::from_be_bytes(length) as usize;
        if compressed != 0 {
            return Err(Error::new(Reason::PROTOCOL_ERROR, "a frame is compressed")
                .with_remedy("Turn gRPC compression off."));
        } else if length > MAX_FRAME_BYTES {
            let cause = format!("a frame is longer than {MAX_FRAME_BYTES} bytes");
            return Err(Error::new(Reason::DATA_LENGTH_ERROR, cause));
        }
        let share = Share::of(length).await;
        let mut frame = Vec::with_capacity(length);
        while frame.len() < length {
            let step = STEP_BYTES.min(length - frame.len());
            share.unless_too_slow(self.read(step, &mut frame)).await??;
        }
        Ok(Some((frame.into(), share)))
    }

    async fn read(&mut self, mut count: usize, into: &mut impl BufMut) -> Result<(), Error> {
        while count > 0 {
            if !self.has_more().await? {
                return Err(broken("it ended within a frame"));
            }
            let taken = count.min(self.chunk.len());
            into.put_slice(&self.chunk[..taken]);
            self.chunk.advance(taken);
            count -= taken;
        }
        Ok(())
    }

    async fn has_more(&mut self) -> Result<bool, Error> {
        while self.chunk.is_empty() {
            // Even an empty one keeps its buffer.
            self.chunk = Bytes::new();
            let Some(part) = poll_fn(|cx| Pin::new(&mut self.body).poll_frame(cx)).await else {
                return Ok(false);
            };
            let part = part.map_err(|status| broken(status.message()))?;
            self.chunk = part.into_data().unwrap_or_default();
        }
        Ok(true)
    }
}

impl Share {
    async fn of(length: usize) -> Self {
        if length <= STEP_BYTES {
            return Self(None);
        }
        WAITING.fetch_add(1, Relaxed);
        let _waiting = Waiting;
        Self(BUDGET.acquire_many(length as u32).await.ok())
    }

    pub async fn unless_too_slow<T>(&self, step: impl Future<Output = T>) -> Result<T, Error> {
        if self.0.is_none() {
            return Ok(step.await);
        }
        let mut step = std::pin::pin!(step);
        loop {
            match tokio::time::timeout(PATIENCE, &mut step).await {
                Ok(done) => return Ok(done),
                Err(_) if WAITING.load(Relaxed) == 0 => {}
                Err(_) => break,
            }
        }
        let cause = "a long frame made no headway, while other clients waited for its memory";
        Err(Error::new(Reason::RESOURCE_PROBLEM, cause)
            .with_remedy("Connect again. On a slow link, put long messages as segments."))
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        WAITING.fetch_sub(1, Relaxed);
    }
}

fn broken(how: &str) -> Error {
    Error::new(
        Reason::CONNECTION_BROKEN,
        format!("the client's stream broke ({how})"),
    )
}
