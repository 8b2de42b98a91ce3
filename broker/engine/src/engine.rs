//! Takes each input to the part that owns its state, and serves whoever it unblocks.

use std::{
    collections::{BTreeMap, hash_map::Entry},
    time::Duration,
};

use ferrymq_cluster::Identity;
use ferrymq_commit_stream::{Commit, QueueId, Record, RecordKey, Recovered, StreamPosition};
use ferrymq_objects::Definition;
use ferrymq_proto::{
    Error, Reason,
    link::{KeyId, Partner},
    log_ids, v1,
};
use rustc_hash::FxHashMap;

use crate::{
    Input, Now, Output, SessionId,
    channels::Channels,
    client::{Connection, Precedence},
    cluster::Cluster,
    lookups::Lookup,
    queue::Waiter,
    state::State,
    timers::Timer,
};

const LOAD_RETRY: Duration = Duration::from_secs(1);

pub struct Engine {
    pub(crate) state: State,
    pub(crate) connections: FxHashMap<SessionId, Connection>,
    pub(crate) channels: Channels,
    pub(crate) lookups: BTreeMap<SessionId, Lookup>,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// For message and batch ids. It must differ at every start.
    pub seed: u64,
    /// Whether channels may dial.
    pub services: bool,
    /// Of the queue manager's own certificate, by which its clusters know it.
    pub key: KeyId,
}

impl Engine {
    pub fn new(recovered: Recovered, options: Options, now: Now) -> Result<Self, Error> {
        let identity = recovered.records.iter().find_map(|record| match record {
            Record::Identity(identity) => Some(identity.clone()),
            _ => None,
        });
        let identity = identity.ok_or_else(|| damaged("the store does not say whose it is"))?;
        let own = Identity {
            name: identity.name.clone(),
            incarnation: identity.incarnation,
            key: options.key,
        };
        let cluster = Cluster::restore(own, &recovered.records, now.wall)?;
        let mut state = State::new(identity, recovered.position, cluster, options.seed, now);
        for record in &recovered.records {
            match record {
                Record::Object { object, queue } => {
                    state.install(Definition::from_object(object)?, *queue)?
                }
                Record::Pairing { .. } | Record::Invitation { .. } => {
                    state.partners.restore(record.clone())
                }
                Record::ClientOperation { client, operation } => {
                    state.named_clients.restore(client.clone(), *operation)
                }
                other => state.security.restore(other)?,
            }
        }
        if recovered
            .pages
            .iter()
            .any(|page| page.earliest_expiry.is_some())
        {
            state.schedule_sweep();
        }
        let has_gaps = |record| {
            matches!(
                record,
                &Record::Restored {
                    with_gaps: true,
                    ..
                }
            )
        };
        let salvaged_queues = (recovered.records.iter().any(has_gaps))
            .then(|| recovered.pages.iter().map(|page| page.queue).collect());
        if !recovered
            .pages
            .into_iter()
            .all(|page| state.queues.restore(page))
        {
            return Err(damaged("the store holds messages that belong to no queue"));
        }
        let restored = recovered
            .records
            .iter()
            .any(|record| matches!(record, Record::Restored { .. }));
        let mut channels = Channels::restore(&mut state, recovered.records, options.services)?;
        if restored {
            state.cluster.repository.rejoin(now.wall);
            state.queues.journal.delete(RecordKey::Restored);
        }
        state.settle_cluster();
        if restored {
            channels.mark_restored(&mut state);
        }
        if let Some(occupied) = &salvaged_queues {
            channels.mark_salvaged(&mut state, occupied);
        }
        channels.cluster_changed(&mut state);
        Ok(Self {
            state,
            connections: FxHashMap::default(),
            channels,
            lookups: BTreeMap::new(),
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
                Timer::Trigger(queue) => self.state.retry_trigger(queue),
                Timer::Receiver(_) => self.state.queues.make_room(),
                Timer::Traces => self.channels.advance_traces(&mut self.state),
                Timer::Client(session) => self.end_client_if(session, Connection::timer_due),
                Timer::Repository => self.state.tick_repository(),
                Timer::ClusterSenders => self.channels.tend_cluster_senders(&mut self.state),
                Timer::Settle => {}
                Timer::Sweep => {
                    self.state.sweep_scheduled = false;
                    if self.state.queues.start_sweeps(now.wall) {
                        self.state.schedule_sweep();
                    }
                }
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
        let held_until = session
            .map(|session| self.state.outbox.held_until(session))
            .unwrap_or_default();
        self.state
            .queues
            .journal
            .position_if_changed(changes_before)
            .max(held_until)
    }

    /// Whether so much waits to leave for this client that the driver must hold back its requests,
    /// until [`Input::ClientFlushed`] or [`Output::Resumed`] changes that.
    pub fn is_congested(&self, session: SessionId) -> bool {
        self.lookups.contains_key(&session)
            || self
                .connections
                .get(&session)
                .is_some_and(Connection::is_congested)
    }

    /// Serves every waiter that can be served, and returns what must now be written.
    pub fn settle(&mut self) -> Option<Commit> {
        loop {
            let room_made = self.state.queues.take_room_made();
            self.channels.serve_receivers(&mut self.state, room_made);
            let noticed = self.state.fire_due_triggers()
                | self.state.report_expired()
                | self.settle_cluster();
            match self.state.queues.next_stirred(self.state.now.wall) {
                Some(queue) => self.serve_queue(queue),
                None if noticed => {}
                None => break,
            }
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

    /// No output waits for a later commit than this.
    pub fn awaited(&self) -> StreamPosition {
        self.state.outbox.awaited
    }

    /// Refuses new connections, ends consumers and the waits that ask for it, and
    /// has the senders finish what they have sent.
    pub fn quiesce(&mut self) {
        self.state.quiescing = true;
        self.channels.stop_all(&mut self.state, false);
        self.state.queues.stir_all();
    }

    /// Whether ending now would undo no client's work and cut off no sender.
    pub fn is_quiet(&self) -> bool {
        self.channels.is_quiet() && !self.connections.values().any(Connection::has_open_work)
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
        self.channels.stop_all(&mut self.state, true);
        self.channels.end_receivers(&mut self.state, &error);
    }

    /// Returns the client session that the input came from, if any.
    fn dispatch(&mut self, input: Input) -> Option<SessionId> {
        let Self {
            state,
            connections,
            channels,
            lookups,
        } = self;
        match input {
            Input::ClientOpened { session, caller } => {
                connections.insert(session, Connection::new(session, caller));
            }
            Input::Client { session, requests } => {
                self.run_requests(session, requests, false);
                return Some(session);
            }
            Input::ClientFlushed { session, bytes } => {
                connections.get_mut(&session)?.flushed(state, bytes)
            }
            Input::ClientEnded { session, error } => {
                connections.remove(&session)?.end(state, error)
            }
            Input::SenderOpened { session, opening } => {
                channels.open_sender(state, session, opening)
            }
            Input::Sender { session, request } => channels.sender_request(state, session, request),
            Input::ReceiverOpened { session, opening } => {
                channels.open_receiver(state, session, opening)
            }
            Input::Receiver { session, request } => {
                channels.receiver_request(state, session, request)
            }
            Input::Closed { session } => {
                if let Some(connection) = connections.remove(&session) {
                    connection.end(state, None);
                }
                lookups.remove(&session);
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

    /// With `waited`, the first has waited long enough for a cluster's repositories.
    pub(crate) fn run_requests(
        &mut self,
        session: SessionId,
        requests: Vec<v1::Request>,
        mut waited: bool,
    ) {
        if let Some(lookup) = self.lookups.get_mut(&session) {
            return lookup.requests.extend(requests);
        }
        let Some(mut connection) = self.connections.remove(&session) else {
            return;
        };
        let mut disconnects = false;
        let (mut requests, mut goes_on) = (requests.into_iter(), true);
        while goes_on && let Some(request) = requests.next() {
            if !std::mem::take(&mut waited)
                && let Some(wait) = self.state.wait_before(&request)
            {
                self.await_lookup(
                    session,
                    [request].into_iter().chain(requests).collect(),
                    wait,
                );
                break;
            }
            disconnects = matches!(request.verb, Some(v1::request::Verb::Disconnect(_)));
            goes_on = connection.handle(&mut self.state, &self.channels, request);
            let replaced = self.state.named_clients.replaced.take();
            if let Some(older) = replaced.and_then(|older| self.connections.remove(&older)) {
                let error = Error::new(
                    Reason::CLIENT_REPLACED,
                    "a newer connection took this client's name",
                );
                older.end(&mut self.state, Some(error));
            }
        }
        connection.store_operation(&mut self.state);
        if goes_on {
            self.connections.insert(session, connection);
        } else {
            let error = connection.stop_error().filter(|_| !disconnects);
            connection.end(&mut self.state, error);
        }
    }

    /// Ends the connection if `verdict` gives an error to end it with.
    pub(crate) fn end_client_if(
        &mut self,
        session: SessionId,
        verdict: impl FnOnce(&mut Connection, &mut State) -> Option<Error>,
    ) {
        if let Entry::Occupied(mut connection) = self.connections.entry(session)
            && let Some(error) = verdict(connection.get_mut(), &mut self.state)
        {
            connection.remove().end(&mut self.state, Some(error));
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
        self.state.write_depth_events(id);
        self.channels.start_if_needed(&mut self.state, id);
    }
}

fn damaged(cause: &str) -> Error {
    Error::new(Reason::OBJECT_DAMAGED, cause)
}
