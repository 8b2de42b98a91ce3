//! Where a message is on its queue.

use std::ops::{BitAnd, BitOr, Sub};

/// A queue is summarised in pages of this many places.
pub const PAGE_SLOTS: usize = 1 << SLOT_BITS;

const SLOT_BITS: u32 = 9;
const SERIAL_BITS: u32 = 60;
const WORDS: usize = PAGE_SLOTS / 64;

/// Stands for a local queue in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(pub u64);

/// A message's place, fixed when it is put. Places sort in delivery order: highest priority first,
/// then by a serial number that rises with each put at that priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(pub u64);

/// [`PAGE_SLOTS`] consecutive places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PageNumber(pub u64);

/// A set of places within one page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slots(pub [u64; WORDS]);

impl Place {
    pub const FIRST: Self = Self(0);
    pub const PRIORITIES: usize = 10;

    /// `lane` is 0 for priority 9, down to 9 for priority 0.
    pub const fn start_of_lane(lane: usize) -> Self {
        Self((lane as u64) << SERIAL_BITS)
    }

    pub const fn lane(self) -> usize {
        (self.0 >> SERIAL_BITS) as usize
    }

    pub const fn page(self) -> PageNumber {
        PageNumber(self.0 >> SLOT_BITS)
    }

    pub const fn slot(self) -> usize {
        self.0 as usize % PAGE_SLOTS
    }

    pub const fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl PageNumber {
    pub const fn place(self, slot: usize) -> Place {
        Place((self.0 << SLOT_BITS) + slot as u64)
    }

    pub const fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl Slots {
    pub const EMPTY: Self = Self([0; WORDS]);

    pub fn contains(&self, slot: usize) -> bool {
        self.0[slot / 64] & (1 << (slot % 64)) != 0
    }

    /// Whether it was absent.
    pub fn insert(&mut self, slot: usize) -> bool {
        let absent = !self.contains(slot);
        self.0[slot / 64] |= 1 << (slot % 64);
        absent
    }

    /// Whether it was present.
    pub fn remove(&mut self, slot: usize) -> bool {
        let present = self.contains(slot);
        self.0[slot / 64] &= !(1 << (slot % 64));
        present
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The lowest member that is at least `slot`.
    pub fn first_from(&self, slot: usize) -> Option<usize> {
        let mut mask = u64::MAX << (slot % 64);
        for index in slot / 64..WORDS {
            let word = self.0[index] & mask;
            if word != 0 {
                return Some(index * 64 + word.trailing_zeros() as usize);
            }
            mask = u64::MAX;
        }
        None
    }

    /// The highest member that is at most `slot`.
    pub fn last_up_to(&self, slot: usize) -> Option<usize> {
        let mut mask = u64::MAX >> (63 - slot % 64);
        for index in (0..=slot / 64).rev() {
            let word = self.0[index] & mask;
            if word != 0 {
                return Some(index * 64 + word.ilog2() as usize);
            }
            mask = u64::MAX;
        }
        None
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.first_from(0), move |slot| self.first_from(slot + 1))
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|index| {
            combine(self.0[index], other.0[index])
        }))
    }
}

impl FromIterator<usize> for Slots {
    fn from_iter<I: IntoIterator<Item = usize>>(slots: I) -> Self {
        let mut set = Self::EMPTY;
        for slot in slots {
            set.insert(slot);
        }
        set
    }
}

impl BitAnd for Slots {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
}

impl BitOr for Slots {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
}

impl Sub for Slots {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_agree_with_a_plain_list() {
        let members = [0, 1, 63, 64, 200, 448, 511];
        let slots: Slots = members.into_iter().skip(1).collect();
        let members = &members[1..];
        assert_eq!(slots.iter().collect::<Vec<_>>(), members);
        for slot in 0..PAGE_SLOTS {
            assert_eq!(
                slots.first_from(slot),
                members.iter().copied().find(|&m| m >= slot)
            );
            assert_eq!(
                slots.last_up_to(slot),
                members.iter().copied().rfind(|&m| m <= slot)
            );
        }
        assert_eq!(slots.first_from(PAGE_SLOTS), None);
    }
}
