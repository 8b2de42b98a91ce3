//! Turns messages, and the segments of one, into output.

use std::io::{self, IsTerminal};

use ferrymq_client::{Error, Message};
use ferrymq_operations::message::describe;
use indicatif::ProgressBar;

use super::spool::Spool;
use crate::{output::MessageSink, progress};

const WRITE_BYTES: usize = 1 << 20;

pub struct Printer {
    output: Output,
    json: bool,
    newline: bool,
    /// These two last from a message's first segment to its last.
    spool: Option<Spool>,
    bar: Option<ProgressBar>,
}

/// Gathers small writes.
pub struct Output {
    sink: MessageSink,
    buffer: Vec<u8>,
}

impl Printer {
    pub fn new(json: bool, newline: bool) -> Result<Self, Error> {
        let output = Output {
            sink: MessageSink::stdout()?,
            buffer: Vec::new(),
        };
        Ok(Self {
            output,
            json,
            newline,
            spool: None,
            bar: None,
        })
    }

    /// Unless it is the `last`, the next piece goes on with the same message.
    pub async fn print(&mut self, piece: &Message, last: bool) -> Result<(), Error> {
        if last {
            self.bar = None;
        } else if !io::stdout().is_terminal() {
            let bar = self
                .bar
                .get_or_insert_with(|| progress::bar("Getting", None));
            bar.inc(piece.body.len() as u64);
        }
        if !self.json {
            self.output.write(&piece.body).await?;
        } else if last && self.spool.is_none() {
            let object = describe(piece).to_string();
            self.output.write(object.as_bytes()).await?;
        } else {
            let spool = self
                .spool
                .get_or_insert_with(|| Spool::new(&piece.descriptor));
            spool.append(&piece.body)?;
        }
        if let Some(spool) = self.spool.take_if(|_| last) {
            spool.print(&mut self.output).await?;
        }
        if last && self.newline {
            self.output.write(b"\n").await?;
        }
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<(), Error> {
        self.output.flush().await
    }
}

impl Output {
    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.buffer.len() + bytes.len() < WRITE_BYTES {
            self.buffer.extend_from_slice(bytes);
            return Ok(());
        }
        self.flush().await?;
        self.sink.write(bytes).await
    }

    async fn flush(&mut self) -> Result<(), Error> {
        self.sink.write(&self.buffer).await?;
        self.buffer.clear();
        Ok(())
    }
}
