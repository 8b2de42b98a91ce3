//! Message channel agents: the protocol's state machines and their transport.
//!
//! [`protocol`] has no I/O or clock. [`run_agent`] dials and [`Reception`] answers; both drive it
//! over a transport, and reach the queue manager through [`port`].

mod agent;
mod answering;
mod backoff;
mod calling;
mod conversation;
mod credentials;
mod driver;
mod identity;
mod log;
pub mod port;
pub mod protocol;
mod quic;
pub mod status;
mod token;
mod transport;

pub use agent::{AgentControls, AgentExit, AgentSettings, run_agent};
pub use answering::Reception;
pub use backoff::Retry;
pub use calling::{join, ping};
pub use credentials::{Credentials, Holder};
pub use protocol::StopMode;
pub use quic::{QuicListener, Site};
pub use token::Token;
