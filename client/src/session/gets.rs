//! Gets, from their sending until the application has their answers. A get whose future was
//! dropped may still win a message, which is kept here for the handle's next get.

use std::{collections::BTreeMap, mem};

use ferrymq_proto::v1;

use crate::{Got, Message, Result, selection::Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GetKind {
    Browse,
    Remove,
    RemoveUnderSyncpoint,
    /// Its answer turns it into one of the other two removals.
    RemoveUnderSyncpointIfPersistent,
}

/// The options that decide what a get makes of a message. A kept message suits only a get that has
/// the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Form {
    pub under_cursor: bool,
    pub lock: bool,
    pub max_length: Option<u32>,
    pub accept_truncated: bool,
    pub shape: Shape,
}

impl GetKind {
    fn may_join_unit(self) -> bool {
        !matches!(self, Self::Browse | Self::Remove)
    }

    pub fn syncpoint(self) -> v1::Syncpoint {
        match self {
            Self::Browse | Self::Remove => v1::Syncpoint::Unspecified,
            Self::RemoveUnderSyncpoint => v1::Syncpoint::Always,
            Self::RemoveUnderSyncpointIfPersistent => v1::Syncpoint::IfPersistent,
        }
    }
}

/// By request id, and so in the order sent.
#[derive(Default)]
pub(crate) struct Gets(BTreeMap<u64, Entry>);

struct Entry {
    /// `None` once the handle is closed.
    handle: Option<u32>,
    /// A commit turns `RemoveUnderSyncpoint` into `Remove`.
    kind: GetKind,
    form: Form,
    answer: Option<Result<Option<Got>>>,
    abandoned: bool,
    /// Its message has gone back to the queue.
    backed_out: bool,
}

impl Gets {
    pub(super) fn sent(&mut self, id: u64, handle: u32, kind: GetKind, form: Form) {
        let entry = Entry {
            handle: Some(handle),
            kind,
            form,
            answer: None,
            abandoned: false,
            backed_out: false,
        };
        self.0.insert(id, entry);
    }

    /// Returns whether it added a message to the unit of work.
    pub(super) fn answered(&mut self, id: u64, answer: Result<Option<Got>>) -> bool {
        let Some(entry) = self.0.get_mut(&id) else {
            return false;
        };
        entry.answer = Some(answer);
        if entry.kind == GetKind::RemoveUnderSyncpointIfPersistent {
            let persistent = entry
                .message()
                .is_some_and(|it| it.descriptor.is_persistent());
            entry.kind = match persistent {
                true => GetKind::RemoveUnderSyncpoint,
                false => GetKind::Remove,
            };
        }
        let joined_unit = entry.is_in_unit();
        if entry.abandoned {
            self.prune();
        }
        joined_unit
    }

    pub fn take_answer(&mut self, id: u64) -> Option<Result<Option<Got>>> {
        self.0.get(&id)?.answer.as_ref()?;
        self.0.remove(&id)?.answer
    }

    /// Returns whether the get is still unanswered.
    pub(super) fn abandon(&mut self, id: u64) -> bool {
        let Some(entry) = self.0.get_mut(&id) else {
            return false;
        };
        entry.abandoned = true;
        let unanswered = entry.answer.is_none();
        self.prune();
        unanswered
    }

    /// Whether every abandoned get, on one handle or on all, has had its answer.
    pub fn settled(&self, handle: Option<u32>) -> bool {
        let concerned = |entry: &&Entry| handle.is_none() || entry.handle == handle;
        let unsettled = |entry: &Entry| entry.abandoned && entry.answer.is_none();
        !self.0.values().filter(concerned).any(unsettled)
    }

    /// The handle's first kept message that `wanted` accepts.
    pub fn take_kept(
        &mut self,
        handle: u32,
        wanted: impl Fn(GetKind, Form, &Message) -> bool,
    ) -> Option<Got> {
        let (&id, _) = self.0.iter().find(|(_, entry)| {
            entry.handle == Some(handle)
                && entry
                    .kept()
                    .is_some_and(|it| wanted(entry.kind, entry.form, it))
        })?;
        self.0.remove(&id)?.answer?.ok()?
    }

    /// Whether the unit of work holds a message that the application has not seen.
    pub fn unit_has_unseen(&self) -> bool {
        self.0.values().any(Entry::is_unseen_in_unit)
    }

    /// The same, for a message that it never can see, because the handle is closed.
    pub(super) fn unit_has_unreachable(&self) -> bool {
        let unreachable = |entry: &Entry| entry.handle.is_none() && entry.is_unseen_in_unit();
        self.0.values().any(unreachable)
    }

    /// The unanswered gets that may yet bring such a message.
    pub(super) fn may_become_unreachable(&self) -> impl Iterator<Item = u64> {
        self.0.iter().filter_map(|(id, entry)| {
            let orphaned = entry.handle.is_none() && entry.answer.is_none();
            (orphaned && entry.kind.may_join_unit()).then_some(*id)
        })
    }

    /// Whether an unanswered get may add a message to the unit of work at any moment.
    pub(super) fn may_join_unit(&self) -> bool {
        let may_join = |entry: &Entry| entry.answer.is_none() && entry.kind.may_join_unit();
        self.0.values().any(may_join)
    }

    pub(super) fn committed(&mut self) {
        for entry in self.0.values_mut().filter(|entry| entry.is_in_unit()) {
            entry.kind = GetKind::Remove;
        }
        self.prune();
    }

    pub(super) fn backed_out(&mut self) {
        for entry in self.0.values_mut().filter(|entry| entry.is_in_unit()) {
            entry.backed_out = true;
        }
        self.prune();
    }

    pub(super) fn closed(&mut self, handle: u32) {
        for entry in self.0.values_mut() {
            entry.handle.take_if(|open| *open == handle);
        }
        self.prune();
    }

    fn prune(&mut self) {
        self.0 = mem::take(&mut self.0)
            .into_iter()
            .filter(|(_, entry)| entry.is_needed())
            .collect();
    }
}

impl Entry {
    fn message(&self) -> Option<&Message> {
        let got = self.answer.as_ref()?.as_ref().ok()?.as_ref()?;
        (!self.backed_out && !got.was_left()).then_some(&got.message)
    }

    fn kept(&self) -> Option<&Message> {
        self.message().filter(|_| self.abandoned)
    }

    fn is_in_unit(&self) -> bool {
        self.kind == GetKind::RemoveUnderSyncpoint && self.message().is_some()
    }

    fn is_unseen_in_unit(&self) -> bool {
        self.abandoned && self.is_in_unit()
    }

    fn is_needed(&self) -> bool {
        if !self.abandoned || self.answer.is_none() {
            return true;
        }
        let Some(message) = self.kept() else {
            return false;
        };
        if self.handle.is_none() && self.kind == GetKind::Remove {
            let msg_id = message.descriptor.msg_id;
            tracing::warn!(%msg_id, "a queue was dropped with a message that a cancelled get had removed");
        }
        self.handle.is_some() || self.is_in_unit()
    }
}
