//! What `get` and `browse` share: printing a queue's messages.

mod ledger;
mod options;
mod printer;
mod reconnect;
mod spool;

use std::{mem, pin::pin, process::ExitCode, time::Duration};

use ferrymq_client::{Connection, Consumer, Error, Id, Message, MessageExt, Reason};
use tokio::time::{Instant, timeout};

pub use self::options::Options;
use self::{ledger::Ledger, printer::Printer};
use crate::{
    output::{self, counted},
    signals::EndSignals,
};

/// A batch is printed and then committed, and the next waits for that. So this is the most that a
/// killed `get` leaves to come again. A batch never ends within a unit: see [`Ledger`].
const BATCH_MESSAGES: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

/// The last group of a batch shares MAXUMSGS with the rest, which keep to this fraction of it.
const SHARE_OF_UNIT: usize = 40;

/// How long a write or a commit may take to finish once a signal has come.
const GRACE: Duration = Duration::from_secs(5);

const FELL_SHORT: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Get { reconnect: Duration },
    Browse,
}

struct Reader {
    options: Options,
    mode: Mode,
    client_name: String,
    /// Absent only while reconnecting.
    connection: Option<Connection>,
    /// Opened when it is needed.
    consumer: Option<Consumer>,
    printer: Printer,
    ledger: Ledger,
    /// In physical messages.
    batch_size: usize,
    /// Printed, and for a get committed.
    done: u64,
    /// In the batch that is being printed and committed, the one begun included.
    in_batch: u64,
    /// Those of them that are in an unfinished unit.
    in_unit: u64,
    midway: Option<Midway>,
    /// For the next message, over all connections.
    waited: Duration,
    signalled: bool,
}

/// Where the output stands within an unfinished unit.
#[derive(Clone, Copy)]
struct Midway {
    group: Id,
    more_segments: bool,
}

pub async fn run(options: Options, mode: Mode) -> Result<ExitCode, Error> {
    let (connection, client_name, ledger) = reconnect::connect(&options.target, mode).await?;
    let batch_size = match options.complete || options.group {
        true => BATCH_MESSAGES.min(connection.max_uncommitted_messages() / SHARE_OF_UNIT),
        false => BATCH_MESSAGES,
    };
    let mut reader = Reader {
        consumer: Some(options.consume(&connection, mode, 0).await?),
        connection: Some(connection),
        printer: Printer::new(options.json, !options.raw)?,
        options,
        mode,
        client_name,
        ledger,
        batch_size,
        done: 0,
        in_batch: 0,
        in_unit: 0,
        midway: None,
        waited: Duration::ZERO,
        signalled: false,
    };
    let outcome = reader.print_all(&mut EndSignals::install()?).await;
    let outcome = outcome.map_err(|error| reader.account_for(error));
    drop(timeout(GRACE, reader.leave()).await);
    outcome
}

impl Mode {
    fn reconnect_time(self) -> Duration {
        match self {
            Self::Get { reconnect } => reconnect,
            Self::Browse => Duration::ZERO,
        }
    }
}

impl Reader {
    async fn print_all(&mut self, signals: &mut EndSignals) -> Result<ExitCode, Error> {
        loop {
            let lost = match self.print_while_connected(signals).await {
                Err(error) if !self.signalled && self.should_reconnect(&error) => error,
                outcome => return outcome,
            };
            tokio::select! {
                reconnected = self.reconnect(&lost) => reconnected?,
                code = signals.next() => return if self.in_batch == 0 { Ok(code) } else { Err(lost) },
            }
        }
    }

    async fn print_while_connected(&mut self, signals: &mut EndSignals) -> Result<ExitCode, Error> {
        while self.midway.is_some() || !self.has_enough() {
            let resumes = self.midway.is_some();
            let first = match self.midway {
                Some(_) => None,
                None => tokio::select! {
                    biased;
                    code = signals.next() => return Ok(code),
                    next = self.wait_for_next() => next?,
                },
            };
            if first.is_none() && !resumes {
                break;
            }
            let (printed, signal) = {
                let mut batch = pin!(self.print_batch(first));
                tokio::select! {
                    printed = &mut batch => (printed, None),
                    code = signals.next() => {
                        let printed = timeout(GRACE, batch).await;
                        (printed.unwrap_or_else(|_| Err(interrupted())), Some(code))
                    }
                }
            };
            self.signalled = signal.is_some();
            printed?;
            if let Some(code) = signal {
                return Ok(code);
            }
            // That consumer matches only the unit that it resumed.
            if let Some(consumer) = self.consumer.take_if(|_| resumes) {
                consumer.close().await?;
            }
        }
        Ok(self.verdict())
    }

    async fn wait_for_next(&mut self) -> Result<Option<Message>, Error> {
        if self.consumer.is_none() {
            let connection = self.connection.as_ref().expect("it is connected");
            let consumer = self.options.consume(connection, self.mode, self.done);
            self.consumer = Some(consumer.await?);
        }
        let (started, wait) = (
            Instant::now(),
            self.options.wait.saturating_sub(self.waited),
        );
        let next = self.consumer().next_within(wait).await;
        self.waited = match next {
            Ok(_) => Duration::ZERO,
            Err(_) => self.waited + started.elapsed(),
        };
        next
    }

    /// With no `first`, it goes on with the unfinished unit.
    async fn print_batch(&mut self, first: Option<Message>) -> Result<(), Error> {
        let (mut pieces, mut bytes, mut next) = (0, 0, first);
        loop {
            let piece = match (next.take(), self.midway) {
                (Some(piece), _) => piece,
                (None, Some(midway)) => self.next_in_unit(midway).await?,
                (None, None) => break,
            };
            self.print_piece(&piece).await?;
            (pieces, bytes) = (pieces + 1, bytes + piece.body.len());
            let has_room = pieces < self.batch_size && bytes < BATCH_BYTES;
            if self.midway.is_none() && has_room && !self.has_enough() {
                next = self.consumer().next_buffered();
            }
        }
        self.printer.flush().await?;
        if self.mode != Mode::Browse {
            let connection = self.connection.as_ref().expect("it is connected");
            self.ledger.commit(connection).await?;
        }
        self.done += mem::take(&mut self.in_batch);
        Ok(())
    }

    async fn print_piece(&mut self, piece: &Message) -> Result<(), Error> {
        if let Some(warning) = self.consumer().warning() {
            let id = piece.descriptor.msg_id;
            output::note(format_args!("ferry: warning: message {id}: {warning}"));
        }
        let (complete, more_segments) = (self.options.complete, piece.has_more_segments());
        if !(complete && self.midway.is_some_and(|it| it.more_segments)) {
            self.in_batch += 1;
            self.in_unit += 1;
        }
        let ends_message = !(complete && more_segments);
        self.printer.print(piece, ends_message).await?;
        let ends_unit =
            ends_message && (!self.options.group || ends_group(piece) || self.has_enough());
        self.ledger.record(piece, ends_unit);
        self.midway = (!ends_unit).then_some(Midway {
            group: piece.descriptor.group_id,
            more_segments,
        });
        if ends_unit {
            self.in_unit = 0;
        }
        Ok(())
    }

    /// All of the group or message was on the queue when its first piece came.
    async fn next_in_unit(&mut self, midway: Midway) -> Result<Message, Error> {
        match self.consumer().next_within(Duration::ZERO).await {
            Ok(Some(next)) if next.descriptor.group_id == midway.group => Ok(next),
            Ok(_) => Err(broke_off(midway)),
            Err(error) if error.reason() == Reason::SYNCPOINT_LIMIT_REACHED => {
                let cause = format!("{} has too many parts to commit at once", midway.name());
                Err(Error::new(error.reason(), cause)
                    .with_remedy("Raise MAXUMSGS with ALTER QMGR."))
            }
            Err(error) => Err(error),
        }
    }

    fn consumer(&mut self) -> &mut Consumer {
        self.consumer.as_mut().expect("a piece has come from it")
    }

    async fn leave(self) -> Result<(), Error> {
        // This puts the unprinted messages back in their places. A disconnect would commit them.
        if let Some(consumer) = self.consumer {
            consumer.close().await?;
        }
        match self.connection {
            Some(connection) if self.ledger.is_numbered() => {
                connection.disconnect_and_forget().await
            }
            _ => Ok(()),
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
        error.with_cause(cause)
    }
}

impl Midway {
    fn name(self) -> String {
        match self.more_segments {
            true => format!("the segmented message with group id {}", self.group),
            false => format!("the group with group id {}", self.group),
        }
    }
}

fn broke_off(midway: Midway) -> Error {
    let reason = match midway.more_segments {
        true => Reason::INCOMPLETE_MSG,
        false => Reason::INCOMPLETE_GROUP,
    };
    Error::new(reason, format!("{} broke off", midway.name()))
        .with_remedy("Check that it has not expired, and that no other reader takes parts of it.")
}

fn interrupted() -> Error {
    let cause = format!("a signal came, and the output or its commit did not finish in {GRACE:?}");
    Error::new(Reason::BACKED_OUT, cause)
        .with_remedy("Check the program that reads the output, and the queue manager.")
}

fn ends_group(piece: &Message) -> bool {
    piece.descriptor.flags.ends_group()
}
