//! The queue manager's side of its channels: positions, claims, and which agents should run.

mod claims;
mod control;
mod inbound;
mod outbound;
mod receiver;
mod sender;
mod status;

use std::collections::BTreeMap;

use ferrymq_channel_agent::port::Limits;
use ferrymq_commit_stream::{ChannelControl, LinkKey, Record};
use ferrymq_objects::{ChannelLimits, Config};
use ferrymq_proto::{ChannelName, Error, Timestamp, link::Position, log_ids, v1::ObjectType};

use self::{claims::Claims, control::Agent, receiver::ReceiverSession, sender::SenderSession};
use crate::{SessionId, placing::Undeliverable, state::State};

#[derive(Default)]
pub struct Channels {
    /// Whether senders may dial.
    services: bool,
    /// Only those that differ from the default.
    controls: BTreeMap<ChannelName, ChannelControl>,
    claims: Claims,
    received: BTreeMap<LinkKey, Position>,
    /// The sender channels that name each transmission queue.
    served_by: BTreeMap<String, Vec<ChannelName>>,
    agents: BTreeMap<ChannelName, Agent>,
    last_agent: u64,
    /// Why a sender gave up and became STOPPED.
    failures: BTreeMap<ChannelName, Error>,
    senders: BTreeMap<SessionId, SenderSession>,
    receivers: BTreeMap<SessionId, ReceiverSession>,
    /// Receivers that have been given messages since the engine last settled.
    arrivals: Vec<SessionId>,
}

/// What has passed since a channel started.
#[derive(Clone, Copy, Default)]
struct Traffic {
    started: Timestamp,
    messages: u64,
    batches: u64,
    dead_letters: u64,
    last_message: Option<Timestamp>,
}

impl Channels {
    /// The queues must have been restored already. Records of other kinds are passed over.
    pub fn restore(state: &mut State, records: Vec<Record>, services: bool) -> Result<Self, Error> {
        let mut channels = Self {
            services,
            ..Self::default()
        };
        for record in records {
            match record {
                Record::ChannelControl { channel, control } => {
                    channels.controls.insert(channel, control);
                }
                Record::Received { link, position } => {
                    channels.received.insert(link, position);
                }
                Record::Confirmed { link, position } => {
                    channels.claims.restore_confirmed(link, position)
                }
                Record::Claim { link, claim } => {
                    channels
                        .claims
                        .restore_claim(&mut state.queues, link, claim)?
                }
                _ => {}
            }
        }
        channels.definitions_changed(state);
        Ok(channels)
    }

    /// Its connection is gone, so it is told nothing.
    pub fn close_session(&mut self, state: &mut State, session: SessionId) {
        self.end_sender(state, session, None);
        self.drop_receiver(state, session);
    }

    fn control(&self, channel: &ChannelName) -> ChannelControl {
        self.controls.get(channel).cloned().unwrap_or_default()
    }

    fn is_stopped(&self, channel: &ChannelName) -> bool {
        self.controls
            .get(channel)
            .is_some_and(|control| control.stopped)
    }
}

impl Traffic {
    fn starting(now: Timestamp) -> Self {
        Self {
            started: now,
            ..Self::default()
        }
    }

    /// Dead-lettering breaks the order of messages, so it is never silent.
    fn count_undeliverable(&mut self, channel: &ChannelName, undeliverable: Undeliverable) {
        self.dead_letters += undeliverable.count;
        if let Some(cause) = undeliverable.first_cause {
            let (messages, reason) = (undeliverable.count, cause.reason().code());
            tracing::warn!(id = log_ids::DEAD_LETTERED, %channel, messages, reason, "not delivered: {cause}");
        }
    }

    fn count(&mut self, messages: u64, batches: u64, now: Timestamp) {
        self.messages += messages;
        self.batches += batches;
        if messages > 0 {
            self.last_message = Some(now);
        }
    }
}

impl State {
    fn channel_config(&self, channel: &ChannelName) -> Result<Config, Error> {
        let definition = self
            .definitions
            .catalog()
            .find(ObjectType::Channel, channel.as_str())?;
        Ok(definition.config())
    }

    fn channel_limits(&self, limits: ChannelLimits) -> Limits {
        let own = self.definitions.queue_manager();
        Limits {
            batch_messages: limits.batch_messages.min(own.max_uncommitted).max(1),
            message_bytes: if limits.message_bytes == 0 {
                own.max_message_length
            } else {
                limits.message_bytes
            },
            fast: limits.fast,
        }
    }
}

/// Logs it if the channel knows this partner's name, but only with other incarnations.
fn note_if_recreated<'a>(link: &LinkKey, known: impl Iterator<Item = &'a LinkKey>) {
    let namesakes = known
        .filter(|other| other.channel == link.channel && other.partner.name == link.partner.name);
    let mut namesakes = namesakes.peekable();
    if namesakes.peek().is_some() && namesakes.all(|other| other != link) {
        let LinkKey { channel, partner } = link;
        tracing::warn!(id = log_ids::PARTNER_RECREATED, %channel, partner = %partner.name, "the partner was recreated");
    }
}
