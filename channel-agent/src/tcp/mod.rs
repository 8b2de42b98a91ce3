//! Channels over TLS on TCP, on a port that they share with clients.

mod dial;
mod handshakes;
mod line;
mod listener;
mod statistics;

pub use dial::{connect, was_refused};
pub use listener::{Clients, TcpListener};
