//! A sender's session: resync with its partner, then claim batches as far as its credit allows.

use ferrymq_channel_agent::port::{Batch, Limits, Parcel, SenderEvent, SenderRequest};
use ferrymq_commit_stream::{Claim, LinkKey, Place, QueueId};
use ferrymq_objects::{Config, SenderConfig};
use ferrymq_proto::{
    ChannelName, Error, Message, Reason,
    link::{Partner, Position},
    log_ids,
};

use super::{Channels, Traffic};
use crate::{
    Output, SessionId,
    client::Served,
    journal::AT_ONCE,
    placing::{Disposal, Undeliverable},
    queue::{Found, Queue, Scope, Search, Selection, Waiter},
    state::State,
};

/// A batch closes after the message that reaches this, so that large messages are pipelined too.
const BATCH_BYTES: usize = 1 << 20;

pub struct SenderSession {
    pub channel: ChannelName,
    /// `None` until the partner is known.
    pub attached: Option<Attached>,
}

pub struct Attached {
    pub link: LinkKey,
    /// It holds this queue open for exclusive input.
    queue: QueueId,
    /// `None` until the resync is done.
    flow: Option<Flow>,
}

struct Flow {
    limits: Limits,
    use_dead_letter_queue: bool,
    /// Below zero after a message that was longer than what was left.
    credit: i64,
    draining: bool,
    blocked: Option<Error>,
}

impl Channels {
    pub fn open_sender(&mut self, session: SessionId, channel: ChannelName) {
        self.senders.insert(
            session,
            SenderSession {
                channel,
                attached: None,
            },
        );
    }

    pub fn sender_request(
        &mut self,
        state: &mut State,
        session: SessionId,
        request: SenderRequest,
    ) {
        if let Err(error) = self.try_sender_request(state, session, request) {
            self.end_sender(state, session, Some(error));
        }
    }

    /// Its claims stay in doubt.
    pub(super) fn end_sender(
        &mut self,
        state: &mut State,
        session: SessionId,
        error: Option<Error>,
    ) {
        let Some(ended) = self.senders.remove(&session) else {
            return;
        };
        if let Some(Attached { queue, .. }) = ended.attached {
            let usage = &mut state.queues[queue].usage;
            usage.handles -= 1;
            usage.input_handles -= 1;
            usage.exclusive = false;
            state.queues.stir(queue);
        }
        if let Some(error) = error {
            state
                .outbox
                .send(AT_ONCE, Output::Sender(session, SenderEvent::Ended(error)));
        }
    }

    pub(super) fn attached_sender(&self, channel: &ChannelName) -> Option<(SessionId, &Attached)> {
        let mut sessions = self
            .senders
            .iter()
            .filter(|(_, sender)| sender.channel == *channel);
        sessions.find_map(|(session, sender)| Some((*session, sender.attached.as_ref()?)))
    }

    /// Claims what it can.
    pub fn serve_sender(&mut self, state: &mut State, session: SessionId) -> Served {
        let mut served = Served::default();
        let attached = self
            .senders
            .get_mut(&session)
            .and_then(|sender| sender.attached.as_mut());
        let Some(Attached {
            link,
            queue,
            flow: Some(flow),
        }) = attached
        else {
            return served;
        };
        served.still_waiting = !flow.draining;
        while !flow.draining && flow.credit > 0 {
            let first_sequence = self.claims.next_sequence(link);
            let mut claim = Claim {
                batch: state.ids.batch(),
                first_sequence,
                queue: *queue,
                messages: Vec::new(),
            };
            let mut batch = Batch {
                id: claim.batch,
                first_sequence,
                parcels: Vec::new(),
            };
            let mut undeliverable = Undeliverable::default();
            let blocked = flow
                .fill(state, &mut claim, &mut batch, &mut undeliverable)
                .err();
            let mut uncounted = Traffic::default();
            let traffic = self
                .agents
                .get_mut(&link.channel)
                .map_or(&mut uncounted, |agent| &mut agent.traffic);
            traffic.count_undeliverable(&link.channel, undeliverable);
            let filled = !batch.parcels.is_empty();
            if filled {
                let unclaimed = batch.parcels.len() as u64 - claim.count();
                traffic.count(
                    unclaimed,
                    u64::from(claim.messages.is_empty()),
                    state.now.wall,
                );
                let mut after = state.queues[*queue].depends_on;
                if !claim.messages.is_empty() {
                    after = self.claims.open(&mut state.queues, link, claim);
                }
                state
                    .outbox
                    .send(after, Output::Sender(session, SenderEvent::Batch(batch)));
                served.took_message = true;
            }
            if flow.blocked != blocked {
                flow.blocked.clone_from(&blocked);
                state.outbox.send(
                    AT_ONCE,
                    Output::Sender(session, SenderEvent::Blocked(blocked)),
                );
            }
            if !filled {
                break;
            }
        }
        if served.took_message
            && self
                .controls
                .get(&link.channel)
                .is_none_or(|control| control.bound_to.is_none())
        {
            let LinkKey { channel, partner } = link.clone();
            self.change_control(state, &channel, |control| {
                control.bound_to = Some(partner.name)
            });
        }
        served
    }

    fn try_sender_request(
        &mut self,
        state: &mut State,
        session: SessionId,
        request: SenderRequest,
    ) -> Result<(), Error> {
        // It may have been fenced while the request was on its way.
        let Some(sender) = self.senders.get_mut(&session) else {
            return Ok(());
        };
        match (request, &mut sender.attached) {
            (SenderRequest::Attach { partner }, None) => {
                let channel = sender.channel.clone();
                self.attach_sender(state, session, LinkKey { channel, partner })
            }
            (
                SenderRequest::Resume { position, limits },
                Some(Attached {
                    link,
                    queue,
                    flow: flow @ None,
                }),
            ) => {
                let use_dead_letter_queue =
                    state.sender_config(&link.channel)?.use_dead_letter_queue;
                *flow = Some(Flow {
                    limits,
                    use_dead_letter_queue,
                    credit: 0,
                    draining: false,
                    blocked: None,
                });
                state.queues[*queue].waiters.push(Waiter::Sender(session));
                let link = link.clone();
                self.resume(state, &link, position)
            }
            (
                SenderRequest::Credit { bytes },
                Some(Attached {
                    queue,
                    flow: Some(flow),
                    ..
                }),
            ) => {
                flow.credit = flow.credit.saturating_add_unsigned(bytes);
                state.queues.stir(*queue);
                Ok(())
            }
            (
                SenderRequest::Confirm { position },
                Some(Attached {
                    link,
                    flow: Some(_),
                    ..
                }),
            ) => {
                let settled = self.claims.confirm(&mut state.queues, link, position)?;
                if let Some(agent) = self.agents.get_mut(&link.channel) {
                    agent
                        .traffic
                        .count(settled.messages, settled.batches, state.now.wall);
                }
                Ok(())
            }
            (SenderRequest::Drain, attached) => {
                let flow = attached
                    .as_mut()
                    .and_then(|attached| attached.flow.as_mut());
                flow.into_iter().for_each(|flow| flow.draining = true);
                state
                    .outbox
                    .send(AT_ONCE, Output::Sender(session, SenderEvent::Drained));
                Ok(())
            }
            (request, _) => Err(Error::new(
                Reason::UNEXPECTED_ERROR,
                format!("the sender's {request:?} is out of turn"),
            )),
        }
    }

    fn attach_sender(
        &mut self,
        state: &mut State,
        session: SessionId,
        link: LinkKey,
    ) -> Result<(), Error> {
        let channel = &link.channel;
        let config = state.sender_config(channel)?;
        self.check_not_stopped(state, channel)?;
        self.check_bound_to(channel, &link.partner)?;
        if let Some((older, _)) = self.attached_sender(channel) {
            let cause = format!("a newer connection of channel {channel} took over");
            self.end_sender(
                state,
                older,
                Some(Error::new(Reason::CHANNEL_NOT_AVAILABLE, cause).with_object(channel)),
            );
        }
        let id = state.transmission_queue(
            config
                .transmission_queue
                .as_ref()
                .map_or("", |name| name.as_str()),
        )?;
        let queue = &mut state.queues[id];
        queue.check_input_free(true)?;
        let own_claims = self
            .claims
            .in_doubt(channel)
            .map_or(0, |(key, _)| self.claims.count_on(key, id));
        if queue.usage.open_claims > own_claims {
            queue.check_nothing_in_doubt()?;
        }
        queue.usage.handles += 1;
        queue.usage.input_handles += 1;
        queue.usage.exclusive = true;

        let record = self.claims.record(&link, self.control(channel).reset);
        state.outbox.send(
            state.queues.journal.position(),
            Output::Sender(session, SenderEvent::Attached(record)),
        );
        if let Some(sender) = self.senders.get_mut(&session) {
            sender.attached = Some(Attached {
                link,
                queue: id,
                flow: None,
            });
        }
        Ok(())
    }

    fn check_bound_to(&self, channel: &ChannelName, partner: &Partner) -> Result<(), Error> {
        let Some(bound) = self
            .control(channel)
            .bound_to
            .filter(|bound| *bound != partner.name)
        else {
            return Ok(());
        };
        let cause = format!(
            "channel {channel} serves {bound}, but its CONNAME reached {}",
            partner.name
        );
        Err(Error::new(Reason::CHANNEL_PARTNER_CHANGED, cause).with_object(channel))
    }

    fn resume(
        &mut self,
        state: &mut State,
        link: &LinkKey,
        position: Position,
    ) -> Result<(), Error> {
        let channel = &link.channel;
        if self
            .claims
            .in_doubt(channel)
            .is_some_and(|(other, _)| other != link)
        {
            let cause = format!("channel {channel} has messages in doubt with another partner");
            return Err(Error::new(Reason::CHANNEL_INDOUBT, cause).with_object(channel));
        }
        if self.control(channel).reset == Some(position) {
            self.claims.set_confirmed(&mut state.queues, link, position);
            self.change_control(state, channel, |control| control.reset = None);
            return Ok(());
        }
        note_if_recreated(link, self.claims.links_of(channel));
        self.claims.confirm(&mut state.queues, link, position)?;
        self.claims.return_all(&mut state.queues, link);
        Ok(())
    }
}

impl Attached {
    pub fn is_running(&self) -> bool {
        self.flow.is_some()
    }
}

impl Flow {
    /// Takes the next messages off the queue. An error says why the one after them cannot go.
    fn fill(
        &mut self,
        state: &mut State,
        claim: &mut Claim,
        batch: &mut Batch,
        undeliverable: &mut Undeliverable,
    ) -> Result<(), Error> {
        let (id, now) = (claim.queue, state.now.wall);
        state.queues[id].check_get_enabled()?;
        let mut search = Search {
            scope: Scope::From(Place::FIRST),
            selection: &Selection::ANY,
            own: None,
        };
        let mut bytes = 0;
        while batch.parcels.len() < self.limits.batch_messages as usize
            && bytes < BATCH_BYTES
            && self.credit > 0
        {
            let Found::Message { first: place, .. } = state.queues.search(id, &search, now)? else {
                break;
            };
            search.scope = Scope::From(place.next());
            let queue = &mut state.queues[id];
            let message = queue.outgoing(place, now);
            let sequenced = message.descriptor.is_persistent() || !self.limits.fast;
            if let Err(cause) = self.check_sendable(queue, &message) {
                let disposal = Disposal {
                    use_dead_letter_queue: self.use_dead_letter_queue,
                    may_drop: !sequenced,
                };
                state
                    .dispose_of_unsendable((id, place), &message, &cause, disposal)
                    .then_some(())
                    .ok_or_else(|| cause.clone())?;
                undeliverable.note(&cause);
                continue;
            }
            queue.usage.last_get = Some(now);
            if sequenced {
                queue.hide(place);
                claim.push(place);
            } else {
                state.queues.remove(id, place);
            }
            let footprint = message.footprint();
            bytes += footprint;
            self.credit -= footprint as i64;
            batch.parcels.push(Parcel { message, sequenced });
        }
        Ok(())
    }

    fn check_sendable(&self, queue: &Queue, message: &Message) -> Result<(), Error> {
        let (name, length, limit) = (&queue.name, message.body.len(), self.limits.message_bytes);
        if message.transit.is_none() {
            let cause = format!(
                "the next message on {name} has no destination: it was put before the queue had USAGE(XMITQ)"
            );
            return Err(Error::new(Reason::XMIT_Q_USAGE_ERROR, cause)
                .with_object(name)
                .with_remedy("Stop the channel, and get that message from the queue."));
        }
        if length > limit as usize {
            let cause = format!(
                "the next message on {name} has {length} bytes, and the channel's MAXMSGL is {limit}"
            );
            return Err(Error::new(Reason::MSG_TOO_BIG_FOR_CHANNEL, cause).with_object(name));
        }
        Ok(())
    }
}

impl State {
    pub(super) fn sender_config(&self, channel: &ChannelName) -> Result<SenderConfig, Error> {
        let Config::Sender(config) = self.channel_config(channel)? else {
            let cause = format!(
                "channel {channel} on {} is not a sender",
                self.identity.name
            );
            return Err(Error::new(Reason::WRONG_CHANNEL_TYPE, cause).with_object(channel));
        };
        Ok(config)
    }
}

/// Logs it if the channel knows this partner's name, but only with other incarnations.
pub(super) fn note_if_recreated<'a>(link: &LinkKey, known: impl Iterator<Item = &'a LinkKey>) {
    let namesakes = known
        .filter(|other| other.channel == link.channel && other.partner.name == link.partner.name);
    let mut namesakes = namesakes.peekable();
    if namesakes.peek().is_some() && namesakes.all(|other| other != link) {
        let LinkKey { channel, partner } = link;
        tracing::warn!(id = log_ids::PARTNER_RECREATED, %channel, partner = %partner.name, "the partner was recreated");
    }
}
