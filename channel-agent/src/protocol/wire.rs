//! What both ends must agree on, and conversions between wire and domain types.

use std::fmt::Display;

use bytes::Bytes;
use ferrymq_proto::{
    Error, MAX_BODY_BYTES, Reason,
    channel::v1,
    link::{BatchId, Incarnation, Position},
};

use super::Frame;
use crate::port::Limits;

pub const MIN_VERSION: u32 = 1;
pub const MAX_VERSION: u32 = 1;

/// What a message costs in credit beyond its bytes, so that a window holds only so many.
pub const MESSAGE_COST: u64 = 512;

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

pub fn expect_type(found: i32, expected: v1::ChannelType) -> Result<(), Error> {
    if found == expected as i32 {
        return Ok(());
    }
    let cause = "the channel's ends are not a sender and a receiver";
    Err(Error::new(Reason::WRONG_CHANNEL_TYPE, cause))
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
        "The sender dials again by itself. If this keeps happening, check the partner and the network.",
    )
}
