//! The commands that start, stop and repair channels.

use std::{sync::Arc, time::Duration};

use ferrymq_channel_agent::port::{Opening, SenderEvent};
use ferrymq_cluster::Availability;
use ferrymq_commit_stream::{ChannelControl, Record, RecordKey};
use ferrymq_objects::Config;
use ferrymq_proto::{
    Certificate, ChannelName, ConnectionName, Error, QueueManagerName, Reason,
    link::{ChannelType, Position},
    v1::{self, ResolveAction},
};

use super::{Channels, receiver::MAX_SEQUENCE};
use crate::{Output, SessionId, journal::AT_ONCE, state::State};

impl Channels {
    pub fn start(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
    ) -> Result<v1::StartChannelResponse, Error> {
        let config = state.channel_config(channel)?;
        match state.channel_guard(channel) {
            Err(obstacle) if self.services => return Err(obstacle),
            _ => {}
        }
        let dials = state.agent_settings(channel).is_ok();
        if dials {
            state.check_not_quiescing()?;
        }
        if let Config::Sender(config) = &config {
            state.queue_served(config)?;
        }
        let connected = self.connected().any(|opening| opening.channel == *channel);
        match self.agents.get_mut(channel) {
            Some(agent) if agent.stopping => agent.start_again = true,
            Some(agent) if connected && agent.commanded => {
                return Err(in_use(channel).with_remedy("Nothing needs doing."));
            }
            // A script's START must not fail because the channel has just started by itself.
            _ if connected => {}
            // One that is retrying is replaced, so that it dials at once.
            _ => self.launch(state, channel, Duration::ZERO),
        }
        self.enable(state, channel);
        if let Some(agent) = self.agents.get_mut(channel) {
            agent.commanded = true;
        }
        Ok(v1::StartChannelResponse {
            services_disabled: !self.services,
        })
    }

    /// Lets it run when it is needed, which for a requester is always.
    pub fn enable(&mut self, state: &mut State, channel: &ChannelName) {
        let settings = state.agent_settings(channel);
        let requesting =
            settings.is_ok_and(|settings| settings.end.channel_type == ChannelType::Requester);
        self.failures.remove(channel);
        self.refusals.remove(channel);
        self.change_control(state, channel, |control| {
            (control.stopped, control.requesting) = (false, requesting)
        });
        self.keep_requesting(state, channel, Duration::ZERO);
        self.set_availability(state, channel, Availability::Available);
        self.stir_served_queues(state);
    }

    pub fn stop(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        request: &v1::StopChannelRequest,
    ) -> Result<(), Error> {
        let config = state.channel_config(channel)?;
        if !request.connection_name.is_empty() || !request.partner.is_empty() {
            return self.stop_selected(state, channel, &config, request);
        }
        if self.is_stopped(channel) && !request.inactive && !self.is_stopping(channel) {
            let cause = format!("channel {channel} is already stopped");
            return Err(Error::new(Reason::CHANNEL_NOT_ACTIVE, cause).with_object(channel));
        }
        self.failures.remove(channel);
        self.shut(state, channel, request.inactive, request.force);
        if request.inactive {
            // Nothing else would start a requester again.
            self.enable(state, channel);
        }
        Ok(())
    }

    /// Leaves it STOPPED, with `cause` in its status.
    pub fn halt(&mut self, state: &mut State, channel: &ChannelName, cause: Error) {
        self.shut(state, channel, false, true);
        self.failures.insert(channel.clone(), cause);
    }

    /// Ends every connection with `partner` at once.
    pub fn disconnect(&mut self, state: &mut State, partner: &QueueManagerName, cause: &Error) {
        self.end_sessions(state, cause, true, |opening| opening.peer.name == *partner);
    }

    pub fn certificates(&self) -> impl Iterator<Item = Arc<Certificate>> {
        self.connected()
            .map(|opening| opening.peer.certificate.clone())
    }

    /// Ends each connection whose certificate `verdict` gives a cause for. Returns how many.
    pub fn expel(
        &mut self,
        state: &mut State,
        verdict: impl Fn(&Certificate) -> Option<String>,
    ) -> u32 {
        let revoked: Vec<_> = self
            .certificates()
            .filter_map(|shown| Some((verdict(&shown)?, shown)))
            .collect();
        for (cause, shown) in &revoked {
            let error = Error::new(Reason::SSL_INITIALIZATION_ERROR, cause);
            self.end_sessions(state, &error, true, |opening| {
                opening.peer.certificate == *shown
            });
        }
        revoked.len() as u32
    }

    /// As the queue manager ends. Receivers go on until [`Self::end_receivers`].
    pub fn stop_all(&mut self, state: &mut State, force: bool) {
        self.starting.clear();
        for channel in self.agents.keys().cloned().collect::<Vec<_>>() {
            self.stop_agent(state, &channel, force);
        }
        let ending = state.check_not_quiescing().expect_err("it is ending");
        for session in self.senders.keys().copied().collect::<Vec<_>>() {
            self.stop_sender(state, session, &ending, force);
        }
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
                    error.with_remedy("Reset it at the end that sends; the other follows.")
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
            (control.reset, control.bound_to, control.restored) = (Some(position), None, false);
            control.salvaged = false;
        });
        self.watch_if_in_cluster(state, channel);
        self.hurry(state, channel);
        Ok(())
    }

    pub fn resolve(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        request: &v1::ResolveChannelRequest,
    ) -> Result<v1::ResolveChannelResponse, Error> {
        state.sender_config(channel).map_err(at_the_sender)?;
        let in_doubt = self.to_resolve(state, channel);
        let running = self
            .attached_sender(channel)
            .filter(|(_, attached)| attached.is_running());
        let is_parked = running
            .zip(in_doubt.as_ref())
            .is_some_and(|((_, attached), (link, _))| attached.link != *link);
        if !is_parked {
            self.detach_held(state, channel)?;
        }
        let Some((link, numbers)) = in_doubt else {
            return Ok(v1::ResolveChannelResponse::default());
        };
        let (first, last) = numbers.into_inner();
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
        self.hurry(state, channel);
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
        self.refusals.remove(channel);
        self.requested.remove(channel);
        self.change_control(state, channel, |control| {
            *control = ChannelControl::default()
        });
        Ok(())
    }

    pub fn is_stopping(&self, channel: &ChannelName) -> bool {
        let mut senders = self.senders.values();
        self.agents.get(channel).is_some_and(|agent| agent.stopping)
            || senders.any(|sender| sender.stopping && sender.opening.channel == *channel)
    }

    /// Whether ending now would cut off no sender.
    pub fn is_quiet(&self) -> bool {
        self.agents.is_empty() && self.senders.is_empty()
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

    fn shut(&mut self, state: &mut State, channel: &ChannelName, inactive: bool, force: bool) {
        self.change_control(state, channel, |control| {
            (control.stopped, control.requesting) = (!inactive, false)
        });
        self.set_availability(
            state,
            channel,
            if inactive {
                Availability::Available
            } else {
                Availability::Stopped
            },
        );
        self.stop_agent(state, channel, force);
        self.end_sessions(state, &stopped(state, channel), force, |opening| {
            opening.channel == *channel
        });
        self.stir_served_queues(state);
    }

    /// The instances are free to connect again.
    fn stop_selected(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        config: &Config,
        request: &v1::StopChannelRequest,
    ) -> Result<(), Error> {
        if !request.inactive {
            return Err(Error::new(
                Reason::ATTR_VALUE_ERROR,
                "single instances cannot be left STOPPED",
            )
            .with_remedy("Use STATUS(INACTIVE), or leave out CONNAME and QMNAME."));
        }
        let Some(end) = config.channel_end() else {
            return Ok(());
        };
        let hosts = match request.connection_name.as_str() {
            "" => Vec::new(),
            text => ConnectionName::parse_list(text)?,
        };
        let is_selected = |opening: &Opening| {
            let is_from =
                |name: &ConnectionName| name.host.parse() == Ok(opening.peer.address.ip());
            let is_dialled =
                !opening.called && end.dialing.connection_name == request.connection_name;
            opening.channel == *channel
                && (hosts.is_empty() || is_dialled || hosts.iter().any(is_from))
                && (request.partner.is_empty() || request.partner == opening.peer.name.as_str())
        };
        let Some(called) = self
            .connected()
            .find(|opening| is_selected(opening))
            .map(|opening| opening.called)
        else {
            let cause = format!("channel {channel} has no such instance");
            return Err(Error::new(Reason::CHANNEL_NOT_ACTIVE, cause)
                .with_object(channel)
                .with_remedy("See its instances with DISPLAY CHSTATUS."));
        };
        if !called {
            self.stop_agent(state, channel, request.force);
        }
        let cause = format!(
            "an operator on {} ended this instance of channel {channel}",
            state.identity.name
        );
        let error =
            Error::new(Reason::CHANNEL_NOT_AVAILABLE, cause).with_remedy("Nothing needs doing.");
        self.end_sessions(state, &error, request.force, is_selected);
        Ok(())
    }

    /// A receiver has nothing to wait for, so only a sender minds `force`.
    pub(super) fn end_sessions(
        &mut self,
        state: &mut State,
        cause: &Error,
        force: bool,
        is_selected: impl Fn(&Opening) -> bool,
    ) {
        let senders = self
            .senders
            .iter()
            .map(|(session, sender)| (*session, &sender.opening));
        let receivers = self
            .receivers
            .iter()
            .map(|(session, receiver)| (*session, &receiver.opening));
        let selected = senders
            .chain(receivers)
            .filter(|(_, opening)| is_selected(opening));
        for session in selected.map(|(session, _)| session).collect::<Vec<_>>() {
            self.stop_sender(state, session, cause, force);
            self.end_receiver(state, session, cause.clone());
        }
    }

    fn stop_sender(&mut self, state: &mut State, session: SessionId, cause: &Error, force: bool) {
        if force {
            self.end_sender(state, session, Some(cause.clone()));
        } else if let Some(sender) = self.senders.get_mut(&session) {
            sender.stopping = true;
            state
                .outbox
                .send(AT_ONCE, Output::Sender(session, SenderEvent::Quiesce));
        }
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

pub(super) fn at_the_sender(error: Error) -> Error {
    match error.reason() {
        Reason::WRONG_CHANNEL_TYPE => {
            error.with_remedy("Only the end that sends has messages in doubt.")
        }
        _ => error,
    }
}
