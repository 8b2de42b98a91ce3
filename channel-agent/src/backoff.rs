//! When a sender dials again.

use std::time::{Duration, Instant};

const FIRST_DELAY: Duration = Duration::from_millis(100);

/// One phase of retrying. It lasts `count` times `interval`, and no wait exceeds `interval`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    pub count: u32,
    pub interval: Duration,
}

pub struct Backoff {
    phases: [Retry; 2],
    failing_since: Option<Instant>,
    delay: Duration,
}

impl Backoff {
    pub fn new(short: Retry, long: Retry) -> Self {
        Self {
            phases: [short, long],
            failing_since: None,
            delay: FIRST_DELAY,
        }
    }

    pub fn refill(&mut self) {
        *self = Self::new(self.phases[0], self.phases[1]);
    }

    /// How many retries each phase has left.
    pub fn left(&self, now: Instant) -> [u32; 2] {
        let mut elapsed = self
            .failing_since
            .map_or(Duration::ZERO, |since| now - since);
        self.phases.map(|phase| {
            let interval = phase.interval.max(FIRST_DELAY);
            let used = elapsed.as_millis() / interval.as_millis();
            elapsed = elapsed.saturating_sub(interval.saturating_mul(phase.count));
            phase
                .count
                .saturating_sub(used.try_into().unwrap_or(u32::MAX))
        })
    }

    /// The wait after a failure, or `None` once both phases are over. `jitter` lies in `0..=1`.
    pub fn next_delay(&mut self, now: Instant, jitter: f64) -> Option<Duration> {
        let mut elapsed = now - *self.failing_since.get_or_insert(now);
        for phase in self.phases {
            let interval = phase.interval.max(FIRST_DELAY);
            let length = interval.saturating_mul(phase.count);
            if elapsed < length {
                let delay = self.delay.min(interval);
                self.delay = delay.saturating_mul(2);
                return Some(delay - (delay / 2).mul_f64(jitter));
            }
            elapsed -= length;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retry(count: u32, millis: u64) -> Retry {
        Retry {
            count,
            interval: Duration::from_millis(millis),
        }
    }

    fn delays(backoff: &mut Backoff, jitter: f64) -> Vec<u128> {
        let mut now = Instant::now();
        let next = || {
            backoff
                .next_delay(now, jitter)
                .inspect(|delay| now += *delay)
        };
        std::iter::from_fn(next)
            .map(|delay| delay.as_millis())
            .collect()
    }

    #[test]
    fn delays_double_up_to_each_phases_interval_until_its_time_is_spent() {
        let mut backoff = Backoff::new(retry(4, 300), retry(2, 1000));
        let expected = [100, 200, 300, 300, 300, 600, 1000, 1000];
        assert_eq!(delays(&mut backoff, 0.0), expected);
        backoff.refill();
        assert_eq!(delays(&mut backoff, 1.0)[..3], [50, 100, 150]);
    }

    #[test]
    fn the_short_retries_are_counted_down_before_the_long() {
        let (mut backoff, now) = (Backoff::new(retry(4, 300), retry(2, 1000)), Instant::now());
        assert_eq!(backoff.left(now), [4, 2]);
        backoff.next_delay(now, 0.0);
        assert_eq!(backoff.left(now + Duration::from_millis(650)), [2, 2]);
        assert_eq!(backoff.left(now + Duration::from_millis(2300)), [0, 1]);
    }

    #[test]
    fn no_retries_means_none() {
        assert!(delays(&mut Backoff::new(retry(0, 300), retry(0, 300)), 0.0).is_empty());
    }

    #[test]
    fn extreme_settings_neither_spin_nor_overflow() {
        assert_eq!(
            delays(&mut Backoff::new(retry(2, 0), retry(0, 0)), 0.0),
            [100, 100]
        );
        let endless = Retry {
            count: u32::MAX,
            interval: Duration::MAX,
        };
        let (mut backoff, now) = (Backoff::new(endless, endless), Instant::now());
        assert!((0..200).all(|_| backoff.next_delay(now, 1.0).is_some()));
    }
}
