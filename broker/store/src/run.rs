//! A run: messages at consecutive places of one page, kept under two keys.

use std::{ops::ControlFlow, sync::Arc};

use bytes::Bytes;
use ferrymq_commit_stream::{Entry, LoadPart, Loaded, PAGE_SLOTS, Slots};
use ferrymq_proto::{Descriptor, Message, Timestamp, Transit, v1};
use prost::Message as _;
use rocksdb::{DB, ReadOptions, WriteBatch};

use crate::{
    failure::Failure,
    key::{Key, PageId},
    stored::{Heading, heading::Route},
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

/// A [`Heading`] read without its descriptor, which is most of the work of decoding it.
#[derive(prost::Message)]
struct Outline {
    #[prost(uint64, tag = "2")]
    body_length: u64,
    #[prost(oneof = "Route", tags = "4, 5")]
    route: Option<Route>,
}

impl From<Outline> for Heading {
    fn from(Outline { body_length, route }: Outline) -> Self {
        Self {
            body_length,
            route,
            ..Self::default()
        }
    }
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
        let mut transit = None;
        for entry in entries {
            let body = &entry.message.body;
            if messages > 0 && self.descriptors.len() + bodies.len() + body.len() > RUN_BYTES {
                break;
            }
            heading(entry, transit)
                .encode_length_delimited(&mut self.descriptors)
                .expect("a Vec grows");
            transit = entry.message.transit.as_ref();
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
        let mut transit = None;
        for slot in self.start..=last {
            let heading = match wanted.contains(slot) {
                true => Heading::decode_length_delimited(&mut descriptors)?,
                false => Outline::decode_length_delimited(&mut descriptors)?.into(),
            };
            let body_length = heading.body_length as usize;
            let body = match &mut bodies {
                Some(bodies) => bodies.split_off(..body_length),
                None => Some(&[][..]),
            };
            let body = body.ok_or_else(|| damaged(self.page, self.start, "cut short"))?;
            transit = next_transit(heading.route, transit)?;
            if !wanted.contains(slot) {
                continue;
            }
            let is_own = |checksum| checksum == crc32c::crc32c(body);
            if bodies.is_some() && !heading.body_checksum.is_none_or(is_own) {
                return Err(damaged(self.page, self.start, "not their descriptors'"));
            }
            // Copied, or one message would keep its whole run in memory.
            let mut message = Message::new(Bytes::copy_from_slice(body));
            message.descriptor = Descriptor::from_wire(heading.descriptor.unwrap_or_default())?;
            message.transit = transit.clone();
            let loaded = Loaded {
                place: self.page.number.place(slot),
                entry: Entry {
                    message: Arc::new(message),
                    arrived: Timestamp::from_micros(heading.arrived_us),
                },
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

fn heading(entry: &Entry, previous: Option<&Arc<Transit>>) -> Heading {
    let message = &entry.message;
    let (descriptor, route) = match &message.transit {
        Some(transit) if Some(transit) != previous => {
            let wire = message.to_wire();
            (wire.descriptor, wire.transit.map(Route::Transit))
        }
        transit => (
            Some(message.descriptor.to_wire()),
            transit.as_ref().map(|_| Route::SameTransit(true)),
        ),
    };
    Heading {
        descriptor,
        body_length: message.body.len() as u64,
        arrived_us: entry.arrived.as_micros(),
        route,
        body_checksum: Some(crc32c::crc32c(&message.body)),
    }
}

fn next_transit(
    route: Option<Route>,
    previous: Option<Arc<Transit>>,
) -> Result<Option<Arc<Transit>>, Failure> {
    match route {
        None => Ok(None),
        Some(Route::SameTransit(_)) => Ok(previous),
        Some(Route::Transit(transit)) => {
            let wire = v1::Message {
                transit: Some(transit),
                ..Default::default()
            };
            Ok(Message::from_wire(wire)?.transit)
        }
    }
}
