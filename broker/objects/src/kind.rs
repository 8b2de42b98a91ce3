//! The kinds of object: each object type, and each type of channel.

use std::{fmt, sync::LazyLock};

use ferrymq_proto::{
    ChannelName, Error, ListenerName, QueueManagerName, QueueName, Reason,
    v1::{self, ObjectType, Support},
};
use rustc_hash::FxHashMap;

use crate::{
    Attribute, Domain, Role,
    attribute::{check_free_text, check_object_name},
    spelling::{excerpt, suggestion},
    table,
};

/// A sort of object that has its own set of attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    QueueManager,
    LocalQueue,
    AliasQueue,
    RemoteQueue,
    ModelQueue,
    Sender,
    Server,
    Receiver,
    Requester,
    ClusterSender,
    ClusterReceiver,
    ServerConnection,
    AmqpChannel,
    MqttChannel,
    ClientConnection,
    Listener,
    Process,
    Namelist,
    PasswordLogin,
    LdapLogin,
    RevocationDirectory,
    RevocationResponder,
    Service,
    Topic,
    Subscription,
    Multicast,
}

/// Indexes into [`ATTRIBUTES`]. A start looks up every attribute of every definition.
static BY_KEYWORD: LazyLock<[FxHashMap<&str, usize>; Kind::ALL.len()]> = LazyLock::new(|| {
    Kind::ALL.map(|kind| {
        kind.attributes()
            .iter()
            .map(Attribute::keyword)
            .zip(0..)
            .collect()
    })
});

/// In the order of [`Kind::ALL`].
static ATTRIBUTES: LazyLock<[Vec<Attribute>; Kind::ALL.len()]> = LazyLock::new(|| {
    Kind::ALL.map(|kind| {
        let mut all = table::entry(kind).attributes.concat();
        all.sort_by_key(|attribute| (attribute.role() != Role::Subtype, attribute.keyword()));
        all
    })
});

/// The attributes of a type of object. An unspecified type stands for all.
pub fn attribute_infos(object_type: ObjectType) -> Vec<v1::AttributeInfo> {
    let info = |kind: Kind, attribute: &Attribute| v1::AttributeInfo {
        r#type: kind.object_type().into(),
        subtype: kind.subtype().unwrap_or_default().to_owned(),
        keyword: attribute.keyword().to_owned(),
        allowed: attribute.allowed(),
        default_value: (!attribute.is_read_only()).then(|| attribute.default_value().to_wire()),
        read_only: attribute.is_read_only(),
        help: attribute.help().to_owned(),
        support: kind
            .lack()
            .map_or(attribute.support(), |_| Support::Missing)
            .into(),
    };
    Kind::within(object_type)
        .flat_map(|kind| kind.attributes().iter().map(move |a| info(kind, a)))
        .collect()
}

/// The word for it in DEFINE and DISPLAY, where a CLNTCONN is a channel.
pub fn command_noun(object_type: ObjectType) -> &'static str {
    match object_type {
        ObjectType::Clntconn => "CHANNEL",
        other => type_keyword(other),
    }
}

/// An object type's MQSC keyword, such as `QLOCAL`.
pub fn type_keyword(object_type: ObjectType) -> &'static str {
    object_type.as_str_name().trim_start_matches("OBJECT_TYPE_")
}

/// The error for an upper-case keyword that objects of a type do not take. `owner` names what it
/// was written for, and `known` holds the keywords that would have been understood.
pub fn unknown_attribute<K: AsRef<str>>(owner: &str, keyword: &str, known: &[K]) -> Error {
    let error = |cause: String| Error::new(Reason::ATTR_VALUE_ERROR, cause);
    let remedy = suggestion(keyword, known).unwrap_or_else(|| {
        let known: Vec<_> = known.iter().map(K::as_ref).collect();
        format!("It takes {}.", known.join(", "))
    });
    let shown = excerpt(keyword);
    error(format!("unknown attribute {shown} for {owner}")).with_remedy(remedy)
}

impl Kind {
    pub const ALL: [Self; 26] = [
        Self::QueueManager,
        Self::LocalQueue,
        Self::AliasQueue,
        Self::RemoteQueue,
        Self::ModelQueue,
        Self::Sender,
        Self::Server,
        Self::Receiver,
        Self::Requester,
        Self::ClusterSender,
        Self::ClusterReceiver,
        Self::ServerConnection,
        Self::AmqpChannel,
        Self::MqttChannel,
        Self::ClientConnection,
        Self::Listener,
        Self::Process,
        Self::Namelist,
        Self::PasswordLogin,
        Self::LdapLogin,
        Self::RevocationDirectory,
        Self::RevocationResponder,
        Self::Service,
        Self::Topic,
        Self::Subscription,
        Self::Multicast,
    ];

    /// The kinds that a listing of `object_type` covers.
    pub fn within(object_type: ObjectType) -> impl Iterator<Item = Self> + Clone {
        let covered = move |kind: &Self| kind.is_within(object_type);
        Self::ALL.into_iter().filter(covered)
    }

    /// The one kind of this type and, for a channel, this CHLTYPE.
    pub fn resolve(object_type: ObjectType, subtype: Option<&str>) -> Result<Self, Error> {
        let mut kinds = Self::within(object_type).filter(|k| k.object_type() == object_type);
        let Some(first) = kinds.clone().next() else {
            return Err(no_single_type());
        };
        let Some(keyword) = Self::subtype_keyword(object_type) else {
            return Ok(first);
        };
        let offered: Vec<_> = kinds.clone().filter_map(Self::subtype).collect();
        let choices = match offered.split_last() {
            Some((last, others)) if !others.is_empty() => {
                format!("{} or {last}", others.join(", "))
            }
            _ => offered.concat(),
        };
        let Some(subtype) = subtype.map(|text| text.trim().to_ascii_uppercase()) else {
            let cause = format!("the {} needs {keyword}", type_noun(object_type));
            let remedy = format!("Add {keyword}, with {choices}.");
            return Err(Error::new(Reason::PARM_MISSING, cause).with_remedy(remedy));
        };
        if let Some(kind) = kinds.find(|kind| kind.subtype() == Some(&subtype)) {
            return Ok(kind);
        }
        let remedy = format!("Use {choices}.");
        let cause = format!("unknown {keyword}({})", excerpt(&subtype));
        let remedy = suggestion(&subtype, &offered).unwrap_or(remedy);
        Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy(remedy))
    }

    /// The attribute that chooses among a type's kinds, such as CHLTYPE.
    pub fn subtype_keyword(object_type: ObjectType) -> Option<&'static str> {
        Self::within(object_type)
            .filter(|kind| kind.object_type() == object_type)
            .find_map(|kind| kind.subtype_attribute().map(Attribute::keyword))
    }

    pub fn object_type(self) -> ObjectType {
        table::entry(self).object_type
    }

    /// Its value of the subtype attribute, such as `SDR`.
    pub fn subtype(self) -> Option<&'static str> {
        match self.subtype_attribute()?.domain() {
            Domain::Choice(&[only]) => Some(only),
            _ => None,
        }
    }

    /// Such as "local queue".
    pub fn noun(self) -> &'static str {
        table::entry(self).noun
    }

    /// The name of the object whose current values are this kind's defaults.
    pub fn template(self) -> Option<&'static str> {
        table::entry(self).template
    }

    /// By keyword, after any subtype attribute.
    pub fn attributes(self) -> &'static [Attribute] {
        &ATTRIBUTES[self as usize]
    }

    /// Set if objects of this kind are only stored: what refuses to run because of that.
    pub fn lack(self) -> Option<&'static str> {
        table::entry(self).lack
    }

    /// Takes the keyword or its synonym, in any case.
    pub fn attribute(self, keyword: &str) -> Option<&'static Attribute> {
        let (attributes, by_keyword) = (self.attributes(), &BY_KEYWORD[self as usize]);
        let exact = by_keyword.get(keyword).map(|index| &attributes[*index]);
        exact.or_else(|| attributes.iter().find(|a| a.is_called(keyword)))
    }

    pub fn check_name(self, name: &str) -> Result<(), Error> {
        match self {
            Self::QueueManager => name.parse::<QueueManagerName>().map(drop),
            Self::LocalQueue | Self::AliasQueue | Self::RemoteQueue | Self::ModelQueue => {
                name.parse::<QueueName>().map(drop)
            }
            Self::Sender
            | Self::Server
            | Self::Receiver
            | Self::Requester
            | Self::ClusterSender
            | Self::ClusterReceiver
            | Self::AmqpChannel
            | Self::MqttChannel
            | Self::ClientConnection
            | Self::ServerConnection => name.parse::<ChannelName>().map(drop),
            Self::Listener => name.parse::<ListenerName>().map(drop),
            Self::Process => check_object_name(name, "a process"),
            Self::Namelist => check_object_name(name, "a namelist"),
            Self::Subscription if !name.is_empty() => check_free_text(name, table::MAX_TOPIC_CHARS),
            _ => check_object_name(name, "an object"),
        }
    }

    pub(crate) fn is_within(self, object_type: ObjectType) -> bool {
        let own = self.object_type();
        [own, namespace(own), ObjectType::Unspecified].contains(&object_type)
    }

    fn subtype_attribute(self) -> Option<&'static Attribute> {
        let first = self.attributes().first();
        first.filter(|attribute| attribute.role() == Role::Subtype)
    }
}

/// As MQSC writes it: `QLOCAL`, or `CHANNEL CHLTYPE(SDR)`.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(command_noun(self.object_type()))?;
        match self.subtype_attribute().zip(self.subtype()) {
            Some((attribute, subtype)) => write!(f, " {}({subtype})", attribute.keyword()),
            None => Ok(()),
        }
    }
}

/// Such as "queue", for any type of queue.
pub fn type_noun(object_type: ObjectType) -> &'static str {
    match object_type {
        ObjectType::Qmgr | ObjectType::Rqmname => "queue manager",
        ObjectType::Queue
        | ObjectType::Qlocal
        | ObjectType::Qalias
        | ObjectType::Qremote
        | ObjectType::Qmodel => "queue",
        ObjectType::Channel | ObjectType::Clntconn => "channel",
        ObjectType::Authinfo => "AUTHINFO object",
        ObjectType::Service => "service",
        ObjectType::Topic => "topic",
        ObjectType::Sub => "subscription",
        ObjectType::Comminfo => "COMMINFO object",
        ObjectType::Listener => "listener",
        ObjectType::Process => "process",
        ObjectType::Namelist => "namelist",
        ObjectType::Unspecified => "object",
    }
}

/// Names are unique within a namespace, and all types of queue share one.
pub fn namespace(object_type: ObjectType) -> ObjectType {
    match object_type {
        ObjectType::Qlocal | ObjectType::Qalias | ObjectType::Qremote | ObjectType::Qmodel => {
            ObjectType::Queue
        }
        other => other,
    }
}

pub(crate) fn no_single_type() -> Error {
    let cause = "the request does not name one type of object";
    Error::new(Reason::OBJECT_TYPE_ERROR, cause)
        .with_remedy("Set its type, to OBJECT_TYPE_QLOCAL for example.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_are_in_order_and_explained() {
        for (index, kind) in Kind::ALL.into_iter().enumerate() {
            assert_eq!(kind as usize, index);
            let ordinary = kind.attributes().iter();
            let ordinary = ordinary.filter(|attribute| attribute.role() != Role::Subtype);
            assert!(ordinary.is_sorted_by(|a, b| a.keyword() < b.keyword()));
            for attribute in kind.attributes() {
                assert!(attribute.help().ends_with('.'), "{attribute:?}");
                let default = attribute.default_value();
                assert_eq!(attribute.normalize(&default), Ok(default));
            }
        }
    }
}
