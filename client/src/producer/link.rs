//! A producer's operations on one connection.

use std::{
    collections::{HashMap, VecDeque},
    future::{pending, poll_fn},
    pin::Pin,
    task::{Context, Poll, ready},
};

use crate::{
    CommitReceipt, Connection, Destination, Error, Message, PutReceipt, Queue, Reason, Result,
};

/// Well within the default MAXHANDS. Further queues are opened for each put.
const MAX_OPEN_QUEUES: usize = 64;

/// What lasts only as long as one connection.
pub(super) struct Link {
    pub connection: Connection,
    queues: HashMap<Destination, Queue>,
    sent: VecDeque<Sent>,
}

#[derive(Default)]
struct Sent {
    puts: VecDeque<PutReceipt>,
    commit: Option<CommitReceipt>,
    /// The connection ended before all of it had left.
    cut_short: Option<Error>,
}

pub(super) enum Outcome {
    Done,
    /// A put failed, so the queue manager refuses everything that was sent after it too.
    Refused(Error),
    Unknown(Error),
}

impl Link {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            queues: HashMap::new(),
            sent: VecDeque::new(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.connection.session.state().check_open().is_ok()
    }

    pub async fn send(&mut self, number: u64, puts: &[(Destination, Message)]) {
        let mut sent = Sent::default();
        sent.cut_short = self.send_into(&mut sent, number, puts).await.err();

        self.sent.push_back(sent);
    }

    /// Undoes what a refused operation began, and has the queue manager accept puts again.
    pub fn start_afresh(&mut self) {
        self.sent.clear();

        // A handle may be what failed, if its queue was deleted or redefined.
        self.queues.clear();
        self.connection.session.state().backout();
    }

    async fn send_into(
        &mut self,
        sent: &mut Sent,
        number: u64,
        puts: &[(Destination, Message)],
    ) -> Result<()> {
        let is_batch = puts.len() != 1;
        for (destination, message) in puts {
            self.open(destination).await;
            let put = match self.queues.get(destination) {
                Some(queue) => queue.put(message.clone()),
                None => self.connection.put(destination, message.clone()),
            };
            let put = if is_batch {
                put.syncpoint()
            } else {
                put.operation(number)
            };
            sent.puts.push_back(put.pipelined().await?);
        }
        if is_batch {
            self.connection.session.state().check_open()?;
            sent.commit = Some(self.connection.commit_as(number));
        }
        Ok(())
    }

    /// If it fails, the put is made without a handle, and so fails in its proper turn.
    async fn open(&mut self, destination: &Destination) {
        if self.queues.contains_key(destination) || self.queues.len() >= MAX_OPEN_QUEUES {
            return;
        }
        // No queue can have this name. One made from a model would vanish with its messages.
        let open = self
            .connection
            .open(destination)
            .for_output()
            .dynamic_name("?");
        if let Ok(queue) = open.await {
            self.queues.insert(destination.clone(), queue);
        }
    }

    /// What became of the oldest operation sent. It may be cancelled.
    pub async fn next_outcome(&mut self) -> Outcome {
        let Some(oldest) = self.sent.front_mut() else {
            return pending().await;
        };
        let outcome = poll_fn(|context| oldest.poll(context)).await;
        self.sent.pop_front();
        match outcome {
            // The error may be the connection's, and then says nothing of the put.
            Outcome::Refused(error) => match self.connection.session.state().check_open() {
                Err(ended) => Outcome::Unknown(ended),
                Ok(()) if is_about_connection(&error) => Outcome::Unknown(error),
                Ok(()) => Outcome::Refused(error),
            },
            outcome => outcome,
        }
    }
}

impl Sent {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Outcome> {
        while let Some(put) = self.puts.front_mut() {
            if let Err(error) = ready!(Pin::new(put).poll(context)) {
                return Poll::Ready(Outcome::Refused(error));
            }
            self.puts.pop_front();
        }
        let outcome = match &mut self.commit {
            Some(commit) => ready!(Pin::new(commit).poll(context)),
            None => self.cut_short.take().map_or(Ok(()), Err),
        };
        Poll::Ready(outcome.map_or_else(Outcome::Unknown, |()| Outcome::Done))
    }
}

pub(super) fn is_about_connection(error: &Error) -> bool {
    matches!(
        error.reason(),
        Reason::OUTCOME_UNKNOWN
            | Reason::CONNECTION_BROKEN
            | Reason::Q_MGR_QUIESCING
            | Reason::Q_MGR_STOPPING
            | Reason::CLIENT_REPLACED
            | Reason::PROTOCOL_ERROR
    )
}
