//! How much a cluster sender may have in doubt. What it has claimed cannot go to another member, and
//! a member that has died takes seconds to notice, so it claims only as far as confirmations justify.

use std::{collections::VecDeque, time::Duration};

/// After this long with nothing in flight, it starts again from one batch.
const IDLE: Duration = Duration::from_secs(1);

/// A confirmation is overdue after several times the usual wait, but never sooner than this.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);

pub struct Pacing {
    /// In batches.
    window: usize,
    /// When each unconfirmed batch was claimed.
    in_flight: VecDeque<Duration>,
    usual_wait: Duration,
    last_confirmed: Duration,
}

impl Pacing {
    pub fn new() -> Self {
        Self {
            window: 1,
            in_flight: VecDeque::new(),
            usual_wait: Duration::ZERO,
            last_confirmed: Duration::ZERO,
        }
    }

    pub fn may_claim(&self, now: Duration) -> bool {
        let patience = LEAST_PATIENCE.max(4 * self.usual_wait);
        self.in_flight.len() < self.window
            && self
                .in_flight
                .front()
                .is_none_or(|oldest| now - *oldest < patience)
    }

    pub fn claimed(&mut self, now: Duration) {
        if self.in_flight.is_empty() && now - self.last_confirmed >= IDLE {
            self.window = 1;
        }
        self.in_flight.push_back(now);
    }

    /// The window grows only while it is what holds the sender back.
    pub fn confirmed(&mut self, batches: usize, now: Duration) {
        if self.in_flight.len() >= self.window {
            self.window += batches;
        }
        for claimed in self.in_flight.drain(..batches.min(self.in_flight.len())) {
            self.usual_wait = (3 * self.usual_wait + (now - claimed)) / 4;
            self.last_confirmed = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim_all(pacing: &mut Pacing, millis: u64) -> usize {
        let now = Duration::from_millis(millis);
        std::iter::from_fn(|| pacing.may_claim(now).then(|| pacing.claimed(now))).count()
    }

    #[test]
    fn the_window_doubles_while_confirmations_come_and_starts_again_after_idleness() {
        let mut pacing = Pacing::new();
        for (round, expected) in (0..).zip([1, 2, 4, 8]) {
            assert_eq!(claim_all(&mut pacing, round * 10), expected);
            pacing.confirmed(expected, Duration::from_millis(round * 10 + 10));
        }
        pacing.claimed(Duration::from_millis(40));
        assert_eq!(claim_all(&mut pacing, 200), 0, "that batch is overdue");
        pacing.confirmed(1, Duration::from_millis(210));
        assert_eq!(claim_all(&mut pacing, 2000), 1);
    }
}
