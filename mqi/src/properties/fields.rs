//! A descriptor's fields as properties, such as `Root.MQMD.Priority`.

use std::ops::Range;

use ferrymq_client::{Error, PropertyValue};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::fault;

use super::values;

pub const PREFIX: &str = "Root.MQMD.";

pub fn get(md: &MQMD, field: &str) -> Option<PropertyValue> {
    let (kind, place) = find(field)?;
    values::read(
        kind,
        md.encode(Order::NATIVE)[place].to_vec(),
        &MQSMPO::default(),
    )
    .ok()
}

pub fn set(md: &mut MQMD, field: &str, value: &PropertyValue) -> Result<(), Error> {
    let (kind, place) = find(field).ok_or_else(|| {
        fault(
            MQRC_PROPERTY_NAME_ERROR,
            format!("an MQMD has no field {field}"),
        )
    })?;
    let (given, mut bytes) = values::written(value);
    if given != kind || bytes.len() > place.len() {
        return Err(fault(
            MQRC_PROPERTY_TYPE_ERROR,
            format!("the value does not suit the field {field}"),
        ));
    }
    bytes.resize(place.len(), if kind == MQTYPE_STRING { b' ' } else { 0 });
    let mut whole = md.encode(Order::NATIVE);
    whole[place].copy_from_slice(&bytes);
    *md = MQMD::get(&whole, Order::NATIVE);
    Ok(())
}

/// Its type and its bytes. An MQMD has no padding, and its id and version are no properties.
fn find(field: &str) -> Option<(i32, Range<usize>)> {
    let members = MQMD::members();
    let index = members
        .iter()
        .position(|member| member.name == field)
        .filter(|index| *index > 1)?;
    let kind = match members[index].declaration.split(' ').next()? {
        "MQLONG" => MQTYPE_INT32,
        "MQCHAR" => MQTYPE_STRING,
        _ => MQTYPE_BYTE_STRING,
    };
    Some((
        kind,
        members[index].offset
            ..members
                .get(index + 1)
                .map_or(size_of::<MQMD>(), |next| next.offset),
    ))
}
