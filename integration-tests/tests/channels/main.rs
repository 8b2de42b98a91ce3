//! Channels between real queue managers on loopback.

mod commands;
mod delivery;
mod limits;
mod pairings;
mod partners;
mod routes;

const DEAD_LETTERS: &str = "SYSTEM.DEAD.LETTER.QUEUE";
