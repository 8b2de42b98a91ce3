//! A running sender's window: batches become frames as credit allows, and wait to be confirmed.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
use ferrymq_proto::{
    Error,
    channel::v1::{Confirm, Data, Piece},
    encoding::Heads,
    link::Position,
};

use super::{
    MAX_FRAME_BYTES,
    wire::{MESSAGE_COST, position_from_wire, violation},
};
use crate::port::{Batch, Parcel};

/// A frame is full at this size. A message no longer than this is never split.
const FULL_FRAME_BYTES: usize = MAX_FRAME_BYTES / 4;

/// More than the tags and lengths around one piece.
const PIECE_FRAMING_BYTES: usize = 32;

/// Heads are encoded into shared buffers of this size, to save an allocation for each.
const HEAD_BUFFER_BYTES: usize = 16 << 10;

#[derive(Debug)]
pub struct Outbound {
    unsent: VecDeque<Unsent>,
    /// What is left of a message that has been begun.
    rest: Option<Piece>,
    unconfirmed: VecDeque<Unconfirmed>,
    position: Position,
    confirmed_messages: u64,
    spent: u64,
    credit: u64,
    cutter: Cutter,
}

/// Makes a message its first piece.
#[derive(Debug, Default)]
struct Cutter {
    heads: Heads,
    head: Vec<u8>,
    shared: BytesMut,
}

/// What a confirmation settled.
pub struct Settled {
    /// The new position, if it moved.
    pub position: Option<Position>,
    pub footprint: u64,
}

#[derive(Debug)]
struct Unsent {
    /// The batch, and the number that its next sequenced parcel takes.
    next: Position,
    parcels: VecDeque<Parcel>,
}

#[derive(Debug)]
struct Unconfirmed {
    position: Option<Position>,
    footprint: u64,
}

impl Outbound {
    pub fn new(position: Position, window_bytes: u64) -> Self {
        Self {
            unsent: VecDeque::new(),
            rest: None,
            unconfirmed: VecDeque::new(),
            position,
            confirmed_messages: 0,
            spent: 0,
            credit: window_bytes,
            cutter: Cutter::default(),
        }
    }

    pub fn push(&mut self, batch: Batch) {
        if !batch.parcels.is_empty() {
            self.unsent.push_back(Unsent {
                next: Position {
                    sequence: batch.first_sequence,
                    batch: batch.id,
                },
                parcels: batch.parcels.into(),
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.unsent.is_empty() && self.unconfirmed.is_empty()
    }

    pub fn confirmed_messages(&self) -> u64 {
        self.confirmed_messages
    }

    pub fn next_data(&mut self) -> Option<Data> {
        if self.rest.is_none() && self.spent >= self.credit {
            return None;
        }
        let batch = self.unsent.front_mut()?;
        let mut data = Data {
            batch: batch.next.batch.0,
            first_sequence: batch.next.sequence,
            pieces: Vec::with_capacity(batch.parcels.len().min(128)),
        };
        let mut frame_bytes = 0;
        while frame_bytes < FULL_FRAME_BYTES
            && let Some(parcel) = batch.parcels.front()
        {
            let mut piece = match self.rest.take() {
                Some(rest) => rest,
                None if self.spent >= self.credit => break,
                None => {
                    let whole = self.cutter.whole_piece(parcel);
                    self.spent += length(&whole) as u64 + MESSAGE_COST;
                    whole
                }
            };
            self.rest = split_off_excess(&mut piece);
            frame_bytes += length(&piece) + PIECE_FRAMING_BYTES;
            data.pieces.push(piece);
            if self.rest.is_none() {
                self.unconfirmed.push_back(Unconfirmed {
                    position: parcel.sequenced.then_some(batch.next),
                    footprint: parcel.message.footprint() as u64,
                });
                batch.next.sequence += u64::from(parcel.sequenced);
                batch.parcels.pop_front();
            }
        }
        if batch.parcels.is_empty() {
            self.unsent.pop_front();
        }
        Some(data)
    }

    /// The queue manager deletes on the strength of this, so it must match what was sent.
    pub fn confirm(&mut self, confirm: Confirm) -> Result<Settled, Error> {
        let count = confirm
            .messages
            .checked_sub(self.confirmed_messages)
            .filter(|count| *count <= self.unconfirmed.len() as u64)
            .ok_or_else(|| violation("a confirmation of messages that are not in flight"))?;
        let mut settled = Settled {
            position: None,
            footprint: 0,
        };
        for message in self.unconfirmed.drain(..count as usize) {
            settled.position = message.position.or(settled.position);
            settled.footprint += message.footprint;
        }
        self.position = settled.position.unwrap_or(self.position);
        if position_from_wire(confirm.position) != self.position {
            return Err(violation(
                "a confirmation whose position does not match its messages",
            ));
        }
        self.confirmed_messages = confirm.messages;
        self.credit = self.credit.max(confirm.credit);
        Ok(settled)
    }
}

impl Cutter {
    fn whole_piece(&mut self, parcel: &Parcel) -> Piece {
        self.heads.write(&parcel.message, &mut self.head);
        if self.shared.capacity() < self.head.len() {
            self.shared.reserve(HEAD_BUFFER_BYTES);
        }
        self.shared.extend_from_slice(&self.head);
        self.head.clear();
        self.head.shrink_to(HEAD_BUFFER_BYTES);
        let mut piece = Piece {
            head: self.shared.split().freeze(),
            body: parcel.message.body.clone(),
            fast: !parcel.sequenced,
            ..Piece::default()
        };
        if length(&piece) > FULL_FRAME_BYTES {
            piece.body_bytes = piece.body.len() as u32;
        }
        piece
    }
}

fn split_off_excess(piece: &mut Piece) -> Option<Piece> {
    if length(piece) <= FULL_FRAME_BYTES {
        return None;
    }
    let cut = |bytes: &mut Bytes, keep: usize| bytes.split_off(keep.min(bytes.len()));
    let head = cut(&mut piece.head, FULL_FRAME_BYTES);
    let body = cut(&mut piece.body, FULL_FRAME_BYTES - piece.head.len());
    piece.more = true;
    Some(Piece {
        head,
        body,
        fast: piece.fast,
        ..Piece::default()
    })
}

fn length(piece: &Piece) -> usize {
    piece.head.len() + piece.body.len()
}
