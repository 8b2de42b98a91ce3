use std::{fmt::Display, sync::Arc};

use ferrymq_proto::{Channel, v1};
use tokio::sync::OnceCell;

use crate::{
    CommitReceipt, ConnectOptions, Consume, Destination, Message, Open, Put, QueueManagerName,
    QueueName, Requester, Result,
    put::To,
    receipt::{answered, succeeded},
    session::{Session, State},
};

/// A connection to a queue manager. It owns the queues and consumers opened through it, and one
/// unit of work that they all share.
///
/// Calls take effect in the order made, and may be made from several tasks at once. Tasks that need
/// units of work of their own need connections of their own.
///
/// [`disconnect`](Self::disconnect) commits the unit of work; dropping the connection backs it out.
///
/// If the connection breaks, every waiting and later call fails with the queue manager's reason, or
/// with 2009 `CONNECTION_BROKEN` if it gave none. A put or commit that was waiting may or may not
/// have taken effect.
#[derive(Debug)]
pub struct Connection {
    pub(crate) session: Arc<Session>,
    pub(crate) application: String,
    /// Made by the first request.
    pub(crate) requester: OnceCell<Requester>,
    dead_letter_queue: Option<QueueName>,
    user: String,
    id: u64,
    last_operation: u64,
    pub(crate) last_instance: u64,
    queue_manager: QueueManagerName,
    max_message_length: usize,
    max_uncommitted_messages: usize,
}

impl Connection {
    /// Connects to a queue manager on this machine. [`ConnectOptions`] has the other ways.
    pub async fn connect(queue_manager: impl Display) -> Result<Self> {
        ConnectOptions::new(queue_manager).connect().await
    }

    /// Opens `QUEUE` or `QUEUE@QMGR`, for what the builder then asks.
    pub fn open(&self, destination: impl Display) -> Open<'_> {
        Open::new(&self.session, destination.to_string())
    }

    /// Opens `QUEUE` or `QUEUE@QMGR`, puts one message and closes it, all in one request.
    pub fn put(&self, destination: impl Display, message: Message) -> Put<'_> {
        let to = destination.to_string().parse().map(|to| once(&to));
        Put::new(&self.session, to, message)
    }

    /// Has a local queue's messages pushed to a [`Consumer`](crate::Consumer).
    pub fn consume(&self, queue: impl Display) -> Consume<'_> {
        Consume::new(self, self.open(queue))
    }

    /// Commits the puts and gets made under syncpoint, and removes every message taken so far from
    /// this connection's consumers.
    ///
    /// The commit is sent at once. Await the receipt now, or work on and await it later.
    pub fn commit(&self) -> CommitReceipt {
        self.commit_as(0)
    }

    /// Commits, as a [named client's](ConnectOptions::client_name) operation. The number must be
    /// above every earlier one, and is stored in the same write as the work.
    pub fn commit_as(&self, operation: u64) -> CommitReceipt {
        CommitReceipt(self.session.state().commit(None, operation))
    }

    /// Undoes the unit of work. Messages that were got under syncpoint or taken from a consumer go
    /// back to their places with their backout counts raised, and will come again. It also does what
    /// [`resume`](Self::resume) does.
    pub async fn backout(&self) -> Result<()> {
        let answer = self.session.state().backout();
        answered(answer).await
    }

    /// Acknowledges that a [pipelined](crate::Put::pipelined) put failed, so that puts and commits
    /// are accepted again.
    pub async fn resume(&self) -> Result<()> {
        let answer = self.session.state().resume();
        succeeded(answer).await.map(drop)
    }

    /// Commits as [`commit`](Self::commit) does, and closes everything. If a pipelined put's failure
    /// is unacknowledged, it backs out instead and fails with 2003 `BACKED_OUT`.
    pub async fn disconnect(self) -> Result<()> {
        self.end(false).await
    }

    /// Disconnects a named client that will not be back, and deletes its stored operation number.
    pub async fn disconnect_and_forget(self) -> Result<()> {
        self.end(true).await
    }

    pub(crate) async fn end(&self, forget_name: bool) -> Result<()> {
        let unseen = |state: &mut State| {
            let settled = state.gets.settled(None) && !state.is_backing_out();
            settled.then(|| state.gets.unit_has_unseen())
        };
        if self.session.until(unseen).await? {
            self.backout().await?;
            return Err(State::unseen_message());
        }
        let answer = self.session.state().disconnect(forget_name);
        succeeded(answer).await.map(drop)
    }

    /// The queue manager's name.
    pub fn queue_manager(&self) -> &QueueManagerName {
        &self.queue_manager
    }

    /// The user whose rights it has.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The application's name, which its messages carry.
    pub fn application(&self) -> &str {
        &self.application
    }

    /// What DISPLAY CONN knows it by.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Whether it is known to have broken.
    pub fn has_ended(&self) -> bool {
        self.session.state().check_not_ended().is_err()
    }

    /// The queue manager's MAXMSGL when the connection was made. A queue may allow less.
    pub fn max_message_length(&self) -> usize {
        self.max_message_length
    }

    /// The queue manager's MAXUMSGS when the connection was made: the most messages that a unit of
    /// work may hold.
    pub fn max_uncommitted_messages(&self) -> usize {
        self.max_uncommitted_messages
    }

    /// The queue manager's DEADQ when the connection was made.
    pub fn dead_letter_queue(&self) -> Option<&QueueName> {
        self.dead_letter_queue.as_ref()
    }

    /// For a [named client](ConnectOptions::client_name): the number of its last operation that had
    /// taken effect when this connection was made, or 0.
    pub fn last_operation(&self) -> u64 {
        self.last_operation
    }

    pub(crate) async fn start(
        channel: Channel,
        hello: v1::Hello,
        in_flight_bytes: usize,
    ) -> Result<Self> {
        let session = Session::start(channel, in_flight_bytes);
        let greeting = Greeting(Some(&session));
        let application = hello.application.clone();
        let answer = session.state().hello(hello);
        let welcome = answered(answer).await?;
        let queue_manager = welcome.queue_manager.parse()?;
        greeting.succeed();
        Ok(Self {
            session,
            application,
            requester: OnceCell::new(),
            dead_letter_queue: welcome.dead_letter_queue.parse().ok(),
            user: welcome.user,
            id: welcome.connection_id,
            last_operation: welcome.last_operation,
            last_instance: welcome.last_instance,
            queue_manager,
            max_message_length: welcome.max_message_length as usize,
            max_uncommitted_messages: welcome.max_uncommitted_messages as usize,
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.session.state().hang_up();
    }
}

pub(crate) fn once(destination: &Destination) -> To {
    To::Once(Box::new(v1::Open {
        destination: Some(destination.to_wire()),
        output: true,
        ..Default::default()
    }))
}

/// Ends the stream if connecting fails or is cancelled.
struct Greeting<'a>(Option<&'a Session>);

impl Greeting<'_> {
    fn succeed(mut self) {
        self.0 = None;
    }
}

impl Drop for Greeting<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.0 {
            session.state().hang_up();
        }
    }
}
