//! The requester's side of request and reply. Replies are got outside syncpoint, so the
//! connection's unit of work is left alone.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::{sync::oneshot, task::JoinHandle, time::timeout};

use crate::{
    Connection, Destination, Error, Feedback, Id, Message, MessageExt, MessageType, Put, Queue,
    Reason, Reports, Result, connection::once, session::broken,
};

const DEFAULT_MODEL_QUEUE: &str = "SYSTEM.DEFAULT.MODEL.QUEUE";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// On a named queue, replies to this many of the latest abandoned requests are still removed.
const MAX_LINGERING: usize = 1024;

/// A reply queue, which any number of concurrent requests share. Most programs need only
/// [`Connection::request`]. Dropping it closes the queue.
#[derive(Debug)]
pub struct Requester {
    queue: Arc<Queue>,
    reply_to: Destination,
    waiting: Arc<Mutex<Waiting>>,
    /// Takes everything from a queue that is this requester's alone. On a named queue, each request
    /// has a task that takes only its own reply.
    reader: Option<Task>,
}

/// A call to [`Connection::requester`].
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct OpenRequester<'a> {
    connection: &'a Connection,
    queue: String,
    shared: bool,
}

/// A call to [`Connection::request`] or [`Requester::request`]. Awaiting it gives the reply.
///
/// The request is put outside syncpoint. With no reply in time, it fails with 2033
/// `NO_MSG_AVAILABLE`. The request may then still be served, unless it has an
/// [expiry](MessageExt::with_expiry); its reply is discarded. An exception or expiry
/// [report](Reports) fails the call at once, and reports of arrival and delivery are passed over.
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Request<'a> {
    via: Via<'a>,
    destination: String,
    message: Message,
    timeout: Duration,
}

#[derive(Debug)]
enum Via<'a> {
    Connection(&'a Connection),
    Requester(&'a Requester),
}

#[derive(Debug, Default)]
struct Waiting {
    /// By the correlation id that the reply will have.
    callers: HashMap<Id, oneshot::Sender<Result<Message>>>,
    lingering: VecDeque<(Id, Task)>,
    /// Why the reader has ended.
    failure: Option<Error>,
}

/// Ends the task when dropped.
#[derive(Debug)]
struct Task(JoinHandle<()>);

/// A request's place among those waiting, which it gives up when dropped.
struct Place<'a> {
    requester: &'a Requester,
    id: Id,
    reader: Option<Task>,
}

impl Connection {
    /// Puts a request to `QUEUE` or `QUEUE@QMGR`, and waits for its reply. The first call makes a
    /// temporary reply queue, which lasts as long as the connection.
    ///
    /// ```no_run
    /// # use ferrymq_client::{Connection, Message};
    /// # async fn example(connection: Connection) -> ferrymq_client::Result<()> {
    /// let price = connection.request("PRICES", Message::new("tea")).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn request(&self, destination: impl Display, message: Message) -> Request<'_> {
        Request::new(Via::Connection(self), destination, message)
    }

    /// Opens a reply queue of your choice. By default it is a new temporary one.
    pub fn requester(&self) -> OpenRequester<'_> {
        OpenRequester {
            connection: self,
            queue: DEFAULT_MODEL_QUEUE.to_owned(),
            shared: false,
        }
    }
}

impl OpenRequester<'_> {
    /// Has replies sent to this queue, which others may share: only replies to this requester's
    /// requests are removed. Unlike a temporary queue, it takes persistent replies.
    pub fn reply_queue(mut self, name: impl Display) -> Self {
        (self.queue, self.shared) = (name.to_string(), true);
        self
    }

    /// Makes the reply queue from this model, in place of `SYSTEM.DEFAULT.MODEL.QUEUE`. Whatever
    /// reaches it and answers no waiting request is discarded.
    pub fn model_queue(mut self, name: impl Display) -> Self {
        (self.queue, self.shared) = (name.to_string(), false);
        self
    }

    async fn run(self) -> Result<Requester> {
        let queue = Arc::new(
            self.connection
                .open(&self.queue)
                .for_input()
                .for_inquire()
                .await?,
        );
        // An alias or an existing queue, named by mistake as a model, must not be drained.
        let made = !self.shared
            && queue.inquire(&["DEFTYPE"]).await?.name()
                != self.queue.split('@').next().unwrap_or_default();
        let waiting = Arc::default();
        let reader =
            made.then(|| Task(tokio::spawn(read_all(queue.clone(), Arc::clone(&waiting)))));
        Ok(Requester {
            reply_to: queue.resolved().clone(),
            queue,
            waiting,
            reader,
        })
    }
}

impl<'a> IntoFuture for OpenRequester<'a> {
    type Output = Result<Requester>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl Requester {
    /// Puts a request to `QUEUE` or `QUEUE@QMGR`, and waits for its reply.
    pub fn request(&self, destination: impl Display, message: Message) -> Request<'_> {
        Request::new(Via::Requester(self), destination, message)
    }

    /// Where its replies are sent.
    pub fn reply_queue(&self) -> &Destination {
        &self.reply_to
    }

    async fn ask(
        &self,
        destination: &Destination,
        mut message: Message,
        limit: Duration,
    ) -> Result<Message> {
        let passes_correl_id = message.reports().contains(Reports::NONE.pass_correl_id());
        let descriptor = &mut message.descriptor;
        if descriptor.msg_type == MessageType::DATAGRAM {
            descriptor.msg_type = MessageType::REQUEST;
        }
        descriptor.reply_to = Some(self.reply_to.clone());
        let id = match passes_correl_id {
            true => &mut descriptor.correl_id,
            false => &mut descriptor.msg_id,
        };
        // It is made here, because the reply may come before the put's own answer is read.
        if id.is_none() {
            *id = Id::new(rand::random());
        }
        let (mut place, reply) = self.take_place(*id)?;
        let exchange = async {
            let put: Put = Put::new(&self.queue.handle.session, Ok(once(destination)), message);
            if let Err(refusal) = put.fail_if_quiescing(true).await {
                place.reader = None;
                return Err(refusal);
            }
            reply
                .await
                .unwrap_or_else(|_| Err(broken("the reply queue's reader has ended")))
        };
        let late = |_| {
            let cause = format!("no reply to the request on {destination} came within {limit:?}");
            Error::new(Reason::NO_MSG_AVAILABLE, cause)
                .with_object(destination)
                .with_remedy("Check that a responder serves the queue, or wait longer.")
        };
        check_not_failure(timeout(limit, exchange).await.map_err(late)??, destination)
    }

    fn take_place(&self, id: Id) -> Result<(Place<'_>, oneshot::Receiver<Result<Message>>)> {
        let mut waiting = lock(&self.waiting);
        waiting.failure.clone().map_or(Ok(()), Err)?;
        let Entry::Vacant(vacant) = waiting.callers.entry(id) else {
            let cause = format!("another request is waiting for a reply to {id}");
            return Err(Error::new(Reason::OPTIONS_ERROR, cause)
                .with_remedy("Give each request an id of its own, or none."));
        };
        let (caller, reply) = oneshot::channel();
        vacant.insert(caller);
        // A request that is sent again with its id takes over the reader of its last attempt.
        let earlier = waiting.lingering.iter().position(|(other, _)| *other == id);
        let earlier = earlier.and_then(|index| waiting.lingering.remove(index));
        let reader = earlier.map(|(_, task)| task).or_else(|| {
            let read = read_one(self.queue.clone(), id, self.waiting.clone());
            self.reader.is_none().then(|| Task(tokio::spawn(read)))
        });
        let place = Place {
            requester: self,
            id,
            reader,
        };
        Ok((place, reply))
    }
}

impl Drop for Requester {
    fn drop(&mut self) {
        lock(&self.waiting).lingering.clear();
    }
}

impl<'a> Request<'a> {
    /// How long to wait for the reply: 30 seconds by default, and [`Duration::MAX`] without limit.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self
    }

    fn new(via: Via<'a>, destination: impl Display, message: Message) -> Self {
        Self {
            via,
            destination: destination.to_string(),
            message,
            timeout: DEFAULT_TIMEOUT,
        }
    }

    async fn run(self) -> Result<Message> {
        let destination = self.destination.parse()?;
        let requester = match self.via {
            Via::Requester(requester) => requester,
            Via::Connection(connection) => {
                let open = || connection.requester().run();
                connection.requester.get_or_try_init(open).await?
            }
        };
        requester
            .ask(&destination, self.message, self.timeout)
            .await
    }
}

impl<'a> IntoFuture for Request<'a> {
    type Output = Result<Message>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut waiting = lock(&self.requester.waiting);
        let unanswered = waiting.callers.remove(&self.id).is_some();
        if let Some(reader) = self.reader.take().filter(|_| unanswered) {
            waiting.lingering.push_back((self.id, reader));
            if waiting.lingering.len() > MAX_LINGERING {
                waiting.lingering.pop_front();
            }
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Waiting {
    /// With no caller, the reply is late and is dropped.
    fn answer(&mut self, id: Id, reply: Result<Message>) {
        self.lingering.retain(|(other, _)| *other != id);
        if let Some(caller) = self.callers.remove(&id) {
            drop(caller.send(reply));
        }
    }
}

async fn read_all(queue: Arc<Queue>, waiting: Arc<Mutex<Waiting>>) {
    let failure = loop {
        match next_reply(&queue, Id::NONE).await {
            Ok(reply) => lock(&waiting).answer(reply.descriptor.correl_id, Ok(reply)),
            Err(failure) => break failure,
        }
    };
    let mut waiting = lock(&waiting);
    for (_, caller) in waiting.callers.drain() {
        drop(caller.send(Err(failure.clone())));
    }
    waiting.failure = Some(failure);
}

async fn read_one(queue: Arc<Queue>, id: Id, waiting: Arc<Mutex<Waiting>>) {
    let reply = next_reply(&queue, id).await;
    lock(&waiting).answer(id, reply);
}

async fn next_reply(queue: &Queue, id: Id) -> Result<Message> {
    let is_reply = |message: &Message| {
        !matches!(
            message.feedback(),
            Some(Feedback::ARRIVAL | Feedback::DELIVERY)
        )
    };
    loop {
        let got = queue
            .get()
            .correl_id(id)
            .joined()
            .wait(Duration::MAX)
            .await?;
        if let Some(reply) = got.filter(is_reply) {
            return Ok(reply);
        }
    }
}

fn check_not_failure(reply: Message, destination: &Destination) -> Result<Message> {
    let (reason, fate) = match reply
        .feedback()
        .map(|feedback| (feedback, feedback.reason()))
    {
        Some((Feedback::EXPIRY, _)) => (Reason::NO_MSG_AVAILABLE, "expired unanswered"),
        Some((_, Some(reason))) => (reason, "could not be delivered"),
        _ => return Ok(reply),
    };
    Err(Error::new(reason, format!("the request to {destination} {fate}")).with_object(destination))
}

fn lock(waiting: &Mutex<Waiting>) -> MutexGuard<'_, Waiting> {
    waiting.lock().unwrap_or_else(PoisonError::into_inner)
}
