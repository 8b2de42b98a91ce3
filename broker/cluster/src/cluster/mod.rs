//! A queue manager's part in one cluster. Clusters share no records.

mod believing;
mod publishing;
mod received;
mod receiving;
mod sending;
mod serving;
mod storing;
mod subscribing;

use std::collections::{BTreeMap, BTreeSet};

use ferrymq_proto::{
    ClusterName, Timestamp,
    cluster::v1::{Client, Greeted, Standing, Subject, Subscription, stored_key::Kind},
};

use self::sending::Drafts;
pub use self::{publishing::Desired, received::Received};
use crate::{
    limits::*,
    output::{Context, Key},
    records::MemberRecord,
    table::{Index, Table},
};

pub struct Cluster {
    pub name: ClusterName,
    own_name: String,
    pub table: Table,
    pub standing: Standing,
    stored_standing: Standing,
    /// Those that would be believed if they said that they were full repositories.
    named: BTreeSet<String>,
    /// Ours, as a partial repository. There is one to each member that we hold.
    subscriptions: BTreeMap<Subject, Subscription>,
    unanswered: usize,
    /// At least as many as there are subscriptions to unknown names.
    possibly_unknown: usize,
    /// Subjects that lost an instance to a new epoch, which may yet bring it back.
    unsure: BTreeSet<Subject>,
    /// Others' sessions with us, as a full repository.
    clients: BTreeMap<String, Client>,
    interests: BTreeMap<String, BTreeSet<Subject>>,
    subscribers: Index<Subject>,
    greeted: BTreeMap<String, Greeted>,
    drafts: Drafts,
}

impl Cluster {
    /// It is not usable until it has been configured or restored.
    pub fn new(name: ClusterName, context: &Context) -> Self {
        Self {
            name,
            own_name: context.own.name.to_string(),
            table: Table::default(),
            standing: Standing::default(),
            stored_standing: Standing::default(),
            named: BTreeSet::new(),
            subscriptions: BTreeMap::new(),
            unanswered: 0,
            possibly_unknown: 0,
            unsure: BTreeSet::new(),
            clients: BTreeMap::new(),
            interests: BTreeMap::new(),
            subscribers: Index::default(),
            greeted: BTreeMap::new(),
            drafts: Drafts::default(),
        }
    }

    pub fn own(&self) -> &MemberRecord {
        let own = self.table.member(&self.own_name);
        &own.expect("a cluster holds our own record").record
    }

    /// A cluster that we have left is kept for a while, to deliver the farewell.
    pub fn is_joined(&self) -> bool {
        !self.own().left
    }

    pub fn is_full(&self) -> bool {
        self.own().repository
    }

    /// Ends each call: acts on what changed, then sends and stores.
    pub fn settle(&mut self, context: &mut Context) {
        if self.is_joined() {
            self.outbid_rival(context);
            self.review_repositories(context);
            self.review_sessions();
            self.review_subscriptions(context);
            self.review_feeds();
        }
        self.send_drafts(context);
        if self.is_joined() {
            self.say_hello(context);
        }
        self.store(context);
    }

    pub fn deadline(&self) -> Timestamp {
        let senders = self.standing.manual_senders.values();
        let hellos = senders.map(|sender| sender.hello_at);
        let bid = self.standing.rival.map(|_| self.next_bid_at().as_micros());
        let others = hellos.chain(bid).filter(|_| self.is_joined());
        Timestamp::from_micros(others.fold(self.standing.renew_at, u64::min))
    }

    pub fn is_due_for_renewal(&self, now: Timestamp) -> bool {
        self.standing.renew_at <= now.as_micros()
    }

    /// Drops what has outlived its time.
    pub fn sweep(&mut self, now: Timestamp) {
        let expired = |published| now.since(published) >= LIFETIME + GRACE;
        for name in self.table.member_names() {
            let own = name == self.own_name;
            if !own
                && self
                    .table
                    .member(&name)
                    .is_some_and(|held| expired(held.published))
            {
                self.forget_member(&name);
            }
            for subject in self.table.subjects_of(&name) {
                let held = self.table.object(&name, &subject);
                if held
                    .is_some_and(|held| expired(held.published) && (!own || held.record.withdrawn))
                {
                    self.table.remove_object(&name, &subject);
                }
            }
        }
        for (name, client) in self.clients.clone() {
            if now.since(Timestamp::from_micros(client.started)) >= LIFETIME {
                self.drop_client(&name);
            }
        }
        self.possibly_unknown = self.subscriptions.len();
    }

    fn forget_member(&mut self, name: &str) {
        self.table.remove_member(name);
        self.drop_client(name);
        if self.greeted.remove(name).is_some() {
            self.touch(Kind::Greeted, name, None);
        }
    }

    fn other_members(&self) -> Vec<String> {
        let mut names = self.table.member_names();
        names.retain(|name| *name != self.own_name);
        names
    }

    fn next_number(&mut self) -> u64 {
        self.standing.counter += 1;
        self.standing.counter
    }

    fn touch(&mut self, kind: Kind, member: &str, subject: Option<&Subject>) {
        self.table.dirty.insert(Key::new(kind, member, subject));
    }
}
