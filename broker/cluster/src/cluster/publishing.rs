//! Our own records and epoch.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bytes::Bytes;
use ferrymq_proto::{
    ChannelName, ClusterName, Error, Timestamp,
    cluster::v1::{Epoch, Greeting, Removal, Subject, envelope::Body},
};
use prost::Message;

use super::Cluster;
use crate::{
    Attributes, Configuration, Notice, Receiver,
    limits::*,
    output::Context,
    records::{
        MemberRecord, ObjectRecord, at_most, member_subject, receiver_to_wire, space_of, subject,
    },
    table::HeldMember,
};

/// Room in a member's record for all but its receivers.
const RECORD_OVERHEAD_BYTES: usize = 4 << 10;

/// One cluster's part of a configuration.
#[derive(Default)]
pub struct Desired<'a> {
    repository: bool,
    receivers: BTreeMap<&'a ChannelName, &'a Receiver>,
    senders: BTreeSet<&'a str>,
    objects: BTreeMap<Subject, &'a Attributes>,
}

impl<'a> Desired<'a> {
    pub fn split(
        configuration: &'a Configuration,
    ) -> Result<BTreeMap<&'a ClusterName, Self>, Error> {
        let mut all = BTreeMap::<_, Self>::new();
        for cluster in &configuration.repository_for {
            all.entry(cluster).or_default().repository = true;
        }
        for own in &configuration.receivers {
            for cluster in &own.clusters {
                let receivers = &mut all.entry(cluster).or_default().receivers;
                receivers.insert(&own.receiver.channel, &own.receiver);
            }
        }
        for sender in &configuration.senders {
            for cluster in &sender.clusters {
                all.entry(cluster)
                    .or_default()
                    .senders
                    .insert(sender.channel.as_str());
            }
        }
        for object in &configuration.objects {
            let attributes = &object.attributes;
            at_most(
                attributes.description.len(),
                MAX_DESCRIPTION_BYTES,
                "bytes in a description",
            )
            .map_err(|error| error.with_object(&object.name))?;
            for cluster in &object.clusters {
                let subject = subject(space_of(attributes.kind), object.name.as_str());
                all.entry(cluster)
                    .or_default()
                    .objects
                    .insert(subject, attributes);
            }
        }
        for (cluster, desired) in &all {
            desired
                .check()
                .map_err(|error| error.with_object(cluster))?;
        }
        Ok(all)
    }

    pub fn has_channels(&self) -> bool {
        !self.receivers.is_empty() || !self.senders.is_empty()
    }

    fn check(&self) -> Result<(), Error> {
        at_most(
            self.receivers.len(),
            MAX_RECEIVERS,
            "receivers for a member",
        )?;
        at_most(
            self.senders.len(),
            MAX_MANUAL_SENDERS,
            "manual senders for a member",
        )?;
        at_most(self.objects.len(), MAX_ADVERTISED, "objects for a member")?;
        let sizes = self
            .receivers
            .values()
            .map(|r| receiver_to_wire(r).encoded_len());
        let room = MAX_MEMBER_RECORD_BYTES - RECORD_OVERHEAD_BYTES;
        at_most(
            sizes.sum(),
            room,
            "bytes in the definitions of a member's receivers",
        )
    }
}

impl Cluster {
    /// A cluster starts as one that we have left, and is joined like one.
    pub fn unjoined(name: ClusterName, context: &Context) -> Self {
        let mut cluster = Self::new(name, context);
        let record = MemberRecord {
            bytes: Bytes::new(),
            identity: context.own.clone(),
            epoch: first_epoch(context),
            version: 0,
            replaces: None,
            left: true,
            suspended: false,
            repository: false,
            peers: Vec::new(),
            receivers: Vec::new(),
        };
        cluster.put_own(record, context.now);
        cluster
    }

    pub fn configure(&mut self, desired: &Desired, context: &mut Context) {
        let senders = &mut self.standing.manual_senders;
        senders.retain(|channel, _| desired.senders.contains(channel.as_str()));
        for channel in &desired.senders {
            senders.entry((*channel).to_owned()).or_default();
        }
        if desired.receivers.is_empty() {
            if self.is_joined() {
                self.leave(context);
            }
            return;
        }
        let receivers: Vec<_> = (desired.receivers.values())
            .map(|&receiver| Arc::new(receiver.clone()))
            .collect();
        let new_role = !self.is_joined() || self.is_full() != desired.repository;
        if new_role || self.own().receivers != receivers {
            self.change_own(context, |own| {
                own.left = false;
                own.receivers = receivers;
                own.repository = desired.repository;
                own.peers.retain(|_| desired.repository);
            });
        }
        if new_role {
            self.rejoin(context);
            self.take_up_role(context);
        }
        self.advertise(&desired.objects, context);
    }

    pub fn set_suspended(&mut self, suspended: bool, context: &mut Context) {
        if self.own().suspended != suspended {
            self.change_own(context, |own| own.suspended = suspended);
        }
    }

    /// Starts an epoch, in which nobody relies on what we said or knew before.
    pub fn rejoin(&mut self, context: &mut Context) {
        let old = self.own().epoch;
        self.begin_epoch(old.succession, old, context);
    }

    pub fn refresh(&mut self, forget_repositories: bool, context: &mut Context) {
        if forget_repositories {
            self.standing.repositories.clear();
        }
        // A full repository's records are the cluster's, and the only way to its clients.
        if !self.is_full() {
            self.forget_what_was_learned();
        }
        self.standing.bids.clear();
        self.rejoin(context);
    }

    /// Says whether the cluster is still worth keeping.
    pub fn renew(&mut self, context: &mut Context) -> bool {
        self.standing.renew_at = context.now.plus(RENEWAL).as_micros();
        if !self.is_joined() {
            return !self.standing.manual_senders.is_empty();
        }
        self.lapse_unused(context.now);
        self.change_own(context, |_| {});
        let live = self
            .table
            .objects_of(&self.own_name)
            .filter(|object| !object.withdrawn);
        for object in live.cloned().collect::<Vec<_>>() {
            self.publish(object.subject, object.attributes, context);
        }
        self.restart_sessions();
        true
    }

    pub(super) fn note_rival(&mut self, rival: Epoch, context: &mut Context) {
        if self.standing.rival.is_none() && context.now < self.next_bid_at() {
            context
                .output
                .notices
                .push(Notice::Namesake(self.name.clone()));
        }
        self.standing.rival = self.standing.rival.max(Some(rival));
    }

    pub(super) fn outbid_rival(&mut self, context: &mut Context) {
        if let Some(rival) = self.standing.rival
            && self.next_bid_at() <= context.now
        {
            let bids = &mut self.standing.bids;
            bids.push(context.now.as_micros());
            bids.drain(..bids.len().saturating_sub(MAX_BIDS));
            let highest = rival.succession.max(self.own().epoch.succession);
            self.begin_epoch(highest.saturating_add(1), rival, context);
        }
    }

    pub(super) fn next_bid_at(&self) -> Timestamp {
        match self.standing.bids.as_slice() {
            bids if bids.len() < MAX_BIDS => Timestamp::default(),
            bids => Timestamp::from_micros(bids[0]).plus(BID_WINDOW),
        }
    }

    pub(super) fn change_own(
        &mut self,
        context: &mut Context,
        change: impl FnOnce(&mut MemberRecord),
    ) {
        let mut record = self.own().clone();
        change(&mut record);
        record.version = self.next_number();
        self.put_own(record, context.now);
        for repository in self.standing.sessions.keys() {
            self.drafts.requests.entry(repository.clone()).or_default();
        }
        self.spread(&self.own_name.clone(), None, "");
        context.changed = true;
    }

    fn put_own(&mut self, mut record: MemberRecord, now: Timestamp) {
        record.seal();
        self.table.put_member(HeldMember {
            record,
            published: now,
            removal: Removal::None,
            vouched: true,
            overruled: None,
            witnesses: Vec::new(),
        });
    }

    fn begin_epoch(&mut self, succession: u64, replaces: Epoch, context: &mut Context) {
        let epoch = Epoch {
            succession,
            rejoins: self.own().epoch.rejoins + 1,
            ..first_epoch(context)
        };
        let identity = context.own.clone();
        self.change_own(context, |own| {
            (own.identity, own.epoch, own.replaces) = (identity, epoch, Some(replaces));
        });
        let own_name = self.own_name.clone();
        for object in self
            .table
            .objects_of(&own_name)
            .cloned()
            .collect::<Vec<_>>()
        {
            if object.withdrawn {
                self.table.remove_object(&own_name, &object.subject);
            } else {
                self.publish(object.subject, object.attributes, context);
            }
        }
        self.standing.rival = None;
        self.standing.renew_at = context.now.plus(RENEWAL).as_micros();
        self.restart_sessions();
        self.alert_clients(context);
    }

    fn take_up_role(&mut self, context: &mut Context) {
        if self.is_full() {
            for subject in self.subscriptions.keys().cloned().collect::<Vec<_>>() {
                self.drop_subscription(&subject);
            }
            return;
        }
        self.drop_clients();
        for name in self.other_members() {
            self.table.remove_objects_of(&name);
            self.subscribe(&member_subject(&name), context.now);
        }
        self.doubt_all_answers();
    }

    fn leave(&mut self, context: &mut Context) {
        self.alert_clients(context);
        self.drop_clients();
        self.change_own(context, |own| {
            (own.left, own.repository, own.suspended) = (true, false, false);
            own.receivers.clear();
            own.peers.clear();
        });
        self.table.remove_objects_of(&self.own_name);
        // A hello may be on its way to a repository that we have no session with yet.
        for (channel, sender) in &self.standing.manual_senders {
            if !self.standing.sessions.contains_key(&sender.partner)
                && let Ok(channel) = channel.parse()
            {
                self.send(("", &channel), Body::Greeting(Greeting {}), context);
            }
        }
        self.standing.renew_at = context.now.plus(LIFETIME).as_micros();
    }

    fn advertise(&mut self, desired: &BTreeMap<Subject, &Attributes>, context: &mut Context) {
        let withdrawn: Vec<_> = (self.table.objects_of(&self.own_name))
            .filter(|object| !object.withdrawn && !desired.contains_key(&object.subject))
            .map(|object| object.subject.clone())
            .collect();
        for subject in withdrawn {
            self.publish(subject, None, context);
        }
        for (subject, &attributes) in desired {
            let held = self.table.object(&self.own_name, subject);
            if held.and_then(|held| held.record.attributes.as_ref()) != Some(attributes) {
                self.publish(subject.clone(), Some(attributes.clone()), context);
            }
        }
        // A new epoch needs no tombstones.
        if self.table.object_count(&self.own_name) > 2 * MAX_ADVERTISED {
            self.rejoin(context);
        }
    }

    fn publish(&mut self, subject: Subject, attributes: Option<Attributes>, context: &mut Context) {
        let record = ObjectRecord::new(subject.clone(), self.next_number(), attributes);
        self.table.put_object(&self.own_name, record, context.now);
        for repository in self.standing.sessions.keys() {
            let draft = self.drafts.requests.entry(repository.clone()).or_default();
            draft.objects.insert(subject.clone());
        }
        self.spread(&self.own_name.clone(), Some(&subject), "");
        context.changed = true;
    }
}

fn first_epoch(context: &Context) -> Epoch {
    let incarnation = context.own.incarnation.0;
    Epoch {
        succession: 0,
        rejoins: 0,
        began: context.now.as_micros(),
        incarnation_high: (incarnation >> 64) as u64,
        incarnation_low: incarnation as u64,
    }
}
