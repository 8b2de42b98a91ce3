//! A running queue manager: the engine joined to its store, channels and services.

mod backup;
mod certificates;
mod directory;
mod inside;
mod network;
mod programs;
mod queue_manager;
mod runner;
mod services;

pub use backup::{Backup, Examination, Manifest, Restore, Restored, Salvaged, Whole};
pub use directory::{create, delete, exists, list, log_file, running_process};
pub use ferrymq_trust::issue_client;
pub use inside::Inside;
pub use network::Listen;
pub use queue_manager::{QueueManager, RunOptions};
