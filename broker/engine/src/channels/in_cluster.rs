//! What sets cluster senders apart: others take over from one that fails, and none waits for the
//! old self of a member that was created again.

use std::{ops::RangeInclusive, time::Duration};

use ferrymq_channel_agent::port::Opening;
use ferrymq_cluster::Availability;
use ferrymq_commit_stream::{Entry, LinkKey, QueueId};
use ferrymq_proto::{ChannelName, Error, Reason, log_ids, v1::ChannelState};

use super::Channels;
use crate::{cluster::is_for_repository, state::State, timers::Timer};

/// An agent's failures happen outside the engine, which must look for them.
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// Between rounds of rerouting, and between looks at a backlog that cannot move.
const BUSY_INTERVAL: Duration = Duration::from_millis(2);
const IDLE_INTERVAL: Duration = Duration::from_millis(200);

/// Calls that a member may turn away while it asks the repositories for this one's key.
const VETTING_CALLS: u64 = 3;

impl Channels {
    /// The repository's answers, or the set of senders, may have changed.
    pub fn cluster_changed(&mut self, state: &mut State) {
        for (channel, sender) in state.cluster.senders.clone() {
            let has_been_tried = self.agents.contains_key(&channel) || sender.config.is_err();
            if self.is_stopped(&channel) {
                self.set_availability(state, &channel, Availability::Stopped);
            } else if !has_been_tried {
                self.set_availability(state, &channel, Availability::Available);
            }
            // It may have connected before it was defined by hand, or before a refresh.
            if let Some((_, attached)) = self.attached_sender(&channel)
                && state.cluster.repository.awaits_partner(&channel)
            {
                let (partner, now) = (&attached.link.partner, state.now.wall);
                state.cluster.repository.reached(&channel, partner, now);
            }
        }
        self.drop_strangers(state);
        self.surveys
            .values_mut()
            .for_each(|survey| survey.forget_stranded());
        self.definitions_changed(state);
        self.tend_soon(state, Duration::ZERO);
    }

    /// The messages in a backup may have gone to any member since, so none may go to a second.
    pub fn mark_restored(&mut self, state: &mut State) {
        for (channel, sender) in state.cluster.senders.clone() {
            if state.queues[sender.queue].pages.count() > 0 {
                self.change_control(state, &channel, |control| control.restored = true);
            }
        }
    }

    pub fn tend_cluster_senders(&mut self, state: &mut State) {
        self.tending = None;
        let senders: Vec<_> = state
            .cluster
            .senders
            .iter()
            .map(|(channel, sender)| (channel.clone(), sender.queue))
            .collect();
        for (channel, queue) in senders {
            if self.is_flowing(state, &channel) {
                self.watch_flow(state, &channel, queue);
            } else if !state.cluster.is_unreachable(&channel) {
                self.watch(state, &channel);
            }
            if !state.cluster.is_unreachable(&channel) || state.queues.get(queue).is_none() {
                self.surveys.remove(&channel);
            } else if !self.control(&channel).restored && !state.quiescing {
                let busy = state.reroute_backlog(
                    &channel,
                    queue,
                    self.surveys.entry(channel.clone()).or_default(),
                );
                self.tend_soon(state, if busy { BUSY_INTERVAL } else { IDLE_INTERVAL });
            }
        }
    }

    /// Call it when a channel's agent has started, has sent, or has lost its connection.
    pub(super) fn watch_if_in_cluster(&mut self, state: &mut State, channel: &ChannelName) {
        if state.cluster.senders.contains_key(channel) {
            self.tend_soon(state, WATCH_INTERVAL);
        }
    }

    /// It does nothing unless the channel is a cluster sender.
    pub(super) fn set_availability(
        &mut self,
        state: &mut State,
        channel: &ChannelName,
        availability: Availability,
    ) {
        if state.cluster.senders.contains_key(channel)
            && state.cluster.set_availability(channel, availability)
        {
            self.surveys
                .values_mut()
                .for_each(|survey| survey.forget_stranded());
            self.tend_soon(state, Duration::ZERO);
        }
    }

    /// Call it once the channel runs with `link`. What is in doubt with another incarnation stays for
    /// an operator. The repository's own messages go again: they may be the answer to this one's hello.
    pub(super) fn cluster_sender_runs(&mut self, state: &mut State, link: &LinkKey) {
        let channel = &link.channel;
        self.change_control(state, channel, |control| control.restored = false);
        self.set_availability(state, channel, Availability::Available);
        if let Some(agent) = self.agents.get_mut(channel) {
            agent.failures_seen = agent.status.report().failures;
        }
        let others: Vec<_> = self
            .claims
            .links_of(channel)
            .filter(|other| *other != link)
            .cloned()
            .collect();
        for other in others {
            let claimed = self
                .claims
                .open_claims(&other)
                .flat_map(|claim| claim.places().map(|place| (claim.queue, place)));
            let is_own = |(queue, place)| {
                state.queues[queue]
                    .pages
                    .entry(place)
                    .is_some_and(|entry: &Entry| is_for_repository(&entry.message))
            };
            let messages = claimed.filter(|at| !is_own(*at)).count();
            if messages > 0 {
                tracing::warn!(id = log_ids::CLAIMS_PARKED, %channel, messages, "messages are in doubt with an earlier {}", other.partner.name);
            } else {
                self.claims.return_all(&mut state.queues, &other);
            }
        }
    }

    /// What RESOLVE CHANNEL acts on: first what is parked with an old incarnation, for which the channel
    /// need not stop, and then the rest.
    pub(super) fn to_resolve(
        &self,
        state: &State,
        channel: &ChannelName,
    ) -> Option<(LinkKey, RangeInclusive<u64>)> {
        let running = self
            .attached_sender(channel)
            .filter(|(_, attached)| attached.is_running());
        let current = running
            .map(|(_, attached)| &attached.link.partner)
            .or_else(|| state.cluster.senders.get(channel)?.member.as_ref());
        let in_doubt = self
            .claims
            .links_of(channel)
            .filter_map(|link| Some((link.clone(), self.claims.numbers_in_doubt(link)?)));
        in_doubt.min_by_key(|(link, _)| Some(&link.partner) == current)
    }

    /// What is in doubt with other incarnations than `link`'s.
    pub(super) fn parked(&self, link: &LinkKey) -> Option<Error> {
        let (other, numbers) = self.claims.in_doubt_besides(link)?;
        let (channel, (first, last)) = (&link.channel, numbers.into_inner());
        let cause = format!(
            "channel {channel} runs, but messages {first} to {last} are in doubt with an earlier {}",
            other.partner.name
        );
        Some(Error::new(Reason::CHANNEL_INDOUBT, cause).with_object(channel).with_remedy(format!(
        "List them with `ferry indoubt`. Then RESOLVE CHANNEL('{channel}') with ACTION(BACKOUT) sends them again, and with ACTION(COMMIT) deletes them."
    )))
    }

    /// Those that were trusted only as members lose their connections when they are members no more.
    fn drop_strangers(&mut self, state: &mut State) {
        let vouched_for = self.connected().filter(|opening| {
            !opening.peer.certified && state.cluster.channels.contains_key(&opening.channel)
        });
        let refused: Vec<_> = vouched_for
            .filter_map(|Opening { channel, peer, .. }| {
                let refusal = self.check_partner(state, channel, peer).err()?;
                Some((channel.clone(), peer.key, refusal))
            })
            .collect();
        for (channel, key, refusal) in refused {
            self.end_sessions(state, &refusal, true, |opening| {
                opening.channel == channel && opening.peer.key == key
            });
        }
    }

    fn is_flowing(&self, state: &State, channel: &ChannelName) -> bool {
        let attached = self.attached_sender(channel);
        attached.is_some_and(|(_, attached)| attached.is_running())
            && !self.is_stopped(channel)
            && state
                .cluster
                .senders
                .get(channel)
                .is_some_and(|sender| sender.config.is_ok())
    }

    /// Its connection may have outlasted a time in which the repository did not know the member.
    fn watch_flow(&mut self, state: &mut State, channel: &ChannelName, queue: QueueId) {
        let report = self.sender_report(state, channel);
        let availability = match report.state {
            ChannelState::Paused => Availability::Paused,
            _ => Availability::Available,
        };
        self.set_availability(state, channel, availability);
        let has_backlog = state
            .queues
            .get(queue)
            .is_some_and(|queue| queue.pages.count() > 0);
        if has_backlog || availability == Availability::Paused {
            self.tend_soon(state, IDLE_INTERVAL);
        }
    }

    fn watch(&mut self, state: &mut State, channel: &ChannelName) {
        let Some(agent) = self.agents.get_mut(channel) else {
            return;
        };
        let report = agent.status.report();
        let reason = report.problem.as_ref().map(Error::reason);
        let is_being_vetted = reason == Some(Reason::CLUSTER_RESOLUTION_ERROR);
        if report.failures <= agent.failures_seen + VETTING_CALLS * u64::from(is_being_vetted) {
            return self.tend_soon(state, WATCH_INTERVAL);
        }
        agent.failures_seen = report.failures;
        let cause = report.problem.map(|problem| problem.cause().to_owned());
        tracing::warn!(id = log_ids::MEMBER_UNREACHABLE, %channel, cause, "the member cannot be reached");
        self.set_availability(state, channel, Availability::Retrying);
    }

    fn tend_soon(&mut self, state: &mut State, delay: Duration) {
        let at = state.now.uptime + delay.max(Duration::from_micros(1));
        if !state.cluster.senders.is_empty() && self.tending.is_none_or(|due| at < due) {
            if let Some(later) = self.tending.replace(at) {
                state.timers.cancel(later, Timer::ClusterSenders);
            }
            state.timers.set(at, Timer::ClusterSenders);
        }
    }
}
