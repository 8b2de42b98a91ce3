//! Putting a message where its route leads, with all that follows from that, whoever sent it.

mod arrivals;
mod copies;
mod dead_letters;
mod reports;
mod segments;
mod streaming;
mod work;

use std::{sync::Arc, time::Duration};

use ferrymq_commit_stream::{Entry, QueueId};
use ferrymq_objects::Dynamic;
use ferrymq_proto::{Error, Message, Property, QueueManagerName, QueueName, Reason};

pub use self::{
    arrivals::{Arrival, MAX_HOPS, Undeliverable},
    copies::Leg,
    dead_letters::Disposal,
    reports::{ReportKind, check_report_options},
    work::Work,
};
use crate::{queue::Queue, routing::Route, state::State, timers::Timer};

/// How often queues are checked for expired messages, while any has one that can expire.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// How an admitted message goes on its queue.
#[derive(Clone, Copy)]
enum Fit {
    Whole,
    /// In segments of this many bytes.
    Split(usize),
}

impl State {
    /// The message's priority and persistence must be set, and its transit if the route is remote.
    /// On an error, nothing is added to `work`.
    pub fn place(
        &mut self,
        route: &Route,
        message: Arc<Message>,
        work: &mut Work,
    ) -> Result<(), Error> {
        let fit = self.admit(route, &message)?;
        work.count_segments(&message, fit)?;
        let duplicate = self.admit_duplicate(route.queue, &message, work)?;
        self.enqueue(route.queue, message, fit, work);
        if let Some(duplicate) = duplicate {
            self.enqueue_duplicate(duplicate, work);
        }
        Ok(())
    }

    pub fn schedule_sweep(&mut self) {
        if !std::mem::replace(&mut self.sweep_scheduled, true) {
            self.timers
                .set(self.now.uptime + SWEEP_INTERVAL, Timer::Sweep);
        }
    }

    /// What would refuse any message now. Unlike a put, it causes no event.
    pub fn check_takes_another(&self, route: &Route) -> Result<(), Error> {
        self.check_route(route)?;
        let queue = &self.queues[route.queue];
        if !queue.config.put.put_enabled {
            return Err(put_inhibited(&queue.name));
        }
        if queue.depth() >= queue.config.max_depth {
            return Err(full(queue, &self.identity.name));
        }
        self.disk_shortage.clone().map_or(Ok(()), Err)
    }

    fn check_route(&self, route: &Route) -> Result<(), Error> {
        if let Some(name) = &route.put_inhibited_by {
            return Err(put_inhibited(name));
        }
        let queue = &self.queues[route.queue];
        let name = &queue.name;
        if queue.config.transmission && route.remote.is_none() {
            let cause =
                format!("{name} is a transmission queue, and the message names no queue beyond it");
            return Err(Error::new(Reason::XMIT_Q_USAGE_ERROR, cause)
                .with_object(name)
                .with_remedy("Put to a remote queue definition, or to QUEUE@QMGR."));
        }
        Ok(())
    }

    fn admit(&mut self, route: &Route, message: &Message) -> Result<Fit, Error> {
        self.check_route(route)?;
        let own = self.definitions.queue_manager();
        let property_bytes: usize = message
            .descriptor
            .properties
            .iter()
            .map(Property::size)
            .sum();
        if let Some(limit) = own
            .max_property_bytes
            .filter(|limit| property_bytes > *limit as usize)
        {
            let cause =
                format!("the properties hold {property_bytes} bytes, and MAXPROPL is {limit}");
            return Err(Error::new(Reason::PROPERTIES_TOO_BIG, cause));
        }
        self.admit_to(route.queue, message, own.max_message_length)
    }

    /// `own_limit` stands for the queue manager's MAXMSGL.
    fn admit_to(&mut self, id: QueueId, message: &Message, own_limit: u32) -> Result<Fit, Error> {
        let queue = &mut self.queues[id];
        let (name, config, own) = (&queue.name, &queue.config, &self.identity.name);
        if !config.put.put_enabled {
            return Err(put_inhibited(name));
        }
        if config.dynamic == Some(Dynamic::Temporary)
            && message.descriptor.is_persistent()
            && !reports::is_mere_news(message)
        {
            let cause = format!("queue {name} is temporary, and the message is persistent");
            return Err(Error::new(Reason::PERSISTENT_NOT_ALLOWED, cause).with_object(name));
        }
        let (length, limit) = (message.body.len(), config.max_message_length);
        let Some(fit) = segments::fit(message, limit.min(own_limit) as usize) else {
            if length > limit as usize {
                let cause = format!(
                    "the message has {length} bytes, and queue {name} has MAXMSGL({limit})"
                );
                return Err(Error::new(Reason::MSG_TOO_BIG_FOR_Q, cause).with_object(name));
            }
            let cause = format!(
                "the message has {length} bytes, and queue manager {own} has MAXMSGL({own_limit})"
            );
            return Err(Error::new(Reason::MSG_TOO_BIG_FOR_Q_MGR, cause).with_object(own));
        };
        let pieces = fit.pieces(length);
        if pieces > config.max_depth.max(1) {
            let cause = format!(
                "the message needs {pieces} segments, and queue {name} has MAXDEPTH({})",
                config.max_depth
            );
            return Err(Error::new(Reason::MSG_TOO_BIG_FOR_Q, cause)
                .with_object(name)
                .with_remedy("Raise the queue's MAXMSGL or its MAXDEPTH."));
        }
        if queue.depth() + pieces > config.max_depth {
            let error = full(queue, own);
            queue.refused_put = true;
            if queue.note_full() {
                self.queues.stir(id);
            }
            return Err(error);
        }
        self.disk_shortage.clone().map_or(Ok(fit), Err)
    }

    fn enqueue(&mut self, id: QueueId, mut message: Arc<Message>, fit: Fit, work: &mut Work) {
        if message.descriptor.is_persistent()
            && self.queues[id].config.dynamic == Some(Dynamic::Temporary)
        {
            Arc::make_mut(&mut message).descriptor.persistent = Some(false);
        }
        work.operations += 1;
        let Fit::Split(size) = fit else {
            return self.enqueue_piece(id, message, work);
        };
        work.split_persistent |= message.descriptor.is_persistent();
        for segment in segments::split(&message, size) {
            self.enqueue_piece(id, Arc::new(segment), work);
        }
    }

    fn enqueue_piece(&mut self, id: QueueId, message: Arc<Message>, work: &mut Work) {
        if self.put_calls_for_trigger(id, &message) {
            work.triggers.push(id);
            work.operations += 1;
        }
        let reported = (message.descriptor.report != 0).then(|| message.clone());
        self.store_quietly(id, message, work);
        if let Some(message) = reported {
            self.report(ReportKind::Arrival, &message, work);
        }
    }

    /// Causes no trigger and no report.
    pub fn store_quietly(&mut self, id: QueueId, message: Arc<Message>, work: &mut Work) {
        if message.descriptor.is_persistent() {
            work.persistent_bytes += message.footprint();
        }
        if message.descriptor.expiry.is_some() {
            self.schedule_sweep();
        }
        work.placed.push((
            id,
            self.queues.put(
                id,
                Entry {
                    message,
                    arrived: self.now.wall,
                },
            ),
        ));
    }
}

pub fn put_inhibited(name: &QueueName) -> Error {
    Error::new(
        Reason::PUT_INHIBITED,
        format!("queue {name} has PUT(DISABLED)"),
    )
    .with_object(name)
}

fn full(queue: &Queue, own: &QueueManagerName) -> Error {
    let (name, limit) = (&queue.name, queue.config.max_depth);
    let cause = format!("queue {name} on {own} is full, at MAXDEPTH({limit})");
    let remedy =
        format!("Let it drain, or raise the limit with ALTER QLOCAL('{name}') MAXDEPTH(n).");
    Error::new(Reason::Q_FULL, cause)
        .with_object(name)
        .with_remedy(remedy)
}
