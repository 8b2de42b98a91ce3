//! Inquiring about objects, and setting what an application may set in a queue.

use std::{collections::BTreeMap, fmt::Display};

use ferrymq_proto::v1::{self, ObjectType, reply::Outcome, request::Verb, value::Kind};

use crate::{
    Connection, Error, Queue, Reason, Result,
    handle::Handle,
    receipt::{answered, succeeded},
    session::{Marks, protocol_error},
};

/// A namelist, a process or the queue manager, open for inquiry. Dropping it closes it.
#[derive(Debug)]
pub struct Object(Handle);

/// An object's attributes, by MQSC keyword in any case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attributes {
    name: String,
    object_type: ObjectType,
    values: BTreeMap<String, AttributeValue>,
    warning: Option<Error>,
}

/// One attribute's value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AttributeValue {
    /// Free text, a name, or one of the attribute's keywords.
    Text(String),
    /// A number.
    Number(i64),
    /// An attribute that MQSC writes bare, as in `SHARE` and `NOSHARE`.
    Flag(bool),
    /// Names, as in a namelist.
    List(Vec<String>),
}

/// What [`Queue::set`] can change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// `GET(ENABLED)` or `GET(DISABLED)`.
    GetEnabled(bool),
    /// `PUT(ENABLED)` or `PUT(DISABLED)`.
    PutEnabled(bool),
    /// `TRIGGER` or `NOTRIGGER`.
    Trigger(bool),
    /// `TRIGTYPE`.
    TriggerType(TriggerType),
    /// `TRIGDPTH`.
    TriggerDepth(u32),
    /// `TRIGMPRI`.
    TriggerPriority(u32),
    /// `TRIGDATA`.
    TriggerData(String),
    /// `DISTL`.
    DistributionLists(bool),
}

/// When a queue is triggered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TriggerType {
    /// Never.
    None,
    /// When it stops being empty.
    First,
    /// For each message.
    Every,
    /// When it holds `TRIGDPTH` messages.
    Depth,
}

impl Connection {
    /// Opens a namelist. Its names are the attribute `NAMES`.
    pub async fn open_namelist(&self, name: impl Display) -> Result<Object> {
        self.open_object(ObjectType::Namelist, Some(name.to_string()))
            .await
    }

    /// Opens a process definition.
    pub async fn open_process(&self, name: impl Display) -> Result<Object> {
        self.open_object(ObjectType::Process, Some(name.to_string()))
            .await
    }

    /// Opens the queue manager itself.
    pub async fn open_queue_manager(&self) -> Result<Object> {
        self.open_object(ObjectType::Qmgr, None).await
    }

    async fn open_object(&self, object_type: ObjectType, name: Option<String>) -> Result<Object> {
        let open = v1::Open {
            destination: name.map(|queue| v1::Destination {
                queue,
                ..Default::default()
            }),
            object_type: object_type.into(),
            inquire: true,
            ..Default::default()
        };
        let opened = Handle::open(&self.session, open, Marks::default()).await?;
        Ok(Object(opened.handle))
    }
}

impl Object {
    /// Reads the attributes with these MQSC keywords, or all if there are none.
    pub async fn inquire(&self, keywords: &[&str]) -> Result<Attributes> {
        inquire(&self.0, keywords).await
    }

    /// Closes it.
    pub async fn close(self) -> Result<()> {
        self.0.close().await.map(drop)
    }
}

impl Queue {
    /// Reads the attributes with these MQSC keywords, or all if there are none. They are those of
    /// the object that was named, not of what it leads to. It needs
    /// [`for_inquire`](crate::Open::for_inquire).
    pub async fn inquire(&self, keywords: &[&str]) -> Result<Attributes> {
        inquire(&self.handle, keywords).await
    }

    /// Inquires a local queue's `CURDEPTH`.
    pub async fn depth(&self) -> Result<u64> {
        let attributes = self.inquire(&["CURDEPTH"]).await?;
        let depth = attributes
            .number("CURDEPTH")
            .and_then(|depth| depth.try_into().ok());
        depth.ok_or_else(|| {
            let cause = format!(
                "{} is not a local queue, so it has no depth",
                attributes.name
            );
            Error::new(Reason::SELECTOR_NOT_FOR_TYPE, cause).with_object(&attributes.name)
        })
    }

    /// Makes all the changes or none, at once and outside the unit of work. It needs
    /// [`for_set`](crate::Open::for_set).
    pub async fn set(&self, settings: impl IntoIterator<Item = Setting>) -> Result<()> {
        let set = v1::Set {
            handle: self.handle.id,
            attributes: settings.into_iter().map(Setting::into_wire).collect(),
        };
        succeeded(self.handle.ask(Verb::Set(set))).await.map(drop)
    }
}

impl Attributes {
    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The object's type as MQSC writes it, such as `QLOCAL` or `QALIAS`.
    pub fn object_type(&self) -> &'static str {
        self.object_type
            .as_str_name()
            .trim_start_matches("OBJECT_TYPE_")
    }

    /// 2068 `SELECTOR_NOT_FOR_TYPE`, if an attribute of another type of queue was left out.
    pub fn warning(&self) -> Option<&Error> {
        self.warning.as_ref()
    }

    /// One attribute, of any type.
    pub fn get(&self, keyword: &str) -> Option<&AttributeValue> {
        self.values.get(&keyword.to_ascii_uppercase())
    }

    /// One attribute, if it is text.
    pub fn text(&self, keyword: &str) -> Option<&str> {
        match self.get(keyword)? {
            AttributeValue::Text(text) => Some(text),
            _ => None,
        }
    }

    /// One attribute, if it is a number.
    pub fn number(&self, keyword: &str) -> Option<i64> {
        match self.get(keyword)? {
            AttributeValue::Number(number) => Some(*number),
            _ => None,
        }
    }

    /// One attribute, if it is a flag.
    pub fn flag(&self, keyword: &str) -> Option<bool> {
        match self.get(keyword)? {
            AttributeValue::Flag(flag) => Some(*flag),
            _ => None,
        }
    }

    /// One attribute, if it is a list.
    pub fn list(&self, keyword: &str) -> Option<&[String]> {
        match self.get(keyword)? {
            AttributeValue::List(items) => Some(items),
            _ => None,
        }
    }

    /// Every attribute, in the order of their keywords.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &AttributeValue)> {
        self.values
            .iter()
            .map(|(keyword, value)| (keyword.as_str(), value))
    }
}

impl Setting {
    fn into_wire(self) -> (String, v1::Value) {
        let word = |word: &str| Kind::Text(word.to_owned());
        let enabled = |on| word(if on { "ENABLED" } else { "DISABLED" });
        let (keyword, kind) = match self {
            Self::GetEnabled(on) => ("GET", enabled(on)),
            Self::PutEnabled(on) => ("PUT", enabled(on)),
            Self::Trigger(on) => ("TRIGGER", Kind::Flag(on)),
            Self::TriggerType(TriggerType::None) => ("TRIGTYPE", word("NONE")),
            Self::TriggerType(TriggerType::First) => ("TRIGTYPE", word("FIRST")),
            Self::TriggerType(TriggerType::Every) => ("TRIGTYPE", word("EVERY")),
            Self::TriggerType(TriggerType::Depth) => ("TRIGTYPE", word("DEPTH")),
            Self::TriggerDepth(depth) => ("TRIGDPTH", Kind::Number(depth.into())),
            Self::TriggerPriority(priority) => ("TRIGMPRI", Kind::Number(priority.into())),
            Self::TriggerData(data) => ("TRIGDATA", Kind::Text(data)),
            Self::DistributionLists(on) => ("DISTL", word(if on { "YES" } else { "NO" })),
        };
        (keyword.to_owned(), v1::Value { kind: Some(kind) })
    }
}

async fn inquire(handle: &Handle, keywords: &[&str]) -> Result<Attributes> {
    let inquire = v1::Inquire {
        handle: handle.id,
        keywords: keywords.iter().map(ToString::to_string).collect(),
    };
    let replied = answered(handle.ask(Verb::Inquire(inquire))).await?;
    let Some(Outcome::Inquired(object)) = replied.outcome? else {
        return Err(protocol_error("a reply of the wrong kind"));
    };
    // A value of a kind that this version does not know is left out.
    let known = |(keyword, value): (String, v1::Value)| {
        let value = match value.kind? {
            Kind::Text(text) => AttributeValue::Text(text),
            Kind::Number(number) => AttributeValue::Number(number),
            Kind::Flag(flag) => AttributeValue::Flag(flag),
            Kind::List(list) => AttributeValue::List(list.items),
        };
        Some((keyword, value))
    };
    Ok(Attributes {
        object_type: object.r#type(),
        name: object.name,
        values: object.attributes.into_iter().filter_map(known).collect(),
        warning: replied.warning,
    })
}
