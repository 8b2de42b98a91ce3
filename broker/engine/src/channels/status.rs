//! What administration is told about channels.

use ferrymq_channel_agent::{port::Opening, status::LinkReport};
use ferrymq_objects::{ChannelEnd, Config, SenderConfig, name_matches};
use ferrymq_proto::{
    ChannelName, Error, Reason,
    link::{Partner, Position},
    v1::{ChannelState, ChannelStatus, ObjectType},
};

use super::{Channels, Traffic, control::stopped};
use crate::{queue::Queue, state::State};

impl Channels {
    /// One for each instance of a message channel, inactive channels included.
    pub fn statuses(&self, state: &State, pattern: &str) -> Vec<ChannelStatus> {
        let mut statuses = Vec::new();
        let is_cluster_sender = |channel: &ChannelName| {
            state
                .cluster
                .senders
                .get(channel)
                .is_some_and(|sender| sender.config.is_ok())
        };
        let definitions = state
            .definitions
            .catalog()
            .matching(ObjectType::Channel, pattern);
        for definition in definitions.filter(|definition| !definition.is_template()) {
            match (definition.name().parse(), definition.config()) {
                (Ok(channel), _) if is_cluster_sender(&channel) => {}
                (Ok(channel), Config::Sender(config)) => {
                    statuses.push(self.sender_status(state, &channel, &config))
                }
                (Ok(channel), Config::Receiver(config)) => {
                    statuses.extend(self.receiver_statuses(state, &channel, &config.end))
                }
                _ => {}
            }
        }
        for (channel, sender) in state
            .cluster
            .senders
            .iter()
            .filter(|(channel, _)| name_matches(pattern, channel.as_str()))
        {
            statuses.extend(
                sender
                    .config
                    .iter()
                    .map(|config| self.sender_status(state, channel, config)),
            );
        }
        statuses.sort_by(|a, b| a.name.cmp(&b.name));
        statuses
    }

    /// The sender that serves a transmission queue, and why it is not sending, if it is not.
    pub fn route_status(
        &self,
        state: &State,
        queue: &Queue,
    ) -> (Option<&ChannelName>, Option<Error>) {
        let name = &queue.name;
        let Some(serving) = self.serving(state, queue) else {
            let orphan = state
                .cluster
                .senders
                .values()
                .find(|sender| sender.queue == queue.id);
            if let Some(Err(error)) = orphan.map(|sender| &sender.config) {
                return (None, Some(error.clone()));
            }
            let cause = format!("no sender channel has XMITQ({name})");
            return (
                None,
                Some(Error::new(Reason::NO_CHANNEL_FOR_XMIT_Q, cause).with_object(name)),
            );
        };
        let (channel, report) = (
            &serving.channel,
            self.sender_report(state, &serving.channel),
        );
        let uncalled = (!serving.dials && report.state == ChannelState::Inactive).then(|| {
            let cause =
                format!("channel {channel} has no CONNAME, and no requester is connected to it");
            Error::new(Reason::CHANNEL_NOT_AVAILABLE, cause)
                .with_object(channel)
                .with_remedy(format!(
                    "On the partner, check that it is running and run START CHANNEL('{channel}')."
                ))
        });
        (
            Some(channel),
            report.problem.or(self.check_services().err()).or(uncalled),
        )
    }

    pub(super) fn sender_report(&self, state: &State, channel: &ChannelName) -> LinkReport {
        let session = self
            .attached_sender(channel)
            .map(|(session, _)| &self.senders[&session]);
        match session.filter(|session| session.opening.called) {
            Some(session) => session.opening.status.report(),
            None => self.unanswering_report(state, channel),
        }
    }

    /// Of a channel as it stands apart from the calls that it has answered.
    fn unanswering_report(&self, state: &State, channel: &ChannelName) -> LinkReport {
        let (state, problem) = match self.agents.get(channel) {
            Some(agent) if agent.stopping => {
                return LinkReport {
                    state: ChannelState::Stopping,
                    ..agent.status.report()
                };
            }
            Some(agent) => return agent.status.report(),
            None if self.is_stopped(channel) => {
                let failure = self.failures.get(channel).cloned();
                (
                    ChannelState::Stopped,
                    failure.or_else(|| Some(stopped(state, channel))),
                )
            }
            None if self.starting.contains(channel) => {
                let limit = state.definitions.queue_manager().max_channels;
                (
                    ChannelState::Starting,
                    Some(self.limit_reached(state, channel, "MAXCHL", limit)),
                )
            }
            None => (ChannelState::Inactive, self.refusals.get(channel).cloned()),
        };
        LinkReport {
            state,
            problem,
            ..LinkReport::default()
        }
    }

    pub fn sender_status(
        &self,
        state: &State,
        channel: &ChannelName,
        config: &SenderConfig,
    ) -> ChannelStatus {
        let (in_doubt, control) = (self.claims.in_doubt(channel), self.control(channel));
        let attached = self.attached_sender(channel);
        let session = attached.map(|(session, _)| &self.senders[&session]);
        let bound = || {
            self.claims
                .links_of(channel)
                .find(|link| Some(&link.partner.name) == control.bound_to.as_ref())
        };
        let running = attached
            .filter(|(_, attached)| attached.is_running())
            .map(|(_, attached)| &attached.link);
        let link = running
            .or(in_doubt.as_ref().map(|(link, _)| *link))
            .or(attached.map(|(_, attached)| &attached.link))
            .or_else(bound);
        let mut report = self.sender_report(state, channel);
        report.problem = report.problem.or_else(|| self.parked(running?));
        let numbers = self
            .claims
            .links_of(channel)
            .filter_map(|link| self.claims.numbers_in_doubt(link));
        let last = link
            .map(|link| self.claims.confirmed(link))
            .unwrap_or_default();
        let current = link
            .map(|link| self.claims.last_claimed(link))
            .unwrap_or_default();
        let traffic = session
            .map(|session| session.traffic)
            .or(self.agents.get(channel).map(|agent| agent.traffic));
        let opening = session.map(|session| &session.opening);
        ChannelStatus {
            partner: link
                .map(|link| link.partner.name.to_string())
                .unwrap_or_default(),
            transmission_queue: config
                .transmission_queue
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
            in_doubt: numbers
                .map(|numbers| numbers.end() - numbers.start() + 1)
                .sum(),
            last_sequence_number: last.sequence,
            last_batch: last.batch.0,
            current_sequence_number: current.sequence,
            current_batch: current.batch.0,
            reset_sequence_number: control.reset.map(|position| position.sequence + 1),
            ..common(channel, &config.end, opening, report, traffic)
        }
    }

    fn receiver_statuses(
        &self,
        state: &State,
        channel: &ChannelName,
        end: &ChannelEnd,
    ) -> Vec<ChannelStatus> {
        let at = |status, partner: &Partner, position: Position| ChannelStatus {
            partner: partner.name.to_string(),
            last_sequence_number: position.sequence,
            last_batch: position.batch.0,
            current_sequence_number: position.sequence,
            current_batch: position.batch.0,
            ..status
        };
        let agent = self.agents.get(channel);
        let (mut statuses, mut agent_shown) = (Vec::new(), agent.is_none());
        for (_, receiver, inbound) in self.attached_receivers(channel) {
            let opening = &receiver.opening;
            agent_shown |= !opening.called;
            let status = common(
                channel,
                end,
                Some(opening),
                opening.status.report(),
                Some(receiver.traffic),
            );
            statuses.push(at(status, &inbound.link.partner, inbound.position));
        }
        // An operator compares these positions with the sender's before a RESOLVE.
        let is_connected = |name: &str| statuses.iter().any(|status| status.partner == name);
        let saved = self.received.iter().filter(|(link, _)| {
            link.channel == *channel && !is_connected(link.partner.name.as_str())
        });
        let mut saved: Vec<_> = saved.collect();
        if !agent_shown || statuses.is_empty() {
            let report = self.unanswering_report(state, channel);
            let mut status = common(channel, end, None, report, agent.map(|agent| agent.traffic));
            if let [(link, position)] = saved[..] {
                status = at(status, &link.partner, *position);
                saved.clear();
            }
            statuses.push(status);
        }
        let inactive = LinkReport {
            state: ChannelState::Inactive,
            ..LinkReport::default()
        };
        let inactive = common(channel, end, None, inactive, None);
        statuses.extend(
            saved
                .into_iter()
                .map(|(link, position)| at(inactive.clone(), &link.partner, *position)),
        );
        statuses
    }
}

fn common(
    channel: &ChannelName,
    end: &ChannelEnd,
    opening: Option<&Opening>,
    report: LinkReport,
    traffic: Option<Traffic>,
) -> ChannelStatus {
    let caller = opening
        .filter(|opening| opening.called)
        .map(|opening| opening.peer.address.ip().to_string());
    ChannelStatus {
        name: channel.to_string(),
        channel_type: end.channel_type.keyword().to_owned(),
        connection_name: caller.unwrap_or_else(|| end.dialing.connection_name.clone()),
        sequence_wrap: end.sequence_wrap,
        state: report.state.into(),
        problem: report.problem.as_ref().map(Error::to_wire),
        bytes_sent: report.bytes_sent,
        bytes_received: report.bytes_received,
        frames_sent: report.frames_sent,
        frames_received: report.frames_received,
        link: report.link,
        terms: report.terms,
        short_retries_left: report.retries_left.map(|[short, _]| short),
        long_retries_left: report.retries_left.map(|[_, long]| long),
        messages: traffic.map_or(0, |traffic| traffic.messages),
        batches: traffic.map_or(0, |traffic| traffic.batches),
        dead_letters: traffic.map_or(0, |traffic| traffic.dead_letters),
        start_time_us: traffic.map(|traffic| traffic.started.as_micros()),
        last_message_time_us: traffic
            .and_then(|traffic| traffic.last_message)
            .map(|time| time.as_micros()),
        ..ChannelStatus::default()
    }
}
