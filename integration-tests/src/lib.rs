//! Runs real `ferry` processes for the tests and the benchmark, and audits what they deliver.
//!
//! The harness panics when it cannot do as asked. Dropping its values ends their processes and
//! removes their files; during a panic, they print their logs first.

pub mod audit;
pub mod binary;
pub mod careless;
pub mod cluster;
mod command;
pub mod host;
pub mod kills;
pub mod noise;
pub mod numbered;
mod paths;
mod port;
mod queue_manager;
mod root;
mod wait;

pub use command::{Outcome, Process, run};
pub use paths::{checkout, python_home};
pub use port::Port;
pub use queue_manager::{QueueManager, assert_has, json_lines, lines};
pub use root::Root;
pub use wait::{PATIENCE, block_on, wait_for, wait_until};
