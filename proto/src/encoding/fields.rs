//! Protobuf's fields, written and read with no struct in between.

use prost::encoding::{WireType, encode_varint, encoded_len_varint};

/// Where fields are written. Those that proto3 leaves out when they are zero or empty are left out.
pub trait Output {
    fn varint(&mut self, value: u64);

    fn raw(&mut self, bytes: &[u8]);

    fn content(&mut self, message: &impl prost::Message);

    #[inline]
    fn key(&mut self, tag: u32, wire_type: WireType) {
        self.varint(u64::from(tag << 3 | wire_type as u32));
    }

    #[inline]
    fn optional(&mut self, tag: u32, value: Option<impl Into<u64>>) {
        if let Some(value) = value {
            self.key(tag, WireType::Varint);
            self.varint(value.into());
        }
    }

    #[inline]
    fn number(&mut self, tag: u32, value: impl Into<u64>) {
        self.optional(tag, Some(value.into()).filter(|value| *value != 0));
    }

    /// Its content must follow.
    #[inline]
    fn begin(&mut self, tag: u32, length: usize) {
        self.key(tag, WireType::LengthDelimited);
        self.varint(length as u64);
    }

    #[inline]
    fn bytes(&mut self, tag: u32, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.begin(tag, bytes.len());
            self.raw(bytes);
        }
    }

    fn message(&mut self, tag: u32, message: &impl prost::Message) {
        self.begin(tag, message.encoded_len());
        self.content(message);
    }
}

/// Only counts the bytes.
#[derive(Default)]
pub struct Length(pub usize);

#[derive(Clone, Copy, Debug)]
pub enum Field<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Fixed32(u32),
    /// None is read yet.
    Fixed64,
}

impl Output for Length {
    #[inline]
    fn varint(&mut self, value: u64) {
        self.0 += encoded_len_varint(value);
    }

    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }

    fn content(&mut self, message: &impl prost::Message) {
        self.0 += message.encoded_len();
    }
}

impl Output for Vec<u8> {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    fn content(&mut self, message: &impl prost::Message) {
        message.encode_raw(self);
    }
}

/// Writes what `content` does after its length.
#[inline]
pub fn with_length(output: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>)) {
    output.push(0);
    let start = output.len();
    content(output);
    match output.len() - start {
        length @ ..0x80 => output[start - 1] = length as u8,
        length => {
            let mut prefix = [0; 10];
            encode_varint(length as u64, &mut prefix.as_mut_slice());
            output.splice(
                start - 1..start,
                prefix.into_iter().take(encoded_len_varint(length as u64)),
            );
        }
    }
}

/// These three take from the front of `input`, and give `None` if it is malformed.
#[inline]
pub fn take_varint(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return (shift < 63 || byte < 2).then_some(value);
        }
    }
    None
}

#[inline]
pub fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take_varint(input)?).ok()?;
    input.split_off(..length)
}

#[inline]
pub fn take_field<'a>(input: &mut &'a [u8]) -> Option<(u64, Field<'a>)> {
    let key = take_varint(input)?;
    let field = match WireType::try_from(key & 7).ok()? {
        WireType::Varint => Field::Number(take_varint(input)?),
        WireType::LengthDelimited => Field::Bytes(take_bytes(input)?),
        WireType::ThirtyTwoBit => {
            Field::Fixed32(u32::from_le_bytes(input.split_off(..4)?.try_into().ok()?))
        }
        WireType::SixtyFourBit => input.split_off(..8).map(|_| Field::Fixed64)?,
        _ => return None,
    };
    Some((key >> 3, field))
}
