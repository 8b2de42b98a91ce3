//! Gets, browses and locks. Every get waits at first, if only for no time.

use std::collections::VecDeque;

use ferrymq_proto::{
    Reason,
    v1::{self, Assembly, Availability, GetMode, Input, Syncpoint, event::Kind, reply::Outcome},
};

use super::{
    Cursor, Handle, IN_GROUP, MAX_UNCOMMITTED, Model, Position, Reasons, SEGMENT, State,
    Unfinished, Verdict, WaitingGet,
    choosing::{Chosen, View, order_faults},
    connections::take_reply,
    same,
};

impl Model {
    pub(super) fn get(
        &mut self,
        session: u64,
        request: u64,
        get: &v1::Get,
        heard: &mut VecDeque<Kind>,
    ) -> Verdict {
        let index = self.handle(session, get.handle);
        let mut faults = Reasons::default();
        faults.when(get.wait_ms < -1, Reason::WAIT_INTERVAL_ERROR);
        faults.when(
            if removes(get) {
                get.lock
            } else {
                get.syncpoint() != Syncpoint::Unspecified
            },
            Reason::OPTIONS_ERROR,
        );
        faults.when(index.is_none(), Reason::HOBJ_ERROR);
        if let Some(handle) = index.map(|index| &self.handles[index]) {
            faults.when(
                get.mode() != GetMode::Unspecified && !handle.open.browse,
                Reason::NOT_OPEN_FOR_BROWSE,
            );
            faults.when(
                removes(get) && handle.open.input() == Input::Unspecified,
                Reason::NOT_OPEN_FOR_INPUT,
            );
            faults.0.extend(self.read_faults(handle).0);
        }
        let Some(index) = index.filter(|_| !faults.any()) else {
            return faults.refuse(&take_reply(heard, request)?).map(drop);
        };
        if matches!(get.mode(), GetMode::BrowseFirst | GetMode::BrowseNext) {
            self.release_lock(index);
        }
        let handle = &mut self.handles[index];
        if get.mode() == GetMode::BrowseFirst {
            handle.cursor = Cursor::default();
        }
        let until_ms = u64::try_from(get.wait_ms)
            .ok()
            .map(|wait| self.now_ms + wait);
        handle.waiting.push(WaitingGet {
            request,
            get: get.clone(),
            until_ms,
        });
        Ok(())
    }

    pub(super) fn cancel(
        &mut self,
        session: u64,
        request: u64,
        heard: &mut VecDeque<Kind>,
    ) -> Verdict {
        let Some((handle, get)) = self.waiting_get(session, request) else {
            return Ok(());
        };
        self.handles[handle].waiting.remove(get);
        self.reached.push("cancelled");
        Reasons::only(Reason::NO_MSG_AVAILABLE)
            .refuse(&take_reply(heard, request)?)
            .map(drop)
    }

    pub(super) fn unlock(&mut self, session: u64, handle: u32, reply: &v1::Reply) -> Verdict {
        let Some(index) = self.handle(session, handle) else {
            return Reasons::only(Reason::HOBJ_ERROR).refuse(reply).map(drop);
        };
        let (mut faults, mut warnings) = <(Reasons, Reasons)>::default();
        faults.when(
            !self.handles[index].open.browse,
            Reason::NOT_OPEN_FOR_BROWSE,
        );
        if faults.refuse(reply)? {
            return Ok(());
        }
        warnings.when(self.handles[index].locked.is_empty(), Reason::NO_MSG_LOCKED);
        self.release_lock(index);
        warnings.warn(reply)
    }

    /// `None` if the get must go on waiting.
    pub(super) fn due(
        &self,
        handle: &Handle,
        waiting: &WaitingGet,
    ) -> Option<Result<Chosen, Reasons>> {
        let (get, mut faults) = (&waiting.get, self.read_faults(handle));
        let selection = get.selection.clone().unwrap_or_default();
        let view = View {
            queue: &self.queues[handle.queue],
            now_ms: self.now_ms,
            own_puts: (get.syncpoint() == Syncpoint::Always).then_some(handle.session),
            own_lock: &handle.locked,
        };
        if faults.any() {
            return Some(Err(faults));
        }
        let (unfinished, passed) = match get.mode() {
            GetMode::Unspecified => (handle.getting.now.as_ref(), None),
            GetMode::BrowseFirst | GetMode::BrowseNext => {
                faults.when(
                    handle.cursor.logical_order == Some(!selection.logical_order),
                    Reason::INCONSISTENT_BROWSE,
                );
                (handle.cursor.unfinished.as_ref(), handle.cursor.passed)
            }
            GetMode::BrowseUnderCursor | GetMode::RemoveUnderCursor => {
                let under = handle.cursor.on.and_then(|rank| view.at(rank));
                if selection.assembly() == Assembly::Joined
                    && under.is_some_and(|one| one.descriptor.offset > 0)
                {
                    return Some(Err(Reasons::only(Reason::INVALID_MSG_UNDER_CURSOR)));
                }
                let chosen = under.and_then(|one| view.hand_over(one, selection.assembly()));
                return Some(chosen.ok_or(Reasons::only(Reason::NO_MSG_UNDER_CURSOR)));
            }
        };
        order_faults(&selection, unfinished, &mut faults);
        if faults.any() {
            return Some(Err(faults));
        }
        let timed_out = waiting.until_ms.is_some_and(|until| until <= self.now_ms);
        let chosen = view.next(&selection, unfinished, passed, true);
        chosen
            .map(Ok)
            .or(timed_out.then(|| Err(Reasons::only(Reason::NO_MSG_AVAILABLE))))
    }

    pub(super) fn answer(&mut self, session: u64, reply: &v1::Reply) -> Verdict {
        let (index, number) = self
            .waiting_get(session, reply.id)
            .ok_or("a reply to nothing")?;
        let waiting = self.handles[index].waiting.remove(number);
        let (handle, get) = (&self.handles[index], &waiting.get);
        let chosen = match self
            .due(handle, &waiting)
            .ok_or("the get should still be waiting")?
        {
            Ok(chosen) => chosen,
            Err(faults) => return faults.refuse(reply).map(drop),
        };
        let wants_same = |other: &WaitingGet| {
            (other.get.mode, other.get.syncpoint, &other.get.selection)
                == (get.mode, get.syncpoint, &get.selection)
        };
        same(
            "it passed an earlier get",
            handle.waiting[..number].iter().any(wants_same),
            false,
        )?;

        let length = chosen.body.len();
        let room = get
            .max_length
            .map_or(length, |max| length.min(max as usize));
        let mut warnings = Reasons(chosen.warning.into_iter().collect());
        if room < length && !get.accept_truncated {
            warnings = Reasons::only(Reason::TRUNCATED_MSG_FAILED);
        } else {
            if !removes(get) {
                self.browse(index, get, &chosen);
            } else if !self.remove(index, get, &chosen, reply, &mut warnings)? {
                return Ok(());
            }
            if room < length {
                warnings = Reasons::only(Reason::TRUNCATED_MSG_ACCEPTED);
            }
            self.note(&get.selection.clone().unwrap_or_default(), &chosen);
        }
        Reasons::default().refuse(reply)?;
        warnings.warn(reply)?;
        let expected = v1::Got {
            message: Some(chosen.message(room).into()),
            length: length as u64,
        };
        same("the message", &reply.outcome, &Some(Outcome::Got(expected)))
    }

    pub(super) fn note(&mut self, selection: &v1::Selection, chosen: &Chosen) {
        let has = |flags| chosen.descriptor.flags & flags != 0;
        let states = [
            (chosen.ranks.len() > 1, "joined"),
            (
                chosen.ranks.len() > 1 && chosen.followed,
                "joined within a group",
            ),
            (
                chosen.followed && selection.logical_order,
                "followed in logical order",
            ),
            (
                chosen.followed && !selection.logical_order,
                "segments in order",
            ),
            (
                has(IN_GROUP) && selection.availability() == Availability::AllMessages,
                "whole group",
            ),
            (
                has(SEGMENT) && selection.availability() == Availability::AllSegments,
                "all segments",
            ),
            (!selection.msg_id.is_empty(), "matched a message id"),
            (!selection.correl_id.is_empty(), "matched a correlation id"),
            (!selection.group_id.is_empty(), "matched a group id"),
            (chosen.descriptor.backout_count > 0, "backed out before"),
            (chosen.descriptor.expiry_ms.is_some(), "lifetime left"),
        ];
        self.reached.extend(
            states
                .into_iter()
                .filter_map(|(reached, name)| reached.then_some(name)),
        );
    }

    /// Returns false if the get was rightly refused.
    fn remove(
        &mut self,
        index: usize,
        get: &v1::Get,
        chosen: &Chosen,
        reply: &v1::Reply,
        warnings: &mut Reasons,
    ) -> Verdict<bool> {
        let session = self.handles[index].session;
        let uncommitted = self.connection(session).uncommitted;
        let handle = &mut self.handles[index];
        let persistent = chosen.descriptor.persistent();
        let syncpoint = get.syncpoint() == Syncpoint::Always
            || (get.syncpoint() == Syncpoint::IfPersistent && persistent);
        let logical_order = get.mode() == GetMode::Unspecified
            && get.selection.as_ref().is_some_and(|one| one.logical_order);
        let mut faults = Reasons::default();
        if let Some(unfinished) = handle
            .getting
            .now
            .as_ref()
            .filter(|one| logical_order || one.logical_order)
        {
            let reasons = if logical_order { &mut faults } else { warnings };
            reasons.when(
                Position::of(&chosen.descriptor) != unfinished.next,
                unfinished.reason(),
            );
            reasons.when(syncpoint != unfinished.syncpoint, Reason::INCONSISTENT_UOW);
        }
        faults.when(
            syncpoint && uncommitted >= MAX_UNCOMMITTED,
            Reason::SYNCPOINT_LIMIT_REACHED,
        );
        faults.when(
            !syncpoint && persistent && chosen.ranks.len() > 1 && uncommitted > 0,
            Reason::UOW_NOT_AVAILABLE,
        );
        if faults.refuse(reply)? {
            return Ok(false);
        }
        let next = Unfinished::after(
            &chosen.descriptor,
            chosen.body.len(),
            logical_order,
            syncpoint,
        );
        handle.getting.move_to(next, syncpoint);
        handle.locked.retain(|rank| !chosen.ranks.contains(rank));
        let queue = &mut self.queues[handle.queue];
        queue.messages.retain(|one| {
            let (taken, own_put) = (
                chosen.ranks.contains(&one.rank),
                one.state == State::PutBy(session),
            );
            self.reached
                .extend((taken && own_put).then_some("got its own put"));
            !taken || (syncpoint && !own_put)
        });
        queue.set_state(&chosen.ranks, State::GotBy(session));
        self.connection(session).uncommitted += usize::from(syncpoint);
        self.reached.extend(
            (get.mode() == GetMode::RemoveUnderCursor).then_some("removed under the cursor"),
        );
        Ok(true)
    }

    fn browse(&mut self, index: usize, get: &v1::Get, chosen: &Chosen) {
        self.release_lock(index);
        let handle = &mut self.handles[index];
        if get.mode() != GetMode::BrowseUnderCursor {
            handle.cursor.move_to(
                chosen,
                get.selection.as_ref().is_some_and(|one| one.logical_order),
            );
        }
        if get.lock {
            handle.locked.clone_from(&chosen.ranks);
            self.queues[handle.queue].set_state(&chosen.ranks, State::Locked);
            self.reached.push("locked");
        }
    }

    fn release_lock(&mut self, index: usize) {
        let handle = &mut self.handles[index];
        self.queues[handle.queue].set_state(&std::mem::take(&mut handle.locked), State::Available);
    }

    fn waiting_get(&self, session: u64, request: u64) -> Option<(usize, usize)> {
        let mut own = self
            .handles
            .iter()
            .enumerate()
            .filter(|(_, one)| one.session == session);
        own.find_map(|(index, one)| {
            Some((
                index,
                one.waiting.iter().position(|get| get.request == request)?,
            ))
        })
    }
}

impl Cursor {
    pub(super) fn move_to(&mut self, chosen: &Chosen, logical_order: bool) {
        self.on = Some(chosen.ranks[0]);
        if !chosen.followed {
            self.passed = self.on;
        }
        self.unfinished =
            Unfinished::after(&chosen.descriptor, chosen.body.len(), logical_order, false);
        self.logical_order = Some(logical_order);
    }
}

impl Chosen {
    pub fn message(&self, room: usize) -> v1::Message {
        v1::Message {
            descriptor: Some(self.descriptor.clone()),
            body: self.body[..room].to_vec().into(),
            transit: None,
        }
    }
}

fn removes(get: &v1::Get) -> bool {
    matches!(
        get.mode(),
        GetMode::Unspecified | GetMode::RemoveUnderCursor
    )
}
