//! `ferrymq.v1.Descriptor`, to and from a [`Descriptor`].

use std::time::Duration;

use prost::Message as _;

use super::{
    Field::{Bytes, Number},
    Output, take_field,
};
use crate::{
    AccountingToken, Descriptor, Destination, Id, MAX_PROPERTY_BYTES, MessageFlags, MessageType,
    Property, Timestamp,
    descriptor::{
        MAX_APPL_NAME, MAX_FORMAT, MAX_IDENTITY_DATA, MAX_ORIGIN_DATA, MAX_USER, or_default,
    },
    v1,
};

/// The same bytes as [`Descriptor::to_wire`] encodes to.
pub fn write_descriptor(descriptor: &Descriptor, output: &mut impl Output) {
    let Descriptor {
        report,
        msg_type,
        expiry: _,
        feedback,
        encoding,
        ccsid,
        format,
        priority,
        persistent,
        msg_id,
        correl_id,
        backout_count,
        reply_to,
        identity,
        origin,
        group_id,
        msg_seq_number,
        offset,
        flags,
        original_length,
        properties,
        dead_letter,
        authority,
    } = descriptor;
    output.number(1, *report);
    output.number(2, msg_type.0);
    output.optional(3, descriptor.expiry_ms());
    output.number(4, *feedback);
    output.number(5, *encoding);
    output.number(6, *ccsid as u64);
    output.bytes(7, format.as_bytes());
    output.optional(8, *priority);
    output.optional(9, *persistent);
    output.bytes(10, msg_id.wire_bytes());
    output.bytes(11, correl_id.wire_bytes());
    output.bytes(12, identity.user.as_bytes());
    output.number(13, origin.appl_type as u64);
    output.bytes(14, origin.appl_name.as_bytes());
    output.number(15, origin.time.as_micros());
    output.number(16, *backout_count);
    if let Some(reply_to) = reply_to {
        output.message(17, &reply_to.to_wire());
    }
    output.bytes(18, identity.accounting_token.wire_bytes());
    output.bytes(19, identity.data.as_bytes());
    output.bytes(20, origin.data.as_bytes());
    output.bytes(21, group_id.wire_bytes());
    output.number(22, *msg_seq_number);
    output.number(23, *offset);
    output.number(24, flags.0);
    output.optional(25, *original_length);
    for property in properties {
        output.message(26, &property.to_wire());
    }
    if let Some(letter) = dead_letter {
        output.message(27, &letter.to_wire());
    }
    output.bytes(28, authority.as_deref().unwrap_or_default().as_bytes());
}

/// Fills in a default descriptor. `None` for anything invalid or unusual, which is left to the generated code.
pub fn read_usual(mut input: &[u8], into: &mut Descriptor) -> Option<()> {
    let text = |bytes: &[u8], most: usize| {
        Some(
            str::from_utf8(bytes)
                .ok()
                .filter(|it| it.len() <= most)?
                .to_owned(),
        )
    };
    // A property counts for at most eight bytes more than it takes here.
    if input.len() > MAX_PROPERTY_BYTES / 8 {
        return None;
    }
    while !input.is_empty() {
        match take_field(&mut input)? {
            (1, Number(value)) => into.report = value as u32,
            (2, Number(value)) => {
                into.msg_type = MessageType(or_default(value as u32, MessageType::DATAGRAM.0))
            }
            (3, Number(value)) => into.expiry = Some(Duration::from_millis(value)),
            (4, Number(value)) => into.feedback = value as u32,
            (5, Number(value)) => {
                into.encoding = or_default(value as u32, Descriptor::LITTLE_ENDIAN)
            }
            (6, Number(value)) => into.ccsid = or_default(value as i32, Descriptor::UTF_8),
            (7, Bytes(bytes)) => into.format = text(bytes, MAX_FORMAT)?,
            (8, Number(value)) => into.priority = Some(value as u32),
            (9, Number(value)) => into.persistent = Some(value != 0),
            (10, Bytes(bytes)) => into.msg_id = Id::new(bytes.try_into().ok()?),
            (11, Bytes(bytes)) => into.correl_id = Id::new(bytes.try_into().ok()?),
            (12, Bytes(bytes)) => into.identity.user = text(bytes, MAX_USER)?,
            (13, Number(value)) => into.origin.appl_type = value as i32,
            (14, Bytes(bytes)) => into.origin.appl_name = text(bytes, MAX_APPL_NAME)?,
            (15, Number(value)) => into.origin.time = Timestamp::from_micros(value),
            (16, Number(value)) => into.backout_count = value as u32,
            (17, Bytes(bytes)) if into.reply_to.is_none() => {
                into.reply_to =
                    Some(Destination::from_wire(&v1::Destination::decode(bytes).ok()?).ok()?);
            }
            (18, Bytes(bytes)) => {
                into.identity.accounting_token = AccountingToken::new(bytes.try_into().ok()?)
            }
            (19, Bytes(bytes)) => into.identity.data = text(bytes, MAX_IDENTITY_DATA)?,
            (20, Bytes(bytes)) => into.origin.data = text(bytes, MAX_ORIGIN_DATA)?,
            (21, Bytes(bytes)) => into.group_id = Id::new(bytes.try_into().ok()?),
            (22, Number(value)) => into.msg_seq_number = or_default(value as u32, 1),
            (23, Number(value)) => into.offset = value as u32,
            (24, Number(value)) => into.flags = MessageFlags(value as u32),
            (25, Number(value)) => into.original_length = Some(value as u32),
            (26, Bytes(bytes)) => into
                .properties
                .push(Property::from_wire(v1::Property::decode(bytes).ok()?).ok()?),
            (28, Bytes(bytes @ [_, ..])) => {
                into.authority = Some(str::from_utf8(bytes).ok()?.into())
            }
            _ => return None,
        }
    }
    Some(())
}
