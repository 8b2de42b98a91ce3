//! Waiting for the client on a caller's thread, which may be in a signal handler, or ending.

use std::cell::Cell;

use ferrymq_client::Error;
use ferrymq_mqi_definitions::MQRC_CALL_IN_PROGRESS;
use ferrymq_mqi_formats::fault;
use tokio::runtime::Handle;

use crate::boundary::on_another_thread;

thread_local! {
    static IS_WAITING: Cell<bool> = const { Cell::new(false) };
}

struct Waiting;

impl Drop for Waiting {
    fn drop(&mut self) {
        IS_WAITING.set(false);
    }
}

/// Every use of a runtime goes through this. By the time of `atexit` handlers and static destructors, the
/// thread has lost what tokio keeps in it.
pub fn with_runtime<T>(work: impl FnOnce() -> T) -> T {
    IS_WAITING.set(true);
    let _waiting = Waiting;
    match Handle::try_current() {
        Err(error) if error.is_thread_local_destroyed() => on_another_thread(work),
        _ => work(),
    }
}

/// Or a signal handler's call would wait for the one that it interrupted.
pub fn check_not_waiting() -> Result<(), Error> {
    match IS_WAITING.get() {
        true => Err(fault(
            MQRC_CALL_IN_PROGRESS,
            "a signal handler interrupted another call",
        )),
        false => Ok(()),
    }
}
