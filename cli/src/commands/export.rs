use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use ferrymq_proto::{Error, QueueName, Reason};
use serde::Serialize;

use crate::{
    archive::{End, FORMAT, Head, Record},
    new_file::NewFile,
    output::{self, MessageSink, counted},
    signals::EndSignals,
    target::Target,
};

const SPARE_MESSAGES: u64 = 10_000;
const WRITE_BYTES: usize = 256 << 10;

const EXAMPLES: &str = "\
It removes nothing, and leaves out messages that are uncommitted, held by a consumer or in doubt.

Examples:
  ferry export QM1 ORDERS --file orders.jsonl
  ferry export QM1 ORDERS | ferry import QM2 ORDERS";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The local queue
    queue: QueueName,
    /// Write to this new file, and sync it [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
}

enum Sink {
    File(NewFile),
    Output(MessageSink, String),
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let mut signals = EndSignals::install()?;
    // Dropping the work removes an unfinished file.
    tokio::select! {
        outcome = export(&args) => outcome.map(|()| ExitCode::SUCCESS),
        code = signals.next() => Ok(code),
    }
}

async fn export(
    Args {
        target,
        queue,
        file,
    }: &Args,
) -> Result<(), Error> {
    let mut sink = match file.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => Sink::File(NewFile::begin(path)?),
        None => Sink::Output(MessageSink::stdout()?, String::new()),
    };
    let connection = target.connect().await?;
    let depth = connection.open(queue).for_inquire().await?.depth().await?;
    // The limit ends it, if producers keep ahead.
    let limit = 2 * depth + SPARE_MESSAGES;
    let mut browser = connection.consume(queue).browse().limit(limit).await?;
    let head = Head {
        ferrymq_export: FORMAT,
        id: hex::encode(rand::random::<[u8; 16]>()),
        qmgr: target.name.to_string(),
        queue: queue.to_string(),
        time: jiff::Timestamp::now().to_string(),
    };
    sink.write(&head).await?;
    let mut count = 0;
    while let Some(message) = browser.next_within(Duration::ZERO).await? {
        for record in Record::each_of(&message) {
            sink.write(&record).await?;
        }
        count += 1;
    }
    if count == limit {
        let cause = format!(
            "messages came faster than they were exported, so the end of {queue} was not reached"
        );
        return Err(Error::new(Reason::OBJECT_IN_USE, cause)
            .with_remedy("Stop its producers, and export again."));
    }
    sink.write(&End {
        end_of_export: true,
    })
    .await?;
    match sink {
        Sink::File(file) => file.finish()?,
        Sink::Output(mut output, rest) => output.write(rest.as_bytes()).await?,
    }
    output::note(format_args!(
        "Exported {} from {queue}.",
        counted(count, "message")
    ));
    if count < depth {
        let missed = counted(depth - count, "message");
        output::note(format_args!(
            "Its depth also counted {missed} that had expired, or that others held or took."
        ));
    }
    Ok(())
}

impl Sink {
    async fn write(&mut self, value: &impl Serialize) -> Result<(), Error> {
        let line = serde_json::to_string(value).expect("its keys are all text");
        match self {
            Self::File(file) => file.write_line(line),
            Self::Output(output, waiting) => {
                waiting.extend([&line, "\n"]);
                if waiting.len() >= WRITE_BYTES {
                    output.write(std::mem::take(waiting).as_bytes()).await?;
                }
                Ok(())
            }
        }
    }
}
