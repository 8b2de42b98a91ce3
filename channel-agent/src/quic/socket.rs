//! UDP sockets whose traffic can be watched, since quinn reports nothing of single datagrams.

use std::{
    fmt::Debug,
    io::{self, IoSliceMut},
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use quinn::{
    AsyncUdpSocket, Runtime, TokioRuntime, UdpPoller,
    udp::{RecvMeta, Transmit},
};
use socket2::{Domain, Protocol, Socket, Type};

use super::site::MAX_DATAGRAM_BYTES;

/// Asked of the kernel, which may grant less.
const SOCKET_BUFFER_BYTES: usize = 8 << 20;

/// Set in the first byte of a packet that belongs to a handshake.
pub const LONG_HEADER: u8 = 0x80;

pub trait Watcher: Debug + Send + Sync + 'static {
    /// Given the first of the datagrams that arrived together.
    fn received(&self, datagram: &[u8], from: SocketAddr);

    fn sent(&self, _datagrams: &[u8]) {}
}

#[derive(Debug)]
pub struct WatchedSocket<W> {
    inner: Arc<dyn AsyncUdpSocket>,
    /// Dropped after the socket has closed.
    pub watcher: W,
}

#[derive(Debug)]
struct Poller<W> {
    inner: Pin<Box<dyn UdpPoller>>,
    /// `inner` keeps the socket open, so it must keep the watcher too.
    _socket: Arc<WatchedSocket<W>>,
}

/// An IPv6 socket takes IPv4 too.
pub fn bind(address: SocketAddr) -> io::Result<std::net::UdpSocket> {
    let socket = Socket::new(
        Domain::for_address(address),
        Type::DGRAM,
        Some(Protocol::UDP),
    )?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    // Some systems refuse a size above their limit. Smaller buffers only cost speed.
    let _ = socket.set_recv_buffer_size(SOCKET_BUFFER_BYTES);
    let _ = socket.set_send_buffer_size(SOCKET_BUFFER_BYTES);
    socket.bind(&address.into())?;
    Ok(socket.into())
}

impl<W: Watcher> WatchedSocket<W> {
    pub fn new(socket: std::net::UdpSocket, watcher: W) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            inner: TokioRuntime.wrap_udp_socket(socket)?,
            watcher,
        }))
    }
}

impl<W: Watcher> AsyncUdpSocket for WatchedSocket<W> {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Box::pin(Poller {
            inner: self.inner.clone().create_io_poller(),
            _socket: self,
        })
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        self.watcher.sent(transmit.contents);
        self.inner.try_send(transmit)
    }

    fn poll_recv(
        &self,
        context: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let count = ready!(self.inner.poll_recv(context, buffers, metas))?;
        for (buffer, meta) in buffers.iter().zip(&*metas).take(count) {
            self.watcher
                .received(&buffer[..meta.len.min(meta.stride)], meta.addr);
        }
        Poll::Ready(Ok(count))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.inner.local_addr()
    }

    fn max_transmit_segments(&self) -> usize {
        self.inner.max_transmit_segments()
    }

    /// quinn sizes its buffers by this, and the kernel joins no more than 64 KiB.
    fn max_receive_segments(&self) -> usize {
        let enough = usize::from(u16::MAX.div_ceil(MAX_DATAGRAM_BYTES));
        self.inner.max_receive_segments().min(enough)
    }

    fn may_fragment(&self) -> bool {
        self.inner.may_fragment()
    }
}

impl<W: Watcher> UdpPoller for Poller<W> {
    fn poll_writable(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.inner.as_mut().poll_writable(context)
    }
}
