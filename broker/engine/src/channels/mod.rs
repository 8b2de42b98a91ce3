//! The queue manager's side of its channels: positions, claims, and which agents should run.

mod admission;
mod agents;
mod claims;
mod control;
mod gathering;
mod in_cluster;
mod in_doubt;
mod inbound;
mod outbound;
mod pacing;
mod receiver;
mod salvaged;
mod sender;
mod status;
mod traces;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use ferrymq_channel_agent::port::{Limits, Opening};
use ferrymq_cluster::limits::MAX_MESSAGE_BYTES;
use ferrymq_commit_stream::{ChannelControl, LinkKey, Record};
use ferrymq_objects::{ChannelEnd, ChannelLimits, Config};
use ferrymq_proto::{
    ChannelName, Error, QueueManagerName, Reason, Timestamp,
    link::Position,
    log_ids,
    v1::{ChannelState, ObjectType},
};

pub use self::in_doubt::{InDoubt, InDoubtPage, Whereabouts};
use self::{
    agents::{Agent, Serving},
    claims::Claims,
    receiver::ReceiverSession,
    sender::SenderSession,
    traces::Traces,
};
use crate::{SessionId, cluster::Survey, placing::Undeliverable, state::State};

/// A sender that calls back and fails must not be asked again without pause.
const REQUEST_AGAIN_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Channels {
    /// Whether channels may dial.
    services: bool,
    /// Only those that differ from the default.
    controls: BTreeMap<ChannelName, ChannelControl>,
    claims: Claims,
    received: BTreeMap<LinkKey, Position>,
    /// The sender channels that name each transmission queue.
    served_by: BTreeMap<String, Vec<Serving>>,
    agents: BTreeMap<ChannelName, Agent>,
    last_agent: u64,
    /// Those that would have an agent, but for MAXCHL.
    starting: BTreeSet<ChannelName>,
    /// Whom each requester last reached.
    requested: BTreeMap<ChannelName, QueueManagerName>,
    /// Why a channel became STOPPED, if no command stopped it.
    failures: BTreeMap<ChannelName, Error>,
    /// Why the last call to a channel came to nothing, until one succeeds.
    refusals: BTreeMap<ChannelName, Error>,
    traces: Traces,
    /// Of the cluster senders whose members cannot be reached.
    surveys: BTreeMap<ChannelName, Survey>,
    /// When cluster senders are next looked at.
    tending: Option<Duration>,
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
        for channel in channels.controls.keys().cloned().collect::<Vec<_>>() {
            channels.keep_requesting(state, &channel, Duration::ZERO);
        }
        Ok(channels)
    }

    /// Its connection is gone, so it is told nothing.
    pub fn close_session(&mut self, state: &mut State, session: SessionId) {
        self.end_sender(state, session, None);
        self.drop_receiver(state, session);
    }

    /// The channels that have a position with any incarnation of `partner`.
    pub fn channels_used_by<'a>(
        &'a self,
        partner: &'a QueueManagerName,
    ) -> impl Iterator<Item = &'a ChannelName> {
        let links = self.received.keys().chain(self.claims.links());
        links
            .filter(move |link| link.partner.name == *partner)
            .map(|link| &link.channel)
    }

    pub fn check_services(&self) -> Result<(), Error> {
        if self.services {
            return Ok(());
        }
        let cause = "the queue manager runs with --no-services, so no channel dials";
        Err(Error::new(Reason::CHANNEL_NOT_AVAILABLE, cause)
            .with_remedy("Run it without that option."))
    }

    /// An agent's counts go on over all of its connections.
    fn traffic_so_far(&self, state: &State, opening: &Opening) -> Traffic {
        let agent = self
            .agents
            .get(&opening.channel)
            .filter(|agent| agent.owns(opening));
        agent.map_or(Traffic::starting(state.now.wall), |agent| agent.traffic)
    }

    fn session_ended(&mut self, state: &mut State, opening: &Opening, traffic: Traffic) {
        let channel = &opening.channel;
        if let Some(agent) = self
            .agents
            .get_mut(channel)
            .filter(|agent| agent.owns(opening))
        {
            agent.traffic = traffic;
            self.refresh_agent(state, channel);
            self.watch_if_in_cluster(state, channel);
        }
        if opening.called {
            let passing = [
                Reason::CONNECTION_BROKEN,
                Reason::Q_MGR_STOPPING,
                Reason::Q_MGR_QUIESCING,
                Reason::CHANNEL_NOT_AVAILABLE,
            ];
            let report = opening.status.report();
            let failure = report.problem.filter(|error| {
                report.state == ChannelState::Binding && !passing.contains(&error.reason())
            });
            self.refusals
                .extend(failure.map(|error| (channel.clone(), error)));
            self.keep_requesting(state, channel, REQUEST_AGAIN_AFTER);
        }
        self.recount(state);
    }

    fn control(&self, channel: &ChannelName) -> ChannelControl {
        self.controls.get(channel).cloned().unwrap_or_default()
    }

    pub fn is_stopped(&self, channel: &ChannelName) -> bool {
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
    /// The messages on a sender's transmission queue.
    pub fn backlog_of(&self, channel: &ChannelName) -> u64 {
        let queue = self
            .sender_config(channel)
            .and_then(|config| self.queue_served(&config));
        queue.map_or(0, |id| self.queues[id].depth())
    }

    fn channel_config(&self, channel: &ChannelName) -> Result<Config, Error> {
        if let Some(Ok(config)) = self
            .cluster
            .senders
            .get(channel)
            .map(|sender| &sender.config)
        {
            return Ok(Config::Sender(config.clone()));
        }
        Ok(self
            .definitions
            .catalog()
            .find(ObjectType::Channel, channel.as_str())?
            .config())
    }

    /// A cluster's own messages must fit, whatever MAXMSGL says. The sender holds others to that.
    fn offered_limits(&self, end: &ChannelEnd) -> Limits {
        let limits = self.channel_limits(end.limits);
        let least = if end.is_in_cluster() {
            MAX_MESSAGE_BYTES as u32
        } else {
            0
        };
        Limits {
            message_bytes: limits.message_bytes.max(least),
            ..limits
        }
    }

    fn is_template(&self, channel: &ChannelName) -> bool {
        let found = self
            .definitions
            .catalog()
            .find(ObjectType::Channel, channel.as_str());
        found.is_ok_and(|definition| definition.is_template())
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
