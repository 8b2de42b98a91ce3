//! Decodes a client's frame a little at a time.
//!
//! Two bytes on the wire can be hundreds in memory, so a frame that may hold a 100 MiB body cannot
//! be handed to the decoder whole.

use bytes::{Buf, Bytes};
use ferrymq_proto::{Error, MAX_PROPERTY_BYTES, Reason, v1};
use prost::{
    DecodeError, Message,
    encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field},
};

/// Requests go to the engine in groups of about this much memory.
const GROUP_BYTES: usize = 512 << 10;

/// A client whose replies pile up is held back only between groups.
const GROUP_REQUESTS: usize = 128;

/// The most that a request may hold besides a message's body.
const MAX_OVERHEAD_BYTES: usize = 2 * MAX_PROPERTY_BYTES;

/// What each byte outside a body may become in memory, at worst.
const OVERHEAD_GROWTH: usize = 32;

/// A request with no more than this besides its body is taken to be a plain one.
const PLAIN_OVERHEAD_BYTES: usize = 256;

/// `ClientFrame.requests`.
const REQUESTS_FIELD: u32 = 1;

/// `Request.put`, `Put.message`, `Message.body`.
const BODY_FIELDS: [u32; 3] = [5, 2, 2];

/// The next requests of an encoded `ClientFrame`, and the memory that they take. None at its end.
pub fn next_group(frame: &mut Bytes) -> Result<(Vec<v1::Request>, usize), Error> {
    let (mut requests, mut bytes) = (Vec::new(), 0);
    while bytes < GROUP_BYTES && requests.len() < GROUP_REQUESTS {
        let Some(encoded) = next_field(frame, REQUESTS_FIELD)? else {
            break;
        };
        let overhead = encoded.len() - body_length(&encoded)?;
        if overhead > MAX_OVERHEAD_BYTES {
            let cause = format!(
                "a request holds {overhead} bytes besides its body, and the limit is {MAX_OVERHEAD_BYTES}"
            );
            return Err(Error::new(Reason::PROPERTIES_TOO_BIG, cause));
        }
        bytes += size_of::<v1::Request>()
            + size_of::<ferrymq_proto::Message>()
            + encoded.len()
            + overhead.saturating_sub(PLAIN_OVERHEAD_BYTES) * OVERHEAD_GROWTH;
        requests.push(v1::Request::decode(encoded).map_err(malformed)?);
    }
    Ok((requests, bytes))
}

fn body_length(request: &[u8]) -> Result<usize, Error> {
    let mut within = request;
    for field in BODY_FIELDS {
        let Some(length) = seek_field(&mut within, field)? else {
            return Ok(0);
        };
        within = &within[..length];
    }
    Ok(within.len())
}

fn next_field(encoded: &mut Bytes, field: u32) -> Result<Option<Bytes>, Error> {
    Ok(seek_field(encoded, field)?.map(|length| encoded.split_to(length)))
}

/// Moves to the content of the next such field, and returns its length, which is all there.
fn seek_field(encoded: &mut impl Buf, field: u32) -> Result<Option<usize>, Error> {
    while encoded.has_remaining() {
        let (tag, wire_type) = decode_key(encoded).map_err(malformed)?;
        if (tag, wire_type) != (field, WireType::LengthDelimited) {
            skip_field(wire_type, tag, encoded, DecodeContext::default()).map_err(malformed)?;
            continue;
        }
        let length =
            usize::try_from(decode_varint(encoded).map_err(malformed)?).unwrap_or(usize::MAX);
        if length > encoded.remaining() {
            return Err(Error::new(
                Reason::PROTOCOL_ERROR,
                "a field of the client's frame runs past its end",
            ));
        }
        return Ok(Some(length));
    }
    Ok(None)
}

fn malformed(error: DecodeError) -> Error {
    Error::new(
        Reason::PROTOCOL_ERROR,
        format!("the client's frame is malformed ({error})"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(message: v1::Message) -> v1::Request {
        let put = v1::Put {
            handle: 1,
            message: Some(message.into()),
            ..Default::default()
        };
        v1::Request {
            id: 7,
            verb: Some(v1::request::Verb::Put(put)),
            ..Default::default()
        }
    }

    fn encoded(requests: Vec<v1::Request>) -> Bytes {
        v1::ClientFrame { requests }.encode_to_vec().into()
    }

    #[test]
    fn a_long_body_is_not_overhead() {
        let request = put(v1::Message {
            body: vec![1; 3 << 20].into(),
            ..Default::default()
        });
        let (decoded, bytes) = next_group(&mut encoded(vec![request.clone()])).unwrap();
        assert_eq!(decoded, [request]);
        assert!((3 << 20..4 << 20).contains(&bytes), "{bytes}");
    }

    #[test]
    fn a_flood_of_empty_requests_comes_in_bounded_groups() {
        let mut frame = Bytes::from([0x0a, 0].repeat(100_000));
        let mut total = 0;
        while !frame.is_empty() {
            let (requests, _) = next_group(&mut frame).unwrap();
            assert!(size_of_val(requests.as_slice()) <= GROUP_BYTES + size_of::<v1::Request>());
            total += requests.len();
        }
        assert_eq!(total, 100_000);
    }

    #[test]
    fn a_flood_of_empty_properties_is_refused_undecoded() {
        let descriptor = v1::Descriptor {
            properties: vec![Default::default(); 1 << 20],
            ..Default::default()
        };
        let request = put(v1::Message {
            descriptor: Some(descriptor),
            ..Default::default()
        });
        assert_eq!(
            next_group(&mut encoded(vec![request]))
                .unwrap_err()
                .reason(),
            Reason::PROPERTIES_TOO_BIG
        );
    }

    #[test]
    fn a_frame_cut_anywhere_is_refused() {
        let frame = encoded(vec![put(v1::Message {
            body: "body".into(),
            ..Default::default()
        })]);
        for length in 1..frame.len() {
            assert_eq!(
                next_group(&mut frame.slice(..length)).unwrap_err().reason(),
                Reason::PROTOCOL_ERROR
            );
        }
    }
}
