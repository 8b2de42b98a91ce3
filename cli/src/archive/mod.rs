//! The format of `ferry export`: lines of JSON. A head comes first, then a line for each message, and then an end.

mod record;

use std::io::{BufRead, Read};

use ferrymq_proto::{Destination, Error, MAX_FRAME_BYTES, Message, Reason};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::record::Record;

pub const FORMAT: u32 = 1;

const CHECKSUM_BITS: u32 = 28;

/// JSON can make six bytes of one.
const MAX_LINE_BYTES: u64 = 6 * MAX_FRAME_BYTES as u64;

#[derive(Serialize, Deserialize)]
pub struct Head {
    pub ferrymq_export: u32,
    /// Random. An import that was cut short finds its place by it.
    pub id: String,
    pub qmgr: String,
    pub queue: String,
    pub time: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct End {
    pub end_of_export: bool,
}

/// How many messages have been read, above a checksum of them. So it rises, and tells when those were edited.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Progress(pub u64);

impl Progress {
    pub fn messages(self) -> u64 {
        self.0 >> CHECKSUM_BITS
    }
}

pub struct Reader<R> {
    input: R,
    source: String,
    line: Vec<u8>,
    number: u64,
    messages: u64,
    checksum: crc32fast::Hasher,
}

impl<R: BufRead> Reader<R> {
    pub fn begin(input: R, source: &str) -> Result<(Self, Head), Error> {
        let mut reader = Self {
            input,
            source: source.to_owned(),
            line: Vec::new(),
            number: 0,
            messages: 0,
            checksum: Default::default(),
        };
        if !reader.advance()? {
            return Err(reader.fault("it is empty"));
        } else if matches!(reader.line[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(reader
                .fault("it is in UTF-16")
                .with_remedy("Save it as UTF-8, or export again with --file."));
        }
        let head: Head = reader.parse()?;
        if head.ferrymq_export > FORMAT {
            let cause = format!(
                "{source} has format {}, and this version reads up to {FORMAT}",
                head.ferrymq_export
            );
            return Err(Error::new(Reason::VERSION_NOT_SUPPORTED, cause));
        }
        Ok((reader, head))
    }

    /// With where it was going, if it was on a transmission queue. `None` at the end.
    pub fn next(&mut self) -> Result<Option<(Message, Option<Destination>)>, Error> {
        if !self.advance()? {
            return Err(self.fault("it stops before its last line, so messages may be missing"));
        } else if self.parse::<End>().is_err() {
            let record: Record = self.parse()?;
            self.messages += 1;
            self.checksum.update(self.line.trim_ascii());
            return record
                .into_message()
                .map(Some)
                .map_err(|error| self.fault(error.cause()));
        } else if self.advance()? {
            return Err(self
                .fault("there is more after the export's last line")
                .with_remedy("Import each export by itself."));
        }
        Ok(None)
    }

    pub fn line_number(&self) -> u64 {
        self.number
    }

    pub fn progress(&self) -> Progress {
        Progress(
            (self.messages << CHECKSUM_BITS)
                | u64::from(self.checksum.clone().finalize() >> (32 - CHECKSUM_BITS)),
        )
    }

    /// To the next line that is not blank.
    fn advance(&mut self) -> Result<bool, Error> {
        loop {
            self.line.clear();
            let read = (&mut self.input)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut self.line);
            match read.map_err(|fault| self.fault(&format!("it cannot be read ({fault})")))? {
                0 => return Ok(false),
                _ => self.number += 1,
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let line = self
            .line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.line);
        serde_json::from_slice(line).map_err(|fault| {
            // Its own line number is always 1, and it may quote a whole body.
            let what: String = fault
                .to_string()
                .split(" at line ")
                .take(1)
                .flat_map(str::chars)
                .take(200)
                .collect();
            self.fault(&format!("{what}, at column {}", fault.column()))
        })
    }

    fn fault(&self, what: &str) -> Error {
        Error::new(
            Reason::EXPORT_NOT_VALID,
            format!("{}:{}: {what}", self.source, self.number),
        )
    }
}
