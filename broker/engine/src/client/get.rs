//! Gets and browses, which may wait for a message or for the disk.

use std::{sync::Arc, time::Duration};

use ferrymq_commit_stream::{Place, StreamPosition};
use ferrymq_conversion::Charset;
use ferrymq_mqi_formats::headers::{self, Layout};
use ferrymq_proto::{
    Error, MAX_BODY_BYTES, Message, Reason,
    v1::{self, GetMode, Syncpoint},
};

use super::{
    Answer, Client, Connection, Outcome, conversion,
    progress::{Manner, Midway},
    reader::{self, Cursor, Pick, Picked, Reader},
};
use crate::{
    journal::AT_ONCE,
    queue::{GroupPosition, Scope, Search, Selection},
    spans::Step,
    state::State,
    timers::Timer,
};

const MAX_WAITING_GETS: usize = 10_000;

/// A body with its headers must still fit in a frame, beside its descriptor.
const MAX_LAID_OUT_BYTES: usize = MAX_BODY_BYTES + (2 << 20);

pub struct WaitingGet {
    request: u64,
    mode: GetMode,
    syncpoint: Syncpoint,
    pub selection: Selection,
    lock: bool,
    max_length: Option<usize>,
    accept_truncated: bool,
    convert: Option<Charset>,
    layout: Option<Layout>,
    probe: bool,
    fail_if_quiescing: bool,
    /// When it gives up, by the uptime. `None` waits without limit.
    deadline: Option<Duration>,
    timer: Option<Timer>,
    /// Its turn has come, and it has done what a browse does before it looks.
    begun: bool,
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
        fail_if_quiescing: bool,
    ) -> Result<(), Error> {
        let handle = get.handle;
        let mut get = WaitingGet {
            request,
            fail_if_quiescing,
            layout: get
                .mqi_layout
                .map(|wire| conversion::layout(wire, || self.property_control(state, handle)))
                .transpose()?,
            ..WaitingGet::from_wire(state, get)?
        };
        let (reader, client) = self.open_reader(
            state,
            handle,
            get.mode != GetMode::Unspecified,
            get.removes(),
        )?;
        if client.waiting_gets >= MAX_WAITING_GETS {
            let cause = format!("the connection has {MAX_WAITING_GETS} gets unanswered");
            return Err(Error::new(Reason::RESOURCE_PROBLEM, cause)
                .with_remedy("Wait for some replies, or use a consumer."));
        }
        client.waiting_gets += 1;
        if !reader.gets.is_empty() {
            state.queues.stir(reader.queue);
        } else if let Attempt::Answered(result) = reader.attempt(state, client, &mut get) {
            get.finish(state, client, result);
            return Ok(());
        }
        if let Some(deadline) = get.deadline.filter(|deadline| *deadline > state.now.uptime) {
            let timer = Timer::Wait(reader.queue, state.ids.unique_number());
            state.timers.set(deadline, timer);
            get.timer = Some(timer);
        }
        reader.gets.push_back(get);
        reader.wait(state, client);
        Ok(())
    }

    /// It has no answer of its own.
    pub(super) fn cancel(&mut self, state: &mut State, request: u64) -> Option<Answer> {
        for reader in self
            .handles
            .values_mut()
            .filter_map(|handle| handle.reader.as_mut())
        {
            let index = reader.gets.iter().position(|get| get.request == request);
            if let Some(get) = index.and_then(|index| reader.gets.remove(index)) {
                let error = Error::new(Reason::NO_MSG_AVAILABLE, "the get was cancelled");
                get.finish(state, &mut self.client, Err(error));
                state.queues.stir(reader.queue);
            }
        }
        None
    }

    pub(super) fn unlock(&mut self, state: &mut State, handle: u32) -> Result<Answer, Error> {
        let (handle, _) = self.open_handle(handle)?;
        handle.check_access(
            handle.access.browse,
            Reason::NOT_OPEN_FOR_BROWSE,
            "browsing",
        )?;
        let held = handle
            .reader
            .as_mut()
            .is_some_and(|reader| reader.unlock(state));
        let warning =
            (!held).then(|| Error::new(Reason::NO_MSG_LOCKED, "the handle has no message locked"));
        Ok(Answer::done(AT_ONCE).warned(warning))
    }
}

impl Reader {
    /// Returns whether any of them got a message.
    pub(super) fn serve_gets(&mut self, state: &mut State, client: &mut Client) -> bool {
        let mut gets = std::mem::take(&mut self.gets);
        let mut took_message = false;
        let mut index = 0;
        while let Some(get) = gets.get_mut(index) {
            let was_midway = self.getting.current.is_some();
            match self.attempt(state, client, get) {
                Attempt::Answered(result) => {
                    // A message taken may have moved the handle on to one that an earlier get wants.
                    let moved_on = result.is_ok() && (was_midway || self.getting.current.is_some());
                    took_message |= result.is_ok();
                    gets.remove(index)
                        .into_iter()
                        .zip([result])
                        .for_each(|(get, result)| get.finish(state, client, result));
                    if moved_on {
                        index = 0;
                    }
                }
                Attempt::Waits => index += 1,
                Attempt::Blocked => break,
            }
        }
        self.gets = gets;
        took_message
    }

    pub(super) fn fail_gets(&mut self, state: &mut State, client: &mut Client, error: &Error) {
        self.gets
            .drain(..)
            .for_each(|get| get.finish(state, client, Err(error.clone())));
    }

    /// The handle sees the message that it has locked, though nobody else does.
    fn attempt(&mut self, state: &mut State, client: &mut Client, get: &mut WaitingGet) -> Attempt {
        // Only once, or a browse that waits would keep undoing what others on the handle do.
        if !std::mem::replace(&mut get.begun, true) && !get.removes() && !get.is_under_cursor() {
            self.unlock(state);
            if get.mode == GetMode::BrowseFirst {
                self.cursor = Cursor::START;
            }
        }
        let locked = std::mem::take(&mut self.locked);
        for place in &locked {
            state.queues[self.queue].show(*place);
        }
        let attempt = self
            .try_attempt(state, client, get)
            .unwrap_or_else(|error| Attempt::Answered(Err(error)));
        // One that was too long for its buffer has not been browsed, and keeps its lock.
        let stays = |answer: &Answer| {
            answer
                .warning
                .as_ref()
                .is_some_and(|warning| warning.reason() == Reason::TRUNCATED_MSG_FAILED)
        };
        let browsed =
            !get.removes() && matches!(&attempt, Attempt::Answered(Ok(answer)) if !stays(answer));
        let queue = &mut state.queues[self.queue];
        if !browsed {
            self.locked.extend(
                locked
                    .iter()
                    .filter(|place| queue.pages.is_available(**place)),
            );
        }
        self.locked.iter().for_each(|place| queue.hide(*place));
        if browsed && (get.lock || !locked.is_empty()) {
            state.queues.stir(self.queue);
        }
        attempt
    }

    fn try_attempt(
        &mut self,
        state: &mut State,
        client: &mut Client,
        get: &WaitingGet,
    ) -> Result<Attempt, Error> {
        if get.fail_if_quiescing {
            state.check_not_quiescing()?;
        }
        if !client.has_room() {
            return Ok(Attempt::Blocked);
        }
        let own = client
            .unit
            .own_puts(self.queue)
            .filter(|_| get.syncpoint == Syncpoint::Always);
        let search = Search {
            scope: self.scope_of(get)?,
            selection: &get.selection,
            own,
        };
        match reader::pick(state, self.queue, &search)? {
            Pick::Message(picked) => Ok(Attempt::Answered(
                self.hand_over(state, client, get, picked),
            )),
            Pick::Pending => Ok(Attempt::Blocked),
            Pick::Nothing if get.is_under_cursor() => Err(nothing_under_cursor()),
            Pick::Nothing
                if get
                    .deadline
                    .is_none_or(|deadline| deadline > state.now.uptime) =>
            {
                Ok(Attempt::Waits)
            }
            Pick::Nothing => {
                let name = &state.queues[self.queue].name;
                let which = if get.selection == Selection::ANY {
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
        }
    }

    fn scope_of(&self, get: &WaitingGet) -> Result<Scope, Error> {
        let (midway, from) = match get.mode {
            GetMode::Unspecified => (self.getting.current, Place::FIRST),
            GetMode::BrowseFirst => (None, Place::FIRST),
            GetMode::BrowseNext => self
                .cursor
                .check_order(&get.selection)
                .map(|()| (self.cursor.midway, self.cursor.from))?,
            GetMode::BrowseUnderCursor | GetMode::RemoveUnderCursor => {
                return self
                    .cursor
                    .on
                    .map(Scope::Exactly)
                    .ok_or_else(nothing_under_cursor);
            }
        };
        reader::check_matches(&get.selection, midway)?;
        reader::scope(&get.selection, midway, from)
    }

    fn hand_over(
        &mut self,
        state: &mut State,
        client: &mut Client,
        get: &WaitingGet,
        picked: Picked,
    ) -> Result<Answer, Error> {
        let descriptor = &picked.message.descriptor;
        let shown = get
            .layout
            .and_then(|layout| headers::present(&picked.message, layout))
            .map(Arc::new);
        let length = shown.as_ref().unwrap_or(&picked.message).body.len();
        let mut after = state.queues[self.queue].depends_on;
        let too_long = get.max_length.is_some_and(|max| length > max);
        if get.probe || (too_long && !get.accept_truncated) {
            return Ok(Answer {
                after,
                ..get.cut(
                    shown.unwrap_or(picked.message),
                    Reason::TRUNCATED_MSG_FAILED,
                )
            });
        }
        let persistent = descriptor.is_persistent();
        let syncpoint = get.syncpoint == Syncpoint::Always
            || (get.syncpoint == Syncpoint::IfPersistent && persistent);
        let manner = Manner {
            logical_order: get.selection.logical_order,
            syncpoint,
            persistent,
        };
        let mut broken_off = None;
        if get.removes() {
            // Only a put must keep to one persistence.
            let compared = Manner {
                persistent: self
                    .getting
                    .current
                    .map_or(persistent, |midway| midway.persistent()),
                ..manner
            };
            broken_off = self.getting.check(compared, |midway| {
                midway.next == GroupPosition::of(descriptor)
            })?;
            after = after.max(self.remove(state, client, &picked, manner)?);
        } else {
            self.browse(get, &picked, manner);
        }

        let mut message = shown.unwrap_or(picked.message);
        let room = get.max_length.filter(|_| !too_long);
        let unconverted = get
            .convert
            .and_then(|to| conversion::convert_message(&mut message, to, room).err());
        let answer = get.cut(message, Reason::TRUNCATED_MSG_ACCEPTED);
        Ok(Answer {
            after,
            warning: answer
                .warning
                .or(picked.warning)
                .or(unconverted)
                .or(broken_off),
            ..answer
        })
    }

    /// Returns the commit that the reply must wait for.
    fn remove(
        &mut self,
        state: &mut State,
        client: &mut Client,
        picked: &Picked,
        manner: Manner,
    ) -> Result<StreamPosition, Error> {
        let (queue, descriptor) = (self.queue, &picked.message.descriptor);
        if !manner.syncpoint && manner.persistent && !picked.rest.is_empty() {
            client.unit.check_free()?;
        }
        let reports = picked.reports(state, queue);
        if let (true, Err(error)) = (
            manner.syncpoint,
            client
                .unit
                .check_room(state, 1 + reports.operations)
                .as_ref(),
        ) {
            reports.withdraw(state);
            return Err(error.clone());
        }
        self.getting
            .advance(descriptor, picked.message.body.len(), manner);
        self.saved_context = self
            .saves_context
            .then(|| (descriptor.identity.clone(), descriptor.origin.clone()));
        state.queues[queue].hand_out(picked.first, Step::Get, state.now.wall);
        if manner.syncpoint {
            client
                .unit
                .add_get(&mut state.queues, queue, picked.places());
            client.unit.add_work(&mut state.queues, reports);
            return Ok(AT_ONCE);
        }
        let after = picked
            .places()
            .map(|place| state.queues.remove(queue, place))
            .max();
        Ok(reports.publish(state, after.unwrap_or(AT_ONCE)))
    }

    /// A lock is only noted here; `attempt` hides the message.
    fn browse(&mut self, get: &WaitingGet, picked: &Picked, manner: Manner) {
        if !get.is_under_cursor() {
            let midway = Midway::after(
                &picked.message.descriptor,
                picked.message.body.len(),
                manner,
            );
            self.cursor.move_to(picked, &get.selection, midway);
        }
        self.saved_context = None;
        if get.lock {
            self.locked.extend(picked.places());
        }
    }
}

impl WaitingGet {
    fn from_wire(state: &State, get: v1::Get) -> Result<Self, Error> {
        let contradiction = |cause| Error::new(Reason::OPTIONS_ERROR, cause);
        let unknown = |_| contradiction("the get has an option that is not known");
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
        let mut this = Self {
            request: 0,
            mode: get.mode.try_into().map_err(unknown)?,
            syncpoint: get.syncpoint.try_into().map_err(unknown)?,
            selection: Selection::from_wire(get.selection)?,
            lock: get.lock,
            max_length: match (get.probe, get.mqi_layout) {
                (true, _) => Some(0),
                (_, Some(_)) => Some(get.max_length.map_or(MAX_LAID_OUT_BYTES, |max| {
                    MAX_LAID_OUT_BYTES.min(max as usize)
                })),
                (_, None) => get.max_length.map(|max| max as usize),
            },
            accept_truncated: get.accept_truncated,
            convert: conversion::target(get.convert),
            layout: None,
            probe: get.probe,
            fail_if_quiescing: false,
            deadline,
            timer: None,
            begun: false,
        };
        if !this.removes() && this.syncpoint != Syncpoint::Unspecified {
            return Err(contradiction("a browse cannot be under syncpoint"));
        }
        if this.removes() && this.lock {
            return Err(contradiction("only a browse can lock a message"));
        }
        if this.is_under_cursor() {
            this.selection = Selection {
                assembly: this.selection.assembly,
                ..Selection::ANY
            };
        }
        Ok(this)
    }

    pub fn removes(&self) -> bool {
        matches!(self.mode, GetMode::Unspecified | GetMode::RemoveUnderCursor)
    }

    fn is_under_cursor(&self) -> bool {
        matches!(
            self.mode,
            GetMode::BrowseUnderCursor | GetMode::RemoveUnderCursor
        )
    }

    /// The answer for a message, with the warning `reason` if it had to be cut.
    fn cut(&self, mut message: Arc<Message>, reason: Reason) -> Answer {
        let length = message.body.len();
        let warning = self
            .max_length
            .filter(|max| length > *max || self.probe)
            .map(|max| {
                // A slice would keep the whole body in memory, uncounted, until the client reads it.
                Arc::make_mut(&mut message).body =
                    bytes::Bytes::copy_from_slice(&message.body[..max]);
                Error::new(
                    reason,
                    format!("the message has {length} bytes, and there is room for {max}"),
                )
            });
        Answer::now(Outcome::Got { message, length }).warned(warning)
    }

    fn finish(self, state: &mut State, client: &mut Client, result: Result<Answer, Error>) {
        if let Some((deadline, timer)) = self.deadline.zip(self.timer) {
            state.timers.cancel(deadline, timer);
        }
        client.waiting_gets -= 1;
        client.reply(state, self.request, result);
    }
}

fn nothing_under_cursor() -> Error {
    Error::new(
        Reason::NO_MSG_UNDER_CURSOR,
        "the browse cursor is not on a message that is still there",
    )
}
