//! Puts lines without waiting for each, and keeps count of what is known to be durable.

use std::{cell::Cell, pin::pin, process::ExitCode, time::Duration};

use bytes::Bytes;
use ferrymq_client::{CommitReceipt, Connection, Error, Message, MessageFlags, Reason};
use tokio::{
    io::AsyncRead,
    sync::{Notify, Semaphore, SemaphorePermit, mpsc, oneshot},
    time::timeout,
};

use super::{
    destinations::{Destinations, Receipt},
    echo::Echo,
    is_in_doubt,
    lines::Lines,
};
use crate::{
    output::{MessageSink, counted},
    signals::EndSignals,
};

/// Bounds the lines that are sent and not yet accounted for, should the echo's reader be slow.
const PIPELINE_BYTES: usize = 8 << 20;
const BYTES_PER_RECEIPT: usize = 256;

/// How long the lines already sent have to be answered once a signal has come.
const GRACE: Duration = Duration::from_secs(15);

pub struct Pipeline<'a> {
    pub connection: &'a Connection,
    pub to: &'a Destinations<'a>,
    pub template: Message,
    pub batch: Option<u64>,
    pub echo: bool,
    pub group: bool,
}

pub enum Ended {
    /// With this many lines, all put.
    Input(u64),
    /// With the exit code, and what to say of the lines.
    Signal(ExitCode, String),
}

enum Sent<'a> {
    Line(Receipt<'a>, Option<Bytes>, SemaphorePermit<'a>),
    /// Is answered if every line before it was accepted.
    Check(oneshot::Sender<()>),
    Commit(CommitReceipt),
}

/// Counts of lines, from the start of the input.
#[derive(Default)]
struct Progress {
    sent: Cell<u64>,
    /// Sent, and in a batch followed by their commit. No later line can have been put.
    released: Cell<u64>,
    accepted: Cell<u64>,
    durable: Cell<u64>,
    /// The last line of a group is among those sent.
    ended_group: Cell<bool>,
}

enum Failure {
    /// The line after the last one sent could not be read or sent.
    Input(Error),
    Put(Error),
    Commit(Error),
    Echo(Error),
    /// A signal came, and the wait for the replies was given up.
    Abandoned,
}

impl Pipeline<'_> {
    pub async fn run(
        &self,
        lines: Lines<impl AsyncRead + Unpin>,
        sink: MessageSink,
    ) -> Result<Ended, Error> {
        let mut signals = EndSignals::install()?;
        let progress = Progress::default();
        let room = Semaphore::new(PIPELINE_BYTES);
        let (sent, receipts) = mpsc::unbounded_channel();
        let echo_failed = Notify::new();
        let (outcome, signal) = {
            let echo = Echo::new(sink, &echo_failed);
            let mut confirming = pin!(self.confirm(receipts, echo, &progress));
            let working = async {
                tokio::select! {
                    biased;
                    () = echo_failed.notified() => confirming.as_mut().await,
                    // What was sent before the input failed still counts, and may have failed first.
                    sent = self.send(lines, sent, &room, &progress) => confirming.as_mut().await.and(sent),
                    confirmed = &mut confirming => confirmed,
                }
            };
            let interrupted = tokio::select! {
                biased;
                code = signals.next() => Err(code),
                outcome = working => Ok(outcome),
            };
            match interrupted {
                Ok(outcome) => (outcome, None),
                Err(code) => tokio::select! {
                    Ok(outcome) = timeout(GRACE, confirming) => (outcome, Some(code)),
                    _ = timeout(GRACE, signals.next()) => (Err(Failure::Abandoned), Some(code)),
                },
            }
        };
        let durable = progress.durable.get();
        match (outcome, signal) {
            (Ok(()), None) => Ok(Ended::Input(durable)),
            (Ok(()), Some(code)) => {
                let is_whole = progress.ended_group.get() && durable == progress.sent.get();
                let account = self.account(durable, "no other line was put", !is_whole);
                Ok(Ended::Signal(code, account))
            }
            (Err(failure), _) => Err(self.explain(failure, &progress).await),
        }
    }

    async fn send<'a>(
        &'a self,
        mut lines: Lines<impl AsyncRead + Unpin>,
        sent: mpsc::UnboundedSender<Sent<'a>>,
        room: &'a Semaphore,
        progress: &Progress,
    ) -> Result<(), Failure> {
        // The receiver outlives this future, so no send fails.
        let commit = async || {
            if self.to.is_list() {
                let (check, all_accepted) = oneshot::channel();
                drop(sent.send(Sent::Check(check)));
                if all_accepted.await.is_err() {
                    // The line's own failure is about to end the command.
                    std::future::pending::<()>().await;
                }
            }
            drop(sent.send(Sent::Commit(self.connection.commit())));
            progress.released.set(progress.sent.get());
        };
        let mut ahead = None;
        loop {
            let next = match ahead.take() {
                Some(next) => next,
                None => lines.next().await,
            };
            let Some(line) = next.map_err(Failure::Input)? else {
                break;
            };
            if self.group {
                ahead = Some(lines.next().await);
            }
            let bytes = (line.len() + BYTES_PER_RECEIPT).min(PIPELINE_BYTES);
            let Ok(permit) = room.acquire_many(bytes as u32).await else {
                unreachable!("the semaphore is never closed");
            };
            let echo = self.echo.then(|| line.clone());
            let mut message = self.template.clone();
            message.body = line;
            if matches!(ahead, Some(Ok(None))) {
                message.descriptor.flags = message.descriptor.flags | MessageFlags::LAST_IN_GROUP;
            }
            let receipt = self.to.send(message, self.batch.is_some()).await;
            let receipt = receipt.map_err(Failure::Input)?;
            drop(sent.send(Sent::Line(receipt, echo, permit)));
            progress.sent.update(|count| count + 1);
            progress.ended_group.set(matches!(ahead, Some(Ok(None))));
            match self.batch {
                None => progress.released.set(progress.sent.get()),
                Some(size) if progress.sent.get().is_multiple_of(size) => commit().await,
                Some(_) => {}
            }
        }
        if progress.released < progress.sent {
            commit().await;
        }
        Ok(())
    }

    async fn confirm(
        &self,
        mut receipts: mpsc::UnboundedReceiver<Sent<'_>>,
        mut echo: Echo<'_>,
        progress: &Progress,
    ) -> Result<(), Failure> {
        let confirmed = async {
            while let Some(sent) = echo.flush_unless_ready(receipts.recv()).await {
                match sent {
                    Sent::Line(receipt, line, _permit) => {
                        let outcome = echo.flush_unless_ready(receipt.outcome()).await;
                        outcome.map_err(Failure::Put)?;
                        progress.accepted.update(|count| count + 1);
                        echo.hold(line);
                        if self.batch.is_some() {
                            continue;
                        }
                    }
                    Sent::Check(check) => {
                        check.send(()).unwrap_or_default();
                        continue;
                    }
                    Sent::Commit(receipt) => {
                        let outcome = echo.flush_unless_ready(receipt).await;
                        outcome.map_err(Failure::Commit)?;
                    }
                }
                progress.durable.set(progress.accepted.get());
                echo.release().await;
            }
            Ok(())
        };
        let confirmed = confirmed.await;
        confirmed.and(echo.finish().await.map_err(Failure::Echo))
    }

    async fn explain(&self, failure: Failure, progress: &Progress) -> Error {
        let durable = progress.durable.get();
        let accepted = progress.accepted.get();
        let (error, failed, in_doubt) = match failure {
            Failure::Input(error) => {
                let line = progress.sent.get() + 1;
                (error, Some(span(line, line)), false)
            }
            Failure::Put(error) => {
                let in_doubt = is_in_doubt(self.connection, &error).await;
                (error, Some(span(accepted + 1, accepted + 1)), in_doubt)
            }
            Failure::Commit(error) => {
                let in_doubt = is_in_doubt(self.connection, &error).await;
                let batch = format!("the commit of {}", span(durable + 1, accepted));
                (error, Some(batch), in_doubt)
            }
            Failure::Echo(error) => (error, None, false),
            Failure::Abandoned => {
                let cause = "a signal came, and the wait for the lines already sent was given up";
                let error = Error::new(Reason::OUTCOME_UNKNOWN, cause)
                    .with_remedy("Check the queue before putting those lines again.");
                (error, None, true)
            }
        };
        let released = progress.released.get();
        let broke_off = failed.is_some() && !in_doubt;
        let rest = match failed {
            _ if in_doubt && released > durable => format!(
                "the outcome of {} is unknown, and no later line was put",
                span(durable + 1, released)
            ),
            Some(failed) => format!("{failed} failed, and no other line was put"),
            None => "no other line was put".to_owned(),
        };
        let account = self.account(durable, &rest, broke_off);
        error.with_cause(format!("{}. {account}", error.cause()))
    }

    fn account(&self, durable: u64, rest: &str, broke_off: bool) -> String {
        let group = match self.group && durable > 0 && broke_off {
            true => ", so the group is left incomplete",
            false => "",
        };
        let put = counted(durable, "line");
        let verb = if durable == 1 { "was" } else { "were" };
        format!("{put} {verb} put; {rest}{group}")
    }
}

fn span(first: u64, last: u64) -> String {
    match first == last {
        true => format!("line {first}"),
        false => format!("lines {first} to {last}"),
    }
}
