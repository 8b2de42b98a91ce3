//! The client's whole API, against a real queue manager in this process.

mod cancelling;
mod connecting;
mod consuming;
mod failed_puts;
mod fixture;
mod putting_and_getting;
mod units_of_work;
