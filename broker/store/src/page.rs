//! The summary of one page: which slots are held, and which runs hold them.

use std::ops::Range;

use ferrymq_commit_stream::{PAGE_SLOTS, PageSummary, Slots};
use ferrymq_proto::Timestamp;
use prost::Message as _;

use crate::{failure::Failure, key::PageId, stored};

#[derive(Clone, Debug, Default)]
pub struct Page {
    /// Stored, and not removed.
    pub held: Slots,
    pub published: Slots,
    /// It may still name slots that are no longer held.
    pub grouped: Slots,
    pub run_starts: Slots,
    /// Removals do not raise it.
    pub earliest_expiry: Option<Timestamp>,
    /// By slot.
    pub backout_counts: Vec<(u16, u32)>,
    /// An estimate, which decides only when disk space is reclaimed.
    pub run_bytes: u64,
}

impl Page {
    pub fn decode(value: &[u8]) -> Result<Self, Failure> {
        let stored = stored::Page::decode(value)?;
        let published = slots_from_words(&stored.published)?;
        let backout = |backout: &stored::Backout| (backout.slot as u16, backout.count);
        Ok(Self {
            held: published | slots_from_words(&stored.unpublished)?,
            published,
            grouped: slots_from_words(&stored.grouped)?,
            run_starts: slots_from_words(&stored.run_starts)?,
            earliest_expiry: stored.earliest_expiry_us.map(Timestamp::from_micros),
            backout_counts: stored.backouts.iter().map(backout).collect(),
            run_bytes: stored.run_bytes,
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        let backout = |&(slot, count): &(u16, u32)| stored::Backout {
            slot: slot.into(),
            count,
        };
        let stored = stored::Page {
            published: words(self.published),
            unpublished: words(self.held - self.published),
            grouped: words(self.grouped & self.held),
            run_starts: words(self.run_starts),
            earliest_expiry_us: self.earliest_expiry.map(Timestamp::as_micros),
            backouts: self.backout_counts.iter().map(backout).collect(),
            run_bytes: self.run_bytes,
        };
        stored.encode_to_vec()
    }

    pub fn summary(&self, id: PageId) -> PageSummary {
        PageSummary {
            queue: id.queue,
            number: id.number,
            published: self.published,
            grouped: self.grouped & self.published,
            earliest_expiry: self.earliest_expiry,
            backout_counts: self.backout_counts.clone(),
        }
    }

    /// From the start of the run that holds `slot` to the start of the next.
    pub fn run_around(&self, slot: usize) -> Result<Range<usize>, Failure> {
        let start = self.run_starts.last_up_to(slot).ok_or_else(|| {
            Failure::Damaged(format!("a page has no run for its message in slot {slot}"))
        })?;
        Ok(start..self.run_starts.first_from(start + 1).unwrap_or(PAGE_SLOTS))
    }

    pub fn set_backout_count(&mut self, slot: usize, count: u32) {
        let counts = &mut self.backout_counts;
        match counts.binary_search_by_key(&slot, |&(slot, _)| slot.into()) {
            Ok(index) if count == 0 => drop(counts.remove(index)),
            Ok(index) => counts[index].1 = count,
            Err(_) if count == 0 => {}
            Err(index) => counts.insert(index, (slot as u16, count)),
        }
    }
}

fn words(slots: Slots) -> Vec<u64> {
    let last = slots.0.iter().rposition(|&word| word != 0);
    slots.0[..last.map_or(0, |last| last + 1)].to_vec()
}

fn slots_from_words(words: &[u64]) -> Result<Slots, Failure> {
    let mut slots = Slots::EMPTY;
    slots
        .0
        .get_mut(..words.len())
        .ok_or_else(|| Failure::Damaged("a page's bitmap is too long".into()))?
        .copy_from_slice(words);
    Ok(slots)
}
