//! An accepted connection of any transport, with who is at its other end.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll},
};

use ferrymq_engine::Caller;
use ferrymq_proto::{Error, liveness::Watched, log_ids};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::OwnedSemaphorePermit,
};
use tonic::transport::server::Connected;

pub struct Connection {
    io: Pin<Box<dyn Io>>,
    identified: Identified,
    _descriptor: Option<OwnedSemaphorePermit>,
}

/// An error is what each of the connection's calls is refused with.
#[derive(Clone)]
pub struct Identified(pub Result<Caller, Error>);

trait Io: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Io for T {}

impl Connection {
    pub fn new(
        io: impl AsyncRead + AsyncWrite + Send + 'static,
        caller: Result<Caller, Error>,
    ) -> Self {
        Self {
            io: Box::pin(io),
            identified: Identified(caller),
            _descriptor: None,
        }
    }

    /// Whether it is known to be from this machine, where a client's end is seen at once.
    pub(super) fn is_local(&self) -> bool {
        matches!(self.identified.0, Ok(Caller { address: None, .. }))
    }

    /// The same, but it fails once its client falls silent.
    pub(super) fn watched(self, descriptor: OwnedSemaphorePermit) -> Self {
        let caller = self.identified.0.clone();
        let report = move || {
            if let Ok(Caller {
                user,
                address: Some(address),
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
        self.io.as_mut().poll_read(cx, buffer)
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
