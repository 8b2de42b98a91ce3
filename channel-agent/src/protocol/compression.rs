//! Data frames, compressed one by one, so that neither end keeps state for it.

use std::io::{Read, Write};

use bytes::Bytes;
use ferrymq_proto::{
    Error,
    channel::v1::{Compressed, Data},
    link::Compression,
};
use flate2::{bufread::ZlibDecoder, write::ZlibEncoder};
use prost::Message as _;

use super::{Frame, MAX_FRAME_BYTES, violation};

/// The first that is offered and accepted. Every end accepts no compression.
pub fn choose(
    offered: impl IntoIterator<Item = Compression>,
    accepted: &[Compression],
) -> Compression {
    let mut offered = offered.into_iter();
    offered
        .find(|choice| *choice == Compression::Unspecified || accepted.contains(choice))
        .unwrap_or_default()
}

/// Leaves it as it is unless that would be longer.
pub fn compress(data: Data, compression: Compression) -> Frame {
    let zlib = |level| {
        let mut encoder = ZlibEncoder::new(Vec::new(), level);
        let written = encoder.write_all(&data.encode_to_vec());
        written
            .and_then(|()| encoder.finish())
            .expect("a Vec takes any write")
    };
    let packed = match compression {
        Compression::Unspecified => return Frame::Data(data),
        Compression::Lz4 => lz4_flex::compress(&data.encode_to_vec()),
        Compression::ZlibFast => zlib(flate2::Compression::fast()),
        Compression::ZlibHigh => zlib(flate2::Compression::default()),
    };
    let length = data.encoded_len();
    if packed.len() >= length {
        return Frame::Data(data);
    }
    Frame::Compressed(Compressed {
        length: length as u32,
        data: packed.into(),
    })
}

pub fn expand(frame: &Compressed, compression: Compression) -> Result<Data, Error> {
    let damaged = || violation("compressed data that cannot be read");
    let length = frame.length as usize;
    if length > MAX_FRAME_BYTES {
        return Err(damaged());
    }
    let mut plain = vec![0; length];
    let whole = match compression {
        Compression::Unspecified => return Err(violation("compressed data, which was not agreed")),
        Compression::Lz4 => {
            lz4_flex::decompress_into(&frame.data, &mut plain).is_ok_and(|count| count == length)
        }
        Compression::ZlibFast | Compression::ZlibHigh => {
            let mut decoder = ZlibDecoder::new(&frame.data[..]);
            decoder.read_exact(&mut plain).is_ok() && matches!(decoder.read(&mut [0]), Ok(0))
        }
    };
    whole
        .then(|| Data::decode(Bytes::from(plain)).ok())
        .flatten()
        .ok_or_else(damaged)
}

#[cfg(test)]
mod tests {
    use ferrymq_proto::channel::v1::Piece;

    use super::{Compression::*, *};

    fn data(body: Vec<u8>) -> Data {
        let piece = Piece {
            body: body.into(),
            ..Piece::default()
        };
        Data {
            pieces: vec![piece],
            ..Data::default()
        }
    }

    #[test]
    fn the_senders_first_choice_that_the_receiver_takes_wins() {
        assert_eq!(
            choose([ZlibHigh, ZlibFast, Lz4], &[Lz4, ZlibFast]),
            ZlibFast
        );
        assert_eq!(choose([Unspecified, Lz4], &[Lz4]), Unspecified);
        assert_eq!(choose([Lz4], &[ZlibFast]), Unspecified);
    }

    #[test]
    fn text_shrinks_noise_is_left_alone_and_a_false_length_is_refused() {
        let text = data(b"order 12345 ".repeat(1000));
        let noise = data(std::iter::repeat_with(rand::random).take(12_000).collect());
        for compression in [Lz4, ZlibFast, ZlibHigh] {
            assert_eq!(
                compress(noise.clone(), compression),
                Frame::Data(noise.clone())
            );
            let Frame::Compressed(frame) = compress(text.clone(), compression) else {
                panic!("{compression:?} did not shrink it");
            };
            assert!(frame.data.len() < 500);
            assert_eq!(expand(&frame, compression), Ok(text.clone()));
            assert!(expand(&frame, Unspecified).is_err());
            for length in [0, frame.length - 1, frame.length + 1, u32::MAX] {
                assert!(
                    expand(
                        &Compressed {
                            length,
                            ..frame.clone()
                        },
                        compression
                    )
                    .is_err()
                );
            }
        }
    }
}
