//! Checks a put's descriptor, and gives it its place in a group or among segments.

use ferrymq_proto::{Descriptor, Destination, Error, Id, MessageFlags, MessageType, Reason};

use super::progress::Midway;
use crate::{definitions::QueueDefinition, placing::check_report_options, state::State};

const HIGHEST_PRIORITY: u32 = 9;
const HIGHEST_NUMBER: u32 = 999_999_999;

/// Flags in this range that are not known are refused. Higher ones are passed on.
const CHECKED_FLAGS: u32 = 0xFFF;
const KNOWN_FLAGS: u32 = 0x1F;

/// Also adds the flags that others imply. Returns a warning, if the descriptor earns one.
pub fn check(descriptor: &mut Descriptor) -> Result<Option<Error>, Error> {
    let msg_type = descriptor.msg_type;
    if !matches!(msg_type.0, 1 | 2 | 4 | 8 | 65_536..=HIGHEST_NUMBER) {
        return Err(Error::new(
            Reason::MSG_TYPE_ERROR,
            format!("{} is not a message type", msg_type.0),
        ));
    }
    if descriptor.expiry.is_some_and(|lifetime| lifetime.is_zero()) {
        return Err(Error::new(
            Reason::EXPIRY_ERROR,
            "the message would expire as it is put",
        ));
    }
    if (check_report_options(descriptor.report)? || msg_type == MessageType::REQUEST)
        && descriptor.reply_to.is_none()
    {
        let cause = "the message asks for a reply or a report, and names no queue for it";
        return Err(Error::new(Reason::MISSING_REPLY_TO_Q, cause));
    }
    let flags = &mut descriptor.flags;
    if flags.0 & CHECKED_FLAGS & !KNOWN_FLAGS != 0 {
        return Err(Error::new(
            Reason::MSG_FLAGS_ERROR,
            format!("{:#x} is not a set of message flags", flags.0),
        ));
    }
    for (last, implied) in [
        (MessageFlags::LAST_SEGMENT, MessageFlags::SEGMENT),
        (MessageFlags::LAST_IN_GROUP, MessageFlags::IN_GROUP),
    ] {
        if flags.intersects(last) {
            *flags = *flags | implied;
        }
    }
    Ok(descriptor
        .priority
        .filter(|priority| *priority > HIGHEST_PRIORITY)
        .map(|priority| {
            Error::new(
                Reason::PRIORITY_EXCEEDS_MAXIMUM,
                format!("priority {priority} is queued as {HIGHEST_PRIORITY}"),
            )
        }))
}

/// Whether a message with these flags has a group id.
pub fn has_group_id(flags: MessageFlags) -> bool {
    flags.0 & KNOWN_FLAGS != 0
}

/// In logical order the handle's progress decides; otherwise the caller's values do, where they apply.
pub fn number(
    descriptor: &mut Descriptor,
    length: usize,
    logical_order: bool,
    midway: Option<Midway>,
    new_group: impl FnOnce() -> Id,
) -> Result<(), Error> {
    let flags = descriptor.flags;
    let (is_segment, in_group) = (
        flags.intersects(MessageFlags::SEGMENT),
        flags.intersects(MessageFlags::IN_GROUP),
    );
    let (group, sequence, offset) = match midway {
        _ if !logical_order => (
            descriptor.group_id,
            descriptor.msg_seq_number,
            descriptor.offset,
        ),
        Some(Midway { next, .. }) => (next.group, next.sequence, next.offset),
        None => (Id::NONE, 1, 0),
    };
    descriptor.msg_seq_number = if in_group { sequence } else { 1 };
    descriptor.offset = if is_segment { offset } else { 0 };
    if descriptor.msg_seq_number > HIGHEST_NUMBER {
        return Err(Error::new(
            Reason::MSG_SEQ_NUMBER_ERROR,
            format!("the sequence number is {sequence}"),
        ));
    }
    if u64::from(descriptor.offset) + length as u64 > HIGHEST_NUMBER.into() {
        return Err(Error::new(
            Reason::OFFSET_ERROR,
            format!("the segment has {length} bytes at offset {offset}"),
        ));
    }
    descriptor.original_length = is_segment
        .then(|| segment_length(descriptor, length as u32))
        .transpose()?;
    descriptor.group_id = match has_group_id(flags) {
        false => Id::NONE,
        true if group.is_none() => new_group(),
        true => group,
    };
    Ok(())
}

/// A remote definition of the reply queue's name is a reply-to alias.
pub fn complete_reply_to(state: &State, descriptor: &mut Descriptor) {
    let Some(reply_to) = descriptor
        .reply_to
        .as_mut()
        .filter(|to| to.queue_manager.is_none())
    else {
        return;
    };
    let (queue, queue_manager) = match state.definitions.queue(reply_to.queue.as_str()) {
        Some((_, QueueDefinition::Remote(alias))) => {
            (alias.queue.as_ref(), alias.queue_manager.as_ref())
        }
        _ => (None, None),
    };
    *reply_to = Destination {
        queue: queue.unwrap_or(&reply_to.queue).clone(),
        queue_manager: Some(queue_manager.unwrap_or(&state.identity.name).clone()),
    };
}

/// A report on a segment says how long that segment was.
fn segment_length(descriptor: &Descriptor, length: u32) -> Result<u32, Error> {
    let original = match descriptor.msg_type {
        MessageType::REPORT => descriptor
            .original_length
            .filter(|original| *original >= length)
            .ok_or_else(|| {
                Error::new(
                    Reason::ORIGINAL_LENGTH_ERROR,
                    format!("the report has {length} bytes, and gives no original length as long"),
                )
            })?,
        _ => length,
    };
    if original == 0 && !descriptor.flags.intersects(MessageFlags::LAST_SEGMENT) {
        return Err(Error::new(
            Reason::SEGMENT_LENGTH_ZERO,
            "a segment before the last is empty",
        ));
    }
    Ok(original)
}
