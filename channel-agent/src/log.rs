//! The log lines that channels write.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use ferrymq_proto::{Error, Reason, link::Transport, log_ids};
use tracing::{info, warn};

const REPEAT_INTERVAL: Duration = Duration::from_secs(60);
const MAX_LINES_PER_INTERVAL: usize = 64;

/// Lets each distinct line through once a minute, and only so many of them.
#[derive(Debug, Default)]
pub struct Throttle(Mutex<HashMap<String, Instant>>);

impl Throttle {
    pub fn admits(&self, line: String, now: Instant) -> bool {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|_, logged| now.saturating_duration_since(*logged) < REPEAT_INTERVAL);
        let admitted = recent.len() < MAX_LINES_PER_INTERVAL && !recent.contains_key(&line);
        if admitted {
            recent.insert(line, now);
        }
        admitted
    }
}

/// Logs one connection's pauses. A queue that keeps filling is mentioned once a minute.
#[derive(Default)]
pub struct Pauses {
    current: Option<Reason>,
    throttle: Throttle,
}

impl Pauses {
    pub fn observe(&mut self, channel: &str, partner: &str, problem: Option<&Error>) {
        let previous = std::mem::replace(&mut self.current, problem.map(Error::reason));
        let Some(error) = problem.filter(|_| self.current != previous) else {
            return;
        };
        let reason = error.reason().code();
        if self.throttle.admits(reason.to_string(), Instant::now()) {
            warn!(
                id = log_ids::CHANNEL_PAUSED,
                channel, partner, reason, "channel paused: {error}"
            );
        }
    }
}

pub fn started(channel: &str, partner: &str, transport: Transport) {
    let transport = transport.keyword();
    info!(
        id = log_ids::CHANNEL_STARTED,
        channel, partner, transport, "channel started"
    );
}

pub fn idle(channel: &str, partner: Option<&str>) {
    info!(
        id = log_ids::CHANNEL_IDLE,
        channel, partner, "idle channel closed"
    );
}

pub fn ended(channel: &str, partner: Option<&str>) {
    info!(
        id = log_ids::CHANNEL_ENDED,
        channel, partner, "channel ended"
    );
}

pub fn failed(channel: Option<&str>, partner: Option<&str>, error: &Error) {
    let id = match error.reason() {
        Reason::HOST_NOT_AVAILABLE => log_ids::HOST_NOT_AVAILABLE,
        Reason::PROTOCOL_ERROR => log_ids::INVALID_DATA,
        Reason::CONNECTION_BROKEN => log_ids::CONNECTION_LOST,
        Reason::CHANNEL_INDOUBT => log_ids::CHANNEL_IN_DOUBT,
        Reason::CHANNEL_OUT_OF_STEP => log_ids::CHANNEL_OUT_OF_STEP,
        Reason::SSL_INITIALIZATION_ERROR => log_ids::CERTIFICATE_REFUSED,
        _ => log_ids::CHANNEL_FAILED,
    };
    warn!(
        id,
        channel,
        partner,
        reason = error.reason().code(),
        "{error}"
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_repeats_once_a_minute_and_a_flood_is_cut_off() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        assert!(throttle.admits("line".into(), now));
        assert!(!throttle.admits("line".into(), now + REPEAT_INTERVAL / 2));
        let flood = (0..1000).filter(|n| throttle.admits(n.to_string(), now));
        assert_eq!(flood.count(), MAX_LINES_PER_INTERVAL - 1);
        assert!(throttle.admits("line".into(), now + REPEAT_INTERVAL));
    }
}
