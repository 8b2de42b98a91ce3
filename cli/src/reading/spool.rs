//! A segmented message as one JSON object. Only its last byte decides between `body` and
//! `body_base64`, so a long one waits in a temporary file.

use std::io::{self, Read, Seek, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use ferrymq_client::{Descriptor, Error, Message, MessageFlags, Reason};
use ferrymq_operations::message::describe;
use tempfile::SpooledTempFile;

use super::printer::Output;

const MEMORY_BYTES: usize = 16 << 20;
/// A multiple of 3, so that the chunks' base64 joins up.
const CHUNK_BYTES: u64 = 3 << 18;

pub struct Spool {
    /// The first segment's descriptor, with no body.
    head: Message,
    body: SpooledTempFile,
    length: usize,
    /// The start of a character that the next segment should finish. `None` once it is not UTF-8.
    unfinished: Option<Vec<u8>>,
}

impl Spool {
    pub fn new(first: &Descriptor) -> Self {
        let mut head = Message::default();
        head.descriptor = first.clone();
        head.descriptor.flags.0 &= !(MessageFlags::SEGMENT | MessageFlags::LAST_SEGMENT).0;
        Self {
            head,
            body: SpooledTempFile::new(MEMORY_BYTES),
            length: 0,
            unfinished: Some(Vec::new()),
        }
    }

    pub fn append(&mut self, segment: &[u8]) -> Result<(), Error> {
        self.length += segment.len();
        self.unfinished = self.unfinished.take().and_then(|mut text| {
            text.extend_from_slice(segment);
            match str::from_utf8(&text) {
                Ok(_) => Some(Vec::new()),
                Err(fault) if fault.error_len().is_some() => None,
                Err(fault) => Some(text.split_off(fault.valid_up_to())),
            }
        });
        self.body.write_all(segment).map_err(failure)
    }

    pub async fn print(mut self, output: &mut Output) -> Result<(), Error> {
        let is_text = self.unfinished.is_some_and(|rest| rest.is_empty());
        let field = if is_text { "body" } else { "body_base64" };
        output.write(format!("{{\"{field}\":\"").as_bytes()).await?;
        self.body.rewind().map_err(failure)?;
        let mut chunk = Vec::new();
        loop {
            let mut next = (&mut self.body).take(CHUNK_BYTES);
            if next.read_to_end(&mut chunk).map_err(failure)? == 0 {
                break;
            }
            let encoded = match is_text {
                true => take_escaped(&mut chunk),
                false => STANDARD.encode(std::mem::take(&mut chunk)),
            };
            output.write(encoded.as_bytes()).await?;
        }
        let mut rest = describe(&self.head);
        rest["length"] = self.length.into();
        rest.as_object_mut().map(|it| it.shift_remove("body"));
        let rest = rest.to_string().replacen('{', "\",", 1);
        output.write(rest.as_bytes()).await
    }
}

/// Takes the whole characters, as they stand between a JSON string's quotes.
fn take_escaped(bytes: &mut Vec<u8>) -> String {
    let text = bytes.utf8_chunks().next().map_or("", |it| it.valid());
    let quoted = serde_json::Value::from(text).to_string();
    bytes.drain(..text.len());
    quoted[1..quoted.len() - 1].to_owned()
}

fn failure(fault: io::Error) -> Error {
    let cause = format!("a long message cannot be held in a temporary file ({fault})");
    Error::new(Reason::RESOURCE_PROBLEM, cause)
        .with_remedy("Set TMPDIR to a directory with room for it, or use --raw in place of --json.")
}
