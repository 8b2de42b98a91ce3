//! What the repository asks the queue manager to do.

use bytes::Bytes;
use ferrymq_proto::{
    ChannelName, ClusterName, Timestamp,
    cluster::v1::{Envelope, StoredKey, Subject, envelope::Body, stored_key::Kind},
};
use prost::Message;

use crate::{Identity, return_addresses::ReturnAddresses};

/// The format that this version writes, and the latest that it reads.
pub(crate) const FORMAT: u32 = 1;

/// The writes and messages must be committed together, with the receipt that caused them.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// To be applied in order.
    pub writes: Vec<Write>,
    pub messages: Vec<Outgoing>,
    pub notices: Vec<Notice>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub key: Vec<u8>,
    /// `None` deletes the key, which may be absent. A value may be empty.
    pub value: Option<Vec<u8>>,
}

/// A persistent message for the repository at the other end of a channel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outgoing {
    /// A manual sender, or one that [`Repository::channel`](crate::Repository::channel) knows.
    pub channel: ChannelName,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// The generation rose: retry waiting opens, and read senders' templates again.
    Changed,
    /// Worth logging: another queue manager keeps claiming this one's name in the cluster.
    Namesake(ClusterName),
}

/// What all of a queue manager's clusters share.
pub(crate) struct Context {
    pub own: Identity,
    pub now: Timestamp,
    pub output: Output,
    pub return_addresses: ReturnAddresses,
    /// An answer, key or channel may have changed.
    pub changed: bool,
}

impl Context {
    /// `member` is our own record in the cluster.
    pub fn send(
        &mut self,
        cluster: &ClusterName,
        member: Bytes,
        (to, channel): (&str, &ChannelName),
        body: Body,
    ) {
        let envelope = Envelope {
            format: FORMAT,
            cluster: cluster.to_string(),
            to: to.to_owned(),
            member,
            body: Some(body),
        };
        self.output.messages.push(Outgoing {
            channel: channel.clone(),
            body: envelope.encode_to_vec(),
        });
    }
}

/// Names a stored value within a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub kind: Kind,
    pub member: String,
    pub subject: Option<Subject>,
}

impl Key {
    pub fn new(kind: Kind, member: &str, subject: Option<&Subject>) -> Self {
        Self {
            kind,
            member: member.to_owned(),
            subject: subject.cloned(),
        }
    }

    pub fn write(self, cluster: &ClusterName, value: Option<Vec<u8>>) -> Write {
        let key = StoredKey {
            cluster: cluster.to_string(),
            kind: self.kind.into(),
            member: self.member,
            subject: self.subject,
        };
        Write {
            key: key.encode_to_vec(),
            value,
        }
    }
}
