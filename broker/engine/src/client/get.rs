//! Gets and browses, which may wait for a message or for the disk.

use std::time::Duration;

use ferrymq_commit_stream::Place;
use ferrymq_proto::{Error, Reason, v1, v1::GetMode};

use super::{Answer, Client, Connection, Outcome, handle::Handle};
use crate::{
    queue::{Found, Search, Selector},
    state::State,
    timers::Timer,
};

const MAX_WAITING_GETS: usize = 10_000;

pub struct WaitingGet {
    request: u64,
    mode: GetMode,
    syncpoint: bool,
    pub selector: Selector,
    /// When it gives up, by the uptime. `None` waits without limit.
    deadline: Option<Duration>,
    timer: Option<Timer>,
}

enum Attempt {
    Answered(Result<Answer, Error>),
    /// The queue has nothing for it yet.
    Waits,
    /// It cannot be decided yet, and later gets on the handle must not pass it.
    Blocked,
}

impl Connection {
    /// Replies by itself, now or later, unless it returns an error.
    pub(super) fn get(
        &mut self,
        state: &mut State,
        request: u64,
        get: v1::Get,
    ) -> Result<(), Error> {
        let (handle, client) = self.usable(state, get.handle)?;
        let mut get = WaitingGet::new(state, request, get)?;
        handle.check_reading(get.browses())?;
        if client.waiting_gets >= MAX_WAITING_GETS {
            let cause = format!("the connection has {MAX_WAITING_GETS} gets unanswered");
            return Err(Error::new(Reason::RESOURCE_PROBLEM, cause)
                .with_remedy("Wait for some replies, or use a consumer."));
        }
        client.waiting_gets += 1;
        if !handle.gets.is_empty() {
            state.queues.stir(handle.route.queue);
        } else if let Attempt::Answered(result) = handle.attempt(state, client, &get) {
            get.finish(state, client, result);
            return Ok(());
        }
        if let Some(deadline) = get.deadline.filter(|deadline| *deadline > state.now.uptime) {
            let timer = Timer::Wait(handle.route.queue, state.ids.unique_number());
            state.timers.set(deadline, timer);
            get.timer = Some(timer);
        }
        handle.gets.push_back(get);
        handle.wait(state, client);
        Ok(())
    }

    pub(super) fn cancel(&mut self, state: &mut State, request: u64) {
        for handle in self.handles.values_mut() {
            let index = handle.gets.iter().position(|get| get.request == request);
            if let Some(get) = index.and_then(|index| handle.gets.remove(index)) {
                let error = Error::new(Reason::NO_MSG_AVAILABLE, "the get was cancelled");
                get.finish(state, &mut self.client, Err(error));
                state.queues.stir(handle.route.queue);
            }
        }
    }
}

impl Handle {
    /// Returns whether any of them got a message.
    pub(super) fn serve_gets(&mut self, state: &mut State, client: &mut Client) -> bool {
        let mut gets = std::mem::take(&mut self.gets);
        let mut took_message = false;
        let mut index = 0;
        while let Some(get) = gets.get(index) {
            match self.attempt(state, client, get) {
                Attempt::Answered(result) => {
                    took_message |= result.is_ok();
                    if let Some(get) = gets.remove(index) {
                        get.finish(state, client, result);
                    }
                }
                Attempt::Waits => index += 1,
                Attempt::Blocked => break,
            }
        }
        self.gets = gets;
        took_message
    }

    fn attempt(&mut self, state: &mut State, client: &mut Client, get: &WaitingGet) -> Attempt {
        self.try_attempt(state, client, get)
            .unwrap_or_else(|error| Attempt::Answered(Err(error)))
    }

    fn try_attempt(
        &mut self,
        state: &mut State,
        client: &mut Client,
        get: &WaitingGet,
    ) -> Result<Attempt, Error> {
        let queue = self.route.queue;
        state.queues[queue].check_get_enabled()?;
        if get.syncpoint {
            client.unit.check_room(state)?;
        }
        if !client.has_room() {
            return Ok(Attempt::Blocked);
        }
        let search = Search {
            from: if get.mode == GetMode::BrowseNext {
                self.cursor
            } else {
                Place::FIRST
            },
            selector: &get.selector,
            own: client.unit.own_puts(queue).filter(|_| get.syncpoint),
        };
        match state.queues.search(queue, &search, state.now.wall)? {
            Found::Message(place) => Ok(Attempt::Answered(Ok(
                self.deliver(state, client, get, place)
            ))),
            Found::Pending => Ok(Attempt::Blocked),
            Found::Nothing
                if get
                    .deadline
                    .is_some_and(|deadline| deadline <= state.now.uptime) =>
            {
                let name = &state.queues[queue].name;
                let which = if get.selector.is_any() {
                    "no message"
                } else {
                    "no message that matches"
                };
                Err(Error::new(
                    Reason::NO_MSG_AVAILABLE,
                    format!("queue {name} has {which}"),
                )
                .with_object(name))
            }
            Found::Nothing => state.check_not_quiescing().map(|()| Attempt::Waits),
        }
    }

    fn deliver(
        &mut self,
        state: &mut State,
        client: &mut Client,
        get: &WaitingGet,
        place: Place,
    ) -> Answer {
        let queue = &mut state.queues[self.route.queue];
        let outcome = Outcome::Message(queue.outgoing(place, state.now.wall));
        let (id, mut after) = (queue.id, queue.depends_on);
        if get.browses() {
            self.cursor = place.next();
            return Answer {
                outcome,
                warning: None,
                after,
            };
        }
        queue.usage.last_get = Some(state.now.wall);
        if get.syncpoint {
            client.unit.add_get(&mut state.queues, id, place);
        } else {
            after = after.max(state.queues.remove(id, place));
        }
        Answer {
            outcome,
            warning: None,
            after,
        }
    }
}

impl WaitingGet {
    fn new(state: &State, request: u64, get: v1::Get) -> Result<Self, Error> {
        let mode = GetMode::try_from(get.mode)
            .map_err(|_| Error::new(Reason::OPTIONS_ERROR, "the get's mode is not known"))?;
        if get.syncpoint && mode != GetMode::Unspecified {
            return Err(Error::new(
                Reason::OPTIONS_ERROR,
                "a browse cannot be under syncpoint",
            ));
        }
        let deadline = match u64::try_from(get.wait_ms) {
            Ok(millis) => Some(
                state
                    .now
                    .uptime
                    .saturating_add(Duration::from_millis(millis)),
            ),
            Err(_) if get.wait_ms == -1 => None,
            Err(_) => {
                return Err(Error::new(
                    Reason::WAIT_INTERVAL_ERROR,
                    format!("the wait is {} ms", get.wait_ms),
                ));
            }
        };
        let selector = Selector::from_wire(get.selector)?;
        Ok(Self {
            request,
            mode,
            syncpoint: get.syncpoint,
            selector,
            deadline,
            timer: None,
        })
    }

    pub fn browses(&self) -> bool {
        self.mode != GetMode::Unspecified
    }

    pub(super) fn finish(
        self,
        state: &mut State,
        client: &mut Client,
        result: Result<Answer, Error>,
    ) {
        if let Some((deadline, timer)) = self.deadline.zip(self.timer) {
            state.timers.cancel(deadline, timer);
        }
        client.waiting_gets -= 1;
        client.reply(state, self.request, result);
    }
}
