//! What an agent tells the queue manager's status displays.

use std::sync::{Mutex, PoisonError};

use ferrymq_proto::{
    Error,
    v1::{self, ChannelState},
};

/// Written by one agent, and read by administration.
#[derive(Debug, Default)]
pub struct LinkStatus(Mutex<LinkReport>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinkReport {
    pub state: ChannelState,
    /// Why it is retrying or paused. It stays set while a retry is binding.
    pub problem: Option<Error>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub frames_sent: u64,
    pub frames_received: u64,
    /// Set while it is connected.
    pub link: Option<v1::LinkStatus>,
    /// Set once the ends have agreed.
    pub terms: Option<v1::AgreedTerms>,
    /// Dials and connections that have failed.
    pub failures: u64,
    /// Of SHORTRTY and LONGRTY.
    pub retries_left: Option<[u32; 2]>,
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
