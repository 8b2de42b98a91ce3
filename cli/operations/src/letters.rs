//! Walks a dead-letter queue, and moves or removes the message in hand.

use std::{collections::HashMap, time::Duration};

use ferrymq_client::{Connection, Context, Destination, Error, Message, Queue, QueueName, Reason};

use crate::rendering::counted;

pub struct Letters {
    connection: Connection,
    queue: Queue,
    read_only: bool,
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

pub struct Replayed {
    pub count: u64,
    /// Says how many stayed, and why the first did.
    pub failure: Option<Error>,
}

impl Letters {
    /// Starts a pass. If it is `read_only`, every attempt succeeds and does nothing.
    pub async fn open(
        connection: Connection,
        queue: Option<&QueueName>,
        read_only: bool,
    ) -> Result<Self, Error> {
        let Some(name) = queue.or(connection.dead_letter_queue()) else {
            let cause = format!("queue manager {} has no DEADQ", connection.queue_manager());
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

    pub async fn next_of_pass(
        &mut self,
        admits: impl Fn(&Message) -> bool,
    ) -> Result<Option<Message>, Error> {
        while self.left_in_pass > 0 {
            self.left_in_pass -= 1;
            let next = self.next_within(Duration::ZERO).await?;
            if next.as_ref().is_none_or(&admits) {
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

    /// Puts the rest of this pass where it was going, or at `to`, and reports each attempt.
    pub async fn replay(
        &mut self,
        admits: impl Fn(&Message) -> bool,
        to: Option<&Destination>,
        report: impl Fn(&Message, &Step, &Outcome) -> Result<(), Error>,
    ) -> Result<Replayed, Error> {
        // Once a destination refuses a message, a later one must not overtake it.
        let mut closed: HashMap<Destination, Reason> = HashMap::new();
        let (mut count, mut left, mut first_failure) = (0, 0, None);
        while let Some(message) = self.next_of_pass(&admits).await? {
            let destination = to.or(destination_of(&message));
            let step = Step::Replay(destination.cloned());
            let outcome = match destination.and_then(|it| closed.get(it)) {
                Some(reason) => Err(Error::new(
                    *reason,
                    "it must not overtake an earlier message",
                )),
                None => self.attempt(&message, &step).await?,
            };
            report(&message, &step, &outcome)?;
            let Err(error) = outcome else {
                count += 1;
                continue;
            };
            left += 1;
            if let Some(destination) = destination.filter(|_| !is_about_the_message(error.reason()))
            {
                closed.insert(destination.clone(), error.reason());
            }
            first_failure.get_or_insert(error);
        }
        let failure = first_failure.map(|error| {
            let (left, name) = (counted(left, "message"), self.name());
            error.with_cause(format!(
                "{left} stayed on {name}, the first because {}",
                error.cause()
            ))
        });
        Ok(Replayed { count, failure })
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
    pub fn destination(&self) -> Option<&Destination> {
        match self {
            Self::Discard => None,
            Self::Replay(to) | Self::Forward { to, .. } => to.as_ref(),
        }
    }
}

pub fn destination_of(message: &Message) -> Option<&Destination> {
    message
        .descriptor
        .dead_letter
        .as_ref()?
        .destination
        .as_ref()
}

/// Waiting would not help such a message, so it need not hold up those behind it.
fn is_about_the_message(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::MSG_TOO_BIG_FOR_Q
            | Reason::MSG_TOO_BIG_FOR_Q_MGR
            | Reason::PERSISTENT_NOT_ALLOWED
            | Reason::NO_MSG_UNDER_CURSOR
    )
}
