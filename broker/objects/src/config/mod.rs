//! Definitions in the types that the rest of the queue manager works with.

mod channels;
mod clusters;
mod security;
mod services;

use std::{collections::BTreeMap, str::FromStr, time::Duration};

use ferrymq_proto::{
    ConnectionName, Error, QueueManagerName, QueueName, Reason,
    link::ChannelType,
    v1::{Bind, Support},
};

pub use self::channels::{
    ChannelEnd, ChannelLimits, ReceiverConfig, SenderConfig, ServerConnectionConfig,
};
pub use self::clusters::{ClusterSettings, Membership, Spreading};
pub use self::security::{ChannelGuard, LoginPolicy, PasswordNeed, RevocationDirectory};
pub use self::services::ServiceConfig;
use crate::{Attribute, Kind, Value, table::*};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Config {
    QueueManager(QueueManagerConfig),
    LocalQueue(LocalQueueConfig),
    AliasQueue(AliasQueueConfig),
    RemoteQueue(RemoteQueueConfig),
    /// What it says reaches the engine through [`Catalog::instantiate`](crate::Catalog::instantiate).
    ModelQueue,
    /// Any type of channel that sends.
    Sender(SenderConfig),
    /// Any type of channel that receives.
    Receiver(ReceiverConfig),
    ServerConnection(ServerConnectionConfig),
    Listener(ListenerConfig),
    Process(ProcessConfig),
    Service(ServiceConfig),
    /// A kind that is read by name, or not at all.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueManagerConfig {
    pub max_message_length: u32,
    pub max_channels: u32,
    pub max_active_channels: u32,
    /// CLWLUSEQ.
    pub prefers_local: bool,
    /// CLWLMRUC.
    pub most_channels_used: u32,
    pub max_handles: u32,
    pub max_uncommitted: u32,
    pub default_transmission_queue: Option<QueueName>,
    pub dead_letter_queue: Option<QueueName>,
    pub trigger_interval: Duration,
    pub performance_events: bool,
    pub max_property_bytes: Option<u32>,
    /// CHLAUTH.
    pub checks_channel_rules: bool,
    /// Why channels and network clients must be refused.
    pub network_obstacle: Option<Error>,
    /// Why no instance of a cluster queue may be chosen.
    pub cluster_obstacle: Option<Error>,
}

/// What any type of queue says about puts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PutDefaults {
    pub put_enabled: bool,
    pub persistent: bool,
    pub priority: u32,
    pub bind: Bind,
    /// CAPEXPRY.
    pub longest_life: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalQueueConfig {
    pub put: PutDefaults,
    pub get_enabled: bool,
    pub max_depth: u64,
    pub max_message_length: u32,
    pub transmission: bool,
    pub fifo: bool,
    pub shareable: bool,
    pub default_exclusive: bool,
    /// 0 means none.
    pub backout_threshold: u32,
    pub backout_queue: Option<QueueName>,
    /// `None` unless it was made from a model.
    pub dynamic: Option<Dynamic>,
    pub trigger: TriggerConfig,
    pub events: DepthEvents,
    pub spreading: Spreading,
    pub stream: Option<Stream>,
}

/// Where a queue's messages are copied to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    pub queue: QueueName,
    /// A put fails if its copy does.
    pub required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dynamic {
    Temporary,
    Permanent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TriggerConfig {
    pub enabled: bool,
    pub kind: TriggerType,
    pub depth: u64,
    /// The lowest that counts.
    pub priority: u32,
    pub data: String,
    pub initiation_queue: Option<QueueName>,
    pub process: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TriggerType {
    None,
    First,
    Every,
    Depth,
}

/// The thresholds, as percentages of the greatest depth, and which events are enabled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DepthEvents {
    pub high_percent: u32,
    pub low_percent: u32,
    pub high: bool,
    pub low: bool,
    pub full: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AliasQueueConfig {
    pub put: PutDefaults,
    pub get_enabled: bool,
    pub target: Option<QueueName>,
    pub to_topic: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteQueueConfig {
    pub put: PutDefaults,
    /// `None` makes the definition a queue manager alias.
    pub queue: Option<QueueName>,
    pub queue_manager: Option<QueueManagerName>,
    pub transmission_queue: Option<QueueName>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListenerConfig {
    pub port: u16,
    /// An IP address or a host name. Empty means all addresses.
    pub address: String,
    pub starts_with_queue_manager: bool,
}

/// Its text fits the fields of a trigger message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessConfig {
    /// The MQI's number for it: 6 is UNIX.
    pub application_type: i32,
    pub application_id: String,
    pub environment: String,
    pub user_data: String,
}

impl Config {
    /// `None` unless it is a message channel's.
    pub fn channel_end(&self) -> Option<&ChannelEnd> {
        match self {
            Self::Sender(config) => Some(&config.end),
            Self::Receiver(config) => Some(&config.end),
            _ => None,
        }
    }

    /// `values` holds a checked value for each of the kind's stored attributes.
    pub(crate) fn read(kind: Kind, values: &BTreeMap<&'static str, Value>) -> Self {
        let values = Values(values);
        match kind {
            Kind::QueueManager => Self::QueueManager(QueueManagerConfig {
                max_message_length: values.number(QMGR_MAXMSGL),
                max_channels: values.number(MAXCHL),
                max_active_channels: values.number(ACTCHL),
                prefers_local: values.prefers_local() == Some(true),
                most_channels_used: values.number(CLWLMRUC),
                max_handles: values.number(MAXHANDS),
                max_uncommitted: values.number(MAXUMSGS),
                default_transmission_queue: values.name(DEFXMITQ),
                dead_letter_queue: values.name(DEADQ),
                trigger_interval: values.milliseconds(TRIGINT),
                performance_events: values.enabled(PERFMEV),
                max_property_bytes: values
                    .choice(MAXPROPL)
                    .is_none()
                    .then(|| values.number(MAXPROPL)),
                checks_channel_rules: values.enabled(CHLAUTH),
                network_obstacle: obstacle("the queue manager", &[SSLFIPS, SUITEB], values.0),
                cluster_obstacle: obstacle("the queue manager", &[CLWLEXIT, CHADEXIT], values.0),
            }),
            Kind::LocalQueue => Self::LocalQueue(LocalQueueConfig {
                put: values.put_defaults(),
                get_enabled: values.enabled(GET),
                max_depth: values.number(MAXDEPTH),
                max_message_length: values.number(QUEUE_MAXMSGL),
                transmission: values.text(USAGE) == "XMITQ",
                fifo: values.text(MSGDLVSQ) == "FIFO",
                shareable: values.flag(SHARE),
                default_exclusive: values.text(DEFSOPT) == "EXCL",
                backout_threshold: values.number(BOTHRESH),
                backout_queue: values.name(BOQNAME),
                dynamic: match values.text(QLOCAL_DEFTYPE) {
                    "TEMPDYN" => Some(Dynamic::Temporary),
                    "PERMDYN" => Some(Dynamic::Permanent),
                    _ => None,
                },
                trigger: values.trigger(),
                events: values.depth_events(),
                spreading: values.spreading(),
                stream: values.name(STREAMQ).map(|queue| Stream {
                    queue,
                    required: values.text(STRMQOS) == "MUSTDUP",
                }),
            }),
            Kind::AliasQueue => Self::AliasQueue(AliasQueueConfig {
                put: values.put_defaults(),
                get_enabled: values.enabled(GET),
                target: values.name(TARGET),
                to_topic: values.text(TARGTYPE) == "TOPIC",
            }),
            Kind::ModelQueue => Self::ModelQueue,
            Kind::RemoteQueue => Self::RemoteQueue(RemoteQueueConfig {
                put: values.put_defaults(),
                queue: values.name(RNAME),
                queue_manager: values.name(RQMNAME),
                transmission_queue: values.name(QREMOTE_XMITQ),
            }),
            Kind::Sender => Self::Sender(values.sender(ChannelType::Sender)),
            Kind::Server => Self::Sender(values.sender(ChannelType::Server)),
            Kind::Receiver => Self::Receiver(values.receiver(ChannelType::Receiver)),
            Kind::Requester => Self::Receiver(values.receiver(ChannelType::Requester)),
            Kind::ClusterSender => Self::Sender(values.sender(ChannelType::ClusterSender)),
            Kind::ClusterReceiver => Self::Receiver(values.receiver(ChannelType::ClusterReceiver)),
            Kind::ServerConnection => Self::ServerConnection(values.server_connection()),
            Kind::Listener => Self::Listener(ListenerConfig {
                port: match values.number(PORT) {
                    0 => ConnectionName::DEFAULT_PORT,
                    port => port,
                },
                address: values.text(IPADDR).to_owned(),
                starts_with_queue_manager: values.text(CONTROL) != "MANUAL",
            }),
            Kind::Process => Self::Process(ProcessConfig {
                application_type: match values.choice(APPLTYPE) {
                    Some("CICS") => 1,
                    Some("MVS") => 2,
                    Some("IMS") => 3,
                    Some("OS400") => 8,
                    Some("WINDOWS") => 9,
                    Some("UNIX" | "DEF") => 6,
                    Some("WINDOWSNT") => 11,
                    _ => values.number(APPLTYPE),
                },
                application_id: values.text(APPLICID).to_owned(),
                environment: values.text(ENVRDATA).to_owned(),
                user_data: values.text(USERDATA).to_owned(),
            }),
            Kind::Service => Self::Service(values.service()),
            _ => Self::Other,
        }
    }
}

/// The first of these attributes that asks for something that is not offered.
pub(crate) fn obstacle(
    subject: &str,
    attributes: &[Attribute],
    values: &BTreeMap<&'static str, Value>,
) -> Option<Error> {
    attributes.iter().find_map(|attribute| {
        let keyword = attribute.keyword();
        let value = values
            .get(keyword)
            .filter(|value| attribute.support_for(value) == Support::Missing)?;
        let cause = format!("{subject} has {keyword}({value}), which is not offered");
        let remedy = format!(
            "If it can do without, set {keyword}('{:1}').",
            attribute.default_value().to_string()
        );
        Some(Error::new(Reason::FUNCTION_NOT_SUPPORTED, cause).with_remedy(remedy))
    })
}

/// Reads checked values. It panics only where this file and the table disagree.
pub(crate) struct Values<'a>(pub &'a BTreeMap<&'static str, Value>);

impl Values<'_> {
    fn put_defaults(&self) -> PutDefaults {
        PutDefaults {
            put_enabled: self.enabled(PUT),
            persistent: self.text(DEFPSIST) == "YES",
            priority: self.number(DEFPRTY),
            bind: self.bind(),
            longest_life: self.longest_life(),
        }
    }

    fn longest_life(&self) -> Option<Duration> {
        let custom = self.text(QUEUE_CUSTOM).to_ascii_uppercase();
        let older = || {
            custom
                .split_once("CAPEXPRY(")?
                .1
                .split_once(')')?
                .0
                .trim()
                .parse()
                .ok()
        };
        let tenths: u32 = match self.choice(CAPEXPRY) {
            None => self.number(CAPEXPRY),
            Some(_) => older()?,
        };
        (tenths > 0).then(|| Duration::from_millis(100) * tenths)
    }

    fn trigger(&self) -> TriggerConfig {
        TriggerConfig {
            enabled: self.flag(TRIGGER),
            kind: match self.text(TRIGTYPE) {
                "FIRST" => TriggerType::First,
                "EVERY" => TriggerType::Every,
                "DEPTH" => TriggerType::Depth,
                _ => TriggerType::None,
            },
            depth: self.number(TRIGDPTH),
            priority: self.number(TRIGMPRI),
            data: self.text(TRIGDATA).to_owned(),
            initiation_queue: self.name(INITQ),
            process: Some(self.text(QUEUE_PROCESS).to_owned()).filter(|name| !name.is_empty()),
        }
    }

    fn depth_events(&self) -> DepthEvents {
        DepthEvents {
            high_percent: self.number(QDEPTHHI),
            low_percent: self.number(QDEPTHLO),
            high: self.enabled(QDPHIEV),
            low: self.enabled(QDPLOEV),
            full: self.enabled(QDPMAXEV),
        }
    }

    fn number<N: TryFrom<i64>>(&self, attribute: Attribute) -> N {
        let number = self.0[attribute.keyword()].as_number();
        let number = number.and_then(|number| N::try_from(number).ok());
        number.expect("the table's range fits the field")
    }

    fn seconds(&self, attribute: Attribute) -> Duration {
        Duration::from_secs(self.number(attribute))
    }

    fn milliseconds(&self, attribute: Attribute) -> Duration {
        Duration::from_millis(self.number(attribute))
    }

    fn enabled(&self, attribute: Attribute) -> bool {
        self.text(attribute) == "ENABLED"
    }

    /// `None` if it holds a number instead.
    fn choice(&self, attribute: Attribute) -> Option<&str> {
        match &self.0[attribute.keyword()] {
            Value::Text(choice) => Some(choice),
            _ => None,
        }
    }

    fn flag(&self, attribute: Attribute) -> bool {
        self.0[attribute.keyword()] == Value::Flag(true)
    }

    /// Blank if this kind lacks the attribute.
    fn text(&self, attribute: Attribute) -> &str {
        match self.0.get(attribute.keyword()) {
            None => "",
            Some(Value::Text(text)) => text,
            _ => unreachable!("the table declares {} as text", attribute.keyword()),
        }
    }

    /// A checked name fails to parse only when it is blank.
    fn name<N: FromStr>(&self, attribute: Attribute) -> Option<N> {
        self.text(attribute).parse().ok()
    }
}
