//! What the command line and the console both show and do, as clients of a queue manager.

pub mod admin;
pub mod clusters;
pub mod findings;
pub mod letters;
pub mod link;
pub mod message;
pub mod rendering;
pub mod status;
