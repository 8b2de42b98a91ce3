//! What is on a queue, and the get that must find one item among it.
//!
//! An item is a message with a correlation id of its own, or a group of three that lacks a member.

use std::time::Duration;

use ferrymq_client::{Get, Id, Message, MessageFlags, Queue};
use ferrymq_integration_tests::numbered;

pub const BODY_BYTES: usize = 256;
const GROUP_SIZE: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    CorrelationId,
    CompleteGroup,
}

impl Workload {
    pub fn name(self) -> &'static str {
        match self {
            Self::CorrelationId => "by correlation id",
            Self::CompleteGroup => "the complete group",
        }
    }

    /// How many of an item's messages wait on the queue.
    pub fn waiting_parts(self) -> u32 {
        match self {
            Self::CorrelationId => 1,
            Self::CompleteGroup => GROUP_SIZE - 1,
        }
    }

    /// Half of the groups lack their last member, and half their middle one.
    pub fn waiting(self, item: u64, part: u32) -> Message {
        self.message(item, 1 + part * (1 + (item % 2) as u32))
    }

    /// What must be put before the item can be got.
    pub fn missing(self, item: u64) -> Option<Message> {
        (self == Self::CompleteGroup).then(|| self.message(item, GROUP_SIZE - (item % 2) as u32))
    }

    /// What the gets must return, in order.
    pub fn whole(self, item: u64) -> Vec<Message> {
        let size = match self {
            Self::CorrelationId => 1,
            Self::CompleteGroup => GROUP_SIZE,
        };
        (1..=size).map(|at| self.message(item, at)).collect()
    }

    pub fn get(self, queue: &Queue, item: u64) -> Get<'_> {
        let get = queue.get().syncpoint();
        match self {
            Self::CorrelationId => get.correl_id(id(item)),
            Self::CompleteGroup => get.logical_order().all_messages_available(),
        }
    }

    fn message(self, item: u64, sequence: u32) -> Message {
        let number = item * u64::from(GROUP_SIZE) + u64::from(sequence);
        let mut message = Message::new(numbered::body(number, Duration::ZERO, BODY_BYTES));
        let descriptor = &mut message.descriptor;
        match self {
            Self::CorrelationId => descriptor.correl_id = id(item),
            Self::CompleteGroup => {
                (descriptor.group_id, descriptor.msg_seq_number) = (id(item), sequence);
                descriptor.flags = match sequence {
                    GROUP_SIZE => MessageFlags::LAST_IN_GROUP,
                    _ => MessageFlags::IN_GROUP,
                };
            }
        }
        message
    }
}

fn id(item: u64) -> Id {
    let mut bytes = [0xFE; 24];
    bytes[16..].copy_from_slice(&item.to_be_bytes());
    Id::new(bytes)
}
