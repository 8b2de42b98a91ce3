use std::{fs, process::ExitCode};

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
            _ = self.terminate.recv() => ExitCode::from(143),
        }
    }
}

fn ignores_hangup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & 1 != 0)
}
