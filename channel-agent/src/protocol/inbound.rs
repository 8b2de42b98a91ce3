//! A running receiver's window: frames become batches to store, within bounds on memory.

use std::collections::VecDeque;

use bytes::Bytes;
use ferrymq_proto::{
    Error, MAX_PROPERTY_BYTES, Transit,
    channel::v1::{Confirm, Data, Piece},
    encoding::Heads,
    link::{BatchId, Position},
};
use prost::Message as _;

use super::{
    WINDOW_BYTES,
    wire::{MESSAGE_COST, Terms, position_to_wire, unexpected_event, violation},
};
use crate::port::{Batch, Parcel, ReceiverRequest};

/// A message can take many times its wire size once decoded. Beyond this much footprint not yet
/// stored, messages wait as they arrived.
const MAX_DECODED_BYTES: u64 = 2 * WINDOW_BYTES;

/// Room for the most properties and destinations that a valid message can have.
const MAX_HEAD_BYTES: usize = 16 << 20;

/// A head up to this long cannot decode into much, whatever it holds.
const SMALL_HEAD_BYTES: usize = 16 << 10;

#[derive(Debug)]
pub struct Inbound {
    pub terms: Terms,
    next_sequence: u64,
    partial: Option<Partial>,
    encoded: VecDeque<Encoded>,
    /// Handed to the queue manager, and not yet stored.
    storing: VecDeque<Storing>,
    storing_footprint: u64,
    pub stored_messages: u64,
    spent: u64,
    credit: u64,
    heads: Heads,
}

/// The pieces so far of a long message.
#[derive(Debug)]
struct Partial {
    batch: BatchId,
    head: Vec<u8>,
    body: Vec<u8>,
    body_bytes: usize,
}

#[derive(Debug)]
struct Encoded {
    batch: BatchId,
    /// Its own number, or the next one if it is fast.
    sequence: u64,
    fast: bool,
    head: Bytes,
    body: Bytes,
    /// Whether `head` and `body` keep a whole read buffer in memory.
    shares_frame: bool,
}

#[derive(Debug)]
struct Storing {
    cost: u64,
    footprint: u64,
}

impl Inbound {
    pub fn new(position: Position, terms: Terms) -> Self {
        Self {
            terms,
            next_sequence: position.sequence + 1,
            partial: None,
            encoded: VecDeque::new(),
            storing: VecDeque::new(),
            storing_footprint: 0,
            stored_messages: 0,
            spent: 0,
            credit: terms.window_bytes,
            heads: Heads::default(),
        }
    }

    pub fn on_data(
        &mut self,
        data: Data,
        requests: &mut VecDeque<ReceiverRequest>,
    ) -> Result<(), Error> {
        if data.first_sequence != self.next_sequence {
            return Err(violation(format!(
                "message {} when {} was next",
                data.first_sequence, self.next_sequence
            )));
        }
        let pieces = data.pieces.len();
        for piece in data.pieces {
            self.accept(BatchId(data.batch), piece)?;
        }
        self.hand_over(requests)?;
        for waiting in self.encoded.iter_mut().rev().take(pieces) {
            if std::mem::take(&mut waiting.shares_frame) {
                waiting.head = Bytes::copy_from_slice(&waiting.head);
                waiting.body = Bytes::copy_from_slice(&waiting.body);
            }
        }
        Ok(())
    }

    pub fn on_stored(
        &mut self,
        position: Position,
        messages: u64,
        requests: &mut VecDeque<ReceiverRequest>,
    ) -> Result<Confirm, Error> {
        let count = messages
            .checked_sub(self.stored_messages)
            .filter(|count| *count <= self.storing.len() as u64)
            .ok_or_else(unexpected_event)?;
        for stored in self.storing.drain(..count as usize) {
            self.credit += stored.cost;
            self.storing_footprint -= stored.footprint;
        }
        self.stored_messages = messages;
        self.hand_over(requests)?;
        Ok(Confirm {
            position: position_to_wire(position),
            messages,
            credit: self.credit,
        })
    }

    fn accept(&mut self, batch: BatchId, piece: Piece) -> Result<(), Error> {
        if self.partial.is_none() && self.spent >= self.credit {
            return Err(violation("more than its credit allows"));
        }
        let fast = piece.fast;
        let shares_frame = self.partial.is_none();
        let Some((head, body)) = self.join(batch, piece)? else {
            return Ok(());
        };
        self.spent += cost(&head, &body);
        let sequence = self.next_sequence;
        self.next_sequence += u64::from(!fast);
        self.encoded.push_back(Encoded {
            batch,
            sequence,
            fast,
            head,
            body,
            shares_frame,
        });
        Ok(())
    }

    /// The head and body of the message that `piece` completes, if it completes one.
    fn join(&mut self, batch: BatchId, piece: Piece) -> Result<Option<(Bytes, Bytes)>, Error> {
        let mut partial = match self.partial.take() {
            Some(partial) => partial,
            None if piece.more => {
                let body_bytes = self.check_length(piece.body_bytes as usize)?;
                Partial {
                    batch,
                    head: Vec::new(),
                    body: Vec::with_capacity(body_bytes),
                    body_bytes,
                }
            }
            None => {
                self.check_length(piece.body.len())?;
                return Ok(Some((piece.head, piece.body)));
            }
        };
        let body_bytes = partial.body.len() + piece.body.len();
        if partial.batch != batch
            || partial.head.len() + piece.head.len() > MAX_HEAD_BYTES
            || body_bytes > partial.body_bytes
            || (!piece.more && body_bytes < partial.body_bytes)
        {
            return Err(violation("pieces that do not make up their message"));
        }
        partial.head.extend_from_slice(&piece.head);
        partial.body.extend_from_slice(&piece.body);
        if piece.more {
            self.partial = Some(partial);
            return Ok(None);
        }
        Ok(Some((partial.head.into(), partial.body.into())))
    }

    fn check_length(&self, body_bytes: usize) -> Result<usize, Error> {
        let limit = self.terms.limits.message_bytes;
        if body_bytes > limit as usize {
            return Err(violation(format!(
                "a message of {body_bytes} bytes, and the agreed MAXMSGL is {limit}"
            )));
        }
        Ok(body_bytes)
    }

    fn hand_over(&mut self, requests: &mut VecDeque<ReceiverRequest>) -> Result<(), Error> {
        while self.storing_footprint < MAX_DECODED_BYTES
            && let Some(encoded) = self.encoded.pop_front()
        {
            let (id, first_sequence) = (encoded.batch, encoded.sequence);
            let cost = cost(&encoded.head, &encoded.body);
            let parcel = self.decode(encoded)?;
            let footprint = parcel.message.footprint() as u64;
            self.storing.push_back(Storing { cost, footprint });
            self.storing_footprint += footprint;
            match requests.back_mut() {
                Some(ReceiverRequest::Store(batch)) if batch.id == id => batch.parcels.push(parcel),
                _ => {
                    let parcels = vec![parcel];
                    requests.push_back(ReceiverRequest::Store(Batch {
                        id,
                        first_sequence,
                        parcels,
                    }));
                }
            }
        }
        Ok(())
    }

    fn decode(&mut self, encoded: Encoded) -> Result<Parcel, Error> {
        let unreadable = |error| violation(format!("a message that cannot be read ({error})"));
        if encoded.head.len() > SMALL_HEAD_BYTES {
            Census::decode(&*encoded.head)
                .map_err(unreadable)?
                .check()?;
        }
        let message = self
            .heads
            .read(&encoded.head, encoded.body)
            .map_err(|error| {
                violation(format!("a message that is not valid ({})", error.cause()))
            })?;
        if message.transit.is_none() {
            return Err(violation("a message with no destination"));
        }
        if encoded.fast && (message.descriptor.is_persistent() || !self.terms.limits.fast) {
            return Err(violation(
                "a message without the sequence number that it needs",
            ));
        }
        Ok(Parcel {
            message,
            sequenced: !encoded.fast,
        })
    }
}

fn cost(head: &[u8], body: &[u8]) -> u64 {
    (head.len() + body.len()) as u64 + MESSAGE_COST
}

/// Counts the repeated fields of a `ferrymq.v1.Message`, without allocating for them.
#[derive(prost::Message)]
struct Census {
    #[prost(message, optional, tag = "1")]
    descriptor: Option<DescriptorCensus>,
    #[prost(message, optional, tag = "3")]
    transit: Option<TransitCensus>,
}

#[derive(prost::Message)]
struct DescriptorCensus {
    #[prost(message, repeated, tag = "26")]
    properties: Vec<()>,
}

#[derive(prost::Message)]
struct TransitCensus {
    #[prost(message, repeated, tag = "1")]
    targets: Vec<()>,
}

impl Census {
    fn check(self) -> Result<(), Error> {
        let properties = self.descriptor.unwrap_or_default().properties.len();
        let targets = self.transit.unwrap_or_default().targets.len();
        // A property's name takes at least one byte.
        if properties > MAX_PROPERTY_BYTES || targets > Transit::MAX_TARGETS {
            return Err(violation(format!(
                "a message with {properties} properties and {targets} destinations"
            )));
        }
        Ok(())
    }
}
