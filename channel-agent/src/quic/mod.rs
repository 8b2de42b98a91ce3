//! Channels over QUIC: one connection each, with one bidirectional stream.

mod dial;
mod failure;
mod listener;
mod site;
mod socket;

pub use dial::dial;
pub use listener::QuicListener;
pub use site::Site;
