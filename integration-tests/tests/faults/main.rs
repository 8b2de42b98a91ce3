//! Kills, failed writes and peers that misbehave.

mod careless_clients;
mod commands_through_kills;
mod failed_write;
mod garbage_on_the_port;
mod long_outage;
mod restart;
mod sigkill_under_load;
