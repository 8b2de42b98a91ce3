//! Records, checked once where they enter and kept with the bytes that their owner wrote.

use std::sync::Arc;

use bytes::Bytes;
use ferrymq_proto::{
    ChannelName, Error, QueueManagerName, QueueName, Reason,
    cluster::v1::{self as wire, Epoch, Space, Subject, advert},
    link::{Incarnation, KeyId},
};
use prost::Message;

use crate::{Attributes, Bind, Identity, ObjectKind, Receiver, limits::*};

#[derive(Clone, Debug)]
pub struct MemberRecord {
    pub bytes: Bytes,
    pub identity: Identity,
    pub epoch: Epoch,
    pub version: u64,
    pub replaces: Option<Epoch>,
    pub left: bool,
    pub suspended: bool,
    pub repository: bool,
    pub peers: Vec<String>,
    pub receivers: Vec<Arc<Receiver>>,
}

#[derive(Clone, Debug)]
pub struct ObjectRecord {
    pub bytes: Bytes,
    pub subject: Subject,
    pub version: u64,
    pub withdrawn: bool,
    /// `None` if it is withdrawn, or of a kind that only a later version can use.
    pub attributes: Option<Attributes>,
}

impl MemberRecord {
    pub fn parse(bytes: Bytes) -> Result<Self, Error> {
        at_most(
            bytes.len(),
            MAX_MEMBER_RECORD_BYTES,
            "bytes in a member's record",
        )?;
        let record: wire::MemberRecord = decode(&bytes)?;
        at_most(record.receivers.len(), MAX_RECEIVERS, "receivers")?;
        at_most(record.peers.len(), MAX_MANUAL_SENDERS, "peers")?;
        for peer in &record.peers {
            peer.parse::<QueueManagerName>()?;
        }
        let epoch = record
            .epoch
            .ok_or_else(|| malformed("a record has no epoch"))?;
        let key = record.key[..].try_into();
        let receivers = record.receivers.into_iter().map(receiver_from_wire);
        Ok(Self {
            bytes,
            identity: Identity {
                name: record.name.parse()?,
                incarnation: incarnation_of(epoch),
                key: KeyId(key.map_err(|_| malformed("a key is not 32 bytes"))?),
            },
            epoch,
            version: record.version,
            replaces: record.replaces,
            left: record.left,
            suspended: record.suspended,
            repository: record.repository,
            peers: record.peers,
            receivers: receivers.collect::<Result<_, _>>()?,
        })
    }

    /// Writes `bytes` anew, after a change to our own record.
    pub fn seal(&mut self) {
        let record = wire::MemberRecord {
            name: self.name().to_owned(),
            epoch: Some(self.epoch),
            version: self.version,
            key: Bytes::copy_from_slice(&self.identity.key.0),
            replaces: self.replaces,
            left: self.left,
            suspended: self.suspended,
            repository: self.repository,
            peers: self.peers.clone(),
            receivers: self.receivers.iter().map(|r| receiver_to_wire(r)).collect(),
        };
        self.bytes = record.encode_to_vec().into();
    }

    pub fn name(&self) -> &str {
        self.identity.name.as_str()
    }

    pub fn channels(&self) -> impl Iterator<Item = &ChannelName> {
        self.receivers.iter().map(|receiver| &receiver.channel)
    }

    pub fn receiver(&self, channel: &str) -> Option<&Arc<Receiver>> {
        self.receivers
            .iter()
            .find(|r| r.channel.as_str() == channel)
    }
}

impl ObjectRecord {
    pub fn new(subject: Subject, version: u64, attributes: Option<Attributes>) -> Self {
        let record = wire::ObjectRecord {
            subject: Some(subject.clone()),
            version,
            advert: attributes.as_ref().map(advert_to_wire),
        };
        Self {
            bytes: record.encode_to_vec().into(),
            subject,
            version,
            withdrawn: attributes.is_none(),
            attributes,
        }
    }

    pub fn parse(bytes: Bytes) -> Result<Self, Error> {
        at_most(
            bytes.len(),
            MAX_OBJECT_RECORD_BYTES,
            "bytes in an object's record",
        )?;
        let record: wire::ObjectRecord = decode(&bytes)?;
        let subject = record.subject.unwrap_or_default();
        check_subject(&subject)?;
        let withdrawn = record.advert.is_none();
        let attributes = record.advert.and_then(advert_from_wire);
        Ok(Self {
            bytes,
            version: record.version,
            withdrawn,
            attributes: attributes.filter(|found| space_of(found.kind) == subject.space()),
            subject,
        })
    }
}

pub fn subject(space: Space, name: &str) -> Subject {
    Subject {
        space: space.into(),
        name: name.to_owned(),
    }
}

pub fn member_subject(name: &str) -> Subject {
    subject(Space::QueueManager, name)
}

pub fn check_subject(subject: &Subject) -> Result<(), Error> {
    subject.name.parse::<QueueName>().map(drop)
}

pub fn space_of(kind: ObjectKind) -> Space {
    match kind {
        ObjectKind::Local | ObjectKind::Alias | ObjectKind::Remote => Space::Queue,
        ObjectKind::QueueManagerAlias | ObjectKind::QueueManager => Space::QueueManager,
    }
}

pub fn incarnation_of(epoch: Epoch) -> Incarnation {
    Incarnation(u128::from(epoch.incarnation_high) << 64 | u128::from(epoch.incarnation_low))
}

/// Copies what it keeps, so that a small record never pins a large message in memory.
pub fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M, Error> {
    M::decode(bytes).map_err(|fault| malformed(&fault.to_string()))
}

pub fn malformed(fault: &str) -> Error {
    let cause = format!("cluster data is malformed: {fault}");
    Error::new(Reason::PROTOCOL_ERROR, cause)
}

pub fn at_most(count: usize, limit: usize, what: &str) -> Result<(), Error> {
    if count <= limit {
        return Ok(());
    }
    let cause = format!("a cluster allows {limit} {what}, not {count}");
    Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy("Keep within that limit."))
}

pub fn receiver_to_wire(receiver: &Receiver) -> wire::Receiver {
    wire::Receiver {
        channel: receiver.channel.to_string(),
        connection_name: receiver.connection_name.clone(),
        rank: receiver.rank.into(),
        priority: receiver.priority.into(),
        weight: receiver.weight.into(),
        network_priority: receiver.network_priority.into(),
        template: receiver.template.encode_to_vec().into(),
    }
}

fn receiver_from_wire(receiver: wire::Receiver) -> Result<Arc<Receiver>, Error> {
    Ok(Arc::new(Receiver {
        channel: receiver.channel.parse()?,
        connection_name: printable(&receiver.connection_name),
        rank: digit(receiver.rank),
        priority: digit(receiver.priority),
        weight: receiver.weight.clamp(1, 99) as u8,
        network_priority: digit(receiver.network_priority),
        template: decode(&receiver.template)?,
    }))
}

fn advert_to_wire(attributes: &Attributes) -> wire::Advert {
    let kind = match attributes.kind {
        ObjectKind::Local => advert::Kind::Local,
        ObjectKind::Alias => advert::Kind::Alias,
        ObjectKind::Remote => advert::Kind::Remote,
        ObjectKind::QueueManagerAlias | ObjectKind::QueueManager => advert::Kind::QueueManagerAlias,
    };
    let bind = match attributes.default_bind {
        Bind::Open => advert::Bind::Open,
        Bind::NotFixed => advert::Bind::NotFixed,
        Bind::Group => advert::Bind::Group,
    };
    wire::Advert {
        kind: kind.into(),
        put_enabled: attributes.put_enabled,
        default_bind: bind.into(),
        default_persistent: attributes.default_persistent,
        default_priority: attributes.default_priority.into(),
        rank: attributes.rank.into(),
        priority: attributes.priority.into(),
        description: attributes.description.clone(),
    }
}

fn advert_from_wire(advert: wire::Advert) -> Option<Attributes> {
    Some(Attributes {
        kind: match advert.kind() {
            advert::Kind::Unspecified => return None,
            advert::Kind::Local => ObjectKind::Local,
            advert::Kind::Alias => ObjectKind::Alias,
            advert::Kind::Remote => ObjectKind::Remote,
            advert::Kind::QueueManagerAlias => ObjectKind::QueueManagerAlias,
        },
        put_enabled: advert.put_enabled,
        default_bind: match advert.default_bind() {
            advert::Bind::Open => Bind::Open,
            advert::Bind::NotFixed => Bind::NotFixed,
            advert::Bind::Group => Bind::Group,
        },
        default_persistent: advert.default_persistent,
        default_priority: digit(advert.default_priority),
        rank: digit(advert.rank),
        priority: digit(advert.priority),
        description: printable(&advert.description),
    })
}

fn digit(value: u32) -> u8 {
    value.min(9) as u8
}

/// Another member's words are shown on terminals.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
