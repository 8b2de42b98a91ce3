use std::process::ExitCode;

use ferrymq_proto::{Error, Reason};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// SIGINT and SIGTERM. Once this exists they no longer kill the process, and none is missed.
pub struct EndSignals {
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
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
        })
    }

    /// Waits for either, and returns the code that a shell gives a program ended by it.
    pub async fn next(&mut self) -> ExitCode {
        tokio::select! {
            _ = self.interrupt.recv() => ExitCode::from(130),
            _ = self.terminate.recv() => ExitCode::from(143),
        }
    }
}
