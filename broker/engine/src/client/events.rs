//! What the engine tells a client. These are small; they become wire types off the engine's task.

use std::sync::Arc;

use ferrymq_proto::{
    Destination, Error, Id, Message,
    v1::{self, event::Kind, reply},
};

#[derive(Debug)]
pub enum ClientEvent {
    Reply {
        id: u64,
        outcome: Result<Outcome, Error>,
        warning: Option<Error>,
    },
    Delivery {
        handle: u32,
        tag: u64,
        message: Arc<Message>,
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
    Opened { handle: u32, resolved: Destination },
    Put { msg_id: Id },
    Message(Arc<Message>),
}

impl ClientEvent {
    /// The memory that its message holds. The engine stops delivering to a client that has too much
    /// of this unflushed.
    pub fn message_bytes(&self) -> usize {
        match self {
            Self::Delivery { message, .. }
            | Self::Reply {
                outcome: Ok(Outcome::Message(message)),
                ..
            } => message.footprint(),
            _ => 0,
        }
    }

    /// `Err` holds how the stream ends.
    pub fn into_wire(self) -> Result<v1::Event, Option<Error>> {
        let kind = match self {
            Self::Reply {
                id,
                outcome,
                warning,
            } => Kind::Reply(v1::Reply {
                id,
                outcome: outcome.map_or_else(
                    |error| Some(reply::Outcome::Error(error.to_wire())),
                    Outcome::into_wire,
                ),
                warning: warning.map(|warning| Box::new(warning.to_wire())),
            }),
            Self::Delivery {
                handle,
                tag,
                message,
            } => Kind::Delivery(v1::Delivery {
                handle,
                tag,
                message: Some(message.to_wire()),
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
            Self::Opened { handle, resolved } => reply::Outcome::Opened(v1::Opened {
                handle,
                resolved: Some(resolved.to_wire()),
            }),
            Self::Put { msg_id } => reply::Outcome::Put(v1::PutDone {
                msg_id: msg_id.to_wire(),
            }),
            Self::Message(message) => reply::Outcome::Message(message.to_wire()),
        })
    }
}
