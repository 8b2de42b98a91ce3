//! Channels between real processes, on a network that fails. Each queue manager has a network
//! namespace of its own, joined to the other's and to nothing else.
//!
//! Recovery times are printed. `make network` also asserts them, after more and longer outages.

mod addresses;
mod fallback;
mod flaps;
mod flow;
mod outages;
mod sites;
mod status;
mod timing;
