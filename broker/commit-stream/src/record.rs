//! What lasts besides messages. Records are few and small, and all are read at a start.

use ferrymq_proto::{
    ChannelName, Id, QueueManagerName, Timestamp,
    link::{BatchId, KeyId, Partner, Position, SecretDigest},
    v1,
};

use crate::{Place, QueueId};

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// The queue manager's own name and incarnation.
    Identity(Partner),
    /// A definition. A local queue also has the id that its messages are kept under.
    Object {
        object: v1::Object,
        queue: Option<QueueId>,
    },
    ChannelControl {
        channel: ChannelName,
        control: ChannelControl,
    },
    /// The last position that a receiver committed.
    Received {
        link: LinkKey,
        position: Position,
    },
    /// The last position that a sender knows its partner to hold.
    Confirmed {
        link: LinkKey,
        position: Position,
    },
    /// A batch that a sender may have sent.
    Claim {
        link: LinkKey,
        claim: Claim,
    },
    Pairing {
        partner: QueueManagerName,
        pairing: Pairing,
    },
    /// A part of the cluster repository, in its own encoding.
    Repository {
        key: Vec<u8>,
        value: Vec<u8>,
    },
    Affinity {
        unit: UnitKey,
        affinity: Affinity,
    },
    Invitation {
        partner: QueueManagerName,
        invitation: Invitation,
    },
    /// A named client's last operation that took effect.
    ClientOperation {
        client: ClientKey,
        operation: Operation,
    },
    /// When it was last restored from a backup, or salvaged.
    Restored {
        at: Timestamp,
        /// Some writes were lost, though later ones remain.
        with_gaps: bool,
    },
    ChannelRule(v1::ChannelRule),
    Authority(v1::AuthorityRecord),
    User(User),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RecordKey {
    Identity,
    Object(v1::ObjectType, String),
    ChannelControl(ChannelName),
    Received(LinkKey),
    Confirmed(LinkKey),
    /// By the claim's first sequence number.
    Claim(LinkKey, u64),
    Pairing(QueueManagerName),
    Repository(Vec<u8>),
    Affinity(UnitKey),
    Invitation(QueueManagerName),
    ClientOperation(ClientKey),
    Restored,
    /// These two hold the fields that tell one from another, with a NUL after each.
    ChannelRule(String),
    Authority(String),
    User(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
    /// A PHC string. Empty if it has no password.
    pub password_hash: String,
}

/// A channel with one incarnation of one partner. Its records outlive the channel's definition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkKey {
    pub channel: ChannelName,
    pub partner: Partner,
}

/// The name that a client gave itself, within its authenticated user.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientKey {
    pub user: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operation {
    pub number: u64,
    /// Tells one run of the client from another.
    pub instance: u64,
}

/// What operators and first contact have decided about a channel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChannelControl {
    pub stopped: bool,
    /// A requester that keeps its channel connected.
    pub requesting: bool,
    /// A cluster sender whose queue came from a backup. Its messages go to no other member.
    pub restored: bool,
    /// A sender whose queue may hold messages that it has sent before, whatever its position says.
    pub salvaged: bool,
    /// The only partner that this sender may serve.
    pub bound_to: Option<QueueManagerName>,
    /// The position that both ends adopt at the next start.
    pub reset: Option<Position>,
}

/// A group or a segmented message on its way to a cluster queue.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnitKey {
    /// What its pieces are addressed to.
    pub name: String,
    pub group: Id,
    /// `None` for a whole group.
    pub sequence: Option<u32>,
}

/// Where all of a unit goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Affinity {
    /// The channel, and the queue manager name that is addressed. `None` for the local instance.
    pub remote: Option<(ChannelName, QueueManagerName)>,
    /// A piece may have left, so the rest can go nowhere else.
    pub pinned: bool,
}

/// A partner that is trusted by its key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pairing {
    pub key: KeyId,
    pub since: Timestamp,
    /// The pairing made channels to and from it.
    pub channels: bool,
    /// Those that it may use cluster channels in.
    pub clusters: Vec<String>,
    /// Its token, until it shows that it heard the outcome. Meanwhile it may join with it again.
    pub token: Option<SecretDigest>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invitation {
    pub token: SecretDigest,
    pub expires: Timestamp,
    /// `None` for a pairing with channels of its own.
    pub cluster: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub batch: BatchId,
    pub first_sequence: u64,
    pub queue: QueueId,
    /// In the order of their sequence numbers. After a restart, non-persistent ones are absent.
    pub messages: Vec<Claimed>,
}

/// `count` messages at consecutive places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claimed {
    pub first: Place,
    pub count: u32,
}

impl Record {
    pub fn key(&self) -> RecordKey {
        match self {
            Self::Identity(_) => RecordKey::Identity,
            Self::Object { object, .. } => RecordKey::Object(object.r#type(), object.name.clone()),
            Self::ChannelControl { channel, .. } => RecordKey::ChannelControl(channel.clone()),
            Self::Received { link, .. } => RecordKey::Received(link.clone()),
            Self::Confirmed { link, .. } => RecordKey::Confirmed(link.clone()),
            Self::Claim { link, claim } => RecordKey::Claim(link.clone(), claim.first_sequence),
            Self::Repository { key, .. } => RecordKey::Repository(key.clone()),
            Self::Affinity { unit, .. } => RecordKey::Affinity(unit.clone()),
            Self::Pairing { partner, .. } => RecordKey::Pairing(partner.clone()),
            Self::Invitation { partner, .. } => RecordKey::Invitation(partner.clone()),
            Self::ClientOperation { client, .. } => RecordKey::ClientOperation(client.clone()),
            Self::Restored { .. } => RecordKey::Restored,
            Self::ChannelRule(rule) => RecordKey::ChannelRule(format!(
                "{}\0{}\0{}\0{}\0{}\0",
                rule.profile, rule.r#type, rule.subject, rule.issuer, rule.address
            )),
            Self::Authority(record) => RecordKey::Authority(format!(
                "{}\0{}\0{}\0{}\0",
                record.profile,
                record.r#type,
                u8::from(record.group),
                record.entity
            )),
            Self::User(user) => RecordKey::User(user.name.clone()),
        }
    }
}

impl Claim {
    pub fn push(&mut self, place: Place) {
        match self.messages.last_mut() {
            Some(last) if last.first.0 + u64::from(last.count) == place.0 => last.count += 1,
            _ => self.messages.push(Claimed {
                first: place,
                count: 1,
            }),
        }
    }

    pub fn count(&self) -> u64 {
        self.messages.iter().map(|run| u64::from(run.count)).sum()
    }

    pub fn places(&self) -> impl Iterator<Item = Place> + '_ {
        self.messages
            .iter()
            .flat_map(|run| (run.first.0..).take(run.count as usize).map(Place))
    }
}
