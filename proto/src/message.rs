use std::sync::Arc;

use bytes::Bytes;

use crate::{AccountingToken, Descriptor, Destination, Error, Id, Property, Reason, v1};

/// A body at least this long keeps the buffer that it was decoded from. A shorter one is copied,
/// or it would pin a whole frame in memory for as long as it waits on a queue.
pub(crate) const SHARED_BODY_BYTES: usize = 1 << 20;

/// A body with its descriptor.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Message {
    pub descriptor: Descriptor,
    pub body: Bytes,
    /// Where it is going, while it is on a transmission queue.
    pub transit: Option<Arc<Transit>>,
}

/// Where a message between queue managers is going.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transit {
    /// Never empty. More than one for a distribution list.
    pub targets: Vec<Target>,
    /// How many channels it has crossed.
    pub hops: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    pub destination: Destination,
    pub overrides: Option<Box<Overrides>>,
    #[doc(hidden)]
    pub rerouting: Option<v1::Rerouting>,
}

/// Descriptor fields that differ for one destination of a distribution list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overrides {
    pub msg_id: Option<Id>,
    pub correl_id: Option<Id>,
    pub group_id: Option<Id>,
    pub feedback: Option<u32>,
    pub accounting_token: Option<AccountingToken>,
}

impl Message {
    /// A persistent message of opaque bytes.
    pub fn new(body: impl Into<Bytes>) -> Self {
        let descriptor = Descriptor {
            persistent: Some(true),
            ..Descriptor::default()
        };
        Self {
            descriptor,
            body: body.into(),
            transit: None,
        }
    }

    /// About how many bytes of memory it takes. Limits on memory count this.
    #[doc(hidden)]
    pub fn footprint(&self) -> usize {
        const SMALL_ALLOCATIONS: usize = 128;
        let property = |property: &Property| size_of::<Property>() + property.size();
        let properties: usize = self.descriptor.properties.iter().map(property).sum();
        let targets = self
            .transit
            .as_ref()
            .map_or(0, |transit| transit.targets.len());
        size_of::<Self>() + SMALL_ALLOCATIONS * (1 + targets) + properties + self.body.len()
    }

    #[doc(hidden)]
    pub fn from_wire(wire: v1::Message) -> Result<Self, Error> {
        Ok(Self {
            descriptor: Descriptor::from_wire(wire.descriptor.unwrap_or_default())?,
            body: own_body(wire.body),
            transit: wire
                .transit
                .map(Transit::from_wire)
                .transpose()?
                .map(Arc::new),
        })
    }

    #[doc(hidden)]
    pub fn to_wire(&self) -> v1::Message {
        v1::Message {
            descriptor: Some(self.descriptor.to_wire()),
            body: self.body.clone(),
            transit: self.transit.as_deref().map(Transit::to_wire),
        }
    }
}

impl Transit {
    /// The most destinations that one message can have.
    pub const MAX_TARGETS: usize = 4096;

    pub fn new(targets: Vec<Target>, hops: u32) -> Self {
        Self { targets, hops }
    }

    pub(crate) fn from_wire(wire: v1::Transit) -> Result<Self, Error> {
        if !(1..=Self::MAX_TARGETS).contains(&wire.targets.len()) {
            let cause = format!(
                "a message in transit has {} destinations",
                wire.targets.len()
            );
            return Err(Error::new(Reason::PROTOCOL_ERROR, cause));
        }
        let targets = wire
            .targets
            .into_iter()
            .map(Target::from_wire)
            .collect::<Result<_, _>>()?;
        Ok(Self {
            targets,
            hops: wire.hops,
        })
    }

    pub(crate) fn to_wire(&self) -> v1::Transit {
        v1::Transit {
            targets: self.targets.iter().map(Target::to_wire).collect(),
            hops: self.hops,
        }
    }
}

impl Target {
    pub fn new(destination: Destination) -> Self {
        Self {
            destination,
            overrides: None,
            rerouting: None,
        }
    }

    /// The group id that this destination gets.
    #[doc(hidden)]
    pub fn group_id(&self, descriptor: &Descriptor) -> Id {
        let own = self
            .overrides
            .as_ref()
            .and_then(|overrides| overrides.group_id);
        own.unwrap_or(descriptor.group_id)
    }

    fn from_wire(wire: v1::Target) -> Result<Self, Error> {
        let overrides = wire
            .overrides
            .as_deref()
            .map(Overrides::from_wire)
            .transpose()?;
        Ok(Self {
            rerouting: wire.rerouting,
            destination: Destination::from_wire(&wire.destination.unwrap_or_default())?,
            overrides: overrides.map(Box::new),
        })
    }

    fn to_wire(&self) -> v1::Target {
        v1::Target {
            destination: Some(self.destination.to_wire()),
            rerouting: self.rerouting,
            overrides: self
                .overrides
                .as_ref()
                .map(|overrides| Box::new(overrides.to_wire())),
        }
    }
}

impl Overrides {
    #[doc(hidden)]
    pub fn from_wire(wire: &v1::Overrides) -> Result<Self, Error> {
        let id = |bytes: &Option<Vec<u8>>| bytes.as_deref().map(Id::from_slice).transpose();
        let token = wire.accounting_token.as_deref();
        Ok(Self {
            msg_id: id(&wire.msg_id)?,
            correl_id: id(&wire.correl_id)?,
            group_id: id(&wire.group_id)?,
            feedback: wire.feedback,
            accounting_token: token.map(AccountingToken::from_slice).transpose()?,
        })
    }

    #[doc(hidden)]
    pub fn to_wire(&self) -> v1::Overrides {
        v1::Overrides {
            msg_id: self.msg_id.as_ref().map(Id::to_wire),
            correl_id: self.correl_id.as_ref().map(Id::to_wire),
            group_id: self.group_id.as_ref().map(Id::to_wire),
            feedback: self.feedback,
            accounting_token: self.accounting_token.as_ref().map(AccountingToken::to_wire),
        }
    }
}

pub(crate) fn own_body(decoded: Bytes) -> Bytes {
    match decoded.len() {
        SHARED_BODY_BYTES.. => decoded,
        _ => Bytes::copy_from_slice(&decoded),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::time::Duration;

    use prost::Message as _;

    use super::*;
    use crate::{DeadLetter, MessageFlags, MessageType, Origin, PropertyValue, Timestamp};

    pub fn message_with_every_field() -> Message {
        let id = |byte| Id::new([byte; 24]);
        let origin = Origin::new(
            6,
            "payroll".into(),
            Timestamp::from_micros(1_700_000_000_000_001),
        );
        let values = [
            PropertyValue::Null,
            true.into(),
            vec![0, 255].into(),
            i8::MIN.into(),
            i16::MIN.into(),
            i32::MIN.into(),
            i64::MIN.into(),
            1.5f32.into(),
            (-2.5f64).into(),
            "größe".into(),
        ];
        let named = |(n, value)| Property {
            name: format!("usr.p{n}"),
            value,
        };
        let descriptor = Descriptor {
            report: 0x100,
            msg_type: MessageType::REQUEST,
            expiry: Some(Duration::from_millis(1500)),
            feedback: 259,
            encoding: 785,
            ccsid: 37,
            format: "MQSTR".into(),
            priority: Some(0),
            persistent: Some(false),
            msg_id: id(1),
            correl_id: id(2),
            backout_count: 3,
            reply_to: Some("REPLIES@A".parse().unwrap()),
            identity: crate::Identity {
                user: "app".into(),
                accounting_token: AccountingToken::new([4; 32]),
                data: "branch 7".into(),
            },
            origin: Origin {
                data: "ATM".into(),
                ..origin.clone()
            },
            group_id: id(5),
            msg_seq_number: 6,
            offset: 96,
            flags: MessageFlags::SEGMENT | MessageFlags::IN_GROUP,
            original_length: Some(0),
            properties: values.into_iter().enumerate().map(named).collect(),
            authority: Some("user:ann".into()),
            dead_letter: Some(Box::new(DeadLetter::new(
                Reason::Q_FULL,
                "Q@B".parse().ok(),
                origin,
            ))),
        };
        let overrides = Overrides {
            msg_id: Some(id(7)),
            correl_id: Some(Id::NONE),
            ..Default::default()
        };
        let target = Target {
            destination: "Q@B".parse().unwrap(),
            overrides: Some(Box::new(overrides)),
            rerouting: Some(v1::Rerouting {
                by_queue_manager: false,
                with_group: true,
            }),
        };
        Message {
            descriptor,
            body: "body".into(),
            transit: Some(Arc::new(Transit::new(vec![target], 2))),
        }
    }

    #[test]
    fn every_field_survives_the_wire() {
        let message = message_with_every_field();
        let encoded = message.to_wire().encode_to_vec();
        let decoded = v1::Message::decode(encoded.as_slice()).unwrap();
        assert_eq!(Message::from_wire(decoded).unwrap(), message);
    }

    #[test]
    fn unset_fields_take_their_defaults() {
        assert_eq!(
            Message::from_wire(v1::Message::default()).unwrap(),
            Message::default()
        );
    }

    #[test]
    fn oversized_and_misnamed_fields_are_refused() {
        let refusal = |descriptor| Descriptor::from_wire(descriptor).unwrap_err().reason();
        let property = |name: &str, bytes: usize| v1::Descriptor {
            properties: vec![
                Property {
                    name: name.into(),
                    value: vec![0; bytes].into(),
                }
                .to_wire(),
            ],
            ..Default::default()
        };
        assert_eq!(
            refusal(v1::Descriptor {
                format: "NINECHARS".into(),
                ..Default::default()
            }),
            Reason::MD_ERROR
        );
        assert_eq!(refusal(property("a..b", 0)), Reason::PROPERTY_NAME_ERROR);
        assert_eq!(refusal(property("", 0)), Reason::PROPERTY_NAME_LENGTH_ERR);
        assert_eq!(
            refusal(property("big", 1 << 20)),
            Reason::PROPERTIES_TOO_BIG
        );
    }
}
