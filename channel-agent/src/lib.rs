//! Message channel agents: the protocol's state machines and their transport.

pub mod port;
pub mod status;
