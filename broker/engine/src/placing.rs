//! Putting a message on the queue that its route leads to, whoever sent it.

use std::sync::Arc;

use ferrymq_commit_stream::{Entry, Place, QueueId, StreamPosition};
use ferrymq_proto::{Error, Message, Reason, Target, Transit};

use crate::{journal::AT_ONCE, routing::Route, state::State};

/// No real route is this long, so one that is must be a loop.
const MAX_HOPS: u32 = 64;

impl State {
    /// The message is hidden until it is published. Its priority and persistence must be set, and
    /// its transit if the route is remote.
    pub fn place(
        &mut self,
        route: &Route,
        message: Arc<Message>,
    ) -> Result<(QueueId, Place), Error> {
        self.admit(route, message.body.len())?;
        let entry = Entry {
            message,
            arrived: self.now.wall,
        };
        Ok((route.queue, self.queues.put(route.queue, entry)))
    }

    /// Places a message from a channel at all of its destinations, or on an error at none.
    /// Returns the commit that makes it durable.
    pub fn place_arrival(&mut self, message: &mut Arc<Message>) -> Result<StreamPosition, Error> {
        let transit = message
            .transit
            .clone()
            .expect("a receiver accepts only messages in transit");
        if let [target] = transit.targets.as_slice() {
            // The usual case is changed where it lies, once it is sure to be taken.
            let route = self.route_onward(target, transit.hops, message.body.len())?;
            address(Arc::make_mut(message), target, &route, transit.hops);
            let entry = Entry {
                message: message.clone(),
                arrived: self.now.wall,
            };
            let place = self.queues.put(route.queue, entry);
            return Ok(self.queues.publish(route.queue, place));
        }
        let mut placed = Vec::new();
        let outcome = transit.targets.iter().try_for_each(|target| {
            let route = self.route_onward(target, transit.hops, message.body.len())?;
            let mut copy = Message::clone(message);
            address(&mut copy, target, &route, transit.hops);
            placed.push(self.place(&route, Arc::new(copy))?);
            Ok(())
        });
        let mut after = AT_ONCE;
        for (queue, place) in placed {
            if outcome.is_ok() {
                after = after.max(self.queues.publish(queue, place));
            } else {
                self.queues.withdraw(queue, place);
            }
        }
        outcome.map(|()| after)
    }

    fn route_onward(&mut self, target: &Target, hops: u32, length: usize) -> Result<Route, Error> {
        let route = self.resolve(&target.destination)?;
        if route.remote.is_some() && hops >= MAX_HOPS {
            let cause = format!(
                "a message for {} has crossed {MAX_HOPS} channels",
                target.destination
            );
            return Err(Error::new(Reason::ROUTING_LOOP, cause).with_object(&target.destination));
        }
        self.admit(&route, length)?;
        Ok(route)
    }

    fn admit(&mut self, route: &Route, length: usize) -> Result<(), Error> {
        let own_limit = self.definitions.queue_manager().max_message_length;
        let queue = &mut self.queues[route.queue];
        let (name, config) = (&queue.name, &queue.config);
        let inhibited = route
            .inhibited_by
            .as_ref()
            .or((!config.put.put_enabled).then_some(name));
        if let Some(name) = inhibited {
            let cause = format!("queue {name} has PUT(DISABLED)");
            return Err(Error::new(Reason::PUT_INHIBITED, cause).with_object(name));
        }
        if config.transmission && route.remote.is_none() {
            let cause =
                format!("{name} is a transmission queue, and the message names no queue beyond it");
            return Err(Error::new(Reason::XMIT_Q_USAGE_ERROR, cause)
                .with_object(name)
                .with_remedy("Put to a remote queue definition, or to QUEUE@QMGR."));
        }
        let limit = config.max_message_length;
        if length > limit as usize {
            let cause =
                format!("the message has {length} bytes, and queue {name} has MAXMSGL({limit})");
            return Err(Error::new(Reason::MSG_TOO_BIG_FOR_Q, cause).with_object(name));
        }
        if length > own_limit as usize {
            let own = &self.identity.name;
            let cause = format!(
                "the message has {length} bytes, and queue manager {own} has MAXMSGL({own_limit})"
            );
            return Err(Error::new(Reason::MSG_TOO_BIG_FOR_Q_MGR, cause).with_object(own));
        }
        if queue.depth() >= config.max_depth {
            let (own, limit) = (&self.identity.name, config.max_depth);
            let cause = format!("queue {name} on {own} is full, at MAXDEPTH({limit})");
            let remedy = format!(
                "Let it drain, or raise the limit with ALTER QLOCAL('{name}') MAXDEPTH(n)."
            );
            let error = Error::new(Reason::Q_FULL, cause)
                .with_object(name)
                .with_remedy(remedy);
            queue.refused_put = true;
            return Err(error);
        }
        self.disk_shortage.clone().map_or(Ok(()), Err)
    }
}

/// Makes an arriving message the one that this target gets: ready for its next hop, or at its end.
fn address(message: &mut Message, target: &Target, route: &Route, hops: u32) {
    let onward = |remote| Arc::new(Transit::new(vec![Target::new(remote)], hops + 1));
    message.transit = route.remote.clone().map(onward);
    let descriptor = &mut message.descriptor;
    descriptor.backout_count = 0;
    descriptor.priority.get_or_insert(route.defaults.priority);
    descriptor.persistent.get_or_insert(false);
    let Some(overrides) = &target.overrides else {
        return;
    };
    descriptor.msg_id = overrides.msg_id.unwrap_or(descriptor.msg_id);
    descriptor.correl_id = overrides.correl_id.unwrap_or(descriptor.correl_id);
    descriptor.group_id = overrides.group_id.unwrap_or(descriptor.group_id);
    descriptor.feedback = overrides.feedback.unwrap_or(descriptor.feedback);
    let token = &mut descriptor.identity.accounting_token;
    *token = overrides.accounting_token.unwrap_or(*token);
}
