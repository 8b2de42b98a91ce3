//! One connection: its two machines, and all that is on its way to or from them.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::BytesMut;
use ferrymq_channel_agent::{
    port::Limits,
    protocol::{Ending, Machine, Receiver, Sender, SenderConfig, decode_frame, encode_frame},
};
use ferrymq_engine::{Input, SessionId};
use ferrymq_proto::{Error, Reason};

use crate::support::{opening, partner, peer};

pub const CHANNEL: &str = "A.B";

/// About two batches, so that credit runs out too.
const WINDOW_BYTES: u64 = 4500;

pub struct Connection {
    pub sender: End<Sender>,
    pub receiver: End<Receiver>,
    /// Its receiver does nothing until a newer connection has attached.
    pub delayed: bool,
}

pub struct End<M: Machine> {
    /// `None` once its agent has let go of the connection.
    pub machine: Option<M>,
    pub session: SessionId,
    pub frames: BytesMut,
    pub events: VecDeque<M::Event>,
    /// For its engine.
    pub inputs: VecDeque<Input>,
    input: fn(SessionId, M::Request) -> Input,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// The machine gets a frame.
    Frame,
    /// The machine gets an event from its engine.
    Event,
    /// The engine gets a request.
    Request,
    /// The agent notices that the other end has gone.
    HangUp,
}

impl Connection {
    pub fn new(sending: SessionId, receiving: SessionId, fast: bool, now: Instant) -> Self {
        let (a, b) = (partner("A", 1), partner("B", 1));

        let config = SenderConfig {
            local: a.clone(),
            channel: CHANNEL.parse().unwrap(),
            compression: Vec::new(),
            limits: Limits {
                batch_messages: 3,
                message_bytes: 1000,
                fast,
            },
            heartbeat: Duration::ZERO,
            disconnect_after: None,
            silence_limit: ferrymq_channel_agent::protocol::SILENCE_LIMIT,
            window_bytes: WINDOW_BYTES,
        };
        let sender = End::new(
            Sender::new(config, b.name.clone(), now),
            sending,
            Input::SenderOpened {
                session: sending,
                opening: opening(CHANNEL, peer("B"), false),
            },
            |session, request| Input::Sender { session, request },
        );
        let receiver = End::new(
            Receiver::new(b, a.name, Vec::new(), now),
            receiving,
            Input::ReceiverOpened {
                session: receiving,
                opening: opening(CHANNEL, peer("A"), true),
            },
            |session, request| Input::Receiver { session, request },
        );
        let mut connection = Self {
            sender,
            receiver,
            delayed: false,
        };
        connection.sender.collect(&mut connection.receiver.frames);
        connection
    }
}

impl<M: Machine> End<M> {
    fn new(
        machine: M,
        session: SessionId,
        opened: Input,
        input: fn(SessionId, M::Request) -> Input,
    ) -> Self {
        Self {
            machine: Some(machine),
            session,
            frames: BytesMut::new(),
            events: VecDeque::new(),
            inputs: [opened].into(),
            input,
        }
    }

    pub fn moves(&self, other_is_gone: bool) -> impl Iterator<Item = Move> + use<M> {
        let alive = self.machine.is_some();
        let has_frames = !self.frames.is_empty();
        [
            (Move::Frame, alive && has_frames),
            // What is left of a dead connection goes to the engine before any news of a fence.
            (
                Move::Event,
                alive && !self.events.is_empty() && !(other_is_gone && has_frames),
            ),
            (Move::Request, !self.inputs.is_empty()),
            (Move::HangUp, alive && other_is_gone && !has_frames),
        ]
        .into_iter()
        .filter_map(|(step, possible)| possible.then_some(step))
    }

    /// Returns the input for the engine, if the move has one. No fault may end a connection with
    /// any error but a fence.
    pub fn make(
        &mut self,
        step: Move,
        wire: &mut BytesMut,
        now: Instant,
    ) -> Result<Option<Input>, Error> {
        match (step, &mut self.machine) {
            (Move::Request, _) => return Ok(self.inputs.pop_front()),
            (Move::Frame, Some(machine)) => {
                machine.on_frame(decode_frame(&mut self.frames)?.unwrap(), now)
            }
            (Move::Event, Some(machine)) => machine.on_event(self.events.pop_front().unwrap(), now),
            _ => self.hang_up(),
        }
        self.collect(wire);
        match self.machine.as_ref().and_then(M::ending) {
            Some(Ending::Failed(error)) if error.reason() != Reason::CHANNEL_NOT_AVAILABLE => {
                return Err(error.clone());
            }
            Some(_) => self.hang_up(),
            None => {}
        }
        Ok(None)
    }

    pub fn hang_up(&mut self) {
        if self.machine.take().is_some() {
            self.inputs.push_back(Input::Closed {
                session: self.session,
            });
        }
    }

    pub fn crash(&mut self) {
        self.machine = None;
        self.inputs.clear();
    }

    fn collect(&mut self, wire: &mut BytesMut) {
        let Some(machine) = &mut self.machine else {
            return;
        };
        while let Some(request) = machine.next_request() {
            self.inputs.push_back((self.input)(self.session, request));
        }
        while let Some(frame) = machine.next_frame() {
            encode_frame(&frame, wire);
        }
    }
}
