//! What several test files need.
#![allow(dead_code)]

use std::sync::Arc;

use bytes::Bytes;
use ferrymq_channel_agent::port::{Batch, Limits, Parcel};
use ferrymq_proto::{
    Message, Target, Transit,
    link::{BatchId, Incarnation, Partner, Position},
};

pub const LIMITS: Limits = Limits {
    batch_messages: 50,
    message_bytes: 100 << 20,
    fast: true,
};

pub fn partner(name: &str) -> Partner {
    Partner {
        name: name.parse().unwrap(),
        incarnation: Incarnation(name.as_bytes()[0].into()),
    }
}

pub fn at(sequence: u64, batch: u64) -> Position {
    Position {
        sequence,
        batch: BatchId(batch),
    }
}

pub fn message(body: impl Into<Bytes>) -> Message {
    let mut message = Message::new(body);
    message.transit = Some(Arc::new(Transit::new(
        vec![Target::new("Q@B".parse().unwrap())],
        0,
    )));
    message
}

/// Its bytes show any piece that is out of place.
pub fn patterned(length: usize) -> Message {
    let mut body = (0..251).collect::<Vec<u8>>().repeat(length.div_ceil(251));
    body.truncate(length);
    message(body)
}

pub fn batch(id: u64, first_sequence: u64, messages: impl IntoIterator<Item = Message>) -> Batch {
    let parcel = |message: Message| Parcel {
        sequenced: message.descriptor.is_persistent(),
        message: Arc::new(message),
    };
    Batch {
        id: BatchId(id),
        first_sequence,
        parcels: messages.into_iter().map(parcel).collect(),
    }
}
