//! What `get` and `browse` share: printing a queue's messages.

mod json;

use std::{pin::pin, process::ExitCode, time::Duration};

use ferrymq_client::{Connection, Consumer, Error, Id, Message, QueueName, Reason};
use tokio::time::timeout;

use crate::{
    output::{self, MessageSink, counted},
    seconds,
    signals::EndSignals,
    target::Target,
};

/// A batch is printed and then committed, and the next waits for that. So this is the most that a
/// crash can have printed twice.
const BATCH_MESSAGES: u64 = 256;
const BATCH_BYTES: usize = 1 << 20;

/// How long a write or a commit may take to finish once a signal has come.
const GRACE: Duration = Duration::from_secs(5);

const FELL_SHORT: u8 = 2;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// The local queue
    queue: QueueName,
    /// Stop after N messages; exit 2 if fewer came
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Wait this long for each next message
    #[arg(long, value_name = "SECONDS", value_parser = seconds::parse, default_value = "0")]
    wait: Duration,
    /// Print no newline after a body
    #[arg(long, conflicts_with = "json")]
    raw: bool,
    /// Print one JSON object a line, with the descriptor
    #[arg(long)]
    json: bool,
    /// Only messages with this correlation id
    #[arg(long, value_name = "HEX")]
    correl_id: Option<Id>,
    /// Only messages with this message id
    #[arg(long, value_name = "HEX")]
    msg_id: Option<Id>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Get,
    Browse,
}

struct Reader {
    options: Options,
    mode: Mode,
    consumer: Consumer,
    sink: MessageSink,
    buffer: Vec<u8>,
    /// Printed, and for a get committed.
    done: u64,
    /// In the batch that is being printed and committed.
    in_batch: u64,
}

pub async fn run(options: Options, mode: Mode) -> Result<ExitCode, Error> {
    let connection = options.target.connect().await?;
    let mut reader = Reader {
        consumer: options.consume(&connection, mode).await?,
        options,
        mode,
        sink: MessageSink::stdout()?,
        buffer: Vec::new(),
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

impl Options {
    async fn consume(&self, connection: &Connection, mode: Mode) -> Result<Consumer, Error> {
        let consume = connection
            .consume(&self.queue)
            .limit(self.count.unwrap_or(u64::MAX))
            .msg_id(self.msg_id.unwrap_or(Id::NONE))
            .correl_id(self.correl_id.unwrap_or(Id::NONE));
        match mode {
            Mode::Get => consume.await,
            Mode::Browse => consume.browse().await,
        }
    }
}

impl Reader {
    async fn print_all(&mut self, signals: &mut EndSignals) -> Result<ExitCode, Error> {
        loop {
            let first = tokio::select! {
                biased;
                code = signals.next() => return Ok(code),
                next = self.consumer.next_within(self.options.wait) => next?,
            };
            let Some(first) = first else {
                return Ok(self.verdict());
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
    }

    async fn print_batch(&mut self, first: Message) -> Result<(), Error> {
        self.buffer.clear();
        let mut next = Some(first);
        while let Some(message) = next.take() {
            self.append(&message);
            if self.in_batch < BATCH_MESSAGES && self.buffer.len() < BATCH_BYTES {
                next = self.consumer.next_buffered();
            }
        }
        self.sink.write(&self.buffer).await?;
        if self.mode == Mode::Get {
            self.consumer.commit().await?;
        }
        self.done += std::mem::take(&mut self.in_batch);
        Ok(())
    }

    fn append(&mut self, message: &Message) {
        self.in_batch += 1;
        if self.options.json {
            let object = json::describe(message).to_string();
            self.buffer.extend_from_slice(object.as_bytes());
        } else {
            self.buffer.extend_from_slice(&message.body);
        }
        if !self.options.raw {
            self.buffer.push(b'\n');
        }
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
