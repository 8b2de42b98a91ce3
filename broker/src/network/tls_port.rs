//! Clients on a listener's TCP port, who reach the gRPC services over TLS.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use ferrymq_channel_agent::Clients;
use ferrymq_engine::Caller;
use ferrymq_proto::{Error, Reason, log_ids};
use ferrymq_security::check_name;
use ferrymq_trust::ClientTrust;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio_rustls::StartHandshake;

use crate::{
    certificates::Certificates,
    services::{Connection, Entrance},
};

/// A client whose machine has gone is noticed, and its work backed out, after a few of these.
const KEEPALIVE: Duration = Duration::from_secs(2);

/// Anyone can cause a refusal, so they must not be able to fill the log.
const REFUSALS_LOGGED_A_SECOND: u32 = 10;

/// Connections that it has handed over outlive it.
pub struct ClientDoor {
    certificates: Arc<Certificates>,
    entrance: Entrance,
    /// When this second began, and the refusals logged in it.
    logged: Mutex<(Instant, u32)>,
}

impl ClientDoor {
    pub fn new(certificates: Arc<Certificates>, entrance: Entrance) -> Self {
        Self {
            certificates,
            entrance,
            logged: Mutex::new((Instant::now(), 0)),
        }
    }

    async fn let_in(
        &self,
        from: SocketAddr,
        hello: StartHandshake<TcpStream>,
    ) -> Result<(), Error> {
        let trust = self.certificates.clients();
        let stream = hello.into_stream(trust.acceptor.clone()).await;
        let stream = stream.map_err(|error| refusal(&error))?;
        let (socket, tls) = stream.get_ref();
        let keepalive = TcpKeepalive::new()
            .with_time(KEEPALIVE)
            .with_interval(KEEPALIVE);
        // It fails only if the client has gone already, which the first read then finds.
        let _ = SockRef::from(socket).set_tcp_keepalive(&keepalive);
        let caller = network_caller(&trust, from.ip(), tls.peer_certificates());
        let outcome = caller.as_ref().map(drop).map_err(Error::clone);
        let _ = self.entrance.send(Connection::new(stream, caller)).await;
        outcome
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

/// `chain` is what the TLS handshake verified.
pub fn network_caller(
    trust: &ClientTrust,
    address: IpAddr,
    chain: Option<&[impl AsRef<[u8]>]>,
) -> Result<Caller, Error> {
    let stranger = Caller {
        address: Some(address),
        ..Caller::default()
    };
    let Some(chain) = chain else {
        return Ok(stranger);
    };
    trust.identify(chain).map(|presented| Caller {
        // Any other name could pass for a partner's, or break a log line.
        user: Some(presented.name)
            .filter(|name| check_name(name).is_ok())
            .unwrap_or_default(),
        is_owner: presented.is_administrator,
        certificate: Some(Arc::new(presented.certificate)),
        ..stranger
    })
}

fn refusal(error: &io::Error) -> Error {
    use rustls::Error::{InvalidCertificate, InvalidMessage};
    let with_certificate =
        "Connect over TLS 1.3, with no certificate or one that a CA for clients signed.";
    let (reason, cause) = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(InvalidCertificate(fault)) => (
            Reason::SSL_INITIALIZATION_ERROR,
            format!("a client's certificate is not trusted ({fault})"),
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
