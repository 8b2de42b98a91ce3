//! Acting on a message: whose records are accepted, and which epoch holds a name.

use ferrymq_proto::{
    Error, Reason, Timestamp,
    cluster::v1::{Epoch, Outdated, Removal, Report, envelope::Body, refusal::Cause},
};

use super::{
    Cluster,
    received::{Bundle, Received, refusal},
};
use crate::{
    limits::*,
    output::Context,
    records::{MemberRecord, ObjectRecord, at_most, member_subject},
    table::HeldMember,
};

impl Cluster {
    pub fn receive(&mut self, received: Received, context: &mut Context) -> Result<(), Error> {
        let from = received.from.as_str();
        let wants_repository = received.wants_repository();
        if let Some(Body::Refusal(refusal)) = received.body {
            self.note_answer(from, Some(refusal), context.now);
        }
        let Some(member) = received.member else {
            return Ok(());
        };
        let speaks_as_repository = member.repository && self.named.contains(from);
        // This comes first, as each end may hold a dead epoch of the other.
        let outdated = match received.body {
            Some(Body::Outdated(Outdated { yours, held })) if yours == Some(self.own().epoch) => {
                held
            }
            _ => None,
        };
        if let Some(rival) = outdated.filter(|_| speaks_as_repository) {
            self.note_rival(rival, context);
        }
        if !self.admit(&member, received.body.as_ref(), context)? {
            return Ok(());
        }
        if wants_repository && !self.is_full() {
            self.refuse(&member, Cause::NotARepository, context);
            return Ok(());
        }
        let Some(held) = self.table.member(from) else {
            return Ok(());
        };
        if !held.is_live() {
            if wants_repository && !held.record.left {
                self.refuse(&member, Cause::Removed, context);
            }
            return Ok(());
        }
        match received.body {
            Some(Body::Hello(_)) => self.welcome(from),
            Some(Body::Request(request)) => {
                for object in received.objects {
                    self.accept_object(from, object, context.now, from, context)?;
                }
                self.serve(from, &request, context)?;
            }
            Some(Body::Report(report)) if speaks_as_repository => {
                self.accept_report(&member, &report, received.bundles, context)?;
            }
            Some(Body::Report(_)) if !received.bundles.is_empty() && member.repository => {
                let cause = format!(
                    "{from} sent others' records, but is not known as a full repository of {}",
                    self.name
                );
                let remedy = "If it is one, define a CLUSSDR to it on another full repository.";
                return Err(Error::new(Reason::NOT_AUTHORIZED, cause).with_remedy(remedy));
            }
            Some(Body::Outdated(_))
                if outdated.is_some() && !speaks_as_repository && self.is_full() =>
            {
                self.drafts.report(from).overrules = outdated;
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes the sender's own record, and says whether its epoch is the one that holds its name.
    fn admit(
        &mut self,
        member: &MemberRecord,
        body: Option<&Body>,
        context: &mut Context,
    ) -> Result<bool, Error> {
        let name = member.name();
        let mut overruled = None;
        if let Some(held) = self.table.member(name).map(|held| &held.record)
            && held.epoch != member.epoch
        {
            let epoch = held.epoch;
            let twin = held.identity.incarnation != member.identity.incarnation;
            // Another incarnation must outbid the one held, which a dead one cannot do.
            let unproven = self.is_full() && twin && member.epoch.succession <= epoch.succession;
            let overrules = match body {
                Some(Body::Report(report)) => report.overrules,
                _ => None,
            };
            // A repository that speaks for itself is alive, whatever another says of it later.
            let prevails = overrules == Some(epoch) || member.epoch > epoch;
            if prevails && !self.is_full() && self.named.contains(name) {
                overruled = Some(epoch);
            } else if held.replaces == Some(member.epoch) && twin {
                let cause = format!(
                    "another queue manager has replaced {name} in cluster {}",
                    self.name
                );
                let remedy = "If this one is the true owner of the name, stop the other and run REFRESH CLUSTER on this one.";
                return Err(Error::new(Reason::NOT_AUTHORIZED, cause).with_remedy(remedy));
            } else if member.epoch < epoch || unproven {
                // Answers to a challenge are never challenged, or the two could go on for ever.
                let is_answer = overrules.is_some()
                    || matches!(body, Some(Body::Outdated(_) | Body::Refusal(_)));
                let matters = self.is_full() || self.named.contains(name);
                if matters && !is_answer && held.replaces != Some(member.epoch) {
                    self.challenge(member, epoch, true, context);
                }
                return Ok(false);
            }
        }
        if self.is_full() {
            self.check_channels(member, context)?;
        }
        let arrived = HeldMember {
            record: member.clone(),
            published: context.now,
            removal: Removal::None,
            vouched: self.is_full(),
            overruled,
            witnesses: Vec::new(),
        };
        self.accept_member(arrived, name, context)?;
        // A greeting is a use, and keeps the way back open.
        if matches!(body, Some(Body::Greeting(_))) {
            self.look_up(&member_subject(name), context.now);
        }
        // Only a repository has answered all that an earlier caller asked.
        if self.is_full()
            || context
                .return_addresses
                .get(&self.name, name)
                .is_some_and(|a| a.preferred)
        {
            context.forget_return_address(&self.name, name);
        }
        Ok(true)
    }

    /// A channel's name says where it leads, so no member may take another's.
    fn check_channels(
        &mut self,
        member: &MemberRecord,
        context: &mut Context,
    ) -> Result<(), Error> {
        let taken = member.channels().find_map(|channel| {
            let claimants = || {
                self.table
                    .claimants(channel.as_str())
                    .map(|held| held.record.name())
            };
            let first = claimants().next()?;
            claimants()
                .all(|name| name != member.name())
                .then(|| (channel, first.to_owned()))
        });
        let Some((channel, owner)) = taken else {
            return Ok(());
        };
        self.drop_client(member.name());
        self.refuse(member, Cause::ChannelTaken, context);
        let cause = format!(
            "{} cannot have channel {channel} in cluster {}, since {owner} has it",
            member.name(),
            self.name
        );
        let remedy = format!(
            "Give the CLUSRCVR another name or, if {owner} is gone, remove it with RESET CLUSTER."
        );
        Err(Error::new(Reason::OBJECT_ALREADY_EXISTS, cause)
            .with_object(channel)
            .with_remedy(remedy))
    }

    fn accept_report(
        &mut self,
        repository: &MemberRecord,
        report: &Report,
        bundles: Vec<Bundle>,
        context: &mut Context,
    ) -> Result<(), Error> {
        let from = repository.name();
        for Bundle {
            member,
            mut objects,
        } in bundles
        {
            let (owner, epoch) = (member.record.name().to_owned(), member.record.epoch);
            objects.retain(|(object, _)| self.wants(&object.subject));
            let wanted = !objects.is_empty() || self.wants(&member_subject(&owner));
            let dead = self
                .table
                .member(&owner)
                .is_some_and(|held| held.overruled == Some(epoch));
            if owner == self.own_name || !wanted || dead {
                continue;
            }
            self.accept_member(member, from, context)?;
            // A dead epoch of a repository must not be its own witness.
            if owner != from {
                self.note_witness(&owner, epoch, repository.epoch);
            }
            let keeps_objects = |held: &HeldMember| held.record.epoch == epoch && has_objects(held);
            if self.table.member(&owner).is_some_and(keeps_objects) {
                for (object, published) in objects {
                    self.accept_object(&owner, object, published, from, context)?;
                }
            }
        }
        // What was said to our old self answers nothing that we asked.
        if report.addressee == Some(self.own().epoch) {
            self.note_answer(from, None, context.now);
            for subject in &report.answered {
                context.changed |= self.set_answered(subject, true);
            }
            if let Some(session) = self
                .standing
                .sessions
                .get_mut(from)
                .filter(|_| report.restart)
            {
                session.repository = None;
            }
        }
        Ok(())
    }

    fn accept_member(
        &mut self,
        mut new: HeldMember,
        source: &str,
        context: &mut Context,
    ) -> Result<(), Error> {
        let name = new.record.name().to_owned();
        let Some(old) = self.table.member(&name) else {
            at_most(self.table.members().len() + 1, MAX_MEMBERS, "members")?;
            self.subscribe(&member_subject(&name), context.now);
            self.hold(new, source, context);
            return Ok(());
        };
        let same_channels = old.record.channels().eq(new.record.channels());
        let vouched = new.vouched || (old.vouched && same_channels);
        if new.record.epoch == old.record.epoch {
            let removal = new.removal.max(old.removal);
            if new.record.version > old.record.version {
                (new.vouched, new.overruled) = (vouched, old.overruled);
                new.witnesses.clone_from(&old.witnesses);
            } else {
                let vouched = old.vouched || (new.vouched && same_channels);
                if (removal, vouched) == (old.removal, old.vouched) {
                    return Ok(());
                }
                new = HeldMember {
                    vouched,
                    ..old.clone()
                };
            }
            new.removal = removal;
        } else if new.record.epoch > old.record.epoch
            || new.overruled.is_some()
            || (source != name && self.gives_way(old, new.record.epoch))
        {
            (new.vouched, new.overruled) = (vouched, new.overruled.or(old.overruled));
            // The one displaced may be the living one, which must then outbid the other.
            if self.is_full() && old.is_live() && new.record.replaces != Some(old.record.epoch) {
                self.challenge(&old.record, new.record.epoch, source != name, context);
            }
            self.drop_client(&name);
            let lost = self.table.remove_objects_of(&name);
            self.unsure.extend(lost);
        } else {
            return Ok(());
        }
        self.hold(new, source, context);
        Ok(())
    }

    pub(super) fn hold(&mut self, held: HeldMember, source: &str, context: &mut Context) {
        let name = held.record.name().to_owned();
        if !held.is_live() {
            self.drop_client(&name);
        }
        if !has_objects(&held) {
            self.table.remove_objects_of(&name);
        }
        self.table.put_member(held);
        self.spread(&name, None, source);
        context.changed = true;
    }

    fn accept_object(
        &mut self,
        owner: &str,
        object: ObjectRecord,
        published: Timestamp,
        source: &str,
        context: &mut Context,
    ) -> Result<(), Error> {
        match self.table.object(owner, &object.subject) {
            Some(held) if held.record.version >= object.version => return Ok(()),
            Some(_) => {}
            // More than an owner keeps, since our tombstones may outlast its own.
            None => at_most(
                self.table.object_count(owner) + 1,
                4 * MAX_ADVERTISED,
                "records for a member",
            )?,
        }
        self.spread(owner, Some(&object.subject), source);
        self.table.put_object(owner, object, published);
        context.changed = true;
        Ok(())
    }

    fn challenge(
        &self,
        member: &MemberRecord,
        held: Epoch,
        may_be_alive: bool,
        context: &mut Context,
    ) {
        let outdated = Outdated {
            yours: Some(member.epoch),
            held: Some(held),
        };
        self.reply(member, Body::Outdated(outdated), may_be_alive, context);
    }

    fn refuse(&self, member: &MemberRecord, cause: Cause, context: &mut Context) {
        self.reply(member, refusal(cause), false, context);
    }

    fn reply(&self, member: &MemberRecord, body: Body, preferred: bool, context: &mut Context) {
        if let Some(channel) = self.channel_to(member) {
            context.note_return_address(&self.name, member, preferred);
            self.send((member.name(), channel), body, context);
        }
    }
}

fn has_objects(held: &HeldMember) -> bool {
    !held.record.left && held.removal != Removal::MemberAndQueues
}
