use std::{ops::BitOr, sync::Arc, time::Duration};

use crate::{
    AccountingToken, Destination, Error, Id, MAX_PROPERTY_BYTES, Property, Reason, Timestamp, v1,
};

/// In characters.
pub const MAX_FORMAT: usize = 8;
pub(crate) const MAX_USER: usize = 256;
pub(crate) const MAX_IDENTITY_DATA: usize = 32;
pub const MAX_APPL_NAME: usize = 28;
pub(crate) const MAX_ORIGIN_DATA: usize = 4;

/// Everything about a message but its body: what the MQI calls MQMD, and the properties.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Descriptor {
    /// Report options, with the MQI's bit values.
    pub report: u32,
    pub msg_type: MessageType,
    /// The lifetime left. `None` never expires.
    pub expiry: Option<Duration>,
    pub feedback: u32,
    /// The body's number encoding, with the MQI's values.
    pub encoding: u32,
    /// The body's character set.
    pub ccsid: i32,
    /// Up to 8 characters, such as `MQSTR` for text. Empty means opaque bytes.
    pub format: String,
    /// 0 (low) to 9. On a put, `None` takes the queue's DEFPRTY.
    pub priority: Option<u32>,
    /// On a put, `None` takes the queue's DEFPSIST.
    pub persistent: Option<bool>,
    /// On a put, [`Id::NONE`] has one generated.
    pub msg_id: Id,
    pub correl_id: Id,
    /// How often a get of this message was backed out.
    pub backout_count: u32,
    pub reply_to: Option<Destination>,
    pub identity: Identity,
    pub origin: Origin,
    pub group_id: Id,
    /// The logical message's number in its group, from 1.
    pub msg_seq_number: u32,
    /// Where this segment starts in its logical message.
    pub offset: u32,
    pub flags: MessageFlags,
    pub original_length: Option<u32>,
    pub properties: Vec<Property>,
    /// Set on a message that could not be delivered.
    pub dead_letter: Option<Box<DeadLetter>>,
    /// Whose rights brought it onto the queue manager; `None` for an administrator's. It is opaque,
    /// and ignored on a put.
    pub authority: Option<Arc<str>>,
}

/// On whose behalf a message was put.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    pub user: String,
    pub accounting_token: AccountingToken,
    pub data: String,
}

/// Which program put a message, and when.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    pub appl_type: i32,
    pub appl_name: String,
    pub time: Timestamp,
    pub data: String,
}

/// Why a message is on a dead-letter queue, and where it was going.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadLetter {
    pub reason: Reason,
    pub destination: Option<Destination>,
    /// Who dead-lettered it, and when.
    pub origin: Origin,
}

/// What a message is for. Applications may use 65536 to 999999999 as they like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MessageType(pub u32);

impl MessageType {
    pub const REQUEST: Self = Self(1);
    pub const REPLY: Self = Self(2);
    pub const REPORT: Self = Self(4);
    pub const DATAGRAM: Self = Self(8);
}

/// A message's part in a group or a segmented message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MessageFlags(pub u32);

impl MessageFlags {
    pub const NONE: Self = Self(0);
    pub const SEGMENTATION_ALLOWED: Self = Self(1);
    pub const SEGMENT: Self = Self(2);
    pub const LAST_SEGMENT: Self = Self(4);
    pub const IN_GROUP: Self = Self(8);
    pub const LAST_IN_GROUP: Self = Self(16);

    /// Whether any of `flags` is set.
    pub const fn intersects(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    /// Whether it is a segment, or in a group.
    pub const fn is_grouped(self) -> bool {
        self.intersects(Self::SEGMENT) || self.intersects(Self::IN_GROUP)
    }

    /// Whether it is a whole message, or the last segment of one.
    pub const fn ends_message(self) -> bool {
        !self.intersects(Self::SEGMENT) || self.intersects(Self::LAST_SEGMENT)
    }

    /// A message outside any group counts as a group of one.
    pub const fn ends_group(self) -> bool {
        self.ends_message()
            && (!self.intersects(Self::IN_GROUP) || self.intersects(Self::LAST_IN_GROUP))
    }
}

impl BitOr for MessageFlags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Origin {
    /// The application type of a program on Linux or UNIX.
    pub const UNIX: i32 = 6;
    /// The application type of a queue manager itself.
    pub const QUEUE_MANAGER: i32 = 7;

    pub fn new(appl_type: i32, appl_name: String, time: Timestamp) -> Self {
        Self {
            appl_type,
            appl_name,
            time,
            data: String::new(),
        }
    }
}

impl DeadLetter {
    pub fn new(reason: Reason, destination: Option<Destination>, origin: Origin) -> Self {
        Self {
            reason,
            destination,
            origin,
        }
    }

    pub(crate) fn to_wire(&self) -> v1::DeadLetter {
        v1::DeadLetter {
            reason: self.reason.code(),
            destination: self.destination.as_ref().map(Destination::to_wire),
            put_appl_type: self.origin.appl_type,
            put_appl_name: self.origin.appl_name.clone(),
            put_time_us: self.origin.time.as_micros(),
        }
    }
}

impl Default for Descriptor {
    fn default() -> Self {
        Self {
            report: 0,
            msg_type: MessageType::DATAGRAM,
            expiry: None,
            feedback: 0,
            encoding: Self::LITTLE_ENDIAN,
            ccsid: Self::UTF_8,
            format: String::new(),
            priority: None,
            persistent: None,
            msg_id: Id::NONE,
            correl_id: Id::NONE,
            backout_count: 0,
            reply_to: None,
            identity: Identity::default(),
            origin: Origin::default(),
            group_id: Id::NONE,
            msg_seq_number: 1,
            offset: 0,
            flags: MessageFlags::NONE,
            original_length: None,
            properties: Vec::new(),
            dead_letter: None,
            authority: None,
        }
    }
}

impl Descriptor {
    /// The default `encoding`.
    pub const LITTLE_ENDIAN: u32 = 546;
    /// The default `ccsid`.
    pub const UTF_8: i32 = 1208;
    /// The `format` of a body that is all text.
    pub const TEXT_FORMAT: &str = "MQSTR";

    pub fn is_persistent(&self) -> bool {
        self.persistent == Some(true)
    }

    /// Checks what bounds its size. The rules of a put are the queue manager's to check.
    #[doc(hidden)]
    pub fn from_wire(wire: v1::Descriptor) -> Result<Self, Error> {
        let properties: Vec<Property> = wire
            .properties
            .into_iter()
            .map(Property::from_wire)
            .collect::<Result<_, _>>()?;
        let property_bytes: usize = properties.iter().map(Property::size).sum();
        if property_bytes > MAX_PROPERTY_BYTES {
            let cause = format!(
                "the properties hold {property_bytes} bytes, and the limit is {MAX_PROPERTY_BYTES}"
            );
            return Err(Error::new(Reason::PROPERTIES_TOO_BIG, cause));
        }
        Ok(Self {
            report: wire.report,
            msg_type: MessageType(or_default(wire.msg_type, MessageType::DATAGRAM.0)),
            expiry: wire.expiry_ms.map(Duration::from_millis),
            feedback: wire.feedback,
            encoding: or_default(wire.encoding, Self::LITTLE_ENDIAN),
            ccsid: or_default(wire.ccsid, Self::UTF_8),
            format: bounded(wire.format, "format", MAX_FORMAT)?,
            priority: wire.priority,
            persistent: wire.persistent,
            msg_id: Id::from_slice(&wire.msg_id)?,
            correl_id: Id::from_slice(&wire.correl_id)?,
            backout_count: wire.backout_count,
            reply_to: optional_destination(wire.reply_to)?,
            identity: Identity {
                user: bounded(wire.user, "user", MAX_USER)?,
                accounting_token: AccountingToken::from_slice(&wire.accounting_token)?,
                data: bounded(
                    wire.appl_identity_data,
                    "appl_identity_data",
                    MAX_IDENTITY_DATA,
                )?,
            },
            origin: Origin {
                appl_type: wire.put_appl_type,
                appl_name: bounded(wire.put_appl_name, "put_appl_name", MAX_APPL_NAME)?,
                time: Timestamp::from_micros(wire.put_time_us),
                data: bounded(wire.appl_origin_data, "appl_origin_data", MAX_ORIGIN_DATA)?,
            },
            group_id: Id::from_slice(&wire.group_id)?,
            msg_seq_number: or_default(wire.msg_seq_number, 1),
            offset: wire.offset,
            flags: MessageFlags(wire.flags),
            original_length: wire.original_length,
            properties,
            authority: (!wire.authority.is_empty()).then(|| wire.authority.into()),
            dead_letter: wire
                .dead_letter
                .map(|wire| dead_letter_from_wire(*wire))
                .transpose()?,
        })
    }

    /// Rounded up, since a message with no time left is never sent or delivered.
    pub(crate) fn expiry_ms(&self) -> Option<u64> {
        let whole_millis = self.expiry?.as_nanos().div_ceil(1_000_000);
        Some(whole_millis.try_into().unwrap_or(u64::MAX))
    }

    #[doc(hidden)]
    pub fn to_wire(&self) -> v1::Descriptor {
        v1::Descriptor {
            report: self.report,
            msg_type: self.msg_type.0,
            expiry_ms: self.expiry_ms(),
            feedback: self.feedback,
            encoding: self.encoding,
            ccsid: self.ccsid,
            format: self.format.clone(),
            priority: self.priority,
            persistent: self.persistent,
            msg_id: self.msg_id.to_wire(),
            correl_id: self.correl_id.to_wire(),
            backout_count: self.backout_count,
            reply_to: self.reply_to.as_ref().map(Destination::to_wire),
            user: self.identity.user.clone(),
            accounting_token: self.identity.accounting_token.to_wire(),
            appl_identity_data: self.identity.data.clone(),
            put_appl_type: self.origin.appl_type,
            put_appl_name: self.origin.appl_name.clone(),
            put_time_us: self.origin.time.as_micros(),
            appl_origin_data: self.origin.data.clone(),
            group_id: self.group_id.to_wire(),
            msg_seq_number: self.msg_seq_number,
            offset: self.offset,
            flags: self.flags.0,
            original_length: self.original_length,
            properties: self.properties.iter().map(Property::to_wire).collect(),
            dead_letter: self
                .dead_letter
                .as_deref()
                .map(|letter| Box::new(letter.to_wire())),
            authority: self.authority.as_deref().unwrap_or_default().to_owned(),
        }
    }
}

fn dead_letter_from_wire(wire: v1::DeadLetter) -> Result<Box<DeadLetter>, Error> {
    let appl_name = bounded(wire.put_appl_name, "put_appl_name", MAX_APPL_NAME)?;
    Ok(Box::new(DeadLetter {
        reason: Reason::from_code(wire.reason),
        destination: optional_destination(wire.destination)?,
        origin: Origin::new(
            wire.put_appl_type,
            appl_name,
            Timestamp::from_micros(wire.put_time_us),
        ),
    }))
}

fn optional_destination(wire: Option<v1::Destination>) -> Result<Option<Destination>, Error> {
    wire.filter(|wire| !wire.queue.is_empty())
        .as_ref()
        .map(Destination::from_wire)
        .transpose()
}

pub(crate) fn or_default<T: Default + PartialEq>(value: T, default: T) -> T {
    if value == T::default() {
        default
    } else {
        value
    }
}

fn bounded(text: String, field: &str, max_chars: usize) -> Result<String, Error> {
    if text.len() > max_chars && text.chars().count() > max_chars {
        let cause = format!("the descriptor's {field} is longer than {max_chars} characters");
        return Err(Error::new(Reason::MD_ERROR, cause).with_remedy("Shorten it."));
    }
    Ok(text)
}
