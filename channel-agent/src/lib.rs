//! Message channel agents: the protocol's state machines and their transport.
//!
//! [`protocol`] has no I/O or clock. [`run_agent`] dials and [`Listener`] answers; both drive it
//! over a transport, and reach the queue manager through [`port`].

mod agent;
mod answering;
mod authorities;
mod backoff;
mod calling;
mod conversation;
mod credentials;
mod dialing;
mod driver;
mod fallback;
mod identity;
mod listener;
mod log;
mod origin;
pub mod port;
pub mod protocol;
mod quic;
pub mod status;
mod tcp;
mod token;
mod transport;

pub use agent::{AgentControls, AgentExit, AgentSettings, run_agent};
pub use authorities::{Authorities, Objection};
pub use backoff::Retry;
pub use calling::{join, ping};
pub use credentials::{Credentials, Holder};
pub use listener::Listener;
pub use protocol::StopMode;
pub use quic::Site;
pub use tcp::Clients;
pub use token::Token;
