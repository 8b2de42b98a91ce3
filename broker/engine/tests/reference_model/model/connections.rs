//! Requests and events as a whole, units of work, and the ends of connections.

use std::collections::VecDeque;

use ferrymq_proto::{
    Reason,
    v1::{self, event::Kind, request::Verb},
};

use super::{Handle, Lifetime, Model, Reasons, State, Verdict, same};

impl Model {
    /// Takes from `heard` the replies that must come at once. Those to a get need not.
    pub fn request(
        &mut self,
        session: u64,
        id: u64,
        verb: &Verb,
        heard: &mut VecDeque<Kind>,
    ) -> Verdict {
        match verb {
            Verb::Get(get) => return self.get(session, id, get, heard),
            Verb::Cancel(cancel) => return self.cancel(session, cancel.request_id, heard),
            Verb::Credit(credit) => {
                self.credit(session, credit);
                return Ok(());
            }
            _ => {}
        }
        let reply = &take_reply(heard, id)?;
        match verb {
            Verb::Open(open) => self.open(session, open, reply),
            Verb::Close(close) => self.close(session, close, reply, heard),
            Verb::Put(put) => self.put(session, put, reply),
            Verb::Unlock(unlock) => self.unlock(session, unlock.handle, reply),
            Verb::Consume(consume) => self.consume(session, consume, reply),
            Verb::Inquire(inquire) => self.inquire(session, inquire, reply),
            Verb::Set(set) => self.set(session, set, reply),
            Verb::Resume(_) => {
                self.connection(session).put_failed = false;
                Reasons::default().refuse(reply).map(drop)
            }
            Verb::Commit(commit) => {
                let mut faults = self.consumed_faults(session, &commit.consumed);
                faults.when(
                    self.connection(session).put_failed,
                    Reason::EARLIER_PUT_FAILED,
                );
                if !faults.refuse(reply)? {
                    self.commit(session, &commit.consumed);
                }
                Ok(())
            }
            Verb::Backout(backout) => {
                if !self
                    .consumed_faults(session, &backout.consumed)
                    .refuse(reply)?
                {
                    self.back_out(session, &backout.consumed);
                }
                Ok(())
            }
            Verb::Disconnect(disconnect) => {
                self.disconnect(session, &disconnect.consumed, reply, heard)
            }
            other => panic!("the model does not know {other:?}"),
        }
    }

    /// Something that the engine said in its own time.
    pub fn event(&mut self, session: u64, event: &Kind) -> Verdict {
        self.drop_expired();
        match event {
            Kind::Reply(reply) => self.answer(session, reply),
            Kind::Delivery(v1::Delivery { handle, .. })
            | Kind::Idle(v1::Idle { handle })
            | Kind::ConsumerEnded(v1::ConsumerEnded { handle, .. }) => {
                self.push(session, *handle, event)
            }
        }
    }

    /// The engine has no more to say, so nobody may be owed anything.
    pub fn check_at_rest(&mut self) -> Verdict {
        self.drop_expired();
        for handle in &self.handles {
            let name = || format!("handle {} of session {}", handle.id, handle.session);
            if let Some(get) = handle
                .waiting
                .iter()
                .find(|get| self.due(handle, get).is_some())
            {
                return Err(format!(
                    "get {} on {} was left waiting",
                    get.request,
                    name()
                ));
            }
            if let Some(push) = self.due_push(handle) {
                return Err(format!("{} is owed {push:?}", name()));
            }
        }
        Ok(())
    }

    pub fn lose_connection(&mut self, session: u64) {
        self.back_out(session, &[]);
        while let Some(index) = self.handles.iter().position(|one| one.session == session) {
            self.drop_handle(index);
        }
        self.connections.retain(|one| one.session != session);
    }

    pub fn crash(&mut self) {
        self.connections.clear();
        self.handles.clear();
        for queue in &mut self.queues {
            if queue.lifetime == Lifetime::Temporary {
                queue.delete();
            }
            queue
                .messages
                .retain(|one| one.descriptor.persistent() && !matches!(one.state, State::PutBy(_)));
            for one in &mut queue.messages {
                one.state = State::Available;
                self.reached.push("survived a crash");
            }
        }
    }

    fn disconnect(
        &mut self,
        session: u64,
        consumed: &[v1::Consumed],
        reply: &v1::Reply,
        heard: &mut VecDeque<Kind>,
    ) -> Verdict {
        let mut faults = Reasons::default();
        let failed =
            self.connection(session).put_failed || self.consumed_faults(session, consumed).any();
        faults.when(failed, Reason::BACKED_OUT);
        if !faults.refuse(reply)? {
            self.commit(session, consumed);
        }
        for handle in self.handles.iter().filter(|one| one.session == session) {
            handle.check_gets_ended(Reason::HCONN_ERROR, heard)?;
        }
        self.lose_connection(session);
        same("events after the end", heard.len(), 0)
    }

    fn commit(&mut self, session: u64, consumed: &[v1::Consumed]) {
        self.take_consumed(session, consumed);
        for queue in &mut self.queues {
            queue
                .messages
                .retain(|one| one.state != State::GotBy(session));
            for one in queue
                .messages
                .iter_mut()
                .filter(|one| one.state == State::PutBy(session))
            {
                one.state = State::Available;
            }
        }
        for handle in self.handles.iter_mut().filter(|one| one.session == session) {
            (handle.putting.before_unit, handle.getting.before_unit) = (None, None);
        }
        self.connection(session).uncommitted = 0;
    }

    fn back_out(&mut self, session: u64, consumed: &[v1::Consumed]) {
        self.take_consumed(session, consumed);
        for queue in &mut self.queues {
            queue
                .messages
                .retain(|one| one.state != State::PutBy(session));
            for one in queue
                .messages
                .iter_mut()
                .filter(|one| one.state == State::GotBy(session))
            {
                one.state = State::Available;
                one.descriptor.backout_count += 1;
            }
        }
        for handle in self.handles.iter_mut().filter(|one| one.session == session) {
            handle.return_reserved(&mut self.queues[handle.queue]);
            for progress in [&mut handle.putting, &mut handle.getting] {
                if let Some(before) = progress.before_unit.take() {
                    progress.now = before;
                }
            }
        }
        let connection = self.connection(session);
        (connection.uncommitted, connection.put_failed) = (0, false);
    }
}

impl Handle {
    pub(super) fn check_gets_ended(&self, reason: Reason, heard: &mut VecDeque<Kind>) -> Verdict {
        for get in &self.waiting {
            Reasons::only(reason).refuse(&take_reply(heard, get.request)?)?;
        }
        Ok(())
    }
}

pub fn take_reply(heard: &mut VecDeque<Kind>, id: u64) -> Verdict<v1::Reply> {
    let index = heard
        .iter()
        .position(|event| matches!(event, Kind::Reply(reply) if reply.id == id));
    match index.and_then(|index| heard.remove(index)) {
        Some(Kind::Reply(reply)) => Ok(reply),
        _ => Err(format!("request {id} has no reply")),
    }
}
