//! A message from a channel: all of its copies and segments are placed or disposed of together.

use std::sync::Arc;

use ferrymq_commit_stream::StreamPosition;
use ferrymq_proto::{Error, Message, Reason, Target};

use ferrymq_security::Principal;

use super::{Disposal, Leg, Work, copies};
use crate::{journal::AT_ONCE, security::Entrant, state::State};

/// No real route is this long, so one that is must be a loop.
pub const MAX_HOPS: u32 = 64;

/// What a channel did with messages that it could not deliver.
#[derive(Default)]
pub struct Undeliverable {
    pub count: u64,
    pub first_cause: Option<Error>,
}

/// How a message came, and what is worth waiting for on its behalf.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub entrant: &'a Entrant,
    pub from_cluster: bool,
    /// The channel's position moves with it, in the commit that is open.
    pub is_sequenced: bool,
    /// For a full or put-inhibited queue.
    pub waits_for_queue: bool,
    /// For a cluster's repositories to say where a name leads.
    pub waits_for_lookup: bool,
}

/// What routing an arrival goes by.
struct Passage {
    hops: u32,
    from_cluster: bool,
    /// Those whose rights must allow it.
    senders: [Option<Principal>; 2],
}

impl Undeliverable {
    pub fn note(&mut self, cause: &Error) {
        self.count += 1;
        self.first_cause.get_or_insert_with(|| cause.clone());
    }
}

impl State {
    /// Returns the commit that makes it durable. On an error nothing has changed, and the channel
    /// must keep the message.
    pub fn place_arrival(
        &mut self,
        message: &mut Arc<Message>,
        disposal: Disposal,
        arrival: Arrival<'_>,
        undeliverable: &mut Undeliverable,
    ) -> Result<StreamPosition, Error> {
        let transit = message
            .transit
            .clone()
            .expect("a receiver accepts only messages in transit");
        let descriptor = &mut Arc::make_mut(message).descriptor;
        descriptor.backout_count = 0;
        descriptor.persistent.get_or_insert(false);
        let senders = self.vouch_for(arrival.entrant, descriptor);
        if let Some(reply_to) = descriptor
            .reply_to
            .as_ref()
            .filter(|_| descriptor.report != 0 && arrival.waits_for_lookup)
        {
            self.check_looked_up(reply_to)?;
        }
        let hops = transit.hops.saturating_add(1);
        let passage = Passage {
            hops,
            from_cluster: arrival.from_cluster,
            senders,
        };
        // Until that position lasts, even a non-persistent message could be sent again.
        let after = match arrival.is_sequenced {
            true => self.queues.journal.open_commit(),
            false => AT_ONCE,
        };
        let mut work = Work::default();
        let outcomes = match transit.targets.as_slice() {
            [target] => match self.place_only_copy(message, target, &passage, &mut work) {
                Ok(()) => return Ok(work.publish(self, after)),
                refused => vec![refused],
            },
            targets => {
                let legs: Vec<_> = targets
                    .iter()
                    .map(|target| self.leg_to(message, target, &passage))
                    .collect();
                self.place_copies(message, &legs, hops, &mut work)
            }
        };

        let refused = || {
            transit
                .targets
                .iter()
                .zip(&outcomes)
                .filter_map(|(target, outcome)| Some((target, outcome.as_ref().err()?)))
        };
        let may_pass = |cause: &Error| match cause.reason() {
            Reason::Q_FULL | Reason::PUT_INHIBITED | Reason::CLUSTER_PUT_INHIBITED => {
                arrival.waits_for_queue
            }
            Reason::CLUSTER_RESOLUTION_ERROR => arrival.waits_for_lookup,
            reason => reason == Reason::Q_SPACE_NOT_AVAILABLE,
        };
        let held = refused()
            .map(|(_, cause)| cause)
            .find(|cause| may_pass(cause));
        let held = held.or_else(|| {
            refused()
                .find(|(target, cause)| !self.dispose(message, target, cause, disposal, &mut work))
                .map(|(_, cause)| cause)
        });
        if let Some(cause) = held {
            work.withdraw(self);
            return Err(cause.clone());
        }
        refused().for_each(|(_, cause)| undeliverable.note(cause));
        Ok(work.publish(self, after))
    }

    /// The usual case. The message is changed where it lies, once it is sure to be taken.
    fn place_only_copy(
        &mut self,
        message: &mut Arc<Message>,
        target: &Target,
        passage: &Passage,
        work: &mut Work,
    ) -> Result<(), Error> {
        let leg = self.leg_to(message, target, passage)?;
        if self.queues[leg.route.queue].config.stream.is_some() {
            return self
                .place_copies(message, &[Ok(leg)], passage.hops, work)
                .remove(0);
        }
        let fit = self.admit(&leg.route, message)?;
        copies::address(Arc::make_mut(message), &leg, passage.hops);
        self.enqueue(leg.route.queue, message.clone(), fit, work);
        Ok(())
    }

    fn leg_to(
        &mut self,
        message: &Message,
        target: &Target,
        passage: &Passage,
    ) -> Result<Leg, Error> {
        let group = target.group_id(&message.descriptor);
        let route =
            self.route_message(&target.destination, message, group, passage.from_cluster)?;
        for principal in passage.senders.iter().flatten() {
            self.check_delivery(principal, &target.destination, &route)?;
        }
        if route.remote.is_some() && passage.hops >= MAX_HOPS {
            let cause = format!(
                "a message for {} has crossed {MAX_HOPS} channels",
                target.destination
            );
            return Err(Error::new(Reason::ROUTING_LOOP, cause).with_object(&target.destination));
        }
        Ok(Leg {
            route,
            overrides: target.overrides.clone(),
        })
    }
}
