//! Finds messages by id without reading the queue.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use ferrymq_commit_stream::Place;
use ferrymq_proto::{Descriptor, Id};

use super::{Selection, pages::Pages};

/// Holds hashes, so a candidate must still be checked. Entries of removed messages linger until
/// they are met or swept, since a message need not be in memory when it is removed.
#[derive(Default)]
pub struct IdIndex(BTreeSet<(u64, Place)>);

impl IdIndex {
    /// The key that narrows a search most, if it matches on any id.
    pub fn key(selection: &Selection) -> Option<u64> {
        keys([selection.msg_id, selection.correl_id, selection.group_id]).next()
    }

    pub fn insert(&mut self, place: Place, descriptor: &Descriptor) {
        let ids = [descriptor.msg_id, descriptor.correl_id, descriptor.group_id];
        self.0.extend(
            keys(ids.map(|id| Some(id).filter(|id| !id.is_none()))).map(|key| (key, place)),
        );
    }

    /// The first message from `from` on that may have the key, whether or not it is available.
    pub fn next(&mut self, key: u64, from: Place, pages: &Pages) -> Option<Place> {
        loop {
            let found = *self.0.range((key, from)..=(key, Place(u64::MAX))).next()?;
            if pages.is_present(found.1) {
                return Some(found.1);
            }
            self.0.remove(&found);
        }
    }

    /// Sweeps once at least half is stale, so each removal pays for its own share.
    pub fn sweep_if_stale(&mut self, pages: &Pages) {
        const MOST_ENTRIES_A_MESSAGE: u64 = 3;
        const SLACK: u64 = 256;
        if self.0.len() as u64 > 2 * MOST_ENTRIES_A_MESSAGE * pages.count() + SLACK {
            self.0.retain(|(_, place)| pages.is_present(*place));
        }
    }
}

/// Takes the message, correlation and group id, and keeps their hashes apart.
fn keys(ids: [Option<Id>; 3]) -> impl Iterator<Item = u64> {
    let hash = |(kind, id): (usize, Option<Id>)| {
        Some(BuildHasherDefault::<DefaultHasher>::default().hash_one((kind, id?)))
    };
    ids.into_iter().enumerate().filter_map(hash)
}
