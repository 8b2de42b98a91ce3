//! Reaching a partner's TCP port.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    time::Duration,
};

use ferrymq_proto::{Error, Reason, TLS_SERVER_NAME};
use rustls::{AlertDescription, pki_types::ServerName};
use socket2::SockRef;
use tokio::{
    net::{TcpSocket, TcpStream},
    time::timeout,
};
use tokio_rustls::TlsConnector;

use super::line::{self, tls_fault};
use crate::{
    Site,
    identity::ALPN,
    origin::Route,
    transport::{ANSWER_LIMIT, CALLER_HANDSHAKE_LIMIT, Connection, shown, unavailable},
};

const REFUSED: &str = "TCP is refused at";

pub struct Failure {
    pub error: Error,
    /// The host is there, and nothing listens on the port.
    pub refused: bool,
}

pub async fn connect(site: &Site, route: &Route) -> Result<Connection, Failure> {
    let address = shown(route.to);
    let stream = route.bind(|from| open(from, route.to)).await?;
    let stream = stream.map_err(|error| Failure {
        refused: error.kind() == ErrorKind::ConnectionRefused,
        error: unavailable(match error.kind() {
            ErrorKind::ConnectionRefused => format!("{REFUSED} {address}"),
            ErrorKind::TimedOut => format!("nothing answers on TCP at {address}"),
            _ => format!("{address} cannot be reached on TCP ({error})"),
        }),
    })?;
    let name = ServerName::try_from(TLS_SERVER_NAME).expect("it is a DNS name");
    let handshake = TlsConnector::from(site.identity.client.clone()).connect(name, stream);
    let stream = timeout(CALLER_HANDSHAKE_LIMIT, handshake)
        .await
        .map_err(io::Error::from)
        .flatten()
        .map_err(|error| explain_handshake(&error, &address))?;
    if stream.get_ref().1.alpn_protocol() != Some(ALPN) {
        return Err(no_channels(&address).into());
    }
    Ok(line::identify(site, stream.into(), route.to, address)
        .await?
        .into())
}

/// Whether a dial failed so, at any of its addresses.
pub fn was_refused(error: &Error) -> bool {
    error.cause().contains(REFUSED)
}

/// The outer error is about `from`, and the inner one about `to`.
async fn open(from: SocketAddr, to: SocketAddr) -> io::Result<io::Result<TcpStream>> {
    let socket = match to {
        SocketAddr::V4(_) => TcpSocket::new_v4(),
        SocketAddr::V6(_) => TcpSocket::new_v6(),
    }?;
    socket.set_nodelay(true)?;
    // A connection that was given up must not keep its port, or go on sending what it held.
    SockRef::from(&socket).set_linger(Some(Duration::ZERO))?;
    if from.port() != 0 {
        socket.set_reuseaddr(true)?;
    }
    if from.port() != 0 || !from.ip().is_unspecified() {
        socket.bind(from)?;
    }
    let connected = timeout(ANSWER_LIMIT, socket.connect(to)).await;
    match connected.map_err(io::Error::from).flatten() {
        // Another channel joins these same two ports.
        Err(error) if from.port() != 0 && error.kind() == ErrorKind::AddrNotAvailable => {
            Err(ErrorKind::AddrInUse.into())
        }
        connected => Ok(connected),
    }
}

fn explain_handshake(error: &io::Error, address: &str) -> Error {
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};
    match tls_fault(error) {
        Some(AlertReceived(AlertDescription::NoApplicationProtocol)) => no_channels(address),
        Some(InvalidMessage(_)) => foreign(format!(
            "what answers on TCP at {address} does not speak TLS, so it is not FerryMQ"
        )),
        Some(InvalidCertificate(fault)) => Error::new(
            Reason::SSL_INITIALIZATION_ERROR,
            format!("the certificate of {address} cannot be used ({fault})"),
        ),
        Some(fault) => foreign(format!(
            "what answers on TCP at {address} does not speak TLS 1.3 as FerryMQ does ({fault})"
        )),
        None if error.kind() == ErrorKind::TimedOut => unavailable(format!(
            "{address} accepts a TCP connection, but does not complete a TLS handshake"
        )),
        None => unavailable(format!(
            "{address} accepts a TCP connection, but closes or resets it during the TLS handshake"
        )),
    }
}

fn no_channels(address: &str) -> Error {
    foreign(format!(
        "the TLS server at {address} takes no FerryMQ channels on TCP"
    ))
}

fn foreign(cause: String) -> Error {
    Error::new(Reason::PROTOCOL_ERROR, cause).with_remedy(
        "Check that CONNAME names the listener of an up-to-date FerryMQ queue manager, \
         and that no proxy on the way ends TLS.",
    )
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let refused = false;
        Self { error, refused }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
