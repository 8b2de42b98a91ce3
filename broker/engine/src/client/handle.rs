//! Opening and closing queues.

use std::{collections::VecDeque, sync::Arc};

use ferrymq_commit_stream::Place;
use ferrymq_proto::{Destination, Error, Reason, Target, Transit, v1};

use super::{
    Answer, Client, Connection, Outcome, Precedence, Served, consumer::Consumer, get::WaitingGet,
};
use crate::{
    journal::AT_ONCE,
    queue::{Queue, Waiter},
    routing::Route,
    state::State,
};

pub struct Handle {
    pub id: u32,
    pub route: Route,
    /// Shared by every message put to a remote destination.
    pub transit: Option<Arc<Transit>>,
    pub access: Access,
    /// Where a browse goes on from.
    pub cursor: Place,
    pub gets: VecDeque<WaitingGet>,
    pub consumer: Option<Consumer>,
    opened_as: Destination,
    /// Of the definitions that `route` came from.
    generation: u64,
    /// It is among its queue's waiters.
    waiting: bool,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub input: bool,
    pub exclusive: bool,
    pub browse: bool,
    pub output: bool,
}

impl Connection {
    pub(super) fn open(&mut self, state: &mut State, open: &v1::Open) -> Result<Answer, Error> {
        let opened_as =
            Destination::from_wire(open.destination.as_ref().unwrap_or(&Default::default()))?;
        let limit = state.definitions.queue_manager().max_handles;
        let id = self
            .last_handle
            .checked_add(1)
            .filter(|_| self.handles.len() < limit as usize);
        let id = id.ok_or_else(|| {
            let cause = format!("the connection has no handle left, with MAXHANDS({limit})");
            Error::new(Reason::HANDLE_NOT_AVAILABLE, cause)
        })?;
        let route = state.resolve(&opened_as)?;
        let queue = &mut state.queues[route.queue];
        let access = Access::grant(open, &opened_as, &route, queue)?;
        access.count(queue, 1);

        let resolved = route.remote.clone().unwrap_or_else(|| Destination {
            queue: queue.name.clone(),
            queue_manager: Some(state.identity.name.clone()),
        });
        let transit = route
            .remote
            .clone()
            .map(|remote| Arc::new(Transit::new(vec![Target::new(remote)], 0)));
        let handle = Handle {
            id,
            route,
            transit,
            access,
            cursor: Place::FIRST,
            gets: VecDeque::new(),
            consumer: None,
            opened_as,
            generation: state.definitions.generation(),
            waiting: false,
        };
        self.last_handle = id;
        self.handles.insert(id, handle);
        Ok(Answer::now(Outcome::Opened {
            handle: id,
            resolved,
        }))
    }

    pub(super) fn close(&mut self, state: &mut State, id: u32) -> Result<Answer, Error> {
        let handle = self.handles.remove(&id).ok_or_else(|| not_open(id))?;
        handle.close(state, &mut self.client, &not_open(id));
        self.unthrottle(state);
        Ok(Answer::done(AT_ONCE))
    }

    /// An open handle whose name still leads where it did.
    pub(super) fn usable(
        &mut self,
        state: &State,
        id: u32,
    ) -> Result<(&mut Handle, &mut Client), Error> {
        let handle = self.handles.get_mut(&id).ok_or_else(|| not_open(id))?;
        handle.refresh(state)?;
        Ok((handle, &mut self.client))
    }
}

impl Handle {
    /// Its waiting gets fail with `cause`.
    pub(super) fn close(mut self, state: &mut State, client: &mut Client, cause: &Error) {
        while let Some(get) = self.gets.pop_front() {
            get.finish(state, client, Err(cause.clone()));
        }
        self.return_reserved(state, client);
        self.access.count(&mut state.queues[self.route.queue], -1);
        state.queues.stir(self.route.queue);
    }

    pub(super) fn check_reading(&self, browse: bool) -> Result<(), Error> {
        match browse {
            true => self.check_access(self.access.browse, Reason::NOT_OPEN_FOR_BROWSE, "browsing"),
            false => self.check_access(self.access.input, Reason::NOT_OPEN_FOR_INPUT, "input"),
        }
    }

    pub(super) fn check_access(
        &self,
        granted: bool,
        reason: Reason,
        what: &str,
    ) -> Result<(), Error> {
        if granted {
            return Ok(());
        }
        let name = &self.opened_as;
        Err(Error::new(reason, format!("{name} was not opened for {what}")).with_object(name))
    }

    /// Joins its queue's waiters, unless it is among them.
    pub(super) fn wait(&mut self, state: &mut State, client: &Client) {
        if !std::mem::replace(&mut self.waiting, true) {
            state.queues[self.route.queue]
                .waiters
                .push(Waiter::Handle(client.session, self.id));
        }
    }

    pub(super) fn precedence(&self) -> Precedence {
        let consumer = self
            .consumer
            .as_ref()
            .map(|consumer| (consumer.browse, &consumer.selector));
        let wants = self
            .gets
            .iter()
            .map(|get| (get.browses(), &get.selector))
            .chain(consumer);
        let each = wants.map(|(browse, selector)| match browse {
            true => Precedence::Browses,
            false if selector.is_any() => Precedence::TakesAny,
            false => Precedence::MatchesIds,
        });
        each.min().unwrap_or(Precedence::Browses)
    }

    pub(super) fn serve(&mut self, state: &mut State, client: &mut Client) -> Served {
        let took_message = self.serve_gets(state, client) | self.push_messages(state, client);
        self.waiting =
            !self.gets.is_empty() || self.consumer.as_ref().is_some_and(Consumer::is_live);
        Served {
            took_message,
            still_waiting: self.waiting,
        }
    }

    fn refresh(&mut self, state: &State) -> Result<(), Error> {
        if self.generation == state.definitions.generation() {
            return Ok(());
        }
        let route = state
            .resolve(&self.opened_as)
            .ok()
            .filter(|route| route.leads_to_same_place(&self.route));
        self.route = route.ok_or_else(|| {
            let name = &self.opened_as;
            let cause = format!("the definitions behind {name} have changed since it was opened");
            Error::new(Reason::OBJECT_CHANGED, cause).with_object(name)
        })?;
        self.generation = state.definitions.generation();
        Ok(())
    }
}

impl Access {
    fn grant(
        open: &v1::Open,
        name: &Destination,
        route: &Route,
        queue: &Queue,
    ) -> Result<Self, Error> {
        let mode = v1::Input::try_from(open.input)
            .map_err(|_| Error::new(Reason::OPTIONS_ERROR, "the input option is not known"))?;
        let input = mode != v1::Input::Unspecified;
        if !(input || open.browse || open.output) {
            return Err(
                Error::new(Reason::OPTIONS_ERROR, "the open asks for no access")
                    .with_remedy("Ask for input, browse or output."),
            );
        }
        if let Some(remote) = route.remote.as_ref().filter(|_| input || open.browse) {
            let cause = format!("{name} leads to {remote}, which is on another queue manager");
            return Err(Error::new(Reason::OPTION_NOT_VALID_FOR_TYPE, cause).with_object(name));
        }
        let by_default = mode == v1::Input::QueueDefault && queue.config.default_exclusive;
        let exclusive =
            input && (mode == v1::Input::Exclusive || by_default || !queue.config.shareable);
        if input {
            queue.check_input_free(exclusive)?;
            queue.check_nothing_in_doubt()?;
        }
        Ok(Self {
            input,
            exclusive,
            browse: open.browse,
            output: open.output,
        })
    }

    /// `change` is 1 at the open and -1 at the close.
    fn count(self, queue: &mut Queue, change: i32) {
        let usage = &mut queue.usage;
        usage.handles = usage.handles.strict_add_signed(change);
        usage.input_handles = usage
            .input_handles
            .strict_add_signed(change * i32::from(self.input));
        usage.output_handles = usage
            .output_handles
            .strict_add_signed(change * i32::from(self.output));
        if self.exclusive {
            usage.exclusive = change > 0;
        }
    }
}

pub(super) fn not_open(id: u32) -> Error {
    Error::new(Reason::HOBJ_ERROR, format!("handle {id} is not open"))
}
