//! What becomes of a message that a channel, or the queue manager itself, cannot deliver.

use std::sync::Arc;

use ferrymq_commit_stream::{Place, QueueId};
use ferrymq_proto::{
    DeadLetter, Destination, Error, MAX_BODY_BYTES, Message, Origin, Reason, Target, log_ids,
};

use ferrymq_security::Principal;

use super::{Leg, ReportKind, Work, copies, reports::DISCARD_MSG};
use crate::{journal::AT_ONCE, routing::Route, state::State};

/// What a channel may do with such a message.
#[derive(Clone, Copy)]
pub struct Disposal {
    /// USEDLQ.
    pub use_dead_letter_queue: bool,
    /// With nowhere to put it, it is dropped: it is non-persistent, on a fast channel.
    pub may_drop: bool,
}

impl State {
    /// Dead-letters or discards one target's copy, with any report that it asks for. Returns false,
    /// having added nothing to `work`, if it may do neither.
    pub fn dispose(
        &mut self,
        message: &Message,
        target: &Target,
        cause: &Error,
        disposal: Disposal,
        work: &mut Work,
    ) -> bool {
        let copy = copies::for_target(message, target);
        let exception = ReportKind::Exception(cause.reason());
        if copy.descriptor.report & DISCARD_MSG != 0 {
            // The report may be how the message returns to its sender.
            return self.report(exception, &copy, work) || disposal.may_drop;
        }
        let disposed = (disposal.use_dead_letter_queue
            && self.dead_letter(copy.clone(), &target.destination, cause.reason(), work))
            || disposal.may_drop;
        if disposed {
            self.report(exception, &copy, work);
        }
        disposed
    }

    /// Does so for every target of a message that a sender cannot send, and takes it off its
    /// transmission queue. Returns false, having changed nothing, if it may not.
    pub fn dispose_of_unsendable(
        &mut self,
        at: (QueueId, Place),
        message: &Message,
        cause: &Error,
        disposal: Disposal,
    ) -> bool {
        let Some(transit) = &message.transit else {
            return false;
        };
        let mut work = Work::default();
        if !transit
            .targets
            .iter()
            .all(|target| self.dispose(message, target, cause, disposal, &mut work))
        {
            work.withdraw(self);
            return false;
        }
        let after = self.queues.remove(at.0, at.1);
        work.publish(self, after);
        true
    }

    /// Puts a report, which has no sender to be told of a failure. Returns whether it went anywhere.
    pub(super) fn send_own(
        &mut self,
        destination: &Destination,
        message: Message,
        work: &mut Work,
    ) -> bool {
        let placed = self
            .addressed(destination, &message)
            .and_then(|(route, copy)| {
                if let Some(authority) = &copy.descriptor.authority {
                    self.check_delivery(
                        &Principal::from_authority(authority),
                        destination,
                        &route,
                    )?;
                }
                self.place(&route, copy, work)
            });
        placed
            .err()
            .is_none_or(|cause| self.dead_letter_own(message, destination, &cause, work))
    }

    /// Puts a trigger message or an event at once. It causes no trigger, so none can cause another.
    pub fn send_notice(
        &mut self,
        destination: &Destination,
        message: &mut Message,
    ) -> Result<(), Error> {
        message.descriptor.msg_id = self.ids.message();
        message.descriptor.origin = self.own_origin();
        let (route, copy) = self.addressed(destination, message)?;
        self.admit(&route, &copy)?;
        let mut work = Work::default();
        self.store_quietly(route.queue, copy, &mut work);
        work.publish(self, AT_ONCE);
        Ok(())
    }

    pub fn send_event(&mut self, destination: &Destination, mut message: Message) {
        if let Err(cause) = self.send_notice(destination, &mut message) {
            let mut work = Work::default();
            self.dead_letter_own(message, destination, &cause, &mut work);
            work.publish(self, AT_ONCE);
        }
    }

    pub fn own_origin(&self) -> Origin {
        Origin::new(
            Origin::QUEUE_MANAGER,
            self.identity
                .name
                .as_str()
                .chars()
                .take(ferrymq_proto::MAX_APPL_NAME)
                .collect(),
            self.now.wall,
        )
    }

    fn addressed(
        &mut self,
        destination: &Destination,
        message: &Message,
    ) -> Result<(Route, Arc<Message>), Error> {
        let leg = Leg {
            route: self.route_message(destination, message, message.descriptor.group_id, false)?,
            overrides: None,
        };
        let mut copy = message.clone();
        copies::address(&mut copy, &leg, 0);
        Ok((leg.route, Arc::new(copy)))
    }

    fn dead_letter_own(
        &mut self,
        mut message: Message,
        destination: &Destination,
        cause: &Error,
        work: &mut Work,
    ) -> bool {
        message.descriptor.priority.get_or_insert(0);
        message.descriptor.persistent.get_or_insert(false);
        let placed = self.dead_letter(message, destination, cause.reason(), work);
        if !placed {
            tracing::error!(id = log_ids::NOTICE_DROPPED, %destination, reason = cause.reason().code(), "{cause}");
        }
        placed
    }

    /// Returns whether the dead-letter queue took it.
    fn dead_letter(
        &mut self,
        mut message: Message,
        destination: &Destination,
        reason: Reason,
        work: &mut Work,
    ) -> bool {
        let name = self.definitions.queue_manager().dead_letter_queue.as_ref();
        let queue = name.and_then(|name| self.definitions.local_queue(name.as_str()));
        let Some(queue) = queue.filter(|queue| !self.queues[*queue].config.transmission) else {
            return false;
        };
        let queue_manager = destination
            .queue_manager
            .clone()
            .or_else(|| Some(self.identity.name.clone()));
        let destination = Destination {
            queue: destination.queue.clone(),
            queue_manager,
        };
        message.descriptor.dead_letter = Some(Box::new(DeadLetter::new(
            reason,
            Some(destination),
            self.own_origin(),
        )));
        // The queue manager's MAXMSGL may be the very reason why it is here.
        let fit = self.admit_to(queue, &message, MAX_BODY_BYTES as u32);
        let Ok(fit) = fit.and_then(|fit| work.count_segments(&message, fit).map(|()| fit)) else {
            return false;
        };
        self.enqueue(queue, Arc::new(message), fit, work);
        true
    }
}
