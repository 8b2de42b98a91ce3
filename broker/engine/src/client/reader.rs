//! The reading side of a handle: what its gets and its consumer share.

use std::{collections::VecDeque, sync::Arc};

use ferrymq_commit_stream::{Place, QueueId};
use ferrymq_proto::{Descriptor, Error, Message, MessageFlags, Reason, Timestamp, v1::Assembly};

use super::{
    Client, Served,
    consumer::Consumer,
    context::SavedContext,
    get::WaitingGet,
    progress::{Midway, Progress},
};
use crate::{
    placing::{ReportKind, Work},
    queue::{Found, GroupPosition, Queue, Scope, Search, Selection, Waiter},
    state::State,
};

pub struct Reader {
    pub handle: u32,
    pub queue: QueueId,
    pub getting: Progress,
    pub cursor: Cursor,
    /// The browsed message that it keeps from other handles, in one or more segments.
    pub locked: Vec<Place>,
    pub saves_context: bool,
    pub saved_context: Option<SavedContext>,
    pub gets: VecDeque<WaitingGet>,
    pub consumer: Option<Consumer>,
    /// It is among its queue's waiters.
    waiting: bool,
}

#[derive(Clone, Copy)]
pub struct Cursor {
    /// The message last browsed.
    pub on: Option<Place>,
    /// Where the search for the next message, or in logical order the next group, starts.
    pub from: Place,
    pub midway: Option<Midway>,
    /// Whether the browse is in logical order, once it has begun.
    pub logical_order: Option<bool>,
}

/// Waiters are served in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    MatchesIds,
    TakesAny,
    Browses,
}

pub enum Pick {
    Message(Picked),
    /// The store is being read.
    Pending,
    Nothing,
}

/// A message that is ready to be handed over. Nothing has been done to the queue yet.
pub struct Picked {
    pub first: Place,
    /// The further segments that were joined to it.
    pub rest: Vec<Place>,
    pub message: Arc<Message>,
    pub warning: Option<Error>,
    /// It came next in a group or logical message, rather than next on the queue.
    pub followed: bool,
}

impl Reader {
    pub fn new(handle: u32, queue: QueueId, saves_context: bool) -> Self {
        Self {
            handle,
            queue,
            getting: Progress::default(),
            cursor: Cursor::START,
            locked: Vec::new(),
            saves_context,
            saved_context: None,
            gets: VecDeque::new(),
            consumer: None,
            waiting: false,
        }
    }

    pub fn precedence(&self) -> Precedence {
        let consumer = self
            .consumer
            .as_ref()
            .map(|consumer| (consumer.browse, &consumer.selection));
        let wants = self
            .gets
            .iter()
            .map(|get| (!get.removes(), &get.selection))
            .chain(consumer);
        let each = wants.map(|(browse, selection)| match browse {
            true => Precedence::Browses,
            false if selection.matches_on_id() => Precedence::MatchesIds,
            false => Precedence::TakesAny,
        });
        each.min().unwrap_or(Precedence::Browses)
    }

    /// If the queue is not `readable`, everything that waits ends with that error.
    pub(super) fn serve(
        &mut self,
        state: &mut State,
        client: &mut Client,
        readable: Result<(), Error>,
    ) -> Served {
        let mut took_message = false;
        match readable {
            Ok(()) => {
                took_message = self.serve_gets(state, client) | self.push_messages(state, client)
            }
            Err(error) => {
                self.fail_gets(state, client, &error);
                self.end_consumer(state, client, error);
            }
        }
        self.waiting = self.is_waiting();
        Served {
            took_message,
            still_waiting: self.waiting,
        }
    }

    pub fn is_waiting(&self) -> bool {
        !self.gets.is_empty() || self.consumer.as_ref().is_some_and(Consumer::is_live)
    }

    /// Joins its queue's waiters, unless it is among them.
    pub(super) fn wait(&mut self, state: &mut State, client: &Client) {
        if !std::mem::replace(&mut self.waiting, true) {
            state.queues[self.queue]
                .waiters
                .push(Waiter::Handle(client.session, self.handle));
        }
    }

    pub(super) fn close(mut self, state: &mut State, client: &mut Client, cause: &Error) {
        self.fail_gets(state, client, cause);
        self.return_reserved(state, client);
        self.unlock(state);
    }

    /// Returns whether it held a lock.
    pub fn unlock(&mut self, state: &mut State) -> bool {
        let held = !self.locked.is_empty();
        self.locked
            .drain(..)
            .for_each(|place| state.queues.release(self.queue, place));
        held
    }
}

impl Cursor {
    pub const START: Self = Self {
        on: None,
        from: Place::FIRST,
        midway: None,
        logical_order: None,
    };

    pub fn check_order(&self, selection: &Selection) -> Result<(), Error> {
        if self
            .logical_order
            .is_none_or(|before| before == selection.logical_order)
        {
            return Ok(());
        }
        Err(Error::new(
            Reason::INCONSISTENT_BROWSE,
            "logical order was switched within a browse",
        ))
    }

    pub fn move_to(&mut self, picked: &Picked, selection: &Selection, midway: Option<Midway>) {
        let from = if picked.followed {
            self.from
        } else {
            picked.first.next()
        };
        *self = Self {
            on: Some(picked.first),
            from,
            midway,
            logical_order: Some(selection.logical_order),
        };
    }
}

impl Picked {
    pub fn places(&self) -> impl Iterator<Item = Place> {
        std::iter::once(self.first).chain(self.rest.iter().copied())
    }

    /// The delivery reports that removing it calls for, as yet unpublished.
    pub fn reports(&self, state: &mut State, queue: QueueId) -> Work {
        let mut work = Work::default();
        if self.message.descriptor.report != 0 {
            let segments: Vec<_> = self
                .places()
                .map(|place| state.queues[queue].outgoing(place, state.now.wall))
                .collect();
            segments.iter().for_each(|segment| {
                state.report(ReportKind::Delivery, segment, &mut work);
            });
        }
        work
    }
}

/// Where a reader that stands `midway` must look next. Otherwise it looks from `from` on.
pub fn scope(selection: &Selection, midway: Option<Midway>, from: Place) -> Result<Scope, Error> {
    let follows = |midway: &Midway| {
        selection.logical_order
            || (selection.assembly == Assembly::InOrder && midway.is_within_message())
    };
    match midway.filter(follows) {
        None => Ok(Scope::From(from)),
        // The rest of a message must not pass for a whole one.
        Some(midway) if selection.assembly == Assembly::Joined && midway.is_within_message() => {
            Err(midway.unfinished())
        }
        Some(midway) => Ok(Scope::Following(midway.next)),
    }
}

/// In logical order, what comes next is decided already.
pub fn check_matches(selection: &Selection, midway: Option<Midway>) -> Result<(), Error> {
    if !selection.logical_order {
        return Ok(());
    }

    let next: Option<GroupPosition> = midway.map(|midway| midway.next);
    let agrees = selection
        .group_id
        .zip(next)
        .is_none_or(|(group, next)| group == next.group)
        && selection
            .sequence
            .is_none_or(|sequence| sequence == next.map_or(1, |next| next.sequence))
        && selection
            .offset
            .is_none_or(|offset| offset == next.map_or(0, |next| next.offset));
    if agrees {
        return Ok(());
    }
    Err(Error::new(
        Reason::MATCH_OPTIONS_ERROR,
        "the get matches on a message that is not next in logical order",
    ))
}

pub fn pick(state: &mut State, queue: QueueId, search: &Search) -> Result<Pick, Error> {
    let (first, mut rest) = match state.queues.search(queue, search, state.now.wall)? {
        Found::Message { first, rest } => (first, rest),
        Found::Pending => return Ok(Pick::Pending),
        Found::Nothing => return Ok(Pick::Nothing),
    };
    let queue = &state.queues[queue];
    let mut message = queue.outgoing(first, state.now.wall);
    let mut warning = None;
    if search.selection.assembly == Assembly::Joined
        && message.descriptor.flags.intersects(MessageFlags::SEGMENT)
    {
        warning = join(
            queue,
            Arc::make_mut(&mut message),
            &mut rest,
            state.now.wall,
        );
    }
    Ok(Pick::Message(Picked {
        first,
        rest,
        message,
        warning,
        followed: matches!(search.scope, Scope::Following(_)),
    }))
}

/// Appends the further segments to the first. It stops, with a warning, at one in another character
/// set or encoding, and leaves in `rest` those that it took.
fn join(
    queue: &Queue,
    message: &mut Message,
    rest: &mut Vec<Place>,
    now: Timestamp,
) -> Option<Error> {
    let segments: Vec<_> = rest
        .iter()
        .map(|place| queue.outgoing(*place, now))
        .collect();
    let differs = |other: &Descriptor| match &message.descriptor {
        first if first.ccsid != other.ccsid => Some(Reason::INCONSISTENT_CCSIDS),
        first if first.encoding != other.encoding => Some(Reason::INCONSISTENT_ENCODINGS),
        _ => None,
    };
    let odd = segments
        .iter()
        .enumerate()
        .find_map(|(index, segment)| Some((index, differs(&segment.descriptor)?)));
    rest.truncate(odd.map_or(rest.len(), |(index, _)| index));

    let bodies = std::iter::once(&message.body)
        .chain(segments[..rest.len()].iter().map(|segment| &segment.body));
    message.body = bodies
        .map(|body| &body[..])
        .collect::<Vec<_>>()
        .concat()
        .into();
    let descriptor = &mut message.descriptor;
    if let Some((_, reason)) = odd {
        descriptor.original_length = Some(message.body.len() as u32);
        return Some(Error::new(
            reason,
            format!(
                "only the first {} bytes of the message were joined",
                message.body.len()
            ),
        ));
    }
    descriptor.flags =
        MessageFlags(descriptor.flags.0 & !(MessageFlags::SEGMENT | MessageFlags::LAST_SEGMENT).0);
    descriptor.original_length = None;
    None
}
