//! The receiving end of one connection.

use std::{collections::VecDeque, time::Instant};

use ferrymq_proto::{
    Error, QueueManagerName,
    channel::v1::{Confirm, Hello, Welcome},
    link::{Compression, Partner, Position},
    v1::{AgreedTerms, ChannelState},
};

use super::{
    Ending, Frame, HEARTBEAT_INTERVAL, Machine, StopMode, WINDOW_BYTES,
    compression::{choose, expand},
    inbound::Inbound,
    link::Link,
    wire::{self, Terms},
};
use crate::port::{ReceiverEvent, ReceiverRequest};

/// Counting on from here can never overflow.
const MAX_ADOPTED_SEQUENCE: u64 = u64::MAX / 2;

#[derive(Debug)]
pub struct Receiver {
    local: Partner,
    /// COMPMSG.
    accepted: Vec<Compression>,
    compression: Compression,
    /// Traces that the queue manager has not yet answered.
    traces: usize,
    link: Link,
    state: State,
    requests: VecDeque<ReceiverRequest>,
}

#[derive(Debug)]
enum State {
    /// Waits for the partner's Hello.
    Greeting,
    /// Waits for older connections to be fenced, and for the durable position.
    Attaching {
        offered: Terms,
    },
    /// Waits for the partner to accept `position`, or to replace it.
    Resyncing {
        terms: Terms,
        position: Position,
    },
    /// Waits for the replacement to be durable.
    Adopting {
        terms: Terms,
    },
    Running(Box<Inbound>),
}

impl Receiver {
    /// `partner` is the name in the other end's certificate.
    pub fn new(
        local: Partner,
        partner: QueueManagerName,
        accepted: Vec<Compression>,
        now: Instant,
    ) -> Self {
        Self {
            local,
            accepted,
            compression: Compression::Unspecified,
            traces: 0,
            link: Link::new(partner, HEARTBEAT_INTERVAL, super::SILENCE_LIMIT, now),
            state: State::Greeting,
            requests: VecDeque::new(),
        }
    }

    fn running(&self) -> Option<&Inbound> {
        match &self.state {
            State::Running(inbound) => Some(inbound),
            _ => None,
        }
    }

    fn handle_frame(&mut self, frame: Frame) -> Result<(), Error> {
        match (&mut self.state, frame) {
            (State::Greeting, Frame::Hello(hello)) => self.on_hello(hello)?,
            (_, Frame::Close(close)) => self.link.on_close(close, Ending::Stopped),
            (State::Greeting, frame) => return Err(wire::out_of_turn(&frame)),
            (_, Frame::Heartbeat(_)) => {}
            (&mut State::Resyncing { terms, .. }, Frame::Adopt(adopt)) => {
                let position = wire::position_from_wire(adopt.position);
                if position.sequence > MAX_ADOPTED_SEQUENCE {
                    return Err(wire::violation("a sequence number that is out of range"));
                }
                self.requests.push_back(ReceiverRequest::Adopt { position });
                self.state = State::Adopting { terms };
            }
            (&mut State::Resyncing { terms, position }, Frame::Start(_)) => {
                self.state = State::Running(Box::new(Inbound::new(position, terms)));
            }
            (State::Running(inbound), Frame::Data(data)) => {
                inbound.on_data(data, &mut self.requests)?
            }
            (State::Running(inbound), Frame::Compressed(frame)) => {
                inbound.on_data(expand(&frame, self.compression)?, &mut self.requests)?
            }
            (State::Running(_), Frame::Trace(trace)) => {
                wire::check_trace_length(&trace)?;
                if self.traces < wire::MAX_TRACES {
                    self.traces += 1;
                    self.requests.push_back(ReceiverRequest::Trace(trace));
                }
            }
            (State::Running(_), Frame::Pause(pause)) => self.link.on_pause(pause),
            (_, frame) => return Err(wire::out_of_turn(&frame)),
        }
        Ok(())
    }

    fn on_hello(&mut self, hello: Hello) -> Result<(), Error> {
        self.compression = choose(hello.compression(), &self.accepted);
        let offered = Terms::from_wire(hello.terms)?;
        let partner = Partner {
            name: self.link.partner.clone(),
            incarnation: wire::incarnation_from_wire(&hello.incarnation)?,
        };

        self.requests.push_back(ReceiverRequest::Attach { partner });
        self.state = State::Attaching { offered };
        Ok(())
    }

    fn handle_event(&mut self, event: ReceiverEvent) -> Result<(), Error> {
        match (&mut self.state, event) {
            (_, ReceiverEvent::Ended(error)) => return Err(error),
            (&mut State::Attaching { offered }, ReceiverEvent::Attached { position, limits }) => {
                let terms = offered.agree(Terms {
                    limits,
                    window_bytes: WINDOW_BYTES,
                });
                self.link.send(Frame::Welcome(Welcome {
                    compression: self.compression.into(),
                    incarnation: wire::incarnation_to_wire(self.local.incarnation),
                    terms: terms.to_wire(),
                    position: wire::position_to_wire(position),
                }));
                self.state = State::Resyncing { terms, position };
            }
            (&mut State::Adopting { terms }, ReceiverEvent::Stored { position, .. }) => {
                self.link.send(Frame::Confirm(Confirm {
                    position: wire::position_to_wire(position),
                    messages: 0,
                    credit: terms.window_bytes,
                }));
                self.state = State::Resyncing { terms, position };
            }
            (State::Running(inbound), ReceiverEvent::Stored { position, parcels }) => {
                let confirm = inbound.on_stored(position, parcels, &mut self.requests)?;
                self.link.send(Frame::Confirm(confirm));
            }
            (State::Running(_), ReceiverEvent::Traced(traced)) => {
                self.traces = self.traces.saturating_sub(1);
                self.link.send_trace(Frame::Traced(traced));
            }
            (State::Running(_), ReceiverEvent::Paused(problem)) => self.link.pause(problem),
            _ => return Err(wire::unexpected_event()),
        }
        Ok(())
    }
}

impl Machine for Receiver {
    type Request = ReceiverRequest;
    type Event = ReceiverEvent;

    fn on_frame(&mut self, frame: Frame, now: Instant) {
        if self.ending().is_some() {
            return;
        }
        self.link.heard(now);
        if let Err(error) = self.handle_frame(frame) {
            self.link.fail(error);
        }
    }

    fn on_bytes(&mut self, now: Instant) {
        self.link.heard(now);
    }

    fn on_event(&mut self, event: ReceiverEvent, _: Instant) {
        if self.ending().is_some() {
            return;
        }
        if let Err(error) = self.handle_event(event) {
            self.link.fail(error);
        }
    }

    fn on_timer(&mut self, now: Instant) {
        self.link.on_timer(now);
    }

    /// A receiver has nothing to wait for: the next resync settles whatever is in flight.
    fn stop(&mut self, _: StopMode, _: Instant) {
        let error = wire::broken("its listener or its end of the channel has stopped");
        self.link.close(Ending::Stopped, Some(&error));
    }

    fn fail(&mut self, error: Error) {
        self.link.fail(error);
    }

    fn next_request(&mut self) -> Option<ReceiverRequest> {
        self.requests.pop_front()
    }

    fn next_frame(&mut self) -> Option<Frame> {
        self.link.next_frame()
    }

    fn deadline(&self) -> Option<Instant> {
        self.link.deadline()
    }

    fn state(&self) -> ChannelState {
        match self.state {
            State::Running(_) if self.problem().is_some() => ChannelState::Paused,
            State::Running(_) => ChannelState::Running,
            _ => ChannelState::Binding,
        }
    }

    fn terms(&self) -> Option<AgreedTerms> {
        Some(self.running()?.terms.describe(self.compression))
    }

    fn settled_messages(&self) -> u64 {
        self.running().map_or(0, |inbound| inbound.stored_messages)
    }

    fn problem(&self) -> Option<&Error> {
        self.link.problem()
    }

    fn ending(&self) -> Option<&Ending> {
        self.link.ending()
    }
}
