//! The generated code is the reference.

use super::*;
use crate::message::tests::message_with_every_field;

fn samples() -> [Message; 4] {
    let mut usual = message_with_every_field();
    usual.descriptor.dead_letter = None;
    let mut negative = Message::default();
    (
        negative.descriptor.ccsid,
        negative.descriptor.origin.appl_type,
    ) = (-2, -1);
    [
        message_with_every_field(),
        usual,
        negative,
        Message::new("body"),
    ]
}

/// Each with one byte changed, or cut short, or followed by another.
fn variations() -> Vec<Vec<u8>> {
    let wholes = samples().map(|message| message.to_wire().encode_to_vec());
    let mut all = Vec::new();
    for whole in &wholes {
        all.extend(wholes.iter().map(|other| [&whole[..], other].concat()));
        for at in 0..whole.len() {
            all.push(whole[..=at].to_vec());
            for byte in [
                0,
                1,
                0x7f,
                0x80,
                0xff,
                whole[at] ^ 8,
                whole[at] ^ 2,
                whole[at] ^ 1,
                whole[at].wrapping_sub(1),
            ] {
                all.push([&whole[..at], &[byte], &whole[at + 1..]].concat());
            }
        }
    }
    all
}

/// A changed byte can make a float a NaN, which only as text is equal to itself.
fn assert_same<T: PartialEq + std::fmt::Debug>(read: T, expected: T, bytes: &[u8]) {
    if read != expected {
        assert_eq!(format!("{read:?}"), format!("{expected:?}"), "{bytes:?}");
    }
}

#[test]
fn the_same_bytes_are_written() {
    let mut heads = Heads::default();
    for message in samples() {
        let (wire, carried) = (message.to_wire(), Carried::from(message.clone()));
        assert_eq!(carried.encode_to_vec(), wire.encode_to_vec());
        assert_eq!(carried.encoded_len(), wire.encoded_len());
        let mut head = Vec::new();
        heads.write(&message, &mut head);
        assert_eq!(
            head,
            v1::Message {
                body: Bytes::new(),
                ..wire
            }
            .encode_to_vec()
        );
    }
}

#[test]
fn a_usual_descriptor_needs_no_generated_code() {
    for message in &samples()[1..] {
        let mut read = Descriptor::default();
        descriptor::read_usual(&message.descriptor.to_wire().encode_to_vec(), &mut read).unwrap();
        assert_eq!(read, message.descriptor);
    }
}

#[test]
fn any_bytes_mean_the_same_in_a_request() {
    for bytes in variations() {
        let expected = v1::Message::decode(&*bytes).ok().map(Message::from_wire);
        let read = Carried::decode(&*bytes)
            .ok()
            .map(|it| it.into_message().map(Arc::unwrap_or_clone));
        assert_same(read, expected, &bytes);
    }
}

#[test]
fn any_bytes_mean_the_same_on_a_channel() {
    let (mut heads, body) = (Heads::default(), Bytes::from("own"));
    for bytes in variations() {
        // The body's field, if it is still whole, is taken out.
        let bytes = match bytes
            .windows(6)
            .position(|window| window == b"\x12\x04body")
        {
            Some(at) => [&bytes[..at], &bytes[at + 6..]].concat(),
            None => bytes,
        };
        let expected = v1::Message::decode(&*bytes)
            .map_err(malformed)
            .and_then(|wire| {
                Message::from_wire(v1::Message {
                    body: body.clone(),
                    ..wire
                })
            });
        let read = heads.read(&bytes, body.clone()).map(Arc::unwrap_or_clone);
        assert_same(read, expected, &bytes);
    }
}
