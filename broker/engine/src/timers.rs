//! Moments at which something that waits must be looked at again.

use std::{collections::BTreeSet, time::Duration};

use ferrymq_commit_stream::QueueId;

use crate::SessionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// The wait of a get or a batch on this queue is over. The number tells one from another.
    Wait(QueueId, u64),
    /// Reads of this queue failed, and may be tried again.
    RetryLoads(QueueId),
    /// The queue's back-off is over, and it may be triggered again.
    Trigger(QueueId),
    /// A paused receiver has been patient for long enough.
    Receiver(SessionId),
    /// Route traces that wait for a channel are looked at.
    Traces,
    /// A client may have been idle for its DISCINT, or its time to finish is up.
    Client(SessionId),
    /// The cluster repository has something to renew or expire.
    Repository,
    /// Cluster senders that are not running are looked at.
    ClusterSenders,
    /// Something that the engine checks as it settles has become due.
    Settle,
    /// Queues are checked for expired messages.
    Sweep,
}

#[derive(Default)]
pub struct Timers(BTreeSet<(Duration, Timer)>);

impl Timers {
    pub fn set(&mut self, at: Duration, timer: Timer) {
        self.0.insert((at, timer));
    }

    pub fn cancel(&mut self, at: Duration, timer: Timer) {
        self.0.remove(&(at, timer));
    }

    pub fn earliest(&self) -> Option<Duration> {
        self.0.first().map(|(at, _)| *at)
    }

    pub fn pop_due(&mut self, uptime: Duration) -> Option<Timer> {
        self.earliest().filter(|at| *at <= uptime)?;
        self.0.pop_first().map(|(_, timer)| timer)
    }
}
