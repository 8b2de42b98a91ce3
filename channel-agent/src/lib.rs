//! Message channel agents: the protocol's state machines and their transport.
//!
//! [`protocol`] has no I/O or clock. [`run_sender`] and [`QuicListener`] drive it over QUIC, and
//! reach the queue manager through [`port`].

mod backoff;
mod credentials;
mod driver;
mod log;
pub mod port;
pub mod protocol;
mod quic;
mod receiving;
mod sending;
pub mod status;

pub use backoff::Retry;
pub use credentials::{Credentials, Holder};
pub use protocol::StopMode;
pub use quic::{QuicListener, Site};
pub use sending::{SenderExit, SenderSettings, run_sender};
