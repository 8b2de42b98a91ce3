//! Starting and stopping channels, by command or because messages are waiting.

use std::sync::Arc;

use ferrymq_channel_agent::status::LinkStatus;
use ferrymq_commit_stream::{ChannelControl, QueueId, Record, RecordKey};
use ferrymq_objects::{Config, SenderConfig};
use ferrymq_proto::{
    ChannelName, Error, Reason,
    link::Position,
    v1::{self, ObjectType, ResolveAction},
};

use super::{Channels, Traffic, receiver::MAX_SEQUENCE};
use crate::{AgentId, Output, journal::AT_ONCE, state::State};

/// A sender that has been started, and has not yet exited.
pub struct Agent {
    id: AgentId,
    config: SenderConfig,
    pub status: Arc<LinkStatus>,
    pub(super) traffic: Traffic,
    pub stopping: bool,
    /// START CHANNEL came while it was stopping.
    start_again: bool,
}

impl Channels {
    pub fn start(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
    ) -> Result<v1::StartChannelResponse, Error> {
        if let Config::Sender(config) = state.channel_config(channel)? {
            state.check_not_quiescing()?;
            state.transmission_queue(
                config
                    .transmission_queue
                    .as_ref()
                    .map_or("", |name| name.as_str()),
            )?;
            let connected = self.attached_sender(channel).is_some();
            match self.agents.get_mut(channel) {
                Some(agent) if agent.stopping => agent.start_again = true,
                Some(_) if connected => {
                    return Err(in_use(channel).with_remedy("Nothing needs doing."));
                }
                // One that is retrying is replaced, so that it dials at once.
                _ => self.launch(state, channel, config),
            }
        }
        self.failures.remove(channel);
        self.change_control(state, channel, |control| control.stopped = false);
        Ok(v1::StartChannelResponse {
            services_disabled: !self.services,
        })
    }

    pub fn stop(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        force: bool,
        inactive: bool,
    ) -> Result<(), Error> {
        state.channel_config(channel)?;
        if self.is_stopped(channel) && !inactive && !self.agents.contains_key(channel) {
            let cause = format!("channel {channel} is already stopped");
            return Err(Error::new(Reason::CHANNEL_NOT_ACTIVE, cause).with_object(channel));
        }
        self.change_control(state, channel, |control| control.stopped = !inactive);
        self.stop_agent(state, channel, force);
        let sessions: Vec<_> = self
            .attached_receivers(channel)
            .map(|(session, ..)| session)
            .collect();
        for session in sessions {
            self.end_receiver(state, session, stopped(state, channel));
        }
        self.stir_served_queues(state);
        Ok(())
    }

    pub fn reset(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        next_sequence: u64,
    ) -> Result<(), Error> {
        state
            .sender_config(channel)
            .map_err(|error| match error.reason() {
                Reason::WRONG_CHANNEL_TYPE => {
                    error.with_remedy("Reset it at the sender; the receiver follows.")
                }
                _ => error,
            })?;
        if next_sequence > MAX_SEQUENCE {
            return Err(Error::new(
                Reason::ATTR_VALUE_ERROR,
                format!("SEQNUM can be at most {MAX_SEQUENCE}"),
            ));
        }
        self.detach_held(state, channel)?;
        self.check_nothing_in_doubt(channel)?;
        let position = Position {
            sequence: next_sequence.saturating_sub(1),
            batch: state.ids.batch(),
        };
        self.change_control(state, channel, |control| {
            (control.reset, control.bound_to) = (Some(position), None)
        });
        Ok(())
    }

    pub fn resolve(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        request: &v1::ResolveChannelRequest,
    ) -> Result<v1::ResolveChannelResponse, Error> {
        state.sender_config(channel)?;
        self.detach_held(state, channel)?;
        let Some((link, numbers)) = self.claims.in_doubt(channel) else {
            return Ok(v1::ResolveChannelResponse::default());
        };
        let (link, first, last) = (link.clone(), *numbers.start(), *numbers.end());
        let through = match (request.action(), request.sequence_number) {
            (ResolveAction::Commit, through) => through.unwrap_or(last),
            (ResolveAction::Backout, None) => first - 1,
            (ResolveAction::Backout, Some(_)) => {
                return Err(Error::new(
                    Reason::ATTR_VALUE_ERROR,
                    "SEQNUM goes only with ACTION(COMMIT)",
                ));
            }
            (ResolveAction::Unspecified, _) => {
                return Err(Error::new(Reason::PARM_MISSING, "the action is missing")
                    .with_remedy("Choose COMMIT or BACKOUT."));
            }
        };
        let unchanged = (through == first - 1).then(|| self.claims.confirmed(&link));
        let position = self
            .claims
            .position_of(&link, through)
            .or(unchanged)
            .ok_or_else(|| {
                let cause = format!(
                    "channel {channel} has messages {first} to {last} in doubt, not {through}"
                );
                Error::new(Reason::ATTR_VALUE_ERROR, cause).with_object(channel)
            })?;
        let deleted = self
            .claims
            .confirm(&mut state.queues, &link, position)?
            .messages;
        let returned = self.claims.return_all(&mut state.queues, &link);
        Ok(v1::ResolveChannelResponse { deleted, returned })
    }

    /// Before its definition is deleted. Its positions are kept.
    pub fn forget(&mut self, state: &mut State, channel: &ChannelName) -> Result<(), Error> {
        if self.attached_sender(channel).is_some()
            || self.attached_receivers(channel).next().is_some()
        {
            return Err(in_use(channel));
        }
        self.check_nothing_in_doubt(channel)?;
        self.dismiss_agent(state, channel);
        self.failures.remove(channel);
        self.change_control(state, channel, |control| {
            *control = ChannelControl::default()
        });
        Ok(())
    }

    pub fn definitions_changed(&mut self, state: &mut State) {
        self.served_by.clear();
        let senders = state
            .definitions
            .catalog()
            .matching(ObjectType::Channel, "*");
        let mut outdated = Vec::new();
        for definition in senders.filter(|definition| !definition.is_template()) {
            let (Config::Sender(config), Ok(channel)) = (
                definition.config(),
                definition.name().parse::<ChannelName>(),
            ) else {
                continue;
            };
            if let Some(queue) = &config.transmission_queue {
                self.served_by
                    .entry(queue.to_string())
                    .or_default()
                    .push(channel.clone());
            }
            // A connected one keeps its settings until its next start. Another need not wait.
            let stale = self
                .agents
                .get(&channel)
                .is_some_and(|agent| agent.config != config && !agent.stopping);
            if stale && self.attached_sender(&channel).is_none() {
                outdated.push((channel, config));
            }
        }
        for (channel, config) in outdated {
            self.launch(state, &channel, config);
        }
        self.stir_served_queues(state);
    }

    /// Starts a sender for the queue, if it has messages and none is at work on it.
    pub fn start_if_needed(&mut self, state: &mut State, id: QueueId) {
        let queue = &state.queues[id];
        if !queue.config.transmission || queue.usage.exclusive || state.quiescing {
            return;
        }
        let Some(channels) = self.served_by.get(queue.name.as_str()) else {
            return;
        };
        if channels
            .iter()
            .any(|channel| self.agents.contains_key(channel))
        {
            return;
        }
        let is_wanted = |channel: &&ChannelName| match queue.usage.open_claims {
            0 => queue.pages.has_available(),
            _ => self.claims.in_doubt(channel).is_some(),
        };
        let chosen = channels
            .iter()
            .filter(|channel| !self.is_stopped(channel))
            .find(is_wanted)
            .cloned();
        if let Some((config, channel)) =
            chosen.and_then(|channel| Some((state.sender_config(&channel).ok()?, channel)))
        {
            self.launch(state, &channel, config);
        }
    }

    pub fn agent_exited(&mut self, state: &mut State, id: AgentId, failure: Option<Error>) {
        let Some((channel, agent)) = self.agents.extract_if(.., |_, agent| agent.id == id).next()
        else {
            return;
        };
        if let Some(failure) = failure {
            self.change_control(state, &channel, |control| control.stopped = true);
            self.failures.insert(channel, failure);
        } else if let (true, Ok(config)) = (
            agent.start_again && !state.quiescing,
            state.sender_config(&channel),
        ) {
            self.launch(state, &channel, config);
        }
        self.stir_served_queues(state);
    }

    pub fn is_stopping(&self, channel: &ChannelName) -> bool {
        self.agents.get(channel).is_some_and(|agent| agent.stopping)
    }

    pub fn has_agents(&self) -> bool {
        !self.agents.is_empty()
    }

    pub fn stop_agents(&mut self, state: &mut State, force: bool) {
        for channel in self.agents.keys().cloned().collect::<Vec<_>>() {
            self.stop_agent(state, &channel, force);
        }
    }

    /// Tells every partner why it can send no more.
    pub fn end_receivers(&mut self, state: &mut State, error: &Error) {
        for session in self.receivers.keys().copied().collect::<Vec<_>>() {
            self.end_receiver(state, session, error.clone());
        }
    }

    pub(super) fn check_not_stopped(
        &self,
        state: &State,
        channel: &ChannelName,
    ) -> Result<(), Error> {
        if self.is_stopped(channel) {
            Err(stopped(state, channel))
        } else {
            Ok(())
        }
    }

    pub(super) fn change_control(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        change: impl FnOnce(&mut ChannelControl),
    ) {
        let before = self.control(channel);
        let mut control = before.clone();
        change(&mut control);
        if control == before {
            return;
        }
        if control == ChannelControl::default() {
            self.controls.remove(channel);
            state
                .queues
                .journal
                .delete(RecordKey::ChannelControl(channel.clone()));
        } else {
            self.controls.insert(channel.clone(), control.clone());
            state.queues.journal.set(Record::ChannelControl {
                channel: channel.clone(),
                control,
            });
        }
    }

    fn launch(&mut self, state: &mut State, channel: &ChannelName, config: SenderConfig) {
        if !self.services {
            return;
        }
        self.dismiss_agent(state, channel);
        self.last_agent += 1;
        let agent = Agent {
            id: AgentId(self.last_agent),
            config,
            status: Arc::default(),
            traffic: Traffic::starting(state.now.wall),
            stopping: false,
            start_again: false,
        };
        agent
            .status
            .update(|report| report.state = v1::ChannelState::Binding);
        let start = Output::StartAgent {
            agent: agent.id,
            channel: channel.clone(),
            limits: state.channel_limits(agent.config.end.limits),
            config: Box::new(agent.config.clone()),
            status: agent.status.clone(),
        };
        state.outbox.send(AT_ONCE, start);
        self.agents.insert(channel.clone(), agent);
    }

    fn stop_agent(&mut self, state: &mut State, channel: &ChannelName, force: bool) {
        let Some(agent) = self.agents.get_mut(channel) else {
            return;
        };
        (agent.stopping, agent.start_again) = (true, false);
        state.outbox.send(
            AT_ONCE,
            Output::StopAgent {
                agent: agent.id,
                force,
            },
        );
    }

    /// Stops it without waiting for its exit.
    fn dismiss_agent(&mut self, state: &mut State, channel: &ChannelName) {
        self.stop_agent(state, channel, true);
        self.agents.remove(channel);
    }

    /// Fails if the sender is running. One that is only trying to resync must start that over.
    fn detach_held(&mut self, state: &mut State, channel: &ChannelName) -> Result<(), Error> {
        let Some((session, attached)) = self.attached_sender(channel) else {
            return Ok(());
        };
        if attached.is_running() {
            return Err(in_use(channel));
        }
        let cause = format!("an operator changed channel {channel} while it was connecting");
        self.end_sender(
            state,
            session,
            Some(Error::new(Reason::CHANNEL_NOT_AVAILABLE, cause)),
        );
        Ok(())
    }

    fn check_nothing_in_doubt(&self, channel: &ChannelName) -> Result<(), Error> {
        let Some((link, numbers)) = self.claims.in_doubt(channel) else {
            return Ok(());
        };
        let (first, last) = numbers.into_inner();
        let cause = format!(
            "channel {channel} has messages {first} to {last} in doubt with {}",
            link.partner.name
        );
        Err(Error::new(Reason::CHANNEL_INDOUBT, cause).with_object(channel))
    }

    fn stir_served_queues(&self, state: &mut State) {
        for name in self.served_by.keys() {
            if let Some(id) = state.definitions.local_queue(name) {
                state.queues.stir(id);
            }
        }
    }
}

pub(super) fn stopped(state: &State, channel: &ChannelName) -> Error {
    let own = &state.identity.name;
    Error::new(
        Reason::CHANNEL_NOT_AVAILABLE,
        format!("channel {channel} on {own} is stopped"),
    )
    .with_object(channel)
    .with_remedy(format!("On {own}, run START CHANNEL('{channel}')."))
}

fn in_use(channel: &ChannelName) -> Error {
    Error::new(
        Reason::CHANNEL_IN_USE,
        format!("channel {channel} is running"),
    )
    .with_object(channel)
}
