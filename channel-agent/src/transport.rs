//! What a channel needs of the connection under it.

use std::{convert::Infallible, future::pending, io, net::SocketAddr, pin::Pin, time::Duration};

use ferrymq_proto::{Error, Reason, link::Peer, v1};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::sleep,
};

use crate::{protocol::SILENCE_LIMIT, status::LinkStatus};

/// Both transports repeat their first packet ever more slowly, so a silent address is soon dialled
/// afresh.
pub const ANSWER_LIMIT: Duration = Duration::from_millis(1500);

/// How long a caller lets a handshake go on with an address that answers.
pub const CALLER_HANDSHAKE_LIMIT: Duration = SILENCE_LIMIT;

/// How long a listener waits for a caller's handshake and first byte.
pub const LISTENER_HANDSHAKE_LIMIT: Duration = Duration::from_secs(8);

const MEASURE_INTERVAL: Duration = Duration::from_secs(1);

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// A TLS connection to a peer that is identified, but not yet trusted.
pub struct Connection {
    pub peer: Peer,
    pub reader: Reader,
    pub writer: Writer,
    pub line: Box<dyn Line>,
}

/// The transport's own view of a connection.
pub trait Line: Send + Sync {
    /// Turns a failure of the stream into the transport's account of it.
    fn explain(&self, error: &io::Error) -> Error;

    fn measure(&self) -> v1::LinkStatus;

    /// Looks after the connection while a channel runs on it.
    fn tend(&self) -> Pin<Box<dyn Future<Output = Infallible> + Send + '_>> {
        Box::pin(pending())
    }

    /// The partner said that it does not know the connection, so the path to it works.
    fn was_reset(&self) -> bool {
        false
    }
}

impl dyn Line {
    /// Fills in `status.link` at once. The future keeps it up to date, and tends the connection.
    pub fn watch(&self, status: &LinkStatus) -> impl Future<Output = Infallible> {
        let publish = move || {
            let link = self.measure();
            status.update(|report| report.link = Some(link));
        };
        publish();
        async move {
            let mut tending = self.tend();
            loop {
                tokio::select! {
                    never = &mut tending => return never,
                    () = sleep(MEASURE_INTERVAL) => publish(),
                }
            }
        }
    }
}

/// An IPv4 address as itself, though an IPv6 socket took it.
pub fn canonical(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip if ip.is_ipv4() => SocketAddr::new(ip, address.port()),
        _ => address,
    }
}

/// As a CONNAME is written.
pub fn shown(address: SocketAddr) -> String {
    match canonical(address) {
        SocketAddr::V6(zoned) if zoned.scope_id() != 0 => {
            format!("{}%{}({})", zoned.ip(), zoned.scope_id(), zoned.port())
        }
        plain => format!("{}({})", plain.ip(), plain.port()),
    }
}

pub fn unavailable(cause: String) -> Error {
    Error::new(Reason::HOST_NOT_AVAILABLE, cause)
}

/// It leaves out the caller's port, which differs at each retry.
pub fn unfinished_handshake(caller: SocketAddr) -> Error {
    let cause = format!("a caller at {} did not complete its handshake", caller.ip());
    Error::new(Reason::PROTOCOL_ERROR, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_shown_as_connection_names() {
        for (address, expected) in [
            ("[::ffff:127.0.0.1]:7", "127.0.0.1(7)"),
            ("[::1]:7", "::1(7)"),
            ("[fe80::1%2]:7", "fe80::1%2(7)"),
        ] {
            assert_eq!(shown(address.parse().unwrap()), expected);
        }
    }
}
