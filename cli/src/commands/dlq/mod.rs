mod filter;
mod handler;
mod report;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use clap::ArgGroup;
use ferrymq_client::{Destination, Error, QueueName, Timestamp};
use ferrymq_operations::{
    letters::{Letters, Step, destination_of},
    message::describe,
};

use self::{filter::Filter, report::Report};
use crate::{
    output::{self, age, counted},
    target::Target,
};

const EXAMPLES: &str = "\
Examples:
  ferry dlq list QM1
  ferry dlq replay QM1 --reason Q_FULL --dry-run
  ferry dlq replay QM1 --dest ORDRES --to ORDERS
  ferry dlq discard QM1 --reason 2085
  ferry dlq run QM1 -f site.rules";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Show each dead letter's reason and destination
    List {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        source: Source,
    },
    /// Put dead letters where they were going, in order
    Replay {
        /// Put them here instead
        #[arg(long, value_name = "DEST")]
        to: Option<Destination>,
        /// Show what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        source: Source,
    },
    /// Delete dead letters for good
    #[command(group = ArgGroup::new("which").required(true).multiple(true).args(["all", "reason", "dest", "msg_id"]))]
    Discard {
        /// Every message on the queue
        #[arg(long, conflicts_with = "Filter")]
        all: bool,
        /// Do not ask first, even on a terminal
        #[arg(long, short)]
        yes: bool,
        /// Show what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        source: Source,
    },
    /// Handle dead letters by a runmqdlq rules table
    Run(handler::Args),
}

#[derive(clap::Args)]
struct Source {
    #[command(flatten)]
    target: Target,
    /// The dead-letter queue [default: the queue manager's DEADQ]
    queue: Option<QueueName>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Source {
    async fn open(&self, read_only: bool) -> Result<(Letters, Report), Error> {
        let letters =
            Letters::open(self.target.connect().await?, self.queue.as_ref(), read_only).await?;
        let report = Report {
            queue: letters.name().clone(),
            json: self.json,
            read_only,
        };
        Ok((letters, report))
    }
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    match args.verb {
        Verb::List { filter, source } => list(&source, &filter).await?,
        Verb::Replay {
            to,
            dry_run,
            filter,
            source,
        } => {
            replay(source.open(dry_run).await?, &filter, to).await?;
        }
        Verb::Discard {
            all: _,
            yes,
            dry_run,
            filter,
            source,
        } => {
            let asks = !yes && !dry_run && io::stdin().is_terminal();
            return discard(source.open(dry_run).await?, &filter, asks).await;
        }
        Verb::Run(args) => handler::run(args).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(source: &Source, filter: &Filter) -> Result<(), Error> {
    // Fixed widths, so that a deep queue is printed as it is read.
    let row = |[id, age, bytes, reason, destination]: [&str; 5]| {
        output::print(format_args!(
            "{id:48}  {age:>6}  {bytes:>9}  {reason:30}  {destination}"
        ))
    };
    let (mut letters, _) = source.open(true).await?;
    let mut listed = 0;
    while let Some(message) = letters.next_of_pass(|it| filter.admits(it)).await? {
        listed += 1;
        if source.json {
            output::print(describe(&message))?;
            continue;
        }
        if listed == 1 {
            row(["MSG ID", "AGE", "BYTES", "REASON", "DESTINATION"])?;
        }
        let letter = message.descriptor.dead_letter.as_deref();
        let waited = letter.map(|it| Timestamp::now().since(it.origin.time).as_millis() as u64);
        row([
            &message.descriptor.msg_id.to_string(),
            &age(waited),
            &message.body.len().to_string(),
            &letter.map_or("(no dead-letter header)".to_owned(), |it| {
                it.reason.to_string()
            }),
            &destination_of(&message).map_or("-".to_owned(), Destination::to_string),
        ])?;
    }
    if listed == 0 && !source.json {
        output::note(format_args!(
            "No dead letters were found on {}.",
            letters.name()
        ));
    }
    Ok(())
}

async fn replay(
    (mut letters, report): (Letters, Report),
    filter: &Filter,
    to: Option<Destination>,
) -> Result<(), Error> {
    let replaying = letters.replay(
        |it| filter.admits(it),
        to.as_ref(),
        |message, step, outcome| report.step(message, step, outcome, None),
    );
    let replayed = replaying.await?;
    report.sum_up("Replayed", "Would replay", replayed.count);
    replayed.failure.map_or(Ok(()), Err)
}

async fn discard(
    (mut letters, report): (Letters, Report),
    filter: &Filter,
    asks: bool,
) -> Result<ExitCode, Error> {
    let mut allowed = u64::MAX;
    if asks {
        allowed = 0;
        while letters
            .next_of_pass(|it| filter.admits(it))
            .await?
            .is_some()
        {
            allowed += 1;
        }
        letters.release().await?;
        let (messages, name) = (counted(allowed, "message"), letters.name());
        if allowed > 0 && !output::confirm(format!("Discard {messages} from {name} for good?")) {
            output::note("Nothing was discarded.");
            return Ok(ExitCode::FAILURE);
        }
        letters.start_pass().await?;
    }
    let mut discarded = 0;
    while discarded < allowed
        && let Some(message) = letters.next_of_pass(|it| filter.admits(it)).await?
    {
        let outcome = letters.attempt(&message, &Step::Discard).await?;
        report.step(&message, &Step::Discard, &outcome, None)?;
        discarded += u64::from(outcome.is_ok());
    }
    report.sum_up("Discarded", "Would discard", discarded);
    Ok(ExitCode::SUCCESS)
}
