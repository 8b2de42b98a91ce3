//! Channels over QUIC: one connection each, with one bidirectional stream.

mod congestion;
mod dial;
mod failure;
mod line;
mod listener;
mod probe;
mod site;
mod socket;

pub use dial::Dialer;
pub use listener::QuicListener;
pub use site::Site;
