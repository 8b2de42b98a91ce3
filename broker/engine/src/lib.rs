//! The queue manager's state and rules, with no I/O, clock or randomness of its own.
//!
//! The [`Engine`] applies each request to memory at once. What must last goes into one ordered
//! stream of commits, and each output is held until the commits that it depends on are durable.
//! Its driver repeats these steps:
//!
//! 1. [`Engine::advance_clock`], then [`Engine::handle`] for every input that is waiting.
//! 2. [`Engine::settle`], which serves whoever those inputs unblocked and returns the commit.
//! 3. Write the commit, and report it with [`Input::Durable`] once it is synced.
//! 4. Act on [`Engine::outputs`].
//!
//! After a failed write, drop the engine with all that it holds and make a new one from the store.

mod admin;
mod channels;
mod client;
mod cluster;
mod definitions;
mod depth_events;
mod engine;
mod ids;
mod io;
mod journal;
mod lookups;
mod outbox;
mod partners;
mod placing;
mod queue;
mod redefining;
mod routing;
mod rules;
mod security;
mod spans;
mod state;
mod timers;
mod triggers;

pub use admin::{Demand, QueueReport, initial_records};
pub use channels::{InDoubt, InDoubtPage, Whereabouts};
pub use client::{ClientEvent, Outcome, Sent};
pub use engine::{Engine, Options};
pub use io::{AgentId, Input, Now, Output, SessionId};
pub use rules::Rule;
#[cfg(debug_assertions)]
pub use rules::break_rule;
pub use security::{Caller, LoginAttempt};
