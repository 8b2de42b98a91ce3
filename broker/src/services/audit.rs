//! Administrative changes in words, without their secrets.

use std::collections::BTreeMap;

use ferrymq_objects::{Kind, MASK, Value, command_noun};
use ferrymq_proto::v1::{self, ObjectType};
use ferrymq_security::{authority_command, rule_command};

pub fn define(request: &v1::DefineObjectRequest) -> String {
    let like = Some(&request.like)
        .filter(|name| !name.is_empty())
        .map(|name| format!(" LIKE({name})"));
    let replace = if request.replace { " REPLACE" } else { "" };
    let object = object(request.r#type(), &request.name, &request.attributes);
    format!("DEFINE {object}{}{replace}", like.unwrap_or_default())
}

pub fn alter(request: &v1::AlterObjectRequest) -> String {
    format!(
        "ALTER {}",
        object(request.r#type(), &request.name, &request.attributes)
    )
}

pub fn delete(request: &v1::DeleteObjectRequest) -> String {
    let purge = if request.purge { " PURGE" } else { "" };
    format!(
        "DELETE {}{purge}",
        object(request.r#type(), &request.name, &BTreeMap::new())
    )
}

pub fn resolve(request: &v1::ResolveChannelRequest) -> String {
    let action = request
        .action()
        .as_str_name()
        .trim_start_matches("RESOLVE_ACTION_");
    let through = request
        .sequence_number
        .map(|number| format!(" SEQNUM({number})"));
    format!(
        "RESOLVE CHANNEL({}) ACTION({action}){}",
        request.name,
        through.unwrap_or_default()
    )
}

pub fn set_rule(request: &v1::SetChannelRuleRequest) -> String {
    let action = request.action().max(v1::ChannelRuleAction::Add);
    let action = action
        .as_str_name()
        .trim_start_matches("CHANNEL_RULE_ACTION_");
    format!(
        "{} ACTION({action})",
        rule_command(&request.rule.clone().unwrap_or_default())
    )
}

pub fn set_authority(request: &v1::SetAuthorityRequest) -> String {
    let command = authority_command(&request.record.clone().unwrap_or_default());
    match request.remove.is_empty() {
        true => command,
        false => format!("{command} AUTHRMV({})", request.remove.join(",")),
    }
}

pub fn delete_authority(request: &v1::DeleteAuthorityRequest) -> String {
    let record = v1::AuthorityRecord {
        rights: Vec::new(),
        ..request.record.clone().unwrap_or_default()
    };
    authority_command(&record)
        .replacen("SET", "DELETE", 1)
        .replace(" AUTHADD(NONE)", "")
}

pub fn set_user(request: &v1::SetUserRequest) -> String {
    let verb = if request.create { "add" } else { "change" };
    let password = request.password.as_ref().map(|_| " password");
    let groups = request
        .groups
        .as_ref()
        .map(|groups| format!(" groups({})", groups.items.join(",")));
    format!(
        "user {verb} {}{}{}",
        request.name,
        password.unwrap_or_default(),
        groups.unwrap_or_default()
    )
}

fn object(object_type: ObjectType, name: &str, attributes: &BTreeMap<String, v1::Value>) -> String {
    let mut text = command_noun(object_type).to_owned();
    if object_type != ObjectType::Qmgr {
        text += &format!("({name})");
    }
    for (keyword, wire) in attributes {
        let is_secret = Kind::within(object_type)
            .filter_map(|kind| kind.attribute(keyword))
            .any(|it| it.is_secret());
        text += &match Value::from_wire(wire) {
            Some(Value::Flag(true)) | None => format!(" {keyword}"),
            Some(Value::Flag(false)) => format!(" NO{keyword}"),
            Some(_) if is_secret => format!(" {keyword}({MASK})"),
            Some(value) => format!(" {keyword}({value})"),
        };
    }
    text
}
