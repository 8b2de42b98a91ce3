//! The options that gets and consumers share.

use ferrymq_proto::v1::{self, Assembly, Availability};

use crate::{Id, Message};

/// Which messages match, and the form that they come in. [`Id::NONE`] matches anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Selection {
    pub msg_id: Id,
    pub correl_id: Id,
    pub group_id: Id,
    pub msg_seq_number: Option<u32>,
    pub offset: Option<u32>,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    pub logical_order: bool,
    pub availability: Availability,
    pub assembly: Assembly,
    /// The CCSID and the encoding.
    pub conversion: Option<(i32, u32)>,
}

impl Selection {
    pub fn to_wire(self) -> Option<v1::Selection> {
        (self != Self::default()).then(|| v1::Selection {
            msg_id: self.msg_id.to_wire(),
            correl_id: self.correl_id.to_wire(),
            group_id: self.group_id.to_wire(),
            msg_seq_number: self.msg_seq_number,
            offset: self.offset,
            logical_order: self.shape.logical_order,
            availability: self.shape.availability.into(),
            assembly: self.shape.assembly.into(),
        })
    }

    pub fn conversion(&self) -> Option<v1::Conversion> {
        let (ccsid, encoding) = self.shape.conversion?;
        Some(v1::Conversion { ccsid, encoding })
    }

    pub fn matches(&self, message: &Message) -> bool {
        let descriptor = &message.descriptor;
        let fits = |wanted: Id, actual: Id| wanted.is_none() || wanted == actual;
        fits(self.msg_id, descriptor.msg_id)
            && fits(self.correl_id, descriptor.correl_id)
            && fits(self.group_id, descriptor.group_id)
            && self
                .msg_seq_number
                .is_none_or(|wanted| wanted == descriptor.msg_seq_number)
            && self.offset.is_none_or(|wanted| wanted == descriptor.offset)
    }
}

/// The methods of a builder that has a field `selection`.
macro_rules! selection_options {
    () => {
        /// Matches only this message id.
        pub fn msg_id(mut self, id: Id) -> Self {
            self.selection.msg_id = id;
            self
        }

        /// Matches only this correlation id.
        pub fn correl_id(mut self, id: Id) -> Self {
            self.selection.correl_id = id;
            self
        }

        /// Matches only this group.
        pub fn group_id(mut self, id: Id) -> Self {
            self.selection.group_id = id;
            self
        }

        /// Matches only this number within a group.
        pub fn msg_seq_number(mut self, number: u32) -> Self {
            self.selection.msg_seq_number = Some(number);
            self
        }

        /// Matches only a segment that starts at this byte of its logical message.
        pub fn offset(mut self, offset: u32) -> Self {
            self.selection.offset = Some(offset);
            self
        }

        /// Starts only at the beginning of a group or logical message, and then takes only what
        /// comes next in it.
        pub fn logical_order(mut self) -> Self {
            self.selection.shape.logical_order = true;
            self
        }

        /// Takes a segment only if its whole logical message is on the queue.
        pub fn all_segments_available(mut self) -> Self {
            let availability = &mut self.selection.shape.availability;
            *availability = v1::Availability::AllSegments.max(*availability);
            self
        }

        /// Takes part of a group only if the whole group is on the queue.
        pub fn all_messages_available(mut self) -> Self {
            self.selection.shape.availability = v1::Availability::AllMessages;
            self
        }

        /// Takes only whole logical messages, each joined into one: the MQI's `COMPLETE_MSG`. One of
        /// over 100 MiB fails with 2010 `DATA_LENGTH_ERROR`, and stays on the queue.
        pub fn joined(mut self) -> Self {
            self.selection.shape.assembly = v1::Assembly::Joined;
            self
        }

        /// Takes only whole logical messages, of any length, their segments following one another in
        /// order.
        pub fn segments_in_order(mut self) -> Self {
            self.selection.shape.assembly = v1::Assembly::InOrder;
            self
        }

        /// Converts a text body to this character set, such as [`Descriptor::UTF_8`](crate::Descriptor::UTF_8).
        /// If it cannot be converted, the message comes as it is, with a warning.
        pub fn convert(self, ccsid: i32) -> Self {
            self.convert_with_encoding(ccsid, crate::Descriptor::LITTLE_ENDIAN)
        }

        /// As [`convert`](Self::convert), with the encoding that decides the byte order of UTF-16.
        pub fn convert_with_encoding(mut self, ccsid: i32, encoding: u32) -> Self {
            self.selection.shape.conversion = Some((ccsid, encoding));
            self
        }
    };
}

pub(crate) use selection_options;
