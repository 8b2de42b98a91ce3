//! What an attribute is, and how a value for it is checked.

use std::{ops::RangeInclusive, slice};

use ferrymq_proto::{
    ConnectionName, Error, LocalAddress, PeerPattern, QueueManagerName, QueueName, Reason,
    v1::Support,
};

use crate::{
    Value,
    spelling::{excerpt, suggestion},
};

const MAX_CONNECTION_NAME_CHARS: usize = 264;
const MAX_PEER_PATTERN_CHARS: usize = 1024;
const BLANKS: [char; 2] = [' ', '\t'];

/// One attribute's declaration.
#[derive(Clone, Copy, Debug)]
pub struct Attribute {
    keyword: &'static str,
    synonym: Option<&'static str>,
    domain: Domain,
    role: Role,
    default_text: &'static str,
    help: &'static str,
    support: Support,
    /// Those of its choices that are [`Support::Missing`].
    missing_choices: &'static [&'static str],
    secret: bool,
}

/// The values that an attribute takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Number {
        min: u32,
        max: u32,
        default: u32,
    },
    /// One of these keywords. The first is the default.
    Choice(&'static [&'static str]),
    /// A list of these keywords, in order of preference. The first alone is the default.
    Choices(&'static [&'static str]),
    /// One of these keywords, of which the first is the default, or a number.
    ChoiceOrNumber {
        choices: &'static [&'static str],
        max: u32,
    },
    /// Written bare in MQSC, or after `NO`.
    Flag {
        default: bool,
    },
    /// This and the rest are blank by default, unless the attribute says otherwise.
    Text {
        max_chars: usize,
    },
    /// Text for a fixed field of a structure, so it is measured in UTF-8.
    Field {
        max_bytes: usize,
    },
    QueueName,
    QueueManagerName,
    ProcessName,
    NamelistName,
    ClusterName,
    /// A list of names of any type of object.
    Names {
        max_items: usize,
    },
    /// A list of free texts.
    Texts {
        max_chars: usize,
    },
    ConnectionNames,
    LocalAddress,
    PeerPattern,
    Host,
}

/// Where an attribute's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Optional,
    /// It may not be left blank, except on a template.
    Required,
    /// It chooses among the kinds of an object type, and never changes.
    Subtype,
    /// Read-only, and stored with the definition.
    Stamp,
    /// Read-only, and never stored: the running queue manager supplies it.
    Live,
}

impl Attribute {
    pub const fn keyword(&self) -> &'static str {
        self.keyword
    }

    /// An older keyword that means the same.
    pub const fn synonym(&self) -> Option<&'static str> {
        self.synonym
    }

    /// Whether this is its keyword or its synonym, in any case.
    pub fn is_called(&self, keyword: &str) -> bool {
        let same = |own: &str| own.eq_ignore_ascii_case(keyword);
        same(self.keyword) || self.synonym.is_some_and(same)
    }

    pub const fn domain(&self) -> Domain {
        self.domain
    }

    pub const fn role(&self) -> Role {
        self.role
    }

    pub const fn help(&self) -> &'static str {
        self.help
    }

    pub const fn support(&self) -> Support {
        self.support
    }

    /// How far this value of it is honoured. The default always is.
    pub fn support_for(&self, value: &Value) -> Support {
        match value {
            Value::Text(choice) if self.missing_choices.contains(&choice.as_str()) => {
                Support::Missing
            }
            _ if value.is_blank() || *value == self.default_value() => Support::Implemented,
            _ => self.support,
        }
    }

    /// Its value is never shown.
    pub const fn is_secret(&self) -> bool {
        self.secret
    }

    pub const fn is_read_only(&self) -> bool {
        matches!(self.role, Role::Stamp | Role::Live)
    }

    pub fn default_value(&self) -> Value {
        match self.domain {
            Domain::Number { default, .. } => Value::Number(default.into()),
            Domain::Choice(choices) | Domain::ChoiceOrNumber { choices, .. } => {
                Value::Text(choices[0].to_owned())
            }
            Domain::Flag { default } => Value::Flag(default),
            Domain::Names { .. } | Domain::Texts { .. } => Value::List(Vec::new()),
            Domain::Choices(choices) => Value::List(vec![choices[0].to_owned()]),
            _ => Value::Text(self.default_text.to_owned()),
        }
    }

    /// The values allowed, in words.
    pub fn allowed(&self) -> String {
        match self.domain {
            Domain::Number { min, max, .. } => format!("a number from {min} to {max}"),
            Domain::Choice([others @ .., last]) if !others.is_empty() => {
                format!("{} or {last}", others.join(", "))
            }
            Domain::Choice(only) => only.concat(),
            Domain::Choices(choices) => format!("any of {}, with commas", choices.join(", ")),
            Domain::ChoiceOrNumber { choices, max } => {
                format!("{} or a number from 0 to {max}", choices.join(", "))
            }
            Domain::Flag { .. } => format!("{0} or NO{0}", self.keyword),
            Domain::Text { max_chars } => format!("text of up to {max_chars} characters"),
            Domain::Field { max_bytes } => format!("text of up to {max_bytes} bytes"),
            Domain::QueueName => "a queue name".to_owned(),
            Domain::QueueManagerName => "a queue manager name".to_owned(),
            Domain::ProcessName => "a process name".to_owned(),
            Domain::NamelistName => "a namelist name".to_owned(),
            Domain::ClusterName => "a cluster name".to_owned(),
            Domain::Names { max_items } => format!("up to {max_items} names, with commas"),
            Domain::Texts { max_chars } => {
                format!("texts of up to {max_chars} characters in all, with commas")
            }
            Domain::PeerPattern => "a name such as 'CN=app*,O=Bank'".to_owned(),
            Domain::ConnectionNames => "'host(port)', or several with commas".to_owned(),
            Domain::LocalAddress => {
                "'host', 'host(port)' or 'host(low,high)'; the host is optional".to_owned()
            }
            Domain::Host => "an IP address or a host name".to_owned(),
        }
    }

    /// Checks a value that an administrator gave, and returns it in its stored form.
    pub fn accept(&self, given: &Value) -> Result<Value, Error> {
        if self.is_read_only() {
            let cause = format!("attribute {} is read-only", self.keyword);
            return Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy("Leave it out."));
        }
        self.normalize(given)
    }

    pub(crate) fn normalize(&self, given: &Value) -> Result<Value, Error> {
        match (self.domain, given) {
            (Domain::Flag { .. }, Value::Flag(_)) => Ok(given.clone()),
            (Domain::Flag { .. }, _) => {
                let remedy = "Give a flag: true or false.";
                Err(self.refuse(given).with_remedy(remedy))
            }
            (Domain::Number { min, max, .. }, _) => self.check_number(given, min, max),
            (Domain::ChoiceOrNumber { max, .. }, _) if given.as_number().is_some() => {
                self.check_number(given, 0, max)
            }
            (
                Domain::Choice(choices) | Domain::ChoiceOrNumber { choices, .. },
                Value::Text(text),
            ) => self.choose(choices, text.trim()),
            (Domain::Choices(choices), Value::List(items)) => self.choose_each(choices, items),
            (Domain::Choices(choices), Value::Text(item)) => {
                self.choose_each(choices, slice::from_ref(item))
            }
            (Domain::Names { max_items }, Value::List(names)) => self.check_names(names, max_items),
            (Domain::Names { max_items }, Value::Text(name)) => {
                self.check_names(slice::from_ref(name), max_items)
            }
            (Domain::Texts { max_chars }, Value::List(items)) => self.check_texts(items, max_chars),
            (Domain::Texts { max_chars }, Value::Text(item)) => {
                self.check_texts(slice::from_ref(item), max_chars)
            }
            (_, Value::List(_)) => {
                let cause = format!("{} takes one value, not a list", self.keyword);
                let remedy = format!("Use {}.", self.allowed());
                Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy(remedy))
            }
            // Trailing blanks are padding, in MQSC and PCF alike.
            (_, Value::Text(text)) => self.check_text(text.trim_end_matches(BLANKS)),
            _ => Err(self.refuse(given)),
        }
    }

    fn check_number(&self, given: &Value, min: u32, max: u32) -> Result<Value, Error> {
        given
            .as_number()
            .filter(|number| (min.into()..=max.into()).contains(number))
            .map(Value::Number)
            .ok_or_else(|| self.refuse(given))
    }

    /// Blank items are left out, since `NAMES(' ')` is how MQSC empties a list.
    fn check_names(&self, names: &[String], max_items: usize) -> Result<Value, Error> {
        let names = names.iter().map(|name| name.trim_end_matches(BLANKS));
        let names = names.filter(|name| !name.is_empty());
        let count = names.clone().count();
        if count > max_items {
            let cause = format!("{} has {count} names", self.keyword);
            let remedy = format!("Use {}.", self.allowed());
            return Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy(remedy));
        }
        for name in names.clone() {
            check_object_name(name, "an object").map_err(|error| self.blame(&error))?;
        }
        Ok(Value::List(names.map(str::to_owned).collect()))
    }

    fn check_texts(&self, items: &[String], max_chars: usize) -> Result<Value, Error> {
        let items = items
            .iter()
            .map(|item| item.trim_end_matches(BLANKS).to_owned());
        let items: Vec<_> = items.filter(|item| !item.is_empty()).collect();
        check_free_text(&items.join(","), max_chars).map_err(|error| self.blame(&error))?;
        Ok(Value::List(items))
    }

    fn choose(&self, choices: &[&'static str], text: &str) -> Result<Value, Error> {
        if let Some(choice) = choices.iter().find(|c| c.eq_ignore_ascii_case(text)) {
            return Ok(Value::Text((*choice).to_owned()));
        }
        let error = self.refuse(&Value::Text(text.to_owned()));
        Err(match suggestion(text, choices.iter().copied()) {
            Some(remedy) => error.with_remedy(remedy),
            None => error,
        })
    }

    fn choose_each(&self, choices: &[&'static str], items: &[String]) -> Result<Value, Error> {
        let mut chosen = Vec::new();
        for item in items {
            let choice = self.choose(choices, item.trim())?.to_string();
            if !chosen.contains(&choice) {
                chosen.push(choice);
            }
        }
        if chosen.is_empty() {
            return Err(self.refuse(&Value::Text(String::new())));
        }
        Ok(Value::List(chosen))
    }

    fn check_text(&self, text: &str) -> Result<Value, Error> {
        let value = Value::Text(text.to_owned());
        let checked = match self.domain {
            _ if text.is_empty() => Ok(()),
            Domain::Text { max_chars } => check_free_text(text, max_chars),
            Domain::Field { max_bytes } => check_field(text, max_bytes),
            Domain::ProcessName => check_object_name(text, "a process"),
            Domain::NamelistName => check_object_name(text, "a namelist"),
            Domain::ClusterName => check_object_name(text, "a cluster"),
            Domain::QueueName => text.parse::<QueueName>().map(drop),
            Domain::QueueManagerName => text.parse::<QueueManagerName>().map(drop),
            Domain::ConnectionNames => check_free_text(text, MAX_CONNECTION_NAME_CHARS)
                .and_then(|()| ConnectionName::parse_list(text).map(drop)),
            Domain::LocalAddress => check_free_text(text, MAX_CONNECTION_NAME_CHARS)
                .and_then(|()| text.parse::<LocalAddress>().map(drop)),
            Domain::PeerPattern => check_free_text(text, MAX_PEER_PATTERN_CHARS)
                .and_then(|()| text.parse::<PeerPattern>().map(drop)),
            Domain::Host if ConnectionName::is_host(text) => Ok(()),
            _ => return Err(self.refuse(&value)),
        };
        checked.map(|()| value).map_err(|error| self.blame(&error))
    }

    fn blame(&self, error: &Error) -> Error {
        let cause = format!("in {}, {}", self.keyword, error.cause());
        Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy(error.remedy().to_owned())
    }

    fn refuse(&self, given: &Value) -> Error {
        let cause = match given.to_string().trim() {
            "" => format!("{} cannot be blank", self.keyword),
            _ if self.secret => format!("{} cannot have that value", self.keyword),
            text => format!("{} cannot be {}", self.keyword, excerpt(text)),
        };
        Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy(format!("Use {}.", self.allowed()))
    }
}

/// The vocabulary of the table.
impl Attribute {
    pub(crate) const fn new(keyword: &'static str, domain: Domain) -> Self {
        Self {
            keyword,
            synonym: None,
            domain,
            role: Role::Optional,
            default_text: "",
            help: "",
            support: Support::Implemented,
            missing_choices: &[],
            secret: false,
        }
    }

    pub(crate) const fn number(
        keyword: &'static str,
        range: RangeInclusive<u32>,
        default: u32,
    ) -> Self {
        let (min, max) = (*range.start(), *range.end());
        Self::new(keyword, Domain::Number { min, max, default })
    }

    pub(crate) const fn choice(keyword: &'static str, choices: &'static [&'static str]) -> Self {
        Self::new(keyword, Domain::Choice(choices))
    }

    pub(crate) const fn choice_or_number(
        keyword: &'static str,
        choices: &'static [&'static str],
        max: u32,
    ) -> Self {
        Self::new(keyword, Domain::ChoiceOrNumber { choices, max })
    }

    pub(crate) const fn text(keyword: &'static str, max_chars: usize) -> Self {
        Self::new(keyword, Domain::Text { max_chars })
    }

    pub(crate) const fn field(keyword: &'static str, max_bytes: usize) -> Self {
        Self::new(keyword, Domain::Field { max_bytes })
    }

    pub(crate) const fn formerly(self, synonym: &'static str) -> Self {
        Self {
            synonym: Some(synonym),
            ..self
        }
    }

    pub(crate) const fn by_default(self, default_text: &'static str) -> Self {
        Self {
            default_text,
            ..self
        }
    }

    pub(crate) const fn is(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub(crate) const fn means(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    /// It has no bearing on delivery or access here.
    pub(crate) const fn idle(self, help: &'static str) -> Self {
        Self {
            help,
            support: Support::Stored,
            ..self
        }
    }

    /// Ignoring it would mislead. `help` says what refuses to run while it is set.
    pub(crate) const fn missing(self, help: &'static str) -> Self {
        Self {
            help,
            support: Support::Missing,
            ..self
        }
    }

    pub(crate) const fn lacking(self, missing_choices: &'static [&'static str]) -> Self {
        Self {
            missing_choices,
            ..self
        }
    }

    pub(crate) const fn secret(self) -> Self {
        Self {
            secret: true,
            ..self
        }
    }
}

/// For the objects that are named as queues are. `what` is such as "a process".
pub(crate) fn check_object_name(name: &str, what: &str) -> Result<(), Error> {
    name.parse::<QueueName>().map(drop).map_err(|error| {
        let cause = format!("\"{}\" is not {what} name", excerpt(name));
        Error::new(error.reason(), cause).with_remedy(error.remedy().to_owned())
    })
}

pub(crate) fn check_free_text(text: &str, max_chars: usize) -> Result<(), Error> {
    check_printable(text)?;
    check_length(text.chars().count(), max_chars, "characters")
}

fn check_field(text: &str, max_bytes: usize) -> Result<(), Error> {
    check_printable(text)?;
    check_length(text.len(), max_bytes, "bytes in UTF-8")
}

/// Text is shown on terminals and dumped as one line of MQSC, so it holds no control characters.
fn check_printable(text: &str) -> Result<(), Error> {
    if let Some(control) = text.chars().find(|&c| c.is_control() && c != '\t') {
        let cause = format!("the text holds the control character {control:?}");
        return Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy("Remove it."));
    }
    Ok(())
}

fn check_length(length: usize, max: usize, unit: &str) -> Result<(), Error> {
    if length > max {
        let cause = format!("the text has {length} {unit}");
        let remedy = format!("Shorten it to {max}.");
        return Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy(remedy));
    }
    Ok(())
}
