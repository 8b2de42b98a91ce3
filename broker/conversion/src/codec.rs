//! Each supported character set, to and from Rust's text.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding};

use crate::{Charset, chinese, ebcdic};

pub(crate) const UTF_16: i32 = 1200;

/// Stands for a character that the target lacks.
pub(crate) const SUBSTITUTE: u8 = 0x1A;

#[derive(Clone, Copy)]
pub(crate) enum Codec {
    Utf8,
    Utf16 {
        big_endian: bool,
    },
    /// ISO 8859-1. What encoding_rs calls by that name is Windows-1252.
    Latin1,
    SingleByte(&'static Encoding),
    Ebcdic(&'static ebcdic::CodePage),
    Chinese(chinese::Repertoire),
}

impl Codec {
    pub const CCSIDS: [i32; 12] = [
        37, 500, 819, 912, 1047, UTF_16, 1208, 1250, 1252, 1381, 1386, 5488,
    ];

    pub fn of(charset: Charset) -> Option<Self> {
        Some(match charset.ccsid {
            37 => Self::Ebcdic(&ebcdic::US),
            500 => Self::Ebcdic(&ebcdic::INTERNATIONAL),
            819 => Self::Latin1,
            912 => Self::SingleByte(encoding_rs::ISO_8859_2),
            1047 => Self::Ebcdic(&ebcdic::OPEN_SYSTEMS),
            UTF_16 => match charset.byte_order() {
                1 => Self::Utf16 { big_endian: true },
                2 => Self::Utf16 { big_endian: false },
                _ => return None,
            },
            1208 => Self::Utf8,
            1250 => Self::SingleByte(encoding_rs::WINDOWS_1250),
            1252 => Self::SingleByte(encoding_rs::WINDOWS_1252),
            1381 => Self::Chinese(chinese::Repertoire::Gb2312),
            1386 => Self::Chinese(chinese::Repertoire::Gbk),
            5488 => Self::Chinese(chinese::Repertoire::Gb18030),
            _ => return None,
        })
    }

    /// `None` if the bytes are not valid.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        let encoding = match self {
            Self::Utf8 => encoding_rs::UTF_8,
            // A byte order mark knows better than a descriptor that was left at its default.
            Self::Utf16 { big_endian } => match (bytes, big_endian) {
                ([0xFE, 0xFF, ..], _) => encoding_rs::UTF_16BE,
                ([0xFF, 0xFE, ..], _) | (_, false) => encoding_rs::UTF_16LE,
                (_, true) => encoding_rs::UTF_16BE,
            },
            Self::Latin1 => return Some(encoding_rs::mem::decode_latin1(bytes)),
            Self::SingleByte(encoding) => encoding,
            Self::Ebcdic(page) => return Some(page.decode(bytes).into()),
            Self::Chinese(repertoire) => return repertoire.decode(bytes),
        };
        encoding.decode_without_bom_handling_and_without_replacement(bytes)
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let latin1 = text.chars().map(|c| u8::try_from(c).unwrap_or(SUBSTITUTE));
        let utf16 = text.encode_utf16();
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16 { big_endian: true } => utf16.flat_map(u16::to_be_bytes).collect(),
            Self::Utf16 { big_endian: false } => utf16.flat_map(u16::to_le_bytes).collect(),
            Self::Latin1 => latin1.collect(),
            Self::SingleByte(encoding) => encode_substituting(encoding, text),
            Self::Ebcdic(page) => latin1.map(|byte| page.encode(byte)).collect(),
            Self::Chinese(repertoire) => repertoire.encode(text),
        }
    }
}

/// [`Encoding::encode`] would write HTML's numeric references for what it cannot map.
pub(crate) fn encode_substituting(encoding: &'static Encoding, mut text: &str) -> Vec<u8> {
    let mut encoder = encoding.new_encoder();
    let mut bytes = Vec::with_capacity(text.len());
    let mut chunk = [0; 4096];
    loop {
        let (result, read, written) =
            encoder.encode_from_utf8_without_replacement(text, &mut chunk, true);
        bytes.extend_from_slice(&chunk[..written]);
        text = &text[read..];
        match result {
            EncoderResult::InputEmpty => return bytes,
            EncoderResult::OutputFull => {}
            EncoderResult::Unmappable(_) => bytes.push(SUBSTITUTE),
        }
    }
}
