//! What both ends must agree on, and conversions between wire and domain types.

use std::fmt::Display;

use bytes::Bytes;
use ferrymq_proto::{
    Error, MAX_BODY_BYTES, QueueManagerName, Reason,
    channel::v1,
    link::{BatchId, Compression, Incarnation, Position},
    v1::AgreedTerms,
};

use super::{Frame, MAX_FRAME_BYTES};
use crate::port::Limits;

pub const MIN_VERSION: u32 = 1;
pub const MAX_VERSION: u32 = 1;

/// What a message costs in credit beyond its bytes, so that a window holds only so many.
pub const MESSAGE_COST: u64 = 512;

/// Traces beyond this many on one connection go unanswered.
pub const MAX_TRACES: usize = 64;

/// What one end allows, or what the two agreed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    pub limits: Limits,
    pub window_bytes: u64,
}

impl Terms {
    pub fn from_wire(wire: Option<v1::Terms>) -> Result<Self, Error> {
        let wire = wire.unwrap_or_default();
        if wire.batch_messages == 0 || wire.window_bytes == 0 {
            return Err(violation("terms that let no message pass"));
        }
        let limits = Limits {
            batch_messages: wire.batch_messages,
            message_bytes: wire.message_bytes.min(MAX_BODY_BYTES as u32),
            fast: wire.fast,
        };
        Ok(Self {
            limits,
            window_bytes: wire.window_bytes,
        })
    }

    pub fn to_wire(self) -> Option<v1::Terms> {
        Some(v1::Terms {
            batch_messages: self.limits.batch_messages,
            message_bytes: self.limits.message_bytes,
            fast: self.limits.fast,
            window_bytes: self.window_bytes,
        })
    }

    pub fn describe(self, compression: Compression) -> AgreedTerms {
        AgreedTerms {
            batch_messages: self.limits.batch_messages,
            max_message_length: self.limits.message_bytes,
            fast: self.limits.fast,
            compression: compression.keyword().to_owned(),
        }
    }

    pub fn agree(self, other: Self) -> Self {
        let limits = Limits {
            batch_messages: self.limits.batch_messages.min(other.limits.batch_messages),
            message_bytes: self.limits.message_bytes.min(other.limits.message_bytes),
            fast: self.limits.fast && other.limits.fast,
        };
        Self {
            limits,
            window_bytes: self.window_bytes.min(other.window_bytes),
        }
    }
}

/// The highest version that we share with a partner that speaks `min..=max`.
pub fn common_version(min: u32, max: u32) -> Result<u32, Error> {
    let version = max.min(MAX_VERSION);
    if version < min.max(MIN_VERSION) {
        let cause = format!(
            "one end speaks channel protocol versions {min} to {max}, and the other \
             {MIN_VERSION} to {MAX_VERSION}"
        );
        return Err(Error::new(Reason::VERSION_NOT_SUPPORTED, cause));
    }
    Ok(version)
}

/// The hops of two such frames, with one more, must still fit a frame.
pub fn check_trace_length(frame: &impl prost::Message) -> Result<(), Error> {
    if frame.encoded_len() > MAX_FRAME_BYTES / 4 {
        return Err(violation("a trace that is too long"));
    }
    Ok(())
}

/// Says whose error it is, since the objects that it names are the partner's.
pub fn reported(partner: &QueueManagerName, wire: ferrymq_proto::v1::Error) -> Error {
    let error = Error::from_wire(wire);
    error.with_cause(format!("{partner} reports: {}", error.cause()))
}

pub fn position_from_wire(wire: Option<v1::Position>) -> Position {
    let wire = wire.unwrap_or_default();
    Position {
        sequence: wire.sequence,
        batch: BatchId(wire.batch),
    }
}

pub fn position_to_wire(position: Position) -> Option<v1::Position> {
    Some(v1::Position {
        sequence: position.sequence,
        batch: position.batch.0,
    })
}

pub fn incarnation_from_wire(wire: &[u8]) -> Result<Incarnation, Error> {
    let bytes = wire
        .try_into()
        .map_err(|_| violation(format!("an incarnation id of {} bytes", wire.len())))?;
    Ok(Incarnation(u128::from_be_bytes(bytes)))
}

pub fn incarnation_to_wire(incarnation: Incarnation) -> Bytes {
    Bytes::copy_from_slice(&incarnation.0.to_be_bytes())
}

/// The partner sent `what`. Both ends show the error, so it says "one end".
pub fn violation(what: impl Display) -> Error {
    Error::new(
        Reason::PROTOCOL_ERROR,
        format!("one end of the channel sent {what}"),
    )
}

pub fn out_of_turn(frame: &Frame) -> Error {
    let name = match frame {
        Frame::Hello(_) => "Hello",
        Frame::Welcome(_) => "Welcome",
        Frame::Adopt(_) => "Adopt",
        Frame::Start(_) => "Start",
        Frame::Data(_) => "Data",
        Frame::Confirm(_) => "Confirm",
        Frame::Pause(_) => "Pause",
        Frame::Heartbeat(_) => "Heartbeat",
        Frame::Close(_) => "Close",
        Frame::Call(_) => "Call",
        Frame::Answer(_) => "Answer",
        Frame::Compressed(_) => "Compressed",
        Frame::Trace(_) => "Trace",
        Frame::Traced(_) => "Traced",
    };
    violation(format!("{name} out of turn"))
}

/// Our own queue manager broke the port's contract.
pub fn unexpected_event() -> Error {
    Error::new(
        Reason::UNEXPECTED_ERROR,
        "the queue manager answered a channel out of turn",
    )
}

pub fn broken(cause: impl Into<String>) -> Error {
    Error::new(Reason::CONNECTION_BROKEN, cause).with_remedy(
        "The end that dials does so again by itself. If this keeps happening, check the partner and the network.",
    )
}
