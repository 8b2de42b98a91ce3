//! The records of one cluster, ours included, and their indexes.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use ferrymq_proto::{
    Timestamp,
    cluster::v1::{Epoch, Removal, Subject, stored_key::Kind},
};

use crate::{
    output::Key,
    records::{MemberRecord, ObjectRecord},
};

#[derive(Default)]
pub struct Table {
    members: BTreeMap<String, HeldMember>,
    /// By owner.
    objects: BTreeMap<String, BTreeMap<Subject, HeldObject>>,
    owners: Index<Subject>,
    /// Of live members.
    channels: Index<String>,
    /// The keys whose values have changed since they were stored.
    pub dirty: BTreeSet<Key>,
}

#[derive(Clone)]
pub struct HeldMember {
    pub record: MemberRecord,
    pub published: Timestamp,
    pub removal: Removal,
    pub vouched: bool,
    pub overruled: Option<Epoch>,
    pub witnesses: Vec<Epoch>,
}

pub struct HeldObject {
    pub record: ObjectRecord,
    pub published: Timestamp,
}

/// Members' names, by something that several may have.
pub struct Index<K>(BTreeMap<K, BTreeSet<String>>);

impl HeldMember {
    pub fn is_live(&self) -> bool {
        !self.record.left && self.removal == Removal::None
    }
}

impl Table {
    pub fn member(&self, name: &str) -> Option<&HeldMember> {
        self.members.get(name)
    }

    pub fn live_member(&self, name: &str) -> Option<&HeldMember> {
        self.member(name).filter(|held| held.is_live())
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = &HeldMember> {
        self.members.values()
    }

    pub fn member_names(&self) -> Vec<String> {
        self.members.keys().cloned().collect()
    }

    pub fn object(&self, owner: &str, subject: &Subject) -> Option<&HeldObject> {
        self.objects.get(owner)?.get(subject)
    }

    pub fn objects_of(&self, owner: &str) -> impl Iterator<Item = &ObjectRecord> {
        let objects = self
            .objects
            .get(owner)
            .into_iter()
            .flat_map(BTreeMap::values);
        objects.map(|held| &held.record)
    }

    pub fn subjects_of(&self, owner: &str) -> Vec<Subject> {
        self.objects_of(owner)
            .map(|object| object.subject.clone())
            .collect()
    }

    pub fn object_count(&self, owner: &str) -> usize {
        self.objects.get(owner).map_or(0, BTreeMap::len)
    }

    /// Those with a record of the subject, tombstones included.
    pub fn owners(&self, subject: &Subject) -> impl Iterator<Item = &String> {
        self.owners.get(subject)
    }

    /// The live members that have a receiver of that name.
    pub fn claimants(&self, channel: &str) -> impl Iterator<Item = &HeldMember> {
        self.channels
            .get(channel)
            .filter_map(|name| self.member(name))
    }

    pub fn put_member(&mut self, held: HeldMember) {
        let name = held.record.name().to_owned();
        self.take_member(&name);
        if held.is_live() {
            for channel in held.record.channels() {
                self.channels.insert(channel.to_string(), &name);
            }
        }
        self.members.insert(name, held);
    }

    pub fn set_witnesses(&mut self, name: &str, witnesses: Vec<Epoch>) {
        if let Some(held) = self.members.get_mut(name) {
            held.witnesses = witnesses;
            self.dirty.insert(Key::new(Kind::Member, name, None));
        }
    }

    pub fn remove_member(&mut self, name: &str) {
        self.take_member(name);
        self.remove_objects_of(name);
    }

    pub fn put_object(&mut self, owner: &str, record: ObjectRecord, published: Timestamp) {
        let subject = record.subject.clone();
        self.dirty
            .insert(Key::new(Kind::Object, owner, Some(&subject)));
        self.owners.insert(subject.clone(), owner);
        let objects = self.objects.entry(owner.to_owned()).or_default();
        objects.insert(subject, HeldObject { record, published });
    }

    pub fn remove_object(&mut self, owner: &str, subject: &Subject) {
        if let Some(objects) = self.objects.get_mut(owner) {
            objects.remove(subject);
        }
        self.owners.remove(subject, owner);
        self.dirty
            .insert(Key::new(Kind::Object, owner, Some(subject)));
    }

    /// Gives their subjects.
    pub fn remove_objects_of(&mut self, owner: &str) -> Vec<Subject> {
        let subjects = self.subjects_of(owner);
        for subject in &subjects {
            self.remove_object(owner, subject);
        }
        self.objects.remove(owner);
        subjects
    }

    pub fn take_dirty(&mut self) -> BTreeSet<Key> {
        mem::take(&mut self.dirty)
    }

    fn take_member(&mut self, name: &str) {
        self.dirty.insert(Key::new(Kind::Member, name, None));
        if let Some(old) = self.members.remove(name) {
            for channel in old.record.channels() {
                self.channels.remove(&channel.to_string(), name);
            }
        }
    }
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Index<K> {
    pub fn get<'a, Q>(&'a self, key: &Q) -> impl Iterator<Item = &'a String> + use<'a, K, Q>
    where
        K: std::borrow::Borrow<Q>,
        Q: Ord + ?Sized,
    {
        self.0.get(key).into_iter().flatten()
    }

    pub fn insert(&mut self, key: K, name: &str) {
        self.0.entry(key).or_default().insert(name.to_owned());
    }

    pub fn remove(&mut self, key: &K, name: &str) {
        if let Some(names) = self.0.get_mut(key)
            && names.remove(name)
            && names.is_empty()
        {
            self.0.remove(key);
        }
    }
}
