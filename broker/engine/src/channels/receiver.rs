//! A receiver's session: it places messages in order, and commits its position with them.

use std::{collections::VecDeque, net::SocketAddr, sync::Arc, time::Duration};

use ferrymq_channel_agent::{
    port::{Batch, Limits, Parcel, ReceiverEvent, ReceiverRequest},
    status::LinkStatus,
};
use ferrymq_commit_stream::{LinkKey, QueueId, Record, StreamPosition};
use ferrymq_objects::Config;
use ferrymq_proto::{
    ChannelName, Error, Reason,
    link::{BatchId, Position},
    log_ids,
};

use super::{Channels, Traffic, sender::note_if_recreated};
use crate::{
    Output, SessionId,
    journal::AT_ONCE,
    placing::{Disposal, Undeliverable},
    state::State,
    timers::Timer,
};

/// Records are never dropped, so a partner that invents incarnations must be stopped somewhere.
const MAX_INCARNATIONS: usize = 1000;

/// Far above what any channel will carry, and far enough below the end that no sum overflows.
pub const MAX_SEQUENCE: u64 = 1 << 62;

pub struct ReceiverSession {
    pub channel: ChannelName,
    pub caller: SocketAddr,
    pub status: Arc<LinkStatus>,
    pub(super) traffic: Traffic,
    /// `None` until the partner is known.
    pub inbound: Option<Inbound>,
}

pub struct Inbound {
    session: SessionId,
    pub link: LinkKey,
    /// Of the last message placed.
    pub position: Position,
    limits: Limits,
    /// The number that the next batch must start with.
    expected: u64,
    /// Received, and not yet placed. The channel's window bounds it.
    waiting: VecDeque<(BatchId, Parcel)>,
    last_batch: BatchId,
    paused: Option<Error>,
    use_dead_letter_queue: bool,
    /// How long a full or put-inhibited queue is waited for, counting only time without progress.
    patience: Duration,
    stall: Option<Stall>,
}

/// A wait for a queue that refuses the next message.
#[derive(Clone, Copy)]
struct Stall {
    queue: Option<QueueId>,
    /// How many messages had left that queue when the wait began.
    removed: u64,
    until: Duration,
}

impl Channels {
    pub fn open_receiver(
        &mut self,
        state: &State,
        session: SessionId,
        channel: ChannelName,
        caller: SocketAddr,
        status: Arc<LinkStatus>,
    ) {
        let traffic = Traffic::starting(state.now.wall);
        self.receivers.insert(
            session,
            ReceiverSession {
                channel,
                caller,
                status,
                traffic,
                inbound: None,
            },
        );
    }

    pub fn receiver_request(
        &mut self,
        state: &mut State,
        session: SessionId,
        request: ReceiverRequest,
    ) {
        if let Err(error) = self.try_receiver_request(state, session, request) {
            self.end_receiver(state, session, error);
        }
    }

    /// Places what has arrived, and with `retry` what was refused before.
    pub fn serve_receivers(&mut self, state: &mut State, retry: bool) {
        let mut sessions = std::mem::take(&mut self.arrivals);
        if retry {
            let paused = |receiver: &ReceiverSession| {
                receiver
                    .inbound
                    .as_ref()
                    .is_some_and(|inbound| inbound.paused.is_some())
            };
            sessions.extend(
                self.receivers
                    .iter()
                    .filter(|(_, receiver)| paused(receiver))
                    .map(|(session, _)| *session),
            );
        }
        for session in &sessions {
            self.place_waiting(state, *session);
        }
    }

    /// From here on it commits nothing.
    pub(super) fn end_receiver(&mut self, state: &mut State, session: SessionId, error: Error) {
        if self.drop_receiver(state, session) {
            state.outbox.send(
                AT_ONCE,
                Output::Receiver(session, ReceiverEvent::Ended(error)),
            );
        }
    }

    /// Returns whether there was one.
    pub(super) fn drop_receiver(&mut self, state: &mut State, session: SessionId) -> bool {
        let Some(receiver) = self.receivers.remove(&session) else {
            return false;
        };
        let Some(mut inbound) = receiver.inbound else {
            return true;
        };
        inbound.end_stall(state);
        // The sender still has the others.
        let messages = inbound
            .waiting
            .iter()
            .filter(|(_, parcel)| !parcel.sequenced)
            .count();
        if messages > 0 {
            let channel = receiver.channel;
            tracing::warn!(id = log_ids::FAST_MESSAGES_LOST, %channel, messages, "non-persistent messages were lost");
        }
        true
    }

    pub(super) fn attached_receivers<'a>(
        &'a self,
        channel: &'a ChannelName,
    ) -> impl Iterator<Item = (SessionId, &'a ReceiverSession, &'a Inbound)> {
        let sessions = self
            .receivers
            .iter()
            .filter(move |(_, receiver)| receiver.channel == *channel);
        sessions.filter_map(|(session, receiver)| {
            Some((*session, receiver, receiver.inbound.as_ref()?))
        })
    }

    fn try_receiver_request(
        &mut self,
        state: &mut State,
        session: SessionId,
        request: ReceiverRequest,
    ) -> Result<(), Error> {
        // It may have been fenced while the request was on its way.
        let Some(receiver) = self.receivers.get_mut(&session) else {
            return Ok(());
        };
        match (request, &mut receiver.inbound) {
            (ReceiverRequest::Attach { partner }, None) => {
                let channel = receiver.channel.clone();
                self.attach_receiver(state, session, LinkKey { channel, partner })
            }
            (ReceiverRequest::Adopt { position }, Some(inbound))
                if inbound.waiting.is_empty() && position.sequence < MAX_SEQUENCE =>
            {
                (inbound.position, inbound.expected) = (position, position.sequence + 1);
                self.received.insert(inbound.link.clone(), position);
                let after = state.queues.journal.set(Record::Received {
                    link: inbound.link.clone(),
                    position,
                });
                let stored = ReceiverEvent::Stored {
                    position,
                    parcels: receiver.traffic.messages,
                };
                state.outbox.send(after, Output::Receiver(session, stored));
                Ok(())
            }
            (ReceiverRequest::Store(batch), Some(inbound)) => {
                // Otherwise it is listed already, or paused until there is room.
                if inbound.waiting.is_empty() {
                    self.arrivals.push(session);
                }
                inbound.accept(batch)
            }
            _ => Err(
                Error::new(Reason::PROTOCOL_ERROR, "the sender spoke out of turn")
                    .with_object(&receiver.channel),
            ),
        }
    }

    fn attach_receiver(
        &mut self,
        state: &mut State,
        session: SessionId,
        link: LinkKey,
    ) -> Result<(), Error> {
        let (channel, own) = (&link.channel, &state.identity.name);
        let refusal = |reason, fault: &str| {
            Error::new(reason, format!("channel {channel} on {own} {fault}")).with_object(channel)
        };
        let is_template = || channel.as_str().starts_with("SYSTEM.DEF.");
        let config = match state.channel_config(channel) {
            Ok(_) if is_template() => {
                return Err(refusal(
                    Reason::CHANNEL_NOT_AVAILABLE,
                    "only holds defaults",
                ));
            }
            Ok(Config::Receiver(config)) => config,
            Ok(_) => return Err(refusal(Reason::WRONG_CHANNEL_TYPE, "is not a receiver")),
            Err(_) => {
                let remedy = format!("On {own}, run DEFINE CHANNEL('{channel}') CHLTYPE(RCVR).");
                return Err(
                    refusal(Reason::UNKNOWN_CHANNEL_NAME, "is not defined").with_remedy(remedy)
                );
            }
        };
        let limits = state.channel_limits(config.limits);
        self.check_not_stopped(state, channel)?;
        state.check_not_quiescing()?;
        let namesakes = self
            .received
            .keys()
            .filter(|other| other.channel == *channel && other.partner.name == link.partner.name);
        if !self.received.contains_key(&link) && namesakes.count() >= MAX_INCARNATIONS {
            let fault = format!(
                "has met {MAX_INCARNATIONS} incarnations of {}",
                link.partner.name
            );
            return Err(refusal(Reason::CHANNEL_NOT_AVAILABLE, &fault)
                .with_remedy("Use a channel with a new name."));
        }
        note_if_recreated(&link, self.received.keys());

        let fenced = refusal(
            Reason::CHANNEL_NOT_AVAILABLE,
            "has a newer connection from the same partner",
        )
        .with_remedy("If this repeats, check that no copy of the sender is running.");
        let older = self
            .attached_receivers(channel)
            .find(|(_, _, inbound)| inbound.link == link);
        if let Some((older, ..)) = older {
            self.end_receiver(state, older, fenced);
        }
        let position = self.received.get(&link).copied().unwrap_or(Position::ZERO);
        // The position may have been reached a moment ago, by the session just fenced.
        let after = state.queues.journal.position();
        state.outbox.send(
            after,
            Output::Receiver(session, ReceiverEvent::Attached { position, limits }),
        );
        if let Some(receiver) = self.receivers.get_mut(&session) {
            receiver.inbound = Some(Inbound {
                session,
                link,
                position,
                limits,
                expected: position.sequence + 1,
                waiting: VecDeque::new(),
                last_batch: BatchId::default(),
                paused: None,
                use_dead_letter_queue: config.use_dead_letter_queue,
                patience: config.retry_interval.saturating_mul(config.retry_count),
                stall: None,
            });
        }
        Ok(())
    }

    fn place_waiting(&mut self, state: &mut State, session: SessionId) {
        let Some(ReceiverSession {
            inbound: Some(inbound),
            traffic,
            ..
        }) = self.receivers.get_mut(&session)
        else {
            return;
        };
        let (before, mut after) = (inbound.position, AT_ONCE);
        let (mut placed, mut batches, mut paused) = (0, 0, None);
        let mut undeliverable = Undeliverable::default();
        loop {
            let patient = inbound.is_patient(state);
            let Some((batch, parcel)) = inbound.waiting.front_mut() else {
                break;
            };
            let disposal = Disposal {
                use_dead_letter_queue: inbound.use_dead_letter_queue,
                may_drop: !parcel.sequenced,
            };
            match state.place_arrival(&mut parcel.message, disposal, patient, &mut undeliverable) {
                Ok(durable) => after = after.max(durable),
                Err(error) => {
                    inbound.stall_on(state, &error);
                    paused = Some(error);
                    break;
                }
            }
            if parcel.sequenced {
                inbound.position = Position {
                    sequence: inbound.position.sequence + 1,
                    batch: *batch,
                };
            }
            placed += 1;
            batches += u64::from(std::mem::replace(&mut inbound.last_batch, *batch) != *batch);
            inbound.waiting.pop_front();
            inbound.end_stall(state);
        }
        traffic.count_undeliverable(&inbound.link.channel, undeliverable);
        if inbound.position != before {
            after = inbound.record_position(state);
            self.received.insert(inbound.link.clone(), inbound.position);
        }
        if placed > 0 {
            traffic.count(placed, batches, state.now.wall);
            let stored = ReceiverEvent::Stored {
                position: inbound.position,
                parcels: traffic.messages,
            };
            state.outbox.send(after, Output::Receiver(session, stored));
        }
        if inbound.paused != paused {
            inbound.paused.clone_from(&paused);
            state.outbox.send(
                AT_ONCE,
                Output::Receiver(session, ReceiverEvent::Paused(paused)),
            );
        }
    }
}

impl Inbound {
    fn accept(&mut self, batch: Batch) -> Result<(), Error> {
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
        self.expected += batch
            .parcels
            .iter()
            .filter(|parcel| parcel.sequenced)
            .count() as u64;
        self.waiting
            .extend(batch.parcels.into_iter().map(|parcel| (batch.id, parcel)));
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
        if self.stall.is_none() {
            let queue = state.definitions.local_queue(refusal.object());
            let until = state.now.uptime.saturating_add(self.patience);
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
