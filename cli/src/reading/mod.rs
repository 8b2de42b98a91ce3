//! What `get` and `browse` share: printing a queue's messages.

pub mod json;
mod options;
mod printer;
mod spool;

use std::{pin::pin, process::ExitCode, time::Duration};

use ferrymq_client::{Consumer, Error, Message, MessageExt, MessageFlags, Reason};
use tokio::time::timeout;

pub use self::options::Options;
use self::printer::Printer;
use crate::{
    output::{self, counted},
    signals::EndSignals,
};

/// A batch is printed and then committed, and the next waits for that. So this is the most that a
/// crash can have printed twice. A batch never ends within a group or message that is to be whole.
const BATCH_MESSAGES: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

/// The last group of a batch shares MAXUMSGS with the rest, which keep to this fraction of it.
const SHARE_OF_UNIT: usize = 40;

/// How long a write or a commit may take to finish once a signal has come.
const GRACE: Duration = Duration::from_secs(5);

const FELL_SHORT: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Get,
    Browse,
}

struct Reader {
    options: Options,
    mode: Mode,
    consumer: Consumer,
    printer: Printer,
    /// In physical messages.
    batch_size: usize,
    /// Printed, and for a get committed.
    done: u64,
    /// In the batch that is being printed and committed, the one begun included.
    in_batch: u64,
}

pub async fn run(options: Options, mode: Mode) -> Result<ExitCode, Error> {
    let connection = options.target.connect().await?;
    let batch_size = match options.complete || options.group {
        true => BATCH_MESSAGES.min(connection.max_uncommitted_messages() / SHARE_OF_UNIT),
        false => BATCH_MESSAGES,
    };
    let mut reader = Reader {
        consumer: options.consume(&connection, mode).await?,
        printer: Printer::new(options.json, !options.raw)?,
        options,
        mode,
        batch_size,
        done: 0,
        in_batch: 0,
    };
    let outcome = reader.print_all(&mut EndSignals::install()?).await;
    let outcome = outcome.map_err(|error| reader.account_for(error));
    // So that the next command finds the unprinted messages back in their places. A disconnect
    // would commit them.
    drop(timeout(GRACE, reader.consumer.close()).await);
    outcome
}

impl Reader {
    async fn print_all(&mut self, signals: &mut EndSignals) -> Result<ExitCode, Error> {
        while !self.has_enough() {
            let first = tokio::select! {
                biased;
                code = signals.next() => return Ok(code),
                next = self.consumer.next_within(self.options.wait) => next?,
            };
            let Some(first) = first else {
                break;
            };
            let mut batch = pin!(self.print_batch(first));
            tokio::select! {
                printed = &mut batch => printed?,
                code = signals.next() => {
                    timeout(GRACE, batch).await.map_err(|_| interrupted())??;
                    return Ok(code);
                }
            }
        }
        Ok(self.verdict())
    }

    async fn print_batch(&mut self, first: Message) -> Result<(), Error> {
        let (mut pieces, mut bytes, mut starts_message) = (0, 0, true);
        let mut next = Some(first);
        while let Some(piece) = next {
            if let Some(warning) = self.consumer.warning() {
                let id = piece.descriptor.msg_id;
                output::note(format_args!("ferry: warning: message {id}: {warning}"));
            }
            let ends_message = !(self.options.complete && piece.has_more_segments());
            self.in_batch += u64::from(std::mem::replace(&mut starts_message, ends_message));
            self.printer.print(&piece, ends_message).await?;
            (pieces, bytes) = (pieces + 1, bytes + piece.body.len());
            next = if ends_message && self.has_enough() {
                None
            } else if !ends_message || (self.options.group && !ends_group(&piece)) {
                Some(self.next_after(&piece).await?)
            } else if pieces < self.batch_size && bytes < BATCH_BYTES {
                self.consumer.next_buffered()
            } else {
                None
            };
        }
        self.printer.flush().await?;
        if self.mode == Mode::Get {
            self.consumer.commit().await?;
        }
        self.done += std::mem::take(&mut self.in_batch);
        Ok(())
    }

    /// All of the group or message was on the queue when its first piece came.
    async fn next_after(&mut self, piece: &Message) -> Result<Message, Error> {
        let group = piece.descriptor.group_id;
        let (reason, what) = match piece.has_more_segments() {
            true => (Reason::INCOMPLETE_MSG, "the segmented message"),
            false => (Reason::INCOMPLETE_GROUP, "the group"),
        };
        match self.consumer.next_within(Duration::ZERO).await {
            Ok(Some(next)) if next.descriptor.group_id == group => Ok(next),
            Ok(_) => Err(
                Error::new(reason, format!("{what} with group id {group} broke off")).with_remedy(
                    "Check that it has not expired, and that no other reader takes parts of it.",
                ),
            ),
            Err(error) if error.reason() == Reason::SYNCPOINT_LIMIT_REACHED => {
                let cause =
                    format!("{what} with group id {group} has too many parts to commit at once");
                Err(Error::new(error.reason(), cause)
                    .with_remedy("Raise MAXUMSGS with ALTER QMGR."))
            }
            Err(error) => Err(error),
        }
    }

    fn has_enough(&self) -> bool {
        self.options.count == Some(self.done + self.in_batch)
    }

    fn verdict(&self) -> ExitCode {
        let Some(wanted) = self.options.count.filter(|wanted| self.done < *wanted) else {
            return ExitCode::SUCCESS;
        };
        let wanted = counted(wanted, "message");
        let cause = format!("{} of {wanted} came from {}", self.done, self.options.queue);
        let error = Error::new(Reason::NO_MSG_AVAILABLE, cause)
            .with_remedy("Give them longer with --wait, or check what is matched.");
        output::note(format_args!("ferry: {error}"));
        ExitCode::from(FELL_SHORT)
    }

    /// Adds what a failure means for the messages printed so far.
    fn account_for(&self, error: Error) -> Error {
        if self.mode == Mode::Browse {
            return error;
        }
        let removed = counted(self.done, "message");
        let rest = match self.in_batch {
            0 => "nothing printed will be delivered again".to_owned(),
            count => format!("up to {count} more printed after them may be delivered again"),
        };
        let cause = format!("{}. Printed and removed: {removed}; {rest}", error.cause());
        output::with_cause(&error, cause)
    }
}

fn interrupted() -> Error {
    let cause = format!("a signal came, and the output or its commit did not finish in {GRACE:?}");
    Error::new(Reason::BACKED_OUT, cause)
        .with_remedy("Check the program that reads the output, and the queue manager.")
}

fn ends_group(piece: &Message) -> bool {
    let has = |flag| piece.descriptor.flags.intersects(flag);
    !piece.has_more_segments() && (!has(MessageFlags::IN_GROUP) || has(MessageFlags::LAST_IN_GROUP))
}
