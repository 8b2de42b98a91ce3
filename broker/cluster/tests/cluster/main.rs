//! Real repositories over a pretend network, and the workload algorithm.

mod balancing;
mod bounds;
mod commands;
mod forgery;
mod joining;
mod lifetimes;
mod ordering;
mod replacement;
mod simulation;
mod world;
