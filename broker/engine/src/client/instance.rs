//! A connection as an instance of a server-connection channel.

use std::{sync::Arc, time::Duration};

use ferrymq_objects::ServerConnectionConfig;
use ferrymq_proto::{ChannelName, Error, Reason, Timestamp, log_ids, v1};

use super::{
    Client, ClientEvent, Connection, Outcome,
    admission::{Holder, Seat},
};
use crate::{Now, SessionId, channels::Channels, journal::AT_ONCE, state::State, timers::Timer};

/// How long a stopped channel's clients get to finish their units of work.
const QUIESCE_TIME: Duration = Duration::from_secs(5);

pub struct Instance {
    session: SessionId,
    seat: Seat,
    /// As it was when the client connected.
    config: ServerConnectionConfig,
    started: Timestamp,
    last_active: Duration,
    /// When its timer is due.
    next_check: Option<Duration>,
    stopping: bool,
    messages: u64,
    bytes_sent: u64,
    bytes_received: u64,
    last_message: Option<Timestamp>,
}

impl Instance {
    /// `None` for a local client that names no channel. It is not counted until it [begins](Self::begin).
    pub(super) fn admit(
        state: &mut State,
        channels: &Channels,
        client: &Client,
        hello: &v1::Hello,
        replaced: Option<SessionId>,
    ) -> Result<Option<Self>, Error> {
        let Some(channel) = client.caller.channel_in_use() else {
            return Ok(None);
        };
        let config = state.server_connection(&channel)?;
        if channels.is_stopped(&channel) {
            return Err(stopped(&channel, Reason::CHANNEL_NOT_AVAILABLE));
        }
        let holder = Arc::new(Holder {
            address: client.caller.address,
            application: hello.application.clone(),
            user: client.principal.name().to_owned(),
        });
        let seat = Seat { channel, holder };
        state.check_seat_is_free(&seat, &config, replaced)?;
        Ok(Some(Self {
            session: client.session,
            seat,
            config,
            started: state.now.wall,
            last_active: state.now.uptime,
            next_check: None,
            stopping: false,
            messages: 0,
            bytes_sent: 0,
            bytes_received: 0,
            last_message: None,
        }))
    }

    pub(super) fn begin(mut self, state: &mut State) -> Self {
        state.admissions.enter(self.session, self.seat.clone());
        self.check_at(state, self.idle_at());
        self
    }

    pub(super) fn end(&mut self, state: &mut State) {
        state.admissions.leave(self.session);
        self.check_at(state, None);
    }

    /// The channel's MAXMSGL, unless it leaves that to the queue manager.
    pub(super) fn message_limit(&self) -> Option<u32> {
        Some(self.config.message_bytes).filter(|bytes| *bytes > 0)
    }

    pub(super) fn note_request(&mut self, now: Now, request: &v1::Request) -> Result<(), Error> {
        self.last_active = now.uptime;
        let Some(v1::request::Verb::Put(put)) = &request.verb else {
            return Ok(());
        };
        let length = put
            .message
            .as_ref()
            .map_or(0, |message| message.body_length()) as u64;
        self.bytes_received += length;
        let Some(limit) = self.message_limit().filter(|it| length > u64::from(*it)) else {
            return Ok(());
        };
        let channel = &self.seat.channel;
        let cause =
            format!("the message has {length} bytes, and channel {channel} has MAXMSGL({limit})");
        Err(Error::new(Reason::MSG_TOO_BIG_FOR_CHANNEL, cause)
            .with_object(channel)
            .with_remedy("Raise the channel's MAXMSGL and connect again, or send it in segments."))
    }

    pub(super) fn note_event(&mut self, now: Now, event: &ClientEvent) {
        self.last_active = now.uptime;
        match event {
            ClientEvent::Delivery { message, .. }
            | ClientEvent::Reply {
                outcome: Ok(Outcome::Got { message, .. }),
                ..
            } => self.bytes_sent += message.body.len() as u64,
            ClientEvent::Reply {
                outcome: Ok(Outcome::Put(..)),
                ..
            } => {}
            _ => return,
        }
        self.messages += 1;
        self.last_message = Some(now.wall);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping
    }

    pub fn status(&self) -> v1::ChannelStatus {
        let Seat { channel, holder } = &self.seat;
        let state = match self.stopping {
            true => v1::ChannelState::Stopping,
            false => v1::ChannelState::Running,
        };
        v1::ChannelStatus {
            connection_name: holder.connection_name(),
            application: holder.application.clone(),
            user: holder.user.clone(),
            messages: self.messages,
            bytes_sent: self.bytes_sent,
            bytes_received: self.bytes_received,
            start_time_us: Some(self.started.as_micros()),
            last_message_time_us: self.last_message.map(Timestamp::as_micros),
            ..bare_status(channel, state)
        }
    }

    /// The status of a channel that has no instance.
    pub fn vacant_status(channel: &ChannelName, is_stopped: bool) -> v1::ChannelStatus {
        if !is_stopped {
            return bare_status(channel, v1::ChannelState::Inactive);
        }
        v1::ChannelStatus {
            problem: Some(stopped(channel, Reason::CHANNEL_NOT_AVAILABLE).to_wire()),
            ..bare_status(channel, v1::ChannelState::Stopped)
        }
    }

    fn idle_at(&self) -> Option<Duration> {
        Some(self.last_active + self.config.disconnect_after?)
    }

    fn check_at(&mut self, state: &mut State, at: Option<Duration>) {
        let timer = Timer::Client(self.session);
        if let Some(before) = std::mem::replace(&mut self.next_check, at) {
            state.timers.cancel(before, timer);
        }
        if let Some(at) = at {
            state.timers.set(at, timer);
        }
    }
}

/// Where these return an error, the connection must be ended with it.
impl Connection {
    pub fn instance(&self) -> Option<&Instance> {
        self.client.instance.as_ref()
    }

    pub fn stop(&mut self, state: &mut State, force: bool) -> Option<Error> {
        let may_finish = !force && self.has_open_work();
        let instance = self.client.instance.as_mut()?;
        if !std::mem::replace(&mut instance.stopping, true) {
            instance.check_at(state, Some(state.now.uptime + QUIESCE_TIME));
        }
        self.stop_error().filter(|_| !may_finish)
    }

    /// Set once its channel was stopped.
    pub fn stop_error(&self) -> Option<Error> {
        let instance = self.instance().filter(|instance| instance.stopping)?;
        Some(stopped(&instance.seat.channel, Reason::CONNECTION_BROKEN))
    }

    pub fn timer_due(&mut self, state: &mut State) -> Option<Error> {
        if let Some(error) = self.stop_error() {
            return Some(error);
        }
        let mut readers = self.handles.values().filter_map(|it| it.reader.as_ref());
        let waits = readers.any(|reader| reader.is_waiting())
            || state.outbox.held_until(self.client.session) != AT_ONCE;
        let instance = self.client.instance.as_mut()?;
        if waits {
            instance.last_active = state.now.uptime;
        }
        let idle_at = instance.idle_at()?;
        if idle_at > state.now.uptime {
            instance.check_at(state, Some(idle_at));
            return None;
        }
        let Seat { channel, holder } = &instance.seat;
        let seconds = instance.config.disconnect_after?.as_secs();
        let cause = format!("{holder} made no call within channel {channel}'s DISCINT({seconds})");
        tracing::info!(id = log_ids::CHANNEL_IDLE, %channel, "{cause}, and was disconnected");
        Some(
            Error::new(Reason::CONNECTION_BROKEN, cause)
                .with_object(channel)
                .with_remedy("Connect again, or raise DISCINT."),
        )
    }
}

fn bare_status(channel: &ChannelName, state: v1::ChannelState) -> v1::ChannelStatus {
    v1::ChannelStatus {
        name: channel.to_string(),
        channel_type: "SVRCONN".to_owned(),
        state: state.into(),
        ..Default::default()
    }
}

fn stopped(channel: &ChannelName, reason: Reason) -> Error {
    Error::new(reason, format!("an operator stopped channel {channel}"))
        .with_object(channel)
        .with_remedy(format!(
            "If it is still STOPPED, run START CHANNEL('{channel}'). Then connect again."
        ))
}
