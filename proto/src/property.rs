use crate::{Error, Reason, v1, v1::property::Value};

const MAX_NAME_CHARS: usize = 4095;

/// A named, typed value that travels with a message.
#[derive(Clone, Debug, PartialEq)]
pub struct Property {
    pub name: String,
    pub value: PropertyValue,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum PropertyValue {
    Null,
    Bool(bool),
    Bytes(Vec<u8>),
    Int8(i8),
    Int16(i16),
    Int32(i32),
    Int64(i64),
    Float32(f32),
    Float64(f64),
    String(String),
}

impl Property {
    /// The bytes that its name and value hold.
    pub fn size(&self) -> usize {
        self.name.len()
            + match &self.value {
                PropertyValue::Bytes(bytes) => bytes.len(),
                PropertyValue::String(text) => text.len(),
                _ => size_of::<u64>(),
            }
    }

    #[doc(hidden)]
    pub fn check_name(name: &str) -> Result<(), Error> {
        check_name(name)
    }

    pub(crate) fn from_wire(wire: v1::Property) -> Result<Self, Error> {
        check_name(&wire.name)?;
        let too_wide = |_| {
            let cause = format!("the value of property {} does not fit its type", wire.name);
            Error::new(Reason::MD_ERROR, cause).with_remedy("Use a wider integer type.")
        };
        let value = match wire.value {
            None => PropertyValue::Null,
            Some(Value::BoolValue(value)) => value.into(),
            Some(Value::BytesValue(value)) => value.into(),
            Some(Value::Int8Value(value)) => i8::try_from(value).map_err(too_wide)?.into(),
            Some(Value::Int16Value(value)) => i16::try_from(value).map_err(too_wide)?.into(),
            Some(Value::Int32Value(value)) => value.into(),
            Some(Value::Int64Value(value)) => value.into(),
            Some(Value::Float32Value(value)) => value.into(),
            Some(Value::Float64Value(value)) => value.into(),
            Some(Value::StringValue(value)) => value.into(),
        };
        Ok(Self {
            name: wire.name,
            value,
        })
    }

    pub(crate) fn to_wire(&self) -> v1::Property {
        let value = match &self.value {
            PropertyValue::Null => None,
            PropertyValue::Bool(value) => Some(Value::BoolValue(*value)),
            PropertyValue::Bytes(value) => Some(Value::BytesValue(value.clone())),
            PropertyValue::Int8(value) => Some(Value::Int8Value((*value).into())),
            PropertyValue::Int16(value) => Some(Value::Int16Value((*value).into())),
            PropertyValue::Int32(value) => Some(Value::Int32Value(*value)),
            PropertyValue::Int64(value) => Some(Value::Int64Value(*value)),
            PropertyValue::Float32(value) => Some(Value::Float32Value(*value)),
            PropertyValue::Float64(value) => Some(Value::Float64Value(*value)),
            PropertyValue::String(value) => Some(Value::StringValue(value.clone())),
        };
        v1::Property {
            name: self.name.clone(),
            value,
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for PropertyValue {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(
    bool => Bool, Vec<u8> => Bytes, i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64,
    f32 => Float32, f64 => Float64, String => String, &str => String
);

/// A name is one or more Java identifiers, joined by dots.
fn check_name(name: &str) -> Result<(), Error> {
    let length = name.chars().count();
    if !(1..=MAX_NAME_CHARS).contains(&length) {
        let cause = format!("a property's name has {length} characters");
        return Err(Error::new(Reason::PROPERTY_NAME_LENGTH_ERR, cause));
    }
    let is_identifier = |part: &str| {
        part.starts_with(|c: char| !c.is_numeric())
            && part
                .chars()
                .all(|c| c.is_alphanumeric() || matches!(c, '_' | '$'))
    };
    if !name.split('.').all(is_identifier) {
        let shown: String = name.chars().take(64).collect();
        let cause = format!("{shown:?} is not a property name");
        return Err(Error::new(Reason::PROPERTY_NAME_ERROR, cause));
    }
    Ok(())
}
