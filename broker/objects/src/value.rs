//! Attributes' values, and how they travel.

use std::fmt;

use ferrymq_proto::v1;

/// An attribute's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Text(String),
    Number(i64),
    Flag(bool),
    List(Vec<String>),
}

impl Value {
    /// `None` for an empty value.
    pub fn from_wire(wire: &v1::Value) -> Option<Self> {
        match wire.kind.as_ref()? {
            v1::value::Kind::Text(text) => Some(Self::Text(text.clone())),
            v1::value::Kind::Number(number) => Some(Self::Number(*number)),
            v1::value::Kind::Flag(flag) => Some(Self::Flag(*flag)),
            v1::value::Kind::List(list) => Some(Self::List(list.items.clone())),
        }
    }

    pub fn to_wire(&self) -> v1::Value {
        let kind = match self {
            Self::Text(text) => v1::value::Kind::Text(text.clone()),
            Self::Number(number) => v1::value::Kind::Number(*number),
            Self::Flag(flag) => v1::value::Kind::Flag(*flag),
            Self::List(items) => v1::value::Kind::List(v1::TextList {
                items: items.clone(),
            }),
        };
        v1::Value { kind: Some(kind) }
    }

    /// The number that it is, or that its text spells.
    pub fn as_number(&self) -> Option<i64> {
        match self {
            Self::Text(text) => text.trim().parse().ok(),
            Self::Number(number) => Some(*number),
            Self::Flag(_) | Self::List(_) => None,
        }
    }

    pub fn is_blank(&self) -> bool {
        match self {
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Number(_) | Self::Flag(_) => false,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::List(items) => items.join(",").fmt(f),
        }
    }
}
