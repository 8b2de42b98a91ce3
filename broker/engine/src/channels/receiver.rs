//! A receiver's sessions: who may attach, and the fencing of older connections.

use ferrymq_channel_agent::port::{Opening, ReceiverEvent, ReceiverRequest};
use ferrymq_commit_stream::LinkKey;
use ferrymq_objects::Config;
use ferrymq_proto::{ChannelName, Error, Reason, link::Position};

use super::{Channels, Traffic, admission::refusal, inbound::Inbound, note_if_recreated};
use crate::{Output, Rule, SessionId, journal::AT_ONCE, state::State};

/// Records are never dropped, so a partner that invents incarnations must be stopped somewhere.
const MAX_INCARNATIONS: usize = 1000;

/// Far above what any channel will carry, and far enough below the end that no sum overflows.
pub const MAX_SEQUENCE: u64 = 1 << 62;

pub struct ReceiverSession {
    pub opening: Opening,
    pub(super) traffic: Traffic,
    /// `None` until the partner is known.
    pub inbound: Option<Inbound>,
}

impl Channels {
    pub fn open_receiver(&mut self, state: &State, session: SessionId, opening: Opening) {
        let traffic = self.traffic_so_far(state, &opening);
        self.receivers.insert(
            session,
            ReceiverSession {
                opening,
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
                receiver.inbound.as_ref().is_some_and(Inbound::is_paused)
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
        receiver
            .inbound
            .into_iter()
            .for_each(|inbound| inbound.end(state));
        self.session_ended(state, &receiver.opening, receiver.traffic);
        true
    }

    pub(super) fn attached_receivers<'a>(
        &'a self,
        channel: &'a ChannelName,
    ) -> impl Iterator<Item = (SessionId, &'a ReceiverSession, &'a Inbound)> {
        let sessions = self
            .receivers
            .iter()
            .filter(move |(_, receiver)| receiver.opening.channel == *channel);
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
                let channel = receiver.opening.channel.clone();
                self.attach_receiver(state, session, LinkKey { channel, partner })
            }
            (ReceiverRequest::Adopt { position }, Some(inbound))
                if !inbound.has_waiting() && position.sequence < MAX_SEQUENCE =>
            {
                self.received.insert(inbound.link.clone(), position);
                let after = inbound.adopt(state, position);
                let stored = ReceiverEvent::Stored {
                    position,
                    parcels: inbound.placed,
                };
                state.outbox.send(after, Output::Receiver(session, stored));
                Ok(())
            }
            (ReceiverRequest::Trace(trace), Some(_)) => {
                self.trace_onward(state, session, trace);
                Ok(())
            }
            (ReceiverRequest::Store(batch), Some(inbound)) => {
                // Otherwise it is listed already, or paused until there is room.
                if !inbound.has_waiting() {
                    self.arrivals.push(session);
                }
                inbound.accept(state, batch, &receiver.opening.peer)
            }
            _ => Err(
                Error::new(Reason::PROTOCOL_ERROR, "the sender spoke out of turn")
                    .with_object(&receiver.opening.channel),
            ),
        }
    }

    fn attach_receiver(
        &mut self,
        state: &mut State,
        session: SessionId,
        link: LinkKey,
    ) -> Result<(), Error> {
        let channel = &link.channel;
        let (Config::Receiver(config), entrant) =
            self.check_opening(state, &self.receivers[&session].opening)?
        else {
            return Err(refusal(
                state,
                channel,
                Reason::WRONG_CHANNEL_TYPE,
                "does not receive",
            ));
        };
        let limits = state.offered_limits(&config.end);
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
            return Err(
                refusal(state, channel, Reason::CHANNEL_NOT_AVAILABLE, &fault)
                    .with_remedy("Use a channel with a new name."),
            );
        }
        note_if_recreated(&link, self.received.keys());

        let fenced = refusal(
            state,
            channel,
            Reason::CHANNEL_NOT_AVAILABLE,
            "has a newer connection from the same partner",
        )
        .with_remedy("If this repeats, check that no copy of the sender is running.");
        let older = self
            .attached_receivers(channel)
            .find(|(_, _, inbound)| inbound.link == link);
        if let Some((older, ..)) = older.filter(|_| Rule::FenceOlderConnections.holds()) {
            self.end_receiver(state, older, fenced);
        }
        let position = self.received.get(&link).copied().unwrap_or(Position::ZERO);
        // The position may have been reached a moment ago, by the session just fenced.
        let after = Rule::ReportDurablePosition.waits_for(state.queues.journal.position());
        state.outbox.send(
            after,
            Output::Receiver(session, ReceiverEvent::Attached { position, limits }),
        );
        if let Some(receiver) = self.receivers.get_mut(&session) {
            receiver.inbound = Some(Inbound::new(
                session,
                link.clone(),
                position,
                limits,
                &config,
                entrant,
            ));
        }
        self.refusals.remove(channel);
        self.yield_to_call_back(state, channel);
        self.recount(state);
        Ok(())
    }

    fn place_waiting(&mut self, state: &mut State, session: SessionId) {
        if let Some(ReceiverSession {
            inbound: Some(inbound),
            traffic,
            ..
        }) = self.receivers.get_mut(&session)
            && inbound.place_waiting(state, traffic)
        {
            self.received.insert(inbound.link.clone(), inbound.position);
        }
    }
}
