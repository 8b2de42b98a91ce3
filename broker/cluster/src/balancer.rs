//! The workload algorithm: which instance of a cluster queue takes the next message.

use std::{cmp::Reverse, collections::BTreeMap};

use ferrymq_proto::{ChannelName, Error, QueueManagerName, Reason};

use crate::{Instance, Receiver};

/// Of queue names and of channels. Beyond it, the less recently used half is forgotten.
const MAX_REMEMBERED: usize = 16_384;

/// An instance, and one way to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub queue_manager: QueueManagerName,
    /// For a local instance, our own receiver, which gives it its rank and weight.
    pub channel: ChannelName,
    pub local: bool,
    pub put_enabled: bool,
    pub suspended: bool,
    pub availability: Availability,
    pub channel_rank: u8,
    pub queue_rank: u8,
    pub channel_priority: u8,
    pub queue_priority: u8,
    pub network_priority: u8,
    pub weight: u8,
}

/// A channel's state, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    /// Stopped, or leading nowhere.
    Stopped,
    /// Connected, but its next message cannot go on.
    Paused,
    /// A dial has failed.
    Retrying,
    /// Running, inactive, or on its first dial.
    Available,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ChoiceOptions {
    /// CLWLUSEQ is LOCAL, or the message arrived over a cluster channel.
    pub prefer_local: bool,
    /// CLWLMRUC.
    pub most_recent_channels: Option<usize>,
}

/// Shares each queue's messages by weight, with a smooth weighted round robin.
#[derive(Default)]
pub struct Balancer {
    turn: u64,
    queues: BTreeMap<String, Shares>,
    /// The turn at which each was last chosen.
    channels: BTreeMap<ChannelName, u64>,
    /// The candidates still in the running. Kept for its allocation.
    left: Vec<usize>,
}

#[derive(Default)]
struct Shares {
    turn: u64,
    by_channel: BTreeMap<ChannelName, Share>,
}

#[derive(Default)]
struct Share {
    credit: i64,
    /// When it was last in the running.
    turn: u64,
}

impl Candidate {
    /// It starts as available.
    pub fn new(instance: &Instance, receiver: &Receiver) -> Self {
        Self {
            queue_manager: instance.owner.name.clone(),
            channel: receiver.channel.clone(),
            local: instance.owner.local,
            put_enabled: instance.attributes.put_enabled,
            suspended: instance.owner.suspended,
            availability: Availability::Available,
            channel_rank: receiver.rank,
            queue_rank: instance.attributes.rank,
            channel_priority: receiver.priority,
            queue_priority: instance.attributes.priority,
            network_priority: receiver.network_priority,
            weight: receiver.weight,
        }
    }
}

impl Balancer {
    /// Gives an index into `candidates`. `queue` is the name whose messages are being shared.
    pub fn choose(
        &mut self,
        queue: &str,
        candidates: &[Candidate],
        options: ChoiceOptions,
    ) -> Result<usize, Error> {
        if candidates.is_empty() {
            let cause = format!("no member of a cluster is known to have {queue}");
            return Err(Error::new(Reason::CLUSTER_RESOLUTION_ERROR, cause).with_object(queue));
        }
        self.left.clear();
        self.left.extend(0..candidates.len());
        self.keep_best(candidates, |c| (c.channel_rank, c.queue_rank));
        self.left.retain(|&index| candidates[index].put_enabled);
        if self.left.is_empty() {
            let cause = format!("puts are disabled on every top-ranked instance of {queue}");
            return Err(Error::new(Reason::CLUSTER_PUT_INHIBITED, cause).with_object(queue));
        }
        if options.prefer_local
            && let Some(&local) = self.left.iter().find(|&&index| candidates[index].local)
        {
            return Ok(local);
        }
        self.keep_best(candidates, |c| {
            (
                !c.suspended,
                if c.local {
                    Availability::Available
                } else {
                    c.availability
                },
            )
        });
        self.keep_best_networks(candidates);
        self.keep_best(candidates, |c| (c.channel_priority, c.queue_priority));
        if let Some(limit) = options.most_recent_channels {
            self.keep_most_recent(candidates, limit.max(1));
        }
        self.turn += 1;
        let chosen = self.take_turn(queue, candidates);
        self.channels
            .insert(candidates[chosen].channel.clone(), self.turn);
        forget_old(&mut self.channels, |turn| *turn);
        forget_old(&mut self.queues, |shares| shares.turn);
        Ok(chosen)
    }

    /// How many queue names and channels it holds counts for.
    pub fn remembered(&self) -> usize {
        self.queues.len() + self.channels.len()
    }

    fn keep_best<K: Ord>(&mut self, candidates: &[Candidate], merit: impl Fn(&Candidate) -> K) {
        let best = self
            .left
            .iter()
            .map(|&index| merit(&candidates[index]))
            .max();
        self.left
            .retain(|&index| Some(merit(&candidates[index])) == best);
    }

    /// Also drops the repeats that come of an instance being in two clusters, or local.
    fn keep_best_networks(&mut self, candidates: &[Candidate]) {
        self.left.sort_unstable_by_key(|&index| {
            let c = &candidates[index];
            (
                &c.queue_manager,
                Reverse(c.network_priority),
                &c.channel,
                index,
            )
        });
        self.left.dedup_by(|next, kept| {
            let (next, kept) = (&candidates[*next], &candidates[*kept]);
            next.queue_manager == kept.queue_manager
                && (next.local
                    || next.network_priority < kept.network_priority
                    || next.channel == kept.channel)
        });
    }

    fn keep_most_recent(&mut self, candidates: &[Candidate], limit: usize) {
        let locals = self
            .left
            .iter()
            .filter(|&&index| candidates[index].local)
            .count();
        let limit = limit.saturating_add(locals);
        if self.left.len() > limit {
            self.left.sort_unstable_by_key(|&index| {
                let candidate = &candidates[index];
                (
                    !candidate.local,
                    Reverse(self.channels.get(&candidate.channel)),
                    index,
                )
            });
            self.left.truncate(limit);
        }
    }

    /// Credit is earned only while in the running, so one that returns is owed nothing.
    fn take_turn(&mut self, queue: &str, candidates: &[Candidate]) -> usize {
        let shares = match self.queues.get_mut(queue) {
            Some(shares) => shares,
            None => self.queues.entry(queue.to_owned()).or_default(),
        };
        shares.turn = self.turn;
        let weight = |index: usize| i64::from(candidates[index].weight.max(1));
        let total: i64 = self.left.iter().map(|&index| weight(index)).sum();
        let (mut chosen, mut most) = (self.left[0], i64::MIN);
        for &index in &self.left {
            let share = shares
                .by_channel
                .entry(candidates[index].channel.clone())
                .or_default();
            // Credit from a time of larger weights would make a burst.
            share.credit = share.credit.clamp(-2 * total, 2 * total) + weight(index);
            share.turn = self.turn;
            if share.credit > most {
                (chosen, most) = (index, share.credit);
            }
        }
        if let Some(share) = shares.by_channel.get_mut(&candidates[chosen].channel) {
            share.credit -= total;
        }
        if shares.by_channel.len() > 2 * candidates.len() + 8 {
            shares.by_channel.retain(|_, share| share.turn == self.turn);
        }
        chosen
    }
}

fn forget_old<K: Ord, V>(map: &mut BTreeMap<K, V>, turn: impl Fn(&V) -> u64) {
    if map.len() > MAX_REMEMBERED {
        let mut turns: Vec<_> = map.values().map(&turn).collect();
        let median = *turns.select_nth_unstable(MAX_REMEMBERED / 2).1;
        map.retain(|_, value| turn(value) > median);
    }
}
