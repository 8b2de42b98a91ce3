//! Reaching a partner's listener.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    pin::pin,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use ferrymq_proto::{ConnectionName, Error, Reason, TLS_SERVER_NAME, link::Dialing};
use quinn::{AsyncUdpSocket, Connection, Endpoint, TokioRuntime, udp::Transmit};
use tokio::{
    net::lookup_host,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    failure,
    site::{Site, endpoint_config},
    socket::{self, LONG_HEADER, WatchedSocket, Watcher},
};
use crate::{
    protocol::HEARTBEAT_INTERVAL,
    status::LinkStatus,
    transport::{self, Watching},
};

/// QUIC repeats its first packet ever more slowly, so a silent address is soon dialled afresh.
const ANSWER_LIMIT: Duration = Duration::from_millis(1500);

/// How long a handshake may go on once the address has answered.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

/// A host's addresses are raced, each starting this long after the one before.
const ADDRESS_STAGGER: Duration = Duration::from_millis(100);
const MAX_ADDRESSES: usize = 8;

const PROBE_INTERVAL: Duration = Duration::from_millis(250);

/// Enough of a packet to hold its connection id, and to be answered with a stateless reset.
const PROBE_BYTES: usize = 64;

/// The connection under a call's streams.
pub struct Line {
    connection: Connection,
    socket: Arc<WatchedSocket<Traffic>>,
}

#[derive(Debug, Default)]
struct Traffic {
    heard: AtomicBool,
    /// The start of the last packet sent after the handshake.
    probe: Mutex<Option<[u8; PROBE_BYTES]>>,
}

/// Tries the entries of a CONNAME in order, until `greet` succeeds with one.
pub async fn dial<T, Greeting: Future<Output = Result<T, Error>>>(
    site: &Arc<Site>,
    dialing: &Dialing,
    greet: impl Fn(transport::Connection) -> Greeting,
) -> Result<T, Error> {
    let mut failure = None;
    for name in ConnectionName::parse_list(&dialing.connection_name)? {
        let greeted = match dial_host(site, &name).await {
            Ok(connection) => greet(connection).await,
            Err(error) => Err(error),
        };
        match greeted {
            Ok(greeted) => return Ok(greeted),
            Err(error) => failure = Some(most_telling(failure, error)),
        }
    }
    Err(failure.unwrap_or_else(|| unavailable("the channel has no CONNAME".into())))
}

impl transport::Line for Line {
    fn explain(&self, error: &io::Error) -> Error {
        failure::explain_stream(&self.connection, error, self.connection.remote_address())
    }

    fn watch<'a>(&'a self, _: &'a LinkStatus) -> Watching<'a> {
        Box::pin(self.watch_for_restart())
    }
}

impl Line {
    /// Probes a partner that has fallen silent. With a full congestion window QUIC sends only at
    /// doubling intervals, and would be slow to draw the reset from a listener that has restarted.
    /// One that has not restarted discards the probe.
    pub async fn watch_for_restart(&self) -> Infallible {
        let traffic = &self.socket.watcher;
        let mut silence = Duration::ZERO;
        loop {
            sleep(PROBE_INTERVAL).await;
            silence += PROBE_INTERVAL;
            if traffic.heard.swap(false, Ordering::Relaxed) {
                silence = Duration::ZERO;
            }
            let probe = *traffic.probe.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(probe) = probe.filter(|_| silence >= HEARTBEAT_INTERVAL) {
                // A probe that cannot be sent is as good as one that was lost.
                let _ = self.socket.try_send(&Transmit {
                    destination: self.connection.remote_address(),
                    ecn: None,
                    contents: &probe,
                    segment_size: None,
                    src_ip: None,
                });
            }
        }
    }
}

impl Watcher for Traffic {
    fn received(&self, _: &[u8], _: SocketAddr) {
        self.heard.store(true, Ordering::Relaxed);
    }

    fn sent(&self, datagrams: &[u8]) {
        if let Some(start) = datagrams.first_chunk::<PROBE_BYTES>()
            && start[0] & LONG_HEADER == 0
        {
            *self.probe.lock().unwrap_or_else(PoisonError::into_inner) = Some(*start);
        }
    }
}

async fn dial_host(
    site: &Arc<Site>,
    name: &ConnectionName,
) -> Result<transport::Connection, Error> {
    let host = &name.host;
    let addresses = lookup_host((host.as_str(), name.port))
        .await
        .map_err(|error| unavailable(format!("host {host:?} cannot be looked up ({error})")))?;
    let mut attempts = JoinSet::new();
    for (turn, address) in (0..).zip(addresses.take(MAX_ADDRESSES)) {
        let site = site.clone();
        attempts.spawn(async move {
            if turn > 0 {
                sleep(ADDRESS_STAGGER * turn).await;
            }
            dial_address(&site, address).await
        });
    }
    let mut failure = None;
    while let Some(Ok(attempt)) = attempts.join_next().await {
        match attempt {
            Ok(call) => return Ok(call),
            Err(error) => failure = Some(most_telling(failure, error)),
        }
    }
    Err(failure.unwrap_or_else(|| unavailable(format!("host {host:?} has no address"))))
}

async fn dial_address(site: &Site, address: SocketAddr) -> Result<transport::Connection, Error> {
    let cannot_dial =
        |error: io::Error| unavailable(format!("{address} cannot be dialled ({error})"));
    let any = match address {
        SocketAddr::V4(_) => SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0)),
    };
    let socket = socket::bind(any)
        .and_then(|socket| WatchedSocket::new(socket, Traffic::default()))
        .map_err(cannot_dial)?;
    let connecting = Endpoint::new_with_abstract_socket(
        endpoint_config(),
        None,
        socket.clone(),
        Arc::new(TokioRuntime),
    )
    .map_err(cannot_dial)?
    .connect_with(site.client.clone(), address, TLS_SERVER_NAME)
    .map_err(|error| cannot_dial(io::Error::other(error)))?;
    let mut handshake = pin!(async {
        let explain = |error| failure::explain(&error, address);
        let connection = connecting.await.map_err(explain)?;
        let peer = site
            .quic_peer(&connection)
            .inspect_err(|error| failure::refuse(&connection, error))?;
        let (writer, reader) = connection.open_bi().await.map_err(explain)?;
        let line = Line {
            connection,
            socket: socket.clone(),
        };
        Ok(transport::Connection {
            peer,
            reader: Box::new(reader),
            writer: Box::new(writer),
            line: Box::new(line),
        })
    });
    if let Ok(outcome) = timeout(ANSWER_LIMIT, &mut handshake).await {
        return outcome;
    }
    if !socket.watcher.heard.load(Ordering::Relaxed) {
        return Err(unavailable(format!("nothing answers on UDP at {address}")));
    }
    let stalled = |_| {
        unavailable(format!(
            "{address} answers, but does not complete a QUIC handshake"
        ))
    };
    timeout(HANDSHAKE_LIMIT, handshake).await.map_err(stalled)?
}

/// A refusal says more than silence does.
fn most_telling(earlier: Option<Error>, later: Error) -> Error {
    match earlier {
        Some(earlier) if earlier.reason() != Reason::HOST_NOT_AVAILABLE => earlier,
        _ => later,
    }
}

fn unavailable(cause: String) -> Error {
    Error::new(Reason::HOST_NOT_AVAILABLE, cause)
}
