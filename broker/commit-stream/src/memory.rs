//! The plainest store that keeps the contract. Simulations run on it, and the real store is tested
//! against it.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use ferrymq_proto::Error;

use crate::{
    Change, Commit, Entry, Load, LoadPart, Loaded, PageSummary, Place, QueueId, Reader, Record,
    RecordKey, Recovered, Slots, StreamPosition, Writer,
};

/// It panics on a stream that breaks the contract, so that simulations catch the engine at it.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    position: StreamPosition,
    records: BTreeMap<RecordKey, Record>,
    messages: BTreeMap<(QueueId, Place), Kept>,
}

#[derive(Clone, Debug)]
struct Kept {
    entry: Entry,
    published: bool,
    backout_count: u32,
}

impl MemoryStore {
    /// Drops what was never published, as a restart does, and reports the rest.
    pub fn recover(&mut self) -> Recovered {
        self.messages.retain(|_, kept| kept.published);
        let mut pages = BTreeMap::new();
        for (&(queue, place), kept) in &self.messages {
            let page = pages
                .entry((queue, place.page()))
                .or_insert_with(|| PageSummary {
                    queue,
                    number: place.page(),
                    published: Slots::EMPTY,
                    grouped: Slots::EMPTY,
                    earliest_expiry: None,
                    backout_counts: Vec::new(),
                });
            page.published.insert(place.slot());
            if kept.entry.is_grouped() {
                page.grouped.insert(place.slot());
            }
            page.earliest_expiry = page
                .earliest_expiry
                .into_iter()
                .chain(kept.entry.expires())
                .min();
            if kept.backout_count > 0 {
                page.backout_counts
                    .push((place.slot() as u16, kept.backout_count));
            }
        }
        Recovered {
            position: self.position,
            records: self.records.values().cloned().collect(),
            pages: pages.into_values().collect(),
        }
    }

    /// How many messages it holds, published or not.
    pub fn message_count(&self) -> usize {
        self.messages.len()
    }

    fn apply(&mut self, change: &Change) {
        match *change {
            Change::MessageStored {
                queue,
                place,
                ref entry,
            } => {
                let kept = Kept {
                    entry: entry.clone(),
                    published: false,
                    backout_count: 0,
                };
                assert!(
                    self.messages.insert((queue, place), kept).is_none(),
                    "stored twice"
                );
            }
            Change::MessagePublished { queue, place } => self.kept(queue, place).published = true,
            Change::MessageRemoved { queue, place } => {
                self.messages
                    .remove(&(queue, place))
                    .expect("removed, but never stored");
            }
            Change::MessageBackedOut {
                queue,
                place,
                count,
            } => {
                self.kept(queue, place).backout_count = count;
            }
            Change::QueueEmptied { queue } => self.messages.retain(|key, _| key.0 != queue),
            Change::RecordSet(ref record) => {
                self.records.insert(record.key(), (**record).clone());
            }
            Change::RecordDeleted(ref key) => {
                self.records.remove(key);
            }
        }
    }

    fn kept(&mut self, queue: QueueId, place: Place) -> &mut Kept {
        self.messages
            .get_mut(&(queue, place))
            .expect("changed, but never stored")
    }
}

impl Writer for MemoryStore {
    fn write(&mut self, commits: &[Commit]) -> Result<(), Error> {
        for commit in commits {
            assert_eq!(
                commit.position,
                self.position.next(),
                "the stream has a gap"
            );
            commit.changes.iter().for_each(|change| self.apply(change));
            self.position = commit.position;
        }
        Ok(())
    }
}

impl Reader for MemoryStore {
    fn load(&self, load: &Load) -> Result<Vec<Loaded>, Error> {
        let mut loaded = Vec::new();
        let mut bytes = 0;
        for place in load.wanted.iter().map(|slot| load.page.place(slot)) {
            let Some(kept) = self.messages.get(&(load.queue, place)) else {
                continue;
            };
            let mut entry = kept.entry.clone();
            let body_length = entry.message.body.len();
            if load.part == LoadPart::Descriptors {
                Arc::make_mut(&mut entry.message).body = Bytes::new();
            }
            bytes += entry.message.footprint();
            loaded.push(Loaded {
                place,
                entry,
                body_length,
            });
            if bytes >= load.max_bytes {
                break;
            }
        }
        Ok(loaded)
    }
}
