//! Parts local connections from network ones, which are limited and watched.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ferrymq_proto::log_ids;
use rustix::process::{Resource, getrlimit};
use tokio::sync::{Semaphore, mpsc};

use super::{Connection, Entrance};

/// Kept for the store, channels, handshakes and local clients.
const RESERVED_DESCRIPTORS: u64 = 4096;

const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub async fn sort(mut arrivals: mpsc::Receiver<Connection>, local: Entrance, network: Entrance) {
    let open_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let most = network_share(open_files);
    let descriptors = Arc::new(Semaphore::new(most));
    let mut next_log = Instant::now();
    while let Some(connection) = arrivals.recv().await {
        if connection.is_local() {
            let _ = local.send(connection).await;
        } else if let Ok(descriptor) = descriptors.clone().try_acquire_owned() {
            let _ = network.send(connection.watched(descriptor)).await;
        } else if Instant::now() >= next_log {
            next_log = Instant::now() + LOG_INTERVAL;
            tracing::warn!(
                id = log_ids::NETWORK_CONNECTIONS_FULL,
                "refused a network connection: {most} are open, which is their share of {open_files} open files"
            );
        }
    }
}

fn network_share(open_files: u64) -> usize {
    let share = open_files
        .saturating_sub(RESERVED_DESCRIPTORS)
        .max(open_files / 8);
    share.min(Semaphore::MAX_PERMITS as u64) as usize
}
