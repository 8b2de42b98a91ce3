//! Frames on a byte stream.

use bytes::{Buf, BufMut, BytesMut};
use ferrymq_proto::{Error, channel::v1};
use prost::Message as _;

use super::{Frame, wire::violation};

/// The longest frame, without its length prefix.
pub const MAX_FRAME_BYTES: usize = 512 << 10;

const PREFIX_BYTES: usize = size_of::<u32>();

pub fn encode_frame(frame: &Frame, output: &mut BytesMut) {
    let start = output.len();
    output.put_u32(0);
    frame.encode(output);
    let length = output.len() - start - PREFIX_BYTES;
    assert!(length <= MAX_FRAME_BYTES, "made a frame of {length} bytes");
    output[start..][..PREFIX_BYTES].copy_from_slice(&(length as u32).to_be_bytes());
}

/// Takes the first frame from `input`, if all of it is there. The frame shares `input`'s memory.
pub fn decode_frame(input: &mut BytesMut) -> Result<Option<Frame>, Error> {
    let Some(prefix) = input.first_chunk() else {
        return Ok(None);
    };
    let length = u32::from_be_bytes(*prefix) as usize;
    if length > MAX_FRAME_BYTES {
        return Err(violation(format!(
            "a frame of {length} bytes, and the limit is {MAX_FRAME_BYTES}"
        )));
    }
    if input.len() < PREFIX_BYTES + length {
        return Ok(None);
    }
    input.advance(PREFIX_BYTES);
    let frame = v1::Frame::decode(input.split_to(length).freeze())
        .map_err(|error| violation(format!("a frame that cannot be read ({error})")))?;
    let kind = frame
        .kind
        .ok_or_else(|| violation("a frame of no known kind"));
    kind.map(Some)
}
