use std::{
    fs,
    ops::ControlFlow,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use ferrymq_proto::{Error, Reason};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// SIGHUP, SIGINT and SIGTERM. Once this exists they no longer kill the process, and none is missed.
pub struct EndSignals {
    /// Absent under `nohup`, which a handler would undo.
    hangup: Option<Signal>,
    interrupt: Signal,
    terminate: Signal,
}

impl EndSignals {
    pub fn install() -> Result<Self, Error> {
        let listen = |kind| {
            signal(kind).map_err(|fault| {
                let cause = format!("a signal handler cannot be installed ({fault})");
                Error::new(Reason::RESOURCE_PROBLEM, cause)
            })
        };
        Ok(Self {
            hangup: (!ignores_hangup())
                .then(|| listen(SignalKind::hangup()))
                .transpose()?,
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
        })
    }

    /// Waits for one, and returns the code that a shell gives a program ended by it.
    pub async fn next(&mut self) -> ExitCode {
        tokio::select! {
        Some(()) = async { self.hangup.as_mut()?.recv().await } => ExitCode::from(129),
        _ = self.interrupt.recv() => ExitCode::from(130),
        _ = self.terminate.recv() => ExitCode::from(143), }
    }

    /// Runs blocking work, and sets its flag at the first signal so that it can tidy up. It breaks
    /// with the signal's exit code if the work then fails, or at once at a second signal.
    pub async fn run_cancellable<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&AtomicBool) -> Result<T, Error> + Send + 'static,
    ) -> Result<ControlFlow<ExitCode, T>, Error> {
        // A file size limit must fail the write, not end the process.
        drop(signal(SignalKind::from_raw(
            rustix::process::Signal::XFSZ.as_raw(),
        )));
        let cancelled = Arc::new(AtomicBool::new(false));
        let flag = cancelled.clone();
        let mut working = tokio::task::spawn_blocking(move || work(&flag));
        let mut signalled = None;
        let outcome = loop {
            tokio::select! {
                joined = &mut working => break joined.expect("the work does not panic"),
                code = self.next() => if signalled.replace(code).is_some() {
                    return Ok(ControlFlow::Break(code));
                },
            }
            cancelled.store(true, Ordering::Relaxed);
        };
        match (outcome, signalled) {
            (Err(_), Some(code)) => Ok(ControlFlow::Break(code)),
            (outcome, _) => outcome.map(ControlFlow::Continue),
        }
    }
}

fn ignores_hangup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & 1 != 0)
}
