//! The configuration, as MQSC.

use ferrymq_objects::{Attribute, Domain, Kind, Value, type_keyword};
use ferrymq_proto::{
    Error, Reason,
    v1::{self, ObjectType},
};
use tonic::transport::Channel;

use crate::execute::{admin, answer};

const BANNER: &str = "* A FerryMQ configuration. Replay it with `ferry mqsc QM -f FILE`.";

/// Every object, as a script whose replay gives the same dump. It has no final line end.
///
/// Nothing in it varies but the configuration, so that two dumps can be compared.
pub async fn dump(channel: Channel) -> Result<String, Error> {
    let mut admin = admin(channel);
    let mut object_types = Kind::ALL.map(Kind::object_type).to_vec();
    object_types.dedup();
    let mut commands = vec![BANNER.to_owned()];
    for object_type in object_types {
        let request = v1::ListObjectsRequest {
            r#type: object_type.into(),
            name: String::new(),
        };
        for object in answer(admin.list_objects(request).await)?.objects {
            commands.push(command(&object)?);
        }
    }
    Ok(commands.join("\n\n"))
}

/// Every attribute is written, so that a replay does not depend on the templates.
fn command(object: &v1::Object) -> Result<String, Error> {
    let object_type = object.r#type();
    let subtype_keyword = Kind::subtype_keyword(object_type);
    let mut settings = Vec::new();
    for (keyword, wire) in &object.attributes {
        let attribute = Kind::within(object_type).find_map(|kind| kind.attribute(keyword));
        if attribute.is_some_and(Attribute::is_read_only) {
            continue;
        }
        let value = Value::from_wire(wire).ok_or_else(|| {
            let cause = format!("this version cannot write {keyword} of {}", object.name);
            Error::new(Reason::VERSION_NOT_SUPPORTED, cause)
        })?;
        let setting = setting(keyword, attribute, &value);
        match subtype_keyword == Some(keyword) {
            true => settings.insert(0, setting),
            false => settings.push(setting),
        }
    }
    let (first, last) = match object_type {
        ObjectType::Qmgr => ("ALTER QMGR".to_owned(), "FORCE"),
        _ => {
            let (noun, name) = (type_keyword(object_type), quoted(&object.name));
            (format!("DEFINE {noun}({name})"), "REPLACE")
        }
    };
    Ok([first, settings.join(" +\n   "), last.to_owned()].join(" +\n   "))
}

fn setting(keyword: &str, attribute: Option<&Attribute>, value: &Value) -> String {
    match (value, attribute.map(Attribute::domain)) {
        (Value::Flag(true), _) => keyword.to_owned(),
        (Value::Flag(false), _) => format!("NO{keyword}"),
        (Value::Number(_), _) | (_, Some(Domain::Choice(_))) => format!("{keyword}({value})"),
        (Value::Text(text), _) => format!("{keyword}({})", quoted(text)),
    }
}

fn quoted(text: &str) -> String {
    format!("'{:1}'", text.replace('\'', "''"))
}
