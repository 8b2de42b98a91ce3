//! The engine's rules, one at a time.

#[path = "../support/mod.rs"]
mod support;

mod client_channels;
mod consumers;
mod deep_queues;
mod distribution_lists;
mod durability;
mod dynamic_queues;
mod named_clients;
mod puts_and_gets;
mod receiving;
mod reports_and_events;
mod routing;
mod sending;
mod triggering;
