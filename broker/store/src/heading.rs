//! `Heading`: a stored message without its body.

use std::sync::Arc;

use bytes::Bytes;
use ferrymq_commit_stream::Entry;
use ferrymq_proto::{
    Message, Timestamp, Transit,
    encoding::{self, Field, Heads, Output, take_bytes, take_field, with_length},
};
use prost::encoding::WireType;

use crate::failure::Failure;

/// Writes or reads one series of headings, in which each may refer to the transit of the one before.
#[derive(Default)]
pub struct Series {
    previous: Option<Arc<Transit>>,
    heads: Heads,
}

/// One that has been read, but for its descriptor, which is most of the work.
#[derive(Default)]
pub struct Heading<'a> {
    descriptor: &'a [u8],
    pub body_length: usize,
    arrived: Timestamp,
    transit: Option<Arc<Transit>>,
    pub body_checksum: Option<u32>,
}

impl Series {
    pub fn write(&mut self, entry: &Entry, body_checksum: Option<u32>, output: &mut Vec<u8>) {
        let message = &entry.message;
        with_length(output, |output| {
            encoding::write_descriptor_field(&message.descriptor, output);
            output.number(2, message.body.len() as u64);
            output.number(3, entry.arrived.as_micros());
            if message.transit != self.previous {
                self.previous.clone_from(&message.transit);
                if let Some(transit) = &message.transit {
                    output.bytes(4, self.heads.encode_transit(transit));
                }
            } else if message.transit.is_some() {
                output.number(5, true);
            }
            if let Some(checksum) = body_checksum {
                output.key(6, WireType::ThirtyTwoBit);
                output.raw(&checksum.to_le_bytes());
            }
        });
    }

    pub fn read<'a>(&mut self, input: &mut &'a [u8]) -> Result<Heading<'a>, Failure> {
        let malformed = || Failure::Damaged("a message's heading cannot be read".into());
        let (mut fields, mut heading) =
            (take_bytes(input).ok_or_else(malformed)?, Heading::default());
        while !fields.is_empty() {
            match take_field(&mut fields).ok_or_else(malformed)? {
                (1, Field::Bytes(bytes)) => heading.descriptor = bytes,
                (2, Field::Number(length)) => heading.body_length = length as usize,
                (3, Field::Number(micros)) => heading.arrived = Timestamp::from_micros(micros),
                (4, Field::Bytes(bytes)) => {
                    heading.transit = Some(self.heads.decode_transit(bytes)?)
                }
                (5, Field::Number(_)) => heading.transit.clone_from(&self.previous),
                (6, Field::Fixed32(checksum)) => heading.body_checksum = Some(checksum),
                _ => {}
            }
        }
        if heading.transit != self.previous {
            self.previous.clone_from(&heading.transit);
        }
        Ok(heading)
    }
}

impl Heading<'_> {
    /// The body is copied, or one message would keep all that was read with it in memory.
    pub fn with_body(self, body: &[u8]) -> Result<Entry, Failure> {
        let mut message = Arc::<Message>::default();
        let filling = Arc::make_mut(&mut message);
        encoding::read_descriptor(self.descriptor, &mut filling.descriptor)?;
        (filling.body, filling.transit) = (Bytes::copy_from_slice(body), self.transit);
        Ok(Entry {
            message,
            arrived: self.arrived,
        })
    }
}
