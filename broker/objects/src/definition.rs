//! One object's definition.

use std::collections::{BTreeMap, BTreeSet};

use ferrymq_proto::{
    Error, Reason, Timestamp,
    v1::{self, ObjectType},
};

use crate::{
    Attribute, ClusterSettings, Config, Kind, Role, Value,
    config::{Values, obstacle},
    table::{ALTDATE, ALTTIME, CRDATE, CRTIME, NAMCOUNT, NAMES, ONE_OR_A_LIST, QMNAME},
    unknown_attribute,
};

/// Stands for a secret that is set.
pub const MASK: &str = "********";

/// Attributes as they travel, by keyword in any case.
pub(crate) type Given = BTreeMap<String, v1::Value>;

/// An object's name, and a checked value for each of its stored attributes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    kind: Kind,
    name: String,
    values: BTreeMap<&'static str, Value>,
}

impl Definition {
    /// Reads what [`Self::to_object`] made. An attribute that is missing, as in an older store,
    /// takes the table's default.
    pub fn from_object(object: &v1::Object) -> Result<Self, Error> {
        let object_type = object.r#type();
        let subtype = given_subtype(object_type, &object.attributes);
        let kind = Kind::resolve(object_type, subtype.as_deref())?;
        kind.check_name(&object.name)?;
        let mut definition = Self::with_defaults(kind, &object.name);
        for (keyword, wire) in &object.attributes {
            let (attribute, value) = definition.decode(keyword, wire)?;
            if attribute.role() != Role::Live {
                let value = attribute.normalize(&value)?;
                definition.values.insert(attribute.keyword(), value);
            }
        }
        definition.derive_read_only();
        Ok(definition)
    }

    /// Every stored attribute. This is also the form kept on disk.
    pub fn to_object(&self) -> v1::Object {
        let values = self.values.iter();
        v1::Object {
            r#type: self.object_type().into(),
            name: self.name.clone(),
            attributes: values
                .map(|(&keyword, value)| (keyword.to_owned(), value.to_wire()))
                .collect(),
        }
    }

    /// The same with its secrets masked, for whoever asks.
    pub fn to_shown_object(&self) -> v1::Object {
        let mut object = self.to_object();
        let secrets = self.kind.attributes().iter().filter(|it| it.is_secret());
        for keyword in secrets.map(Attribute::keyword) {
            if !self.values[keyword].is_blank() {
                object
                    .attributes
                    .insert(keyword.to_owned(), Value::Text(MASK.into()).to_wire());
            }
        }
        object
    }

    /// Why it must not run: it asks for something that is not offered.
    pub fn obstacle(&self) -> Option<Error> {
        let subject = format!("{} {}", self.kind.noun(), self.name);
        let whole = self.kind.lack().map(|lack| {
            Error::new(
                Reason::FUNCTION_NOT_SUPPORTED,
                format!("{subject} is only stored"),
            )
            .with_remedy(lack)
        });
        let error = whole.or_else(|| obstacle(&subject, self.kind.attributes(), &self.values))?;
        Some(error.with_object(&self.name))
    }

    pub(crate) fn values(&self) -> Values<'_> {
        Values(&self.values)
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn object_type(&self) -> ObjectType {
        self.kind.object_type()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is the SYSTEM object that supplies its kind's defaults.
    pub fn is_template(&self) -> bool {
        self.kind.template() == Some(&self.name)
    }

    /// The value of a stored attribute, by upper-case keyword.
    pub fn value(&self, keyword: &str) -> Option<&Value> {
        self.values.get(keyword)
    }

    pub fn config(&self) -> Config {
        Config::read(self.kind, &self.values)
    }

    /// `None` unless it is of a kind that can belong to a cluster.
    pub fn cluster_settings(&self) -> Option<ClusterSettings> {
        ClusterSettings::read(self.kind, &self.values)
    }

    /// The sender that another member's CLUSRCVR describes. That member may run a later version, so
    /// attributes that are unknown here are passed over.
    pub fn sender_to(receiver: &v1::Object) -> Result<Self, Error> {
        Kind::ClusterSender.check_name(&receiver.name)?;
        let mut sender = Self::with_defaults(Kind::ClusterSender, &receiver.name);
        for (keyword, wire) in &receiver.attributes {
            if let Some(attribute) = sender
                .kind
                .attribute(keyword)
                .filter(|it| !it.is_read_only())
                && let Some(Ok(value)) = Value::from_wire(wire).map(|it| attribute.accept(&it))
            {
                sender.values.insert(attribute.keyword(), value);
            }
        }
        sender.check_required().map(|()| sender)
    }

    pub(crate) fn with_defaults(kind: Kind, name: &str) -> Self {
        let stored = kind.attributes().iter().filter(|a| a.role() != Role::Live);
        let mut definition = Self {
            kind,
            name: name.to_owned(),
            values: stored.map(|a| (a.keyword(), a.default_value())).collect(),
        };
        definition.derive_read_only();
        definition
    }

    /// The local queue that opening a model queue makes. DEFTYPE comes with the rest.
    pub(crate) fn from_model(model: &Self, name: &str, now: Timestamp) -> Self {
        let mut queue = Self::with_defaults(Kind::LocalQueue, name);
        queue.values.extend(model.values.clone());
        queue.stamp_creation(now);
        queue.stamp(ALTDATE, ALTTIME, now);
        queue
    }

    /// Takes what an administrator can set from another object of its kind.
    pub(crate) fn copy_settings(&mut self, model: &Self) {
        let attributes = self.kind.attributes().iter();
        for keyword in attributes
            .filter(|a| !a.is_read_only())
            .map(|a| a.keyword())
        {
            self.values.insert(keyword, model.values[keyword].clone());
        }
    }

    pub(crate) fn stamp_creation(&mut self, now: Timestamp) {
        self.stamp(CRDATE, CRTIME, now);
    }

    /// Sets the attributes given, and checks the whole.
    pub(crate) fn changed(mut self, given: &Given, now: Timestamp) -> Result<Self, Error> {
        self.set(given)
            .and_then(|()| self.check_required())
            .and_then(|()| self.check_exclusive())
            .map_err(|error| error.with_object(&self.name))?;
        self.derive_read_only();
        self.stamp(ALTDATE, ALTTIME, now);
        Ok(self)
    }

    fn set(&mut self, given: &Given) -> Result<(), Error> {
        let mut seen = BTreeSet::new();
        for (keyword, wire) in given {
            let (attribute, value) = self.decode(keyword, wire)?;
            let keyword = attribute.keyword();
            if !seen.insert(keyword) {
                let cause = format!("attribute {keyword} is given twice");
                let error = Error::new(Reason::ATTR_VALUE_ERROR, cause);
                return Err(error.with_remedy("Give it once."));
            }
            self.values.insert(keyword, attribute.accept(&value)?);
        }
        Ok(())
    }

    fn check_required(&self) -> Result<(), Error> {
        let lacking =
            |a: &&Attribute| a.role() == Role::Required && self.values[a.keyword()].is_blank();
        match self.kind.attributes().iter().find(lacking) {
            Some(attribute) if !self.is_template() => {
                let keyword = attribute.keyword();
                let cause = format!("{} {} needs {keyword}", self.kind.noun(), self.name);
                let remedy = format!("Set {keyword} to {}.", attribute.allowed());
                Err(Error::new(Reason::PARM_MISSING, cause).with_remedy(remedy))
            }
            _ => Ok(()),
        }
    }

    fn check_exclusive(&self) -> Result<(), Error> {
        let is_set = |keyword: &&str| self.value(keyword).is_some_and(|value| !value.is_blank());
        let Some([one, list]) = ONE_OR_A_LIST
            .into_iter()
            .find(|pair| pair.iter().all(is_set))
        else {
            return Ok(());
        };
        let cause = format!(
            "{} {} would have both {one} and {list}",
            self.kind.noun(),
            self.name
        );
        Err(Error::new(Reason::ATTR_VALUE_ERROR, cause)
            .with_remedy(format!("Blank one of them, as with {one}(' ').")))
    }

    fn decode(
        &self,
        keyword: &str,
        wire: &v1::Value,
    ) -> Result<(&'static Attribute, Value), Error> {
        let Some(attribute) = self.kind.attribute(keyword) else {
            let settable = self.kind.attributes().iter().filter(|a| !a.is_read_only());
            let known: Vec<_> = settable.map(Attribute::keyword).collect();
            let (owner, keyword) = (self.kind.to_string(), keyword.to_ascii_uppercase());
            return Err(unknown_attribute(&owner, &keyword, &known));
        };
        let value = Value::from_wire(wire).ok_or_else(|| {
            let cause = format!("{} has no text, number, flag or list", attribute.keyword());
            Error::new(Reason::ATTR_VALUE_ERROR, cause)
                .with_remedy(format!("Use {}.", attribute.allowed()))
        })?;
        Ok((attribute, value))
    }

    /// Sets the attributes that only repeat what the rest of the definition says.
    fn derive_read_only(&mut self) {
        if self.kind == Kind::QueueManager {
            self.values
                .insert(QMNAME.keyword(), Value::Text(self.name.clone()));
        }
        if let Some(Value::List(names)) = self.value(NAMES.keyword()) {
            let count = Value::Number(names.len() as i64);
            self.values.insert(NAMCOUNT.keyword(), count);
        }
    }

    fn stamp(&mut self, date: Attribute, time: Attribute, now: Timestamp) {
        let (date_text, time_text) = date_and_time(now);
        for (attribute, text) in [(date, date_text), (time, time_text)] {
            if let Some(value) = self.values.get_mut(attribute.keyword()) {
                *value = Value::Text(text);
            }
        }
    }
}

/// A moment as MQSC shows it, in UTC: `2025-05-06` and `20.43.19`.
pub fn date_and_time(moment: Timestamp) -> (String, String) {
    let micros = i64::try_from(moment.as_micros()).unwrap_or(i64::MAX);
    let moment = jiff::Timestamp::from_microsecond(micros).unwrap_or(jiff::Timestamp::MAX);
    let show = |format| moment.strftime(format).to_string();
    (show("%Y-%m-%d"), show("%H.%M.%S"))
}

/// The value given for CHLTYPE or its like, if any.
pub(crate) fn given_subtype(object_type: ObjectType, given: &Given) -> Option<String> {
    let keyword = Kind::subtype_keyword(object_type)?;
    let (_, wire) = given
        .iter()
        .find(|(k, _)| k.eq_ignore_ascii_case(keyword))?;
    Value::from_wire(wire).map(|value| value.to_string())
}
