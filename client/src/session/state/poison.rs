//! Moves messages that have reached their queue's backout threshold.
//!
//! A commit removes every delivery up to the one that it names, so such a message is set aside, and
//! its copy is put under syncpoint just before the first commit that covers it. Nothing else is sent
//! in between, so the copy and the removal always share one commit. When the application has no
//! work open, a commit is made for the purpose. Otherwise it is the application's own, and if the
//! application backs out instead, the message comes again.

use std::{collections::VecDeque, sync::Arc};

use ferrymq_proto::v1::{self, Assembly, Availability, request::Verb};
use tokio::sync::oneshot;

use super::{Pending, SMALL_REQUEST_BYTES, State};
use crate::{
    Connection, DeadLetter, Destination, Error, Message, MessageFlags, Origin, Queue, Reason,
    Result, Timestamp, selection::Shape,
};

/// Past this, the application must commit before more is set aside.
const MAX_SET_ASIDE_BYTES: usize = 16 << 20;

/// Which of a consumer's messages are moved, and where to.
pub(crate) struct BackoutRule {
    threshold: u32,
    /// Moving one part of what the consumer takes as a whole would strand the rest.
    exempt: MessageFlags,
    source: Destination,
    backout_queue: Option<Destination>,
    dead_letter_queue: Option<Destination>,
    application: String,
}

#[derive(Default)]
pub(super) struct Poison {
    set_aside: VecDeque<SetAside>,
    /// Commits that wait in the outbox for copies to be put, in order.
    held: VecDeque<HeldCommit>,
    moving: Option<Move>,
}

struct SetAside {
    handle: u32,
    tag: u64,
    message: Message,
    rule: Arc<BackoutRule>,
}

struct HeldCommit {
    request: u64,
    consumed: Vec<v1::Consumed>,
}

struct Move {
    item: SetAside,
    /// Why each queue that was tried did not take it.
    refusals: Vec<String>,
}

impl BackoutRule {
    pub fn new(connection: &Connection, queue: &Queue, shape: Shape) -> Self {
        let whole_groups = shape.logical_order || shape.availability == Availability::AllMessages;
        let whole_messages = whole_groups
            || shape.availability == Availability::AllSegments
            || shape.assembly == Assembly::InOrder;
        let mut exempt = MessageFlags::NONE;
        if whole_groups {
            exempt = exempt | MessageFlags::IN_GROUP;
        }
        if whole_messages && shape.assembly != Assembly::Joined {
            exempt = exempt | MessageFlags::SEGMENT;
        }
        Self {
            threshold: queue.backout_threshold(),
            exempt,
            source: queue.resolved().clone(),
            backout_queue: queue.backout_queue().cloned().map(Into::into),
            dead_letter_queue: connection.dead_letter_queue().cloned().map(Into::into),
            application: connection
                .application
                .chars()
                .take(ferrymq_proto::MAX_APPL_NAME)
                .collect(),
        }
    }

    /// A put cannot carry where a message on a transmission queue is going, so that stays too.
    pub fn applies_to(&self, message: &Message) -> bool {
        message.descriptor.backout_count >= self.threshold
            && !message.descriptor.flags.intersects(self.exempt)
            && message.transit.is_none()
    }
}

impl Poison {
    pub fn count(&self) -> u64 {
        self.set_aside.len() as u64
    }

    pub fn backed_out(&mut self) {
        self.set_aside.clear();
    }

    fn is_full(&self) -> bool {
        let bytes = self.set_aside.iter().map(|item| item.message.footprint());
        bytes.sum::<usize>() >= MAX_SET_ASIDE_BYTES
    }

    fn first_covered_by(&self, consumed: &[v1::Consumed]) -> Option<usize> {
        self.set_aside.iter().position(|item| {
            let covers =
                |named: &v1::Consumed| named.handle == item.handle && named.through_tag >= item.tag;
            consumed.iter().any(covers)
        })
    }
}

impl Move {
    /// The put to the next queue that is left to try.
    fn next_put(&mut self) -> Option<v1::Put> {
        let rule = &self.item.rule;
        let mut message = self.item.message.clone();
        if self.refusals.is_empty() && rule.backout_queue.is_none() {
            self.refusals.push("the queue has no BOQNAME".into());
        }
        let destination = match (self.refusals.len(), &rule.dead_letter_queue) {
            (0, _) => rule.backout_queue.as_ref()?,
            (1, Some(dead_letter_queue)) => {
                let origin = Origin::new(Origin::UNIX, rule.application.clone(), Timestamp::now());
                let reason = Reason::BACKOUT_THRESHOLD_REACHED;
                let dead_letter = DeadLetter::new(reason, Some(rule.source.clone()), origin);
                message.descriptor.dead_letter = Some(Box::new(dead_letter));
                dead_letter_queue
            }
            (1, None) => {
                self.refusals.push("the queue manager has no DEADQ".into());
                return None;
            }
            _ => return None,
        };
        let open = v1::Open {
            destination: Some(destination.to_wire()),
            output: true,
            ..Default::default()
        };
        Some(v1::Put {
            message: Some(message.into()),
            syncpoint: true,
            once: Some(Box::new(open)),
            context: v1::Context::SetAll.into(),
            ..Default::default()
        })
    }

    fn failure(&self) -> Error {
        let (descriptor, queue) = (&self.item.message.descriptor, &self.item.rule.source.queue);
        let cause = format!(
            "message {} on {queue} was backed out {} times, and stays there because {}",
            descriptor.msg_id,
            descriptor.backout_count,
            self.refusals.join(", and ")
        );
        Error::new(Reason::BACKOUT_THRESHOLD_REACHED, cause)
            .with_object(queue)
            .with_remedy("Give the queue a BOQNAME, or the queue manager a DEADQ, that can take it. Then connect again.")
    }
}

impl State {
    /// Returns false if there is no room to.
    pub(super) fn set_aside_next(&mut self, handle: u32) -> bool {
        let inbox = self
            .inboxes
            .get_mut(&handle)
            .filter(|_| !self.poison.is_full());
        let Some((rule, delivery)) =
            inbox.and_then(|inbox| inbox.backout_rule.clone().zip(inbox.skip()))
        else {
            return false;
        };
        self.poison.set_aside.push_back(SetAside {
            handle,
            tag: delivery.tag,
            message: delivery.message,
            rule,
        });
        self.grant(handle, true);
        self.move_poison_if_quiet();
        true
    }

    /// Fails if the consumer can go no further until the application commits.
    pub(super) fn check_room_to_set_aside(&self, handle: u32) -> Result<()> {
        let stuck = self
            .inboxes
            .get(&handle)
            .is_some_and(|inbox| !inbox.paused && inbox.next_is_poison());
        if !stuck || self.is_committing() {
            return Ok(());
        }
        let cause = "too many messages over the backout threshold wait for a commit to move them";
        Err(Error::new(Reason::SYNCPOINT_LIMIT_REACHED, cause))
    }

    /// Moves one message with a commit of its own, if that would commit nothing else.
    pub(super) fn move_poison_if_quiet(&mut self) {
        if self.poison.set_aside.is_empty() || self.is_backing_out() || self.unit_may_be_open() {
            return;
        }
        let movable = |item: &&SetAside| {
            let inbox = self.inboxes.get(&item.handle);
            inbox.is_some_and(|inbox| inbox.is_settled() && !inbox.paused)
        };
        let Some(&SetAside { handle, tag, .. }) = self.poison.set_aside.iter().find(movable) else {
            return;
        };
        self.inboxes
            .entry(handle)
            .and_modify(|inbox| inbox.paused = true);
        let consumed = vec![v1::Consumed {
            handle,
            through_tag: tag,
        }];
        self.move_poison_before_next(&consumed);
        let id = self
            .outbox
            .push(Verb::Commit(v1::Commit { consumed }), SMALL_REQUEST_BYTES);
        self.pending.insert(id, Pending::PoisonCommit { handle });
    }

    /// Holds the next request, a commit, if it would remove messages that were set aside.
    pub(super) fn move_poison_before_next(&mut self, consumed: &[v1::Consumed]) {
        // The one being moved comes back if its commit cannot be made.
        let at_stake =
            self.poison.moving.is_some() || self.poison.first_covered_by(consumed).is_some();
        if !at_stake || self.check_open().is_err() {
            return;
        }
        let request = self.outbox.next_id();
        self.outbox.hold_until(request);
        let consumed = consumed.to_vec();
        self.poison.held.push_back(HeldCommit { request, consumed });
    }

    /// Once all that precedes a held commit has left, puts its next copy or lets it go.
    pub(super) fn start_due_moves(&mut self) {
        if let Some(held) = self.poison.held.front()
            && self.poison.moving.is_none()
            && self
                .outbox
                .front()
                .is_some_and(|front| front.id == held.request)
        {
            let covered = self.poison.first_covered_by(&held.consumed);
            let Some(item) = covered.and_then(|index| self.poison.set_aside.remove(index)) else {
                return self.release_commit();
            };
            self.try_next_queue(Move {
                item,
                refusals: Vec::new(),
            });
        }
    }

    pub(super) fn poison_put_answered(&mut self, failure: Option<Error>) {
        let Some(mut moving) = self.poison.moving.take() else {
            return;
        };
        match failure {
            None => self.start_due_moves(),
            // One of the application's puts has failed, so the commit will fail too.
            Some(error) if error.reason() == Reason::EARLIER_PUT_FAILED => {
                self.poison.set_aside.push_front(moving.item);
                self.release_commit();
            }
            Some(error) => {
                let resume = self.outbox.push_urgent(Verb::Resume(v1::Resume {}));
                self.pending
                    .insert(resume, Pending::Other(oneshot::channel().0));
                moving.refusals.push(error.cause().to_owned());
                self.try_next_queue(moving);
            }
        }
    }

    pub(super) fn poison_commit_answered(&mut self, handle: u32, succeeded: bool) {
        if let Some(inbox) = self.inboxes.get_mut(&handle) {
            inbox.paused = false;
        }
        self.inboxes.values_mut().for_each(|inbox| inbox.wake());
        if succeeded {
            self.move_poison_if_quiet();
        }
    }

    /// A held commit may still need what a closed consumer set aside.
    pub(super) fn forget_poison_of_closed(&mut self) {
        if self.poison.held.is_empty() {
            let open = |item: &SetAside| self.inboxes.contains_key(&item.handle);
            self.poison.set_aside.retain(open);
        }
    }

    fn try_next_queue(&mut self, mut moving: Move) {
        let Some(put) = moving.next_put() else {
            return self.give_up(moving.item.handle, moving.failure());
        };
        let id = self.outbox.push_urgent(Verb::Put(put));
        self.pending.insert(id, Pending::PoisonPut);
        self.poison.moving = Some(moving);
    }

    /// The held commit would lose the message, so it must never be sent.
    fn give_up(&mut self, handle: u32, error: Error) {
        let Some(commit) = self.outbox.front() else {
            return;
        };
        if !matches!(
            self.pending.get(&commit.id),
            Some(Pending::PoisonCommit { .. })
        ) {
            // It is the application's, and more may be queued behind it. Only ending backs all out.
            return self.end(&error);
        }
        commit.verb = Some(Verb::Resume(v1::Resume {}));
        self.pending
            .insert(commit.id, Pending::Other(oneshot::channel().0));
        if let Some(inbox) = self.inboxes.get_mut(&handle) {
            inbox.ended = Some(error);
            inbox.wake();
        }
        self.release_commit();
    }

    fn release_commit(&mut self) {
        if let Some(held) = self.poison.held.pop_front() {
            self.outbox.release(held.request);
        }
        self.forget_poison_of_closed();
    }
}
