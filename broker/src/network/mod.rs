//! Where connections come in: the local socket, and each listener's UDP and TCP port.

mod listeners;
mod local_socket;
mod tls_port;

use std::{io, time::Duration};

pub use self::tls_port::network_caller;
pub use self::{
    listeners::{Listen, Listeners},
    local_socket::LocalSocket,
};

/// A failed accept is usually a lack of file descriptors, which trying again at once cannot cure.
async fn pause_after_failed_accept(error: &io::Error) {
    tracing::warn!(%error, "cannot accept a connection");
    tokio::time::sleep(Duration::from_millis(250)).await;
}
