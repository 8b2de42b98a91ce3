//! Messages in their protobuf form, without the generated structs in between.
//!
//! Going through those costs a dozen allocations and copies each time.
//! Anything unusual is still read by them, so errors and meanings are theirs.

mod carried;
mod descriptor;
mod fields;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
use prost::{Message as _, encoding::WireType};

pub use self::{
    carried::Carried,
    descriptor::write_descriptor,
    fields::{Field, Length, Output, take_bytes, take_field, take_varint, with_length},
};
use crate::{Descriptor, Error, Message, Reason, Transit, message::own_body, v1};

/// The fields of `ferrymq.v1.Message`.
const DESCRIPTOR: u32 = 1;
const BODY: u32 = 2;
const TRANSIT: u32 = 3;

/// Writes or reads messages without their bodies. Most in a row have one destination, so it keeps the last.
#[derive(Debug, Default)]
pub struct Heads {
    transit: Option<Arc<Transit>>,
    encoded: Vec<u8>,
}

/// Fills in a default descriptor.
pub fn read_descriptor(input: &[u8], into: &mut Descriptor) -> Result<(), Error> {
    if descriptor::read_usual(input, into).is_none() {
        *into = Descriptor::from_wire(v1::Descriptor::decode(input).map_err(malformed)?)?;
    }
    Ok(())
}

/// As field 1, which it is wherever a descriptor is sent or stored.
pub fn write_descriptor_field(descriptor: &Descriptor, output: &mut Vec<u8>) {
    output.key(DESCRIPTOR, WireType::LengthDelimited);
    with_length(output, |output| write_descriptor(descriptor, output));
}

impl Heads {
    pub fn write(&mut self, message: &Message, output: &mut Vec<u8>) {
        write_descriptor_field(&message.descriptor, output);
        if let Some(transit) = &message.transit {
            output.bytes(TRANSIT, self.encode_transit(transit));
        }
    }

    pub fn read(&mut self, head: &[u8], body: Bytes) -> Result<Arc<Message>, Error> {
        let mut message = Arc::<Message>::default();
        let filling = Arc::make_mut(&mut message);
        if self.read_usual(head, filling).is_some() {
            filling.body = own_body(body);
        } else {
            let wire = v1::Message::decode(head).map_err(malformed)?;
            *filling = Message::from_wire(v1::Message { body, ..wire })?;
        }
        Ok(message)
    }

    pub fn encode_transit(&mut self, transit: &Arc<Transit>) -> &[u8] {
        if self.transit.as_ref() != Some(transit) {
            (self.transit, self.encoded) =
                (Some(transit.clone()), transit.to_wire().encode_to_vec());
        }
        &self.encoded
    }

    pub fn decode_transit(&mut self, encoded: &[u8]) -> Result<Arc<Transit>, Error> {
        if let Some(known) = self.transit.as_ref().filter(|_| self.encoded == encoded) {
            return Ok(known.clone());
        }
        let transit = Transit::from_wire(v1::Transit::decode(encoded).map_err(malformed)?)?;
        encoded.clone_into(&mut self.encoded);
        Ok(self.transit.insert(Arc::new(transit)).clone())
    }

    fn read_usual(&mut self, mut head: &[u8], into: &mut Message) -> Option<()> {
        let mut field = |wanted: u32| match take_field(&mut head)? {
            (tag, Field::Bytes(bytes)) if tag == u64::from(wanted) => Some(bytes),
            _ => None,
        };
        descriptor::read_usual(field(DESCRIPTOR)?, &mut into.descriptor)?;
        into.transit = Some(self.decode_transit(field(TRANSIT)?).ok()?);
        head.is_empty().then_some(())
    }
}

fn malformed(error: prost::DecodeError) -> Error {
    Error::new(Reason::PROTOCOL_ERROR, error.to_string())
}
