//! Accepting channels on a UDP port.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use ferrymq_proto::{Error, Reason};
use quinn::{ConnectionId, ConnectionIdGenerator, Endpoint, Incoming, TokioRuntime};
use quinn_proto::HashedConnectionIdGenerator;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, oneshot},
    task::JoinSet,
    time::timeout,
};

use super::{
    failure,
    line::QuicLine,
    site::{QUIC_VERSION, Site},
    socket::{self, LONG_HEADER, WatchedSocket, Watcher},
};
use crate::{
    answering::Reception,
    driver::stopped,
    log,
    transport::{self, LISTENER_HANDSHAKE_LIMIT, canonical, unfinished_handshake},
};

const MAX_HANDSHAKES: usize = 128;
const GARBAGE_LOG_INTERVAL: Duration = Duration::from_secs(10);

/// QUIC lingers on a closed connection for a few round trips, and a caller can stretch those.
const RELEASE_LIMIT: Duration = Duration::from_secs(10);

pub struct QuicListener {
    site: Arc<Site>,
    endpoint: Endpoint,
    address: SocketAddr,
    released: oneshot::Receiver<()>,
}

/// Reports datagrams that cannot be QUIC for this listener, which quinn then discards.
struct GarbageWatch {
    port: u16,
    connection_ids: HashedConnectionIdGenerator,
    tally: Mutex<Tally>,
    /// Dropped once the port is free.
    _release: oneshot::Sender<()>,
}

#[derive(Default)]
struct Tally {
    datagrams: u64,
    last_logged: Option<Instant>,
}

impl QuicListener {
    /// Call it within a tokio runtime. `[::]` takes IPv4 too.
    pub fn bind(site: Arc<Site>, address: SocketAddr) -> io::Result<Self> {
        let socket = socket::bind(address)?;
        let address = socket.local_addr()?;
        let (config, connection_ids) = site.listener_config(address);
        let (release, released) = oneshot::channel();
        let watcher = GarbageWatch {
            port: address.port(),
            connection_ids,
            tally: Mutex::default(),
            _release: release,
        };
        let endpoint = Endpoint::new_with_abstract_socket(
            config,
            Some(site.server.clone()),
            WatchedSocket::new(socket, watcher)?,
            Arc::new(TokioRuntime),
        )?;
        Ok(Self {
            site,
            endpoint,
            address,
            released,
        })
    }

    /// Returns once `reception` has stopped, its channels have closed and the port is free.
    pub async fn serve(self, reception: &Arc<Reception>) {
        let handshakes = Arc::new(Semaphore::new(MAX_HANDSHAKES));
        let (mut connections, mut stop) = (JoinSet::new(), reception.stop_signal());
        loop {
            tokio::select! {
                () = stopped(&mut stop) => break,
                Some(_) = connections.join_next() => {}
                Some(incoming) = self.endpoint.accept() => {
                    if let Some((incoming, permit)) = admit(incoming, &handshakes, reception) {
                        connections.spawn(answer(self.site.clone(), self.address, incoming, permit, reception.clone()));
                    }
                }
            }
        }
        self.endpoint.set_server_config(None);

        while connections.join_next().await.is_some() {}
        self.endpoint.close(0u32.into(), b"");
        drop(self.endpoint);
        let _ = timeout(RELEASE_LIMIT, self.released).await;
    }
}

/// When handshakes pile up, a caller must first prove its address, so forged ones take no slot.
fn admit(
    incoming: Incoming,
    handshakes: &Arc<Semaphore>,
    reception: &Reception,
) -> Option<(Incoming, OwnedSemaphorePermit)> {
    if handshakes.available_permits() < MAX_HANDSHAKES / 2 && !incoming.remote_address_validated() {
        // It fails only for a caller that was already asked, and dropping that one refuses it.
        let _ = incoming.retry();
        return None;
    }
    let Ok(permit) = handshakes.clone().try_acquire_owned() else {
        incoming.refuse();
        let cause =
            format!("a caller was refused, because {MAX_HANDSHAKES} handshakes are under way");
        let error = Error::new(Reason::MAX_CONNS_LIMIT_REACHED, cause).with_remedy(
            "Senders dial again by themselves. If it lasts, find what floods the port.",
        );
        reception.log_failure(None, None, &error);
        return None;
    };
    Some((incoming, permit))
}

async fn answer(
    site: Arc<Site>,
    bound: SocketAddr,
    incoming: Incoming,
    permit: OwnedSemaphorePermit,
    reception: Arc<Reception>,
) {
    let caller = canonical(incoming.remote_address());
    let mut stop = reception.stop_signal();
    let outcome = tokio::select! {
        () = stopped(&mut stop) => return,
        outcome = timeout(LISTENER_HANDSHAKE_LIMIT, authenticate(&site, bound, incoming, caller)) => outcome,
    };

    match outcome.unwrap_or_else(|_| Err(unfinished_handshake(caller))) {
        Ok(connection) => reception.answer(connection, permit).await,
        Err(error) => reception.log_failure(None, None, &error),
    }
}

/// Its errors leave out the caller's port, which differs at each retry.
async fn authenticate(
    site: &Site,
    bound: SocketAddr,
    incoming: Incoming,
    caller: SocketAddr,
) -> Result<transport::Connection, Error> {
    let explain = |error| failure::explain(&error, format!("the caller at {}", caller.ip()));
    let connection = incoming.await.map_err(explain)?;
    let peer = site
        .quic_peer(&connection)
        .inspect_err(|error| failure::refuse(&connection, error))?;
    let streams = connection.accept_bi().await.map_err(explain)?;
    Ok(QuicLine::new(connection, bound, None).carry(peer, streams))
}

impl GarbageWatch {
    fn could_be_ours(&self, datagram: &[u8]) -> bool {
        match datagram.split_first() {
            None => false,
            Some((first, rest)) if first & LONG_HEADER != 0 => {
                rest.starts_with(&QUIC_VERSION.to_be_bytes())
            }
            Some((_, rest)) => rest
                .get(..self.connection_ids.cid_len())
                .is_some_and(|id| self.connection_ids.validate(&ConnectionId::new(id)).is_ok()),
        }
    }
}

impl Watcher for GarbageWatch {
    fn received(&self, datagram: &[u8], from: SocketAddr) {
        if self.could_be_ours(datagram) {
            return;
        }
        let mut tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        tally.datagrams += 1;
        if tally
            .last_logged
            .is_some_and(|logged| logged.elapsed() < GARBAGE_LOG_INTERVAL)
        {
            return;
        }
        tally.last_logged = Some(Instant::now());
        let cause = format!(
            "{} bytes from {} to UDP port {} are not part of any channel, and were discarded ({} such datagrams so far)",
            datagram.len(),
            from.ip().to_canonical(),
            self.port,
            tally.datagrams
        );
        log::failed(None, None, &Error::new(Reason::PROTOCOL_ERROR, cause));
    }
}

impl std::fmt::Debug for GarbageWatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GarbageWatch")
            .field("port", &self.port)
            .finish_non_exhaustive()
    }
}
