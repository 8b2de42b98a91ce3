//! Applies a rules table to a dead-letter queue.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use ferrymq_client::{Destination, Error, Id, Message, Reason, Timestamp};
use ferrymq_parsers::rules::{Action, Table};

use ferrymq_operations::letters::{Letters, Step, destination_of};

use super::{Source, report::Report};
use crate::{
    output::{self, counted},
    signals::EndSignals,
};

const MAX_TABLE_BYTES: u64 = 1 << 20;
const FAULTS_SHOWN: usize = 20;

const MAX_SENT_ON: usize = 100_000;

/// Keeps RETRYINT(0) from spinning.
const SHORTEST_RETRY: Duration = Duration::from_millis(100);

/// A message of higher priority arrives behind the cursor, and only another pass finds it. The rest
/// between passes is long enough to keep their cost small on a deep queue.
const SHORTEST_REST: Duration = Duration::from_secs(1);
const REST_PER_PASS: u32 = 20;

#[derive(clap::Args)]
#[group(id = "handler")]
pub struct Args {
    /// The rules table [default: standard input]
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Show what each message's first rule would do, change nothing, and exit
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    source: Source,
}

struct Handler {
    table: Table,
    letters: Letters,
    report: Report,
    /// The messages that were seen and are still on the queue.
    standings: HashMap<Key, Standing>,
    /// How each message that was sent on will stand if it comes back, by its key without the time.
    sent_on: HashMap<Key, Standing>,
    pass: u64,
    last_attempt: Instant,
    handled: u64,
}

/// Message ids alone need not be unique.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    message: (Id, Id, u32, u32, Timestamp),
    destination: Option<Destination>,
    dead_lettered: Option<Timestamp>,
}

struct Standing {
    /// The rule that is being tried, or the first one to consider.
    rule: usize,
    attempts: u32,
    /// `None` once it is left for good.
    due: Option<Instant>,
    seen_in_pass: u64,
}

pub async fn run(mut args: Args) -> Result<(), Error> {
    let table = read_table(args.file.as_deref())?;
    let Source { target, queue, .. } = &mut args.source;
    *queue = queue.take().or(table.control.queue.clone());
    if let Some(named) = table
        .control
        .queue_manager
        .as_ref()
        .filter(|it| **it != target.name)
    {
        output::note(format_args!(
            "{} overrides the table's INPUTQM({named}).",
            target.name
        ));
    }
    let mut signals = EndSignals::install()?;
    let (letters, report) = args.source.open(args.dry_run).await?;
    let mut handler = Handler {
        table,
        letters,
        report,
        standings: HashMap::new(),
        sent_on: HashMap::new(),
        pass: 0,
        last_attempt: Instant::now(),
        handled: 0,
    };
    // A signal may cut an attempt short, which is then backed out as a whole.
    let outcome = tokio::select! {
        outcome = handler.serve(args.dry_run) => outcome,
        _ = signals.next() => Ok(()),
    };
    handler
        .report
        .sum_up("Removed", "Would remove", handler.handled);
    outcome
}

impl Handler {
    async fn serve(&mut self, once: bool) -> Result<(), Error> {
        loop {
            let started = Instant::now();
            while let Some(message) = self.letters.next_of_pass(|_| true).await? {
                self.consider(&message).await?;
            }
            self.standings.retain(|_, it| it.seen_in_pass == self.pass);
            let retry = self.standings.values().filter_map(|it| it.due).min();
            let idle_end = self.table.control.wait.map(|wait| self.last_attempt + wait);
            let idle_end = idle_end.filter(|_| retry.is_none());
            if once || idle_end.is_some_and(|end| end <= started) {
                return Ok(());
            }
            let rested = Instant::now() + (started.elapsed() * REST_PER_PASS).max(SHORTEST_REST);
            let mut next_pass = retry.into_iter().chain(idle_end).fold(rested, Instant::min);
            while let Some(wait) = next_pass.checked_duration_since(Instant::now())
                && let Some(message) = self.letters.next_within(wait).await?
            {
                let due = self.consider(&message).await?;
                next_pass = next_pass.min(due.unwrap_or(next_pass));
            }
            self.pass += 1;
            self.letters.start_pass().await?;
        }
    }

    /// Returns when it is next to be tried, if ever.
    async fn consider(&mut self, message: &Message) -> Result<Option<Instant>, Error> {
        let it = &message.descriptor;
        let key = Key {
            message: (
                it.msg_id,
                it.group_id,
                it.msg_seq_number,
                it.offset,
                it.origin.time,
            ),
            destination: destination_of(message).cloned(),
            dead_lettered: it.dead_letter.as_ref().map(|letter| letter.origin.time),
        };
        let timeless = Key {
            dead_lettered: None,
            ..key.clone()
        };
        let known = self
            .standings
            .remove(&key)
            .or_else(|| self.sent_on.remove(&timeless));
        let mut standing = known.unwrap_or(Standing {
            rule: 0,
            attempts: 0,
            due: Some(Instant::now()),
            seen_in_pass: 0,
        });
        standing.seen_in_pass = self.pass;
        let is_due = standing.due.take_if(|due| *due <= Instant::now()).is_some();
        if is_due && self.apply_rules(message, &mut standing).await? {
            self.handled += 1;
            if self.sent_on.len() >= MAX_SENT_ON {
                self.sent_on.clear();
            }
            self.sent_on.insert(timeless, standing);
            return Ok(None);
        }
        let due = standing.due;
        self.standings.insert(key, standing);
        Ok(due)
    }

    /// Returns whether the message has left the queue. An attempt that it comes back from has failed,
    /// so `standing` counts each one.
    async fn apply_rules(
        &mut self,
        message: &Message,
        standing: &mut Standing,
    ) -> Result<bool, Error> {
        let it = &message.descriptor;
        let Some(letter) = &it.dead_letter else {
            output::note(format_args!(
                "Left {}, which has no dead-letter header.",
                it.msg_id
            ));
            return Ok(false);
        };
        while let Some(index) = self.table.next_match(standing.rule, it, letter) {
            let rule = &self.table.rules[index];
            let step = match &rule.action {
                Action::Ignore => break,
                Action::Discard => Step::Discard,
                Action::Retry => Step::Replay(letter.destination.clone()),
                Action::Forward(forward) => Step::Forward {
                    to: forward.destination(it, letter),
                    keeps_header: forward.keeps_header,
                },
            };
            let outcome = self.letters.attempt(message, &step).await?;
            self.report
                .step(message, &step, &outcome, Some(rule.line))?;
            self.last_attempt = Instant::now();
            (standing.rule, standing.attempts) = (index, standing.attempts + 1);
            let rule_is_spent = standing.attempts >= rule.attempts;
            if rule_is_spent {
                (standing.rule, standing.attempts) = (index + 1, 0);
            }
            if outcome.is_ok() || !rule_is_spent {
                let interval = self.table.control.retry_interval.max(SHORTEST_RETRY);
                standing.due = Some(
                    self.last_attempt
                        + if rule_is_spent {
                            Duration::ZERO
                        } else {
                            interval
                        },
                );
                return Ok(outcome.is_ok());
            }
        }
        Ok(false)
    }
}

fn read_table(path: Option<&Path>) -> Result<Table, Error> {
    let path = path.filter(|path| *path != Path::new("-"));
    let name = path.map_or("<stdin>".to_owned(), |it| {
        output::plain(&it.to_string_lossy())
    });
    if path.is_none() && io::stdin().is_terminal() {
        output::note("Type the rules, one to a line. End with Ctrl-D.");
    }
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(MAX_TABLE_BYTES + 1).read_to_end(&mut bytes);
    let length = match path {
        Some(path) => File::open(path).and_then(|mut file| read(&mut file)),
        None => read(&mut io::stdin()),
    };
    let length = length.map_err(|fault| {
        Error::new(
            Reason::ENVIRONMENT_ERROR,
            format!("{name} cannot be read ({fault})"),
        )
        .with_remedy("Check the file's name and permissions.")
    })?;
    if length as u64 > MAX_TABLE_BYTES {
        let cause = format!("{name} is longer than {} MiB", MAX_TABLE_BYTES >> 20);
        return Err(Error::new(Reason::PARM_SYNTAX_ERROR, cause)
            .with_remedy("Check that it is a rules table."));
    }
    Table::parse(&bytes).map_err(|faults| {
        for fault in faults.iter().take(FAULTS_SHOWN) {
            output::note(format_args!("{name}:{fault}"));
        }
        let mistakes = counted(faults.len() as u64, "mistake");
        let cause = format!("the rules table has {mistakes}, so no message was touched");
        Error::new(Reason::PARM_SYNTAX_ERROR, cause)
    })
}
