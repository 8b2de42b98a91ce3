//! Finds the next message for a get, a consumer or a channel. It never waits for the disk.

use std::collections::BTreeSet;

use ferrymq_commit_stream::{Place, QueueId};
use ferrymq_proto::{Error, Timestamp};

use super::{Queue, Queues, Selector, existing, index::Index};

pub struct Search<'a> {
    pub from: Place,
    pub selector: &'a Selector,
    /// Hidden messages that this searcher may see: its own uncommitted puts.
    pub own: Option<&'a BTreeSet<Place>>,
}

pub enum Found {
    /// It is in memory until the engine next settles.
    Message(Place),
    /// The store is being read. The queue is stirred when that is done.
    Pending,
    Nothing,
}

impl Search<'static> {
    pub const HEAD: Self = Self {
        from: Place::FIRST,
        selector: &Selector {
            msg_id: None,
            correl_id: None,
        },
        own: None,
    };
}

impl Queues {
    /// Discards the expired messages that it meets.
    pub fn search(&mut self, id: QueueId, search: &Search, now: Timestamp) -> Result<Found, Error> {
        let key = search.selector.key();
        let mut from = search.from;
        loop {
            let queue = existing(&mut self.queues, id);
            if key.is_some()
                && queue
                    .index
                    .get_or_insert_with(Index::unbuilt)
                    .scan
                    .is_some()
            {
                queue.check_readable()?;
                self.loads.extend(queue.advance_scan());
                if queue
                    .index
                    .as_ref()
                    .is_some_and(|index| index.scan.is_some())
                {
                    return Ok(Found::Pending);
                }
            }
            let Some(place) = queue.next_candidate(key, from, search.own) else {
                return Ok(Found::Nothing);
            };
            let Some(entry) = queue.pages.entry(place) else {
                queue.check_readable()?;
                self.loads.extend(queue.load(place, key.is_none()));
                return Ok(Found::Pending);
            };
            from = place.next();
            if entry.expires().is_some_and(|expiry| expiry <= now) {
                // An uncommitted one belongs to its unit of work, which will publish or remove it.
                if queue.pages.is_available(place) {
                    self.remove(id, place);
                }
            } else if search.selector.matches(&entry.message.descriptor) {
                if key.is_none() {
                    self.loads.extend(queue.read_ahead(place));
                }
                return Ok(Found::Message(place));
            }
        }
    }
}

impl Queue {
    fn check_readable(&self) -> Result<(), Error> {
        self.load_failure.clone().map_or(Ok(()), Err)
    }

    fn next_candidate(
        &mut self,
        key: Option<u64>,
        mut from: Place,
        own: Option<&BTreeSet<Place>>,
    ) -> Option<Place> {
        let Some(key) = key else {
            let first_own = own.and_then(|own| own.range(from..).next().copied());
            return self
                .pages
                .next_available(from)
                .into_iter()
                .chain(first_own)
                .min();
        };
        loop {
            let place = self.index.as_mut()?.next(key, from, &self.pages)?;
            if self.pages.is_available(place) || own.is_some_and(|own| own.contains(&place)) {
                return Some(place);
            }
            from = place.next();
        }
    }
}
