//! Limits on clients, and what becomes of dead and slow ones, through the real binary.

mod limits;
mod liveness;

use std::net::SocketAddr;

use ferrymq_client::{ConnectOptions, Tls};
use ferrymq_integration_tests::QueueManager;

fn over_network(queue_manager: &QueueManager, address: SocketAddr) -> ConnectOptions {
    let file = |name| queue_manager.root().authority_file(name);
    let tls = Tls::new(file("ca.pem")).client_certificate(file("admin.pem"), file("admin.key"));
    ConnectOptions::new(queue_manager.name()).remote(address.to_string(), tls)
}

fn url_option(queue_manager: &QueueManager) -> String {
    format!("--url={}", queue_manager.port().address())
}
