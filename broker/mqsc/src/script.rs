//! Reading a script's bytes as lines.

use std::io::{self, BufRead};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{Assembler, Line, assembler::NOT_TEXT};

const DECODED_BYTES: usize = 8 << 10;

/// The lines of a script in UTF-8 or UTF-16. Each comes as soon as its end has been read.
pub struct Script<R> {
    input: R,
    decoder: Option<Decoder>,
    decoded: String,
    /// How much of `decoded` the assembler has had.
    taken: usize,
    exhausted: bool,
    assembler: Assembler,
}

impl<R: BufRead> Script<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            decoder: None,
            decoded: String::with_capacity(DECODED_BYTES),
            taken: 0,
            exhausted: false,
            assembler: Assembler::default(),
        }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let bytes = self.input.fill_buf()?;
        let last = bytes.is_empty();
        let decoder = self
            .decoder
            .get_or_insert_with(|| likely_encoding(bytes).new_decoder());
        self.decoded.clear();
        self.taken = 0;
        let (result, read) =
            decoder.decode_to_string_without_replacement(bytes, &mut self.decoded, last);
        self.input.consume(read);
        match result {
            DecoderResult::Malformed(..) => self.decoded.push(NOT_TEXT),
            DecoderResult::InputEmpty => self.exhausted = last,
            DecoderResult::OutputFull => {}
        }
        Ok(())
    }
}

impl<R: BufRead> Iterator for Script<R> {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            for c in self.decoded[self.taken..].chars() {
                self.taken += c.len_utf8();
                if let Some(line) = self.assembler.push(c) {
                    return Some(Ok(line));
                }
            }
            if self.exhausted {
                return self.assembler.finish().map(Ok);
            }
            match self.decode_more() {
                Err(fault) if fault.kind() != io::ErrorKind::Interrupted => {
                    return Some(Err(fault));
                }
                _ => {}
            }
        }
    }
}

/// The encoding of a file of commands that starts with these bytes. A byte order mark overrules it
/// when the file is decoded.
pub fn likely_encoding(start: &[u8]) -> &'static Encoding {
    match start {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    }
}
