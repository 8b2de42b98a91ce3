//! An accepted connection of any transport, with who is at its other end.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
    time::Duration,
};

use ferrymq_engine::Caller;
use ferrymq_proto::{Error, liveness::Watched, log_ids};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::OwnedSemaphorePermit,
    time::{Instant, Sleep, sleep},
};
use tonic::transport::server::Connected;

use super::passwords::Proven;

/// How long a connection that has proved nothing may stay without a call being admitted.
const STRANGER_TIME: Duration = Duration::from_secs(10);

pub struct Connection {
    io: Pin<Box<dyn Io>>,
    identified: Identified,
    _descriptor: Option<OwnedSemaphorePermit>,
    /// For one that came with no certificate.
    patience: Option<Pin<Box<Sleep>>>,
}

#[derive(Clone)]
pub struct Identified {
    /// An error is what each of the connection's calls is refused with.
    pub caller: Result<Caller, Error>,
    pub proven: Arc<Proven>,
    /// Its calls that have been admitted, or are being judged.
    stays: Arc<AtomicUsize>,
}

/// Keeps a stranger's connection open.
pub struct Stay(Option<Arc<AtomicUsize>>);

impl Identified {
    pub fn stay(&self) -> Stay {
        self.stays.fetch_add(1, Ordering::Relaxed);
        Stay(Some(self.stays.clone()))
    }
}

impl Stay {
    pub fn for_good(mut self) {
        self.0 = None;
    }
}

impl Drop for Stay {
    fn drop(&mut self) {
        if let Some(stays) = &self.0 {
            stays.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

trait Io: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Io for T {}

impl Connection {
    pub fn new(
        io: impl AsyncRead + AsyncWrite + Send + 'static,
        caller: Result<Caller, Error>,
    ) -> Self {
        Self {
            io: Box::pin(io),
            identified: Identified {
                caller,
                proven: Arc::default(),
                stays: Arc::default(),
            },
            _descriptor: None,
            patience: None,
        }
    }

    /// Whether it is known to be from this machine, where a client's end is seen at once.
    pub(super) fn is_local(&self) -> bool {
        matches!(self.identified.caller, Ok(Caller { address: None, .. }))
    }

    /// The same, but it fails once its client falls silent.
    pub(super) fn watched(self, descriptor: OwnedSemaphorePermit) -> Self {
        let caller = self.identified.caller.clone();
        let is_stranger = !caller.as_ref().is_ok_and(Caller::has_proof);
        let report = move || {
            if let Ok(Caller {
                user,
                address: Some(address),
                ..
            }) = caller
            {
                tracing::warn!(id = log_ids::CLIENT_SILENT, %address, ?user, "a client fell silent, and was disconnected");
            }
        };
        Self {
            io: Box::pin(Watched::server(
                self.io,
                super::CONNECTION_WINDOW_BYTES,
                report,
            )),
            identified: self.identified,
            _descriptor: Some(descriptor),
            patience: is_stranger.then(|| Box::pin(sleep(STRANGER_TIME))),
        }
    }
}

impl Connected for Connection {
    type ConnectInfo = Identified;

    fn connect_info(&self) -> Identified {
        self.identified.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self {
            io,
            identified,
            patience,
            ..
        } = &mut *self;
        while let Some(timer) = patience
            && timer.as_mut().poll(cx).is_ready()
        {
            if identified.stays.load(Ordering::Relaxed) == 0 {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            timer.as_mut().reset(Instant::now() + STRANGER_TIME);
        }
        io.as_mut().poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.io.as_mut().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.io.as_mut().poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.as_mut().poll_shutdown(cx)
    }
}
