//! What the engine tells a client. These are small; they become wire types off the engine's task.

use std::sync::Arc;

use ferrymq_proto::{
    Descriptor, Error, Id, Message, Timestamp,
    v1::{self, event::Kind, reply},
};
use prost::Message as _;

#[derive(Debug)]
pub enum ClientEvent {
    Reply {
        id: u64,
        outcome: Result<Outcome, Error>,
        warning: Option<Error>,
        destinations: Vec<v1::DestinationResult>,
    },
    Delivery {
        handle: u32,
        tag: u64,
        message: Arc<Message>,
        warning: Option<Error>,
    },
    Idle {
        handle: u32,
    },
    ConsumerEnded {
        handle: u32,
        error: Error,
    },
    /// The last event. With an error, the queue manager ended the connection.
    Closed(Option<Error>),
}

#[derive(Debug)]
pub enum Outcome {
    Done,
    Welcome(v1::Welcome),
    Opened(v1::Opened),
    /// With what the name led to, if the put had no handle.
    Put(Sent, Option<Box<v1::Destination>>),
    /// `length` is the whole body's, even if the message was cut.
    Got {
        message: Arc<Message>,
        length: usize,
    },
    Inquired(v1::Object),
}

/// The values that a message was sent with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sent {
    pub msg_id: Id,
    pub correl_id: Id,
    pub group_id: Id,
    pub sequence: u32,
    pub offset: u32,
    pub time: Timestamp,
    pub remote: bool,
}

impl ClientEvent {
    /// About the memory that it holds beyond a plain reply's. The engine stops delivering to a client
    /// that has too much of this unflushed.
    pub fn message_bytes(&self) -> usize {
        match self {
            Self::Delivery { message, .. } => message.footprint(),
            Self::Reply {
                outcome: Ok(Outcome::Got { message, .. }),
                ..
            } => message.footprint(),
            Self::Reply {
                outcome: Ok(Outcome::Inquired(object)),
                ..
            } => object.encoded_len() + object.attributes.len() * size_of::<(String, v1::Value)>(),
            Self::Reply { destinations, .. } => destinations
                .iter()
                .map(|result| size_of_val(result) + result.encoded_len())
                .sum(),
            _ => 0,
        }
    }

    /// `Err` holds how the stream ends.
    pub fn into_wire(self) -> Result<v1::Event, Option<Error>> {
        let boxed = |warning: Option<Error>| warning.map(|warning| Box::new(warning.to_wire()));
        let kind = match self {
            Self::Reply {
                id,
                outcome,
                warning,
                destinations,
            } => Kind::Reply(v1::Reply {
                id,
                outcome: outcome.map_or_else(
                    |error| Some(reply::Outcome::Error(error.to_wire())),
                    Outcome::into_wire,
                ),
                warning: boxed(warning),
                destinations,
            }),
            Self::Delivery {
                handle,
                tag,
                message,
                warning,
            } => Kind::Delivery(v1::Delivery {
                handle,
                tag,
                message: Some(message.into()),
                warning: boxed(warning),
            }),
            Self::Idle { handle } => Kind::Idle(v1::Idle { handle }),
            Self::ConsumerEnded { handle, error } => Kind::ConsumerEnded(v1::ConsumerEnded {
                handle,
                error: Some(error.to_wire()),
            }),
            Self::Closed(error) => return Err(error),
        };
        Ok(v1::Event { kind: Some(kind) })
    }
}

impl Outcome {
    fn into_wire(self) -> Option<reply::Outcome> {
        Some(match self {
            Self::Done => return None,
            Self::Welcome(welcome) => reply::Outcome::Welcome(welcome),
            Self::Opened(opened) => reply::Outcome::Opened(opened),
            Self::Put(sent, resolved) => reply::Outcome::Put(v1::PutDone {
                msg_id: sent.msg_id.to_wire(),
                correl_id: sent.correl_id.to_wire(),
                group_id: sent.group_id.to_wire(),
                msg_seq_number: sent.sequence,
                offset: sent.offset,
                put_time_us: sent.time.as_micros(),
                remote: sent.remote,
                resolved,
            }),
            Self::Got { message, length } => reply::Outcome::Got(v1::Got {
                message: Some(message.into()),
                length: length as u64,
            }),
            Self::Inquired(object) => reply::Outcome::Inquired(object),
        })
    }
}

impl Sent {
    pub(super) fn of(descriptor: &Descriptor, remote: bool) -> Self {
        Self {
            msg_id: descriptor.msg_id,
            correl_id: descriptor.correl_id,
            group_id: descriptor.group_id,
            sequence: descriptor.msg_seq_number,
            offset: descriptor.offset,
            time: descriptor.origin.time,
            remote,
        }
    }
}
