//! A client's connection: its requests, its handles and its unit of work.

mod admission;
mod answer;
mod attributes;
mod binding;
mod consumer;
mod context;
pub mod conversion;
mod events;
mod get;
mod handle;
mod instance;
mod named;
mod numbering;
mod open;
mod progress;
mod put;
mod reader;
mod status;
mod unit_of_work;

use std::collections::BTreeMap;

use ferrymq_commit_stream::{ClientKey, StreamPosition};
use ferrymq_proto::{
    Error, Introduction, QueueName, Reason,
    v1::{self, request::Verb},
};
use ferrymq_security::{Principal, Standing};

pub use self::{
    admission::{Admissions, LOCAL_ADDRESS},
    events::{ClientEvent, Outcome, Sent},
    instance::Instance,
    named::NamedClients,
    reader::Precedence,
};
use self::{answer::Answer, handle::Handle, named::Name, unit_of_work::UnitOfWork};
use crate::{
    Caller, Output, SessionId, channels::Channels, journal::AT_ONCE, security::Purpose,
    state::State,
};

/// Deliveries pause while this much has not left for the client, so a slow reader slows only itself.
const MAX_UNFLUSHED_BYTES: usize = 8 << 20;

pub struct Connection {
    client: Client,
    handles: BTreeMap<u32, Handle>,
    last_handle: u32,
}

/// What the handles of one connection share.
struct Client {
    session: SessionId,
    caller: Caller,
    /// Until it has said Hello, a name with no rights.
    principal: Principal,
    /// `None` until it has said Hello.
    application: Option<String>,
    name: Option<Name>,
    /// `None` for a local client that names no channel.
    instance: Option<Instance>,
    unit: UnitOfWork,
    /// A failed put that the client has not yet acknowledged.
    failed_put: Option<Error>,
    /// Results for each destination, which go with the reply to the request in hand.
    destinations: Vec<v1::DestinationResult>,
    unflushed_bytes: usize,
    /// Messages pushed, and neither committed nor returned.
    reserved: u64,
    waiting_gets: usize,
    /// A handle was passed over because of a limit on the connection.
    throttled: bool,
}

/// How a waiter stands after it was served.
#[derive(Clone, Copy, Debug, Default)]
pub struct Served {
    pub took_message: bool,
    pub still_waiting: bool,
}

impl Connection {
    pub fn new(session: SessionId, caller: Caller) -> Self {
        let client = Client {
            session,
            caller,
            principal: Principal::new(Standing::Named, ""),
            application: None,
            name: None,
            instance: None,
            unit: UnitOfWork::default(),
            failed_put: None,
            destinations: Vec::new(),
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

    /// Returns whether the connection goes on. Call `store_operation` after the last of a group.
    pub fn handle(&mut self, state: &mut State, channels: &Channels, request: v1::Request) -> bool {
        let (id, operation) = (request.id, request.operation);
        let is_put = matches!(request.verb, Some(Verb::Put(_)));
        let is_last = matches!(request.verb, Some(Verb::Disconnect(_)));
        let ends_unit = matches!(request.verb, Some(Verb::Commit(_) | Verb::Backout(_)));
        let forgets = matches!(
            request.verb,
            Some(Verb::Disconnect(v1::Disconnect {
                forget_name: true,
                ..
            }))
        );
        let instance = self.client.instance.as_mut();
        let carried = instance.map_or(Ok(()), |instance| {
            instance.note_request(state.now, &request)
        });
        let checked = self.client.check_request(state, &request).and(carried);
        let Some(mut result) = checked
            .and_then(|()| self.perform(state, channels, request))
            .transpose()
        else {
            return true;
        };
        match (&mut result, &mut self.client.name) {
            (Ok(answer), Some(name)) if forgets => {
                answer.after = state.named_clients.forget(name, &mut state.queues.journal)
            }
            (Ok(answer), Some(name)) if operation != 0 => {
                name.performed(operation);
                answer.after = state.queues.journal.open_commit();
            }
            (Err(error), _) if is_put => {
                self.client.failed_put.get_or_insert_with(|| error.clone());
            }
            (Err(error), _) if is_last => {
                let cause = format!("the unit of work was backed out, because {}", error.cause());
                *error = Error::new(Reason::BACKED_OUT, cause).with_object(error.object());
            }
            _ => {}
        }
        self.client.reply(state, id, result);
        let has_finished = self.instance().is_some_and(Instance::is_stopping)
            && (ends_unit || !self.has_open_work());
        !is_last && !has_finished && self.client.application.is_some()
    }

    pub fn caller(&self) -> &Caller {
        &self.client.caller
    }

    pub fn store_operation(&mut self, state: &mut State) {
        if let Some(name) = &mut self.client.name {
            state.named_clients.store(name, &mut state.queues.journal);
        }
    }

    /// Backs out its work and closes its handles.
    pub fn end(mut self, state: &mut State, error: Option<Error>) {
        self.client.unit.back_out(state);
        let cause = error
            .clone()
            .unwrap_or_else(|| Error::new(Reason::HCONN_ERROR, "the connection has ended"));
        for handle in std::mem::take(&mut self.handles).into_values() {
            handle.close(state, &mut self.client, &cause);
        }
        if let Some(name) = &self.client.name {
            state.named_clients.release(name, self.client.session);
        }
        if let Some(instance) = &mut self.client.instance {
            instance.end(state);
        }
        self.client.send(state, AT_ONCE, ClientEvent::Closed(error));
    }

    pub fn flushed(&mut self, state: &mut State, bytes: usize) {
        self.client.unflushed_bytes = self.client.unflushed_bytes.saturating_sub(bytes);
        self.unthrottle(state);
    }

    pub fn precedence(&self, handle: u32) -> Option<Precedence> {
        Some(self.handles.get(&handle)?.reader.as_ref()?.precedence())
    }

    pub fn serve(&mut self, state: &mut State, handle: u32) -> Served {
        let Some(handle) = self.handles.get_mut(&handle) else {
            return Served::default();
        };
        let readable = handle.check_readable(state);
        handle
            .reader
            .as_mut()
            .map(|reader| reader.serve(state, &mut self.client, readable))
            .unwrap_or_default()
    }

    /// Replies can be far larger than their requests, and cannot be paused as deliveries are.
    pub fn is_congested(&self) -> bool {
        self.client.unflushed_bytes >= 2 * MAX_UNFLUSHED_BYTES
    }

    /// Whether ending it now would undo something.
    pub fn has_open_work(&self) -> bool {
        self.client.unit.is_open() || self.client.reserved > 0
    }

    /// Whether a handle was opened through this alias or remote definition.
    pub fn routes_via(&self, name: &QueueName) -> bool {
        self.handles
            .values()
            .flat_map(Handle::bindings)
            .any(|binding| binding.route.via.contains(name))
    }

    /// `None` if it has no reply, or is answered by other means.
    fn perform(
        &mut self,
        state: &mut State,
        channels: &Channels,
        request: v1::Request,
    ) -> Result<Option<Answer>, Error> {
        let unknown = || {
            Error::new(
                Reason::FUNCTION_NOT_SUPPORTED,
                "the request has no verb that this version knows",
            )
        };
        let answer = match request.verb.ok_or_else(unknown)? {
            Verb::Hello(hello) => self.hello(state, channels, hello),
            Verb::Open(open) => self.open(state, &open),
            Verb::Close(close) => self.close(state, &close),
            Verb::Put(put) => self.put(state, put),
            Verb::Get(get) => {
                return self
                    .get(state, request.id, get, request.fail_if_quiescing)
                    .map(|()| None);
            }
            Verb::Cancel(cancel) => return Ok(self.cancel(state, cancel.request_id)),
            Verb::Unlock(unlock) => self.unlock(state, unlock.handle),
            Verb::Consume(consume) => self.consume(state, consume),
            Verb::Credit(credit) => return Ok(self.credit(state, &credit)),
            Verb::Commit(v1::Commit { consumed })
            | Verb::Disconnect(v1::Disconnect { consumed, .. }) => self.commit(state, &consumed),
            Verb::Backout(backout) => self.back_out(state, &backout.consumed),
            Verb::Resume(_) => {
                self.client.failed_put = None;
                Ok(Answer::done(AT_ONCE))
            }
            Verb::Inquire(inquire) => self.inquire(state, &inquire),
            Verb::Set(set) => self.set(state, set),
            Verb::TriggerEnded(ended) => self.trigger_ended(state, &ended),
        };
        answer.map(Some)
    }

    fn hello(
        &mut self,
        state: &mut State,
        channels: &Channels,
        mut hello: v1::Hello,
    ) -> Result<Answer, Error> {
        let own = &state.identity.name;
        if !hello.queue_manager.is_empty() && hello.queue_manager != own.as_str() {
            let wanted: String = hello.queue_manager.chars().take(64).collect();
            let cause = format!("this is queue manager {own}, not {wanted:?}");
            return Err(Error::new(Reason::Q_MGR_NAME_ERROR, cause)
                .with_remedy("Check the name and the address."));
        }
        state.check_not_quiescing()?;
        hello.application = hello
            .application
            .chars()
            .take(ferrymq_proto::MAX_APPL_NAME)
            .collect();
        let caller = &mut self.client.caller;
        if !hello.channel.is_empty() {
            caller.channel = Some(Introduction::channel_named(&hello.channel)?);
        }
        self.client.principal = state.admit_client(caller, Purpose::Messaging)?;
        // Clients that are given one MCAUSER must not be able to take each other's names.
        let user = match (caller.proven_name(), caller.channel_in_use()) {
            (None, Some(channel)) => format!("anonymous:{channel}"),
            (name, _) => name.unwrap_or_default().to_owned(),
        };
        let key = ClientKey {
            user,
            name: std::mem::take(&mut hello.client_name),
        };
        let replaced = state.named_clients.holder(&key);
        let instance = Instance::admit(state, channels, &self.client, &hello, replaced)?;
        let mut after = AT_ONCE;
        if !key.name.is_empty() {
            self.client.name = Some(state.named_clients.claim(
                key,
                hello.client_instance,
                self.client.session,
            )?);
            // Its last operation may have come a moment ago, on the connection that this one replaces.
            after = state.queues.journal.position();
        }
        self.client.instance = instance.map(|instance| instance.begin(state));
        self.client.application = Some(hello.application);
        let last = self
            .client
            .name
            .as_ref()
            .map(|name| name.last_operation)
            .unwrap_or_default();
        let settings = state.definitions.queue_manager();
        let welcome = v1::Welcome {
            queue_manager: state.identity.name.to_string(),
            max_message_length: self.client.max_message_length(state),
            max_uncommitted_messages: settings.max_uncommitted,
            last_operation: last.number,
            last_instance: last.instance,
            user: self.client.principal.name().to_owned(),
            connection_id: self.client.session.0,
            dead_letter_queue: settings
                .dead_letter_queue
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
        };
        Ok(Answer {
            after,
            ..Answer::now(Outcome::Welcome(welcome))
        })
    }

    fn commit(&mut self, state: &mut State, consumed: &[v1::Consumed]) -> Result<Answer, Error> {
        self.take_consumed(state, consumed)?;
        let after = self.client.unit.commit(state);
        self.handles.values_mut().for_each(Handle::committed);
        self.unthrottle(state);
        Ok(Answer::done(after))
    }

    fn back_out(&mut self, state: &mut State, consumed: &[v1::Consumed]) -> Result<Answer, Error> {
        self.take_consumed(state, consumed)?;
        self.client.unit.back_out(state);
        self.client.failed_put = None;
        self.handles
            .values_mut()
            .for_each(|handle| handle.backed_out(state, &mut self.client));
        self.unthrottle(state);
        Ok(Answer::done(AT_ONCE))
    }

    fn unthrottle(&mut self, state: &mut State) {
        if std::mem::take(&mut self.client.throttled) {
            let readers = self
                .handles
                .values()
                .filter_map(|handle| handle.reader.as_ref());
            readers.for_each(|reader| state.queues.stir(reader.queue));
        }
    }
}

impl Client {
    /// What holds for a request whatever its verb does.
    fn check_request(&self, state: &State, request: &v1::Request) -> Result<(), Error> {
        match (
            matches!(request.verb, Some(Verb::Hello(_))),
            self.application.is_some(),
        ) {
            (true, true) => {
                return Err(Error::new(
                    Reason::ALREADY_CONNECTED,
                    "Hello was sent twice",
                ));
            }
            (false, false) => {
                return Err(Error::new(
                    Reason::HCONN_ERROR,
                    "the connection has not said Hello",
                ));
            }
            _ => {}
        }
        let ends_unit = matches!(request.verb, Some(Verb::Commit(_) | Verb::Disconnect(_)));
        if let Some(failure) = self
            .failed_put
            .as_ref()
            .filter(|_| ends_unit || matches!(request.verb, Some(Verb::Put(_))))
        {
            let cause = format!(
                "an earlier put failed with {}, and that is not yet acknowledged",
                failure.reason()
            );
            return Err(Error::new(Reason::EARLIER_PUT_FAILED, cause).with_object(failure.object()));
        }
        if request.fail_if_quiescing {
            state.check_not_quiescing()?;
        }
        if request.operation == 0 {
            return Ok(());
        }
        let lasts = ends_unit
            || matches!(
                request.verb,
                Some(Verb::Put(v1::Put {
                    syncpoint: false,
                    ..
                }))
            );
        let Some(name) = self.name.as_ref().filter(|_| lasts) else {
            let cause = "only a named client's commit, or its put outside syncpoint, takes an operation number";
            return Err(Error::new(Reason::OPTIONS_ERROR, cause));
        };
        if request.operation <= name.last_operation.number {
            let cause = format!(
                "operation {} is not above the last, {}",
                request.operation, name.last_operation.number
            );
            return Err(Error::new(Reason::OPERATION_REPEATED, cause));
        }
        Ok(())
    }

    fn max_message_length(&self, state: &State) -> u32 {
        let own = state.definitions.queue_manager().max_message_length;
        let channel = self.instance.as_ref().and_then(Instance::message_limit);
        channel.map_or(own, |channel| channel.min(own))
    }

    fn reply(&mut self, state: &mut State, id: u64, result: Result<Answer, Error>) {
        let (outcome, warning, after) = match result {
            Ok(answer) => (Ok(answer.outcome), answer.warning, answer.after),
            Err(error) => (Err(error), None, AT_ONCE),
        };
        let destinations = std::mem::take(&mut self.destinations);
        self.send(
            state,
            after,
            ClientEvent::Reply {
                id,
                outcome,
                warning,
                destinations,
            },
        );
    }

    fn send(&mut self, state: &mut State, after: StreamPosition, event: ClientEvent) {
        if let Some(instance) = &mut self.instance {
            instance.note_event(state.now, &event);
        }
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
}
