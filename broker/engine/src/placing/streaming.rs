//! The copy that a queue's STREAMQ gets of each message.

use std::sync::Arc;

use ferrymq_commit_stream::QueueId;
use ferrymq_objects::Stream;
use ferrymq_proto::{Error, Message, Reason};

use super::{Fit, Leg, Work, copies, reports::without_reports};
use crate::state::State;

/// A copy that its queue has admitted.
pub(super) struct Duplicate(QueueId, Arc<Message>, Fit);

impl State {
    /// `None` if the queue has no stream, or the copy may be left out and cannot be made.
    pub(super) fn admit_duplicate(
        &mut self,
        id: QueueId,
        message: &Message,
        work: &mut Work,
    ) -> Result<Option<Duplicate>, Error> {
        let config = &self.queues[id].config;
        let Some(stream) = config.stream.clone().filter(|_| !config.transmission) else {
            return Ok(None);
        };
        match self.duplicate(id, &stream, message, work) {
            Ok(duplicate) => Ok(Some(duplicate)),
            Err(error) if stream.required => {
                let cause = format!(
                    "queue {} must copy each message to {}, and {}",
                    self.queues[id].name,
                    stream.queue,
                    error.cause()
                );
                Err(error.with_cause(cause))
            }
            Err(_) => Ok(None),
        }
    }

    /// It is not copied further, so streams cannot form a loop.
    pub(super) fn enqueue_duplicate(
        &mut self,
        Duplicate(id, copy, fit): Duplicate,
        work: &mut Work,
    ) {
        self.enqueue(id, copy, fit, work);
    }

    fn duplicate(
        &mut self,
        id: QueueId,
        stream: &Stream,
        message: &Message,
        work: &mut Work,
    ) -> Result<Duplicate, Error> {
        let route = self.route_message(
            &stream.queue.clone().into(),
            message,
            message.descriptor.group_id,
            false,
        )?;
        if route.queue == id {
            return Err(
                Error::new(Reason::ATTR_VALUE_ERROR, "that is the queue itself")
                    .with_remedy("Name another in STREAMQ."),
            );
        }
        let mut copy = message.clone();
        (copy.descriptor.expiry, copy.descriptor.report) =
            (None, without_reports(copy.descriptor.report));
        let leg = Leg {
            route,
            overrides: None,
        };
        copies::address(&mut copy, &leg, 0);
        let fit = self.admit(&leg.route, &copy)?;
        work.count_segments(&copy, fit)?;
        Ok(Duplicate(leg.route.queue, Arc::new(copy), fit))
    }
}
