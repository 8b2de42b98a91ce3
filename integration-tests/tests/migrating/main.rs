//! Scripts and dumps that were written for IBM MQ, through the real binary.

mod classes;
mod corpus;
mod displays;
mod dumps;
mod services;
mod streaming;

use ferrymq_integration_tests::{QueueManager, Root};

/// For scripts that name other people's hosts and programs.
fn without_services(name: &str) -> QueueManager {
    let root = Root::temporary();
    let mut site = root.create(name);
    site.start_with(&["--no-services"]);
    site.mqsc("DELETE LISTENER(SYSTEM.LISTENER.TCP.1)");
    site
}
