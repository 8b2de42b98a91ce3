//! Route traces. Each hop resolves the destination as it would a message's, and passes the question
//! over the real channel. The answer returns on the same connections, so it needs no route back.

use std::{collections::BTreeMap, time::Duration};

use ferrymq_channel_agent::port::{ReceiverEvent, SenderEvent, Trace, Traced};
use ferrymq_commit_stream::QueueId;
use ferrymq_proto::{
    ChannelName, Destination, Error, Reason,
    v1::{ChannelState, RouteHop},
};

use super::Channels;
use crate::{Output, SessionId, journal::AT_ONCE, placing::MAX_HOPS, state::State, timers::Timer};

const MAX_TRACES: usize = 256;
const LONGEST_TIME: Duration = Duration::from_secs(60);

/// An agent's state changes outside the engine, so a trace that waits for one must look.
const POLL: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Traces {
    last_id: u64,
    pending: BTreeMap<u64, Pending>,
    /// Those that administration began, each with the time after which nobody will come for it.
    ended: BTreeMap<u64, (Duration, Vec<RouteHop>)>,
    polling: bool,
}

struct Pending {
    /// The session that asked, and its id for the trace. `None` for administration.
    asker: Option<(SessionId, u64)>,
    /// This queue manager's is the last.
    hops: Vec<RouteHop>,
    until: Duration,
    onward: Option<Onward>,
    /// Until this hop has found where it leads, which may take a word from a cluster's repositories.
    unresolved: Option<Destination>,
}

struct Onward {
    channel: ChannelName,
    destination: Destination,
    /// The agent's count when the trace came. Only a later failure ends it.
    failures: u64,
    /// The channel was started for this trace alone.
    launched: bool,
    sent_on: Option<SessionId>,
}

impl Channels {
    pub fn start_trace(
        &mut self,
        state: &mut State,
        destination: Destination,
        time: Duration,
    ) -> Result<u64, Error> {
        self.traces
            .ended
            .retain(|_, (until, _)| state.now.uptime < *until);
        self.traces.check_room()?;
        Ok(self.trace(state, None, Vec::new(), Ok(destination), time))
    }

    pub fn take_trace(&mut self, id: u64) -> Option<Vec<RouteHop>> {
        self.traces.ended.remove(&id).map(|(_, hops)| hops)
    }

    pub fn advance_traces(&mut self, state: &mut State) {
        self.traces.polling = false;
        for id in self.traces.pending.keys().copied().collect::<Vec<_>>() {
            self.advance_trace(state, id);
        }
    }

    pub(super) fn trace_onward(&mut self, state: &mut State, session: SessionId, trace: Trace) {
        let destination = self
            .traces
            .check_room()
            .and_then(|()| Destination::from_wire(&trace.destination.unwrap_or_default()));
        let time = Duration::from_millis(trace.time_ms.into());
        self.trace(
            state,
            Some((session, trace.id)),
            trace.hops,
            destination,
            time,
        );
    }

    pub(super) fn trace_answered(&mut self, state: &mut State, session: SessionId, traced: Traced) {
        let Some(pending) = self.traces.pending.get_mut(&traced.id) else {
            return;
        };
        if pending
            .onward
            .as_ref()
            .is_some_and(|onward| onward.sent_on == Some(session))
        {
            // A partner speaks only for the hops beyond this one.
            let beyond = traced.hops.into_iter().skip(pending.hops.len());
            pending.hops.extend(beyond.take(MAX_HOPS as usize));
            self.end_trace(state, traced.id, None);
        }
    }

    fn trace(
        &mut self,
        state: &mut State,
        asker: Option<(SessionId, u64)>,
        mut hops: Vec<RouteHop>,
        destination: Result<Destination, Error>,
        time: Duration,
    ) -> u64 {
        hops.push(RouteHop {
            queue_manager: state.identity.name.to_string(),
            destination: destination.as_ref().ok().map(Destination::to_wire),
            ..RouteHop::default()
        });
        self.traces.last_id += 1;
        let id = self.traces.last_id;
        let pending = Pending {
            asker,
            hops,
            until: state.now.uptime + time.min(LONGEST_TIME),
            onward: None,
            unresolved: destination.clone().ok(),
        };
        self.traces.pending.insert(id, pending);
        match destination {
            Ok(_) => self.advance_trace(state, id),
            Err(problem) => self.end_trace(state, id, Some(problem)),
        }
        id
    }

    /// Returns whether the trace goes on.
    fn resolve_trace(
        &mut self,
        state: &mut State,
        id: u64,
        destination: &Destination,
    ) -> Result<bool, Error> {
        let Pending {
            hops, until, asker, ..
        } = &self.traces.pending[&id];
        let asker = asker.map(|(session, _)| session);
        if state.lookup_wait(destination).is_some() && state.now.uptime < *until {
            return Ok(true);
        }
        let mut hops = hops.clone();
        let (hop, earlier) = hops.split_last_mut().expect("its own hop is there");
        let next = self.next_step(state, asker, destination, earlier, hop);
        let pending = self
            .traces
            .pending
            .get_mut(&id)
            .expect("it was there a moment ago");
        (pending.hops, pending.unresolved) = (hops, None);
        pending.onward = next?;
        Ok(pending.onward.is_some())
    }

    /// `None` if the destination is a queue here.
    fn next_step(
        &mut self,
        state: &mut State,
        asker: Option<SessionId>,
        destination: &Destination,
        earlier: &[RouteHop],
        hop: &mut RouteHop,
    ) -> Result<Option<Onward>, Error> {
        let is_repeat = |other: &RouteHop| {
            (&other.queue_manager, &other.destination) == (&hop.queue_manager, &hop.destination)
        };
        if earlier.len() > MAX_HOPS as usize || earlier.iter().any(is_repeat) {
            let cause = format!(
                "the route to {destination} is a loop, which comes back to {}",
                hop.queue_manager
            );
            return Err(Error::new(Reason::ROUTING_LOOP, cause).with_object(destination));
        }
        let route = state.route_probe(destination, !earlier.is_empty())?;
        if let Some(session) = asker {
            let inbound = self
                .receivers
                .get(&session)
                .and_then(|it| it.inbound.as_ref());
            let gone = || {
                Error::new(
                    Reason::CHANNEL_NOT_AVAILABLE,
                    "the channel that asked has ended",
                )
            };
            state.check_delivery(
                &inbound.ok_or_else(gone)?.entrant.principal,
                destination,
                &route,
            )?;
        }
        // The route may have made a cluster sender.
        if state.settle_cluster() {
            self.cluster_changed(state);
        }
        let queue = &state.queues[route.queue];
        hop.via = route.via.iter().map(ToString::to_string).collect();
        (hop.queue, hop.depth) = (queue.name.to_string(), queue.depth());

        state.check_takes_another(&route)?;
        route
            .remote
            .map(|remote| self.open_way(state, route.queue, remote, hop))
            .transpose()
    }

    fn open_way(
        &mut self,
        state: &mut State,
        id: QueueId,
        destination: Destination,
        hop: &mut RouteHop,
    ) -> Result<Onward, Error> {
        let (channel, problem) = self.route_status(state, &state.queues[id]);
        let channel = channel.cloned().ok_or_else(|| {
            problem
                .clone()
                .expect("a queue with no channel has a problem")
        })?;
        hop.channel = channel.to_string();
        state.queues[id].check_get_enabled()?;
        let had_agent = self.agents.contains_key(&channel);
        if self
            .attached_sender(&channel)
            .is_none_or(|(_, attached)| !attached.is_running())
        {
            let dialling = self
                .check_not_stopped(state, &channel)
                .and_then(|()| self.dial_now(state, &channel));
            dialling.map_err(|error| problem.unwrap_or(error))?;
        }
        let agent = self.agents.get(&channel);
        Ok(Onward {
            failures: agent.map_or(0, |agent| agent.status.report().failures),
            launched: agent.is_some() && !had_agent,
            sent_on: None,
            channel,
            destination,
        })
    }

    fn advance_trace(&mut self, state: &mut State, id: u64) {
        if let Some(destination) = self.traces.pending[&id].unresolved.clone() {
            match self.resolve_trace(state, id, &destination) {
                Ok(true) => {}
                ended => return self.end_trace(state, id, ended.err()),
            }
        }
        match self.try_sending_trace(state, id) {
            Err(problem) => self.end_trace(state, id, Some(problem)),
            Ok(()) if std::mem::replace(&mut self.traces.polling, true) => {}
            Ok(()) => state.timers.set(state.now.uptime + POLL, Timer::Traces),
        }
    }

    fn try_sending_trace(&mut self, state: &mut State, id: u64) -> Result<(), Error> {
        let Some(Onward { channel, .. }) = &self.traces.pending[&id].onward else {
            return Ok(());
        };
        let channel = channel.clone();
        let report = self.sender_report(state, &channel);
        let running = self
            .attached_sender(&channel)
            .filter(|(_, attached)| attached.is_running())
            .map(|(session, _)| session);
        let has_agent = self.agents.contains_key(&channel);
        let Some(Pending {
            hops,
            until,
            onward: Some(onward),
            ..
        }) = self.traces.pending.get_mut(&id)
        else {
            return Ok(());
        };
        let left = until.saturating_sub(state.now.uptime);
        let is_sent = running.is_some() && onward.sent_on == running;
        let is_stuck = match running {
            Some(_) => !is_sent && report.state == ChannelState::Paused,
            None => !has_agent || report.failures > onward.failures,
        };
        if is_stuck || left.is_zero() {
            let silent = Error::new(
                Reason::HOST_NOT_AVAILABLE,
                format!("no answer came over channel {channel} in time"),
            );
            return Err(report
                .problem
                .unwrap_or(silent.with_object(&channel).with_remedy(
                    "Try again with a longer timeout, and check that channel's status.",
                )));
        }
        if let (Some(session), false) = (running, is_sent) {
            onward.sent_on = running;
            hops.last_mut().expect("its own hop is there").link = report.link;
            let trace = Trace {
                id,
                destination: Some(onward.destination.to_wire()),
                hops: hops.clone(),
                // The next hop must give up first, for its own account to come back.
                time_ms: (left * 9 / 10).as_millis() as u32,
            };
            state
                .outbox
                .send(AT_ONCE, Output::Sender(session, SenderEvent::Trace(trace)));
        }
        Ok(())
    }

    /// `problem` is this hop's own.
    fn end_trace(&mut self, state: &mut State, id: u64, problem: Option<Error>) {
        let Some(Pending {
            asker,
            mut hops,
            onward,
            ..
        }) = self.traces.pending.remove(&id)
        else {
            return;
        };
        if let Some((hop, problem)) = hops.last_mut().zip(problem) {
            hop.problem = Some(problem.to_wire());
            // A question must not leave a channel retrying with nothing to send.
            if let Some(Onward { channel, .. }) = onward.filter(|onward| onward.launched)
                && state.backlog_of(&channel) == 0
                && self
                    .agents
                    .get(&channel)
                    .is_some_and(|agent| !agent.commanded)
            {
                self.dismiss_agent(state, &channel);
            }
        }
        match asker {
            Some((session, id)) if self.receivers.contains_key(&session) => {
                let traced = ReceiverEvent::Traced(Traced { id, hops });
                state
                    .outbox
                    .send(AT_ONCE, Output::Receiver(session, traced));
            }
            Some(_) => {}
            None => drop(
                self.traces
                    .ended
                    .insert(id, (state.now.uptime + LONGEST_TIME, hops)),
            ),
        }
    }
}

impl Traces {
    fn check_room(&self) -> Result<(), Error> {
        if self.pending.len() + self.ended.len() < MAX_TRACES {
            return Ok(());
        }
        Err(Error::new(
            Reason::RESOURCE_PROBLEM,
            format!("{MAX_TRACES} traces are under way"),
        )
        .with_remedy("Try again in a minute."))
    }
}
