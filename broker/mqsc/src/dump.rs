//! The configuration, as MQSC.

use ferrymq_objects::{Attribute, CLUSTER_TRANSMISSION_PREFIX, Domain, Kind, Value, type_keyword};
use ferrymq_proto::{
    Error, Reason,
    v1::{self, ObjectType},
};
use tonic::transport::Channel;

use crate::execute::{admin, answer};

const BANNER: &str = "* A FerryMQ configuration. Replay it with `ferry mqsc QM -f FILE`.";

/// Every object but those that come and go by themselves, as a script whose replay gives the same dump. It has
/// no final line end.
///
/// Nothing in it varies but the configuration, so that two dumps can be compared.
pub async fn dump(channel: Channel) -> Result<String, Error> {
    let mut admin = admin(channel);
    let mut object_types = Kind::ALL.map(Kind::object_type).to_vec();
    object_types.dedup();
    let mut objects = Vec::new();
    for object_type in object_types {
        let request = v1::ListObjectsRequest {
            r#type: object_type.into(),
            name: String::new(),
        };
        objects.extend(answer(admin.list_objects(request).await)?.objects);
    }
    script(&objects)
}

fn script(objects: &[v1::Object]) -> Result<String, Error> {
    let mut commands = vec![BANNER.to_owned()];
    for object in objects.iter().filter(|object| !is_temporary(object)) {
        commands.push(command(object)?);
    }
    Ok(commands.join("\n\n"))
}

/// A temporary dynamic queue belongs to an application's handle, and a cluster sender's transmission
/// queue to the traffic, not to the configuration.
fn is_temporary(object: &v1::Object) -> bool {
    let made_as = |text: &str| {
        object.attributes.get("DEFTYPE").and_then(Value::from_wire)
            == Some(Value::Text(text.into()))
    };
    object.r#type() == ObjectType::Qlocal
        && (made_as("TEMPDYN")
            || (made_as("PERMDYN") && object.name.starts_with(CLUSTER_TRANSMISSION_PREFIX)))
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
        (Value::List(items), _) if items.is_empty() => format!("{keyword}({})", quoted("")),
        (Value::List(items), _) => {
            let items: Vec<_> = items.iter().map(|item| quoted(item)).collect();
            format!("{keyword}({})", items.join(", +\n      "))
        }
        (Value::Number(_), _) | (_, Some(Domain::Choice(_) | Domain::ChoiceOrNumber { .. })) => {
            format!("{keyword}({value})")
        }
        (Value::Text(text), _) => format!("{keyword}({})", quoted(text)),
    }
}

fn quoted(text: &str) -> String {
    format!("'{:1}'", text.replace('\'', "''"))
}

#[cfg(test)]
mod tests {
    use ferrymq_objects::{Catalog, Definition};
    use ferrymq_proto::Timestamp;

    use super::*;
    use crate::testing::catalog;

    fn dump(catalog: &Catalog) -> String {
        script(&Vec::from_iter(catalog.iter().map(Definition::to_object))).unwrap()
    }

    #[test]
    fn a_dump_replays_to_itself_without_temporary_queues() {
        let longest = vec![format!("'{}'", "n".repeat(48)); 256].join(",");
        let mut original = catalog(&format!(
            "ALTER QMGR DEADQ('') MAXPROPL(9)
             ALTER NL(SYSTEM.DEFAULT.NAMELIST) NAMES(X)
             DEF NL(EMPTY) NAMES()
             DEF NL(FULL) NAMES({longest})
             DEF NL(TWO) NAMES('b', A)
             DEF PRO(P) APPLTYPE(65536) APPLICID('it''s é') ENVRDATA(' &')
             DEF QA(A) TARGQ('q')
             DEF QM(KEEP) DEFTYPE(PERMDYN) TRIGGER NOHARDENBO"
        ));
        for (model, name) in [("KEEP", "KEPT"), ("SYSTEM.DEFAULT.MODEL.QUEUE", "AMQ.1")] {
            let queue = original.instantiate(model, name, Timestamp::from_micros(0));
            original.insert(queue.unwrap());
        }
        let text = dump(&original);
        for expected in [
            "DEFINE QLOCAL('KEPT')",
            "DEFTYPE(TEMPDYN)",
            "TARGET('q')",
            "DEADQ(' ')",
            "NAMES('b', +\n      'A')",
        ] {
            assert!(text.contains(expected), "{expected}");
        }
        assert!(!text.contains("AMQ.1"));
        assert_eq!(dump(&catalog(&text)), text);
    }
}
