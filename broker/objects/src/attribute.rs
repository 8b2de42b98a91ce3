//! What an attribute is, and how a value for it is checked.

use std::{fmt, ops::RangeInclusive};

use ferrymq_proto::{ConnectionName, Error, QueueManagerName, QueueName, Reason, v1};

use crate::spelling::{excerpt, suggestion};

const MAX_CONNECTION_NAME_CHARS: usize = 264;

/// One attribute's declaration.
#[derive(Debug)]
pub struct Attribute {
    keyword: &'static str,
    domain: Domain,
    role: Role,
    help: &'static str,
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
    /// Written bare in MQSC, or after `NO`.
    Flag {
        default: bool,
    },
    /// This and the rest are blank by default.
    Text {
        max_chars: usize,
    },
    QueueName,
    QueueManagerName,
    ConnectionNames,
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

/// An attribute's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Text(String),
    Number(i64),
    Flag(bool),
}

impl Attribute {
    pub const fn keyword(&self) -> &'static str {
        self.keyword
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

    pub const fn is_read_only(&self) -> bool {
        matches!(self.role, Role::Stamp | Role::Live)
    }

    pub fn default_value(&self) -> Value {
        match self.domain {
            Domain::Number { default, .. } => Value::Number(default.into()),
            Domain::Choice(choices) => Value::Text(choices[0].to_owned()),
            Domain::Flag { default } => Value::Flag(default),
            _ => Value::Text(String::new()),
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
            Domain::Flag { .. } => format!("{0} or NO{0}", self.keyword),
            Domain::Text { max_chars } => format!("text of up to {max_chars} characters"),
            Domain::QueueName => "a queue name".to_owned(),
            Domain::QueueManagerName => "a queue manager name".to_owned(),
            Domain::ConnectionNames => "'host(port)', or several with commas".to_owned(),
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
            (Domain::Number { min, max, .. }, _) => given
                .as_number()
                .filter(|number| (min.into()..=max.into()).contains(number))
                .map(Value::Number)
                .ok_or_else(|| self.refuse(given)),
            (Domain::Choice(choices), Value::Text(text)) => self.choose(choices, text.trim()),
            // Trailing blanks are padding, in MQSC and PCF alike.
            (_, Value::Text(text)) => self.check_text(text.trim_end_matches([' ', '\t'])),
            _ => Err(self.refuse(given)),
        }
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

    fn check_text(&self, text: &str) -> Result<Value, Error> {
        let value = Value::Text(text.to_owned());
        let checked = match self.domain {
            _ if text.is_empty() => Ok(()),
            Domain::Text { max_chars } => check_free_text(text, max_chars),
            Domain::QueueName => text.parse::<QueueName>().map(drop),
            Domain::QueueManagerName => text.parse::<QueueManagerName>().map(drop),
            Domain::ConnectionNames => check_free_text(text, MAX_CONNECTION_NAME_CHARS)
                .and_then(|()| ConnectionName::parse_list(text).map(drop)),
            Domain::Host if ConnectionName::is_host(text) => Ok(()),
            _ => return Err(self.refuse(&value)),
        };
        checked.map(|()| value).map_err(|error| {
            let cause = format!("in {}, {}", self.keyword, error.cause());
            Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy(error.remedy().to_owned())
        })
    }

    fn refuse(&self, given: &Value) -> Error {
        let cause = match given.to_string().trim() {
            "" => format!("{} cannot be blank", self.keyword),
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
            domain,
            role: Role::Optional,
            help: "",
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

    pub(crate) const fn text(keyword: &'static str, max_chars: usize) -> Self {
        Self::new(keyword, Domain::Text { max_chars })
    }

    pub(crate) const fn is(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub(crate) const fn means(self, help: &'static str) -> Self {
        Self { help, ..self }
    }
}

impl Value {
    /// `None` for an empty value, and for a list, which no attribute takes.
    pub fn from_wire(wire: &v1::Value) -> Option<Self> {
        match wire.kind.as_ref()? {
            v1::value::Kind::Text(text) => Some(Self::Text(text.clone())),
            v1::value::Kind::Number(number) => Some(Self::Number(*number)),
            v1::value::Kind::Flag(flag) => Some(Self::Flag(*flag)),
            v1::value::Kind::List(_) => None,
        }
    }

    pub fn to_wire(&self) -> v1::Value {
        let kind = match self {
            Self::Text(text) => v1::value::Kind::Text(text.clone()),
            Self::Number(number) => v1::value::Kind::Number(*number),
            Self::Flag(flag) => v1::value::Kind::Flag(*flag),
        };
        v1::Value { kind: Some(kind) }
    }

    /// The number that it is, or that its text spells.
    pub fn as_number(&self) -> Option<i64> {
        match self {
            Self::Text(text) => text.trim().parse().ok(),
            Self::Number(number) => Some(*number),
            Self::Flag(_) => None,
        }
    }

    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
        }
    }
}

/// Text is shown on terminals and dumped as one line of MQSC, so it holds no control characters.
fn check_free_text(text: &str, max_chars: usize) -> Result<(), Error> {
    if let Some(control) = text.chars().find(|&c| c.is_control() && c != '\t') {
        let cause = format!("the text holds the control character {control:?}");
        return Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy("Remove it."));
    }
    let length = text.chars().count();
    if length > max_chars {
        let cause = format!("the text has {length} characters");
        let remedy = format!("Shorten it to {max_chars}.");
        return Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy(remedy));
    }
    Ok(())
}
