//! A property's value as the caller's bytes, and as another type.

use ferrymq_client::{Error, PropertyValue as Value};
use ferrymq_conversion::{Charset, convert};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{NATIVE, fault};

use crate::given::charset;

pub fn read(kind: i32, mut bytes: Vec<u8>, options: &MQSMPO) -> Result<Value, Error> {
    fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N], Error> {
        bytes.try_into().map_err(|_| {
            fault(
                MQRC_BUFFER_LENGTH_ERROR,
                format!("a value of that type has {N} bytes"),
            )
        })
    }
    if is_number(kind)
        && Order::of(options.ValueEncoding).is_some_and(|order| order != Order::NATIVE)
    {
        bytes.reverse();
    }
    Ok(match kind {
        MQTYPE_NULL => Value::Null,
        MQTYPE_BOOLEAN => (i32::from_ne_bytes(exactly(&bytes)?) != 0).into(),
        MQTYPE_BYTE_STRING => bytes.into(),
        MQTYPE_INT8 => i8::from_ne_bytes(exactly(&bytes)?).into(),
        MQTYPE_INT16 => i16::from_ne_bytes(exactly(&bytes)?).into(),
        MQTYPE_INT32 => i32::from_ne_bytes(exactly(&bytes)?).into(),
        MQTYPE_INT64 => i64::from_ne_bytes(exactly(&bytes)?).into(),
        MQTYPE_FLOAT32 => f32::from_ne_bytes(exactly(&bytes)?).into(),
        MQTYPE_FLOAT64 => f64::from_ne_bytes(exactly(&bytes)?).into(),
        MQTYPE_STRING => text_of(&convert(
            &bytes,
            charset(options.ValueCCSID, options.ValueEncoding),
            NATIVE,
        )?)
        .into(),
        _ => return Err(no_type(kind)),
    })
}

/// Its type, and its bytes as this machine has them.
pub fn written(value: &Value) -> (i32, Vec<u8>) {
    match value {
        Value::Bool(value) => (MQTYPE_BOOLEAN, i32::from(*value).to_ne_bytes().into()),
        Value::Bytes(bytes) => (MQTYPE_BYTE_STRING, bytes.clone()),
        Value::Int8(number) => (MQTYPE_INT8, number.to_ne_bytes().into()),
        Value::Int16(number) => (MQTYPE_INT16, number.to_ne_bytes().into()),
        Value::Int32(number) => (MQTYPE_INT32, number.to_ne_bytes().into()),
        Value::Int64(number) => (MQTYPE_INT64, number.to_ne_bytes().into()),
        Value::Float32(number) => (MQTYPE_FLOAT32, number.to_ne_bytes().into()),
        Value::Float64(number) => (MQTYPE_FLOAT64, number.to_ne_bytes().into()),
        Value::String(text) => (MQTYPE_STRING, text.clone().into_bytes()),
        _ => (MQTYPE_NULL, Vec::new()),
    }
}

pub fn rewritten(kind: i32, bytes: &[u8], to: Charset) -> Result<Vec<u8>, Error> {
    match kind {
        MQTYPE_STRING => convert(bytes, NATIVE, to),
        _ if is_number(kind) && Order::of(to.encoding as i32) != Some(Order::NATIVE) => {
            Ok(bytes.iter().rev().copied().collect())
        }
        _ => Ok(bytes.to_vec()),
    }
}

/// Anything may become text, and text anything that it spells. A number may become a wider one of its kind.
pub fn converted(value: Value, wanted: i32) -> Result<Value, Error> {
    let kind = written(&value).0;
    let text = match &value {
        _ if wanted == MQTYPE_AS_SET || wanted == kind => return Ok(value),
        Value::Bool(value) if wanted == MQTYPE_STRING => {
            if *value { "TRUE" } else { "FALSE" }.to_owned()
        }
        Value::Bool(value) => u8::from(*value).to_string(),
        Value::Bytes(bytes) => bytes.iter().map(|byte| format!("{byte:02X}")).collect(),
        Value::Int8(number) => number.to_string(),
        Value::Int16(number) => number.to_string(),
        Value::Int32(number) => number.to_string(),
        Value::Int64(number) => number.to_string(),
        Value::Float32(number) if wanted == MQTYPE_FLOAT64 => return Ok(f64::from(*number).into()),
        Value::Float32(number) => number.to_string(),
        Value::Float64(number) => number.to_string(),
        Value::String(text) => text.trim().to_owned(),
        _ => String::new(),
    };
    let is_integer = |kind| (MQTYPE_INT8..=MQTYPE_INT64).contains(&kind);
    let widens =
        (kind == MQTYPE_BOOLEAN || is_integer(kind)) && is_integer(wanted) && wanted > kind;
    if kind == MQTYPE_NULL || !(widens || kind == MQTYPE_STRING || wanted == MQTYPE_STRING) {
        return Err(fault(
            MQRC_PROP_CONV_NOT_SUPPORTED,
            format!("a value of type {kind} cannot become one of type {wanted}"),
        ));
    }
    let parsed = match wanted {
        MQTYPE_STRING => Some(text.into()),
        MQTYPE_BOOLEAN => Some((text == "1" || text.eq_ignore_ascii_case("true")).into()),
        MQTYPE_INT8 => text.parse::<i8>().ok().map(Value::from),
        MQTYPE_INT16 => text.parse::<i16>().ok().map(Value::from),
        MQTYPE_INT32 => text.parse::<i32>().ok().map(Value::from),
        MQTYPE_INT64 => text.parse::<i64>().ok().map(Value::from),
        MQTYPE_FLOAT32 => text.parse::<f32>().ok().map(Value::from),
        MQTYPE_FLOAT64 => text.parse::<f64>().ok().map(Value::from),
        MQTYPE_NULL | MQTYPE_BYTE_STRING => {
            return Err(fault(
                MQRC_PROP_CONV_NOT_SUPPORTED,
                "text cannot become that",
            ));
        }
        _ => return Err(no_type(wanted)),
    };
    parsed.ok_or_else(|| {
        fault(
            MQRC_PROP_NUMBER_FORMAT_ERROR,
            "the text is no number of that type",
        )
    })
}

fn is_number(kind: i32) -> bool {
    kind == MQTYPE_BOOLEAN || (MQTYPE_INT8..=MQTYPE_FLOAT64).contains(&kind)
}

fn no_type(kind: i32) -> Error {
    fault(
        MQRC_PROPERTY_TYPE_ERROR,
        format!("{kind} is no type of property"),
    )
}
