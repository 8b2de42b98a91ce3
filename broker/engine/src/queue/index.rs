//! Finds messages by id without reading the queue. It is built when a queue first needs it.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use ferrymq_commit_stream::{PageNumber, Place, Slots};
use ferrymq_proto::{Descriptor, Error, Id, v1};

use super::pages::Pages;

/// Which messages a get will take. `None` matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    pub msg_id: Option<Id>,
    pub correl_id: Option<Id>,
}

/// Holds hashes, so a candidate must still be checked. Entries of removed messages linger until
/// they are met or swept, since a message need not be in memory when it is removed.
pub struct Index {
    entries: BTreeSet<(u64, Place)>,
    /// `None` once every message is in.
    pub scan: Option<Scan>,
}

/// How far the first reading of the queue has come.
pub struct Scan {
    pub page: PageNumber,
    /// The messages of `page` that must still be read from the store.
    pub unread: Slots,
    pub loading: bool,
    pub next_page: PageNumber,
}

#[derive(Clone, Copy, Hash)]
enum Key<'a> {
    Message(&'a Id),
    Correlation(&'a Id),
}

impl Selector {
    pub fn from_wire(wire: Option<v1::Selector>) -> Result<Self, Error> {
        let wire = wire.unwrap_or_default();
        let id =
            |bytes: &[u8]| Ok::<_, Error>(Some(Id::from_slice(bytes)?).filter(|id| !id.is_none()));
        Ok(Self {
            msg_id: id(&wire.msg_id)?,
            correl_id: id(&wire.correl_id)?,
        })
    }

    pub fn is_any(&self) -> bool {
        *self == Self::default()
    }

    pub fn matches(&self, descriptor: &Descriptor) -> bool {
        self.msg_id.is_none_or(|id| id == descriptor.msg_id)
            && self.correl_id.is_none_or(|id| id == descriptor.correl_id)
    }

    /// The index key that narrows the search most, if it matches on any id.
    pub fn key(&self) -> Option<u64> {
        let by_message = self.msg_id.as_ref().map(Key::Message);
        by_message
            .or(self.correl_id.as_ref().map(Key::Correlation))
            .map(Key::hashed)
    }
}

impl Index {
    pub fn unbuilt() -> Self {
        let first = Place::FIRST.page();
        let scan = Scan {
            page: first,
            unread: Slots::EMPTY,
            loading: false,
            next_page: first,
        };
        Self {
            entries: BTreeSet::new(),
            scan: Some(scan),
        }
    }

    pub fn insert(&mut self, place: Place, descriptor: &Descriptor) {
        self.entries
            .insert((Key::Message(&descriptor.msg_id).hashed(), place));
        if !descriptor.correl_id.is_none() {
            self.entries
                .insert((Key::Correlation(&descriptor.correl_id).hashed(), place));
        }
    }

    /// The first message from `from` on that may have the key, whether or not it is available.
    pub fn next(&mut self, key: u64, from: Place, pages: &Pages) -> Option<Place> {
        loop {
            let found = *self
                .entries
                .range((key, from)..=(key, Place(u64::MAX)))
                .next()?;
            if pages.is_present(found.1) {
                return Some(found.1);
            }
            self.entries.remove(&found);
        }
    }

    /// Sweeps once at least half is stale, so each removal pays for its own share.
    pub fn sweep_if_stale(&mut self, pages: &Pages) {
        const ENTRIES_A_MESSAGE: u64 = 2;
        const SLACK: u64 = 256;
        if self.entries.len() as u64 > 2 * ENTRIES_A_MESSAGE * pages.count() + SLACK {
            self.entries.retain(|(_, place)| pages.is_present(*place));
        }
    }
}

impl Key<'_> {
    fn hashed(self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self)
    }
}
