//! A named client that puts exactly once, through lost connections and restarts.

mod driver;
mod link;

use std::{
    fmt::Display,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    task::JoinHandle,
};

use self::driver::{Command, Driver, Operation};
use crate::{ConnectOptions, Destination, Error, Message, Reason, Result, put::sendable_bytes};

const MOST_ROOM_BYTES: usize = 256 << 20;

/// Puts messages exactly once and in order, whatever becomes of the connection.
///
/// Each put, and each batch, is a numbered operation. After a lost connection it reconnects to the
/// same queue manager, learns which operations took effect, and sends only the rest. So `Ok` means
/// that the operation took effect once, and an error that it did not, with two exceptions:
///
/// | Reason | When |
/// |---|---|
/// | 5011 `CLIENT_REPLACED` | Another client took the name |
/// | 5002 `OUTCOME_UNKNOWN` | It was dropped, its [`reconnect_timeout`](ConnectOptions::reconnect_timeout) passed, or the queue manager refused it or has forgotten it |
///
/// The producer has then ended, and the next one of its name learns the outcome from
/// [`last_operation`](Self::last_operation).
///
/// Only one running producer may have a name. A second that starts while the first is reconnecting
/// can use the very numbers that the first has in flight, which the first then takes for its own.
///
/// ```no_run
/// # use ferrymq_client::{ConnectOptions, Message};
/// # async fn example(payments: Vec<String>) -> ferrymq_client::Result<()> {
/// let producer = ConnectOptions::new("A").producer("payroll-2031-05").await?;
/// // If this program ran before, it goes on from where that run got to.
/// for payment in payments.into_iter().skip(producer.last_operation() as usize) {
///     producer.put("PAYMENTS", Message::new(payment)).await?;
/// }
/// producer.close().await
/// # }
/// ```
#[derive(Debug)]
pub struct Producer {
    /// `room` bounds it.
    commands: mpsc::UnboundedSender<Command>,
    room: Arc<Semaphore>,
    room_bytes: usize,
    last_operation: Arc<AtomicU64>,
    driver: JoinHandle<()>,
}

/// A call to [`Producer::put`] or [`Producer::put_batch`]. Await it, or make it
/// [`pipelined`](Self::pipelined). One whose future is dropped may still take effect.
#[derive(Debug)]
#[must_use = "it does nothing until it is awaited"]
pub struct Produce<'a> {
    producer: &'a Producer,
    puts: Result<Vec<(Destination, Message)>>,
    number: Option<u64>,
}

/// An operation that took effect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Produced {
    /// Its number.
    pub operation: u64,
}

/// The outcome of a [pipelined](Produce::pipelined) operation. Dropping it does not cancel that.
#[derive(Debug)]
#[must_use = "the operation may fail, and only its receipt says why"]
pub struct ProduceReceipt(oneshot::Receiver<Result<Produced>>);

impl ConnectOptions {
    /// Connects a [`Producer`] with this [client name](Self::client_name). This first connection is
    /// tried only once, and fails as [`connect`](Self::connect) does.
    pub async fn producer(&self, client_name: impl Into<String>) -> Result<Producer> {
        let mut options = self.clone().client_name(client_name);
        if options.client_name.is_empty() {
            return Err(
                Error::new(Reason::OPTIONS_ERROR, "the producer's name is empty")
                    .with_remedy("Give it a name that no other running producer has."),
            );
        }
        options.instance = rand::random_range(1..=u64::MAX);
        let connection = options.connect().await?;
        // Only this queue manager knows what took effect.
        options.queue_manager = connection.queue_manager().to_string();
        let room_bytes = self.in_flight_bytes.clamp(1, MOST_ROOM_BYTES);
        let last_operation = Arc::new(AtomicU64::new(connection.last_operation()));
        let (commands, received) = mpsc::unbounded_channel();
        let driver = Driver::new(options, connection, last_operation.clone());
        Ok(Producer {
            commands,
            room: Arc::new(Semaphore::new(room_bytes)),
            room_bytes,
            last_operation,
            driver: tokio::spawn(driver.run(received)),
        })
    }
}

impl Producer {
    /// Puts one message to `QUEUE` or `QUEUE@QMGR`.
    pub fn put(&self, destination: impl Display, message: Message) -> Produce<'_> {
        self.put_batch([(destination, message)])
    }

    /// Puts messages, each to its queue, as one unit of work and one operation.
    pub fn put_batch(
        &self,
        puts: impl IntoIterator<Item = (impl Display, Message)>,
    ) -> Produce<'_> {
        let parsed = puts
            .into_iter()
            .map(|(to, message)| Ok((to.to_string().parse()?, message)));
        Produce {
            producer: self,
            puts: parsed.collect(),
            number: None,
        }
    }

    /// The number of the last operation known to have taken effect under this name, in this program
    /// or an earlier one, or 0. Unless they are [given numbers](Produce::operation), this is how
    /// many have.
    pub fn last_operation(&self) -> u64 {
        self.last_operation.load(Ordering::Acquire)
    }

    /// Acknowledges that a [pipelined](Produce::pipelined) operation failed, so that later ones are
    /// accepted again.
    pub fn resume(&self) {
        // If the producer has ended, the next operation says so.
        drop(self.commands.send(Command::Resume));
    }

    /// Waits for every operation's outcome, and disconnects. It fails if a pipelined operation's
    /// failure is unacknowledged.
    pub async fn close(self) -> Result<()> {
        self.end(false).await
    }

    /// Closes a producer that will not be back, and deletes its stored operation number. If an
    /// operation's failure is unacknowledged, the number is kept.
    pub async fn close_and_forget(self) -> Result<()> {
        self.end(true).await
    }

    async fn end(self, forget: bool) -> Result<()> {
        let (caller, answer) = oneshot::channel();
        drop(self.commands.send(Command::Close { forget, caller }));
        answer.await.unwrap_or_else(|_| Err(dropped()))
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Produce<'_> {
    /// Numbers it, with a position in the program's own input for example. A number that is not
    /// above every earlier one fails with 5012 `OPERATION_REPEATED`. The default is the last plus one.
    pub fn operation(mut self, number: u64) -> Self {
        self.number = Some(number);
        self
    }

    /// Hands it over without waiting for its outcome. It waits only while the producer has
    /// [too much in flight](ConnectOptions::in_flight_bytes). An error here means that nothing was
    /// sent.
    ///
    /// Once a pipelined operation has failed, every later one fails with 5001 `EARLIER_PUT_FAILED`
    /// until [`Producer::resume`]. So what took effect is always a prefix of what was handed over.
    pub async fn pipelined(self) -> Result<ProduceReceipt> {
        self.hand_over(true).await
    }

    async fn hand_over(self, pipelined: bool) -> Result<ProduceReceipt> {
        let (producer, puts) = (self.producer, self.puts?);
        let mut bytes = size_of::<Operation>();
        for (_, message) in &puts {
            bytes += sendable_bytes(message, 0)?;
        }
        let room = producer
            .room
            .clone()
            .acquire_many_owned(bytes.min(producer.room_bytes) as u32);
        let (caller, answer) = oneshot::channel();
        let operation = Operation {
            puts,
            pipelined,
            caller,
            _room: room.await.map_err(|_| dropped())?,
        };
        let command = Command::Perform(self.number, operation);
        producer.commands.send(command).map_err(|_| dropped())?;
        Ok(ProduceReceipt(answer))
    }
}

impl<'a> IntoFuture for Produce<'a> {
    type Output = Result<Produced>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.hand_over(false).await?.await })
    }
}

impl Future for ProduceReceipt {
    type Output = Result<Produced>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let polled = Pin::new(&mut self.0).poll(context);
        polled.map(|answer| answer.unwrap_or_else(|_| Err(dropped())))
    }
}

fn dropped() -> Error {
    outcome_unknown("the producer was dropped, or its runtime shut down".to_owned())
}

fn outcome_unknown(cause: String) -> Error {
    Error::new(Reason::OUTCOME_UNKNOWN, cause)
        .with_remedy("Make a producer of the same name, and go on from its last operation.")
}
