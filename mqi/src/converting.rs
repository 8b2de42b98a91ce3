//! MQXCNVC.

use ferrymq_conversion::convert;
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{NATIVE, fault};

use crate::{
    Pointer,
    connection::Connection,
    given::{Buffer, Output, charset},
    outcome::{Outcome, check_options},
};

#[allow(clippy::too_many_arguments, reason = "the MQI's")]
pub fn convert_characters(
    connection: i32,
    options: i32,
    from: i32,
    length: i32,
    source: Pointer,
    to: i32,
    room: i32,
    target: Pointer,
    data_length: Pointer,
) -> Outcome {
    if connection != MQHC_DEF_HCONN {
        Connection::find(connection)?;
    }
    let defaults = MQDCC_DEFAULT_CONVERSION | MQDCC_INT_DEFAULT_CONVERSION;
    check_options(
        options,
        defaults | MQDCC_FILL_TARGET_BUFFER | MQDCC_SOURCE_ENC_MASK | MQDCC_TARGET_ENC_MASK,
        &[],
    )?;
    let source = Buffer::new(
        source,
        length,
        [MQRC_SOURCE_LENGTH_ERROR, MQRC_SOURCE_BUFFER_ERROR],
    )?;
    let target = Buffer::new(
        target,
        room,
        [MQRC_TARGET_LENGTH_ERROR, MQRC_TARGET_BUFFER_ERROR],
    )?;
    let data_length = Output::new(data_length, MQRC_DATA_LENGTH_ERROR)?;
    let from = charset(
        from,
        (options & MQDCC_SOURCE_ENC_MASK) / MQDCC_SOURCE_ENC_FACTOR,
    );
    let to = charset(
        to,
        (options & MQDCC_TARGET_ENC_MASK) / MQDCC_TARGET_ENC_FACTOR,
    );
    let mut converted = convert(&source.read(), from, to)?;
    if options & MQDCC_FILL_TARGET_BUFFER != 0 {
        // The source is a padded field, so its blanks may go and more may come.
        let blank = convert(b" ", NATIVE, to)?;
        while converted.len() > target.length && converted.ends_with(&blank) {
            converted.truncate(converted.len() - blank.len());
        }
        converted.extend(
            blank
                .iter()
                .cycle()
                .take(target.length.saturating_sub(converted.len())),
        );
    }
    data_length.set_length(converted.len().min(target.length));
    Ok((!target.fill(&converted)).then(|| {
        fault(
            MQRC_CONVERTED_MSG_TOO_BIG,
            "the converted text does not fit",
        )
    }))
}
