//! A sorted set of places that costs about a bit for each.

use std::collections::{BTreeMap, btree_map::Entry};

use ferrymq_commit_stream::{PageNumber, Place, Slots};

/// No page in it is empty, so finding the next member never passes over any.
#[derive(Clone, Default)]
pub struct PlaceSet(BTreeMap<PageNumber, Slots>);

impl PlaceSet {
    pub fn insert(&mut self, place: Place) {
        self.0.entry(place.page()).or_default().insert(place.slot());
    }

    pub fn remove(&mut self, place: Place) {
        if let Entry::Occupied(mut page) = self.0.entry(place.page()) {
            page.get_mut().remove(place.slot());
            if page.get().is_empty() {
                page.remove();
            }
        }
    }

    pub fn in_page(&self, number: PageNumber) -> Slots {
        self.0.get(&number).copied().unwrap_or_default()
    }

    pub fn next(&self, from: Place) -> Option<Place> {
        self.0.range(from.page()..).find_map(|(number, slots)| {
            let slot = if *number == from.page() {
                from.slot()
            } else {
                0
            };
            slots.first_from(slot).map(|slot| number.place(slot))
        })
    }
}

impl FromIterator<(PageNumber, Slots)> for PlaceSet {
    fn from_iter<I: IntoIterator<Item = (PageNumber, Slots)>>(pages: I) -> Self {
        Self(
            pages
                .into_iter()
                .filter(|(_, slots)| !slots.is_empty())
                .collect(),
        )
    }
}
