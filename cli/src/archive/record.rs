//! One message of an export, with nothing of its descriptor lost.

use base64::{Engine, engine::general_purpose::STANDARD};
use ferrymq_proto::{
    Destination, Error, Message, Reason,
    v1::{self, property::Value},
};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Record {
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    destination: Option<String>,
    msg_id: String,
    correl_id: String,
    group_id: String,
    seq: u32,
    offset: u32,
    flags: u32,
    original_length: Option<u32>,
    priority: Option<u32>,
    persistent: Option<bool>,
    expiry_ms: Option<u64>,
    msg_type: u32,
    report: u32,
    feedback: u32,
    format: String,
    ccsid: i32,
    encoding: u32,
    reply_to: Option<String>,
    user: String,
    accounting_token: String,
    appl_identity_data: String,
    put_appl_type: i32,
    put_appl_name: String,
    put_time_us: u64,
    appl_origin_data: String,
    authority: String,
    /// An import cannot set it.
    backout_count: u32,
    properties: Vec<Property>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dead_letter: Option<DeadLetter>,
}

#[derive(Serialize, Deserialize)]
struct Property {
    name: String,
    #[serde(flatten)]
    value: Typed,
}

/// Bytes are in hex. Floats are text, since JSON has no NaN or infinity.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "lowercase")]
enum Typed {
    Null,
    Bool(bool),
    Bytes(String),
    Int8(i32),
    Int16(i32),
    Int32(i32),
    Int64(i64),
    Float32(String),
    Float64(String),
    String(String),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct DeadLetter {
    reason: u32,
    destination: Option<String>,
    put_appl_type: i32,
    put_appl_name: String,
    put_time_us: u64,
}

impl Record {
    /// One for each destination, if it is on a transmission queue.
    pub fn each_of(message: &Message) -> impl Iterator<Item = Self> {
        let targets = message
            .to_wire()
            .transit
            .map_or(vec![v1::Target::default()], |transit| transit.targets);
        targets.into_iter().map(|target| Self::new(message, target))
    }

    pub fn into_message(self) -> Result<(Message, Option<Destination>), Error> {
        let body = match (self.body, self.body_base64) {
            (Some(text), None) => text.into_bytes(),
            (None, Some(encoded)) => STANDARD
                .decode(encoded)
                .map_err(|fault| unreadable("body_base64", fault))?,
            _ => {
                return Err(Error::new(
                    Reason::MD_ERROR,
                    "a message needs either body or body_base64",
                ));
            }
        };
        let bytes = |name, text: String| hex::decode(text).map_err(|fault| unreadable(name, fault));
        let place = |text: Option<String>| text.map(|text| text.parse::<Destination>()).transpose();
        let dead_letter = self.dead_letter.map(|it| {
            let DeadLetter {
                reason,
                destination,
                put_appl_type,
                put_appl_name,
                put_time_us,
            } = it;
            let destination = place(destination)?.as_ref().map(Destination::to_wire);
            Ok::<_, Error>(
                v1::DeadLetter {
                    reason,
                    destination,
                    put_appl_type,
                    put_appl_name,
                    put_time_us,
                }
                .into(),
            )
        });
        let descriptor = v1::Descriptor {
            msg_id: bytes("msg_id", self.msg_id)?,
            correl_id: bytes("correl_id", self.correl_id)?,
            group_id: bytes("group_id", self.group_id)?,
            msg_seq_number: self.seq,
            offset: self.offset,
            flags: self.flags,
            original_length: self.original_length,
            priority: self.priority,
            persistent: self.persistent,
            // One that was exported in its last millisecond must not be refused.
            expiry_ms: self.expiry_ms.map(|left| left.max(1)),
            msg_type: self.msg_type,
            report: self.report,
            feedback: self.feedback,
            format: self.format,
            ccsid: self.ccsid,
            encoding: self.encoding,
            reply_to: place(self.reply_to)?.as_ref().map(Destination::to_wire),
            user: self.user,
            accounting_token: bytes("accounting_token", self.accounting_token)?,
            appl_identity_data: self.appl_identity_data,
            put_appl_type: self.put_appl_type,
            put_appl_name: self.put_appl_name,
            put_time_us: self.put_time_us,
            appl_origin_data: self.appl_origin_data,
            authority: self.authority,
            backout_count: 0,
            properties: self
                .properties
                .into_iter()
                .map(Property::into_wire)
                .collect::<Result<_, _>>()?,
            dead_letter: dead_letter.transpose()?,
        };
        let message = Message::from_wire(v1::Message {
            descriptor: Some(descriptor),
            body: body.into(),
            transit: None,
        })?;
        Ok((message, place(self.destination)?))
    }

    fn new(message: &Message, target: v1::Target) -> Self {
        let (it, own) = (
            message.descriptor.to_wire(),
            target.overrides.unwrap_or_default(),
        );
        let text = str::from_utf8(&message.body).ok();
        let place =
            |wire: &v1::Destination| Destination::from_wire(wire).ok().map(|it| it.to_string());
        Self {
            body: text.map(str::to_owned),
            body_base64: text.is_none().then(|| STANDARD.encode(&message.body)),
            destination: target.destination.as_ref().and_then(place),
            msg_id: hex::encode(own.msg_id.unwrap_or(it.msg_id)),
            correl_id: hex::encode(own.correl_id.unwrap_or(it.correl_id)),
            group_id: hex::encode(own.group_id.unwrap_or(it.group_id)),
            seq: it.msg_seq_number,
            offset: it.offset,
            flags: it.flags,
            original_length: it.original_length,
            priority: it.priority,
            persistent: it.persistent,
            expiry_ms: it.expiry_ms,
            msg_type: it.msg_type,
            report: it.report,
            feedback: own.feedback.unwrap_or(it.feedback),
            format: it.format,
            ccsid: it.ccsid,
            encoding: it.encoding,
            reply_to: it.reply_to.and_then(|wire| place(&wire)),
            user: it.user,
            accounting_token: hex::encode(own.accounting_token.unwrap_or(it.accounting_token)),
            appl_identity_data: it.appl_identity_data,
            put_appl_type: it.put_appl_type,
            put_appl_name: it.put_appl_name,
            put_time_us: it.put_time_us,
            appl_origin_data: it.appl_origin_data,
            authority: it.authority,
            backout_count: it.backout_count,
            properties: it.properties.into_iter().map(Property::from_wire).collect(),
            dead_letter: it.dead_letter.map(|letter| DeadLetter {
                reason: letter.reason,
                destination: letter.destination.as_ref().and_then(place),
                put_appl_type: letter.put_appl_type,
                put_appl_name: letter.put_appl_name,
                put_time_us: letter.put_time_us,
            }),
        }
    }
}

impl Property {
    fn from_wire(v1::Property { name, value }: v1::Property) -> Self {
        let value = match value {
            None => Typed::Null,
            Some(Value::BoolValue(it)) => Typed::Bool(it),
            Some(Value::BytesValue(it)) => Typed::Bytes(hex::encode(it)),
            Some(Value::Int8Value(it)) => Typed::Int8(it),
            Some(Value::Int16Value(it)) => Typed::Int16(it),
            Some(Value::Int32Value(it)) => Typed::Int32(it),
            Some(Value::Int64Value(it)) => Typed::Int64(it),
            Some(Value::Float32Value(it)) => Typed::Float32(format!("{it:?}")),
            Some(Value::Float64Value(it)) => Typed::Float64(format!("{it:?}")),
            Some(Value::StringValue(it)) => Typed::String(it),
        };
        Self { name, value }
    }

    fn into_wire(self) -> Result<v1::Property, Error> {
        let Self { name, value } = self;
        let value = match value {
            Typed::Null => return Ok(v1::Property { name, value: None }),
            Typed::Bool(it) => Value::BoolValue(it),
            Typed::Bytes(it) => {
                Value::BytesValue(hex::decode(it).map_err(|fault| unreadable(&name, fault))?)
            }
            Typed::Int8(it) => Value::Int8Value(it),
            Typed::Int16(it) => Value::Int16Value(it),
            Typed::Int32(it) => Value::Int32Value(it),
            Typed::Int64(it) => Value::Int64Value(it),
            Typed::Float32(it) => {
                Value::Float32Value(it.parse().map_err(|fault| unreadable(&name, fault))?)
            }
            Typed::Float64(it) => {
                Value::Float64Value(it.parse().map_err(|fault| unreadable(&name, fault))?)
            }
            Typed::String(it) => Value::StringValue(it),
        };
        Ok(v1::Property {
            name,
            value: Some(value),
        })
    }
}

fn unreadable(name: &str, fault: impl std::fmt::Display) -> Error {
    Error::new(
        Reason::MD_ERROR,
        format!("the value of {name:?} cannot be read ({fault})"),
    )
}
