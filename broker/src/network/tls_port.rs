//! Clients on a listener's TCP port, who reach the gRPC services with a certificate.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use ferrymq_channel_agent::Clients;
use ferrymq_engine::Caller;
use ferrymq_proto::{Error, Reason, log_ids};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio_rustls::StartHandshake;

use crate::services::{Connection, Entrance};

/// A client whose machine has gone is noticed, and its work backed out, after a few of these.
const KEEPALIVE: Duration = Duration::from_secs(2);

/// Anyone can cause a refusal, so they must not be able to fill the log.
const REFUSALS_LOGGED_A_SECOND: u32 = 10;

/// Connections that it has handed over outlive it.
pub struct ClientDoor {
    tls: Arc<rustls::ServerConfig>,
    entrance: Entrance,
    /// When this second began, and the refusals logged in it.
    logged: Mutex<(Instant, u32)>,
}

impl ClientDoor {
    pub fn new(tls: Arc<rustls::ServerConfig>, entrance: Entrance) -> Self {
        Self {
            tls,
            entrance,
            logged: Mutex::new((Instant::now(), 0)),
        }
    }

    async fn let_in(
        &self,
        from: SocketAddr,
        hello: StartHandshake<TcpStream>,
    ) -> Result<(), Error> {
        let stream = hello.into_stream(self.tls.clone()).await;
        let stream = stream.map_err(|error| refusal(&error))?;
        let (socket, tls) = stream.get_ref();
        let keepalive = TcpKeepalive::new()
            .with_time(KEEPALIVE)
            .with_interval(KEEPALIVE);
        // It fails only if the client has gone already, which the first read then finds.
        let _ = SockRef::from(socket).set_tcp_keepalive(&keepalive);
        let certificate = tls.peer_certificates().and_then(<[_]>::first);
        let missing = || {
            Err(Error::new(
                Reason::NOT_AUTHORIZED,
                "the client showed no certificate",
            ))
        };
        let user = certificate.map_or_else(missing, ferrymq_trust::administrator);
        let address = Some(from.ip());
        let caller = user.clone().map(|user| Caller { user, address });
        let _ = self.entrance.send(Connection::new(stream, caller)).await;
        user.map(drop)
    }

    fn log(&self, address: SocketAddr, error: &Error) {
        let mut logged = self.logged.lock().unwrap_or_else(PoisonError::into_inner);
        let (second, count) = &mut *logged;
        if second.elapsed() >= Duration::from_secs(1) {
            (*second, *count) = (Instant::now(), 0);
        }
        if *count < REFUSALS_LOGGED_A_SECOND {
            *count += 1;
            tracing::warn!(id = log_ids::CLIENT_REFUSED, %address, reason = error.reason().code(), "{error}");
        }
    }
}

impl Clients for ClientDoor {
    async fn admit(&self, from: SocketAddr, hello: StartHandshake<TcpStream>) {
        if let Err(error) = self.let_in(from, hello).await {
            self.log(from, &error);
        }
    }

    fn turned_away(&self, from: SocketAddr, error: &io::Error) {
        self.log(from, &refusal(error));
    }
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
