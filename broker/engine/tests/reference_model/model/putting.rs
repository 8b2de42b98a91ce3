//! Put and put1: numbering, the handle's state, and splitting.

use ferrymq_proto::{
    Reason,
    v1::{self, reply::Outcome},
};

use super::{
    IN_GROUP, LAST_IN_GROUP, LAST_SEGMENT, Lifetime, MAX_UNCOMMITTED, Model, Position, Reasons,
    SEGMENT, SEGMENTATION_ALLOWED, State, Stored, Unfinished, Verdict, padded, same,
};

const HIGHEST_NUMBER: u32 = 999_999_999;

impl Model {
    pub(super) fn put(&mut self, session: u64, put: &v1::Put, reply: &v1::Reply) -> Verdict {
        if self.connection(session).put_failed {
            return Reasons::only(Reason::EARLIER_PUT_FAILED)
                .refuse(reply)
                .map(drop);
        }
        let stored = self.try_put(session, put, reply)?;
        self.connection(session).put_failed = !stored;
        Ok(())
    }

    /// Returns whether the message was stored.
    fn try_put(&mut self, session: u64, put: &v1::Put, reply: &v1::Reply) -> Verdict<bool> {
        let (mut faults, mut warnings) = <(Reasons, Reasons)>::default();
        let handle = self
            .handle(session, put.handle)
            .filter(|_| put.once.is_none());
        let Some((index, via_alias)) = self.target(put, handle, &mut faults) else {
            return faults.refuse(reply).map(|_| false);
        };
        let uncommitted = self.connection(session).uncommitted;
        let queue = &self.queues[index];
        let first = if via_alias {
            self.alias
        } else {
            queue.attributes
        };
        let message = put.message.as_ref().unwrap().to_wire();
        let (mut descriptor, body) = (message.descriptor.unwrap(), message.body);
        let priority = *descriptor.priority.get_or_insert(first.priority);
        let persistent = *descriptor.persistent.get_or_insert(first.persistent);
        let unfinished = handle.and_then(|handle| self.handles[handle].putting.now.as_ref());
        number(&mut descriptor, put.logical_order, unfinished);
        descriptor_faults(&descriptor, body.len(), &mut faults);
        warnings.when(priority > 9, Reason::PRIORITY_EXCEEDS_MAXIMUM);
        match unfinished {
            Some(unfinished) if put.logical_order => {
                unfinished.check_put(put, &descriptor, &mut faults)
            }
            Some(unfinished) if unfinished.logical_order => {
                unfinished.check_put(put, &descriptor, &mut warnings)
            }
            _ => {}
        }

        let splits = body.len() > queue.max_length;
        let cut = queue.max_length / 16 * 16;
        let pieces: Vec<&[u8]> = if splits && cut > 0 {
            body.chunks(cut).collect()
        } else {
            vec![&body]
        };
        let may_split = descriptor.flags & SEGMENTATION_ALLOWED != 0 && cut > 0;
        let never_fits = !may_split || pieces.len() > queue.max_depth.max(1);
        faults.when(splits && never_fits, Reason::MSG_TOO_BIG_FOR_Q);
        faults.when(queue.deleted, Reason::Q_DELETED);
        faults.when(
            first.put_inhibited || queue.attributes.put_inhibited,
            Reason::PUT_INHIBITED,
        );
        faults.when(
            persistent && queue.lifetime == Lifetime::Temporary,
            Reason::PERSISTENT_NOT_ALLOWED,
        );
        faults.when(
            queue.depth() + pieces.len() > queue.max_depth,
            Reason::Q_FULL,
        );
        faults.when(
            put.syncpoint && uncommitted >= MAX_UNCOMMITTED,
            Reason::SYNCPOINT_LIMIT_REACHED,
        );
        faults.when(
            splits && persistent && !put.syncpoint && uncommitted > 0,
            Reason::UOW_NOT_AVAILABLE,
        );
        if faults.refuse(reply)? {
            return Ok(false);
        }
        warnings.warn(reply)?;

        let queued_at = if queue.fifo {
            queue.attributes.priority
        } else {
            priority.min(9)
        };
        self.complete(&mut descriptor, put, reply)?;
        if let Some(handle) = handle {
            let next = Unfinished::after(&descriptor, body.len(), put.logical_order, put.syncpoint);
            self.handles[handle].putting.move_to(next, put.syncpoint);
        }
        self.connection(session).uncommitted += usize::from(put.syncpoint);
        self.reached.extend(splits.then_some("split"));
        for (number, piece) in pieces.iter().enumerate() {
            let mut descriptor = descriptor.clone();
            if splits {
                let goes_on = number + 1 < pieces.len()
                    || descriptor.flags & (SEGMENT | LAST_SEGMENT) == SEGMENT;
                descriptor.flags = descriptor.flags & !LAST_SEGMENT
                    | SEGMENT
                    | if goes_on { 0 } else { LAST_SEGMENT };
                descriptor.offset += (number * cut) as u32;
            }
            descriptor.original_length =
                (descriptor.flags & SEGMENT != 0).then_some(piece.len() as u32);
            self.arrivals += 1;
            self.queues[index].messages.push(Stored {
                rank: (9 - queued_at, self.arrivals),
                expires_ms: descriptor.expiry_ms.map(|lifetime| self.now_ms + lifetime),
                descriptor,
                body: piece.to_vec(),
                state: if put.syncpoint {
                    State::PutBy(session)
                } else {
                    State::Available
                },
            });
        }
        self.queues[index].messages.sort_by_key(|one| one.rank);
        Ok(true)
    }

    fn target(
        &self,
        put: &v1::Put,
        handle: Option<usize>,
        faults: &mut Reasons,
    ) -> Option<(usize, bool)> {
        let Some(open) = &put.once else {
            faults.when(handle.is_none(), Reason::HOBJ_ERROR);
            let handle = &self.handles[handle?];
            faults.when(!handle.open.output, Reason::NOT_OPEN_FOR_OUTPUT);
            return Some((handle.queue, handle.via_alias));
        };
        let name = &open.destination.as_ref().unwrap().queue;
        let (found, is_model) = (self.resolve(name), Self::template(name).is_some());
        faults.when(put.logical_order, Reason::OPTIONS_ERROR);
        faults.when(is_model, Reason::Q_TYPE_ERROR);
        faults.when(found.is_none() && !is_model, Reason::UNKNOWN_OBJECT_NAME);
        found
    }

    /// Adds the defaults, the context, and the ids that the engine generated.
    fn complete(
        &mut self,
        descriptor: &mut v1::Descriptor,
        put: &v1::Put,
        reply: &v1::Reply,
    ) -> Verdict {
        let Some(Outcome::Put(done)) = &reply.outcome else {
            return Err("the put returned nothing".into());
        };
        descriptor.msg_id = padded(&descriptor.msg_id);
        descriptor.correl_id = padded(&descriptor.correl_id);
        let needs_group = descriptor.flags != 0 && descriptor.group_id.is_empty();
        for (generates, id, given) in [
            (
                descriptor.msg_id.is_empty(),
                &mut descriptor.msg_id,
                &done.msg_id,
            ),
            (
                put.new_correl_id,
                &mut descriptor.correl_id,
                &done.correl_id,
            ),
            (needs_group, &mut descriptor.group_id, &done.group_id),
        ] {
            if generates {
                same(
                    "a new id",
                    given.starts_with(b"AMQ A ") && !self.generated_ids.contains(given),
                    true,
                )?;
                self.generated_ids.push(given.clone());
                id.clone_from(given);
            }
            same("id", given, id)?;
        }
        descriptor.msg_type = if descriptor.msg_type == 0 {
            8
        } else {
            descriptor.msg_type
        };
        descriptor.ccsid = if descriptor.ccsid == 0 {
            1208
        } else {
            descriptor.ccsid
        };
        descriptor.encoding = if descriptor.encoding == 0 {
            546
        } else {
            descriptor.encoding
        };
        descriptor.backout_count = 0;
        descriptor.user = "app".into();
        descriptor.put_appl_type = 6;
        descriptor.put_appl_name = "tests".into();
        descriptor.put_time_us = Self::START_US + self.now_ms * 1000;
        same(
            "sequence number, offset and time",
            (done.msg_seq_number, done.offset, done.put_time_us),
            (
                descriptor.msg_seq_number,
                descriptor.offset,
                descriptor.put_time_us,
            ),
        )
    }
}

impl Unfinished {
    fn check_put(&self, put: &v1::Put, descriptor: &v1::Descriptor, reasons: &mut Reasons) {
        let flags = descriptor.flags;
        let fits = match self.within_message() {
            true => flags & SEGMENT != 0 && (flags ^ self.flags) & (IN_GROUP | LAST_IN_GROUP) == 0,
            false => flags & IN_GROUP != 0,
        };
        reasons.when(
            !fits || Position::of(descriptor) != self.next,
            self.reason(),
        );
        reasons.when(put.syncpoint != self.syncpoint, Reason::INCONSISTENT_UOW);
        reasons.when(
            descriptor.persistent() != self.persistent,
            Reason::INCONSISTENT_PERSISTENCE,
        );
    }
}

/// Leaves the group id empty where one must be generated.
fn number(descriptor: &mut v1::Descriptor, logical_order: bool, unfinished: Option<&Unfinished>) {
    for (last, implied) in [(LAST_SEGMENT, SEGMENT), (LAST_IN_GROUP, IN_GROUP)] {
        descriptor.flags |= if descriptor.flags & last == 0 {
            0
        } else {
            implied
        };
    }
    let position = match unfinished {
        _ if !logical_order => Position::of(descriptor),
        Some(unfinished) => unfinished.next.clone(),
        None => Position {
            group: Vec::new(),
            sequence: 1,
            offset: 0,
        },
    };
    let flags = descriptor.flags;
    descriptor.group_id = if flags == 0 {
        Vec::new()
    } else {
        padded(&position.group)
    };
    descriptor.msg_seq_number = if flags & IN_GROUP == 0 {
        1
    } else {
        position.sequence.max(1)
    };
    descriptor.offset = if flags & SEGMENT == 0 {
        0
    } else {
        position.offset
    };
}

fn descriptor_faults(descriptor: &v1::Descriptor, length: usize, faults: &mut Reasons) {
    let goes_on = descriptor.flags & (SEGMENT | LAST_SEGMENT) == SEGMENT;
    faults.when(descriptor.expiry_ms == Some(0), Reason::EXPIRY_ERROR);
    faults.when(descriptor.msg_type == 1, Reason::MISSING_REPLY_TO_Q);
    faults.when(descriptor.msg_type == 3, Reason::MSG_TYPE_ERROR);
    faults.when(descriptor.flags & 0xFE0 != 0, Reason::MSG_FLAGS_ERROR);
    faults.when(
        descriptor.msg_seq_number > HIGHEST_NUMBER,
        Reason::MSG_SEQ_NUMBER_ERROR,
    );
    faults.when(descriptor.offset > HIGHEST_NUMBER, Reason::OFFSET_ERROR);
    faults.when(goes_on && length == 0, Reason::SEGMENT_LENGTH_ZERO);
}
