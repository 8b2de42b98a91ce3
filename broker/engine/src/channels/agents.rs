//! Which channels have an agent that dials: senders with messages waiting, and started requesters.

use std::{sync::Arc, time::Duration};

use ferrymq_channel_agent::{AgentSettings, Retry, port::Opening, status::LinkStatus};
use ferrymq_commit_stream::QueueId;
use ferrymq_objects::Config;
use ferrymq_proto::{
    ChannelName, Error, Reason,
    v1::{ChannelState, ObjectType},
};

use super::{
    Channels, Traffic,
    admission::{message_end, refusal},
};
use crate::{AgentId, Output, journal::AT_ONCE, queue::Queue, state::State};

/// A requester has no retry attributes. It never gives up, and is back soon after its partner.
const REQUESTER_RETRY: Retry = Retry {
    count: u32::MAX,
    interval: Duration::from_secs(3),
};

/// An end that has been started, and has not yet exited.
pub struct Agent {
    id: AgentId,
    settings: AgentSettings,
    pub status: Arc<LinkStatus>,
    pub(super) traffic: Traffic,
    pub stopping: bool,
    /// START CHANNEL came while it was stopping.
    pub start_again: bool,
    /// START CHANNEL has named it, so another is a mistake.
    pub commanded: bool,
    /// How many of its failures its cluster has acted on.
    pub failures_seen: u64,
}

/// A channel that names a transmission queue.
pub struct Serving {
    pub channel: ChannelName,
    /// A server with no CONNAME waits to be called.
    pub dials: bool,
}

impl Agent {
    pub fn owns(&self, opening: &Opening) -> bool {
        Arc::ptr_eq(&self.status, &opening.status)
    }
}

impl Channels {
    pub fn definitions_changed(&mut self, state: &mut State) {
        self.served_by.clear();
        let definitions = state
            .definitions
            .catalog()
            .matching(ObjectType::Channel, "*");
        for definition in definitions.filter(|definition| !definition.is_template()) {
            if let (Config::Sender(config), Ok(channel)) =
                (definition.config(), definition.name().parse())
                && let Some(queue) = &config.transmission_queue
            {
                let dials = config.end.dials();
                self.served_by
                    .entry(queue.to_string())
                    .or_default()
                    .push(Serving { channel, dials });
            }
        }
        for (channel, sender) in &state.cluster.senders {
            let Some(queue) = sender
                .config
                .as_ref()
                .ok()
                .and_then(|config| config.transmission_queue.as_ref())
                .map(ToString::to_string)
            else {
                continue;
            };
            self.served_by.entry(queue).or_default().push(Serving {
                channel: channel.clone(),
                dials: true,
            });
        }
        for channel in self.agents.keys().cloned().collect::<Vec<_>>() {
            self.refresh_agent(state, &channel);
        }
        self.recount(state);
        self.stir_served_queues(state);
    }

    /// Starts a sender for the queue, if it has messages and none is at work on it.
    pub fn start_if_needed(&mut self, state: &mut State, id: QueueId) {
        let queue = &state.queues[id];
        if !queue.config.transmission || queue.usage.exclusive {
            return;
        }
        let is_wanted = |serving: &&Serving| match queue.usage.open_claims {
            0 => queue.pages.has_available(),
            _ => self.claims.in_doubt(&serving.channel).is_some(),
        };
        let chosen = self
            .serving(state, queue)
            .filter(|serving| serving.dials && !self.is_stopped(&serving.channel));
        if let Some(Serving { channel, .. }) = chosen.filter(is_wanted)
            && !self.agents.contains_key(channel)
            && !self.starting.contains(channel)
        {
            self.launch(state, &channel.clone(), Duration::ZERO);
        }
    }

    pub fn agent_exited(&mut self, state: &mut State, id: AgentId, failure: Option<Error>) {
        let Some((channel, agent)) = self.agents.extract_if(.., |_, agent| agent.id == id).next()
        else {
            return;
        };
        if let Some(failure) = failure {
            self.halt(state, &channel, failure);
        } else if agent.start_again {
            self.launch(state, &channel, Duration::ZERO);
        } else if agent.stopping && !state.quiescing {
            self.keep_requesting(state, &channel, Duration::ZERO);
        }
        self.recount(state);
        self.stir_served_queues(state);
    }

    /// The channel that is at work on a transmission queue, or else the one that would be.
    pub(super) fn serving(&self, state: &State, queue: &Queue) -> Option<&Serving> {
        let channels = self.served_by.get(queue.name.as_str())?;
        if let [only] = channels.as_slice() {
            return Some(only);
        }
        let triggered = state.triggered_channel(queue);
        channels.iter().min_by_key(|Serving { channel, dials }| {
            let at_work =
                self.agents.contains_key(channel) || self.attached_sender(channel).is_some();
            let in_doubt = self.claims.in_doubt(channel).is_some();
            (
                !at_work,
                !in_doubt,
                self.is_stopped(channel),
                channel.as_str() != triggered,
                !dials,
            )
        })
    }

    /// Starts it, or ends its wait for the next dial.
    pub(super) fn dial_now(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
    ) -> Result<(), Error> {
        self.check_services()?;
        state.check_not_quiescing()?;
        state.agent_settings(channel)?;
        if !self.hurry(state, channel) {
            self.launch(state, channel, Duration::ZERO);
        }
        Ok(())
    }

    /// Returns whether it has an agent.
    pub(super) fn hurry(&self, state: &mut State, channel: &ChannelName) -> bool {
        let agent = self.agents.get(channel);
        agent
            .inspect(|agent| state.outbox.send(AT_ONCE, Output::HurryAgent(agent.id)))
            .is_some()
    }

    pub(super) fn keep_requesting(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        delay: Duration,
    ) {
        if self.control(channel).requesting
            && !self.agents.contains_key(channel)
            && !self.is_called_back(channel)
        {
            self.launch(state, channel, delay);
        }
    }

    /// A requester has nothing to ask for while its partner's own call is up.
    pub(super) fn yield_to_call_back(&mut self, state: &mut State, channel: &ChannelName) {
        if self.is_called_back(channel) {
            self.dismiss_agent(state, channel);
        }
    }

    /// A connected one keeps its settings for as long as the connection lasts. Another need not wait.
    pub(super) fn refresh_agent(&mut self, state: &mut State, channel: &ChannelName) {
        let Some(agent) = self.agents.get(channel).filter(|agent| !agent.stopping) else {
            return;
        };
        let settings = state.agent_settings(channel).ok();
        if settings.as_ref() == Some(&agent.settings)
            || self.connected().any(|opening| agent.owns(opening))
        {
            return;
        }
        self.dismiss_agent(state, channel);
        self.launch(state, channel, Duration::ZERO);
    }

    /// It replaces any agent that the channel has. It does nothing for an end that cannot dial.
    pub(super) fn launch(&mut self, state: &mut State, channel: &ChannelName, delay: Duration) {
        let (true, Ok(settings)) = (
            self.services && !state.quiescing,
            state.agent_settings(channel),
        ) else {
            return;
        };
        self.dismiss_agent(state, channel);
        if self.current() >= state.definitions.queue_manager().max_channels {
            self.starting.insert(channel.clone());
            return;
        }
        self.last_agent += 1;
        let agent = Agent {
            id: AgentId(self.last_agent),
            settings,
            status: Arc::default(),
            traffic: Traffic::starting(state.now.wall),
            stopping: false,
            start_again: false,
            commanded: false,
            failures_seen: 0,
        };
        agent
            .status
            .update(|report| report.state = ChannelState::Binding);
        let start = Output::StartAgent {
            agent: agent.id,
            settings: Box::new(AgentSettings {
                delay,
                ..agent.settings.clone()
            }),
            status: agent.status.clone(),
        };
        state.outbox.send(AT_ONCE, start);
        self.agents.insert(channel.clone(), agent);
        self.watch_if_in_cluster(state, channel);
        state.message_channels = self.current();
    }

    pub(super) fn stop_agent(&mut self, state: &mut State, channel: &ChannelName, force: bool) {
        self.starting.remove(channel);
        if let Some(agent) = self.agents.get_mut(channel) {
            (agent.stopping, agent.start_again) = (true, false);
            state.outbox.send(
                AT_ONCE,
                Output::StopAgent {
                    agent: agent.id,
                    force,
                },
            );
        }
    }

    /// Stops it without waiting for its exit.
    pub(super) fn dismiss_agent(&mut self, state: &mut State, channel: &ChannelName) {
        self.stop_agent(state, channel, true);
        self.agents.remove(channel);
        state.message_channels = self.current();
    }

    /// Gives the room that there is to those that wait for it.
    pub(super) fn recount(&mut self, state: &mut State) {
        while self.current() < state.definitions.queue_manager().max_channels
            && let Some(channel) = self.starting.pop_first()
        {
            self.launch(state, &channel, Duration::ZERO);
        }
        state.message_channels = self.current();
    }

    pub(super) fn stir_served_queues(&self, state: &mut State) {
        for name in self.served_by.keys() {
            if let Some(id) = state.definitions.local_queue(name) {
                state.queues.stir(id);
            }
        }
    }

    fn current(&self) -> u32 {
        (self.agents.len() + self.connected().filter(|opening| opening.called).count()) as u32
    }

    fn is_called_back(&self, channel: &ChannelName) -> bool {
        let requested = self.requested.get(channel);
        let mut instances = self.attached_receivers(channel);
        instances.any(|(_, receiver, _)| {
            receiver.opening.called && Some(&receiver.opening.peer.name) == requested
        })
    }
}

impl State {
    pub fn agent_settings(&self, channel: &ChannelName) -> Result<AgentSettings, Error> {
        let config = self.channel_config(channel)?;
        let end = message_end(self, channel, &config)?;
        if !end.dials() || self.is_template(channel) {
            let fault = format!("is a {} that does not dial", end.channel_type.keyword());
            return Err(refusal(self, channel, Reason::WRONG_CHANNEL_TYPE, &fault)
                .with_remedy("Do this at the end that has the CONNAME."));
        }
        let retry = |count, interval| Retry { count, interval };
        let [short_retry, long_retry] = match &config {
            Config::Sender(config) => [
                retry(config.short_retry_count, config.short_retry_interval),
                retry(config.long_retry_count, config.long_retry_interval),
            ],
            _ => [REQUESTER_RETRY; 2],
        };
        Ok(AgentSettings {
            end: self.port_end(channel, &config),
            dialing: end.dialing.clone(),
            short_retry,
            long_retry,
            delay: Duration::ZERO,
        })
    }

    /// The channel that a transmission queue's TRIGDATA names, or else its process's USERDATA.
    fn triggered_channel(&self, queue: &Queue) -> String {
        let trigger = &queue.config.trigger;
        let process = trigger.process.as_ref().and_then(|name| {
            self.definitions
                .catalog()
                .find(ObjectType::Process, name)
                .ok()
        });
        match process.map(|process| process.config()) {
            Some(Config::Process(process)) if trigger.data.is_empty() => process.user_data,
            _ => trigger.data.clone(),
        }
    }
}
