//! Keeps all the segments of a message, and all the messages of a bound group, on one instance.
//!
//! The choice is stored with the first piece, so it holds across handles, channels and restarts.

use std::collections::{BTreeMap, BTreeSet};

use ferrymq_commit_stream::{Affinity, Record, RecordKey, UnitKey};
use ferrymq_proto::{Descriptor, Id, MessageFlags, v1::Bind};

use crate::journal::Journal;

/// Beyond this, units are forgotten: first those whose last piece has come, then the longest unused.
const MAX_UNITS: usize = 20_000;

#[derive(Default)]
pub struct Affinities {
    units: BTreeMap<UnitKey, (Affinity, Age)>,
    by_age: BTreeSet<(Age, UnitKey)>,
    uses: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Age {
    unfinished: bool,
    last_use: u64,
}

/// A message that belongs with others.
pub struct Piece {
    pub unit: UnitKey,
    pub is_last: bool,
}

impl Piece {
    /// `group` is the descriptor's, or what overrides it. With `splits`, the message is about to
    /// become segments.
    pub fn of(
        name: &str,
        descriptor: &Descriptor,
        group: Id,
        bind: Bind,
        splits: bool,
    ) -> Option<Self> {
        let has = |flag| descriptor.flags.intersects(flag);
        let ends_message = descriptor.flags.ends_message();
        let (sequence, is_last) = if bind == Bind::Group && has(MessageFlags::IN_GROUP) {
            (None, ends_message && has(MessageFlags::LAST_IN_GROUP))
        } else if has(MessageFlags::SEGMENT) || splits {
            (Some(descriptor.msg_seq_number), ends_message)
        } else {
            return None;
        };
        Some(Self {
            unit: UnitKey {
                name: name.to_owned(),
                group,
                sequence,
            },
            is_last,
        })
    }
}

impl Affinities {
    pub fn restore(&mut self, unit: UnitKey, affinity: Affinity) {
        self.insert(unit, affinity, true);
    }

    pub fn get(&self, unit: &UnitKey) -> Option<&Affinity> {
        self.units.get(unit).map(|(affinity, _)| affinity)
    }

    /// Stores it only if it has changed. `is_last` is `None` when no new piece has come.
    pub fn set(
        &mut self,
        journal: &mut Journal,
        unit: UnitKey,
        affinity: Affinity,
        is_last: Option<bool>,
    ) {
        let before = self.units.get(&unit);
        if before.map(|(affinity, _)| affinity) != Some(&affinity) {
            journal.set(Record::Affinity {
                unit: unit.clone(),
                affinity: affinity.clone(),
            });
        }
        let unfinished = is_last.map_or(before.is_none_or(|(_, age)| age.unfinished), |is_last| {
            !is_last
        });
        self.insert(unit, affinity, unfinished);
        if self.units.len() > MAX_UNITS
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.units.remove(&oldest);
            journal.delete(RecordKey::Affinity(oldest));
        }
    }

    fn insert(&mut self, unit: UnitKey, affinity: Affinity, unfinished: bool) {
        self.uses += 1;
        let age = Age {
            unfinished,
            last_use: self.uses,
        };
        if let Some((_, before)) = self.units.insert(unit.clone(), (affinity, age)) {
            self.by_age.remove(&(before, unit.clone()));
        }
        self.by_age.insert((age, unit));
    }
}
