//! The client's whole API, against a real queue manager in this process.

mod attributes;
mod backout_thresholds;
mod cancelling;
mod connecting;
mod consuming;
mod distribution_lists;
mod exactly_once;
mod failed_puts;
mod fixture;
mod get_options;
mod open_and_put_options;
mod putting_and_getting;
mod request_and_reply;
mod streaming;
mod units_of_work;
