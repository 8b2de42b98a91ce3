//! Converts a text body for the application that gets it. What is on the queue stays as it is.

use std::sync::Arc;

use ferrymq_conversion::{Charset, convert, needs_conversion};
use ferrymq_proto::{Descriptor, Error, MAX_BODY_BYTES, Message, Reason, v1};

pub fn target(wire: Option<v1::Conversion>) -> Option<Charset> {
    wire.map(|wire| Charset {
        ccsid: if wire.ccsid == 0 {
            Descriptor::UTF_8
        } else {
            wire.ccsid
        },
        encoding: if wire.encoding == 0 {
            Descriptor::LITTLE_ENDIAN
        } else {
            wire.encoding
        },
    })
}

/// On an error, which is only a warning to the getter, the message is unchanged.
pub fn convert_message(
    message: &mut Arc<Message>,
    to: Charset,
    max_length: Option<usize>,
) -> Result<(), Error> {
    let descriptor = &message.descriptor;
    let from = Charset {
        ccsid: descriptor.ccsid,
        encoding: descriptor.encoding,
    };
    if from == to || message.body.is_empty() {
        return Ok(());
    }
    if descriptor.format.trim_end() != Descriptor::TEXT_FORMAT {
        return Err(Error::new(
            Reason::FORMAT_ERROR,
            format!(
                "the message's format is {:?}, which is not text",
                descriptor.format
            ),
        ));
    }
    let converted = needs_conversion(from, to)
        .then(|| convert(&message.body, from, to))
        .transpose()?;
    let limit = max_length.unwrap_or(MAX_BODY_BYTES).min(MAX_BODY_BYTES);
    if let Some(length) = converted
        .as_ref()
        .map(Vec::len)
        .filter(|length| *length > limit)
    {
        let cause = format!("the converted body has {length} bytes, and there is room for {limit}");
        return Err(Error::new(Reason::CONVERTED_MSG_TOO_BIG, cause));
    }
    let message = Arc::make_mut(message);
    (message.descriptor.ccsid, message.descriptor.encoding) = (to.ccsid, to.encoding);
    if let Some(body) = converted {
        message.body = body.into();
    }
    Ok(())
}
