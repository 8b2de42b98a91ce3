//! A client's connection: its requests, its handles and its unit of work.

mod consumer;
mod events;
mod get;
mod handle;
mod put;
mod unit_of_work;

use std::collections::BTreeMap;

use ferrymq_commit_stream::StreamPosition;
use ferrymq_proto::{
    Error, QueueName, Reason,
    v1::{self, request::Verb},
};

pub use self::events::{ClientEvent, Outcome};
use self::{handle::Handle, unit_of_work::UnitOfWork};
use crate::{Output, SessionId, journal::AT_ONCE, state::State};

/// Deliveries pause while this much has not left for the client, so a slow reader slows only itself.
const MAX_UNFLUSHED_BYTES: usize = 8 << 20;

const APPLICATION_NAME_CHARS: usize = 28;

/// Who is at the other end of a connection, as the transport proved it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub user: String,
}

pub struct Connection {
    client: Client,
    handles: BTreeMap<u32, Handle>,
    last_handle: u32,
}

/// What the handles of one connection share.
struct Client {
    session: SessionId,
    caller: Caller,
    /// `None` until it has said Hello.
    application: Option<String>,
    unit: UnitOfWork,
    /// A failed put that the client has not yet acknowledged.
    failed_put: Option<Error>,
    unflushed_bytes: usize,
    /// Messages pushed, and neither committed nor returned.
    reserved: u64,
    waiting_gets: usize,
    /// A handle was passed over because of a limit on the connection.
    throttled: bool,
}

/// A request's success, to be told once `after` is durable.
struct Answer {
    outcome: Outcome,
    warning: Option<Error>,
    after: StreamPosition,
}

/// How a waiter stands after it was served.
#[derive(Clone, Copy, Debug, Default)]
pub struct Served {
    pub took_message: bool,
    pub still_waiting: bool,
}

/// Waiters are served in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    MatchesIds,
    TakesAny,
    Browses,
}

impl Connection {
    pub fn new(session: SessionId, caller: Caller) -> Self {
        let client = Client {
            session,
            caller,
            application: None,
            unit: UnitOfWork::default(),
            failed_put: None,
            unflushed_bytes: 0,
            reserved: 0,
            waiting_gets: 0,
            throttled: false,
        };
        Self {
            client,
            handles: BTreeMap::new(),
            last_handle: 0,
        }
    }

    /// Returns whether the connection goes on.
    pub fn handle(&mut self, state: &mut State, request: v1::Request) -> bool {
        let id = request.id;
        let result = match (request.verb, &self.client.application) {
            (Some(Verb::Hello(hello)), None) => {
                let result = self.hello(state, hello);
                let welcome = result.is_ok();
                self.client.reply(state, id, result);
                return welcome;
            }
            (_, None) => Err(Error::new(
                Reason::HCONN_ERROR,
                "the connection has not said Hello",
            )),
            (Some(Verb::Hello(_)), _) => Err(Error::new(
                Reason::ALREADY_CONNECTED,
                "Hello was sent twice",
            )),
            (Some(Verb::Open(open)), _) => self.open(state, &open),
            (Some(Verb::Close(close)), _) => self.close(state, close.handle),
            (Some(Verb::Put(put)), _) => self.put(state, put),
            (Some(Verb::Get(get)), _) => match self.get(state, id, get) {
                Ok(()) => return true,
                Err(error) => Err(error),
            },
            (Some(Verb::Cancel(cancel)), _) => {
                self.cancel(state, cancel.request_id);
                return true;
            }
            (Some(Verb::Consume(consume)), _) => self.consume(state, consume),
            (Some(Verb::Credit(credit)), _) => {
                self.credit(state, &credit);
                return true;
            }
            (Some(Verb::Commit(commit)), _) => self.commit(state, &commit.consumed),
            (Some(Verb::Backout(backout)), _) => self.back_out(state, &backout.consumed),
            (Some(Verb::Resume(_)), _) => {
                self.client.failed_put = None;
                Ok(Answer::done(AT_ONCE))
            }
            (Some(Verb::Disconnect(disconnect)), _) => {
                let result = self.commit(state, &disconnect.consumed).map_err(|error| {
                    let cause =
                        format!("the unit of work was backed out, because {}", error.cause());
                    Error::new(Reason::BACKED_OUT, cause).with_object(error.object())
                });
                self.client.reply(state, id, result);
                return false;
            }
            (None, _) => Err(Error::new(
                Reason::FUNCTION_NOT_SUPPORTED,
                "the request has no verb that this version knows",
            )),
        };
        self.client.reply(state, id, result);
        true
    }

    /// Backs out its work and closes its handles.
    pub fn end(mut self, state: &mut State, error: Option<Error>) {
        self.client.unit.back_out(&mut state.queues);
        let cause = error
            .clone()
            .unwrap_or_else(|| Error::new(Reason::HCONN_ERROR, "the connection has ended"));
        for handle in std::mem::take(&mut self.handles).into_values() {
            handle.close(state, &mut self.client, &cause);
        }
        self.client.send(state, AT_ONCE, ClientEvent::Closed(error));
    }

    pub fn flushed(&mut self, state: &mut State, bytes: usize) {
        self.client.unflushed_bytes = self.client.unflushed_bytes.saturating_sub(bytes);
        self.unthrottle(state);
    }

    pub fn precedence(&self, handle: u32) -> Option<Precedence> {
        self.handles.get(&handle).map(Handle::precedence)
    }

    pub fn serve(&mut self, state: &mut State, handle: u32) -> Served {
        let Some(handle) = self.handles.get_mut(&handle) else {
            return Served::default();
        };
        handle.serve(state, &mut self.client)
    }

    /// Replies can be far larger than their requests, and cannot be paused as deliveries are.
    pub fn is_congested(&self) -> bool {
        self.client.unflushed_bytes >= 2 * MAX_UNFLUSHED_BYTES
    }

    /// Whether ending it now would undo something.
    pub fn has_open_work(&self) -> bool {
        self.client.unit.len() > 0 || self.client.reserved > 0
    }

    /// Whether a handle was opened through this remote definition.
    pub fn routes_via(&self, name: &QueueName) -> bool {
        self.handles
            .values()
            .any(|handle| handle.route.via.contains(name))
    }

    fn hello(&mut self, state: &State, hello: v1::Hello) -> Result<Answer, Error> {
        let own = &state.identity.name;
        if !hello.queue_manager.is_empty() && hello.queue_manager != own.as_str() {
            let wanted: String = hello.queue_manager.chars().take(64).collect();
            let cause = format!("this is queue manager {own}, not {wanted:?}");
            return Err(Error::new(Reason::Q_MGR_NAME_ERROR, cause)
                .with_remedy("Check the name and the address."));
        }
        state.check_not_quiescing()?;
        self.client.application = Some(
            hello
                .application
                .chars()
                .take(APPLICATION_NAME_CHARS)
                .collect(),
        );
        let limits = state.definitions.queue_manager();
        Ok(Answer::now(Outcome::Welcome(v1::Welcome {
            queue_manager: own.to_string(),
            max_message_length: limits.max_message_length,
            max_uncommitted_messages: limits.max_uncommitted,
        })))
    }

    fn commit(&mut self, state: &mut State, consumed: &[v1::Consumed]) -> Result<Answer, Error> {
        self.client.check_no_failed_put()?;
        self.take_consumed(state, consumed)?;
        let after = self.client.unit.commit(&mut state.queues);
        self.unthrottle(state);
        Ok(Answer::done(after))
    }

    fn back_out(&mut self, state: &mut State, consumed: &[v1::Consumed]) -> Result<Answer, Error> {
        self.take_consumed(state, consumed)?;
        self.client.unit.back_out(&mut state.queues);
        self.client.failed_put = None;
        for handle in self.handles.values_mut() {
            handle.return_reserved(state, &mut self.client);
        }
        self.unthrottle(state);
        Ok(Answer::done(AT_ONCE))
    }

    fn unthrottle(&mut self, state: &mut State) {
        if std::mem::take(&mut self.client.throttled) {
            self.handles
                .values()
                .for_each(|handle| state.queues.stir(handle.route.queue));
        }
    }
}

impl Client {
    fn reply(&mut self, state: &mut State, id: u64, result: Result<Answer, Error>) {
        let (outcome, warning, after) = match result {
            Ok(answer) => (Ok(answer.outcome), answer.warning, answer.after),
            Err(error) => (Err(error), None, AT_ONCE),
        };
        self.send(
            state,
            after,
            ClientEvent::Reply {
                id,
                outcome,
                warning,
            },
        );
    }

    fn send(&mut self, state: &mut State, after: StreamPosition, event: ClientEvent) {
        self.unflushed_bytes += event.message_bytes();
        state
            .outbox
            .send(after, Output::Client(self.session, event));
    }

    /// Whether another message may be sent now. If not, its handles are served again when one may.
    fn has_room(&mut self) -> bool {
        let room = self.unflushed_bytes < MAX_UNFLUSHED_BYTES;
        self.throttled |= !room;
        room
    }

    fn check_no_failed_put(&self) -> Result<(), Error> {
        let Some(failure) = &self.failed_put else {
            return Ok(());
        };
        let cause = format!(
            "an earlier put failed with {}, and that is not yet acknowledged",
            failure.reason()
        );
        Err(Error::new(Reason::EARLIER_PUT_FAILED, cause).with_object(failure.object()))
    }
}

impl Answer {
    fn done(after: StreamPosition) -> Self {
        Self {
            outcome: Outcome::Done,
            warning: None,
            after,
        }
    }

    fn now(outcome: Outcome) -> Self {
        Self {
            outcome,
            warning: None,
            after: AT_ONCE,
        }
    }
}
