//! A listener's TCP port, where clients with a certificate reach the gRPC services.

use std::{
    io,
    net::SocketAddr,
    time::{Duration, Instant},
};

use ferrymq_engine::Caller;
use ferrymq_proto::{Error, Reason, log_ids};
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

use super::pause_after_failed_accept;
use crate::services::{Connection, Entrance};

const BACKLOG: i32 = 1024;
const MAX_HANDSHAKES: usize = 512;
const HANDSHAKE_TIME: Duration = Duration::from_secs(5);

/// A client whose machine has gone is noticed, and its work backed out, after a few of these.
const KEEPALIVE: Duration = Duration::from_secs(2);

/// Anyone can cause a refusal, so they must not be able to fill the log.
const REFUSALS_LOGGED_A_SECOND: u32 = 10;

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() && address.ip().is_unspecified() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

/// Never ends. Connections that it has handed over outlive it.
pub async fn accept_all(listener: TcpListener, acceptor: TlsAcceptor, entrance: Entrance) {
    let mut handshakes = JoinSet::new();
    let (mut second, mut logged) = (Instant::now(), 0);
    loop {
        tokio::select! {
            accepted = listener.accept(), if handshakes.len() < MAX_HANDSHAKES => match accepted {
                Ok((stream, address)) => {
                    let admitting = admit(stream, acceptor.clone(), entrance.clone());
                    handshakes.spawn(async move { admitting.await.map_err(|error| (address, error)) });
                }
                Err(error) => pause_after_failed_accept(&error).await,
            },
            Some(finished) = handshakes.join_next() => {
                let Ok(Err((address, error))) = finished else { continue };
                if second.elapsed() >= Duration::from_secs(1) {
                    (second, logged) = (Instant::now(), 0);
                }
                if logged < REFUSALS_LOGGED_A_SECOND {
                    logged += 1;
                    tracing::warn!(id = log_ids::CLIENT_REFUSED, %address, reason = error.reason().code(), "{error}");
                }
            }
        }
    }
}

async fn admit(stream: TcpStream, acceptor: TlsAcceptor, entrance: Entrance) -> Result<(), Error> {
    let address = stream.peer_addr().ok().map(|from| from.ip().to_canonical());
    let keepalive = TcpKeepalive::new()
        .with_time(KEEPALIVE)
        .with_interval(KEEPALIVE);
    // These fail only if the client has gone already, which the handshake then finds.
    let _ = (
        stream.set_nodelay(true),
        SockRef::from(&stream).set_tcp_keepalive(&keepalive),
    );
    // A probe that connects and says nothing, as health checks do, is not worth a log line.
    let handshake = async {
        match stream.peek(&mut [0]).await {
            Ok(1..) => acceptor.accept(stream).await.map(Some),
            _ => Ok(None),
        }
    };
    let timed = tokio::time::timeout(HANDSHAKE_TIME, handshake).await;
    let Some(stream) = timed
        .map_err(io::Error::from)
        .flatten()
        .map_err(|error| refusal(&error))?
    else {
        return Ok(());
    };
    let certificate = stream
        .get_ref()
        .1
        .peer_certificates()
        .and_then(<[_]>::first);
    let missing = || {
        Err(Error::new(
            Reason::NOT_AUTHORIZED,
            "the client showed no certificate",
        ))
    };
    let user = certificate.map_or_else(missing, ferrymq_trust::administrator);
    let _ = entrance
        .send(Connection::new(
            stream,
            user.clone().map(|user| Caller { user, address }),
        ))
        .await;
    user.map(drop)
}

fn refusal(error: &io::Error) -> Error {
    use rustls::Error::{InvalidCertificate, InvalidMessage, NoCertificatesPresented};
    let with_certificate =
        "Connect over TLS 1.3, with a client certificate that the data root's CA signed.";
    let (reason, cause) = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(InvalidCertificate(fault)) => (
            Reason::SSL_INITIALIZATION_ERROR,
            format!("a client's certificate is not trusted ({fault})"),
        ),
        Some(NoCertificatesPresented) => (
            Reason::SSL_INITIALIZATION_ERROR,
            "a client showed no certificate".to_owned(),
        ),
        Some(InvalidMessage(_)) => (
            Reason::PROTOCOL_ERROR,
            "something that is not TLS arrived on the TCP port".to_owned(),
        ),
        _ => (
            Reason::SSL_INITIALIZATION_ERROR,
            format!("a client's TLS handshake failed ({error})"),
        ),
    };
    Error::new(reason, cause).with_remedy(with_certificate)
}
