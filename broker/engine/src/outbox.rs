//! Holds each output until the commit that it depends on is durable.

use std::collections::VecDeque;

use ferrymq_commit_stream::StreamPosition;
use rustc_hash::FxHashMap;

use crate::{Output, SessionId, journal::AT_ONCE};

pub struct Outbox {
    durable: StreamPosition,
    /// The last commit that any output has depended on.
    pub awaited: StreamPosition,
    /// Only sessions that have something held. Positions never fall along a line.
    lines: FxHashMap<SessionId, VecDeque<(StreamPosition, Output)>>,
    /// Outputs that belong to no session, and so keep no order.
    loose: Vec<(StreamPosition, Output)>,
    ready: Vec<Output>,
}

impl Outbox {
    pub fn new(durable: StreamPosition) -> Self {
        Self {
            durable,
            awaited: durable,
            lines: FxHashMap::default(),
            loose: Vec::new(),
            ready: Vec::new(),
        }
    }

    /// Releases it once `after` is durable and the session's earlier outputs have gone.
    pub fn send(&mut self, after: StreamPosition, output: Output) {
        self.awaited = self.awaited.max(after);
        let session = match output {
            Output::Client(session, _)
            | Output::Sender(session, _)
            | Output::Receiver(session, _) => session,
            _ if after > self.durable => return self.loose.push((after, output)),
            _ => return self.ready.push(output),
        };
        let after = after.max(self.held_until(session));
        if after > self.durable {
            self.lines
                .entry(session)
                .or_default()
                .push_back((after, output));
        } else {
            self.ready.push(output);
        }
    }

    /// The commit that the session's last held output waits for.
    pub fn held_until(&self, session: SessionId) -> StreamPosition {
        self.lines
            .get(&session)
            .and_then(VecDeque::back)
            .map_or(AT_ONCE, |(after, _)| *after)
    }

    pub fn is_durable(&self, position: StreamPosition) -> bool {
        position <= self.durable
    }

    pub fn release(&mut self, durable: StreamPosition) {
        assert!(durable >= self.durable, "the durable position went back");
        self.durable = durable;
        self.lines.retain(|_, line| {
            let released = line.partition_point(|(after, _)| *after <= durable);
            self.ready
                .extend(line.drain(..released).map(|(_, output)| output));
            !line.is_empty()
        });
        let released = self.loose.extract_if(.., |(after, _)| *after <= durable);
        self.ready.extend(released.map(|(_, output)| output));
    }

    pub fn discard(&mut self, session: SessionId) {
        self.lines.remove(&session);
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Output> + '_ {
        self.ready.drain(..)
    }
}
