//! How soon a flow must resume.

use std::{
    env,
    io::{self, Write},
    thread,
    time::Duration,
};

/// From the network's return.
pub const RESUME_BOUND: Duration = Duration::from_secs(5);

/// The same where the channel must find another transport or address.
pub const DETOUR_BOUND: Duration = Duration::from_secs(10);

/// Only under `make network`, since a busy machine can miss any bound.
pub fn is_asserted() -> bool {
    env::var_os("FERRY_TEST_TIMED").is_some()
}

#[track_caller]
pub fn record(event: &str, took: Duration, bound: Duration) {
    let (thread, seconds) = (thread::current(), took.as_secs_f64());
    let line = format!(
        "{}: resumed {seconds:.2} s after {event}",
        thread.name().unwrap()
    );
    // The test harness would hide what `println!` prints.
    let mut uncaptured = io::stdout();
    writeln!(uncaptured, "{line}").unwrap();
    assert!(
        took <= bound || !is_asserted(),
        "{line}, which is over {bound:?}"
    );
}
