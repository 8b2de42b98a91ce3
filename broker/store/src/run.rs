//! A run: messages at consecutive places of one page, kept under two keys.

use std::ops::ControlFlow;

use ferrymq_commit_stream::{Entry, LoadPart, Loaded, PAGE_SLOTS, Slots};
use rocksdb::{DB, ReadOptions, WriteBatch};

use crate::{
    failure::Failure,
    heading::Series,
    key::{Key, PageId},
};

/// Reading one message reads its whole run.
const RUN_BYTES: usize = 256 << 10;

/// Buffers that are kept from one run to the next.
#[derive(Default)]
pub struct Packer {
    descriptors: Vec<u8>,
    bodies: Vec<u8>,
}

pub struct Packed {
    pub messages: usize,
    pub bytes: usize,
}

/// A run that is in the database.
pub struct StoredRun<'a> {
    pub database: &'a DB,
    pub options: &'a ReadOptions,
    pub page: PageId,
    pub start: usize,
}

/// A run's two values.
pub struct Unpacking<'a> {
    pub page: PageId,
    pub start: usize,
    pub descriptors: &'a [u8],
    /// With `None`, bodies are left empty.
    pub bodies: Option<&'a [u8]>,
}

impl Packer {
    /// Puts as many of `entries` as suit one run, and at least one.
    pub fn pack<'a>(
        &mut self,
        batch: &mut WriteBatch,
        page: PageId,
        start: usize,
        entries: impl Iterator<Item = &'a Entry>,
    ) -> Packed {
        self.descriptors.clear();
        self.bodies.clear();
        let mut bodies: &[u8] = &[];
        let mut messages = 0;
        let mut series = Series::default();
        for entry in entries {
            let body = &entry.message.body;
            if messages > 0 && self.descriptors.len() + bodies.len() + body.len() > RUN_BYTES {
                break;
            }
            series.write(entry, Some(crc32c::crc32c(body)), &mut self.descriptors);
            messages += 1;
            // A body that fills a run alone goes into the batch with no copy in between.
            if body.len() >= RUN_BYTES {
                bodies = body;
                break;
            }
            self.bodies.extend_from_slice(body);
            bodies = &self.bodies;
        }
        batch.put(page.descriptors_key(start), &self.descriptors);
        batch.put(page.bodies_key(start), bodies);
        Packed {
            messages,
            bytes: self.descriptors.len() + bodies.len(),
        }
    }
}

/// A run's keys are never overwritten, so each delete can vanish together with the value it meets.
pub fn delete(batch: &mut WriteBatch, page: PageId, start: usize) {
    batch.single_delete(page.descriptors_key(start));
    batch.single_delete(page.bodies_key(start));
}

impl StoredRun<'_> {
    /// See [`Unpacking::read`].
    pub fn read(
        &self,
        wanted: Slots,
        end: usize,
        part: LoadPart,
        take: impl FnMut(Loaded) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, Failure> {
        if wanted.last_up_to(end.min(PAGE_SLOTS) - 1).is_none() {
            return Ok(ControlFlow::Continue(()));
        }
        let descriptors = self.value(self.page.descriptors_key(self.start))?;
        let bodies = match part {
            LoadPart::Whole => Some(self.value(self.page.bodies_key(self.start))?),
            LoadPart::Descriptors => None,
        };
        let unpacking = Unpacking {
            page: self.page,
            start: self.start,
            descriptors: &descriptors,
            bodies: bodies.as_deref(),
        };
        unpacking.read(wanted, end, take)
    }

    fn value(&self, key: Key) -> Result<rocksdb::DBPinnableSlice<'_>, Failure> {
        let value = self.database.get_pinned_opt(key, self.options)?;
        value.ok_or_else(|| damaged(self.page, self.start, "missing"))
    }
}

impl Unpacking<'_> {
    /// Gives `take` the wanted messages from the run's start to just before `end`, until it breaks.
    pub fn read(
        &self,
        wanted: Slots,
        end: usize,
        mut take: impl FnMut(Loaded) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, Failure> {
        let Some(last) = wanted.last_up_to(end.min(PAGE_SLOTS) - 1) else {
            return Ok(ControlFlow::Continue(()));
        };
        let (mut descriptors, mut bodies) = (self.descriptors, self.bodies);
        let mut series = Series::default();
        for slot in self.start..=last {
            let heading = series.read(&mut descriptors)?;
            let body_length = heading.body_length;
            let body = match &mut bodies {
                Some(bodies) => bodies.split_off(..body_length),
                None => Some(&[][..]),
            };
            let body = body.ok_or_else(|| damaged(self.page, self.start, "cut short"))?;
            if !wanted.contains(slot) {
                continue;
            }
            let is_own = |checksum| checksum == crc32c::crc32c(body);
            if bodies.is_some() && !heading.body_checksum.is_none_or(is_own) {
                return Err(damaged(self.page, self.start, "not their descriptors'"));
            }
            let loaded = Loaded {
                place: self.page.number.place(slot),
                entry: heading.with_body(body)?,
                body_length,
            };
            if take(loaded).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn damaged(page: PageId, start: usize, how: &str) -> Failure {
    Failure::Damaged(format!(
        "the messages from place {:#x} of the queue with id {} are {how}",
        page.number.place(start).0,
        page.queue.0,
    ))
}
