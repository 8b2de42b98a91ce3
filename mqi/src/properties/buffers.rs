//! MQMHBUF and MQBUFMH, which move properties between a handle and an MQRFH2.

use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{Part, fault, rfh2};

use super::{Held, not_available, verbs::read_name, with_handle};
use crate::{
    Pointer,
    given::{Buffer, Given, Output},
    outcome::{Outcome, check_options},
};

#[allow(clippy::too_many_arguments, reason = "the MQI's")]
pub fn handle_to_buffer(
    connection: i32,
    handle: i64,
    options: Pointer,
    name: Pointer,
    md: Pointer,
    length: i32,
    buffer: Pointer,
    data_length: Pointer,
) -> Outcome {
    let options = Given::<MQMHBO>::read(options, MQRC_MHBO_ERROR)?.Options;
    check_options(
        options,
        MQMHBO_PROPERTIES_IN_MQRFH2 | MQMHBO_DELETE_PROPERTIES,
        &[],
    )?;
    let (pattern, mut md) = (read_name(name)?, Given::<MQMD>::read(md, MQRC_MD_ERROR)?);
    let (buffer, data_length) = (
        Buffer::of_message(buffer, length)?,
        Output::new(data_length, MQRC_DATA_LENGTH_ERROR)?,
    );
    data_length.set(0);
    with_handle(connection, handle, |handle| {
        let matching = handle
            .properties
            .iter()
            .filter(|held| held.matches(&pattern));
        let properties = Vec::from_iter(matching.map(|held| held.property.clone()));
        if properties.is_empty() {
            return Err(not_available(&pattern));
        }
        let header = rfh2::build(&properties, &first_part(&md));
        data_length.set_length(header.len());
        if header.len() > buffer.length {
            return Err(fault(
                MQRC_PROPERTY_VALUE_TOO_BIG,
                format!("the header has {} bytes", header.len()),
            ));
        }
        buffer.fill(&header);
        if options & MQMHBO_DELETE_PROPERTIES != 0 {
            handle.properties.retain(|held| !held.matches(&pattern));
            (handle.cursor, handle.next) = (None, 0);
        }
        Ok(())
    })?;
    (md.Encoding, md.CodedCharSetId, md.Format) = Part::native(MQFMT_RF_HEADER_2).fields();
    md.store();
    Ok(None)
}

pub fn buffer_to_handle(
    connection: i32,
    handle: i64,
    options: Pointer,
    md: Pointer,
    length: i32,
    buffer: Pointer,
    data_length: Pointer,
) -> Outcome {
    let options = Given::<MQBMHO>::read(options, MQRC_BMHO_ERROR)?.Options;
    check_options(options, MQBMHO_DELETE_PROPERTIES, &[])?;
    let mut md = Given::<MQMD>::read(md, MQRC_MD_ERROR)?;
    let (buffer, data_length) = (
        Buffer::of_message(buffer, length)?,
        Output::new(data_length, MQRC_DATA_LENGTH_ERROR)?,
    );
    let bytes = buffer.read();
    let parted = rfh2::extract(&first_part(&md), &bytes, &[])?;
    let left = [&parted.kept, &bytes[parted.length..]].concat();
    let deletes = options & MQBMHO_DELETE_PROPERTIES != 0;
    if deletes && left.len() > buffer.length {
        return Err(fault(
            MQRC_BUFFER_LENGTH_ERROR,
            "the folders that stay are longer in UTF-8 than the buffer",
        ));
    }
    with_handle(connection, handle, |handle| {
        handle.properties = parted.properties.into_iter().map(Held::new).collect();
        (handle.cursor, handle.next) = (None, 0);
        Ok(())
    })?;
    data_length.set_length(if deletes { left.len() } else { bytes.len() });
    if deletes {
        buffer.fill(&left);
        (md.Encoding, md.CodedCharSetId, md.Format) = parted.first.fields();
        md.store();
    }
    Ok(None)
}

fn first_part(md: &MQMD) -> Part {
    Part::native("").next(md.Encoding, md.CodedCharSetId, &md.Format)
}
