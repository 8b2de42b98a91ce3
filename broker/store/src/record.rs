//! The keys and values of records.

use ferrymq_commit_stream::{
    Affinity, ChannelControl, Claim, Claimed, ClientKey, Invitation, LinkKey, Operation, Pairing,
    Place, QueueId, Record, RecordKey, UnitKey, User,
};
use ferrymq_proto::{
    Id, Timestamp,
    link::{BatchId, Incarnation, KeyId, Partner, Position, SecretDigest},
    v1,
};
use prost::Message as _;

use crate::{
    failure::Failure,
    key::RECORD_PREFIX,
    stored::{self, record::Kind},
};

/// The byte after the prefix is the kind's field number in `stored::Record`.
pub fn key(key: &RecordKey) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(96);
    bytes.push(RECORD_PREFIX);
    match key {
        RecordKey::Identity => bytes.push(1),
        RecordKey::Object(object_type, name) => {
            bytes.push(2);
            bytes.extend(i32::from(*object_type).to_be_bytes());
            bytes.extend(name.as_bytes());
        }
        RecordKey::ChannelControl(channel) => {
            bytes.push(3);
            bytes.extend(channel.as_str().as_bytes());
        }
        RecordKey::Pairing(partner) => {
            bytes.push(9);
            bytes.extend(partner.as_str().as_bytes());
        }
        RecordKey::Invitation(partner) => {
            bytes.push(10);
            bytes.extend(partner.as_str().as_bytes());
        }
        RecordKey::Repository(key) => {
            bytes.push(11);
            bytes.extend(key);
        }
        RecordKey::Affinity(unit) => {
            bytes.push(12);
            bytes.extend(unit.group.as_bytes());
            bytes.extend(
                unit.sequence
                    .map_or(0, |sequence| u64::from(sequence) + 1)
                    .to_be_bytes(),
            );
            bytes.extend(unit.name.as_bytes());
        }
        RecordKey::Received(link) => push_link(&mut bytes, 4, link),
        RecordKey::Confirmed(link) => push_link(&mut bytes, 5, link),
        RecordKey::Claim(link, first_sequence) => {
            push_link(&mut bytes, 6, link);
            bytes.extend(first_sequence.to_be_bytes());
        }
        RecordKey::ClientOperation(client) => {
            bytes.push(7);
            bytes.extend((client.user.len() as u32).to_be_bytes());
            bytes.extend(client.user.as_bytes());
            bytes.extend(client.name.as_bytes());
        }
        RecordKey::Restored => bytes.push(8),
        RecordKey::ChannelRule(fields) => bytes.extend([13].iter().chain(fields.as_bytes())),
        RecordKey::Authority(fields) => bytes.extend([14].iter().chain(fields.as_bytes())),
        RecordKey::User(name) => bytes.extend([15].iter().chain(name.as_bytes())),
    }
    bytes
}

pub fn encode(record: &Record) -> Vec<u8> {
    let link_position = |link, position: &Position| stored::LinkPosition {
        link: Some(encode_link(link)),
        position: Some(encode_position(*position)),
    };
    let claimed = |claimed: &Claimed| stored::Claimed {
        first: claimed.first.0,
        count: claimed.count,
    };
    let kind = match record {
        Record::Identity(partner) => Kind::Identity(encode_partner(partner)),
        Record::Object { object, queue } => Kind::Definition(stored::Definition {
            object: Some(object.clone()),
            queue: queue.map(|queue| queue.0),
        }),
        Record::ChannelControl { channel, control } => {
            Kind::ChannelControl(stored::ChannelControl {
                channel: channel.as_str().to_owned(),
                stopped: control.stopped,
                requesting: control.requesting,
                restored: control.restored,
                salvaged: control.salvaged,
                bound_to: control.bound_to.as_ref().map(|name| name.as_str().into()),
                reset: control.reset.map(encode_position),
            })
        }
        Record::Pairing { partner, pairing } => Kind::Pairing(stored::Pairing {
            partner: partner.to_string(),
            key: pairing.key.0.into(),
            since_us: pairing.since.as_micros(),
            channels: pairing.channels,
            clusters: pairing.clusters.clone(),
            token: pairing.token.map(|token| token.0.into()),
        }),
        Record::Invitation {
            partner,
            invitation,
        } => Kind::Invitation(stored::Invitation {
            partner: partner.to_string(),
            token: invitation.token.0.into(),
            expires_us: invitation.expires.as_micros(),
            cluster: invitation.cluster.clone(),
        }),
        Record::Repository { key, value } => Kind::Repository(stored::RepositoryEntry {
            key: key.clone(),
            value: value.clone(),
        }),
        Record::Affinity { unit, affinity } => {
            let remote = affinity
                .remote
                .as_ref()
                .map(|(channel, name)| (channel.to_string(), name.to_string()));
            let (channel, queue_manager) = remote.unwrap_or_default();
            Kind::Affinity(stored::Affinity {
                name: unit.name.clone(),
                group: unit.group.to_wire(),
                sequence: unit.sequence,
                channel,
                queue_manager,
                pinned: affinity.pinned,
            })
        }
        Record::Received { link, position } => Kind::Received(link_position(link, position)),
        Record::Confirmed { link, position } => Kind::Confirmed(link_position(link, position)),
        Record::Claim { link, claim } => Kind::Claim(stored::Claim {
            link: Some(encode_link(link)),
            batch: claim.batch.0,
            first_sequence: claim.first_sequence,
            queue: claim.queue.0,
            messages: claim.messages.iter().map(claimed).collect(),
        }),
        Record::ClientOperation { client, operation } => {
            Kind::ClientOperation(stored::ClientOperation {
                user: client.user.clone(),
                name: client.name.clone(),
                number: operation.number,
                instance: operation.instance,
            })
        }
        Record::Restored { at, with_gaps } => Kind::Restored(stored::Restored {
            with_gaps: *with_gaps,
            at_us: at.as_micros(),
        }),
        Record::ChannelRule(rule) => Kind::ChannelRule(rule.clone()),
        Record::Authority(record) => Kind::Authority(record.clone()),
        Record::User(user) => Kind::User(stored::User {
            name: user.name.clone(),
            groups: user.groups.clone(),
            password_hash: user.password_hash.clone(),
        }),
    };
    stored::Record { kind: Some(kind) }.encode_to_vec()
}

/// A record that this version does not know is an error: running without it could lose messages.
pub fn decode(key: &[u8], value: &[u8]) -> Result<Record, Failure> {
    let unknown = || Failure::Newer(format!("record \"{}\" is unknown", key.escape_ascii()));
    let claimed = |claimed: &stored::Claimed| Claimed {
        first: Place(claimed.first),
        count: claimed.count,
    };
    let kind = stored::Record::decode(value)?.kind.ok_or_else(unknown)?;
    Ok(match kind {
        Kind::Identity(partner) => Record::Identity(decode_partner(partner)?),
        Kind::Definition(definition) => {
            let object = definition.object.unwrap_or_default();
            v1::ObjectType::try_from(object.r#type).map_err(|_| unknown())?;
            let queue = definition.queue.map(QueueId);
            Record::Object { object, queue }
        }
        Kind::ChannelControl(stored) => Record::ChannelControl {
            channel: stored.channel.parse()?,
            control: ChannelControl {
                stopped: stored.stopped,
                requesting: stored.requesting,
                restored: stored.restored,
                salvaged: stored.salvaged,
                bound_to: stored.bound_to.map(|name| name.parse()).transpose()?,
                reset: stored.reset.map(decode_position),
            },
        },
        Kind::Pairing(stored) => Record::Pairing {
            partner: stored.partner.parse()?,
            pairing: Pairing {
                key: KeyId(digest(stored.key)?),
                since: ferrymq_proto::Timestamp::from_micros(stored.since_us),
                channels: stored.channels,
                clusters: stored.clusters,
                token: stored.token.map(digest).transpose()?.map(SecretDigest),
            },
        },
        Kind::Invitation(stored) => Record::Invitation {
            partner: stored.partner.parse()?,
            invitation: Invitation {
                token: SecretDigest(digest(stored.token)?),
                expires: ferrymq_proto::Timestamp::from_micros(stored.expires_us),
                cluster: stored.cluster,
            },
        },
        Kind::Repository(stored::RepositoryEntry { key, value }) => {
            Record::Repository { key, value }
        }
        Kind::Affinity(stored) => Record::Affinity {
            unit: UnitKey {
                name: stored.name,
                group: Id::from_slice(&stored.group)?,
                sequence: stored.sequence,
            },
            affinity: Affinity {
                remote: match stored.channel.as_str() {
                    "" => None,
                    channel => Some((channel.parse()?, stored.queue_manager.parse()?)),
                },
                pinned: stored.pinned,
            },
        },
        Kind::Received(stored) => Record::Received {
            link: decode_link(stored.link)?,
            position: decode_position(stored.position.unwrap_or_default()),
        },
        Kind::Confirmed(stored) => Record::Confirmed {
            link: decode_link(stored.link)?,
            position: decode_position(stored.position.unwrap_or_default()),
        },
        Kind::ClientOperation(stored::ClientOperation {
            user,
            name,
            number,
            instance,
        }) => Record::ClientOperation {
            client: ClientKey { user, name },
            operation: Operation { number, instance },
        },
        Kind::Restored(stored) => Record::Restored {
            with_gaps: stored.with_gaps,
            at: Timestamp::from_micros(stored.at_us),
        },
        Kind::ChannelRule(rule) => {
            v1::ChannelRuleType::try_from(rule.r#type).map_err(|_| unknown())?;
            Record::ChannelRule(rule)
        }
        Kind::Authority(record) => Record::Authority(record),
        Kind::User(stored::User {
            name,
            groups,
            password_hash,
        }) => Record::User(User {
            name,
            groups,
            password_hash,
        }),
        Kind::Claim(stored) => Record::Claim {
            link: decode_link(stored.link)?,
            claim: Claim {
                batch: BatchId(stored.batch),
                first_sequence: stored.first_sequence,
                queue: QueueId(stored.queue),
                messages: stored.messages.iter().map(claimed).collect(),
            },
        },
    })
}

fn digest(bytes: Vec<u8>) -> Result<[u8; 32], Failure> {
    bytes
        .try_into()
        .map_err(|_| Failure::Damaged("a digest has the wrong length".into()))
}

fn push_link(bytes: &mut Vec<u8>, kind: u8, link: &LinkKey) {
    bytes.push(kind);
    for name in [link.channel.as_str(), link.partner.name.as_str()] {
        bytes.extend(name.as_bytes());
        bytes.push(0);
    }
    bytes.extend(link.partner.incarnation.0.to_be_bytes());
}

fn encode_link(link: &LinkKey) -> stored::Link {
    stored::Link {
        channel: link.channel.as_str().to_owned(),
        partner: Some(encode_partner(&link.partner)),
    }
}

fn decode_link(link: Option<stored::Link>) -> Result<LinkKey, Failure> {
    let link = link.unwrap_or_default();
    Ok(LinkKey {
        channel: link.channel.parse()?,
        partner: decode_partner(link.partner.unwrap_or_default())?,
    })
}

fn encode_partner(partner: &Partner) -> stored::Partner {
    stored::Partner {
        name: partner.name.as_str().to_owned(),
        incarnation: partner.incarnation.0.to_be_bytes().into(),
    }
}

fn decode_partner(partner: stored::Partner) -> Result<Partner, Failure> {
    let incarnation = partner
        .incarnation
        .try_into()
        .map_err(|_| Failure::Damaged("an incarnation id has the wrong length".into()))?;
    Ok(Partner {
        name: partner.name.parse()?,
        incarnation: Incarnation(u128::from_be_bytes(incarnation)),
    })
}

fn encode_position(position: Position) -> stored::Position {
    stored::Position {
        sequence: position.sequence,
        batch: position.batch.0,
    }
}

fn decode_position(position: stored::Position) -> Position {
    Position {
        sequence: position.sequence,
        batch: BatchId(position.batch),
    }
}
