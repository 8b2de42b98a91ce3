//! Where a handle stands in a group or a segmented message, for its puts, its gets or its browses.

use ferrymq_proto::{Descriptor, Error, MessageFlags, Reason};

use crate::queue::{GroupPosition, span};

#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// `None` between groups.
    pub current: Option<Midway>,
    /// How it stood before the unit of work first moved it.
    before_unit: Option<Option<Midway>>,
}

#[derive(Clone, Copy)]
pub struct Midway {
    /// Of what must come next.
    pub next: GroupPosition,
    /// These describe the last call, and its message.
    flags: MessageFlags,
    manner: Manner,
}

/// How a call was made.
#[derive(Clone, Copy)]
pub struct Manner {
    pub logical_order: bool,
    pub syncpoint: bool,
    pub persistent: bool,
}

impl Progress {
    /// Moves past a message that has `length` bytes.
    pub fn advance(&mut self, descriptor: &Descriptor, length: usize, manner: Manner) {
        self.advance_to(Midway::after(descriptor, length, manner), manner.syncpoint);
    }

    pub fn advance_to(&mut self, next: Option<Midway>, in_unit: bool) {
        if in_unit {
            self.before_unit.get_or_insert(self.current);
        }
        self.current = next;
    }

    /// For a move that was made already, and has now become part of the unit of work.
    pub fn joined_unit(&mut self, before: Option<Midway>) {
        self.before_unit.get_or_insert(before);
    }

    pub fn commit(&mut self) {
        self.before_unit = None;
    }

    pub fn back_out(&mut self) {
        self.current = self.before_unit.take().unwrap_or(self.current);
    }

    pub fn warning_at_close(&self) -> Option<Error> {
        self.current
            .filter(|midway| midway.manner.logical_order)
            .map(Midway::unfinished)
    }

    /// A call that breaks with what is under way fails in logical order. Otherwise it earns a warning,
    /// if the call before was in logical order.
    pub fn check(
        &self,
        manner: Manner,
        continues: impl FnOnce(&Midway) -> bool,
    ) -> Result<Option<Error>, Error> {
        let Some(midway) = self
            .current
            .filter(|midway| manner.logical_order || midway.manner.logical_order)
        else {
            return Ok(None);
        };
        let fault = if !continues(&midway) {
            midway.unfinished()
        } else if manner.syncpoint != midway.manner.syncpoint {
            Error::new(
                Reason::INCONSISTENT_UOW,
                "the choice of syncpoint changed within a group or message",
            )
        } else if manner.persistent != midway.manner.persistent {
            Error::new(
                Reason::INCONSISTENT_PERSISTENCE,
                "persistence changed within a group or message",
            )
        } else {
            return Ok(None);
        };
        if manner.logical_order {
            Err(fault)
        } else {
            Ok(Some(fault))
        }
    }
}

impl Midway {
    pub fn after(descriptor: &Descriptor, length: usize, manner: Manner) -> Option<Self> {
        let (flags, at) = (descriptor.flags, GroupPosition::of(descriptor));
        let next = if !flags.ends_message() {
            GroupPosition {
                offset: at.offset.saturating_add(span(descriptor, length).max(1)),
                ..at
            }
        } else if flags.intersects(MessageFlags::IN_GROUP)
            && !flags.intersects(MessageFlags::LAST_IN_GROUP)
        {
            GroupPosition {
                sequence: at.sequence.saturating_add(1),
                offset: 0,
                ..at
            }
        } else {
            return None;
        };
        Some(Self {
            next,
            flags,
            manner,
        })
    }

    pub fn is_within_message(&self) -> bool {
        self.next.offset > 0
    }

    /// Whether a put with these flags and numbers, as they are stored, goes on with it.
    pub fn is_continued_by(&self, descriptor: &Descriptor) -> bool {
        if (descriptor.msg_seq_number, descriptor.offset) != (self.next.sequence, self.next.offset)
        {
            return false;
        }
        let flags = descriptor.flags;
        let group_flags = |flags: MessageFlags| {
            flags.0 & (MessageFlags::IN_GROUP | MessageFlags::LAST_IN_GROUP).0
        };
        match self.is_within_message() {
            true => {
                flags.intersects(MessageFlags::SEGMENT)
                    && group_flags(flags) == group_flags(self.flags)
            }
            false => flags.intersects(MessageFlags::IN_GROUP),
        }
    }

    pub fn persistent(&self) -> bool {
        self.manner.persistent
    }

    pub fn unfinished(self) -> Error {
        let GroupPosition {
            group,
            sequence,
            offset,
        } = self.next;
        match self.is_within_message() {
            true => Error::new(
                Reason::INCOMPLETE_MSG,
                format!("message {sequence} of group {group} is unfinished at byte {offset}"),
            ),
            false => Error::new(
                Reason::INCOMPLETE_GROUP,
                format!("group {group} is unfinished before message {sequence}"),
            ),
        }
    }
}
