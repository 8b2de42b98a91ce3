//! Simplified Chinese. encoding_rs reads all three sets as the largest, and writes no GB2312, so
//! their bounds are kept here.

use std::{borrow::Cow, iter};

use encoding_rs::{GB18030, GBK};

use crate::codec::{SUBSTITUTE, encode_substituting};

#[derive(Clone, Copy)]
pub(crate) enum Repertoire {
    Gb2312,
    Gbk,
    Gb18030,
}

impl Repertoire {
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        if !characters(bytes).all(|character| self.has(character)) {
            return None;
        }
        GB18030.decode_without_bom_handling_and_without_replacement(bytes)
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Gb18030 => encode_substituting(GB18030, text),
            Self::Gbk => encode_substituting(GBK, text),
            Self::Gb2312 => {
                // Older tables read the middle dot and the dash as these look-alikes.
                let text = text.replace('\u{30fb}', "\u{b7}");
                let text = text.replace('\u{2015}', "\u{2014}");
                let gbk = encode_substituting(GBK, &text);
                let narrowed = characters(&gbk).flat_map(|character| match self.has(character) {
                    true => character,
                    false => &[SUBSTITUTE],
                });
                narrowed.copied().collect()
            }
        }
    }

    fn has(self, character: &[u8]) -> bool {
        const GBK_EURO: u8 = 0x80;
        match (self, character) {
            (_, [..0x80]) => true,
            (Self::Gb2312, &[row, cell]) => in_gb2312(row, cell),
            (Self::Gbk, [GBK_EURO] | [_, _]) => true,
            (Self::Gb18030, [_, _] | [_, _, _, _]) => true,
            _ => false,
        }
    }
}

/// Splits into characters of one, two or four bytes. The last may be cut short.
fn characters(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let length = match bytes {
            [] => return None,
            [0x81..=0xFE, b'0'..=b'9', _, _, ..] => 4,
            [0x81..=0xFE, _, ..] => 2,
            _ => 1,
        };
        bytes.split_off(..length)
    })
}

fn in_gb2312(row: u8, cell: u8) -> bool {
    matches!(
        (row, cell),
        (0xA1 | 0xA3 | 0xB0..=0xD6 | 0xD8..=0xF7, 0xA1..=0xFE)
            | (0xA2, 0xB1..=0xE2 | 0xE5..=0xEE | 0xF1..=0xFC)
            | (0xA4, 0xA1..=0xF3)
            | (0xA5, 0xA1..=0xF6)
            | (0xA6, 0xA1..=0xB8 | 0xC1..=0xD8)
            | (0xA7, 0xA1..=0xC1 | 0xD1..=0xF1)
            | (0xA8, 0xA1..=0xBA | 0xC5..=0xE9)
            | (0xA9, 0xA4..=0xEF)
            | (0xD7, 0xA1..=0xF9)
    )
}
