//! One life of the engine: from loading the store until a clean end or a failed write.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
    time::Duration,
};

use ferrymq_commit_stream::{Commit, StreamPosition};
use ferrymq_engine::{ClientEvent, Engine, Input, Now, Options, Output, SessionId};
use ferrymq_proto::{
    Error, Reason, Timestamp,
    link::{KeyId, Partner},
};
use rustc_hash::FxHashMap;
use tokio::{sync::mpsc, time::Instant};

use super::{
    agents::Agents,
    blocking,
    disk::{self, Disk},
    handle::{Budget, ClientItem, Completion, Envelope, FromClient, Sink},
};

/// The most envelopes taken before the engine settles and other tasks get their turn.
const ENVELOPES_A_ROUND: usize = 256;

/// A commit that nothing waits for, such as a sender's deletes, is kept this long to share the sync of one that is
/// awaited, rather than delay it.
const UNAWAITED_DELAY: Duration = Duration::from_millis(2);

pub struct Activation {
    engine: Engine,
    disk: Disk,
    path: PathBuf,
    services: bool,
    started: Instant,
    durable: StreamPosition,
    sinks: FxHashMap<SessionId, Sink>,
    /// What to let go of once each commit is durable.
    held: BTreeMap<StreamPosition, Vec<Held>>,
    /// What congested clients have sent, in order.
    parked: FxHashMap<SessionId, VecDeque<FromClient>>,
    /// Not yet given to the writer, and when they must be.
    unawaited: Vec<Commit>,
    write_by: Option<Instant>,
    finishing: bool,
}

pub struct Ended {
    pub failure: Option<Error>,
    /// The queue manager has been told to end.
    pub finishing: bool,
}

enum Held {
    Budget(Budget),
    Completion(Completion),
}

impl Activation {
    /// Blocks while it reads the store.
    pub fn load(path: &Path, services: bool, key: KeyId) -> Result<Self, Error> {
        let (mut writer, reader, recovered) = ferrymq_store::open(path)?;
        let durable = recovered.position;
        let now = Now {
            wall: Timestamp::now(),
            ..Now::default()
        };
        let mut engine = Engine::new(
            recovered,
            Options {
                seed: rand::random(),
                services,
                key,
            },
            now,
        )?;
        let shortage = writer.check_space();
        if shortage.is_some() {
            disk::log_space(shortage.as_ref());
            engine.handle(Input::DiskSpace(shortage.clone()));
        }
        Ok(Self {
            engine,
            disk: Disk::start(writer, reader, shortage)?,
            path: path.to_owned(),
            services,
            started: Instant::now(),
            durable,
            sinks: FxHashMap::default(),
            held: BTreeMap::new(),
            parked: FxHashMap::default(),
            unawaited: Vec::new(),
            write_by: None,
            finishing: false,
        })
    }

    pub fn identity(&self) -> &Partner {
        self.engine.identity()
    }

    pub fn catalog(&self) -> &ferrymq_objects::Catalog {
        self.engine.catalog()
    }

    /// The arguments that load it again.
    pub(super) fn origin(&self) -> (PathBuf, bool) {
        (self.path.clone(), self.services)
    }

    /// Nothing that is still held when a write fails is ever released.
    pub(super) async fn run(
        mut self,
        inbox: &mut mpsc::UnboundedReceiver<Envelope>,
        agents: Agents,
    ) -> Ended {
        let failure = self.serve(inbox, agents).await.err();
        let Self {
            disk,
            sinks,
            finishing,
            ..
        } = self;
        if let Some(failure) = &failure {
            let cause = format!("the queue manager's store failed ({})", failure.cause());
            let unknown = Error::new(Reason::OUTCOME_UNKNOWN, cause);
            sinks.values().for_each(|sink| {
                sink.tell_client(ClientItem::Event(ClientEvent::Closed(Some(
                    unknown.clone(),
                ))))
            });
        }
        drop(sinks);
        blocking(|| drop(disk)).await;
        Ended { failure, finishing }
    }

    async fn serve(
        &mut self,
        inbox: &mut mpsc::UnboundedReceiver<Envelope>,
        mut agents: Agents,
    ) -> Result<(), Error> {
        let mut envelopes = Vec::new();
        let mut timer = std::pin::pin!(tokio::time::sleep_until(self.started));
        loop {
            self.settle(&mut agents);
            if self.finishing && self.durable == self.engine.position() {
                return Ok(());
            }
            let deadline = self
                .engine
                .deadline()
                .and_then(|uptime| self.started.checked_add(uptime));
            let deadline = deadline.into_iter().chain(self.write_by).min();
            if let Some(deadline) = deadline.filter(|deadline| *deadline != timer.deadline()) {
                timer.as_mut().reset(deadline);
            }
            let first = tokio::select! {
                Some(news) = self.disk.news.recv() => Some(news?),
                _ = inbox.recv_many(&mut envelopes, ENVELOPES_A_ROUND), if !self.finishing => None,
                Some(exit) = agents.next_exit() => Some(exit),
                () = &mut timer, if deadline.is_some() => None,
            };
            self.engine.advance_clock(Now {
                wall: Timestamp::now(),
                uptime: self.started.elapsed(),
            });
            first.into_iter().for_each(|input| self.handle(input));
            while let Ok(news) = self.disk.news.try_recv() {
                self.handle(news?);
            }
            envelopes
                .drain(..)
                .for_each(|envelope| self.open_envelope(envelope));
        }
    }

    fn handle(&mut self, input: Input) {
        match input {
            Input::Durable(position) => self.durable = position,
            Input::Closed { session } => {
                drop((self.sinks.remove(&session), self.parked.remove(&session)))
            }
            Input::ClientFlushed { session, .. } => {
                self.engine.handle(input);
                return self.unpark(session);
            }
            _ => {}
        }
        self.engine.handle(input);
    }

    fn unpark(&mut self, session: SessionId) {
        let parked = self.parked.remove(&session).into_iter().flatten();
        parked.for_each(|sent| self.take_from_client(sent));
    }

    fn take_from_client(&mut self, mut sent: FromClient) {
        let session = sent.budget.session;
        if self.engine.is_congested(session) || self.parked.contains_key(&session) {
            // It holds up only its own client from here on.
            sent.budget.shared = None;
            return self.parked.entry(session).or_default().push_back(sent);
        }
        let until = self.engine.handle(sent.input);
        self.held
            .entry(until)
            .or_default()
            .push(Held::Budget(sent.budget));
    }

    fn open_envelope(&mut self, envelope: Envelope) {
        match envelope {
            _ if self.finishing => {}
            Envelope::Open(session, sink, input) => {
                self.sinks.insert(session, sink);
                self.handle(input);
            }
            Envelope::Input(input) => self.handle(input),
            Envelope::FromClient(sent) => self.take_from_client(sent),
            Envelope::Call(call) => {
                if let Some(completion) = call(&mut self.engine) {
                    self.held
                        .entry(self.engine.position())
                        .or_default()
                        .push(Held::Completion(completion));
                }
            }
            Envelope::Peek(peek) => self.disk.peek(peek),
            Envelope::Store(job) => self.disk.run(job),
            Envelope::StoreStatus(answer) => drop(answer.send(self.disk.meter.status())),
            Envelope::Finish => {
                self.finishing = true;
                self.engine.end_sessions();
            }
        }
    }

    fn write_if_due(&mut self) {
        let Some(first) = self.unawaited.first().map(|commit| commit.position) else {
            return;
        };
        let is_awaited =
            self.engine.awaited() >= first || self.held.range(first..).next().is_some();
        let now = Instant::now();
        if is_awaited
            || self.finishing
            || *self.write_by.get_or_insert(now + UNAWAITED_DELAY) <= now
        {
            self.disk.write(std::mem::take(&mut self.unawaited));
            self.write_by = None;
        }
    }

    fn settle(&mut self, agents: &mut Agents) {
        self.unawaited.extend(self.engine.settle());
        self.write_if_due();
        let mut resumed = Vec::new();
        for output in self.engine.outputs() {
            match output {
                Output::Resumed(session) => resumed.push(session),
                Output::Load(load) => self.disk.load(load),
                Output::StartAgent {
                    agent,
                    settings,
                    status,
                } => agents.start(agent, *settings, status),
                Output::HurryAgent(agent) => agents.hurry(agent),
                Output::StopAgent { agent, force } => agents.stop(agent, force),
                Output::Client(session, _)
                | Output::Sender(session, _)
                | Output::Receiver(session, _) => {
                    if let Some(sink) = self.sinks.get(&session) {
                        sink.tell(output);
                    }
                }
            }
        }
        if !resumed.is_empty() {
            resumed.into_iter().for_each(|session| self.unpark(session));
            return self.settle(agents);
        }
        while let Some(due) = self
            .held
            .first_entry()
            .filter(|first| *first.key() <= self.durable)
        {
            for held in due.remove() {
                match held {
                    Held::Completion(completion) => completion(),
                    Held::Budget(Budget { session, own, .. }) => {
                        if let Some(sink) = self.sinks.get(&session) {
                            sink.tell_client(ClientItem::Permit(own));
                        }
                    }
                }
            }
        }
    }
}

/// A session that has gone cannot be told anything, and its `Closed` is already on its way.
impl Sink {
    fn tell(&self, output: Output) {
        match (self, output) {
            (_, Output::Client(_, event)) => self.tell_client(ClientItem::Event(event)),
            (Self::Sender(sink), Output::Sender(_, event)) => drop(sink.send(event)),
            (Self::Receiver(sink), Output::Receiver(_, event)) => drop(sink.send(event)),
            _ => unreachable!("a session's outputs are of its own kind"),
        }
    }

    fn tell_client(&self, item: ClientItem) {
        if let Self::Client(sink) = self {
            let _ = sink.send(item);
        }
    }
}
