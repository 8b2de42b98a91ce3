//! What each event from the queue manager means.

use std::sync::Arc;

use ferrymq_proto::v1::{self, event::Kind, reply::Outcome};

use super::{Named, Pending, Replied, State, tell};
use crate::{
    Accepted, DestinationResults, Error, Got, ListError, Reason, Result,
    session::{inbox::Delivery, protocol_error},
};

impl State {
    /// Returns the room that answered puts have freed. An error must end the connection.
    pub(in crate::session) fn receive(&mut self, frame: v1::ServerFrame) -> Result<usize> {
        self.check_not_ended()?;
        let mut freed = 0;
        // An event of a kind that this version does not know is skipped.
        for event in frame.events.into_iter().filter_map(|event| event.kind) {
            match event {
                Kind::Reply(reply) => freed += self.reply(reply)?,
                Kind::Delivery(delivery) => self.delivery(delivery)?,
                Kind::Idle(v1::Idle { handle }) => {
                    let stale = self.is_backing_out();
                    if let Some(inbox) = self.inboxes.get_mut(&handle) {
                        inbox.idle = inbox.browse || !stale;
                        inbox.wake();
                    }
                }
                Kind::ConsumerEnded(ended) => {
                    if let Some(inbox) = self.inboxes.get_mut(&ended.handle) {
                        let error = Error::from_wire(ended.error.unwrap_or_default());
                        inbox.ended.get_or_insert(error);
                        inbox.wake();
                    }
                }
            }
        }
        Ok(freed)
    }

    /// Fails every call that has no reply.
    pub(in crate::session) fn end(&mut self, error: &Error) {
        self.ended = true;
        self.refuse(error);
        self.outbox.abandon();
        self.gets.backed_out();
        for (id, pending) in self.pending.drain() {
            let error = error.clone();
            match pending {
                Pending::Hello(caller) => tell(caller, Err(error)),
                Pending::Other(caller) => tell(caller, Err(error)),
                Pending::Put { caller, .. } => tell(caller, Err(error.into())),
                Pending::Get => drop(self.gets.answered(id, Err(error))),
                Pending::Commit(caller, _) | Pending::Backout(caller) => tell(caller, Err(error)),
                Pending::PoisonPut | Pending::PoisonCommit { .. } => {}
            }
        }
    }

    fn delivery(&mut self, delivery: v1::Delivery) -> Result<()> {
        let void = self.is_backing_out();
        let Some(inbox) = self.inboxes.get_mut(&delivery.handle) else {
            return Ok(());
        };
        let message = delivery.message.unwrap_or_default();
        if void && !inbox.browse {
            inbox.void(message.body_length());
        } else {
            self.most_pushed += 1;
            inbox.deliver(Delivery {
                tag: delivery.tag,
                message: Arc::unwrap_or_clone(message.into_message()?),
                warning: delivery.warning.map(|warning| Error::from_wire(*warning)),
            });
        }
        Ok(())
    }

    fn reply(&mut self, reply: v1::Reply) -> Result<usize> {
        let id = reply.id;
        let outcome = match reply.outcome {
            Some(Outcome::Error(error)) => Err(Error::from_wire(error)),
            outcome => Ok(outcome),
        };
        let warning = reply.warning.map(|warning| Error::from_wire(*warning));
        let destinations = DestinationResults::from_wire(reply.destinations)?;
        let Some(pending) = self.pending.remove(&id) else {
            let stray = || protocol_error("a reply to no request");
            return Err(outcome.err().unwrap_or_else(stray));
        };
        let mismatch = || protocol_error("a reply of the wrong kind");
        match pending {
            Pending::Hello(caller) => {
                let welcome = outcome.and_then(|outcome| match outcome {
                    Some(Outcome::Welcome(welcome)) => Ok(welcome),
                    _ => Err(mismatch()),
                });
                if let Ok(welcome) = &welcome {
                    self.max_uncommitted = welcome.max_uncommitted_messages.into();
                }
                tell(caller, welcome);
            }
            Pending::Put {
                caller,
                room,
                syncpoint,
            } => {
                let answer = match outcome {
                    Ok(Some(Outcome::Put(done))) => {
                        self.unit_open |= syncpoint;
                        Accepted::from_wire(&done, warning, destinations).map_err(ListError::from)
                    }
                    Ok(_) => Err(mismatch().into()),
                    Err(error) => {
                        self.put_failed(id, &error);
                        Err(ListError::new(error, destinations))
                    }
                };
                tell(caller, answer);
                return Ok(room as usize);
            }
            Pending::Get => {
                let answer = match outcome {
                    Ok(Some(Outcome::Got(got))) => Got::from_wire(got, warning).map(Some),
                    Ok(_) => Err(mismatch()),
                    Err(error) if error.reason() == Reason::NO_MSG_AVAILABLE => Ok(None),
                    Err(error) => Err(error),
                };
                self.unit_open |= self.gets.answered(id, answer);
                // A commit and whatever followed it are queued, so only ending can back them out.
                if self.outbox.release(id) && self.gets.unit_has_unreachable() {
                    self.outbox.abandon();
                    return Err(
                        Self::unseen_message().with_remedy("Connect, and do the work again.")
                    );
                }
            }
            Pending::Commit(caller, named) => {
                self.commit_answered(&named, outcome.is_ok());
                tell(caller, outcome.map(drop));
            }
            Pending::Backout(caller) => {
                tell(caller, outcome.clone().map(drop));
                // Deliveries were discarded for it, so no later commit may cover their tags.
                outcome?;
                self.backout_answered();
            }
            Pending::PoisonPut => self.poison_put_answered(outcome.err()),
            Pending::PoisonCommit { handle } => {
                self.poison_commit_answered(handle, outcome.is_ok())
            }
            Pending::Other(caller) => {
                let replied = Replied {
                    outcome,
                    warning,
                    destinations,
                };
                if let Err(Ok(unheard)) = caller.send(Ok(replied)) {
                    self.close_if_opened(&unheard);
                }
            }
        }
        Ok(0)
    }

    /// For a reply whose caller has stopped waiting.
    pub fn close_if_opened(&mut self, unheard: &Replied) {
        if let Ok(Some(Outcome::Opened(opened))) = &unheard.outcome {
            self.close(opened.handle);
        }
    }

    /// A plain put's failure goes straight to its caller, which acknowledges it. But if a pipelined
    /// put has failed too, itself or behind this one, resuming would leave a gap in the pipeline.
    fn put_failed(&mut self, id: u64, error: &Error) {
        if error.reason() != Reason::EARLIER_PUT_FAILED && self.last_pipelined_put < id {
            self.resume();
        }
    }

    fn commit_answered(&mut self, named: &[Named], succeeded: bool) {
        for named in named {
            if let Some(inbox) = self.inboxes.get_mut(&named.consumed.handle) {
                inbox.commit_answered(named, succeeded);
                self.most_pushed += if succeeded { 0 } else { inbox.uncommitted() };
                if !succeeded || self.poison.count() > 0 {
                    inbox.wake();
                }
            }
        }
        if succeeded {
            self.gets.committed();
            self.unit_open = false;
            self.move_poison_if_quiet();
        }
    }

    fn backout_answered(&mut self) {
        self.backouts_in_flight -= 1;
        self.unit_open = false;
        self.poison.backed_out();
        self.gets.backed_out();
        let handles: Vec<u32> = self.inboxes.keys().copied().collect();
        for handle in handles {
            self.grant(handle, true);
        }
    }
}
