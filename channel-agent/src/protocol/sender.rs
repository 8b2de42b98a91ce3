//! The sending end of one connection.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use ferrymq_proto::{
    ChannelName, Error, QueueManagerName,
    channel::v1::{Adopt, Hello, Start, Welcome},
    link::{Compression, Partner, Position},
    v1::{AgreedTerms, ChannelState},
};

use super::{
    Ending, Frame, HEARTBEAT_INTERVAL, Machine, QUIESCE_LIMIT, Resync, StopMode, WINDOW_BYTES,
    compression::compress,
    link::Link,
    outbound::Outbound,
    resync,
    wire::{self, Terms},
};
use crate::port::{Limits, SenderEvent, SenderRecord, SenderRequest};

const MIN_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub struct SenderConfig {
    pub local: Partner,
    pub channel: ChannelName,
    pub limits: Limits,
    /// COMPMSG.
    pub compression: Vec<Compression>,
    /// HBINT. It can only shorten [`HEARTBEAT_INTERVAL`]; zero leaves that as it is.
    pub heartbeat: Duration,
    /// How long the partner may say nothing.
    pub silence_limit: Duration,
    /// DISCINT.
    pub disconnect_after: Option<Duration>,
    /// Usually [`WINDOW_BYTES`].
    pub window_bytes: u64,
}

#[derive(Debug)]
pub struct Sender {
    config: SenderConfig,
    link: Link,
    state: State,
    requests: VecDeque<SenderRequest>,
    compression: Compression,
    /// Traces sent, and not yet answered.
    traces: usize,
}

#[derive(Debug)]
enum State {
    /// Waits for the partner's Welcome.
    Greeting,
    /// Waits for our own record, to compare it with the partner's `position`.
    Attaching {
        terms: Terms,
        position: Position,
    },
    /// Waits for the partner to store the operator's `position`.
    Resetting {
        terms: Terms,
        position: Position,
    },
    Running(Box<Running>),
}

#[derive(Debug)]
struct Running {
    outbound: Outbound,
    terms: Terms,
    phase: Phase,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Open {
        last_active: Instant,
    },
    /// The queue manager may have batches still to hand over.
    Draining(Goal),
    /// It has handed over its last.
    Drained(Goal),
}

#[derive(Clone, Copy, Debug)]
enum Goal {
    Idle,
    Stop { by: Instant },
}

impl Sender {
    /// `partner` is the name in the other end's certificate.
    pub fn new(config: SenderConfig, partner: QueueManagerName, now: Instant) -> Self {
        let heartbeat = match config.heartbeat {
            Duration::ZERO => HEARTBEAT_INTERVAL,
            interval => interval.clamp(MIN_HEARTBEAT_INTERVAL, HEARTBEAT_INTERVAL),
        };
        let mut link = Link::new(partner, heartbeat, config.silence_limit, now);
        link.send(Frame::Hello(Hello {
            incarnation: wire::incarnation_to_wire(config.local.incarnation),
            terms: config.terms().to_wire(),
            compression: config
                .compression
                .iter()
                .map(|choice| *choice as i32)
                .collect(),
        }));
        Self {
            config,
            link,
            state: State::Greeting,
            requests: VecDeque::new(),
            compression: Compression::Unspecified,
            traces: 0,
        }
    }

    fn running(&self) -> Option<&Running> {
        match &self.state {
            State::Running(running) => Some(running),
            _ => None,
        }
    }

    fn handle_frame(&mut self, frame: Frame, now: Instant) -> Result<(), Error> {
        match (&mut self.state, frame) {
            (_, Frame::Heartbeat(_)) => {}
            (_, Frame::Close(close)) => {
                let closed = wire::broken(format!("{} closed the channel", self.link.partner));
                self.link.on_close(close, Ending::Failed(closed));
            }
            (State::Greeting, Frame::Welcome(welcome)) => self.on_welcome(welcome)?,
            (&mut State::Resetting { terms, position }, Frame::Confirm(confirm)) => {
                if wire::position_from_wire(confirm.position) != position {
                    return Err(wire::violation("another position than the one to adopt"));
                }
                self.start(terms, position, now);
            }
            (State::Running(running), Frame::Confirm(confirm)) => {
                let settled = running.outbound.confirm(confirm)?;
                if let Some(position) = settled.position {
                    self.requests.push_back(SenderRequest::Confirm { position });
                }
                if let Phase::Open { last_active } = &mut running.phase
                    && settled.footprint > 0
                {
                    *last_active = now;
                    self.requests.push_back(SenderRequest::Credit {
                        bytes: settled.footprint,
                    });
                }
            }
            (State::Running(_), Frame::Traced(traced)) if self.traces > 0 => {
                wire::check_trace_length(&traced)?;
                self.traces -= 1;
                self.requests.push_back(SenderRequest::Traced(traced));
            }
            (State::Running(_), Frame::Pause(pause)) => self.link.on_pause(pause),
            (_, frame) => return Err(wire::out_of_turn(&frame)),
        }
        Ok(())
    }

    fn on_welcome(&mut self, welcome: Welcome) -> Result<(), Error> {
        let offered = |choice: &Compression| {
            *choice == Compression::Unspecified || self.config.compression.contains(choice)
        };
        self.compression = Compression::try_from(welcome.compression)
            .ok()
            .filter(offered)
            .ok_or_else(|| wire::violation("a choice of compression that was not offered"))?;
        let partner = Partner {
            name: self.link.partner.clone(),
            incarnation: wire::incarnation_from_wire(&welcome.incarnation)?,
        };
        self.state = State::Attaching {
            terms: Terms::from_wire(welcome.terms)?.agree(self.config.terms()),
            position: wire::position_from_wire(welcome.position),
        };
        self.requests.push_back(SenderRequest::Attach { partner });
        Ok(())
    }

    fn handle_event(&mut self, event: SenderEvent, now: Instant) -> Result<(), Error> {
        match (&mut self.state, event) {
            (_, SenderEvent::Ended(error)) => return Err(error),
            (_, SenderEvent::Quiesce) => self.stop(StopMode::Quiesce, now),
            (State::Running(_), SenderEvent::Trace(trace)) => {
                self.traces += 1;
                self.link.send_trace(Frame::Trace(trace));
            }
            (&mut State::Attaching { terms, position }, SenderEvent::Attached(record)) => {
                self.on_record(&record, terms, position, now)?;
            }
            (State::Running(running), SenderEvent::Batch(batch)) => running.outbound.push(batch),
            (State::Running(_), SenderEvent::Blocked(problem)) => self.link.pause(problem),
            (State::Running(running), SenderEvent::Drained) => match running.phase {
                Phase::Draining(goal) => running.phase = Phase::Drained(goal),
                _ => return Err(wire::unexpected_event()),
            },
            _ => return Err(wire::unexpected_event()),
        }
        Ok(())
    }

    fn on_record(
        &mut self,
        record: &SenderRecord,
        terms: Terms,
        position: Position,
        now: Instant,
    ) -> Result<(), Error> {
        let SenderConfig { channel, local, .. } = &self.config;
        match resync(channel, &local.name, record, &self.link.partner, position) {
            Resync::Run => self.start(terms, position, now),
            Resync::Adopt(position) => {
                self.link.send(Frame::Adopt(Adopt {
                    position: wire::position_to_wire(position),
                }));
                self.state = State::Resetting { terms, position };
            }
            Resync::Hold(error) => return Err(error),
        }
        Ok(())
    }

    fn start(&mut self, terms: Terms, position: Position, now: Instant) {
        self.link.send(Frame::Start(Start {}));
        self.requests.extend([
            SenderRequest::Resume {
                position,
                limits: terms.limits,
            },
            SenderRequest::Credit {
                bytes: terms.window_bytes,
            },
        ]);
        self.state = State::Running(Box::new(Running {
            outbound: Outbound::new(position, terms.window_bytes),
            terms,
            phase: Phase::Open { last_active: now },
        }));
    }

    /// When DISCINT runs out, or a quiesce gives up.
    fn phase_deadline(&self) -> Option<Instant> {
        let running = self.running()?;
        match running.phase {
            Phase::Open { last_active } => {
                let idle = running.outbound.is_empty() && self.link.problem().is_none();
                let limit = self
                    .config
                    .disconnect_after
                    .filter(|limit| idle && !limit.is_zero())?;
                last_active.checked_add(limit)
            }
            Phase::Draining(Goal::Stop { by }) | Phase::Drained(Goal::Stop { by }) => Some(by),
            Phase::Draining(Goal::Idle) | Phase::Drained(Goal::Idle) => None,
        }
    }

    fn wind_down(&mut self, goal: Goal) {
        let State::Running(running) = &mut self.state else {
            return self.link.close(Ending::Stopped, None);
        };
        match &mut running.phase {
            Phase::Open { .. } => {
                running.phase = Phase::Draining(goal);
                self.requests.push_back(SenderRequest::Drain);
            }
            Phase::Draining(current @ Goal::Idle) | Phase::Drained(current @ Goal::Idle) => {
                *current = goal
            }
            Phase::Draining(_) | Phase::Drained(_) => {}
        }
    }

    fn conclude(&mut self, outcome: Result<(), Error>) {
        if let Err(error) = outcome {
            return self.link.fail(error);
        }
        if let Some(running) = self.running()
            && let Phase::Drained(goal) = running.phase
            && running.outbound.is_empty()
        {
            let ending = match goal {
                Goal::Idle => Ending::Idle,
                Goal::Stop { .. } => Ending::Stopped,
            };
            self.link.close(ending, None);
        }
    }
}

impl Machine for Sender {
    type Request = SenderRequest;
    type Event = SenderEvent;

    fn on_frame(&mut self, frame: Frame, now: Instant) {
        if self.ending().is_none() {
            self.link.heard(now);
            let outcome = self.handle_frame(frame, now);
            self.conclude(outcome);
        }
    }

    fn on_bytes(&mut self, now: Instant) {
        self.link.heard(now);
    }

    fn on_event(&mut self, event: SenderEvent, now: Instant) {
        if self.ending().is_none() {
            let outcome = self.handle_event(event, now);
            self.conclude(outcome);
        }
    }

    fn on_timer(&mut self, now: Instant) {
        self.link.on_timer(now);
        if self.ending().is_some() || self.phase_deadline().is_none_or(|deadline| now < deadline) {
            return;
        }
        match self.running().map(|running| running.phase) {
            Some(Phase::Open { .. }) => self.wind_down(Goal::Idle),
            _ => self.link.close(Ending::Stopped, None),
        }
    }

    fn stop(&mut self, mode: StopMode, now: Instant) {
        match mode {
            _ if self.ending().is_some() => {}
            StopMode::Quiesce => self.wind_down(Goal::Stop {
                by: now + QUIESCE_LIMIT,
            }),
            StopMode::Force => self.link.close(Ending::Stopped, None),
        }
    }

    fn fail(&mut self, error: Error) {
        self.link.fail(error);
    }

    fn next_request(&mut self) -> Option<SenderRequest> {
        self.requests.pop_front()
    }

    fn next_frame(&mut self) -> Option<Frame> {
        self.link.next_frame().or_else(|| match &mut self.state {
            State::Running(running) if self.link.ending().is_none() => {
                let data = running.outbound.next_data()?;
                Some(compress(data, self.compression))
            }
            _ => None,
        })
    }

    fn deadline(&self) -> Option<Instant> {
        let link = self.link.deadline()?;
        Some(self.phase_deadline().map_or(link, |phase| phase.min(link)))
    }

    fn state(&self) -> ChannelState {
        match self.running().map(|running| running.phase) {
            None => ChannelState::Binding,
            Some(Phase::Open { .. }) if self.problem().is_some() => ChannelState::Paused,
            Some(Phase::Open { .. }) => ChannelState::Running,
            Some(_) => ChannelState::Stopping,
        }
    }

    fn terms(&self) -> Option<AgreedTerms> {
        Some(self.running()?.terms.describe(self.compression))
    }

    fn settled_messages(&self) -> u64 {
        self.running()
            .map_or(0, |running| running.outbound.confirmed_messages())
    }

    fn problem(&self) -> Option<&Error> {
        self.link.problem()
    }

    fn ending(&self) -> Option<&Ending> {
        self.link.ending()
    }
}

impl SenderConfig {
    fn terms(&self) -> Terms {
        Terms {
            limits: self.limits,
            window_bytes: self.window_bytes.min(WINDOW_BYTES),
        }
    }
}
