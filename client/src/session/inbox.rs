use std::{collections::VecDeque, mem, sync::Arc, task::Waker};

use ferrymq_proto::v1;

use super::BackoutRule;
use crate::{Error, Message};

/// How many bytes of bodies a consumer may be pushed ahead of the application.
const WINDOW_BYTES: u64 = 4 << 20;

/// One consumer's pushed messages, its credit, and how far the application has taken them.
pub(crate) struct Inbox {
    pub(super) browse: bool,
    buffered: VecDeque<Delivery>,
    /// What came with the last message taken.
    pub(super) warning: Option<Error>,
    pub(super) backout_rule: Option<Arc<BackoutRule>>,
    /// Nothing is taken while a message over the backout threshold is being moved, nor ever again
    /// if it could go nowhere.
    pub(super) paused: bool,
    /// The queue manager has said that it has nothing more.
    pub(super) idle: bool,
    pub(super) ended: Option<Error>,
    pub(super) reader: Option<Waker>,
    window_messages: u32,
    /// Credit that is free to be granted.
    due_messages: u32,
    due_bytes: u64,
    /// What the limit leaves to grant, and to take.
    left_to_grant: u64,
    left_to_take: u64,
    /// The last tag taken, until it is known to be committed or is backed out.
    unsettled_tag: Option<u64>,
    /// How many were taken and not backed out, and how many of those a commit has named.
    taken: u64,
    named: u64,
}

pub(super) struct Delivery {
    pub tag: u64,
    pub message: Message,
    pub warning: Option<Error>,
}

/// What a commit said about one inbox.
pub(super) struct Named {
    pub consumed: v1::Consumed,
    named_before: u64,
}

impl Inbox {
    pub fn new(
        browse: bool,
        window_messages: u32,
        limit: u64,
        backout_rule: Option<BackoutRule>,
    ) -> Self {
        Self {
            browse,
            buffered: VecDeque::new(),
            warning: None,
            backout_rule: backout_rule.map(Arc::new),
            paused: false,
            idle: false,
            ended: None,
            reader: None,
            window_messages,
            due_messages: window_messages,
            due_bytes: WINDOW_BYTES,
            left_to_grant: limit,
            left_to_take: limit,
            unsettled_tag: None,
            taken: 0,
            named: 0,
        }
    }

    pub(super) fn deliver(&mut self, delivery: Delivery) {
        self.idle = false;
        self.buffered.push_back(delivery);
        self.wake();
    }

    /// Whether the next message has reached the backout threshold.
    pub(super) fn next_is_poison(&self) -> bool {
        let next = self.backout_rule.as_ref().zip(self.buffered.front());
        next.is_some_and(|(rule, next)| rule.applies_to(&next.message))
    }

    /// Takes the next delivery, which the application will not see.
    pub(super) fn skip(&mut self) -> Option<Delivery> {
        let delivery = self.buffered.pop_front()?;
        self.void(delivery.message.body.len());
        Some(delivery)
    }

    /// Whether all that the application took is known to be committed or backed out.
    pub(super) fn is_settled(&self) -> bool {
        self.unsettled_tag.is_none()
    }

    pub(super) fn take(&mut self) -> Option<Message> {
        let Delivery {
            tag,
            message,
            warning,
        } = self.buffered.pop_front()?;
        self.warning = warning;
        self.left_to_take = self.left_to_take.saturating_sub(1);
        self.free_credit(message.body.len());
        if !self.browse {
            self.unsettled_tag = Some(tag);
            self.taken += 1;
        }
        Some(message)
    }

    /// Takes back the credit of a delivery that the application will never see.
    pub(super) fn void(&mut self, body_bytes: usize) {
        self.left_to_grant = self.left_to_grant.saturating_add(1);
        self.free_credit(body_bytes);
    }

    /// The credit to send now. Unless `all`, it waits until a quarter of a window is due.
    pub(super) fn grant(&mut self, handle: u32, all: bool) -> Option<v1::Credit> {
        let worthwhile = self.due_messages >= self.window_messages.div_ceil(4)
            || self.due_bytes >= WINDOW_BYTES / 4;
        if !all && !worthwhile {
            return None;
        }
        let messages = self.left_to_grant.min(self.due_messages.into()) as u32;
        self.left_to_grant -= u64::from(messages);
        self.due_messages -= messages;
        let bytes = mem::take(&mut self.due_bytes);
        (messages > 0 || bytes > 0).then_some(v1::Credit {
            handle,
            messages,
            bytes,
        })
    }

    /// Names what was taken. Every commit does so until one is known to have succeeded.
    pub(super) fn name_taken(&mut self, handle: u32) -> Option<Named> {
        let through_tag = self.unsettled_tag?;
        Some(Named {
            consumed: v1::Consumed {
                handle,
                through_tag,
            },
            named_before: mem::replace(&mut self.named, self.taken),
        })
    }

    pub(super) fn commit_answered(&mut self, named: &Named, succeeded: bool) {
        if !succeeded {
            self.named = self.named.min(named.named_before);
        } else if self.unsettled_tag == Some(named.consumed.through_tag) {
            self.unsettled_tag = None;
            self.named = self.taken;
        }
    }

    /// Forgets every delivery so far.
    pub(super) fn back_out(&mut self) {
        while self.skip().is_some() {}
        self.unsettled_tag = None;
        self.idle = false;
        (self.taken, self.named) = (0, 0);
    }

    pub(super) fn limit_reached(&self) -> bool {
        self.left_to_take == 0
    }

    /// Messages taken that no commit is on its way to remove.
    pub(super) fn uncommitted(&self) -> u64 {
        self.taken - self.named
    }

    /// Messages reserved that the application has yet to take.
    pub(super) fn prefetched(&self) -> u64 {
        if self.browse {
            return 0;
        }
        self.buffered.len() as u64
    }

    pub(super) fn wake(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    fn free_credit(&mut self, body_bytes: usize) {
        self.due_messages = self.due_messages.saturating_add(1);
        self.due_bytes += body_bytes as u64;
    }
}
