//! The task that owns a producer's connection, and keeps each operation until its outcome is known.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, mpsc, oneshot},
    time::{sleep, timeout},
};

use super::{
    Produced,
    link::{Link, Outcome, is_about_connection},
    outcome_unknown,
};
use crate::{ConnectOptions, Connection, Destination, Error, Message, Reason, Result};

const FIRST_DELAY: Duration = Duration::from_millis(20);
const LONGEST_DELAY: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) enum Command {
    /// With the number that the application chose, if any.
    Perform(Option<u64>, Operation),
    Resume,
    Close {
        forget: bool,
        caller: oneshot::Sender<Result<()>>,
    },
}

#[derive(Debug)]
pub(super) struct Operation {
    pub puts: Vec<(Destination, Message)>,
    pub pipelined: bool,
    pub caller: oneshot::Sender<Result<Produced>>,
    pub _room: OwnedSemaphorePermit,
}

pub(super) struct Driver {
    options: ConnectOptions,
    link: Link,
    last_operation: Arc<AtomicU64>,
    /// In order, with their numbers. The link has sent each.
    undecided: VecDeque<(u64, Operation)>,
    /// A pipelined operation's failure, until the application acknowledges it.
    unacknowledged: Option<Error>,
    delay: Duration,
}

impl Driver {
    pub fn new(
        options: ConnectOptions,
        connection: Connection,
        last_operation: Arc<AtomicU64>,
    ) -> Self {
        Self {
            options,
            link: Link::new(connection),
            last_operation,
            undecided: VecDeque::new(),
            unacknowledged: None,
            delay: FIRST_DELAY,
        }
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let Err(fatal) = self.serve(&mut commands).await else {
            return;
        };
        for (_, operation) in self.undecided.drain(..) {
            operation.tell(Err(fatal.clone()));
        }
        drop(self);
        while let Some(command) = commands.recv().await {
            match command {
                Command::Perform(_, operation) => operation.tell(Err(fatal.clone())),
                Command::Close { caller, .. } => drop(caller.send(Err(fatal.clone()))),
                Command::Resume => {}
            }
        }
    }

    /// An error ends the producer.
    async fn serve(&mut self, commands: &mut mpsc::UnboundedReceiver<Command>) -> Result<()> {
        loop {
            let command = tokio::select! {
                biased;
                outcome = self.link.next_outcome() => {
                    self.decide(outcome).await?;
                    continue;
                }
                command = commands.recv() => command,
            };
            match command {
                Some(Command::Perform(number, operation)) => {
                    self.perform(number, operation).await?
                }
                Some(Command::Resume) => self.unacknowledged = None,
                Some(Command::Close { forget, caller }) => {
                    let closed = self.close(forget).await;
                    drop(caller.send(closed.clone()));
                    return closed;
                }
                None => return Ok(()),
            }
        }
    }

    async fn perform(&mut self, chosen: Option<u64>, operation: Operation) -> Result<()> {
        let last = self.last_numbered();
        if chosen.unwrap_or(last.saturating_add(1)) <= last {
            // Its failure must take its turn, and earlier ones may yet fail and free their numbers.
            let settled = self.settle().await;
            if let Err(fatal) = &settled {
                operation.tell(Err(fatal.clone()));
                return settled;
            }
        }
        if let Some(failure) = &self.unacknowledged {
            operation.tell(Err(not_tried(failure)));
            return Ok(());
        }
        let last = self.last_numbered();
        let number = chosen.unwrap_or(last.saturating_add(1));
        if number <= last {
            let cause = format!("operation {number} is not above the last, {last}");
            let error = Error::new(Reason::OPERATION_REPEATED, cause);
            self.unacknowledged = operation.pipelined.then(|| error.clone());
            operation.tell(Err(error));
            return Ok(());
        }
        self.link.send(number, &operation.puts).await;
        self.undecided.push_back((number, operation));
        Ok(())
    }

    fn last_numbered(&self) -> u64 {
        let newest = self.undecided.back().map(|(number, _)| *number);
        newest.unwrap_or_else(|| self.last_operation.load(Ordering::Acquire))
    }

    async fn settle(&mut self) -> Result<()> {
        while !self.undecided.is_empty() {
            let outcome = self.link.next_outcome().await;
            self.decide(outcome).await?;
        }
        Ok(())
    }

    /// Acts on what became of the oldest operation.
    async fn decide(&mut self, outcome: Outcome) -> Result<()> {
        match outcome {
            Outcome::Done => self.confirm_oldest(),
            Outcome::Refused(error) => self.fail_all(error),
            // Operations behind a refused commit are still tried, so no prefix can be promised.
            Outcome::Unknown(error) if !is_about_connection(&error) && self.link.is_open() => {
                return Err(outcome_unknown(format!(
                    "a commit failed because {}",
                    error.cause()
                )));
            }
            Outcome::Unknown(error) => {
                self.reconnect(error).await?;
                self.catch_up().await?;
            }
        }
        Ok(())
    }

    fn confirm_oldest(&mut self) {
        if let Some((number, operation)) = self.undecided.pop_front() {
            self.last_operation.store(number, Ordering::Release);
            self.delay = FIRST_DELAY;
            operation.tell(Ok(Produced { operation: number }));
        }
    }

    fn fail_all(&mut self, error: Error) {
        if self
            .undecided
            .iter()
            .any(|(_, operation)| operation.pipelined)
        {
            self.unacknowledged = Some(error.clone());
        }
        for (index, (_, operation)) in self.undecided.drain(..).enumerate() {
            operation.tell(Err(if index == 0 {
                error.clone()
            } else {
                not_tried(&error)
            }));
        }
        self.link.start_afresh();
    }

    async fn reconnect(&mut self, mut failure: Error) -> Result<()> {
        self.link.connection.session.state().hang_up();
        let limit = self.options.reconnect_timeout;
        let attempts = async {
            loop {
                match failure.reason() {
                    Reason::CLIENT_REPLACED => return Err(failure.clone()),
                    Reason::NOT_AUTHORIZED | Reason::PROTOCOL_ERROR => {
                        return Err(gave_up(&failure));
                    }
                    // At a network address, the right queue manager may yet come back.
                    Reason::Q_MGR_NAME_ERROR if self.options.remote.is_none() => {
                        return Err(gave_up(&failure));
                    }
                    _ => tracing::warn!(cause = failure.cause(), "the producer is reconnecting"),
                }
                sleep(self.delay.mul_f64(rand::random_range(0.5..1.0))).await;
                self.delay = LONGEST_DELAY.min(self.delay * 2);
                match self.options.connect().await {
                    Ok(connection) => return Ok(connection),
                    Err(error) => failure = error,
                }
            }
        };
        let connected = timeout(limit, attempts).await;
        self.link = Link::new(connected.map_err(|_| gave_up(&failure))??);
        Ok(())
    }

    /// Confirms what the new connection says took effect, and sends the rest again.
    async fn catch_up(&mut self) -> Result<()> {
        let stored = self.link.connection.last_operation();
        let confirmed = self.last_operation.load(Ordering::Acquire);
        if stored < confirmed {
            return Err(outcome_unknown(format!(
                "the queue manager confirmed operation {confirmed} and now reports {stored}, so it \
                 was restored or recreated, or the name was forgotten"
            ))
            .with_remedy("Check what its queues hold before sending anything again."));
        }
        let is_own = self.link.connection.last_instance == self.options.instance;
        if stored > confirmed && !is_own {
            let cause = format!("another client of this name has performed operation {stored}");
            return Err(Error::new(Reason::CLIENT_REPLACED, cause));
        }
        while self
            .undecided
            .front()
            .is_some_and(|(number, _)| *number <= stored)
        {
            self.confirm_oldest();
        }
        for (number, operation) in &self.undecided {
            self.link.send(*number, &operation.puts).await;
        }
        Ok(())
    }

    async fn close(&mut self, forget: bool) -> Result<()> {
        self.settle().await?;
        let forget = forget && self.unacknowledged.is_none();
        // Every outcome is known, so a lost connection matters only if there is a name to forget.
        while let Err(error) = self.link.connection.end(forget).await
            && forget
        {
            self.reconnect(error).await?;
        }
        self.unacknowledged.take().map_or(Ok(()), Err)
    }
}

impl Operation {
    fn tell(self, outcome: Result<Produced>) {
        drop(self.caller.send(outcome));
    }
}

fn not_tried(earlier: &Error) -> Error {
    let cause = format!(
        "an earlier operation failed with {}, so this one was not tried",
        earlier.reason()
    );
    Error::new(Reason::EARLIER_PUT_FAILED, cause).with_object(earlier.object())
}

fn gave_up(failure: &Error) -> Error {
    outcome_unknown(format!(
        "the producer gave up reconnecting after {}: {}",
        failure.reason(),
        failure.cause()
    ))
}
