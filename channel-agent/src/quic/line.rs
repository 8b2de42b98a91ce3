//! A channel's QUIC connection, at either end.

use std::{
    convert::Infallible,
    future::pending,
    io,
    net::{IpAddr, SocketAddr, UdpSocket},
    pin::Pin,
    sync::Arc,
};

use ferrymq_proto::{
    Error,
    link::{Peer, Transport},
    v1,
};
use quinn::{Connection, ConnectionError, RecvStream, SendStream};

use super::{
    failure,
    probe::{self, Traffic},
    socket::WatchedSocket,
};
use crate::transport::{self, Line, shown};

pub struct QuicLine {
    connection: Connection,
    local: SocketAddr,
    /// Only at the end that dialled.
    own_socket: Option<Arc<WatchedSocket<Traffic>>>,
}

impl QuicLine {
    pub fn new(
        connection: Connection,
        bound: SocketAddr,
        own_socket: Option<Arc<WatchedSocket<Traffic>>>,
    ) -> Self {
        let mut local = bound;
        if bound.ip().is_unspecified() {
            let routed = || source_for(bound, connection.remote_address()).ok();
            local.set_ip(connection.local_ip().or_else(routed).unwrap_or(bound.ip()));
        }
        Self {
            connection,
            local,
            own_socket,
        }
    }

    pub fn carry(self, peer: Peer, streams: (SendStream, RecvStream)) -> transport::Connection {
        transport::Connection {
            peer,
            reader: Box::new(streams.1),
            writer: Box::new(streams.0),
            line: Box::new(self),
        }
    }
}

/// The address that the system sends from. Asking sends nothing.
fn source_for(any: SocketAddr, remote: SocketAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind((any.ip(), 0))?;
    socket.connect(remote)?;
    Ok(socket.local_addr()?.ip())
}

impl Line for QuicLine {
    fn explain(&self, error: &io::Error) -> Error {
        let remote = self.connection.remote_address();
        // A caller's port differs at each retry.
        let partner = match self.own_socket {
            Some(_) => shown(remote),
            None => remote.ip().to_canonical().to_string(),
        };
        failure::explain_stream(&self.connection, error, partner)
    }

    fn measure(&self) -> v1::LinkStatus {
        let path = self.connection.stats().path;
        v1::LinkStatus {
            transport: Transport::Quic.into(),
            local_address: shown(self.local),
            remote_address: shown(self.connection.remote_address()),
            round_trip_us: Some(path.rtt.as_micros() as u64),
            packets_sent: path.sent_packets,
            packets_lost: path.lost_packets,
        }
    }

    fn tend(&self) -> Pin<Box<dyn Future<Output = Infallible> + Send + '_>> {
        match &self.own_socket {
            Some(socket) => Box::pin(probe::watch_for_restart(socket, &self.connection)),
            None => Box::pin(pending()),
        }
    }

    fn was_reset(&self) -> bool {
        self.connection.close_reason() == Some(ConnectionError::Reset)
    }
}
