//! Local queues, and every change to the messages on them.
//!
//! A message is put hidden, and published when its unit of work commits. A get, a push or a channel
//! hides it again, and then either removes it or returns it to the same place.

mod expiry;
mod group_index;
mod id_index;
mod indexing;
mod local;
mod pages;
mod paging;
mod place_set;
mod search;
mod selection;

use std::{
    collections::VecDeque,
    ops::{Index, IndexMut},
};

use ferrymq_commit_stream::{Change, Entry, Load, PageSummary, Place, QueueId, StreamPosition};
use ferrymq_objects::LocalQueueConfig;
use ferrymq_proto::{QueueName, Timestamp};
use rustc_hash::FxHashMap;

use self::{expiry::Expiry, paging::QUEUE_RESIDENT_BYTES};
pub use self::{
    group_index::{GroupPosition, span},
    local::{Queue, Waiter, get_inhibited},
    search::{Found, Scope, Search},
    selection::Selection,
};
use crate::journal::{AT_ONCE, Journal};

pub struct Queues {
    pub journal: Journal,
    queues: FxHashMap<QueueId, Queue>,
    next_id: u64,
    /// Queues that must be looked at before the engine rests.
    stirred: VecDeque<QueueId>,
    /// A queue that refused a put has lost a message since.
    room_made: bool,
    /// Loads to ask for, each once its commit is durable.
    loads: Vec<(StreamPosition, Load)>,
    expired: Vec<Entry>,
    /// Rises as the engine works, and dates the use of pages.
    tick: u64,
    /// Bytes taken into memory since the total was last checked.
    growth: usize,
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
            expired: Vec::new(),
            tick: 0,
            growth: 0,
        }
    }

    /// Returns whether the page fits a queue.
    pub fn restore(&mut self, page: PageSummary) -> bool {
        let sound = page.number.place(0).lane() < Place::PRIORITIES;
        let Some(queue) = self.queues.get_mut(&page.queue).filter(|_| sound) else {
            return false;
        };
        queue.expiry.note(page.earliest_expiry);
        queue.pages.restore(page);
        true
    }

    pub fn get(&self, id: QueueId) -> Option<&Queue> {
        self.queues.get(&id)
    }

    pub fn get_mut(&mut self, id: QueueId) -> Option<&mut Queue> {
        self.queues.get_mut(&id)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Queue> {
        self.queues.values()
    }

    pub fn unused_id(&self) -> QueueId {
        QueueId(self.next_id)
    }

    /// Creates the queue, or gives it a new configuration.
    pub fn configure(
        &mut self,
        id: QueueId,
        name: QueueName,
        config: LocalQueueConfig,
        now: Timestamp,
    ) {
        self.next_id = self.next_id.max(id.0 + 1);
        let queue = self
            .queues
            .entry(id)
            .or_insert_with(|| Queue::new(id, name, config.clone(), now));
        queue.config = config;
        queue.stir(&mut self.stirred);
    }

    pub fn clear(&mut self, id: QueueId) {
        let queue = existing(&mut self.queues, id);
        if queue
            .pages
            .pages_from(Place::FIRST.page())
            .any(|(_, page)| !page.stored.is_empty())
        {
            queue.depends_on = self.journal.push(Change::QueueEmptied { queue: id });
        }
        queue.pages.clear();
        (queue.ids, queue.groups, queue.expiry) = (None, None, Expiry::default());
        self.room_made = true;
    }

    /// From here on, changes to the messages that it held are passed over.
    pub fn delete(&mut self, id: QueueId) {
        self.clear(id);
        self[id].deleted = true;
        self.stir(id);
    }

    /// Adds a message, hidden until it is published or withdrawn.
    pub fn put(&mut self, id: QueueId, entry: Entry) -> Place {
        let queue = existing(&mut self.queues, id);
        let place = queue.append(&entry);
        queue.usage.uncommitted_puts += 1;
        if queue.note_deeper() {
            queue.stir(&mut self.stirred);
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

    /// Writes a hidden, persistent message ahead of its commit, so that the commit stays small.
    pub fn stage(&mut self, id: QueueId, place: Place) {
        let queue = existing(&mut self.queues, id);
        if queue
            .pages
            .page(place.page())
            .is_some_and(|page| page.persistent.contains(place.slot()))
        {
            queue.store(place, &mut self.journal);
        }
    }

    /// Commits a put. Returns the commit that its acknowledgement must wait for.
    pub fn publish(&mut self, id: QueueId, place: Place) -> StreamPosition {
        let queue = existing(&mut self.queues, id);
        queue.usage.uncommitted_puts -= 1;
        queue.stir(&mut self.stirred);
        if !queue
            .show(place)
            .is_some_and(|page| page.persistent.contains(place.slot()))
        {
            return AT_ONCE;
        }
        queue.store(place, &mut self.journal);
        queue.depends_on = self
            .journal
            .push(Change::MessagePublished { queue: id, place });
        queue.depends_on
    }

    /// Undoes a put.
    pub fn withdraw(&mut self, id: QueueId, place: Place) {
        self[id].usage.uncommitted_puts -= 1;
        self.drop_message(id, place);
    }

    /// Hides a message that was pushed to a consumer.
    pub fn reserve(&mut self, id: QueueId, place: Place) {
        let queue = existing(&mut self.queues, id);
        queue.stir_if_grouped(place, &mut self.stirred);
        queue.hide(place);
    }

    /// Hides a message for an uncommitted get, after which it no longer counts in the depth.
    pub fn take(&mut self, id: QueueId, place: Place) {
        self.reserve(id, place);
        self[id].usage.uncommitted_gets += 1;
        self.note_shallower(id);
    }

    /// Commits such a get. Returns the commit after which the message cannot come back.
    pub fn remove_taken(&mut self, id: QueueId, place: Place) -> StreamPosition {
        let usage = &mut self[id].usage;
        usage.uncommitted_gets -= 1;
        usage.removed += 1;
        self.drop_message(id, place)
    }

    /// Undoes such a get, and counts that against the message.
    pub fn back_out(&mut self, id: QueueId, place: Place) {
        let queue = existing(&mut self.queues, id);
        queue.usage.uncommitted_gets -= 1;
        queue.stir(&mut self.stirred);
        let Some(page) = queue.show(place) else {
            return;
        };
        let count = page.count_backout(place.slot());
        if page.persistent.contains(place.slot()) {
            queue.depends_on = self.journal.push(Change::MessageBackedOut {
                queue: id,
                place,
                count,
            });
        }
    }

    /// Returns a reserved, locked or claimed message to its place.
    pub fn release(&mut self, id: QueueId, place: Place) {
        self[id].show(place);
        self.stir(id);
    }

    /// Returns the commit after which the message cannot come back.
    pub fn remove(&mut self, id: QueueId, place: Place) -> StreamPosition {
        self[id].usage.removed += 1;
        let after = self.drop_message(id, place);
        self.note_shallower(id);
        after
    }

    /// Has the queue looked at before the engine rests.
    pub fn stir(&mut self, id: QueueId) {
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.stir(&mut self.stirred);
        }
    }

    pub fn stir_all(&mut self) {
        self.queues
            .values_mut()
            .for_each(|queue| queue.stir(&mut self.stirred));
    }

    /// The next queue whose waiters must be served. Its background work has been moved on.
    pub fn next_stirred(&mut self, now: Timestamp) -> Option<QueueId> {
        loop {
            let Some(queue) = self.queues.get_mut(&self.stirred.pop_front()?) else {
                continue;
            };
            let id = queue.id;
            (queue.stirred, queue.assembling) = (false, false);
            if queue.deleted && queue.usage.handles == 0 && !queue.has_uncommitted_work() {
                self.queues.remove(&id);
                continue;
            }
            queue.continue_scans(&mut self.loads);
            self.continue_sweep(id, now);
            return Some(id);
        }
    }

    /// Says that a put which was refused might now succeed.
    pub fn make_room(&mut self) {
        self.room_made = true;
    }

    pub fn take_room_made(&mut self) -> bool {
        std::mem::take(&mut self.room_made)
    }

    fn note_shallower(&mut self, id: QueueId) {
        let queue = existing(&mut self.queues, id);
        self.room_made |= std::mem::take(&mut queue.refused_put);
        if queue.note_shallower() {
            queue.stir(&mut self.stirred);
        }
    }

    fn drop_message(&mut self, id: QueueId, place: Place) -> StreamPosition {
        let queue = existing(&mut self.queues, id);
        if queue.deleted {
            queue.stir(&mut self.stirred);
            return AT_ONCE;
        }
        queue.stir_if_grouped(place, &mut self.stirred);
        let removed = queue.pages.remove(place);
        queue
            .ids
            .iter_mut()
            .for_each(|ids| ids.index.sweep_if_stale(&queue.pages));
        queue
            .groups
            .iter_mut()
            .for_each(|groups| groups.index.remove(place, &queue.pages));
        if !removed.stored {
            return AT_ONCE;
        }
        let after = self
            .journal
            .push(Change::MessageRemoved { queue: id, place });
        if removed.persistent { after } else { AT_ONCE }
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
    queues
        .get_mut(&id)
        .expect("a queue lingers while it is in use")
}
