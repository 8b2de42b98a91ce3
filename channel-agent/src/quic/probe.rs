//! Finding out soon that a silent partner has restarted.

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use quinn::{AsyncUdpSocket, Connection, udp::Transmit};
use tokio::time::sleep;

use super::socket::{LONG_HEADER, WatchedSocket, Watcher};
use crate::protocol::HEARTBEAT_INTERVAL;

const PROBE_INTERVAL: Duration = Duration::from_millis(250);

/// Enough of a packet to hold its connection id, and to be answered with a stateless reset.
const PROBE_BYTES: usize = 64;

#[derive(Debug, Default)]
pub struct Traffic {
    pub heard: AtomicBool,
    /// The start of the last packet sent after the handshake.
    probe: Mutex<Option<[u8; PROBE_BYTES]>>,
}

/// Probes a partner that has fallen silent. With a full congestion window QUIC sends only at
/// doubling intervals, and would be slow to draw the reset from a listener that has restarted.
/// One that has not restarted discards the probe.
pub async fn watch_for_restart(
    socket: &WatchedSocket<Traffic>,
    connection: &Connection,
) -> Infallible {
    let traffic = &socket.watcher;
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
            let _ = socket.try_send(&Transmit {
                destination: connection.remote_address(),
                ecn: None,
                contents: &probe,
                segment_size: None,
                src_ip: None,
            });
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
