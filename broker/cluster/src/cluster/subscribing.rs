//! A partial repository's subscriptions.

use std::mem;

use ferrymq_proto::{
    Timestamp,
    cluster::v1::{Space, Subject, Subscription, stored_key::Kind},
};

use super::Cluster;
use crate::{limits::*, output::Context};

impl Cluster {
    /// Notes a use of the name, and says whether the repositories have answered for it.
    pub fn look_up(&mut self, subject: &Subject, now: Timestamp) -> bool {
        if self.is_full() {
            return true;
        }
        let Some(subscription) = self.subscriptions.get_mut(subject) else {
            if self.unanswered < MAX_UNANSWERED
                && self.subscriptions.len() < MAX_SUBSCRIPTIONS - MAX_MEMBERS
            {
                self.subscribe(subject, now);
            }
            return false;
        };
        let stored_day = day_of(subscription.used);
        subscription.used = now.as_micros();
        let answered = subscription.answered;
        if stored_day != day_of(subscription.used) {
            self.touch(Kind::Subscription, "", Some(subject));
        }
        answered
    }

    pub fn awaits(&self, subject: &Subject) -> bool {
        self.subscriptions
            .get(subject)
            .is_some_and(|subscription| !subscription.answered)
    }

    pub fn subscription_count(&self) -> usize {
        self.subscriptions.len()
    }

    pub(super) fn wants(&self, subject: &Subject) -> bool {
        self.is_full() || self.subscriptions.contains_key(subject)
    }

    pub(super) fn subscribe(&mut self, subject: &Subject, now: Timestamp) {
        if self.wants(subject) {
            return;
        }
        let subscription = Subscription {
            used: now.as_micros(),
            answered: false,
        };
        self.subscriptions.insert(subject.clone(), subscription);
        self.unanswered += 1;
        self.touch(Kind::Subscription, "", Some(subject));
        self.tell_repositories(subject, true);
    }

    /// Says whether that was news.
    pub(super) fn set_answered(&mut self, subject: &Subject, answered: bool) -> bool {
        let subscription = self.subscriptions.get_mut(subject);
        let Some(subscription) = subscription.filter(|s| s.answered != answered) else {
            return false;
        };
        subscription.answered = answered;
        if answered {
            self.unanswered -= 1;
            self.possibly_unknown += 1;
        } else {
            self.unanswered += 1;
        }
        self.touch(Kind::Subscription, "", Some(subject));
        true
    }

    pub(super) fn review_subscriptions(&mut self, context: &mut Context) {
        for subject in mem::take(&mut self.unsure) {
            if !self.has_instance(&subject) && self.set_answered(&subject, false) {
                self.tell_repositories(&subject, true);
            }
        }
        if self.possibly_unknown <= MAX_UNKNOWN_NAMES {
            return;
        }
        let mut unknown: Vec<_> = (self.subscriptions.iter())
            .filter(|(subject, s)| {
                s.answered && !self.has_instance(subject) && !self.is_needed(subject)
            })
            .map(|(subject, subscription)| (subscription.used, subject.clone()))
            .collect();
        unknown.sort();
        // Leaves room, so that this scan is rare.
        let excess = unknown.len().saturating_sub(MAX_UNKNOWN_NAMES * 3 / 4);
        for (_, subject) in &unknown[..excess] {
            self.unsubscribe(subject);
            context.changed = true;
        }
        self.possibly_unknown = unknown.len() - excess;
    }

    pub(super) fn lapse_unused(&mut self, now: Timestamp) {
        let unused: Vec<_> = (self.subscriptions.iter())
            .filter(|(_, s)| now.since(Timestamp::from_micros(s.used)) >= RENEWAL)
            .map(|(subject, _)| subject.clone())
            .collect();
        // Queues sort first, so their owners are no longer needed when their turn comes.
        for subject in unused {
            if !self.is_needed(&subject) {
                self.unsubscribe(&subject);
            }
        }
    }

    /// The subscriptions stay, so that channels with messages waiting find their members again.
    pub(super) fn forget_what_was_learned(&mut self) {
        for name in self.other_members() {
            if self.believes(&name) {
                self.table.remove_objects_of(&name);
            } else {
                self.forget_member(&name);
            }
        }
        self.doubt_all_answers();
    }

    pub(super) fn doubt_all_answers(&mut self) {
        for subject in self.subscriptions.keys().cloned().collect::<Vec<_>>() {
            self.set_answered(&subject, false);
        }
    }

    pub(super) fn drop_subscription(&mut self, subject: &Subject) {
        if let Some(subscription) = self.subscriptions.remove(subject) {
            self.unanswered -= usize::from(!subscription.answered);
            self.touch(Kind::Subscription, "", Some(subject));
        }
    }

    /// What nobody will keep up to date is forgotten.
    fn unsubscribe(&mut self, subject: &Subject) {
        self.drop_subscription(subject);
        self.tell_repositories(subject, false);
        for owner in self.table.owners(subject).cloned().collect::<Vec<_>>() {
            if owner != self.own_name {
                self.table.remove_object(&owner, subject);
            }
        }
        if subject.space() == Space::QueueManager && subject.name != self.own_name {
            self.forget_member(&subject.name);
        }
    }

    fn tell_repositories(&mut self, subject: &Subject, subscribed: bool) {
        for repository in self.standing.sessions.keys() {
            let draft = self.drafts.requests.entry(repository.clone()).or_default();
            draft.subscriptions.insert(subject.clone(), subscribed);
        }
    }

    fn has_instance(&self, subject: &Subject) -> bool {
        let mut objects = self
            .table
            .owners(subject)
            .filter_map(|owner| self.table.object(owner, subject));
        objects.any(|held| !held.record.withdrawn)
            || (subject.space() == Space::QueueManager
                && self.table.live_member(&subject.name).is_some())
    }

    /// It is a repository, or owns something that we use.
    fn is_needed(&self, subject: &Subject) -> bool {
        subject.space() == Space::QueueManager
            && (self.named.contains(&subject.name)
                || self
                    .table
                    .objects_of(&subject.name)
                    .any(|object| !object.withdrawn))
    }
}

fn day_of(micros: u64) -> u64 {
    micros / DAY.as_micros() as u64
}
