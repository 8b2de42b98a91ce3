//! Which members are full repositories, and our sessions with them.

use std::collections::BTreeSet;

use ferrymq_proto::{
    ChannelName, Timestamp,
    cluster::v1::{Epoch, Hello, ManualSender, Refusal, Session, envelope::Body},
    link::Partner,
};

use super::Cluster;
use crate::{
    limits::{CHECK_IN, DAY, HELLO_RETRY},
    output::Context,
    records::member_subject,
    table::HeldMember,
};

/// How many full repositories a partial one publishes to and subscribes at.
const SESSIONS: usize = 2;

impl Cluster {
    pub fn believes(&self, name: &str) -> bool {
        self.standing
            .repositories
            .iter()
            .any(|believed| believed == name)
    }

    pub fn awaits_partner(&self, channel: &ChannelName) -> bool {
        let sender = self.standing.manual_senders.get(channel.as_str());
        sender.is_some_and(|sender| sender.partner.is_empty())
    }

    pub fn reached(&mut self, channel: &ChannelName, partner: &Partner) {
        let Some(sender) = self.standing.manual_senders.get_mut(channel.as_str()) else {
            return;
        };
        let name = partner.name.as_str();
        let held = self.table.member(name);
        let recreated =
            held.is_some_and(|held| held.record.identity.incarnation != partner.incarnation);
        let another = !sender.partner.is_empty() && sender.partner != name;
        if another || (recreated && sender.answered) {
            *sender = Default::default();
        }
        name.clone_into(&mut sender.partner);
    }

    /// Belief starts at our manual senders and follows those of the repositories. It lasts while
    /// the member stays a repository, so that losing the first does not lose the second.
    pub(super) fn review_repositories(&mut self, context: &mut Context) {
        let reached = self.reached_partners();
        if self.is_full() && self.own().peers != reached {
            self.change_own(context, |own| own.peers = reached.clone());
        }
        let mut unvisited = reached;
        unvisited.extend(self.standing.repositories.iter().cloned());
        let mut believed = BTreeSet::new();
        self.named.clear();
        while let Some(name) = unvisited.pop() {
            if name != self.own_name
                && self.named.insert(name.clone())
                && let Some(held) = self.table.live_member(&name)
                && held.record.repository
            {
                unvisited.extend(held.record.peers.iter().cloned());
                believed.insert(name);
            }
        }
        for sender in self.standing.manual_senders.values_mut() {
            if !believed.contains(&sender.partner) {
                lose_contact(sender);
            }
        }
        if !believed.iter().eq(&self.standing.repositories) {
            for name in self.standing.repositories.clone() {
                if !believed.contains(&name) {
                    self.set_fed(&name, false);
                }
            }
            self.standing.repositories = believed.into_iter().collect();
            context.changed = true;
        }
        for name in self.named.clone() {
            self.subscribe(&member_subject(&name), context.now);
        }
    }

    /// A repository in a new epoch is assumed to know nothing of us.
    pub(super) fn review_sessions(&mut self) {
        let reached = self.reached_partners();
        let mut chosen: Vec<_> = (self.standing.repositories.iter())
            .filter_map(|name| {
                let record = &self.table.member(name)?.record;
                Some((
                    name.clone(),
                    record.epoch,
                    self.channel_to(record)?.to_string(),
                ))
            })
            .collect();
        if !self.is_full() {
            chosen.sort_by_key(|(name, ..)| !reached.contains(name));
            chosen.truncate(SESSIONS);
        }
        for name in self.standing.sessions.keys().cloned().collect::<Vec<_>>() {
            if chosen.iter().all(|(kept, ..)| *kept != name) {
                self.standing.sessions.remove(&name);
                self.drafts.requests.remove(&name);
                if self.believes(&name) {
                    self.start_request(&name);
                }
            }
        }
        for (name, epoch, channel) in chosen {
            let current = self.standing.sessions.get(&name);
            if current.is_some_and(|s| s.repository == Some(epoch) && s.channel == channel) {
                continue;
            }
            let session = Session {
                number: self.start_request(&name),
                repository: Some(epoch),
                channel,
            };
            self.standing.sessions.insert(name.clone(), session);
            let everything = self.is_full();
            let draft = self.drafts.requests.entry(name).or_default();
            draft.everything = everything;
            draft.objects = self.table.subjects_of(&self.own_name).into_iter().collect();
            draft.subscriptions = self
                .subscriptions
                .keys()
                .map(|s| (s.clone(), true))
                .collect();
        }
    }

    /// Hellos go on once they are answered. A repository that has lost our record, or taken a dead
    /// epoch for ours, may have no address to tell us at.
    pub(super) fn say_hello(&mut self, context: &mut Context) {
        let check_in = self.next_check_in(context.now);
        let (mut channels, mut checks_in) = (BTreeSet::new(), false);
        for (channel, sender) in &mut self.standing.manual_senders {
            if context.now.as_micros() < sender.hello_at {
                continue;
            }
            channels.insert(channel.clone());
            if sender.answered {
                (sender.hello_at, checks_in) = (check_in, true);
            } else {
                let wait = (HELLO_RETRY * (1 << sender.hellos.min(16))).min(DAY);
                sender.hellos = sender.hellos.saturating_add(1);
                sender.hello_at = context.now.plus(wait).as_micros();
            }
        }
        if checks_in {
            let sessions = self.standing.sessions.values();
            channels.extend(sessions.map(|session| session.channel.clone()));
        }
        for channel in channels.iter().filter_map(|channel| channel.parse().ok()) {
            self.send(("", &channel), Body::Hello(Hello {}), context);
        }
    }

    pub(super) fn note_answer(&mut self, from: &str, refusal: Option<Refusal>, now: Timestamp) {
        let check_in = self.next_check_in(now);
        let senders = self.standing.manual_senders.values_mut();
        for sender in senders.filter(|sender| sender.partner == from) {
            sender.refusal = refusal;
            if refusal.is_some() {
                lose_contact(sender);
            } else if !sender.answered {
                (sender.answered, sender.hellos, sender.hello_at) = (true, 0, check_in);
            }
        }
    }

    /// Notes that a full repository, in the epoch `witness`, holds that epoch of a member.
    pub(super) fn note_witness(&mut self, name: &str, epoch: Epoch, witness: Epoch) {
        if !self.is_full()
            && let Some(held) = self.table.member(name)
            && held.record.epoch == epoch
            && !held.witnesses.contains(&witness)
        {
            let witnesses = self.current_witnesses(held).chain([witness]).collect();
            self.table.set_witnesses(name, witnesses);
        }
    }

    /// Whether a partial repository takes a lower epoch from a full one. A member outbids only
    /// what the full ones hold, so a dead epoch that none of them remembers would stay for good.
    pub(super) fn gives_way(&self, held: &HeldMember, lower: Epoch) -> bool {
        !self.is_full()
            && held.record.replaces != Some(lower)
            && self.current_witnesses(held).next().is_none()
    }

    /// Has everything sent again.
    pub(super) fn restart_sessions(&mut self) {
        for session in self.standing.sessions.values_mut() {
            session.repository = None;
        }
        for sender in self.standing.manual_senders.values_mut() {
            (sender.answered, sender.hellos, sender.hello_at) = (false, 0, 0);
        }
    }

    /// Within one epoch of its own, a full repository never goes back to a member's lower one.
    fn current_witnesses(&self, held: &HeldMember) -> impl Iterator<Item = Epoch> {
        let repositories = self.standing.repositories.iter();
        repositories
            .filter_map(|name| Some(self.table.member(name)?.record.epoch))
            .filter(|epoch| held.witnesses.contains(epoch))
    }

    /// Dead epochs mostly turn up while ours is young, so the wait grows with its age.
    fn next_check_in(&self, now: Timestamp) -> u64 {
        let age = now.since(Timestamp::from_micros(self.own().epoch.began));
        now.plus(age.clamp(CHECK_IN, DAY)).as_micros()
    }

    fn start_request(&mut self, repository: &str) -> u64 {
        let session = self.next_number();
        let draft = self
            .drafts
            .requests
            .entry(repository.to_owned())
            .or_default();
        draft.start = Some(session);
        session
    }

    fn reached_partners(&self) -> Vec<String> {
        let partners = self
            .standing
            .manual_senders
            .values()
            .map(|sender| &sender.partner);
        let distinct: BTreeSet<_> = partners.filter(|name| !name.is_empty()).collect();
        distinct.into_iter().cloned().collect()
    }
}

fn lose_contact(sender: &mut ManualSender) {
    if sender.answered {
        (sender.answered, sender.hello_at) = (false, 0);
    }
}
