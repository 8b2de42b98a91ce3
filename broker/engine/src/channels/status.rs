//! What administration is told about channels.

use ferrymq_channel_agent::status::LinkReport;
use ferrymq_objects::{Config, SenderConfig};
use ferrymq_proto::{
    ChannelName, Error, Reason,
    v1::{ChannelState, ChannelStatus, ObjectType},
};

use super::{Channels, Traffic, control::stopped};
use crate::{queue::Queue, state::State};

impl Channels {
    /// One for each instance, inactive channels included.
    pub fn statuses(&self, state: &State, pattern: &str) -> Vec<ChannelStatus> {
        let mut statuses = Vec::new();
        let definitions = state
            .definitions
            .catalog()
            .matching(ObjectType::Channel, pattern);
        for definition in definitions.filter(|definition| !definition.is_template()) {
            let Ok(channel) = definition.name().parse() else {
                continue;
            };
            match definition.config() {
                Config::Sender(config) => {
                    statuses.push(self.sender_status(state, &channel, &config))
                }
                _ => statuses.extend(self.receiver_statuses(state, &channel)),
            }
        }
        statuses
    }

    /// The sender that serves a transmission queue, and why it is not sending, if it is not.
    pub fn route_status(
        &self,
        state: &State,
        queue: &Queue,
    ) -> (Option<&ChannelName>, Option<Error>) {
        let name = &queue.name;
        let channels = self
            .served_by
            .get(name.as_str())
            .map_or(&[][..], Vec::as_slice);
        let Some(channel) = channels
            .iter()
            .find(|channel| self.agents.contains_key(*channel))
            .or(channels.first())
        else {
            let cause = format!("no sender channel has XMITQ({name})");
            return (
                None,
                Some(Error::new(Reason::NO_CHANNEL_FOR_XMIT_Q, cause).with_object(name)),
            );
        };
        let problem = self.sender_report(state, channel).problem.or_else(|| {
            let cause = "the queue manager runs with --no-services, so no channel dials";
            let unserved = Error::new(Reason::CHANNEL_NOT_AVAILABLE, cause)
                .with_remedy("Run it without that option.");
            (!self.services).then_some(unserved)
        });
        (Some(channel), problem)
    }

    fn sender_report(&self, state: &State, channel: &ChannelName) -> LinkReport {
        match self.agents.get(channel) {
            Some(agent) if agent.stopping => LinkReport {
                state: ChannelState::Stopping,
                ..agent.status.report()
            },
            Some(agent) => agent.status.report(),
            None => self.idle_report(state, channel),
        }
    }

    fn idle_report(&self, state: &State, channel: &ChannelName) -> LinkReport {
        if !self.is_stopped(channel) {
            return LinkReport {
                state: ChannelState::Inactive,
                ..LinkReport::default()
            };
        }
        let problem = self
            .failures
            .get(channel)
            .cloned()
            .unwrap_or_else(|| stopped(state, channel));
        LinkReport {
            state: ChannelState::Stopped,
            problem: Some(problem),
            ..LinkReport::default()
        }
    }

    fn sender_status(
        &self,
        state: &State,
        channel: &ChannelName,
        config: &SenderConfig,
    ) -> ChannelStatus {
        let in_doubt = self.claims.in_doubt(channel);
        let attached = self
            .attached_sender(channel)
            .map(|(_, attached)| &attached.link);
        let bound_to = self.control(channel).bound_to;
        let bound = || {
            self.claims
                .links_of(channel)
                .find(|link| Some(&link.partner.name) == bound_to.as_ref())
        };
        let link = in_doubt
            .as_ref()
            .map(|(link, _)| *link)
            .or(attached)
            .or_else(bound);
        ChannelStatus {
            connection_name: config.end.dialing.connection_name.clone(),
            partner: link
                .map(|link| link.partner.name.to_string())
                .unwrap_or_default(),
            transmission_queue: config
                .transmission_queue
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
            in_doubt: in_doubt.map_or(0, |(_, numbers)| numbers.end() - numbers.start() + 1),
            last_sequence_number: link.map_or(0, |link| self.claims.confirmed(link).sequence),
            current_sequence_number: link.map_or(0, |link| self.claims.next_sequence(link) - 1),
            ..common(
                channel,
                "SDR",
                self.sender_report(state, channel),
                self.agents.get(channel).map(|agent| agent.traffic),
            )
        }
    }

    fn receiver_statuses(&self, state: &State, channel: &ChannelName) -> Vec<ChannelStatus> {
        let instances = self
            .attached_receivers(channel)
            .map(|(_, receiver, inbound)| ChannelStatus {
                connection_name: receiver.caller.ip().to_canonical().to_string(),
                partner: inbound.link.partner.name.to_string(),
                last_sequence_number: inbound.position.sequence,
                current_sequence_number: inbound.position.sequence,
                ..common(
                    channel,
                    "RCVR",
                    receiver.status.report(),
                    Some(receiver.traffic),
                )
            });
        let instances: Vec<_> = instances.collect();
        if instances.is_empty() {
            vec![common(
                channel,
                "RCVR",
                self.idle_report(state, channel),
                None,
            )]
        } else {
            instances
        }
    }
}

fn common(
    channel: &ChannelName,
    channel_type: &str,
    report: LinkReport,
    traffic: Option<Traffic>,
) -> ChannelStatus {
    ChannelStatus {
        name: channel.to_string(),
        channel_type: channel_type.to_owned(),
        state: report.state.into(),
        problem: report.problem.as_ref().map(Error::to_wire),
        bytes_sent: report.bytes_sent,
        bytes_received: report.bytes_received,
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
