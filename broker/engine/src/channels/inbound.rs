//! What a receiver has been sent: it places messages in order, and commits its position with them.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use ferrymq_channel_agent::port::{Batch, Limits, Parcel, ReceiverEvent};
use ferrymq_commit_stream::{LinkKey, QueueId, Record, StreamPosition};
use ferrymq_objects::ReceiverConfig;
use ferrymq_proto::{
    Error, Reason, Timestamp,
    link::{BatchId, Peer, Position},
    log_ids,
};

use super::Traffic;
use crate::{
    Output, Rule, SessionId,
    cluster::{LOOKUP_TIME, is_for_repository},
    journal::AT_ONCE,
    placing::{Arrival, Disposal, Undeliverable},
    security::Entrant,
    state::State,
    timers::Timer,
};

pub struct Inbound {
    session: SessionId,
    pub link: LinkKey,
    pub entrant: Entrant,
    /// Of the last message placed.
    pub position: Position,
    /// How many it has placed, sequenced or not.
    pub placed: u64,
    limits: Limits,
    /// The number that the next batch must start with.
    expected: u64,
    /// Received, and not yet placed. The channel's window bounds it.
    waiting: VecDeque<Waiting>,
    last_batch: BatchId,
    paused: Option<Error>,
    use_dead_letter_queue: bool,
    in_cluster: bool,
    /// How long a full or put-inhibited queue is waited for, counting only time without progress.
    patience: Duration,
    stall: Option<Stall>,
}

struct Waiting {
    batch: BatchId,
    parcel: Parcel,
    /// When its expiry was last right.
    since: Timestamp,
}

/// A wait for a queue that refuses the next message.
#[derive(Clone, Copy)]
struct Stall {
    queue: Option<QueueId>,
    /// How many messages had left that queue when the wait began.
    removed: u64,
    until: Duration,
}

impl Inbound {
    pub fn new(
        session: SessionId,
        link: LinkKey,
        position: Position,
        limits: Limits,
        config: &ReceiverConfig,
        entrant: Entrant,
    ) -> Self {
        Self {
            session,
            link,
            entrant,
            position,
            placed: 0,
            limits,
            expected: position.sequence + 1,
            waiting: VecDeque::new(),
            last_batch: BatchId::default(),
            paused: None,
            use_dead_letter_queue: config.use_dead_letter_queue,
            in_cluster: config.end.is_in_cluster(),
            patience: config.retry_interval.saturating_mul(config.retry_count),
            stall: None,
        }
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn is_paused(&self) -> bool {
        self.paused.is_some()
    }

    /// Returns the commit that holds the new position.
    pub fn adopt(&mut self, state: &mut State, position: Position) -> StreamPosition {
        (self.position, self.expected) = (position, position.sequence + 1);
        self.record_position(state)
    }

    /// What it has not placed is dropped. The sender still has whatever had a sequence number.
    pub fn end(mut self, state: &mut State) {
        self.end_stall(state);
        let messages = self
            .waiting
            .iter()
            .filter(|one| !one.parcel.sequenced)
            .count();
        if messages > 0 {
            let channel = self.link.channel;
            tracing::warn!(id = log_ids::FAST_MESSAGES_LOST, %channel, messages, "non-persistent messages were lost");
        }
    }

    /// Places as many as it can, and tells the sender. Returns whether the position moved.
    pub(super) fn place_waiting(&mut self, state: &mut State, traffic: &mut Traffic) -> bool {
        let (before, mut after) = (self.position, AT_ONCE);
        let (mut placed, mut batches, mut paused) = (0, 0, None);
        let mut undeliverable = Undeliverable::default();
        loop {
            let patient = self.is_patient(state);
            let arrival = Arrival {
                entrant: &self.entrant,
                from_cluster: self.in_cluster,
                is_sequenced: self.waiting.front().is_some_and(|it| it.parcel.sequenced),
                waits_for_queue: patient,
                waits_for_lookup: patient || self.stall.is_none(),
            };
            let Some(Waiting {
                batch,
                parcel,
                since,
            }) = self.waiting.front_mut()
            else {
                break;
            };
            if let Some(left) = parcel.message.descriptor.expiry {
                let waited = state
                    .now
                    .wall
                    .since(std::mem::replace(since, state.now.wall));
                Arc::make_mut(&mut parcel.message).descriptor.expiry =
                    Some(left.saturating_sub(waited));
            }
            let disposal = Disposal {
                use_dead_letter_queue: self.use_dead_letter_queue,
                may_drop: !parcel.sequenced,
            };
            let outcome = match self.in_cluster && is_for_repository(&parcel.message) {
                true => Ok(AT_ONCE),
                false => {
                    state.place_arrival(&mut parcel.message, disposal, arrival, &mut undeliverable)
                }
            };
            match outcome {
                Ok(durable) => after = after.max(durable),
                Err(error) => {
                    self.stall_on(state, &error);
                    paused = Some(error);
                    break;
                }
            }
            if parcel.sequenced {
                self.position = Position {
                    sequence: self.position.sequence + 1,
                    batch: *batch,
                };
            }
            placed += 1;
            batches += u64::from(std::mem::replace(&mut self.last_batch, *batch) != *batch);
            self.waiting.pop_front();
            self.end_stall(state);
        }
        traffic.count_undeliverable(&self.link.channel, undeliverable);
        if self.position != before {
            after = Rule::SyncBeforeConfirming.waits_for(self.record_position(state));
        }
        if placed > 0 {
            self.placed += placed;
            traffic.count(placed, batches, state.now.wall);
            let stored = ReceiverEvent::Stored {
                position: self.position,
                parcels: self.placed,
            };
            state
                .outbox
                .send(after, Output::Receiver(self.session, stored));
        }
        if self.paused != paused {
            self.paused.clone_from(&paused);
            state.outbox.send(
                AT_ONCE,
                Output::Receiver(self.session, ReceiverEvent::Paused(paused)),
            );
        }
        self.position != before
    }

    pub fn accept(&mut self, state: &mut State, batch: Batch, peer: &Peer) -> Result<(), Error> {
        let refusal = |fault: String| {
            let LinkKey { channel, partner } = &self.link;
            Err(Error::new(
                Reason::PROTOCOL_ERROR,
                format!("{} sent {fault}", partner.name),
            )
            .with_object(channel))
        };
        if batch.first_sequence != self.expected {
            return refusal(format!(
                "message {} where {} was next",
                batch.first_sequence, self.expected
            ));
        }
        for Parcel { message, sequenced } in &batch.parcels {
            if message.transit.is_none() {
                return refusal("a message with no destination".into());
            }
            if !sequenced && (message.descriptor.is_persistent() || !self.limits.fast) {
                return refusal("a message without the sequence number that it needs".into());
            }
            if message.body.len() > self.limits.message_bytes as usize {
                return refusal("a message longer than the channel's MAXMSGL".into());
            }
        }
        // These do not wait their turn: the message ahead may be waiting for what they say. One that
        // comes again after a reconnection changes nothing.
        for parcel in batch
            .parcels
            .iter()
            .filter(|parcel| self.in_cluster && is_for_repository(&parcel.message))
        {
            state.receive_for_repository(peer, self.link.partner.incarnation, &parcel.message);
        }
        self.expected += batch
            .parcels
            .iter()
            .filter(|parcel| parcel.sequenced)
            .count() as u64;
        self.waiting
            .extend(batch.parcels.into_iter().map(|parcel| Waiting {
                batch: batch.id,
                parcel,
                since: state.now.wall,
            }));
        Ok(())
    }

    /// A queue that is being drained is waited for without limit.
    fn is_patient(&mut self, state: &mut State) -> bool {
        let removed_now = |stall: &Stall| {
            stall
                .queue
                .and_then(|queue| state.queues.get(queue))
                .map(|queue| queue.usage.removed)
        };
        if self.stall.is_some_and(|stall| {
            removed_now(&stall).is_some_and(|removed| removed != stall.removed)
        }) {
            self.end_stall(state);
        }
        self.stall.map_or(!self.patience.is_zero(), |stall| {
            state.now.uptime < stall.until
        })
    }

    fn end_stall(&mut self, state: &mut State) {
        if let Some(stall) = self.stall.take() {
            state
                .timers
                .cancel(stall.until, Timer::Receiver(self.session));
        }
    }

    fn stall_on(&mut self, state: &mut State, refusal: &Error) {
        // Time spent waiting for the disk says nothing about the queue.
        if refusal.reason() == Reason::Q_SPACE_NOT_AVAILABLE {
            self.end_stall(state);
        } else if self.stall.is_none() {
            let queue = state.definitions.local_queue(refusal.object());
            let patience = match refusal.reason() {
                Reason::CLUSTER_RESOLUTION_ERROR => self.patience.max(LOOKUP_TIME),
                _ => self.patience,
            };
            let until = state.now.uptime.saturating_add(patience);
            self.stall = Some(Stall {
                queue,
                removed: queue.map_or(0, |queue| state.queues[queue].usage.removed),
                until,
            });
            state.timers.set(until, Timer::Receiver(self.session));
        }
    }

    /// It goes into the same commit as the messages up to it.
    fn record_position(&self, state: &mut State) -> StreamPosition {
        state.queues.journal.set(Record::Received {
            link: self.link.clone(),
            position: self.position,
        })
    }
}
