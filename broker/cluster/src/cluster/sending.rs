//! Gathers what each member is to be told during a call, and packs it into messages.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use bytes::Bytes;
use ferrymq_proto::{
    ChannelName, Timestamp,
    cluster::v1::{
        Bundle, Epoch, Greeted, Greeting, Relayed, Report, Request, Subject, envelope::Body,
        stored_key::Kind,
    },
};

use super::Cluster;
use crate::{
    limits::{MAX_MEMBER_RECORD_BYTES, MAX_MESSAGE_BYTES},
    output::Context,
    records::{MemberRecord, member_subject},
    table::HeldMember,
};

/// A message is closed once it holds this much. That leaves room for the sender's record, and for
/// one more member's with an object.
const BATCH_BYTES: usize = MAX_MESSAGE_BYTES - 2 * MAX_MEMBER_RECORD_BYTES - (8 << 10);

/// More than the tags, lengths and numbers around any item.
const FRAMING_BYTES: usize = 32;

/// By addressee.
#[derive(Default)]
pub struct Drafts {
    pub requests: BTreeMap<String, RequestDraft>,
    reports: BTreeMap<String, ReportDraft>,
}

#[derive(Default)]
pub struct RequestDraft {
    /// The number of the session that it starts.
    pub start: Option<u64>,
    pub everything: bool,
    pub objects: BTreeSet<Subject>,
    /// To be started, or else ended.
    pub subscriptions: BTreeMap<Subject, bool>,
}

#[derive(Default)]
pub struct ReportDraft {
    /// Members, and which of their objects.
    pub records: BTreeMap<String, BTreeSet<Subject>>,
    pub answered: BTreeSet<Subject>,
    pub restart: bool,
    pub overrules: Option<Epoch>,
}

/// Messages of one kind, of which the last is still being filled.
struct Batches<M> {
    blank: M,
    messages: Vec<M>,
    bytes: usize,
}

impl Drafts {
    pub fn report(&mut self, to: &str) -> &mut ReportDraft {
        self.reports.entry(to.to_owned()).or_default()
    }
}

impl ReportDraft {
    pub fn add(&mut self, owner: &str, object: Option<&Subject>) {
        self.records
            .entry(owner.to_owned())
            .or_default()
            .extend(object.cloned());
    }
}

impl<M: Clone> Batches<M> {
    fn new(first: M, blank: M) -> Self {
        Self {
            blank,
            messages: vec![first],
            bytes: 0,
        }
    }

    /// The message that is to take an item of that size.
    fn room_for(&mut self, bytes: usize) -> &mut M {
        if self.is_full() {
            self.messages.push(self.blank.clone());
            self.bytes = 0;
        }
        self.bytes += bytes + FRAMING_BYTES;
        self.messages.last_mut().expect("there is always a message")
    }

    fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }
}

impl Cluster {
    pub fn greet(&mut self, name: &str, channel: &ChannelName, context: &mut Context) {
        let Some(held) = self.table.live_member(name) else {
            return;
        };
        let greeted = Greeted {
            theirs: Some(held.record.epoch),
            our_version: self.own().version,
        };
        self.look_up(&member_subject(name), context.now);
        if self.greeted.insert(name.to_owned(), greeted) != Some(greeted) {
            self.touch(Kind::Greeted, name, None);
            self.send((name, channel), Body::Greeting(Greeting {}), context);
        }
    }

    /// How good a member's claim to its channels' names is. The least wins.
    pub fn claim<'a>(&self, held: &'a HeldMember) -> (bool, bool, &'a str) {
        let name = held.record.name();
        (!self.believes(name), !held.vouched, name)
    }

    /// The best of a member's channels that does not lead to another member.
    pub(super) fn channel_to<'a>(&self, member: &'a MemberRecord) -> Option<&'a ChannelName> {
        let usable = member.receivers.iter().filter(|receiver| {
            let claimants = self.table.claimants(receiver.channel.as_str());
            let owner = claimants.min_by_key(|held| self.claim(held));
            owner.is_none_or(|held| held.record.name() == member.name())
        });
        let is_manual =
            |channel: &ChannelName| self.standing.manual_senders.contains_key(channel.as_str());
        let best = usable.max_by_key(|r| (is_manual(&r.channel), r.network_priority));
        best.map(|receiver| &receiver.channel)
    }

    pub(super) fn send(&self, to: (&str, &ChannelName), body: Body, context: &mut Context) {
        context.send(&self.name, self.own().bytes.clone(), to, body);
    }

    pub(super) fn send_drafts(&mut self, context: &mut Context) {
        let Drafts { requests, reports } = mem::take(&mut self.drafts);
        let address = |name: &str| {
            let record = &self.table.live_member(name)?.record;
            Some((record.epoch, self.channel_to(record)?))
        };
        for (to, draft) in requests {
            let Some((_, channel)) = address(&to) else {
                continue;
            };
            for request in self.pack_requests(&to, draft) {
                self.send((&to, channel), Body::Request(request), context);
            }
        }
        for (to, draft) in reports {
            let Some((epoch, channel)) = address(&to) else {
                continue;
            };
            for report in self.pack_reports(&to, epoch, draft, context.now) {
                self.send((&to, channel), Body::Report(report), context);
            }
        }
    }

    fn pack_requests(&self, to: &str, draft: RequestDraft) -> Vec<Request> {
        let current = self.standing.sessions.get(to).map(|session| session.number);
        let blank = Request {
            session: draft.start.or(current).unwrap_or_default(),
            ..Default::default()
        };
        let first = Request {
            start: draft.start.is_some(),
            everything: draft.everything,
            ..blank.clone()
        };
        let mut batches = Batches::new(first, blank);
        for subject in &draft.objects {
            if let Some(held) = self.table.object(&self.own_name, subject) {
                let bytes = &held.record.bytes;
                batches.room_for(bytes.len()).objects.push(bytes.clone());
            }
        }
        for (subject, subscribed) in draft.subscriptions {
            let request = batches.room_for(subject.name.len());
            if subscribed {
                request.subscribe.push(subject);
            } else {
                request.unsubscribe.push(subject);
            }
        }
        batches.messages
    }

    fn pack_reports(
        &self,
        to: &str,
        addressee: Epoch,
        draft: ReportDraft,
        now: Timestamp,
    ) -> Vec<Report> {
        let relayed = |bytes: &Bytes, published| Relayed {
            record: bytes.clone(),
            age_seconds: now.since(published).as_secs(),
        };
        let blank = Report {
            addressee: Some(addressee),
            ..Default::default()
        };
        let first = Report {
            restart: draft.restart,
            overrules: draft.overrules,
            ..blank.clone()
        };
        let mut batches = Batches::new(first, blank);
        for (owner, subjects) in &draft.records {
            let Some(member) = self.table.member(owner).filter(|_| owner != to) else {
                continue;
            };
            let open_bundle = |batches: &mut Batches<Report>| {
                batches
                    .room_for(member.record.bytes.len())
                    .bundles
                    .push(Bundle {
                        member: Some(relayed(&member.record.bytes, member.published)),
                        removal: member.removal.into(),
                        objects: Vec::new(),
                    });
            };
            open_bundle(&mut batches);
            for held in subjects
                .iter()
                .filter_map(|subject| self.table.object(owner, subject))
            {
                if batches.is_full() {
                    open_bundle(&mut batches);
                }
                let bundles = &mut batches.room_for(held.record.bytes.len()).bundles;
                let bundle = bundles
                    .last_mut()
                    .expect("the message has this member's bundle");
                bundle
                    .objects
                    .push(relayed(&held.record.bytes, held.published));
            }
        }
        for subject in draft.answered {
            batches.room_for(subject.name.len()).answered.push(subject);
        }
        batches.messages
    }
}
