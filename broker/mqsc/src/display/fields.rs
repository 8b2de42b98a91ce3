//! What a DISPLAY can show, and how object definitions supply it.

use ferrymq_objects::{Domain, Kind, Role, Value, command_noun, type_keyword};
use ferrymq_proto::v1::{self, ObjectType};

use super::Row;

/// Something that can be named in a DISPLAY or its WHERE.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub keyword: &'static str,
    pub(super) synonym: Option<&'static str>,
    pub help: &'static str,
    pub(super) shown: Shown,
    pub(super) shape: Shape,
}

/// When a field is shown without being named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shown {
    Always,
    /// When the command names no fields, and its name is not generic.
    ForOneObject,
    OnRequest,
    /// It has no value, so not even ALL shows it.
    Blank,
}

/// What a WHERE may compare a field with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Text,
    Number,
    Flag,
    Choice(&'static [&'static str]),
    ChoiceOrNumber(&'static [&'static str]),
    List,
}

/// The name, the type, then the attributes by keyword.
pub(super) fn of_objects(object_type: ObjectType) -> Vec<Field> {
    let name = name_keyword(object_type);
    let attributes = kinds_of(object_type).flat_map(Kind::attributes);
    let ordinary = attributes.filter(|it| it.role() != Role::Subtype && it.keyword() != name);
    let mut fields: Vec<_> = ordinary
        .map(|attribute| Field {
            keyword: attribute.keyword(),
            synonym: attribute.synonym(),
            help: attribute.help(),
            shown: Shown::ForOneObject,
            shape: match attribute.domain() {
                Domain::Number { .. } => Shape::Number,
                Domain::Flag { .. } => Shape::Flag,
                Domain::Choice(choices) => Shape::Choice(choices),
                Domain::ChoiceOrNumber { choices, .. } => Shape::ChoiceOrNumber(choices),
                Domain::Names { .. } | Domain::Choices(_) | Domain::Texts { .. } => Shape::List,
                _ => Shape::Text,
            },
        })
        .collect();
    fields.sort_by_key(|field| field.keyword);
    fields.dedup_by(|next, kept| {
        let is_same = next.keyword == kept.keyword;
        // Kinds that differ in their choices are compared as text.
        if is_same && matches!((kept.shape, next.shape), (Shape::Choice(one), Shape::Choice(other)) if other.iter().any(|it| !one.contains(it))) {
            kept.shape = Shape::Text;
        }
        is_same
    });

    let subtype = Kind::subtype_keyword(object_type).or((name == "QUEUE").then_some("TYPE"));
    let heading = [name].into_iter().chain(subtype).map(|keyword| Field {
        keyword,
        synonym: None,
        help: "",
        shown: Shown::Always,
        shape: Shape::Text,
    });
    heading.chain(fields).collect()
}

/// DISPLAY CHANNEL covers CLNTCONN too.
pub(super) fn kinds_of(object_type: ObjectType) -> impl Iterator<Item = Kind> {
    Kind::within(object_type)
        .chain((object_type == ObjectType::Channel).then_some(Kind::ClientConnection))
}

pub(super) fn object_row(object: v1::Object) -> Row {
    let object_type = object.r#type();
    let attributes = object.attributes.into_iter();
    let mut row: Row = attributes
        .filter_map(|(keyword, wire)| Some((keyword, Value::from_wire(&wire)?)))
        .collect();
    row.insert(name_keyword(object_type).into(), Value::Text(object.name));
    row.entry("TYPE".into())
        .or_insert(Value::Text(type_keyword(object_type).into()));
    row
}

pub(super) fn name_keyword(object_type: ObjectType) -> &'static str {
    match object_type {
        ObjectType::Qmgr => "QMNAME",
        ObjectType::Queue
        | ObjectType::Qlocal
        | ObjectType::Qremote
        | ObjectType::Qalias
        | ObjectType::Qmodel => "QUEUE",
        other => command_noun(other),
    }
}
