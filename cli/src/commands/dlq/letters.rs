//! Walks a dead-letter queue, and moves or removes the message in hand.

use std::time::Duration;

use ferrymq_client::{Connection, Context, Destination, Error, Message, Queue, QueueName, Reason};
use serde_json::json;

use super::{Source, destination_of, filter::Filter};
use crate::output::{self, counted};

pub struct Letters {
    connection: Connection,
    queue: Queue,
    read_only: bool,
    json: bool,
    at_start: bool,
    /// A pass covers no more than the queue held at its start, so it ends though letters come back.
    left_in_pass: u64,
    /// The last destination that was found not to be this very queue.
    elsewhere: Option<Destination>,
}

/// A destination is `None` if the message does not have the one that was called for.
pub enum Step {
    Discard,
    Replay(Option<Destination>),
    Forward {
        to: Option<Destination>,
        keeps_header: bool,
    },
}

/// An error here is a refusal: the message is where it was, and the connection carries on.
pub type Outcome = Result<(), Error>;

impl Letters {
    /// Starts a pass. If it is `read_only`, every attempt succeeds and does nothing.
    pub async fn open(source: &Source, read_only: bool) -> Result<Self, Error> {
        let connection = source.target.connect().await?;
        let Some(name) = source.queue.as_ref().or(connection.dead_letter_queue()) else {
            let cause = format!("queue manager {} has no DEADQ", source.target.name);
            return Err(Error::new(Reason::UNKNOWN_OBJECT_NAME, cause).with_remedy(
                "Name the queue after the queue manager, or set one with ALTER QMGR.",
            ));
        };
        let open = connection.open(name).for_browse().for_inquire();
        let queue = if read_only {
            open.await?
        } else {
            open.for_shared_input().await?
        };
        let mut letters = Self {
            connection,
            queue,
            read_only,
            json: source.json,
            at_start: true,
            left_in_pass: 0,
            elsewhere: None,
        };
        letters.start_pass().await?;
        Ok(letters)
    }

    pub fn name(&self) -> &QueueName {
        &self.queue.resolved().queue
    }

    pub async fn start_pass(&mut self) -> Result<(), Error> {
        self.left_in_pass = self.queue.depth().await?;
        (self.at_start, self.elsewhere) = (true, None);
        Ok(())
    }

    pub async fn next_of_pass(&mut self, filter: &Filter) -> Result<Option<Message>, Error> {
        while self.left_in_pass > 0 {
            self.left_in_pass -= 1;
            let next = self.next_within(Duration::ZERO).await?;
            if next.as_ref().is_none_or(|message| filter.admits(message)) {
                return Ok(next);
            }
        }
        Ok(None)
    }

    /// Takes the next message in hand, which hides it from other handlers until the next call.
    pub async fn next_within(&mut self, wait: Duration) -> Result<Option<Message>, Error> {
        let browse = match std::mem::take(&mut self.at_start) {
            true => self.queue.browse_first(),
            false => self.queue.browse_next(),
        };
        let browse = browse.wait(wait).fail_if_quiescing(true);
        if self.read_only {
            browse.await
        } else {
            browse.lock().await
        }
    }

    pub async fn release(&self) -> Result<(), Error> {
        self.queue.unlock().await.map(drop)
    }

    /// The put comes before the removal, so that a refusal does not raise the backout count.
    pub async fn attempt(&mut self, message: &Message, step: &Step) -> Result<Outcome, Error> {
        if !matches!(step, Step::Discard) && step.destination().is_none() {
            let error = Error::new(Reason::OBJECT_NAME_ERROR, "it names no queue to go to");
            return Ok(Err(error.with_remedy("Name one, with --to or FWDQ.")));
        }
        if self.read_only {
            return Ok(Ok(()));
        }
        let outcome = self.stage(message, step).await;
        match outcome {
            Ok(()) => self.connection.commit().await?,
            Err(_) => self.connection.backout().await?,
        }
        Ok(outcome)
    }

    pub fn report(
        &self,
        message: &Message,
        step: &Step,
        outcome: &Outcome,
        rule_line: Option<usize>,
    ) -> Result<(), Error> {
        let id = message.descriptor.msg_id;
        let (action, done) = match step {
            Step::Discard => ("discard", "Discarded"),
            Step::Replay(_) => ("replay", "Replayed"),
            Step::Forward { .. } => ("forward", "Forwarded"),
        };
        if self.json {
            let letter = message.descriptor.dead_letter.as_ref();
            return output::print(json!({
                "msg_id": id.to_string(),
                "reason": letter.map(|letter| letter.reason.code()),
                "destination": destination_of(message).map(Destination::to_string),
                "action": action,
                "to": step.destination().map(Destination::to_string),
                "rule_line": rule_line,
                "outcome": match outcome {
                    Ok(()) if self.read_only => "dry_run",
                    Ok(()) => "done",
                    Err(_) => "failed",
                },
                "error": outcome.as_ref().err().map(output::error_json),
            }));
        }
        let to = step
            .destination()
            .map_or(String::new(), |it| format!(" to {it}"));
        let rule = rule_line.map_or(String::new(), |it| format!(" (rule on line {it})"));
        match outcome {
            Ok(()) if self.read_only => {
                output::print(format_args!("Would {action} {id}{to}{rule}"))
            }
            Ok(()) => output::print(format_args!("{done} {id}{to}{rule}")),
            Err(error) => {
                let (reason, cause) = (error.reason(), error.cause());
                output::note(format_args!(
                    "Cannot {action} {id}{to}{rule}: {reason}: {cause}."
                ));
                Ok(())
            }
        }
    }

    pub fn sum_up(&self, did: &str, would: &str, count: u64) {
        let verb = if self.read_only { would } else { did };
        output::note(format_args!(
            "{verb} {} from {}.",
            counted(count, "message"),
            self.name()
        ));
    }

    async fn stage(&mut self, message: &Message, step: &Step) -> Outcome {
        if let Some(destination) = step.destination() {
            let mut copy = message.clone();
            if !matches!(
                step,
                Step::Forward {
                    keeps_header: true,
                    ..
                }
            ) {
                copy.descriptor.dead_letter = None;
            }
            let put = self.connection.put(destination, copy).on_behalf_of(message);
            put.context(Context::SetAll).syncpoint().await?;
            self.check_elsewhere(destination).await?;
        }
        let removed = self.queue.get_under_cursor().syncpoint().await?;
        let expired = || Error::new(Reason::NO_MSG_UNDER_CURSOR, "it has just expired");
        removed.map(drop).ok_or_else(expired)
    }

    /// A message put back on its own queue would lose its header, or go round for ever.
    async fn check_elsewhere(&mut self, destination: &Destination) -> Outcome {
        if self.elsewhere.as_ref() == Some(destination) {
            return Ok(());
        }
        let opened = self.connection.open(destination).for_output().await?;
        if opened.resolved() == self.queue.resolved() {
            let cause = format!("{destination} is the dead-letter queue itself");
            return Err(Error::new(Reason::OPTIONS_ERROR, cause).with_remedy("Name another queue."));
        }
        self.elsewhere = Some(destination.clone());
        Ok(())
    }
}

impl Step {
    fn destination(&self) -> Option<&Destination> {
        match self {
            Self::Discard => None,
            Self::Replay(to) | Self::Forward { to, .. } => to.as_ref(),
        }
    }
}
