//! Puts a file as one logical message. It is left uncommitted.

use std::{collections::VecDeque, io, path::Path};

use ferrymq_client::{Error, Message, Reason};
use ferrymq_proto::MAX_BODY_BYTES;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::destinations::Destinations;
use crate::progress;

/// The limit may be far more than the file holds, so no more than this is set aside for it.
const FIRST_READ_BYTES: usize = 1 << 20;
const SEGMENTS_IN_FLIGHT: usize = 16;
const MAX_LOGICAL_BYTES: u64 = 999_999_999;

pub struct File<'a> {
    path: &'a Path,
    source: Box<dyn AsyncRead + Unpin>,
    /// Unknown for a pipe.
    length: Option<u64>,
}

impl<'a> File<'a> {
    pub async fn open(path: &'a Path) -> Result<Self, Error> {
        if path == Path::new("-") {
            let (source, length) = (Box::new(tokio::io::stdin()), None);
            return Ok(Self {
                path,
                source,
                length,
            });
        }
        let file = tokio::fs::File::open(path).await;
        let file = file.map_err(|fault| unreadable(path, &fault))?;
        let metadata = file.metadata().await.ok().filter(|it| it.is_file());
        Ok(Self {
            path,
            source: Box::new(file),
            length: metadata.map(|it| it.len()),
        })
    }

    pub async fn put_whole(
        mut self,
        to: &Destinations<'_>,
        mut message: Message,
    ) -> Result<(), Error> {
        message.body = self.read(MAX_BODY_BYTES + 1).await?.into();
        if message.body.len() > MAX_BODY_BYTES {
            return Err(super::too_long(&format!("{:?}", self.path), MAX_BODY_BYTES));
        }
        to.send(message, true).await?.outcome().await
    }

    pub async fn put_segments(
        mut self,
        to: &Destinations<'_>,
        mut template: Message,
    ) -> Result<(), Error> {
        self.check_length(self.length.unwrap_or(0))?;
        let bar = progress::bar("Putting", self.length);
        let size = ferrymq_client::segment_bytes(to.max_message_length());
        let mut in_flight = VecDeque::new();
        let mut body = self.read(size).await?;
        let mut total = 0;
        loop {
            // Only reading on tells whether a full segment is the last.
            let following = if body.len() == size {
                self.read(size).await?
            } else {
                Vec::new()
            };
            let (last, length) = (following.is_empty(), body.len() as u64);
            total += length;
            self.check_length(total)?;
            let mut segment = template.clone();
            template.descriptor.properties.clear();
            let flag = ferrymq_client::segment_flags(total == length, last);
            segment.descriptor.flags = segment.descriptor.flags | flag;
            segment.body = std::mem::replace(&mut body, following).into();
            in_flight.push_back((to.send(segment, true).await?, length));
            while (last || in_flight.len() > SEGMENTS_IN_FLIGHT)
                && let Some((receipt, length)) = in_flight.pop_front()
            {
                receipt.outcome().await?;
                bar.inc(length);
            }
            if last {
                return Ok(());
            }
        }
    }

    /// It is short only at the end of the file.
    async fn read(&mut self, limit: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(limit.min(FIRST_READ_BYTES));
        let read = (&mut self.source)
            .take(limit as u64)
            .read_to_end(&mut bytes)
            .await;
        read.map_err(|fault| unreadable(self.path, &fault))?;
        Ok(bytes)
    }

    fn check_length(&self, length: u64) -> Result<(), Error> {
        if length <= MAX_LOGICAL_BYTES {
            return Ok(());
        }
        let cause = format!(
            "{:?} is over the limit of {MAX_LOGICAL_BYTES} bytes",
            self.path
        );
        Err(Error::new(Reason::DATA_LENGTH_ERROR, cause)
            .with_remedy("Split it into several files."))
    }
}

fn unreadable(path: &Path, fault: &io::Error) -> Error {
    Error::new(
        Reason::ENVIRONMENT_ERROR,
        format!("{path:?} cannot be read ({fault})"),
    )
    .with_remedy("Check the file's name and permissions.")
}
