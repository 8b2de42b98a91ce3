//! How services and channel agents reach the engine, and what bounds them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use ferrymq_channel_agent::port::{
    Admission, Opening, Purpose, Queues, ReceiverEvent, ReceiverRequest, Reply, SenderEvent,
    SenderRequest, Session,
};
use ferrymq_commit_stream::{Load, Loaded};
use ferrymq_engine::{Caller, ClientEvent, Engine, Input, SessionId};
use ferrymq_proto::{ChannelName, Error, Reason, link::Peer, v1};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};

/// One client's requests that are not yet answered, or whose answers it has not read.
const CLIENT_BYTES: usize = 8 << 20;

/// All clients' requests that are not yet on disk.
const ALL_CLIENTS_BYTES: usize = 64 << 20;

const MAX_LOCAL_CLIENTS: usize = 10_000;
/// The command server's, which no crowd of applications may shut out.
const MAX_OWN_CLIENTS: usize = 16;

/// MAXCHL is the working limit. This also bounds those that have not said Hello.
const MAX_NETWORK_CLIENTS: usize = 100_000;

/// Administrative changes that wait for the disk. Status never queues behind them.
const MAX_CHANGES: usize = 256;

const MAX_PEEKS: usize = 8;
const PEEK_TIME: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct EngineHandle(Arc<Shared>);

struct Shared {
    /// Unbounded in itself: a client needs permits to send, and a channel has its window.
    inbox: mpsc::UnboundedSender<Envelope>,
    outage: watch::Receiver<Option<Error>>,
    last_session: AtomicU64,
    client_bytes: Arc<Semaphore>,
    local_clients: Arc<Semaphore>,
    own_clients: Arc<Semaphore>,
    network_clients: Arc<Semaphore>,
    changes: Arc<Semaphore>,
    peeks: Arc<Semaphore>,
}

pub(super) enum Envelope {
    Open(SessionId, Sink, Input),
    Input(Input),
    FromClient(FromClient),
    Call(Call),
    Peek(Peek),
    Store(super::disk::Job),
    StoreStatus(oneshot::Sender<v1::StoreStatus>),
    Finish,
}

/// What it returns is called once the engine's changes so far are durable.
type Call = Box<dyn FnOnce(&mut Engine) -> Option<Completion> + Send>;

pub(super) type Completion = Box<dyn FnOnce() + Send>;

pub(super) enum Sink {
    Client(mpsc::UnboundedSender<ClientItem>),
    Sender(mpsc::UnboundedSender<SenderEvent>),
    Receiver(mpsc::UnboundedSender<ReceiverEvent>),
}

/// Requests, or the end of them, which must keep their order.
pub(super) struct FromClient {
    pub input: Input,
    pub budget: Budget,
}

/// What some requests count against, until they no longer wait for the disk.
pub(super) struct Budget {
    pub session: SessionId,
    pub own: OwnedSemaphorePermit,
    pub shared: Option<OwnedSemaphorePermit>,
}

/// A read of the store for status, which the engine need not know of.
pub(super) struct Peek {
    pub loads: Vec<Load>,
    pub answer: oneshot::Sender<Vec<Option<Loaded>>>,
    _permit: OwnedSemaphorePermit,
}

pub enum ClientItem {
    Event(ClientEvent),
    /// Comes after the replies to the requests that took it, so an unread reply holds back requests.
    Permit(#[expect(dead_code, reason = "held until it is dropped")] OwnedSemaphorePermit),
}

/// One client's way in. Dropping it ends the connection, and backs out its work.
pub struct ClientSession {
    guard: SessionGuard,
    own_bytes: Arc<Semaphore>,
    _slot: OwnedSemaphorePermit,
}

struct SessionGuard {
    session: SessionId,
    engine: EngineHandle,
}

impl EngineHandle {
    pub(super) fn new(
        inbox: mpsc::UnboundedSender<Envelope>,
        outage: watch::Receiver<Option<Error>>,
    ) -> Self {
        let permits = |count| Arc::new(Semaphore::new(count));
        Self(Arc::new(Shared {
            inbox,
            outage,
            last_session: AtomicU64::new(0),
            client_bytes: permits(ALL_CLIENTS_BYTES),
            own_clients: permits(MAX_OWN_CLIENTS),
            local_clients: permits(MAX_LOCAL_CLIENTS),
            network_clients: permits(MAX_NETWORK_CLIENTS),
            changes: permits(MAX_CHANGES),
            peeks: permits(MAX_PEEKS),
        }))
    }

    /// Answers at once, whatever the disk is doing.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (answer, answered) = oneshot::channel();
        self.send(Envelope::Call(Box::new(|engine| {
            let _ = answer.send(read(engine));
            None
        })));
        answered.await.map_err(|_| self.unavailable())
    }

    /// Answers once the change is on disk.
    pub async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let permit = acquire(&self.0.changes, 1).await;
        let (applied, outcome) = oneshot::channel();
        let (synced, durable) = oneshot::channel();
        self.send(Envelope::Call(Box::new(|engine| {
            let _ = applied.send(change(engine));
            Some(Box::new(move || {
                let _ = synced.send(());
                drop(permit);
            }))
        })));
        let value = outcome.await.map_err(|_| self.unavailable())??;
        let unknown = |_| {
            Error::new(
                Reason::OUTCOME_UNKNOWN,
                "the store failed while the change was being written",
            )
        };
        durable.await.map(|()| value).map_err(unknown)
    }

    pub async fn store_status(&self) -> Result<v1::StoreStatus, Error> {
        let (answer, answered) = oneshot::channel();
        self.send(Envelope::StoreStatus(answer));
        answered.await.map_err(|_| self.unavailable())
    }

    /// The first message of each load, where the store gives it promptly.
    pub async fn peek(&self, loads: Vec<Load>) -> Option<Vec<Option<Loaded>>> {
        if loads.is_empty() {
            return Some(Vec::new());
        }
        let (answer, answered) = oneshot::channel();
        let peeking = async {
            let _permit = acquire(&self.0.peeks, 1).await;
            self.send(Envelope::Peek(Peek {
                loads,
                answer,
                _permit,
            }));
            answered.await.ok()
        };
        tokio::time::timeout(PEEK_TIME, peeking).await.ok()?
    }

    /// Runs slow work on the store, one piece at a time. It holds up no load or write.
    pub async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ferrymq_store::StoreReader) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let permit = acquire(&self.0.changes, 1).await;
        let (answer, answered) = oneshot::channel();
        self.send(Envelope::Store(Box::new(|store| {
            drop((answer.send(work(store)), permit))
        })));
        answered.await.map_err(|_| self.unavailable())?
    }

    pub fn connect_client(
        &self,
        caller: Caller,
    ) -> Result<(ClientSession, mpsc::UnboundedReceiver<ClientItem>), Error> {
        let (slots, most, kind) = match caller.address {
            None if caller.acts_as.is_some() => (&self.0.own_clients, MAX_OWN_CLIENTS, "internal"),
            None => (&self.0.local_clients, MAX_LOCAL_CLIENTS, "local"),
            Some(_) => (&self.0.network_clients, MAX_NETWORK_CLIENTS, "network"),
        };
        let _slot = slots.clone().try_acquire_owned().map_err(|_| {
            Error::new(
                Reason::MAX_CONNS_LIMIT_REACHED,
                format!("the queue manager has {most} {kind} connections"),
            )
        })?;
        let (guard, items) = self.open(Sink::Client, |session| Input::ClientOpened {
            session,
            caller,
        });
        Ok((
            ClientSession {
                guard,
                own_bytes: Arc::new(Semaphore::new(CLIENT_BYTES)),
                _slot,
            },
            items,
        ))
    }

    /// Why a request was dropped unanswered.
    pub fn unavailable(&self) -> Error {
        let outage = self.0.outage.borrow().clone();
        outage.unwrap_or_else(|| {
            Error::new(Reason::Q_MGR_STOPPING, "the queue manager is not serving")
        })
    }

    /// Holds the cause while there is no engine.
    pub fn outage(&self) -> watch::Receiver<Option<Error>> {
        self.0.outage.clone()
    }

    /// Ends every session, writes what is left, and closes the store.
    pub fn finish(&self) {
        self.send(Envelope::Finish);
    }

    pub(super) fn submit(&self, input: Input) {
        self.send(Envelope::Input(input));
    }

    fn open<Event>(
        &self,
        sink: fn(mpsc::UnboundedSender<Event>) -> Sink,
        opened: impl FnOnce(SessionId) -> Input,
    ) -> (SessionGuard, mpsc::UnboundedReceiver<Event>) {
        let session = SessionId(self.0.last_session.fetch_add(1, Ordering::Relaxed));
        let (sender, events) = mpsc::unbounded_channel();
        self.send(Envelope::Open(session, sink(sender), opened(session)));
        (
            SessionGuard {
                session,
                engine: self.clone(),
            },
            events,
        )
    }

    /// If the runner has ended, dropping the envelope tells whoever waits on it.
    fn send(&self, envelope: Envelope) {
        let _ = self.0.inbox.send(envelope);
    }
}

impl ClientSession {
    /// Waits until there is room for requests that take `bytes` of memory.
    pub async fn submit(&self, requests: Vec<v1::Request>, bytes: usize) {
        let session = self.guard.session;
        self.send(Input::Client { session, requests }, bytes).await;
    }

    pub fn flushed(&self, bytes: usize) {
        self.guard
            .submit(|session| Input::ClientFlushed { session, bytes });
    }

    /// Backs out its work. Its events end, after the replies that it is owed.
    pub async fn end(&self, error: Option<Error>) {
        let session = self.guard.session;
        self.send(Input::ClientEnded { session, error }, 0).await;
    }

    pub fn unavailable(&self) -> Error {
        self.guard.engine.unavailable()
    }

    async fn send(&self, input: Input, bytes: usize) {
        let SessionGuard {
            session,
            ref engine,
        } = self.guard;
        let own = acquire(&self.own_bytes, bytes.min(CLIENT_BYTES)).await;
        let shared = Some(acquire(&engine.0.client_bytes, bytes.min(ALL_CLIENTS_BYTES)).await);
        let budget = Budget {
            session,
            own,
            shared,
        };
        engine.send(Envelope::FromClient(FromClient { input, budget }));
    }
}

impl Queues for EngineHandle {
    fn vet(&self, channel: &ChannelName, peer: &Peer) -> Reply<()> {
        let (handle, channel, peer) = (self.clone(), channel.clone(), peer.clone());
        Box::pin(async move {
            handle
                .read(move |engine| engine.vet_peer(&channel, &peer))
                .await?
        })
    }

    fn admit(&self, purpose: Purpose, peer: &Peer) -> Reply<Admission> {
        let (handle, peer, lasts) = (
            self.clone(),
            peer.clone(),
            matches!(purpose, Purpose::Pair(_)),
        );
        let admit = move |engine: &mut Engine| engine.admit_call(&purpose, &peer);
        Box::pin(async move {
            match lasts {
                true => handle.change(admit).await,
                false => handle.read(admit).await?,
            }
        })
    }

    fn sender_session(&self, opening: Opening) -> Session<SenderRequest, SenderEvent> {
        let (guard, events) = self.open(Sink::Sender, |session| Input::SenderOpened {
            session,
            opening,
        });
        Session {
            submit: Box::new(move |request| {
                guard.submit(|session| Input::Sender { session, request })
            }),
            events,
        }
    }

    fn receiver_session(&self, opening: Opening) -> Session<ReceiverRequest, ReceiverEvent> {
        let (guard, events) = self.open(Sink::Receiver, |session| Input::ReceiverOpened {
            session,
            opening,
        });
        Session {
            submit: Box::new(move |request| {
                guard.submit(|session| Input::Receiver { session, request })
            }),
            events,
        }
    }
}

impl SessionGuard {
    fn submit(&self, input: impl FnOnce(SessionId) -> Input) {
        self.engine.submit(input(self.session));
    }
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        self.submit(|session| Input::Closed { session });
    }
}

async fn acquire(semaphore: &Arc<Semaphore>, permits: usize) -> OwnedSemaphorePermit {
    let permits = u32::try_from(permits).expect("every budget fits 32 bits");
    semaphore
        .clone()
        .acquire_many_owned(permits)
        .await
        .expect("no budget is ever closed")
}
