//! The client's side of the protocol, without I/O: what was sent, and what awaits an answer.

mod events;

use std::task::{Context, Poll};

use ferrymq_proto::v1::{self, request::Verb};
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;

use super::{
    gets::{GetKind, Gets},
    inbox::{Inbox, Named},
    outbox::{Outbox, SMALL_REQUEST_BYTES},
};
use crate::{Error, Id, Message, Reason, Result};

/// The reply to one request.
pub(crate) type Answer<T> = oneshot::Receiver<Result<T>>;
type Caller<T> = oneshot::Sender<Result<T>>;

#[derive(Default)]
pub(crate) struct State {
    outbox: Outbox,
    pending: FxHashMap<u64, Pending>,
    inboxes: FxHashMap<u32, Inbox>,
    pub gets: Gets,
    /// The queue manager's MAXUMSGS.
    max_uncommitted: u64,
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
    Open(Caller<v1::Opened>),
    Put { caller: Caller<Id>, room: u32 },
    Get,
    Commit(Caller<()>, Vec<Named>),
    Backout(Caller<()>),
    Other(Caller<()>),
}

/// Requests.
impl State {
    pub fn hello(&mut self, hello: v1::Hello) -> Answer<v1::Welcome> {
        self.call(Verb::Hello(hello), Pending::Hello)
    }

    pub fn open(&mut self, open: v1::Open) -> Answer<v1::Opened> {
        self.call(Verb::Open(open), Pending::Open)
    }

    pub fn close(&mut self, handle: u32) -> Answer<()> {
        self.inboxes.remove(&handle);
        self.gets.closed(handle);
        self.call(Verb::Close(v1::Close { handle }), Pending::Other)
    }

    pub fn put(
        &mut self,
        put: v1::Put,
        bytes: usize,
        room: u32,
        pipelined: bool,
    ) -> Result<Answer<Id>> {
        self.check_open()?;
        let (caller, answer) = oneshot::channel();
        let id = self.outbox.push(Verb::Put(put), bytes);
        self.pending.insert(id, Pending::Put { caller, room });
        if pipelined {
            self.last_pipelined_put = id;
        }
        Ok(answer)
    }

    /// Returns the id under which `gets` will have the answer.
    pub fn get(&mut self, get: v1::Get, kind: GetKind) -> Result<u64> {
        self.check_open()?;
        let handle = get.handle;
        let id = self.outbox.push(Verb::Get(get), SMALL_REQUEST_BYTES);
        self.pending.insert(id, Pending::Get);
        self.gets.sent(id, handle, kind);
        Ok(id)
    }

    pub fn abandon_get(&mut self, request_id: u64) {
        if self.gets.abandon(request_id) {
            let cancel = Verb::Cancel(v1::Cancel { request_id });
            self.outbox.push(cancel, SMALL_REQUEST_BYTES);
        }
    }

    pub fn consume(&mut self, consume: v1::Consume, inbox: Inbox) -> Answer<()> {
        let handle = consume.handle;
        let answer = self.call(Verb::Consume(consume), Pending::Other);
        self.inboxes.insert(handle, inbox);
        self.grant(handle, true);
        answer
    }

    /// Commits the unit of work, with what was taken from one consumer or from all.
    pub fn commit(&mut self, only: Option<u32>) -> Answer<()> {
        if self.gets.unit_has_unreachable() {
            self.backout();
            return failed(Self::unseen_message());
        }
        for get in self.gets.may_become_unreachable() {
            self.outbox.hold_until(get);
        }
        let named = self.name_taken(only);
        let consumed = named.iter().map(|named| named.consumed).collect();
        let commit = Verb::Commit(v1::Commit { consumed });
        self.call(commit, |caller| Pending::Commit(caller, named))
    }

    pub fn backout(&mut self) -> Answer<()> {
        let consumed = self.consumed();
        for inbox in self.inboxes.values_mut().filter(|inbox| !inbox.browse) {
            inbox.back_out();
        }
        self.backouts_in_flight += 1;
        self.call(Verb::Backout(v1::Backout { consumed }), Pending::Backout)
    }

    pub fn resume(&mut self) -> Answer<()> {
        self.call(Verb::Resume(v1::Resume {}), Pending::Other)
    }

    pub fn disconnect(&mut self) -> Answer<()> {
        let consumed = self.consumed();
        let disconnect = Verb::Disconnect(v1::Disconnect { consumed });
        let answer = self.call(disconnect, Pending::Other);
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

    pub fn check_open(&self) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)
    }

    pub(super) fn check_not_ended(&self) -> Result<()> {
        if self.ended {
            return self.check_open();
        }
        Ok(())
    }

    pub(super) fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Option<v1::ClientFrame>> {
        self.outbox.poll_frame(cx)
    }

    fn call<T>(&mut self, verb: Verb, pending: impl FnOnce(Caller<T>) -> Pending) -> Answer<T> {
        if let Err(refusal) = self.check_open() {
            return failed(refusal);
        }
        let (caller, answer) = oneshot::channel();
        let id = self.outbox.push(verb, SMALL_REQUEST_BYTES);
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

/// Consumers.
impl State {
    pub fn take(&mut self, handle: u32) -> Option<Message> {
        let message = self.inboxes.get_mut(&handle)?.take()?;
        self.grant(handle, false);
        Some(message)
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
        let inbox = self.inboxes.get_mut(&handle);
        let Some(inbox) = inbox.filter(|inbox| !inbox.limit_reached()) else {
            return Poll::Ready(Ok(None));
        };
        inbox.ended.clone().map_or(has_room, Err)?;
        if or_idle && inbox.idle {
            return Poll::Ready(Ok(None));
        }
        inbox.reader = Some(context.waker().clone());
        Poll::Pending
    }

    /// Fails if pushing has paused at MAXUMSGS, and only a commit would make it go on.
    fn check_room_to_push(&self, handle: u32) -> Result<()> {
        let own = self.inboxes.get(&handle).filter(|inbox| !inbox.browse);
        let Some(own) = own else { return Ok(()) };
        let mut held: u64 = self.inboxes.values().map(Inbox::uncommitted).sum();
        if own.uncommitted() > 0 {
            held += self.inboxes.values().map(Inbox::prefetched).sum::<u64>();
        }
        if held < self.max_uncommitted.max(1) {
            return Ok(());
        }
        let cause = format!("the connection holds {held} uncommitted messages, which is MAXUMSGS");
        Err(Error::new(Reason::SYNCPOINT_LIMIT_REACHED, cause))
    }

    fn grant(&mut self, handle: u32, all: bool) {
        let inbox = self.inboxes.get_mut(&handle);
        if let Some(credit) = inbox.and_then(|inbox| inbox.grant(handle, all)) {
            self.outbox.push(Verb::Credit(credit), SMALL_REQUEST_BYTES);
        }
    }
}

/// A caller that has stopped waiting needs no answer.
fn tell<T>(caller: Caller<T>, answer: Result<T>) {
    drop(caller.send(answer));
}

fn failed<T>(error: Error) -> Answer<T> {
    let (caller, answer) = oneshot::channel();
    tell(caller, Err(error));
    answer
}
