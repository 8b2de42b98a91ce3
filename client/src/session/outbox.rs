use std::{
    collections::VecDeque,
    task::{Context, Poll, Waker},
};

use ferrymq_proto::v1::{self, request::Verb};

/// A frame holds at most about this much, unless one request is longer.
const FRAME_BYTES: usize = 256 << 10;

/// What a request without a message counts for.
pub(super) const SMALL_REQUEST_BYTES: usize = 64;

/// What a request carries beside its verb.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks {
    pub operation: u64,
    pub fail_if_quiescing: bool,
}

/// Requests that wait for the stream. A frame takes what is there, and never waits for more.
#[derive(Default)]
pub(super) struct Outbox {
    waiting: VecDeque<(v1::Request, usize)>,
    /// These pass whatever is held.
    urgent: VecDeque<v1::Request>,
    last_id: u64,
    /// As (until, from): no request from the one id on leaves until the other is answered.
    holds: Vec<(u64, u64)>,
    finished: bool,
    stream: Option<Waker>,
}

impl Outbox {
    /// Returns the request's id. Ids rise in the order of sending.
    pub fn push(&mut self, verb: Verb, bytes: usize) -> u64 {
        self.push_marked(verb, Marks::default(), bytes)
    }

    pub fn push_marked(&mut self, verb: Verb, marks: Marks, bytes: usize) -> u64 {
        self.last_id += 1;
        if !self.finished {
            let request = v1::Request {
                id: self.last_id,
                verb: Some(verb),
                operation: marks.operation,
                fail_if_quiescing: marks.fail_if_quiescing,
            };
            self.waiting.push_back((request, bytes));
            self.wake();
        }
        self.last_id
    }

    /// Sends it ahead of everything that is waiting.
    pub fn push_urgent(&mut self, verb: Verb) -> u64 {
        self.last_id += 1;
        self.urgent.push_back(v1::Request {
            id: self.last_id,
            verb: Some(verb),
            ..Default::default()
        });
        self.wake();
        self.last_id
    }

    pub fn next_id(&self) -> u64 {
        self.last_id + 1
    }

    /// The request that leaves next, unless it is held.
    pub fn front(&mut self) -> Option<&mut v1::Request> {
        self.waiting.front_mut().map(|(request, _)| request)
    }

    /// Keeps back the next request, and all after it, until request `id` is answered.
    pub fn hold_until(&mut self, id: u64) {
        self.holds.push((id, self.last_id + 1));
    }

    /// Returns whether anything was held for this answer.
    pub fn release(&mut self, id: u64) -> bool {
        let released = self.holds.extract_if(.., |(until, _)| *until == id).count() > 0;
        if released {
            self.wake();
        }
        released
    }

    /// Ends the stream after what is waiting.
    pub fn finish(&mut self) {
        self.finished = true;
        self.wake();
    }

    /// Ends the stream without what is waiting.
    pub fn abandon(&mut self) {
        self.waiting.clear();
        self.urgent.clear();
        self.finish();
    }

    pub fn poll_frame(&mut self, context: &mut Context<'_>) -> Poll<Option<v1::ClientFrame>> {
        if let Some(request) = self.urgent.pop_front() {
            let requests = vec![request];
            return Poll::Ready(Some(v1::ClientFrame { requests }));
        }
        let held_from = self.holds.first().map_or(u64::MAX, |(_, from)| *from);
        let front = self.waiting.front();
        if front.is_none_or(|(request, _)| request.id >= held_from) {
            if self.finished && front.is_none() {
                return Poll::Ready(None);
            }
            self.stream = Some(context.waker().clone());
            return Poll::Pending;
        }
        let mut total = 0;
        let fitting = self.waiting.iter().take_while(|(request, bytes)| {
            total += bytes;
            total <= FRAME_BYTES && request.id < held_from
        });
        let count = fitting.count().max(1);
        let taken = self.waiting.drain(..count);
        let requests = taken.map(|(request, _)| request).collect();
        Poll::Ready(Some(v1::ClientFrame { requests }))
    }

    fn wake(&mut self) {
        if let Some(stream) = self.stream.take() {
            stream.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_bounded_and_a_long_request_travels_alone() {
        let mut outbox = Outbox::default();
        for kib in [100, 100, 100, 1000, 1, 1] {
            outbox.push(Verb::Resume(v1::Resume {}), kib << 10);
        }
        outbox.finish();
        let mut frames: Vec<Vec<u64>> = Vec::new();
        let mut context = Context::from_waker(Waker::noop());
        while let Poll::Ready(Some(frame)) = outbox.poll_frame(&mut context) {
            frames.push(frame.requests.iter().map(|request| request.id).collect());
        }
        assert_eq!(frames, [vec![1, 2], vec![3], vec![4], vec![5, 6]]);
    }
}
