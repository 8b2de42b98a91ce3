//! A cluster's state as stored pairs.

use ferrymq_proto::{
    Error, Timestamp,
    cluster::v1::{StoredKey, StoredMember, StoredObject, stored_key::Kind},
};
use prost::Message;

use super::Cluster;
use crate::{
    output::{Context, Key},
    records::{MemberRecord, ObjectRecord, decode, malformed},
    table::HeldMember,
};

impl Cluster {
    pub fn restore(&mut self, key: StoredKey, value: &[u8]) -> Result<(), Error> {
        let kind = key.kind();
        let subject = key.subject.unwrap_or_default();
        match kind {
            Kind::Standing => self.standing = decode(value)?,
            Kind::Member => {
                let stored: StoredMember = decode(value)?;
                self.table.put_member(HeldMember {
                    removal: stored.removal(),
                    record: MemberRecord::parse(stored.record)?,
                    published: Timestamp::from_micros(stored.published),
                    vouched: stored.vouched,
                    overruled: stored.overruled,
                    witnesses: stored.witnesses,
                });
            }
            Kind::Object => {
                let stored: StoredObject = decode(value)?;
                let published = Timestamp::from_micros(stored.published);
                self.table
                    .put_object(&key.member, ObjectRecord::parse(stored.record)?, published);
            }
            Kind::Subscription => _ = self.subscriptions.insert(subject, decode(value)?),
            Kind::Client => _ = self.clients.insert(key.member, decode(value)?),
            Kind::Interest => _ = self.add_interest(&key.member, &subject),
            Kind::Greeted => _ = self.greeted.insert(key.member, decode(value)?),
            Kind::ReturnAddress | Kind::Unspecified => {
                return Err(malformed("a key is of an unknown kind"));
            }
        }
        self.table.dirty.clear();
        Ok(())
    }

    pub fn finish_restoring(&mut self, context: &mut Context) -> Result<(), Error> {
        if self.table.member(&self.own_name).is_none() {
            return Err(malformed("this queue manager's own record is missing"));
        }
        self.stored_standing = self.standing.clone();
        self.unanswered = self.subscriptions.values().filter(|s| !s.answered).count();
        self.possibly_unknown = self.subscriptions.len();
        // Messages that carry the old key will be refused, so all must be said again.
        if self.is_joined() && self.own().identity != context.own {
            self.rejoin(context);
        }
        Ok(())
    }

    pub fn erase(mut self, context: &mut Context) {
        for subject in self.subscriptions.keys().cloned().collect::<Vec<_>>() {
            self.drop_subscription(&subject);
        }
        for name in self.table.member_names() {
            self.forget_member(&name);
        }
        self.touch(Kind::Standing, "", None);
        let keys = self.table.take_dirty().into_iter();
        context
            .output
            .writes
            .extend(keys.map(|key| key.write(&self.name, None)));
        context.changed = true;
    }

    pub(super) fn store(&mut self, context: &mut Context) {
        if self.standing != self.stored_standing {
            self.stored_standing.clone_from(&self.standing);
            self.touch(Kind::Standing, "", None);
        }
        for key in self.table.take_dirty() {
            let value = self.value(&key);
            context.output.writes.push(key.write(&self.name, value));
        }
    }

    fn value(&self, key: &Key) -> Option<Vec<u8>> {
        let (member, subject) = (key.member.as_str(), key.subject.as_ref());
        Some(match key.kind {
            Kind::Standing => self.standing.encode_to_vec(),
            Kind::Member => {
                let held = self.table.member(member)?;
                let stored = StoredMember {
                    record: held.record.bytes.clone(),
                    published: held.published.as_micros(),
                    removal: held.removal.into(),
                    vouched: held.vouched,
                    overruled: held.overruled,
                    witnesses: held.witnesses.clone(),
                };
                stored.encode_to_vec()
            }
            Kind::Object => {
                let held = self.table.object(member, subject?)?;
                let stored = StoredObject {
                    record: held.record.bytes.clone(),
                    published: held.published.as_micros(),
                };
                stored.encode_to_vec()
            }
            Kind::Subscription => self.subscriptions.get(subject?)?.encode_to_vec(),
            Kind::Client => self.clients.get(member)?.encode_to_vec(),
            Kind::Interest => self
                .interests
                .get(member)?
                .get(subject?)
                .map(|_| Vec::new())?,
            Kind::Greeted => self.greeted.get(member)?.encode_to_vec(),
            Kind::ReturnAddress | Kind::Unspecified => return None,
        })
    }
}
