//! CUBIC, which is not told of a loss that shows no congestion.
//!
//! CUBIC alone takes every loss for a full link, so a long one that loses a packet in 200 carries almost nothing.
//! Here a loss counts only if packets are queueing, or if losses are frequent. `docs/benchmarks.md` compares others.

use std::{
    any::Any,
    sync::Arc,
    time::{Duration, Instant},
};

use quinn::congestion::{Controller, ControllerFactory, ControllerMetrics, CubicConfig};
use quinn_proto::RttEstimator;

/// More than this is a link whose buffer is too short to show a queue.
const TOLERATED_LOSS_PERCENT: u64 = 2;

/// The share that is lost is taken over about this much.
const LOSS_MEMORY_BYTES: u64 = 2 << 20;

/// Packets are queueing if a whole round trip's worth took longer than the path's best by this part of it.
const QUEUEING_DIVISOR: u32 = 4;

/// The first sample is set against a guess, and a lone acknowledgement is sent late.
const LEAST_SAMPLES: u32 = 8;

pub struct LossTolerant;

struct Tolerance {
    cubic: Box<dyn Controller>,
    signs: Signs,
}

#[derive(Clone)]
struct Signs {
    acked_bytes: u64,
    lost_bytes: u64,
    round_began: Instant,
    round_best: Duration,
    round_samples: u32,
    is_queueing: bool,
}

impl ControllerFactory for LossTolerant {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Tolerance {
            cubic: Arc::new(CubicConfig::default()).build(now, mtu),
            signs: Signs::new(now),
        })
    }
}

impl Signs {
    fn new(now: Instant) -> Self {
        // A start with some credit, or the first loss would be a large share.
        Self {
            acked_bytes: LOSS_MEMORY_BYTES / 4,
            lost_bytes: 0,
            round_began: now,
            round_best: Duration::MAX,
            round_samples: 0,
            is_queueing: false,
        }
    }

    fn note_ack(&mut self, now: Instant, bytes: u64, took: Duration, path_best: Duration) {
        self.acked_bytes += bytes;
        if self.acked_bytes >= LOSS_MEMORY_BYTES {
            (self.acked_bytes, self.lost_bytes) = (self.acked_bytes / 2, self.lost_bytes / 2);
        }
        self.round_best = self.round_best.min(took);
        self.round_samples += 1;
        if self.round_samples >= LEAST_SAMPLES
            && now.saturating_duration_since(self.round_began) >= path_best
        {
            self.is_queueing = self.round_best > path_best + path_best / QUEUEING_DIVISOR;
            (self.round_began, self.round_best, self.round_samples) = (now, Duration::MAX, 0);
        }
    }

    /// Whether it shows congestion. With no bytes it is a router's mark, which always does.
    fn note_loss(&mut self, bytes: u64) -> bool {
        self.lost_bytes += bytes;
        bytes == 0
            || self.is_queueing
            || self.lost_bytes * 100 > self.acked_bytes * TOLERATED_LOSS_PERCENT
    }
}

impl Controller for Tolerance {
    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet_number: u64) {
        self.cubic.on_sent(now, bytes, last_packet_number);
    }

    fn on_ack(
        &mut self,
        now: Instant,
        sent: Instant,
        bytes: u64,
        app_limited: bool,
        rtt: &RttEstimator,
    ) {
        self.signs
            .note_ack(now, bytes, now.saturating_duration_since(sent), rtt.min());
        self.cubic.on_ack(now, sent, bytes, app_limited, rtt);
    }

    fn on_end_acks(
        &mut self,
        now: Instant,
        in_flight: u64,
        app_limited: bool,
        largest_acked: Option<u64>,
    ) {
        self.cubic
            .on_end_acks(now, in_flight, app_limited, largest_acked);
    }

    fn on_congestion_event(
        &mut self,
        now: Instant,
        sent: Instant,
        is_persistent: bool,
        lost_bytes: u64,
    ) {
        if self.signs.note_loss(lost_bytes) || is_persistent {
            self.cubic
                .on_congestion_event(now, sent, is_persistent, lost_bytes);
        }
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.cubic.window()
    }

    fn metrics(&self) -> ControllerMetrics {
        self.cubic.metrics()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self {
            cubic: self.cubic.clone_box(),
            signs: self.signs.clone(),
        })
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many losses count, of those in 10,000 packets on a path whose best round trip is 100 ms.
    fn counted(round_trip_ms: u64, one_lost_in: u32) -> usize {
        let (start, [took, best]) = (
            Instant::now(),
            [round_trip_ms, 100].map(Duration::from_millis),
        );
        let mut signs = Signs::new(start);
        let counts = |number: &u32| {
            signs.note_ack(start + Duration::from_millis(1) * *number, 1400, took, best);
            number.is_multiple_of(one_lost_in) && signs.note_loss(1400)
        };
        (1..=10_000).filter(counts).count()
    }

    #[test]
    fn a_loss_counts_only_with_a_queue_or_among_many() {
        assert_eq!(counted(110, 200), 0);
        assert_eq!(counted(130, 200), 50);
        assert!(counted(100, 20) > 450);
        assert!(Signs::new(Instant::now()).note_loss(0));
    }
}
