//! The client's side of the protocol, without I/O: what was sent, and what awaits an answer.

mod consumers;
mod events;
mod poison;

use std::task::{Context, Poll};

use ferrymq_proto::v1::{self, reply::Outcome, request::Verb};
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;

pub(crate) use self::poison::BackoutRule;
use self::poison::Poison;
use super::{
    gets::{Form, GetKind, Gets},
    inbox::{Inbox, Named},
    outbox::{Marks, Outbox, SMALL_REQUEST_BYTES},
};
use crate::{Accepted, DestinationResults, Error, ListError, Reason, Result};

/// The reply to one request.
pub(crate) type Answer<T> = oneshot::Receiver<Result<T>>;
pub(crate) type PutAnswer = oneshot::Receiver<Result<Accepted, ListError>>;
type Caller<T, E = Error> = oneshot::Sender<Result<T, E>>;

/// A whole reply, whether it tells of success or failure.
pub(crate) struct Replied {
    pub outcome: Result<Option<Outcome>>,
    pub warning: Option<Error>,
    pub destinations: DestinationResults,
}

#[derive(Default)]
pub(crate) struct State {
    outbox: Outbox,
    pending: FxHashMap<u64, Pending>,
    inboxes: FxHashMap<u32, Inbox>,
    pub gets: Gets,
    poison: Poison,
    /// The queue manager's MAXUMSGS.
    max_uncommitted: u64,
    /// No fewer than the pushed messages that count towards it.
    most_pushed: u64,
    /// Going by the replies so far, the unit of work holds a put or a get.
    unit_open: bool,
    /// Until these are answered, deliveries are void.
    backouts_in_flight: usize,
    last_pipelined_put: u64,
    /// Why no more requests are taken.
    refusal: Option<Error>,
    /// The stream is over, so nothing more will be answered.
    ended: bool,
}

enum Pending {
    Hello(Caller<v1::Welcome>),
    Put {
        caller: Caller<Accepted, ListError>,
        room: u32,
        syncpoint: bool,
    },
    Get,
    Commit(Caller<()>, Vec<Named>),
    Backout(Caller<()>),
    /// The put of a message over its backout threshold, and a commit made only for that.
    PoisonPut,
    PoisonCommit {
        handle: u32,
    },
    Other(Caller<Replied>),
}

/// Requests.
impl State {
    pub fn hello(&mut self, hello: v1::Hello) -> Answer<v1::Welcome> {
        self.call(Verb::Hello(hello), Marks::default(), Pending::Hello)
    }

    /// For a request that changes nothing here.
    pub fn ask(&mut self, verb: Verb, marks: Marks) -> Answer<Replied> {
        self.call(verb, marks, Pending::Other)
    }

    pub fn close(&mut self, handle: u32) -> Answer<Replied> {
        self.forget_handle(handle);
        let close = v1::Close {
            handle,
            ..Default::default()
        };
        self.ask(Verb::Close(close), Marks::default())
    }

    pub fn forget_handle(&mut self, handle: u32) {
        self.inboxes.remove(&handle);
        self.gets.closed(handle);
        self.forget_poison_of_closed();
    }

    pub fn put(
        &mut self,
        put: v1::Put,
        marks: Marks,
        bytes: usize,
        room: u32,
        pipelined: bool,
    ) -> Result<PutAnswer> {
        self.check_open()?;
        let (caller, answer) = oneshot::channel();
        let syncpoint = put.syncpoint;
        let id = self.outbox.push_marked(Verb::Put(put), marks, bytes);
        self.pending.insert(
            id,
            Pending::Put {
                caller,
                room,
                syncpoint,
            },
        );
        if pipelined {
            self.last_pipelined_put = id;
        }
        Ok(answer)
    }

    /// Returns the id under which `gets` will have the answer.
    pub fn get(&mut self, get: v1::Get, marks: Marks, kind: GetKind, form: Form) -> Result<u64> {
        self.check_open()?;
        let handle = get.handle;
        let id = self
            .outbox
            .push_marked(Verb::Get(get), marks, SMALL_REQUEST_BYTES);
        self.pending.insert(id, Pending::Get);
        self.gets.sent(id, handle, kind, form);
        Ok(id)
    }

    pub fn abandon_get(&mut self, request_id: u64) {
        if self.gets.abandon(request_id) {
            let cancel = Verb::Cancel(v1::Cancel { request_id });
            self.outbox.push(cancel, SMALL_REQUEST_BYTES);
        }
    }

    pub fn consume(&mut self, consume: v1::Consume, inbox: Inbox) -> Answer<Replied> {
        let handle = consume.handle;
        let answer = self.ask(Verb::Consume(consume), Marks::default());
        self.inboxes.insert(handle, inbox);
        self.grant(handle, true);
        answer
    }

    /// Commits the unit of work, with what was taken from one consumer or from all.
    pub fn commit(&mut self, only: Option<u32>, operation: u64) -> Answer<()> {
        if self.gets.unit_has_unreachable() {
            self.backout();
            return failed(Self::unseen_message());
        }
        for get in self.gets.may_become_unreachable() {
            self.outbox.hold_until(get);
        }
        let named = self.name_taken(only);
        let consumed: Vec<_> = named.iter().map(|named| named.consumed).collect();
        self.move_poison_before_next(&consumed);
        let commit = Verb::Commit(v1::Commit { consumed });
        let marks = Marks {
            operation,
            ..Marks::default()
        };
        self.call(commit, marks, |caller| Pending::Commit(caller, named))
    }

    pub fn backout(&mut self) -> Answer<()> {
        let consumed = self.consumed();
        for inbox in self.inboxes.values_mut().filter(|inbox| !inbox.browse) {
            inbox.back_out();
        }
        self.backouts_in_flight += 1;
        self.call(
            Verb::Backout(v1::Backout { consumed }),
            Marks::default(),
            Pending::Backout,
        )
    }

    pub fn resume(&mut self) -> Answer<Replied> {
        self.ask(Verb::Resume(v1::Resume {}), Marks::default())
    }

    pub fn disconnect(&mut self, forget_name: bool) -> Answer<Replied> {
        let consumed = self.consumed();
        self.move_poison_before_next(&consumed);
        let disconnect = Verb::Disconnect(v1::Disconnect {
            consumed,
            forget_name,
        });
        let answer = self.ask(disconnect, Marks::default());
        self.refuse(&Error::new(
            Reason::HCONN_ERROR,
            "the connection was disconnected",
        ));
        answer
    }

    /// Ends the stream after the requests made so far. The queue manager backs out what is open.
    pub fn hang_up(&mut self) {
        let error = Error::new(Reason::HCONN_ERROR, "the connection was dropped")
            .with_remedy("Keep the Connection for as long as its queues and consumers are in use.");
        self.refuse(&error);
        self.outbox.finish();
    }

    pub fn unseen_message() -> Error {
        let cause = "a get under syncpoint was cancelled just as it took a message, \
                     and a commit would have removed that message unseen";
        Error::new(Reason::BACKED_OUT, cause)
    }

    pub fn is_backing_out(&self) -> bool {
        self.backouts_in_flight > 0
    }

    /// Whether a commit sent now might commit a put or a get.
    pub fn unit_may_be_open(&self) -> bool {
        let joins = |pending: &Pending| {
            matches!(
                pending,
                Pending::Put {
                    syncpoint: true,
                    ..
                }
            )
        };
        self.unit_open || self.gets.may_join_unit() || self.pending.values().any(joins)
    }

    pub fn is_committing(&self) -> bool {
        let commits = |pending: &Pending| {
            matches!(pending, Pending::Commit(..) | Pending::PoisonCommit { .. })
        };
        self.pending.values().any(commits)
    }

    pub fn check_open(&self) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)
    }

    pub fn check_not_ended(&self) -> Result<()> {
        if self.ended {
            return self.check_open();
        }
        Ok(())
    }

    pub(super) fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Option<v1::ClientFrame>> {
        self.start_due_moves();
        self.outbox.poll_frame(cx)
    }

    fn call<T>(
        &mut self,
        verb: Verb,
        marks: Marks,
        pending: impl FnOnce(Caller<T>) -> Pending,
    ) -> Answer<T> {
        if let Err(refusal) = self.check_open() {
            return failed(refusal);
        }
        let (caller, answer) = oneshot::channel();
        let id = self.outbox.push_marked(verb, marks, SMALL_REQUEST_BYTES);
        self.pending.insert(id, pending(caller));
        answer
    }

    fn name_taken(&mut self, only: Option<u32>) -> Vec<Named> {
        self.inboxes
            .iter_mut()
            .filter(|(handle, _)| only.is_none_or(|only| only == **handle))
            .filter_map(|(handle, inbox)| inbox.name_taken(*handle))
            .collect()
    }

    fn consumed(&mut self) -> Vec<v1::Consumed> {
        let named = self.name_taken(None);
        named.iter().map(|named| named.consumed).collect()
    }

    fn refuse(&mut self, error: &Error) {
        self.refusal.get_or_insert_with(|| error.clone());
        self.inboxes.values_mut().for_each(Inbox::wake);
        self.inboxes.clear();
    }
}

/// A caller that has stopped waiting needs no answer.
fn tell<T, E>(caller: Caller<T, E>, answer: Result<T, E>) {
    drop(caller.send(answer));
}

fn failed<T>(error: Error) -> Answer<T> {
    let (caller, answer) = oneshot::channel();
    tell(caller, Err(error));
    answer
}
