//! A full repository's clients: their subscriptions, and the feeds to other full repositories.

use ferrymq_proto::{
    Error,
    cluster::v1::{
        Client, Removal, Report, Request, Space, Subject, envelope::Body, stored_key::Kind,
    },
};

use super::Cluster;
use crate::{
    limits::MAX_SUBSCRIPTIONS,
    output::Context,
    records::{at_most, member_subject},
};

impl Cluster {
    pub fn force_remove(&mut self, name: &str, removal: Removal, context: &mut Context) {
        if let Some(mut held) = self.table.member(name).cloned() {
            held.removal = held.removal.max(removal);
            self.hold(held, "", context);
        }
    }

    pub(super) fn welcome(&mut self, name: &str) {
        let restart = !self.clients.contains_key(name);
        self.drafts.report(name).restart |= restart;
    }

    pub(super) fn serve(
        &mut self,
        name: &str,
        request: &Request,
        context: &Context,
    ) -> Result<(), Error> {
        let current = self.clients.get(name).map(|client| client.session);
        if current > Some(request.session) {
            return Ok(());
        }
        if request.start {
            self.drop_client(name);
            let client = Client {
                session: request.session,
                started: context.now.as_micros(),
                wants_everything: request.everything,
                fed: false,
            };
            self.clients.insert(name.to_owned(), client);
            self.touch(Kind::Client, name, None);
        } else if current != Some(request.session) {
            self.drafts.report(name).restart = true;
            return Ok(());
        }
        for subject in &request.unsubscribe {
            if self
                .interests
                .get_mut(name)
                .is_some_and(|all| all.remove(subject))
            {
                self.subscribers.remove(subject, name);
                self.touch(Kind::Interest, name, Some(subject));
            }
        }
        for subject in &request.subscribe {
            let count = self.interests.get(name).map_or(0, |all| all.len());
            at_most(count + 1, MAX_SUBSCRIPTIONS, "subscriptions for a member")?;
            if self.add_interest(name, subject) {
                self.touch(Kind::Interest, name, Some(subject));
            }
            let draft = self.drafts.report(name);
            draft.answered.insert(subject.clone());
            for owner in self.table.owners(subject) {
                draft.add(owner, Some(subject));
            }
            if subject.space() == Space::QueueManager {
                draft.add(&subject.name, None);
            }
        }
        Ok(())
    }

    /// Says whether it is new.
    pub(super) fn add_interest(&mut self, name: &str, subject: &Subject) -> bool {
        self.subscribers.insert(subject.clone(), name);
        self.interests
            .entry(name.to_owned())
            .or_default()
            .insert(subject.clone())
    }

    /// Passes on a changed record, an object's or else the member's own, but not back to `source`.
    pub(super) fn spread(&mut self, owner: &str, object: Option<&Subject>, source: &str) {
        if !self.is_full() {
            return;
        }
        let subject = object.cloned().unwrap_or_else(|| member_subject(owner));
        // Our own records reach other repositories as any member's do.
        let feeds = (self.standing.repositories.iter()).filter(|name| {
            owner != self.own_name && self.clients.get(*name).is_some_and(|c| c.fed)
        });
        for client in self.subscribers.get(&subject).chain(feeds) {
            if client != source && client != owner {
                self.drafts.report(client).add(owner, object);
            }
        }
    }

    /// Catches up each repository that has asked for everything, once we believe it to be one.
    pub(super) fn review_feeds(&mut self) {
        for name in self.standing.repositories.clone() {
            if !self
                .clients
                .get(&name)
                .is_some_and(|client| client.wants_everything && !client.fed)
            {
                continue;
            }
            self.set_fed(&name, true);
            for owner in self.other_members() {
                let subjects = self.table.subjects_of(&owner).into_iter().collect();
                self.drafts.report(&name).records.insert(owner, subjects);
            }
        }
    }

    pub(super) fn set_fed(&mut self, name: &str, fed: bool) {
        if let Some(client) = self.clients.get_mut(name) {
            client.fed = fed;
            self.touch(Kind::Client, name, None);
        }
    }

    /// Shows our new epoch or role to those that use us as a repository, or have tried to.
    pub(super) fn alert_clients(&mut self, context: &mut Context) {
        for name in self.clients.keys() {
            self.drafts.report(name);
        }
        if !self.is_full() {
            return;
        }
        let callers: Vec<_> = (context.return_addresses.iter())
            .filter(|(cluster, _)| **cluster == self.name)
            .map(|(_, address)| address.record.clone())
            .collect();
        for caller in callers {
            if let Some(channel) = self.channel_to(&caller) {
                self.send(
                    (caller.name(), channel),
                    Body::Report(Report::default()),
                    context,
                );
            }
        }
    }

    pub(super) fn drop_clients(&mut self) {
        for name in self.clients.keys().cloned().collect::<Vec<_>>() {
            self.drop_client(&name);
        }
    }

    pub(super) fn drop_client(&mut self, name: &str) {
        if self.clients.remove(name).is_some() {
            self.touch(Kind::Client, name, None);
        }
        for subject in self.interests.remove(name).unwrap_or_default() {
            self.subscribers.remove(&subject, name);
            self.touch(Kind::Interest, name, Some(&subject));
        }
    }
}
