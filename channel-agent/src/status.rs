//! What an agent tells the queue manager's status displays.

use std::sync::{Mutex, PoisonError};

use ferrymq_proto::{Error, v1::ChannelState};

/// Written by one agent, and read by administration.
#[derive(Debug, Default)]
pub struct LinkStatus(Mutex<LinkReport>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LinkReport {
    pub state: ChannelState,
    /// Why it is retrying or paused. It stays set while a retry is binding.
    pub problem: Option<Error>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

impl LinkStatus {
    pub fn report(&self) -> LinkReport {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut LinkReport)) {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
    }
}
