//! Hands pushed messages to the application.

use std::task::{Context, Poll};

use ferrymq_proto::v1::request::Verb;

use super::{Inbox, SMALL_REQUEST_BYTES, State};
use crate::{Error, Message, Reason, Result};

impl State {
    pub fn take(&mut self, handle: u32) -> Option<Message> {
        loop {
            let inbox = self
                .inboxes
                .get_mut(&handle)
                .filter(|inbox| !inbox.paused)?;
            if !inbox.next_is_poison() {
                let message = inbox.take()?;
                self.grant(handle, false);
                return Some(message);
            }
            if !self.set_aside_next(handle) {
                return None;
            }
        }
    }

    /// What came with the last message taken.
    pub fn delivery_warning(&self, handle: u32) -> Option<Error> {
        self.inboxes.get(&handle)?.warning.clone()
    }

    /// The consumer's next message. `None` if its limit is reached, or if `or_idle` and the queue
    /// is empty.
    pub fn poll_take(
        &mut self,
        handle: u32,
        or_idle: bool,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<Message>>> {
        if let Some(message) = self.take(handle) {
            return Poll::Ready(Ok(Some(message)));
        }
        self.check_open()?;
        let has_room = self.check_room_to_push(handle);
        let may_set_aside = self.check_room_to_set_aside(handle);
        let inbox = self.inboxes.get_mut(&handle);
        let Some(inbox) = inbox.filter(|inbox| !inbox.limit_reached()) else {
            return Poll::Ready(Ok(None));
        };
        inbox.ended.clone().map_or(may_set_aside, Err)?;
        if !inbox.paused && !inbox.next_is_poison() {
            has_room?;
            if or_idle && inbox.idle {
                return Poll::Ready(Ok(None));
            }
        }
        inbox.reader = Some(context.waker().clone());
        Poll::Pending
    }

    /// Fails if pushing has paused at MAXUMSGS, and only a commit would make it go on.
    fn check_room_to_push(&mut self, handle: u32) -> Result<()> {
        // Counting takes a step for each consumer, and each of them asks whenever it runs dry.
        if self.most_pushed + self.poison.count() < self.max_uncommitted {
            return Ok(());
        }
        self.most_pushed = self
            .inboxes
            .values()
            .map(|inbox| inbox.uncommitted() + inbox.prefetched())
            .sum();
        let own = self.inboxes.get(&handle).filter(|inbox| !inbox.browse);
        let Some(own) = own else { return Ok(()) };
        let mut held: u64 = self.inboxes.values().map(Inbox::uncommitted).sum();
        if self.poison.count() > 0 && !self.is_committing() {
            held += self.poison.count();
        }
        if own.uncommitted() > 0 {
            held += self.inboxes.values().map(Inbox::prefetched).sum::<u64>();
        }
        if held < self.max_uncommitted.max(1) {
            return Ok(());
        }
        let cause = format!("the connection holds {held} uncommitted messages, which is MAXUMSGS");
        Err(Error::new(Reason::SYNCPOINT_LIMIT_REACHED, cause))
    }

    pub(super) fn grant(&mut self, handle: u32, all: bool) {
        let inbox = self.inboxes.get_mut(&handle);
        if let Some(credit) = inbox.and_then(|inbox| inbox.grant(handle, all)) {
            self.outbox.push(Verb::Credit(credit), SMALL_REQUEST_BYTES);
        }
    }
}
