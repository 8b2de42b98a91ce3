//! The configuration, as MQSC.

use ferrymq_objects::{
    Attribute, CLUSTER_TRANSMISSION_PREFIX, Domain, Kind, Value, command_noun, standard_objects,
};
use ferrymq_proto::{
    Channel, Error, Reason,
    v1::{self, ObjectType},
};

use ferrymq_security::{authority_command, default_rules, quoted, rule_command, rule_keyword};

use crate::execute::{admin, answer};

type Attributes = std::collections::BTreeMap<String, v1::Value>;

const BANNER: &str = "* A FerryMQ configuration. Replay it with `ferry mqsc QM -f FILE`.\n* Users, pairings and the passwords in definitions are left out.";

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
    let rules = answer(
        admin
            .list_channel_rules(v1::ListChannelRulesRequest {})
            .await,
    )?
    .rules;
    let records = answer(admin.list_authorities(v1::ListAuthoritiesRequest {}).await)?.records;
    let security =
        Vec::from_iter(rule_commands(&rules).chain(records.iter().map(authority_command)));
    Ok([script(&objects)?, security.join("\n")].join("\n\n"))
}

/// A new queue manager has rules that this one may have lost.
fn rule_commands(rules: &[v1::ChannelRule]) -> impl Iterator<Item = String> {
    let is_gone = |default: &v1::ChannelRule| {
        let selector = |rule: &v1::ChannelRule| {
            (
                rule.r#type,
                [&rule.profile, &rule.subject, &rule.issuer, &rule.address].map(String::clone),
            )
        };
        rules.iter().all(|rule| selector(rule) != selector(default))
    };
    let removals = default_rules().into_iter().filter(is_gone).map(|rule| {
        format!(
            "SET CHLAUTH({}) TYPE({}) ACTION(REMOVEALL)",
            quoted(&rule.profile),
            rule_keyword(rule.r#type())
        )
    });
    let settings = rules
        .iter()
        .map(|rule| format!("{} ACTION(REPLACE)", rule_command(rule)));
    removals.chain(settings)
}

fn script(objects: &[v1::Object]) -> Result<String, Error> {
    let mut commands = vec![BANNER.to_owned()];
    for standard in standard_objects() {
        let subtype = |attributes: &Attributes| attributes.get("CHLTYPE").cloned();
        let is_kept = |object: &v1::Object| {
            (object.r#type, &object.name, subtype(&object.attributes))
                == (
                    standard.r#type,
                    &standard.name,
                    subtype(&standard.attributes),
                )
        };
        if !objects.iter().any(is_kept) {
            commands.push(format!(
                "DELETE {}({}) IGNSTATE(YES)",
                command_noun(standard.r#type()),
                quoted(&standard.name)
            ));
        }
    }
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
    let subtype =
        subtype_keyword.and_then(|keyword| Value::from_wire(object.attributes.get(keyword)?));
    let kind = Kind::resolve(object_type, subtype.map(|it| it.to_string()).as_deref()).ok();
    let mut settings = Vec::new();
    for (keyword, wire) in &object.attributes {
        let attribute = kind.and_then(|kind| kind.attribute(keyword));
        if attribute.is_some_and(|it| it.is_read_only() || it.is_secret()) {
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
            let (noun, name) = (command_noun(object_type), quoted(&object.name));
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

#[cfg(test)]
mod tests {
    use ferrymq_objects::{Catalog, Definition};
    use ferrymq_proto::Timestamp;

    use super::*;
    use crate::testing::catalog;

    fn dump(catalog: &Catalog) -> String {
        let text = script(&Vec::from_iter(catalog.iter().map(Definition::to_object))).unwrap();
        // A bare catalogue lacks the standard objects.
        Vec::from_iter(text.lines().filter(|line| !line.starts_with("DELETE"))).join("\n")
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
