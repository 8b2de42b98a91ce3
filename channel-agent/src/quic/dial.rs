//! Reaching a partner's UDP port.

use std::{
    future::ready,
    io,
    net::SocketAddr,
    pin::pin,
    sync::{Arc, atomic::Ordering},
};

use ferrymq_proto::{Error, TLS_SERVER_NAME};
use quinn::{Endpoint, TokioRuntime};
use tokio::time::timeout;

use super::{
    failure,
    line::QuicLine,
    probe::Traffic,
    site::{Site, endpoint_config},
    socket::{self, WatchedSocket},
};
use crate::{
    origin::Route,
    transport::{ANSWER_LIMIT, CALLER_HANDSHAKE_LIMIT, Connection, shown, unavailable},
};

/// A UDP socket from which one address is dialled.
pub struct Dialer {
    endpoint: Endpoint,
    socket: Arc<WatchedSocket<Traffic>>,
    from: SocketAddr,
    to: SocketAddr,
}

impl Dialer {
    pub async fn bind(route: &Route) -> Result<Self, Error> {
        route.bind(|from| ready(Self::new(from, route.to))).await
    }

    fn new(from: SocketAddr, to: SocketAddr) -> io::Result<Self> {
        let socket = WatchedSocket::new(socket::bind(from)?, Traffic::default())?;
        let endpoint = Endpoint::new_with_abstract_socket(
            endpoint_config(),
            None,
            socket.clone(),
            Arc::new(TokioRuntime),
        )?;
        Ok(Self {
            from: endpoint.local_addr()?,
            endpoint,
            socket,
            to,
        })
    }

    pub async fn connect(&self, site: &Site) -> Result<Connection, Error> {
        let mut handshake = pin!(self.shake_hands(site));
        if let Ok(outcome) = timeout(ANSWER_LIMIT, &mut handshake).await {
            return outcome;
        }
        if !self.was_answered() {
            return Err(self.silence());
        }
        let stalled = |_| {
            unavailable(format!(
                "{} answers on UDP, but does not complete a QUIC handshake",
                shown(self.to)
            ))
        };
        let rest = CALLER_HANDSHAKE_LIMIT - ANSWER_LIMIT;
        timeout(rest, handshake).await.map_err(stalled)?
    }

    pub fn was_answered(&self) -> bool {
        self.socket.watcher.heard.load(Ordering::Relaxed)
    }

    pub fn silence(&self) -> Error {
        unavailable(format!("nothing answers on UDP at {}", shown(self.to)))
    }

    async fn shake_hands(&self, site: &Site) -> Result<Connection, Error> {
        let address = &shown(self.to);
        let explain = |error| failure::explain(&error, address);
        let connection = self
            .endpoint
            .connect_with(site.client.clone(), self.to, TLS_SERVER_NAME)
            .map_err(|error| unavailable(format!("{address} cannot be dialled on UDP ({error})")))?
            .await
            .map_err(explain)?;
        let peer = site
            .quic_peer(&connection)
            .inspect_err(|error| failure::refuse(&connection, error))?;
        let streams = connection.open_bi().await.map_err(explain)?;
        let line = QuicLine::new(connection, self.from, Some(self.socket.clone()));
        Ok(line.carry(peer, streams))
    }
}
