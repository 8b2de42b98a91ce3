//! The Rust client for FerryMQ queue managers.
