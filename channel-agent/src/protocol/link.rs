//! What the two machines share: liveness, control frames, pauses and the end.

use std::{
    collections::VecDeque,
    mem::discriminant,
    time::{Duration, Instant},
};

use ferrymq_proto::{
    Error, QueueManagerName,
    channel::v1::{Close, Heartbeat, Pause},
};

use super::{Ending, Frame, broken, reported, wire::MAX_TRACES};

#[derive(Debug)]
pub struct Link {
    pub partner: QueueManagerName,
    /// At most one frame of each kind, or a few traces, so a partner that never reads costs little.
    control: VecDeque<Frame>,
    heartbeat: Duration,
    next_heartbeat: Instant,
    last_heard: Instant,
    silence_limit: Duration,
    own_pause: Option<Error>,
    partner_pause: Option<Error>,
    ending: Option<Ending>,
}

impl Link {
    pub fn new(
        partner: QueueManagerName,
        heartbeat: Duration,
        silence_limit: Duration,
        now: Instant,
    ) -> Self {
        Self {
            partner,
            control: VecDeque::new(),
            heartbeat,
            next_heartbeat: now + heartbeat,
            last_heard: now,
            silence_limit,
            own_pause: None,
            partner_pause: None,
            ending: None,
        }
    }

    /// It supersedes a waiting frame of the same kind.
    pub fn send(&mut self, frame: Frame) {
        let kind = discriminant(&frame);
        match self
            .control
            .iter_mut()
            .find(|waiting| discriminant(*waiting) == kind)
        {
            Some(waiting) => *waiting = frame,
            None => self.control.push_back(frame),
        }
    }

    /// Drops it if many are waiting.
    pub fn send_trace(&mut self, frame: Frame) {
        if self.control.len() < MAX_TRACES {
            self.control.push_back(frame);
        }
    }

    pub fn next_frame(&mut self) -> Option<Frame> {
        self.control.pop_front()
    }

    pub fn heard(&mut self, now: Instant) {
        self.last_heard = now;
    }

    pub fn on_timer(&mut self, now: Instant) {
        if self.ending.is_some() {
            return;
        }
        if now >= self.last_heard + self.silence_limit {
            let cause = format!(
                "nothing was heard from {} for {} seconds",
                self.partner,
                self.silence_limit.as_secs()
            );
            return self.drop_out(Ending::Failed(broken(cause)));
        }
        if now >= self.next_heartbeat {
            self.next_heartbeat = now + self.heartbeat;
            self.send(Frame::Heartbeat(Heartbeat {}));
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        let deadline = self
            .next_heartbeat
            .min(self.last_heard + self.silence_limit);
        self.ending.is_none().then_some(deadline)
    }

    pub fn pause(&mut self, problem: Option<Error>) {
        let error = problem.as_ref().map(Error::to_wire);
        self.send(Frame::Pause(Pause { error }));
        self.own_pause = problem;
    }

    pub fn on_pause(&mut self, pause: Pause) {
        self.partner_pause = pause.error.map(|error| reported(&self.partner, error));
    }

    pub fn problem(&self) -> Option<&Error> {
        self.own_pause.as_ref().or(self.partner_pause.as_ref())
    }

    pub fn on_close(&mut self, close: Close, without_error: Ending) {
        let failed = close
            .error
            .map(|error| Ending::Failed(reported(&self.partner, error)));
        self.drop_out(failed.unwrap_or(without_error));
    }

    /// Ends, and tells the partner of `error`.
    pub fn close(&mut self, ending: Ending, error: Option<&Error>) {
        if self.ending.is_none() {
            let error = error.map(Error::to_wire);
            self.send(Frame::Close(Close { error }));
            self.ending = Some(ending);
        }
    }

    pub fn fail(&mut self, error: Error) {
        self.close(Ending::Failed(error.clone()), Some(&error));
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    /// Ends, with nobody left to tell.
    fn drop_out(&mut self, ending: Ending) {
        self.control.clear();
        self.ending = Some(ending);
    }
}
