//! Finds the next message for a get, a consumer or a channel. It never waits for the disk.

use std::collections::BTreeSet;

use ferrymq_commit_stream::{Place, QueueId};
use ferrymq_proto::{Error, MAX_BODY_BYTES, MessageFlags, Reason, Timestamp, v1::Assembly};

use super::{GroupPosition, Queue, Queues, Selection, existing, id_index::IdIndex};

pub struct Search<'a> {
    pub scope: Scope,
    pub selection: &'a Selection,
    /// Hidden messages that this searcher may see: its own uncommitted puts.
    pub own: Option<&'a BTreeSet<Place>>,
}

#[derive(Clone, Copy)]
pub enum Scope {
    /// The first eligible message from here on.
    From(Place),
    /// The message that comes next in a group or logical message.
    Following(GroupPosition),
    /// This message, if it is still there.
    Exactly(Place),
}

pub enum Found {
    /// They are in memory until the engine next settles.
    Message {
        first: Place,
        /// The further segments, when they are to be joined.
        rest: Vec<Place>,
    },
    /// The store is being read. The queue is stirred when that is done.
    Pending,
    Nothing,
}

/// Whether a message can be handed over now.
enum Readiness {
    Ready,
    Loading,
    Expired,
}

impl Queues {
    /// Discards the expired messages that it meets.
    pub fn search(&mut self, id: QueueId, search: &Search, now: Timestamp) -> Result<Found, Error> {
        let selection = search.selection;
        let key = IdIndex::key(selection).filter(|_| matches!(search.scope, Scope::From(_)));
        let minds_groups = selection.minds_groups() || matches!(search.scope, Scope::Following(_));
        let mut from = Place::FIRST;
        loop {
            let queue = existing(&mut self.queues, id);
            if (key.is_some() && !queue.ids_ready(&mut self.loads)?)
                || (minds_groups && !queue.groups_ready(&mut self.loads)?)
            {
                return Ok(Found::Pending);
            }
            let Some(first) = queue.next_candidate(search, key, from) else {
                return Ok(Found::Nothing);
            };
            from = first.next();
            match self.prepare(id, first, key.is_none() && !minds_groups, now)? {
                Readiness::Loading => return Ok(Found::Pending),
                Readiness::Expired => continue,
                Readiness::Ready => {}
            }
            let descriptor = &self[id].resident(first).message.descriptor;
            if !selection.matches(descriptor) {
                continue;
            }
            if selection.assembly != Assembly::Joined
                || !descriptor.flags.intersects(MessageFlags::SEGMENT)
            {
                return Ok(Found::Message {
                    first,
                    rest: Vec::new(),
                });
            }
            if descriptor.offset > 0 && matches!(search.scope, Scope::Exactly(_)) {
                let cause = "the cursor is on a later segment of a message";
                return Err(Error::new(Reason::INVALID_MSG_UNDER_CURSOR, cause));
            }
            if let Some(found) = self.gather(id, first, now)? {
                return Ok(found);
            }
        }
    }

    /// Brings every segment of a logical message into memory. `None` if one is missing.
    fn gather(
        &mut self,
        id: QueueId,
        first: Place,
        now: Timestamp,
    ) -> Result<Option<Found>, Error> {
        let queue = &self[id];
        let segments = queue
            .groups
            .as_ref()
            .and_then(|groups| groups.index.segments_from(first, &queue.pages));
        let Some((mut rest, length)) = segments else {
            return Ok(None);
        };
        if length > MAX_BODY_BYTES as u64 {
            let cause = format!(
                "the next message on {} has {length} bytes, which is too many to join",
                queue.name
            );
            return Err(Error::new(Reason::DATA_LENGTH_ERROR, cause)
                .with_object(&queue.name)
                .with_remedy(
                    "Take its segments in order instead, as `ferry get --complete` does.",
                ));
        }
        rest.remove(0);
        for &place in &rest {
            match self.prepare(id, place, false, now)? {
                Readiness::Ready => {}
                Readiness::Expired => return Ok(None),
                Readiness::Loading => {
                    self[id].assembling = true;
                    return Ok(Some(Found::Pending));
                }
            }
        }
        Ok(Some(Found::Message { first, rest }))
    }

    /// The messages after it are read too if they will be wanted next: when the search takes them
    /// `in_queue_order`, or has been doing so in effect.
    fn prepare(
        &mut self,
        id: QueueId,
        place: Place,
        in_queue_order: bool,
        now: Timestamp,
    ) -> Result<Readiness, Error> {
        let queue = existing(&mut self.queues, id);
        let sequential = queue.streak.extend(place) || in_queue_order;
        let Some(entry) = queue.pages.entry(place) else {
            queue.load_failure.clone().map_or(Ok(()), Err)?;
            self.loads.extend(queue.load(place, sequential));
            return Ok(Readiness::Loading);
        };
        if entry.expires().is_some_and(|expiry| expiry <= now) {
            // An uncommitted one belongs to its unit of work, which will publish or remove it.
            if queue.pages.is_available(place) {
                self.discard_expired(id, place);
            }
            return Ok(Readiness::Expired);
        }
        if sequential {
            self.loads.extend(queue.read_ahead(place));
        }
        Ok(Readiness::Ready)
    }
}

impl Queue {
    fn next_candidate(
        &mut self,
        search: &Search,
        key: Option<u64>,
        passed: Place,
    ) -> Option<Place> {
        let Self {
            pages, ids, groups, ..
        } = self;
        let visible = |place: &Place| {
            pages.is_available(*place) || search.own.is_some_and(|own| own.contains(place))
        };
        let mut from = match search.scope {
            Scope::From(from) => from.max(passed),
            Scope::Exactly(place) => {
                return Some(place).filter(|place| *place >= passed).filter(visible);
            }
            Scope::Following(position) => {
                let index = &groups.as_ref()?.index;
                // Each message of a group must be whole when it is started.
                let starts_whole = position.offset == 0 && search.selection.needs_all_segments();
                return index
                    .at(position)
                    .filter(|place| {
                        *place >= passed && (!starts_whole || index.is_in_whole_message(*place))
                    })
                    .find(visible);
            }
        };
        // Each condition moves `from` up to the next place that meets it, until all are met at once.
        loop {
            let first_own = search.own.and_then(|own| own.range(from..).next().copied());
            let visible = pages
                .next_available(from)
                .into_iter()
                .chain(first_own)
                .min()?;
            from = visible;
            if let Some(key) = key {
                from = ids.as_mut()?.index.next(key, from, pages)?;
            }
            for required in groups
                .iter()
                .flat_map(|groups| groups.index.requirements(search.selection))
            {
                from = required.next(from)?;
            }
            if from == visible {
                return Some(from);
            }
        }
    }
}
