//! Converts and lays out a message for the application that gets it. What is on the queue stays as it is.

use std::sync::Arc;

use ferrymq_conversion::Charset;
use ferrymq_mqi_formats::{
    Part, converting,
    headers::{Layout, Properties},
};
use ferrymq_proto::{Descriptor, Error, Message, Reason, v1};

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

/// `control` gives the queue's PROPCTL.
pub fn layout(wire: v1::MqiLayout, control: impl FnOnce() -> String) -> Result<Layout, Error> {
    use v1::MqiProperties::*;
    let unknown = |_| {
        Error::new(
            Reason::OPTIONS_ERROR,
            "the layout's properties are not known",
        )
    };
    let properties = match wire.properties.try_into().map_err(unknown)? {
        Apart => Properties::Apart,
        Compatible => Properties::Compatible,
        InHeader => Properties::InHeader,
        asked @ (Unspecified | ApartUnlessForced) => match (control().as_str(), asked) {
            ("FORCE", _) | ("ALL", Unspecified) => Properties::InHeader,
            ("NONE", _) | (_, ApartUnlessForced) => Properties::Apart,
            _ => Properties::Compatible,
        },
    };
    Ok(Layout {
        properties,
        short_descriptor: wire.short_descriptor,
    })
}

/// On an error, which is only a warning to the getter, the message is unchanged.
pub fn convert_message(
    message: &mut Arc<Message>,
    to: Charset,
    max_length: Option<usize>,
) -> Result<(), Error> {
    if message.body.is_empty() || !converting::may_change(&message.descriptor, to) {
        return Ok(());
    }
    let (body, first) =
        converting::convert_body(&Part::first(&message.descriptor), &message.body, to)?;
    if let Some(limit) = max_length.filter(|limit| body.len() > *limit) {
        let cause = format!(
            "the converted body has {} bytes, and there is room for {limit}",
            body.len()
        );
        return Err(Error::new(Reason::CONVERTED_MSG_TOO_BIG, cause));
    }
    let message = Arc::make_mut(message);
    first.describe(&mut message.descriptor);
    message.body = body.into();
    Ok(())
}
