//! A queue manager's definitions, and the rules of DEFINE and ALTER.

use std::{collections::BTreeMap, ops::Bound};

use ferrymq_proto::{
    Error, QueueManagerName, Reason, Timestamp,
    v1::{self, ObjectType},
};

use crate::{
    Definition, Kind,
    definition::given_subtype,
    excerpt,
    kind::{namespace, no_single_type},
    type_keyword, type_noun,
};

/// Every object of one queue manager.
#[derive(Clone, Debug)]
pub struct Catalog {
    /// By namespace, then by [`key`].
    namespaces: BTreeMap<ObjectType, BTreeMap<String, Definition>>,
}

/// Whether `name` is `pattern`, or starts as it does before a final `*`. Empty matches all.
pub fn name_matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => pattern.is_empty() || pattern == name,
    }
}

impl Catalog {
    /// Holds the queue manager's own definition and the templates, with the table's defaults.
    pub fn new(queue_manager: &QueueManagerName) -> Self {
        let mut catalog = Self {
            namespaces: BTreeMap::new(),
        };
        for kind in Kind::ALL {
            let name = kind.template().unwrap_or(queue_manager.as_str());
            catalog.insert(Definition::with_defaults(kind, name));
        }
        catalog
    }

    /// Works out what a DEFINE would make. Nothing changes until it is inserted.
    pub fn define(
        &self,
        request: &v1::DefineObjectRequest,
        now: Timestamp,
    ) -> Result<Definition, Error> {
        let (object_type, name) = (request.r#type(), request.name.as_str());
        if object_type == ObjectType::Qmgr {
            let cause = "a queue manager cannot be defined";
            return Err(Error::new(Reason::OBJECT_TYPE_ERROR, cause)
                .with_remedy("Alter this one, or make another with `ferry create`."));
        }
        let subtype = given_subtype(object_type, &request.attributes);
        let kind = Kind::resolve(object_type, subtype.as_deref())?;
        kind.check_name(name)?;

        let mut definition = match self.get(object_type, name) {
            Some(existing) if existing.kind() != kind => {
                return Err(wrong_type(existing, kind.noun()));
            }
            Some(existing) if request.replace => existing.clone(),
            Some(existing) => return Err(already_exists(existing)),
            None => {
                let mut created = Definition::with_defaults(kind, name);
                created.stamp_creation(now);
                created
            }
        };
        match self.model(kind, &request.like)? {
            Some(model) => definition.copy_settings(model),
            None => definition.copy_settings(&Definition::with_defaults(kind, name)),
        }
        definition.changed(&request.attributes, now)
    }

    /// Works out what an ALTER would make. Nothing changes until it is inserted.
    pub fn alter(
        &self,
        request: &v1::AlterObjectRequest,
        now: Timestamp,
    ) -> Result<Definition, Error> {
        let object_type = request.r#type();
        if object_type == ObjectType::Queue {
            return Err(no_single_type());
        }
        let existing = self.find(object_type, &request.name)?;
        if let Some(subtype) = given_subtype(object_type, &request.attributes) {
            let kind = Kind::resolve(object_type, Some(&subtype))?;
            if kind != existing.kind() {
                return Err(wrong_type(existing, kind.noun()));
            }
        }
        existing.clone().changed(&request.attributes, now)
    }

    /// Works out the dynamic queue that opening a model queue would make. Nothing changes until it
    /// is inserted.
    pub fn instantiate(
        &self,
        model: &str,
        name: &str,
        now: Timestamp,
    ) -> Result<Definition, Error> {
        let model = self.find(ObjectType::Qmodel, model)?;
        Kind::LocalQueue.check_name(name)?;
        if let Some(existing) = self.get(ObjectType::Queue, name) {
            let remedy = "Choose another name for the dynamic queue, or end it with *.";
            return Err(already_exists(existing).with_remedy(remedy));
        }
        Ok(Definition::from_model(model, name, now))
    }

    /// Adds a definition, or replaces the one of its name.
    pub fn insert(&mut self, definition: Definition) {
        let object_type = definition.object_type();
        let key = key(object_type, definition.name()).to_owned();
        let objects = self.namespaces.entry(namespace(object_type)).or_default();
        objects.insert(key, definition);
    }

    /// Removes what [`Self::find`] finds, if anything. The queue manager's own definition stays.
    pub fn remove(&mut self, object_type: ObjectType, name: &str) {
        let found = self.get(object_type, name).map(Definition::kind);
        if found.is_some_and(|kind| kind != Kind::QueueManager && kind.is_within(object_type))
            && let Some(objects) = self.namespaces.get_mut(&namespace(object_type))
        {
            objects.remove(name);
        }
    }

    /// `ObjectType::Queue` finds any type of queue, and `ObjectType::Qmgr` ignores the name.
    pub fn find(&self, object_type: ObjectType, name: &str) -> Result<&Definition, Error> {
        if object_type == ObjectType::Unspecified {
            return Err(no_single_type());
        }
        match self.get(object_type, name) {
            Some(found) if found.kind().is_within(object_type) => Ok(found),
            Some(found) => Err(wrong_type(found, type_keyword(object_type))),
            None => Err(self.not_found(object_type, name)),
        }
    }

    /// The objects whose names match, in order of name. An unspecified type stands for all.
    pub fn matching(
        &self,
        object_type: ObjectType,
        pattern: &str,
    ) -> impl Iterator<Item = &Definition> {
        let pattern = key(object_type, pattern);
        let first = Bound::Included(pattern.strip_suffix('*').unwrap_or(pattern));
        let matches = move |definition: &&Definition| name_matches(pattern, definition.name());
        self.namespaces
            .values()
            .flat_map(move |objects| {
                let from_first = objects.range::<str, _>((first, Bound::Unbounded));
                from_first.map(|(_, found)| found).take_while(matches)
            })
            .filter(move |definition| definition.kind().is_within(object_type))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Definition> {
        self.namespaces.values().flat_map(BTreeMap::values)
    }

    /// Whatever has this name in the type's namespace.
    fn get(&self, object_type: ObjectType, name: &str) -> Option<&Definition> {
        let objects = self.namespaces.get(&namespace(object_type))?;
        objects.get(key(object_type, name))
    }

    /// The object that supplies what a DEFINE leaves out. `None` if the template was deleted.
    fn model(&self, kind: Kind, like: &str) -> Result<Option<&Definition>, Error> {
        let object_type = kind.object_type();
        if like.is_empty() {
            let template = kind.template().and_then(|name| self.get(object_type, name));
            return Ok(template.filter(|template| template.kind() == kind));
        }
        let model = self.find(namespace(object_type), like)?;
        if model.kind() != kind {
            let (found, wanted) = (model.kind().noun(), kind.noun());
            let cause = format!("LIKE names {like}, which is a {found} and not a {wanted}");
            return Err(Error::new(Reason::LIKE_OBJECT_WRONG_TYPE, cause).with_object(like));
        }
        Ok(Some(model))
    }

    fn not_found(&self, object_type: ObjectType, name: &str) -> Error {
        let reason = match object_type {
            ObjectType::Channel => Reason::CHANNEL_NOT_FOUND,
            _ => Reason::UNKNOWN_OBJECT_NAME,
        };
        let shown = excerpt(name);
        let cause = format!("{} {shown} is not defined", type_noun(object_type));
        let error = Error::new(reason, cause).with_object(shown);
        let other_cases = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
        match other_cases.iter().find_map(|n| self.get(object_type, n)) {
            Some(similar) => error.with_remedy(format!(
                "Use '{}': case matters, and MQSC folds unquoted names to upper case.",
                similar.name()
            )),
            None => error,
        }
    }
}

/// There is one queue manager, so its name is no part of its key.
fn key(object_type: ObjectType, name: &str) -> &str {
    match object_type {
        ObjectType::Qmgr => "",
        _ => name,
    }
}

fn already_exists(existing: &Definition) -> Error {
    let name = existing.name();
    let cause = format!("{} {name} already exists", existing.kind().noun());
    Error::new(Reason::OBJECT_ALREADY_EXISTS, cause).with_object(name)
}

fn wrong_type(existing: &Definition, wanted: &str) -> Error {
    let (name, found) = (existing.name(), existing.kind().noun());
    let cause = format!("{name} is a {found}, not a {wanted}");
    Error::new(Reason::OBJECT_WRONG_TYPE, cause).with_object(name)
}
