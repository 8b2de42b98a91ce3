//! A running sender: it claims batches from its transmission queue as far as its credit allows.

use std::sync::Arc;

use ferrymq_channel_agent::port::{Batch, Limits, Parcel, SenderEvent};
use ferrymq_commit_stream::{Claim, LinkKey, Place, QueueId};
use ferrymq_conversion::Charset;
use ferrymq_objects::SenderConfig;
use ferrymq_proto::{ChannelName, Descriptor, Error, Message, MessageFlags, Reason};

use super::{
    Traffic,
    claims::Claims,
    gathering::{BatchSize, Gathering},
    pacing::Pacing,
};
use crate::{
    Output, Rule, SessionId,
    client::conversion::convert_message,
    cluster::is_for_repository,
    journal::AT_ONCE,
    placing::{Disposal, Undeliverable},
    queue::{Found, Queue, Scope, Search, Selection},
    spans::Step,
    state::State,
};

/// Whatever BATCHLIM says, a batch closes after the message that reaches this, so that large messages are pipelined too.
const BATCH_BYTES: usize = 1 << 20;

pub struct Outbound {
    session: SessionId,
    queue: QueueId,
    limits: Limits,
    size: BatchSize,
    gathering: Gathering,
    /// Only in a cluster.
    pub pacing: Option<Pacing>,
    /// MAXMSGL, which in a cluster may be less than what was agreed.
    message_bytes: u32,
    convert: bool,
    use_dead_letter_queue: bool,
    /// Below zero after a message that was longer than what was left.
    pub credit: i64,
    pub draining: bool,
    blocked: Option<Error>,
}

impl Outbound {
    pub fn new(session: SessionId, queue: QueueId, limits: Limits, config: &SenderConfig) -> Self {
        let size = BatchSize {
            messages: limits.batch_messages as usize,
            bytes: config
                .batch_bytes
                .map_or(BATCH_BYTES, |bytes| bytes.min(BATCH_BYTES)),
        };
        Self {
            session,
            queue,
            limits,
            size,
            gathering: Gathering::new(config.batch_interval),
            pacing: config.end.is_in_cluster().then(Pacing::new),
            message_bytes: match config.end.limits.message_bytes {
                0 => limits.message_bytes,
                own => own.min(limits.message_bytes),
            },
            convert: config.convert,
            use_dead_letter_queue: config.use_dead_letter_queue,
            credit: 0,
            draining: false,
            blocked: None,
        }
    }

    /// Returns whether there was one to send. It leaves only once its claim is durable.
    pub(super) fn send_batch(
        &mut self,
        state: &mut State,
        claims: &mut Claims,
        link: &LinkKey,
        traffic: &mut Traffic,
    ) -> bool {
        let is_paced = self
            .pacing
            .as_ref()
            .is_some_and(|pacing| !pacing.may_claim(state.now.uptime));
        if self.draining
            || self.credit <= 0
            || is_paced
            || !self.gathering.is_due(state, self.queue, self.size)
        {
            return false;
        }
        let (id, first_sequence) = (state.ids.batch(), claims.next_sequence(link));
        let mut claim = Claim {
            batch: id,
            first_sequence,
            queue: self.queue,
            messages: Vec::new(),
        };
        let mut batch = Batch {
            id,
            first_sequence,
            parcels: Vec::new(),
        };
        let mut undeliverable = Undeliverable::default();
        let blocked = self
            .fill(
                state,
                &link.channel,
                &mut claim,
                &mut batch,
                &mut undeliverable,
            )
            .err();
        traffic.count_undeliverable(&link.channel, undeliverable);

        let filled = !batch.parcels.is_empty();
        if filled {
            // Claimed messages are counted when they are confirmed.
            let unclaimed = batch.parcels.len() as u64 - claim.count();
            traffic.count(unclaimed, claim.messages.is_empty().into(), state.now.wall);
            let mut after = state.queues[self.queue].depends_on;
            if !claim.messages.is_empty() {
                let claimed = claims.open(&mut state.queues, link, claim);
                after = Rule::SyncClaimBeforeSending.waits_for(claimed);
                self.pacing
                    .iter_mut()
                    .for_each(|pacing| pacing.claimed(state.now.uptime));
            }
            state.outbox.send(
                after,
                Output::Sender(self.session, SenderEvent::Batch(batch)),
            );
        }
        if self.blocked != blocked {
            self.blocked.clone_from(&blocked);
            state.outbox.send(
                AT_ONCE,
                Output::Sender(self.session, SenderEvent::Blocked(blocked)),
            );
        }
        filled
    }

    /// Takes the next messages off the queue. An error says why the one after them cannot go.
    fn fill(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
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
        while batch.parcels.len() < self.size.messages && bytes < self.size.bytes && self.credit > 0
        {
            let Found::Message { first: place, .. } = state.queues.search(id, &search, now)? else {
                break;
            };
            search.scope = Scope::From(place.next());
            let stored = state.queues[id].outgoing(place, now);
            if self.pacing.is_some() && !state.pin_or_follow(channel, (id, place), &stored)? {
                continue;
            }
            let queue = &mut state.queues[id];
            let mut message = stored.clone();
            let sequenced = message.descriptor.is_persistent() || !self.limits.fast;
            if let Err(cause) = self
                .convert_text(&mut message)
                .and_then(|()| self.check_sendable(queue, &message))
            {
                let disposal = Disposal {
                    use_dead_letter_queue: self.use_dead_letter_queue,
                    may_drop: !sequenced,
                };
                state
                    .dispose_of_unsendable((id, place), &stored, &cause, disposal)
                    .then_some(())
                    .ok_or_else(|| cause.clone())?;
                undeliverable.note(&cause);
                continue;
            }
            queue.hand_out(place, Step::Send, now);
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

    /// What is not text goes as it is, and so does a segment, which may end within a character.
    fn convert_text(&self, message: &mut Arc<Message>) -> Result<(), Error> {
        let descriptor = &message.descriptor;
        if !self.convert
            || descriptor.format.trim_end() != Descriptor::TEXT_FORMAT
            || descriptor.flags.intersects(MessageFlags::SEGMENT)
        {
            return Ok(());
        }
        let to = Charset {
            ccsid: Descriptor::UTF_8,
            encoding: descriptor.encoding,
        };
        convert_message(message, to, None)
    }

    fn check_sendable(&self, queue: &Queue, message: &Message) -> Result<(), Error> {
        let (name, length, limit) = (&queue.name, message.body.len(), self.message_bytes);
        if message.transit.is_none() {
            let cause = format!(
                "the next message on {name} has no destination: it was put before the queue had USAGE(XMITQ)"
            );
            return Err(Error::new(Reason::XMIT_Q_USAGE_ERROR, cause)
                .with_object(name)
                .with_remedy("Stop the channel, and get that message from the queue."));
        }
        if length > limit as usize && !is_for_repository(message) {
            let cause = format!(
                "the next message on {name} has {length} bytes, and the channel's MAXMSGL is {limit}"
            );
            return Err(Error::new(Reason::MSG_TOO_BIG_FOR_CHANNEL, cause).with_object(name));
        }
        Ok(())
    }
}
