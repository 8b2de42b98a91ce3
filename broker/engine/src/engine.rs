//! Takes each input to the part that owns its state, and serves whoever it unblocks.

use std::time::Duration;

use ferrymq_commit_stream::{Commit, Place, QueueId, Record, Recovered, StreamPosition};
use ferrymq_objects::Definition;
use ferrymq_proto::{Error, Reason, link::Partner, log_ids, v1};
use rustc_hash::FxHashMap;

use crate::{
    Input, Now, Output, SessionId,
    channels::Channels,
    client::{Connection, Precedence},
    definitions::Definitions,
    ids::Ids,
    journal::Journal,
    outbox::Outbox,
    queue::{Queues, Waiter},
    state::State,
    timers::{Timer, Timers},
};

const LOAD_RETRY: Duration = Duration::from_secs(1);

pub struct Engine {
    pub(crate) state: State,
    pub(crate) connections: FxHashMap<SessionId, Connection>,
    pub(crate) channels: Channels,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// For message and batch ids. It must differ at every start.
    pub seed: u64,
    /// Whether sender channels may dial.
    pub services: bool,
}

impl Engine {
    pub fn new(recovered: Recovered, options: Options, now: Now) -> Result<Self, Error> {
        let identity = recovered.records.iter().find_map(|record| match record {
            Record::Identity(identity) => Some(identity.clone()),
            _ => None,
        });
        let identity = identity.ok_or_else(|| damaged("the store does not say whose it is"))?;
        let mut state = State {
            now,
            ids: Ids::new(&identity.name, options.seed),
            definitions: Definitions::new(&identity.name),
            queues: Queues::new(Journal::new(recovered.position)),
            outbox: Outbox::new(recovered.position),
            timers: Timers::default(),
            disk_shortage: None,
            quiescing: false,
            identity,
        };
        for record in &recovered.records {
            if let Record::Object { object, queue } = record {
                state.install(Definition::from_object(object)?, *queue)?;
            }
        }
        for page in recovered.pages {
            let sound = page.number.place(0).lane() < Place::PRIORITIES;
            let queue = state.queues.get_mut(page.queue).filter(|_| sound);
            queue
                .ok_or_else(|| damaged("the store holds messages that belong to no queue"))?
                .pages
                .restore(page);
        }
        let channels = Channels::restore(&mut state, recovered.records, options.services)?;
        Ok(Self {
            state,
            connections: FxHashMap::default(),
            channels,
        })
    }

    pub fn identity(&self) -> &Partner {
        &self.state.identity
    }

    pub fn advance_clock(&mut self, now: Now) {
        self.state.now = now;
        while let Some(timer) = self.state.timers.pop_due(now.uptime) {
            match timer {
                Timer::Wait(queue, _) => self.state.queues.stir(queue),
                Timer::RetryLoads(queue) => self.state.queues.retry_loads(queue),
            }
        }
    }

    /// The uptime at which the clock must next be advanced.
    pub fn deadline(&self) -> Option<Duration> {
        self.state.timers.earliest()
    }

    /// Returns the commit after which nothing that the input brought is waiting for the disk. The
    /// driver counts the input against its budget until then.
    pub fn handle(&mut self, input: Input) -> StreamPosition {
        let changes_before = self.state.queues.journal.pending_changes();
        let session = self.dispatch(input);
        let journal = &self.state.queues.journal;
        if journal.pending_changes() > changes_before {
            return journal.position();
        }
        session
            .map(|session| self.state.outbox.held_until(session))
            .unwrap_or_default()
    }

    /// Whether so much waits to leave for this client that the driver must hold back its requests,
    /// until [`Input::ClientFlushed`] changes that.
    pub fn is_congested(&self, session: SessionId) -> bool {
        self.connections
            .get(&session)
            .is_some_and(Connection::is_congested)
    }

    /// Serves every waiter that can be served, and returns what must now be written.
    pub fn settle(&mut self) -> Option<Commit> {
        loop {
            let room_made = self.state.queues.take_room_made();
            self.channels.serve_receivers(&mut self.state, room_made);
            let Some(queue) = self.state.queues.next_stirred() else {
                break;
            };
            self.serve_queue(queue);
        }
        self.state.queues.trim();
        for (after, load) in self.state.queues.take_loads() {
            self.state.outbox.send(after, Output::Load(Box::new(load)));
        }
        self.state.queues.journal.take()
    }

    /// Those that depend on nothing unsynced, in order.
    pub fn outputs(&mut self) -> impl Iterator<Item = Output> + '_ {
        self.state.outbox.drain()
    }

    /// The commit that covers every change so far. An administrative change lasts once it is durable.
    pub fn position(&self) -> StreamPosition {
        self.state.queues.journal.position()
    }

    /// Refuses new connections, ends waits, and has the senders finish what they have sent.
    pub fn quiesce(&mut self) {
        self.state.quiescing = true;
        self.channels.stop_agents(&mut self.state, false);
        let queues: Vec<_> = self.state.queues.iter().map(|queue| queue.id).collect();
        queues
            .into_iter()
            .for_each(|queue| self.state.queues.stir(queue));
    }

    /// Whether ending now would undo no client's work and cut off no sender.
    pub fn is_quiet(&self) -> bool {
        !self.channels.has_agents() && !self.connections.values().any(Connection::has_open_work)
    }

    /// Ends every session. Replies to what they have done still reach them first.
    pub fn end_sessions(&mut self) {
        self.state.quiescing = true;
        let own = &self.state.identity.name;
        let error = Error::new(
            Reason::Q_MGR_STOPPING,
            format!("queue manager {own} was stopped"),
        )
        .with_object(own);
        for (_, connection) in self.connections.drain() {
            connection.end(&mut self.state, Some(error.clone()));
        }
        self.channels.stop_agents(&mut self.state, true);
        self.channels.end_receivers(&mut self.state, &error);
    }

    /// Returns the client session that the input came from, if any.
    fn dispatch(&mut self, input: Input) -> Option<SessionId> {
        let Self {
            state,
            connections,
            channels,
        } = self;
        match input {
            Input::ClientOpened { session, caller } => {
                connections.insert(session, Connection::new(session, caller));
            }
            Input::Client { session, requests } => {
                self.run_requests(session, requests);
                return Some(session);
            }
            Input::ClientFlushed { session, bytes } => {
                connections.get_mut(&session)?.flushed(state, bytes)
            }
            Input::ClientEnded { session, error } => {
                connections.remove(&session)?.end(state, error)
            }
            Input::SenderOpened { session, channel } => channels.open_sender(session, channel),
            Input::Sender { session, request } => channels.sender_request(state, session, request),
            Input::ReceiverOpened {
                session,
                channel,
                caller,
                status,
            } => {
                channels.open_receiver(state, session, channel, caller, status);
            }
            Input::Receiver { session, request } => {
                channels.receiver_request(state, session, request)
            }
            Input::Closed { session } => {
                if let Some(connection) = connections.remove(&session) {
                    connection.end(state, None);
                }
                channels.close_session(state, session);
                state.outbox.discard(session);
            }
            Input::AgentExited { agent, failure } => channels.agent_exited(state, agent, failure),
            Input::Durable(position) => state.outbox.release(position),
            Input::Loaded { load, result } => {
                if let Err(error) = state.queues.finish_load(&load, result) {
                    tracing::error!(
                        id = log_ids::READ_FAILED,
                        reason = error.reason().code(),
                        "{error}"
                    );
                    state
                        .timers
                        .set(state.now.uptime + LOAD_RETRY, Timer::RetryLoads(load.queue));
                }
            }
            Input::DiskSpace(shortage) => {
                state.disk_shortage = shortage;
                state.queues.make_room();
            }
        }
        None
    }

    fn run_requests(&mut self, session: SessionId, requests: Vec<v1::Request>) {
        let Some(connection) = self.connections.get_mut(&session) else {
            return;
        };
        if requests
            .into_iter()
            .all(|request| connection.handle(&mut self.state, request))
        {
            return;
        }
        if let Some(connection) = self.connections.remove(&session) {
            connection.end(&mut self.state, None);
        }
    }

    /// Those that took a message go to the back, so that equals take turns.
    fn serve_queue(&mut self, id: QueueId) {
        let mut waiters = std::mem::take(&mut self.state.queues[id].waiters);
        if waiters.len() > 1 {
            waiters.sort_by_cached_key(|waiter| match waiter {
                Waiter::Handle(session, handle) => {
                    self.connections.get(session)?.precedence(*handle)
                }
                Waiter::Sender(_) => Some(Precedence::TakesAny),
            });
        }
        let mut fed = Vec::new();
        waiters.retain(|&waiter| {
            let served = match waiter {
                Waiter::Sender(session) => self.channels.serve_sender(&mut self.state, session),
                Waiter::Handle(session, handle) => {
                    let connection = self.connections.get_mut(&session);
                    connection
                        .map(|connection| connection.serve(&mut self.state, handle))
                        .unwrap_or_default()
                }
            };
            if served.still_waiting && served.took_message {
                fed.push(waiter);
            }
            served.still_waiting && !served.took_message
        });
        waiters.append(&mut fed);
        self.state.queues[id].waiters = waiters;
        self.channels.start_if_needed(&mut self.state, id);
    }
}

fn damaged(cause: &str) -> Error {
    Error::new(Reason::OBJECT_DAMAGED, cause)
}
