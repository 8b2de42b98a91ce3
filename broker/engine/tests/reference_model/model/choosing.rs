//! Which message a reader is due, and how it looks when it is handed over.
//!
//! Where several messages claim one position in a group, the first that is available counts.

use ferrymq_proto::{
    Reason,
    v1::{self, Assembly, Availability},
};

use super::{
    IN_GROUP, LAST_IN_GROUP, LAST_SEGMENT, Position, Queue, Rank, Reasons, SEGMENT, State, Stored,
    Unfinished, padded,
};

/// A queue as one reader sees it.
pub struct View<'a> {
    pub queue: &'a Queue,
    pub now_ms: u64,
    /// The session whose uncommitted puts show.
    pub own_puts: Option<u64>,
    pub own_lock: &'a [Rank],
}

#[derive(Debug)]
pub struct Chosen {
    pub ranks: Vec<Rank>,
    pub descriptor: v1::Descriptor,
    pub body: Vec<u8>,
    pub warning: Option<Reason>,
    /// It came next in a group or message, rather than next on the queue.
    pub followed: bool,
}

impl Queue {
    /// How many available messages belong to a group or message that is not whole.
    pub fn incomplete(&self, now_ms: u64) -> usize {
        let view = View {
            queue: self,
            now_ms,
            own_puts: None,
            own_lock: &[],
        };
        view.available()
            .filter(|one| !view.in_whole_group(one))
            .count()
    }
}

impl<'a> View<'a> {
    /// With `keeps_matching`, what follows in a group must match too.
    pub fn next(
        &self,
        selection: &v1::Selection,
        unfinished: Option<&Unfinished>,
        passed: Option<Rank>,
        keeps_matching: bool,
    ) -> Option<Chosen> {
        let assembles = selection.assembly() != Assembly::Unspecified;
        let needs_segments = assembles || selection.availability() != Availability::Unspecified;
        let follows = unfinished.filter(|unfinished| {
            selection.logical_order
                || (selection.assembly() == Assembly::InOrder && unfinished.within_message())
        });
        let eligible = |one: &&Stored| {
            let at = Position::of(&one.descriptor);
            let Some(unfinished) = follows else {
                return Some(one.rank) > passed
                    && matches(selection, &one.descriptor)
                    && (!selection.logical_order || (at.sequence, at.offset) == (1, 0))
                    && (!assembles || at.offset == 0)
                    && (!(assembles || selection.availability() == Availability::AllSegments)
                        || self.in_whole_message(one))
                    && (selection.availability() != Availability::AllMessages
                        || self.in_whole_group(one));
            };
            one.has(SEGMENT | IN_GROUP)
                && at == unfinished.next
                && (!keeps_matching || matches(selection, &one.descriptor))
                && (!needs_segments || at.offset > 0 || self.in_whole_message(one))
        };
        let first = self
            .queue
            .messages
            .iter()
            .filter(|one| self.sees(one))
            .find(eligible)?;
        Some(Chosen {
            followed: follows.is_some(),
            ..self.hand_over(first, selection.assembly())?
        })
    }

    pub fn at(&self, rank: Rank) -> Option<&'a Stored> {
        self.available().find(|one| one.rank == rank)
    }

    /// `None` if it is to be joined, and lacks a segment.
    pub fn hand_over(&self, first: &'a Stored, assembly: Assembly) -> Option<Chosen> {
        let mut descriptor = first.descriptor.clone();
        descriptor.expiry_ms = first.expires_ms.map(|expires| expires - self.now_ms);
        let mut chosen = Chosen {
            ranks: vec![first.rank],
            descriptor,
            body: first.body.clone(),
            warning: None,
            followed: false,
        };
        if assembly != Assembly::Joined {
            return Some(chosen);
        }
        for segment in &self.segments_from(first)?[1..] {
            let mut differences = Reasons::default();
            differences.when(
                segment.descriptor.ccsid != first.descriptor.ccsid,
                Reason::INCONSISTENT_CCSIDS,
            );
            differences.when(
                segment.descriptor.encoding != first.descriptor.encoding,
                Reason::INCONSISTENT_ENCODINGS,
            );
            if differences.any() {
                chosen.warning = Some(differences.0[0]);
                chosen.descriptor.original_length = Some(chosen.body.len() as u32);
                return Some(chosen);
            }
            chosen.ranks.push(segment.rank);
            chosen.body.extend(&segment.body);
        }
        chosen.descriptor.flags &= !(SEGMENT | LAST_SEGMENT);
        chosen.descriptor.original_length = None;
        Some(chosen)
    }

    fn sees(&self, one: &Stored) -> bool {
        let own = self.own_puts.map(State::PutBy) == Some(one.state);
        (own && !one.has_expired(self.now_ms)) || self.is_available(one)
    }

    fn is_available(&self, one: &Stored) -> bool {
        (one.state == State::Available || self.own_lock.contains(&one.rank))
            && !one.has_expired(self.now_ms)
    }

    fn available(&self) -> impl Iterator<Item = &'a Stored> {
        self.queue
            .messages
            .iter()
            .filter(|one| self.is_available(one))
    }

    /// The first available message at a position in the group of `of`, among those with any of `flags`.
    fn piece(&self, of: &Stored, sequence: u32, offset: u32, flags: u32) -> Option<&'a Stored> {
        self.available().find(|one| {
            let descriptor = &one.descriptor;
            one.has(flags)
                && (descriptor.msg_seq_number, descriptor.offset) == (sequence, offset)
                && descriptor.group_id == of.descriptor.group_id
        })
    }

    fn segments_from(&self, first: &'a Stored) -> Option<Vec<&'a Stored>> {
        let (mut segments, mut last) = (vec![first], first);
        while last.has(SEGMENT) && !last.has(LAST_SEGMENT) {
            let offset = last.descriptor.offset + last.body.len() as u32;
            last = self.piece(first, first.descriptor.msg_seq_number, offset, SEGMENT)?;
            segments.push(last);
        }
        Some(segments)
    }

    fn in_whole_message(&self, one: &Stored) -> bool {
        let segments =
            || self.segments_from(self.piece(one, one.descriptor.msg_seq_number, 0, SEGMENT)?);
        !one.has(SEGMENT)
            || segments().is_some_and(|all| all.iter().any(|other| other.rank == one.rank))
    }

    fn in_whole_group(&self, one: &Stored) -> bool {
        let members = || {
            let mut members: Vec<&Stored> = Vec::new();
            let mut sequence = 0;
            while members
                .last()
                .is_none_or(|last| last.has(IN_GROUP) && !last.has(LAST_IN_GROUP))
            {
                sequence += 1;
                members.extend(self.segments_from(self.piece(
                    one,
                    sequence,
                    0,
                    SEGMENT | IN_GROUP,
                )?)?);
            }
            Some(members)
        };
        !one.has(SEGMENT | IN_GROUP)
            || members().is_some_and(|all| all.iter().any(|other| other.rank == one.rank))
    }
}

/// What is wrong with a selection, for a reader that stands there.
pub(super) fn order_faults(
    selection: &v1::Selection,
    unfinished: Option<&Unfinished>,
    faults: &mut Reasons,
) {
    if !selection.logical_order {
        return;
    }
    let (sequence, offset) = unfinished.map_or((1, 0), |one| (one.next.sequence, one.next.offset));
    let contradicts = selection
        .msg_seq_number
        .is_some_and(|wanted| wanted != sequence)
        || selection.offset.is_some_and(|wanted| wanted != offset)
        || unfinished.is_some_and(|one| !id_matches(&selection.group_id, &one.next.group));
    faults.when(contradicts, Reason::MATCH_OPTIONS_ERROR);
    faults.when(
        selection.assembly() == Assembly::Joined && offset > 0,
        Reason::INCOMPLETE_MSG,
    );
}

fn matches(selection: &v1::Selection, descriptor: &v1::Descriptor) -> bool {
    id_matches(&selection.msg_id, &descriptor.msg_id)
        && id_matches(&selection.correl_id, &descriptor.correl_id)
        && id_matches(&selection.group_id, &descriptor.group_id)
        && selection
            .msg_seq_number
            .is_none_or(|wanted| wanted == descriptor.msg_seq_number)
        && selection
            .offset
            .is_none_or(|wanted| wanted == descriptor.offset)
}

fn id_matches(wanted: &[u8], id: &[u8]) -> bool {
    let wanted = padded(wanted);
    wanted.is_empty() || wanted == id
}
