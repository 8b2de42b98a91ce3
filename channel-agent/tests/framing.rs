//! The frame decoder, on streams that are cut anywhere or make no sense.

use bytes::BytesMut;
use ferrymq_channel_agent::protocol::{Frame, MAX_FRAME_BYTES, decode_frame, encode_frame};
use ferrymq_proto::{
    Reason,
    channel::v1::{Confirm, Data, Heartbeat, Piece},
};
use proptest::{collection::vec, prelude::*};

fn frame() -> impl Strategy<Value = Frame> {
    let piece = (vec(any::<u8>(), 0..300), any::<bool>()).prop_map(|(body, more)| Piece {
        body: body.into(),
        more,
        ..Piece::default()
    });
    prop_oneof![
        Just(Frame::Heartbeat(Heartbeat {})),
        any::<(u64, u64)>().prop_map(|(messages, credit)| Frame::Confirm(Confirm {
            position: None,
            messages,
            credit
        })),
        (any::<(u64, u64)>(), vec(piece, 0..4)).prop_map(|((batch, first_sequence), pieces)| {
            Frame::Data(Data {
                batch,
                first_sequence,
                pieces,
            })
        }),
    ]
}

proptest! {
    #[test]
    fn frames_survive_any_chunking(frames in vec(frame(), 0..8), chunk in 1..200usize) {
        let (mut stream, mut input, mut decoded) = (BytesMut::new(), BytesMut::new(), Vec::new());
        frames.iter().for_each(|frame| encode_frame(frame, &mut stream));
        for bytes in stream.chunks(chunk) {
            input.extend_from_slice(bytes);
            decoded.extend(std::iter::from_fn(|| decode_frame(&mut input).unwrap()));
        }
        prop_assert_eq!(decoded, frames);
        prop_assert!(input.is_empty());
    }

    #[test]
    fn any_whole_frame_is_read_or_refused(content in vec(any::<u8>(), 0..100)) {
        let mut input = BytesMut::from(&(content.len() as u32).to_be_bytes()[..]);
        input.extend_from_slice(&content);
        match decode_frame(&mut input) {
            Ok(frame) => prop_assert!(frame.is_some() && input.is_empty()),
            Err(error) => prop_assert_eq!(error.reason(), Reason::PROTOCOL_ERROR),
        }
    }

    #[test]
    fn an_overlong_frame_is_refused_from_its_prefix(length in MAX_FRAME_BYTES as u32 + 1..) {
        let error = decode_frame(&mut BytesMut::from(&length.to_be_bytes()[..])).unwrap_err();
        prop_assert_eq!(error.reason(), Reason::PROTOCOL_ERROR);
    }
}
