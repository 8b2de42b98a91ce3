//! A message as `--json` shows it. Fields may be added, but never renamed or removed.

use base64::{Engine, engine::general_purpose::STANDARD};
use ferrymq_client::{Destination, Message, Property, PropertyValue};
use serde_json::{Map, Value, json};

use crate::rendering::time_json;

pub fn describe(message: &Message) -> Value {
    let descriptor = &message.descriptor;
    let (body_field, body) = match str::from_utf8(&message.body) {
        Ok(text) => ("body", text.to_owned()),
        Err(_) => ("body_base64", STANDARD.encode(&message.body)),
    };
    let expiry_ms = descriptor.expiry.map(|left| left.as_millis());
    let mut object = json!({
        body_field: body,
        "length": message.body.len(),
        "msg_id": descriptor.msg_id.to_string(),
        "correl_id": descriptor.correl_id.to_string(),
        "group_id": descriptor.group_id.to_string(),
        "seq": descriptor.msg_seq_number,
        "offset": descriptor.offset,
        "flags": descriptor.flags.0,
        "priority": descriptor.priority,
        "persistent": descriptor.is_persistent(),
        "backout_count": descriptor.backout_count,
        "reply_to_queue": queue(&descriptor.reply_to),
        "reply_to_qmgr": queue_manager(&descriptor.reply_to),
        "msg_type": descriptor.msg_type.0,
        "format": descriptor.format,
        "ccsid": descriptor.ccsid,
        "expiry_ms": expiry_ms.map(|left| u64::try_from(left).unwrap_or(u64::MAX)),
        "user": descriptor.identity.user,
        "put_appl_name": descriptor.origin.appl_name,
        "put_time": time_json(descriptor.origin.time.as_micros()),
        "report": descriptor.report,
        "feedback": descriptor.feedback,
        "properties": descriptor.properties.iter().map(property).collect::<Map<_, _>>(),
    });
    if let Some(letter) = &descriptor.dead_letter {
        object["dead_letter"] = json!({
            "reason": letter.reason.code(),
            "reason_name": letter.reason.name(),
            "queue": queue(&letter.destination),
            "qmgr": queue_manager(&letter.destination),
            "put_appl_name": letter.origin.appl_name,
            "put_time": time_json(letter.origin.time.as_micros()),
        });
    }
    if let Some(transit) = &message.transit {
        let targets = transit.targets.iter();
        object["destinations"] = targets.map(|it| it.destination.to_string()).collect();
    }
    object
}

fn property(Property { name, value }: &Property) -> (String, Value) {
    let value = match value {
        PropertyValue::Bool(it) => json!(it),
        PropertyValue::Bytes(it) => json!({ "base64": STANDARD.encode(it) }),
        PropertyValue::Int8(it) => json!(it),
        PropertyValue::Int16(it) => json!(it),
        PropertyValue::Int32(it) => json!(it),
        PropertyValue::Int64(it) => json!(it),
        PropertyValue::Float32(it) => json!(it),
        PropertyValue::Float64(it) => json!(it),
        PropertyValue::String(it) => json!(it),
        _ => Value::Null,
    };
    (name.clone(), value)
}

fn queue(destination: &Option<Destination>) -> Option<&str> {
    Some(destination.as_ref()?.queue.as_str())
}

fn queue_manager(destination: &Option<Destination>) -> Option<&str> {
    Some(destination.as_ref()?.queue_manager.as_ref()?.as_str())
}

#[cfg(test)]
mod tests {
    use ferrymq_client::{DeadLetter, Origin, Reason};

    use super::*;

    #[test]
    fn a_dead_letter_says_why_and_where_it_was_going() {
        let mut message = Message::new("late");
        let letter = DeadLetter::new(Reason::Q_FULL, "Q@B".parse().ok(), Origin::default());
        message.descriptor.dead_letter = Some(Box::new(letter));
        assert_eq!(
            describe(&message)["dead_letter"],
            json!({ "reason": 2053, "reason_name": "Q_FULL", "queue": "Q", "qmgr": "B",
                "put_appl_name": "", "put_time": "1970-01-01T00:00:00Z" })
        );
    }
}
