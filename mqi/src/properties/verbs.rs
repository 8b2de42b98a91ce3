//! MQSETMP, MQINQMP and MQDLTMP.

use ferrymq_client::{Error, Property};
use ferrymq_conversion::convert;
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{NATIVE, fault};
use ferrymq_proto::MAX_PROPERTY_BYTES;

use super::{Handle, Held, fields, not_available, values, with_handle};
use crate::{
    Passed, Pointer,
    given::{Buffer, Given, Output, bytes_at, charset, variable_text},
    outcome::{Outcome, check_options},
};

const PLACING: i32 = MQSMPO_SET_PROP_UNDER_CURSOR
    | MQSMPO_SET_PROP_AFTER_CURSOR
    | MQSMPO_SET_PROP_BEFORE_CURSOR
    | MQSMPO_APPEND_PROPERTY;
const FINDING: i32 = MQIMPO_INQ_NEXT | MQIMPO_INQ_PROP_UNDER_CURSOR;

#[allow(clippy::too_many_arguments, reason = "the MQI's")]
pub fn set_property(
    connection: i32,
    handle: i64,
    options: Pointer,
    name: Pointer,
    descriptor: Pointer,
    kind: i32,
    length: i32,
    value: Pointer,
) -> Outcome {
    let smpo = Given::<MQSMPO>::read(options, MQRC_SMPO_ERROR)?;
    check_options(smpo.Options, PLACING, &[PLACING])?;
    let (name, descriptor) = (
        read_name(name)?,
        *Given::<MQPD>::read(descriptor, MQRC_PD_ERROR)?,
    );
    Property::check_name(&name)?;
    let length = match kind {
        MQTYPE_NULL => 0,
        MQTYPE_STRING => length,
        _ if length < 0 => {
            return Err(fault(
                MQRC_BUFFER_LENGTH_ERROR,
                "only a string may end at a terminator",
            ));
        }
        _ => length,
    };
    let reason = if value.is_null() && length >= MQVL_NULL_TERMINATED {
        MQRC_BUFFER_ERROR
    } else {
        MQRC_BUFFER_LENGTH_ERROR
    };
    let value = values::read(kind, bytes_at(value, length, reason)?, &smpo)?;
    with_handle(connection, handle, |handle| {
        if let Some(field) = name.strip_prefix(fields::PREFIX) {
            return fields::set(handle.descriptor.get_or_insert_default(), field, &value);
        }
        handle.place(
            Held {
                descriptor,
                ..Held::new(Property { name, value })
            },
            smpo.Options,
        )
    })?;
    Ok(None)
}

#[allow(clippy::too_many_arguments, reason = "the MQI's")]
pub fn inquire_property(
    connection: i32,
    handle: i64,
    options: Pointer,
    name: Pointer,
    descriptor: Pointer,
    kind: Pointer,
    length: i32,
    value: Pointer,
    data_length: Pointer,
) -> Outcome {
    let mut impo = Given::<MQIMPO>::read(options, MQRC_IMPO_ERROR)?;
    check_options(
        impo.Options,
        FINDING | MQIMPO_CONVERT_TYPE | MQIMPO_CONVERT_VALUE | MQIMPO_QUERY_LENGTH,
        &[FINDING],
    )?;
    let (pattern, mut descriptor) = (
        read_name(name)?,
        Given::<MQPD>::read(descriptor, MQRC_PD_ERROR)?,
    );
    let (buffer, data_length) = (
        Buffer::of_message(value, length)?,
        Output::new(data_length, MQRC_DATA_LENGTH_ERROR)?,
    );
    let found_kind = Output::new(kind, MQRC_PROPERTY_TYPE_ERROR)?;
    data_length.set(0);
    let held = with_handle(connection, handle, |handle| {
        handle
            .find(&pattern, impo.Options)
            .ok_or_else(|| not_available(&pattern))
    })?;
    let wanted = if impo.Options & MQIMPO_CONVERT_TYPE == 0 {
        MQTYPE_AS_SET
    } else {
        kind.value()
    };
    let (kind, mut bytes) = values::written(&values::converted(held.property.value, wanted)?);

    let (mut written_in, mut warning) = (NATIVE, None);
    if impo.Options & MQIMPO_CONVERT_VALUE != 0 {
        let to = charset(impo.RequestedCCSID, impo.RequestedEncoding);
        match values::rewritten(kind, &bytes, to) {
            Ok(rewritten) => (bytes, written_in) = (rewritten, to),
            Err(error) => warning = Some(fault(MQRC_PROP_VALUE_NOT_CONVERTED, error.cause())),
        }
    }
    (impo.ReturnedCCSID, impo.ReturnedEncoding) = (written_in.ccsid, written_in.encoding as i32);
    let name_fits = return_name(&mut impo, &held.property.name)?;
    let fits = impo.Options & MQIMPO_QUERY_LENGTH != 0 || buffer.fill(&bytes);
    found_kind.set(kind);
    data_length.set_length(bytes.len());
    *descriptor = held.descriptor;
    descriptor.store();
    impo.store();
    match (fits, name_fits) {
        (false, _) => Err(fault(
            MQRC_PROPERTY_VALUE_TOO_BIG,
            format!("the value has {} bytes", bytes.len()),
        )),
        (_, false) => Err(fault(
            MQRC_PROPERTY_NAME_TOO_BIG,
            "the name does not fit in ReturnedName",
        )),
        _ => Ok(warning),
    }
}

pub fn delete_property(connection: i32, handle: i64, options: Pointer, name: Pointer) -> Outcome {
    let options = Given::<MQDMPO>::read(options, MQRC_DMPO_ERROR)?.Options;
    check_options(options, MQDMPO_DEL_PROP_UNDER_CURSOR, &[])?;
    let name = read_name(name)?;
    if options == MQDMPO_DEL_FIRST {
        Property::check_name(&name)?;
    }
    with_handle(connection, handle, |handle| {
        let first = || {
            handle
                .properties
                .iter()
                .position(|held| held.matches(&name))
        };
        let Some(index) = (if options == MQDMPO_DEL_FIRST {
            first()
        } else {
            handle.cursor
        }) else {
            return Ok(Some(not_available(&name)));
        };
        handle.properties.remove(index);
        handle.cursor = handle
            .cursor
            .filter(|cursor| *cursor != index)
            .map(|cursor| cursor - usize::from(cursor > index));
        handle.next -= usize::from(handle.next > index);
        Ok(None)
    })
}

pub(super) fn read_name(pointer: Pointer) -> Result<String, Error> {
    let bytes = pointer
        .read(size_of::<MQCHARV>())
        .ok_or_else(|| fault(MQRC_PROPERTY_NAME_ERROR, "the name is null"))?;
    let name = variable_text(
        pointer,
        &MQCHARV::get(&bytes, Order::NATIVE),
        MQRC_PROPERTY_NAME_LENGTH_ERR,
    )?;
    Ok(name.trim_end_matches([' ', '\0']).to_owned())
}

/// Returns whether it fitted, or was not asked for.
fn return_name(impo: &mut Given<MQIMPO>, name: &str) -> Result<bool, Error> {
    let place = impo
        .pointer
        .follow(impo.ReturnedName.VSPtr, impo.ReturnedName.VSOffset);
    if place.is_null() {
        return Ok(true);
    }
    let name = convert(
        name.as_bytes(),
        NATIVE,
        charset(impo.ReturnedName.VSCCSID, MQENC_NATIVE),
    )?;
    impo.ReturnedName.VSLength = name.len() as i32;
    Ok(Buffer::new(place, impo.ReturnedName.VSBufSize, [MQRC_IMPO_ERROR; 2])?.fill(&name))
}

impl Handle {
    fn find(&mut self, pattern: &str, options: i32) -> Option<Held> {
        if let Some(field) = pattern.strip_prefix(fields::PREFIX) {
            let value = fields::get(&self.descriptor.unwrap_or_default(), field)?;
            return Some(Held::new(Property {
                name: pattern.to_owned(),
                value,
            }));
        }
        if options & MQIMPO_INQ_PROP_UNDER_CURSOR == 0 {
            let from = if options & MQIMPO_INQ_NEXT == 0 {
                0
            } else {
                self.next
            };
            let index = (from..self.properties.len())
                .find(|index| self.properties[*index].matches(pattern))?;
            (self.cursor, self.next) = (Some(index), index + 1);
        }
        self.properties.get(self.cursor?).cloned()
    }

    fn place(&mut self, held: Held, options: i32) -> Result<(), Error> {
        let cursor = || {
            self.cursor
                .ok_or_else(|| not_available("the one under the cursor"))
        };
        let end = self.properties.len();
        let replaced = match options {
            MQSMPO_SET_FIRST => self
                .position(&held.property.name)
                .map_or(end..end, |index| index..index + 1),
            MQSMPO_SET_PROP_UNDER_CURSOR => cursor()?..cursor()? + 1,
            MQSMPO_SET_PROP_BEFORE_CURSOR => cursor()?..cursor()?,
            MQSMPO_SET_PROP_AFTER_CURSOR => cursor()? + 1..cursor()? + 1,
            _ => end..end,
        };
        let bytes = |held: &[Held]| held.iter().map(|held| held.property.size()).sum::<usize>();
        if bytes(&self.properties) - bytes(&self.properties[replaced.clone()])
            + held.property.size()
            > MAX_PROPERTY_BYTES
        {
            return Err(fault(
                MQRC_PROPERTIES_TOO_BIG,
                format!("a message's properties hold up to {MAX_PROPERTY_BYTES} bytes"),
            ));
        }
        self.properties.splice(replaced, [held]);
        if options == MQSMPO_SET_PROP_BEFORE_CURSOR {
            (self.cursor, self.next) = (self.cursor.map(|cursor| cursor + 1), self.next + 1);
        }
        Ok(())
    }
}
