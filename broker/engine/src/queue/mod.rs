//! Local queues, and every change to the messages on them.
//!
//! A message is put hidden, and published when its unit of work commits. A get, a push or a channel
//! hides it again, and then either removes it or returns it to the same place.

mod index;
mod pages;
mod paging;
mod search;

use std::{
    collections::VecDeque,
    ops::{Index, IndexMut},
    sync::Arc,
};

use ferrymq_commit_stream::{Change, Entry, Load, Place, QueueId, StreamPosition};
use ferrymq_objects::LocalQueueConfig;
use ferrymq_proto::{Error, Message, QueueName, Reason, Timestamp};
use rustc_hash::FxHashMap;

pub use self::{
    index::Selector,
    search::{Found, Search},
};
use self::{pages::Pages, paging::QUEUE_RESIDENT_BYTES};
use crate::{
    SessionId,
    journal::{AT_ONCE, Journal},
};

pub struct Queues {
    pub journal: Journal,
    queues: FxHashMap<QueueId, Queue>,
    next_id: u64,
    /// Queues whose waiters must be looked at.
    stirred: VecDeque<QueueId>,
    /// A queue that refused a put has lost a message since.
    room_made: bool,
    /// Loads to ask for, each once its commit is durable.
    loads: Vec<(StreamPosition, Load)>,
    /// Rises as the engine works, and dates the use of pages.
    tick: u64,
    /// Bytes taken into memory since the total was last checked.
    growth: usize,
}

pub struct Queue {
    pub id: QueueId,
    pub name: QueueName,
    pub config: LocalQueueConfig,
    pub pages: Pages,
    /// Whatever shows a message of this queue waits for this commit.
    pub depends_on: StreamPosition,
    pub waiters: Vec<Waiter>,
    pub usage: Usage,
    pub refused_put: bool,
    index: Option<index::Index>,
    load_failure: Option<Error>,
    stirred: bool,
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
    pub last_put: Option<Timestamp>,
    pub last_get: Option<Timestamp>,
}

/// One who wants the queue's next messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiter {
    Handle(SessionId, u32),
    Sender(SessionId),
}

impl Queue {
    /// CURDEPTH.
    pub fn depth(&self) -> u64 {
        self.pages.count() - self.usage.uncommitted_gets
    }

    pub fn check_get_enabled(&self) -> Result<(), Error> {
        if self.config.get_enabled {
            return Ok(());
        }
        let cause = format!("queue {} has GET(DISABLED)", self.name);
        Err(Error::new(Reason::GET_INHIBITED, cause).with_object(&self.name))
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

    fn lane_for(&self, message: &Message) -> usize {
        const HIGHEST: u32 = Place::PRIORITIES as u32 - 1;
        let own = message.descriptor.priority.filter(|_| !self.config.fifo);
        (HIGHEST - own.unwrap_or(self.config.put.priority).min(HIGHEST)) as usize
    }

    /// Hands a resident message to the store, unless it has it already.
    fn store(&mut self, place: Place, journal: &mut Journal) {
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

    fn stir(&mut self, stirred: &mut VecDeque<QueueId>) {
        if !std::mem::replace(&mut self.stirred, true) {
            stirred.push_back(self.id);
        }
    }
}

impl Queues {
    pub fn new(journal: Journal) -> Self {
        Self {
            journal,
            queues: FxHashMap::default(),
            next_id: 1,
            stirred: VecDeque::new(),
            room_made: false,
            loads: Vec::new(),
            tick: 0,
            growth: 0,
        }
    }

    pub fn get(&self, id: QueueId) -> Option<&Queue> {
        self.queues.get(&id)
    }

    pub fn get_mut(&mut self, id: QueueId) -> Option<&mut Queue> {
        self.queues.get_mut(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Queue> {
        self.queues.values()
    }

    pub fn unused_id(&self) -> QueueId {
        QueueId(self.next_id)
    }

    /// Creates the queue, or gives it a new configuration.
    pub fn configure(&mut self, id: QueueId, name: QueueName, config: LocalQueueConfig) {
        self.next_id = self.next_id.max(id.0 + 1);
        let queue = self.queues.entry(id).or_insert_with(|| Queue {
            id,
            name,
            config: config.clone(),
            pages: Pages::new(),
            depends_on: AT_ONCE,
            waiters: Vec::new(),
            usage: Usage::default(),
            refused_put: false,
            index: None,
            load_failure: None,
            stirred: false,
        });
        queue.config = config;
        queue.stir(&mut self.stirred);
    }

    pub fn clear(&mut self, id: QueueId) {
        let after = self.journal.push(Change::QueueEmptied { queue: id });
        let queue = &mut self[id];
        queue.pages.clear();
        queue.index = None;
        queue.depends_on = after;
        self.room_made = true;
    }

    pub fn delete(&mut self, id: QueueId) {
        self.clear(id);
        self.queues.remove(&id);
    }

    /// Adds a message, hidden until it is published.
    pub fn put(&mut self, id: QueueId, entry: Entry) -> Place {
        let queue = existing(&mut self.queues, id);
        let place = queue.pages.append(queue.lane_for(&entry.message), &entry);
        queue.usage.last_put = Some(entry.arrived);
        if let Some(index) = &mut queue.index {
            index.insert(place, &entry.message.descriptor);
        }
        // Behind a backlog it will not be needed for a while, and the head is worth more.
        if queue.pages.resident_bytes() < QUEUE_RESIDENT_BYTES {
            self.growth += queue.pages.keep(place, entry, self.tick);
        } else if let Some(page) = queue.pages.page_mut(place.page()) {
            page.stored.insert(place.slot());
            page.stored_by = self.journal.push(Change::MessageStored {
                queue: id,
                place,
                entry,
            });
        }
        place
    }

    /// Writes a hidden message ahead of its commit, so that the commit itself stays small.
    pub fn stage(&mut self, id: QueueId, place: Place) {
        existing(&mut self.queues, id).store(place, &mut self.journal);
    }

    /// Commits a put. Returns the commit that its acknowledgement must wait for.
    pub fn publish(&mut self, id: QueueId, place: Place) -> StreamPosition {
        let queue = existing(&mut self.queues, id);
        queue.stir(&mut self.stirred);
        if !queue.pages.show(place).persistent.contains(place.slot()) {
            return AT_ONCE;
        }
        queue.store(place, &mut self.journal);
        queue.depends_on = self
            .journal
            .push(Change::MessagePublished { queue: id, place });
        queue.depends_on
    }

    /// Hides a message for an uncommitted get, after which it no longer counts in the depth.
    pub fn take(&mut self, id: QueueId, place: Place) {
        let queue = existing(&mut self.queues, id);
        queue.pages.hide(place);
        queue.usage.uncommitted_gets += 1;
        self.room_made |= std::mem::take(&mut queue.refused_put);
    }

    /// Returns a hidden, published message to its place.
    pub fn release(&mut self, id: QueueId, place: Place) {
        let queue = existing(&mut self.queues, id);
        queue.pages.show(place);
        queue.stir(&mut self.stirred);
    }

    /// As `release`, and counts it against the message.
    pub fn back_out(&mut self, id: QueueId, place: Place) {
        let queue = existing(&mut self.queues, id);
        queue.stir(&mut self.stirred);
        let page = queue.pages.show(place);
        let count = page.count_backout(place.slot());
        if page.persistent.contains(place.slot()) {
            queue.depends_on = self.journal.push(Change::MessageBackedOut {
                queue: id,
                place,
                count,
            });
        }
    }

    /// Returns the commit after which the message cannot come back.
    pub fn remove(&mut self, id: QueueId, place: Place) -> StreamPosition {
        let queue = existing(&mut self.queues, id);
        let removed = queue.pages.remove(place);
        if let Some(index) = &mut queue.index {
            index.sweep_if_stale(&queue.pages);
        }
        self.room_made |= std::mem::take(&mut queue.refused_put);
        if !removed.stored {
            return AT_ONCE;
        }
        let after = self
            .journal
            .push(Change::MessageRemoved { queue: id, place });
        if removed.persistent { after } else { AT_ONCE }
    }

    /// Undoes a put that is part of something larger which was refused. That makes no room for it.
    pub fn withdraw(&mut self, id: QueueId, place: Place) {
        let refused = std::mem::take(&mut self[id].refused_put);
        self.remove(id, place);
        self[id].refused_put = refused;
    }

    /// Has the queue's waiters looked at before the engine rests.
    pub fn stir(&mut self, id: QueueId) {
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.stir(&mut self.stirred);
        }
    }

    pub fn next_stirred(&mut self) -> Option<QueueId> {
        loop {
            if let Some(queue) = self.queues.get_mut(&self.stirred.pop_front()?) {
                queue.stirred = false;
                return Some(queue.id);
            }
        }
    }

    /// Says that a put which was refused might now succeed.
    pub fn make_room(&mut self) {
        self.room_made = true;
    }

    pub fn take_room_made(&mut self) -> bool {
        std::mem::take(&mut self.room_made)
    }
}

impl Index<QueueId> for Queues {
    type Output = Queue;

    fn index(&self, id: QueueId) -> &Queue {
        &self.queues[&id]
    }
}

impl IndexMut<QueueId> for Queues {
    fn index_mut(&mut self, id: QueueId) -> &mut Queue {
        existing(&mut self.queues, id)
    }
}

fn existing(queues: &mut FxHashMap<QueueId, Queue>, id: QueueId) -> &mut Queue {
    queues.get_mut(&id).expect("a queue in use is not deleted")
}
