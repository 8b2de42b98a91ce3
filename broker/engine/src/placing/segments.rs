//! Splits a message that is too long for its queue, if its sender allowed that.

use bytes::Bytes;
use ferrymq_proto::{Error, Message, MessageFlags, MessageType, Reason};

use super::{Fit, Work};

/// Cuts fall on multiples of this, so that none lands inside a number or a wide character's unit.
const ALIGNMENT: usize = 16;

/// Each segment costs far more than 16 bytes of memory, so their number needs a bound of its own.
const MAX_SEGMENTS: usize = 1 << 16;

const MAX_SPLIT_BYTES: usize = 256 << 20;

impl Fit {
    pub(super) fn pieces(self, length: usize) -> u64 {
        match self {
            Self::Whole => 1,
            Self::Split(size) => length.div_ceil(size) as u64,
        }
    }
}

impl Work {
    /// Whole copies of a message share its body. Segments do not, so their total needs a bound.
    pub(super) fn count_segments(&mut self, message: &Message, fit: Fit) -> Result<(), Error> {
        let length = message.body.len();
        let Fit::Split(_) = fit else { return Ok(()) };
        let bytes =
            self.segment_bytes + length + fit.pieces(length) as usize * size_of::<Message>();
        if bytes > MAX_SPLIT_BYTES {
            let cause = "the message would have to be split for too many of its destinations";
            return Err(Error::new(Reason::MSG_TOO_BIG_FOR_Q, cause)
                .with_remedy("Put it in segments, or to fewer destinations at once."));
        }
        self.segment_bytes = bytes;
        Ok(())
    }
}

/// `None` if it is longer than `limit` and cannot be split.
pub(super) fn fit(message: &Message, limit: usize) -> Option<Fit> {
    let length = message.body.len();
    if length <= limit {
        return Some(Fit::Whole);
    }
    let size = limit / ALIGNMENT * ALIGNMENT;
    // A report on a segment has that segment's offsets, so it has none to give to pieces of its own.
    let is_segment_report = message.descriptor.msg_type == MessageType::REPORT
        && message.descriptor.original_length.is_some();
    let allowed = !is_segment_report
        && message
            .descriptor
            .flags
            .intersects(MessageFlags::SEGMENTATION_ALLOWED);
    (allowed && size > 0 && length.div_ceil(size) <= MAX_SEGMENTS).then_some(Fit::Split(size))
}

/// The message may itself be a segment. Its properties go with the first piece.
pub(super) fn split(message: &Message, size: usize) -> impl Iterator<Item = Message> {
    let flags = message.descriptor.flags;
    let ends_message = flags.ends_message();
    let mut template = message.clone();
    let mut properties = std::mem::take(&mut template.descriptor.properties);
    template.descriptor.flags =
        MessageFlags(flags.0 & !MessageFlags::LAST_SEGMENT.0) | MessageFlags::SEGMENT;
    let last = message.body.len().div_ceil(size) - 1;
    message
        .body
        .chunks(size)
        .enumerate()
        .map(move |(index, chunk)| {
            let mut segment = template.clone();
            // A slice would keep the whole body in memory for as long as any one segment is.
            segment.body = Bytes::copy_from_slice(chunk);
            let descriptor = &mut segment.descriptor;
            descriptor.properties = std::mem::take(&mut properties);
            descriptor.offset = descriptor.offset.saturating_add((index * size) as u32);
            descriptor.original_length = Some(chunk.len() as u32);
            if ends_message && index == last {
                descriptor.flags = descriptor.flags | MessageFlags::LAST_SEGMENT;
            }
            segment
        })
}
