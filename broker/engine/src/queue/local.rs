//! One local queue: its messages, its indexes and who is using it.

use std::{collections::VecDeque, sync::Arc};

use ferrymq_commit_stream::{Change, Entry, Place, QueueId, StreamPosition};
use ferrymq_objects::LocalQueueConfig;
use ferrymq_proto::{Error, Message, QueueName, Reason, Timestamp, v1};

use super::{
    expiry::Expiry,
    group_index::GroupIndex,
    id_index::IdIndex,
    indexing::Indexed,
    pages::{Page, Pages, lane_of},
    paging::Streak,
};
use crate::{
    SessionId,
    depth_events::DepthWatch,
    journal::{AT_ONCE, Journal},
    spans::{self, Step},
    triggers::Trigger,
};

pub struct Queue {
    pub id: QueueId,
    pub name: QueueName,
    pub config: LocalQueueConfig,
    pub pages: Pages,
    /// Whatever shows a message of this queue waits for this commit.
    pub depends_on: StreamPosition,
    pub waiters: Vec<Waiter>,
    pub usage: Usage,
    statistics: Statistics,
    pub trigger: Trigger,
    pub depth_watch: DepthWatch,
    pub refused_put: bool,
    /// Its definition and messages are gone. It lingers until nothing refers to it.
    pub deleted: bool,
    pub(super) ids: Option<Indexed<IdIndex>>,
    pub(super) groups: Option<Indexed<GroupIndex>>,
    pub(super) expiry: Expiry,
    pub(super) streak: Streak,
    pub(super) load_failure: Option<Error>,
    /// A waiter is collecting segments, so its messages stay in memory.
    pub(super) assembling: bool,
    pub(super) stirred: bool,
}

/// Who has the queue open, and what they have under way.
#[derive(Default)]
pub struct Usage {
    pub handles: u32,
    pub input_handles: u32,
    pub output_handles: u32,
    pub exclusive: bool,
    pub uncommitted_puts: u64,
    pub uncommitted_gets: u64,
    pub open_claims: u64,
    /// The messages in those claims.
    pub in_doubt: u64,
    /// How many messages have been put on it, and have left it for good, since the start.
    pub added: u64,
    pub removed: u64,
    pub last_put: Option<Timestamp>,
    pub last_get: Option<Timestamp>,
}

/// Since they were last reset.
#[derive(Default)]
struct Statistics {
    since: Timestamp,
    added_before: u64,
    removed_before: u64,
    highest_depth: u64,
}

/// One who wants the queue's next messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiter {
    Handle(SessionId, u32),
    Sender(SessionId),
}

impl Queue {
    pub(super) fn new(
        id: QueueId,
        name: QueueName,
        config: LocalQueueConfig,
        now: Timestamp,
    ) -> Self {
        Self {
            id,
            name,
            config,
            pages: Pages::new(),
            depends_on: AT_ONCE,
            waiters: Vec::new(),
            usage: Usage::default(),
            statistics: Statistics {
                since: now,
                ..Statistics::default()
            },
            trigger: Trigger::default(),
            depth_watch: DepthWatch::default(),
            refused_put: false,
            deleted: false,
            ids: None,
            groups: None,
            expiry: Expiry::default(),
            streak: Streak::default(),
            load_failure: None,
            assembling: false,
            stirred: false,
        }
    }

    /// CURDEPTH.
    pub fn depth(&self) -> u64 {
        self.pages
            .count()
            .saturating_sub(self.usage.uncommitted_gets)
    }

    pub fn reset_statistics(&mut self, now: Timestamp) -> v1::ResetQueueStatisticsResponse {
        let fresh = Statistics {
            since: now,
            added_before: self.usage.added,
            removed_before: self.usage.removed,
            highest_depth: self.depth(),
        };
        let old = std::mem::replace(&mut self.statistics, fresh);
        v1::ResetQueueStatisticsResponse {
            added: self.usage.added - old.added_before,
            removed: self.usage.removed - old.removed_before,
            highest_depth: old.highest_depth.max(self.depth()),
            period_ms: now.since(old.since).as_millis() as u64,
        }
    }

    pub fn has_uncommitted_work(&self) -> bool {
        self.usage.uncommitted_puts + self.usage.uncommitted_gets > 0
    }

    pub fn check_not_deleted(&self) -> Result<(), Error> {
        if !self.deleted {
            return Ok(());
        }
        Err(Error::new(
            Reason::Q_DELETED,
            format!("queue {} was deleted", self.name),
        )
        .with_object(&self.name))
    }

    pub fn check_get_enabled(&self) -> Result<(), Error> {
        if self.config.get_enabled {
            Ok(())
        } else {
            Err(get_inhibited(&self.name))
        }
    }

    pub fn check_input_free(&self, exclusive: bool) -> Result<(), Error> {
        let held = match self.usage.exclusive {
            true => "exclusive input",
            false if exclusive && self.usage.input_handles > 0 => "input",
            false => return Ok(()),
        };
        let cause = format!("queue {} is already open for {held}", self.name);
        Err(Error::new(Reason::OBJECT_IN_USE, cause).with_object(&self.name))
    }

    /// A queue with open claims serves only their channel.
    pub fn check_nothing_in_doubt(&self) -> Result<(), Error> {
        if self.usage.open_claims == 0 {
            return Ok(());
        }
        let cause = format!(
            "queue {} has {} messages in doubt with a channel",
            self.name, self.usage.in_doubt
        );
        Err(Error::new(Reason::OBJECT_IN_USE, cause)
            .with_object(&self.name)
            .with_remedy(Reason::CHANNEL_INDOUBT.remedy()))
    }

    /// A message that a search has just found, as its receiver should see it at `now`.
    pub fn outgoing(&self, place: Place, now: Timestamp) -> Arc<Message> {
        let page = self
            .pages
            .page(place.page())
            .expect("a found message has a page");
        let entry = page
            .entry(place.slot())
            .expect("a found message is in memory");
        let mut message = entry.message.clone();
        let backout_count = page.backout_count(place.slot());
        if backout_count > 0 || message.descriptor.expiry.is_some() {
            let descriptor = &mut Arc::make_mut(&mut message).descriptor;
            descriptor.backout_count = backout_count;
            let waited = now.since(entry.arrived);
            descriptor.expiry = descriptor
                .expiry
                .map(|lifetime| lifetime.saturating_sub(waited));
        }
        message
    }

    /// Notes that a message that a search has just found is being got or sent.
    pub fn hand_out(&mut self, place: Place, step: Step, now: Timestamp) {
        self.usage.last_get = Some(now);
        if let Some(entry) = self.pages.entry(place) {
            spans::record(step, &self.name, entry, now);
        }
    }

    /// The priority that a message is queued at.
    pub fn priority_of(&self, message: &Message) -> u32 {
        message
            .descriptor
            .priority
            .filter(|_| !self.config.fifo)
            .unwrap_or(self.config.put.priority)
    }

    /// Keeps a message from everyone else, until it is released or removed.
    pub fn hide(&mut self, place: Place) {
        if !self.deleted {
            self.pages.hide(place);
            self.groups
                .iter_mut()
                .for_each(|groups| groups.index.touch(place));
        }
    }

    /// Makes a hidden message available, and tells no waiter. `None` if the queue was deleted.
    pub fn show(&mut self, place: Place) -> Option<&mut Page> {
        self.groups
            .iter_mut()
            .for_each(|groups| groups.index.touch(place));
        (!self.deleted).then(|| self.pages.show(place))
    }

    pub(super) fn resident(&self, place: Place) -> &Entry {
        self.pages
            .entry(place)
            .expect("a found message is in memory")
    }

    pub(super) fn append(&mut self, entry: &Entry) -> Place {
        let place = self
            .pages
            .append(lane_of(self.priority_of(&entry.message)), entry);
        self.usage.last_put = Some(entry.arrived);
        self.usage.added += 1;
        spans::record(Step::Put, &self.name, entry, entry.arrived);
        self.statistics.highest_depth = self.statistics.highest_depth.max(self.depth());
        self.expiry.note(entry.expires());
        self.index(place, entry);
        place
    }

    /// Hands a resident message to the store, unless it has it already.
    pub(super) fn store(&mut self, place: Place, journal: &mut Journal) {
        let Some(page) = self.pages.page_mut(place.page()) else {
            return;
        };
        if page.stored.insert(place.slot()) {
            let entry = page
                .entry(place.slot())
                .expect("an unstored message is in memory")
                .clone();
            page.stored_by = journal.push(Change::MessageStored {
                queue: self.id,
                place,
                entry,
            });
        }
    }

    /// When a piece of a group goes, another at the same position may make the group whole.
    pub(super) fn stir_if_grouped(&mut self, place: Place, stirred: &mut VecDeque<QueueId>) {
        if self
            .groups
            .as_ref()
            .is_some_and(|groups| groups.index.holds(place))
        {
            self.stir(stirred);
        }
    }

    pub(super) fn stir(&mut self, stirred: &mut VecDeque<QueueId>) {
        if !std::mem::replace(&mut self.stirred, true) {
            stirred.push_back(self.id);
        }
    }
}

pub fn get_inhibited(name: &QueueName) -> Error {
    Error::new(
        Reason::GET_INHIBITED,
        format!("queue {name} has GET(DISABLED)"),
    )
    .with_object(name)
}
