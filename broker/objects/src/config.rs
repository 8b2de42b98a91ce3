//! Definitions in the types that the rest of the queue manager works with.

use std::{collections::BTreeMap, str::FromStr, time::Duration};

use ferrymq_proto::{ConnectionName, QueueManagerName, QueueName};

use crate::{Attribute, Kind, Value, table::*};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Config {
    QueueManager(QueueManagerConfig),
    LocalQueue(LocalQueueConfig),
    RemoteQueue(RemoteQueueConfig),
    Sender(SenderConfig),
    Receiver(ReceiverConfig),
    Listener(ListenerConfig),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueManagerConfig {
    pub max_message_length: u32,
    pub max_handles: u32,
    pub max_uncommitted: u32,
    pub default_transmission_queue: Option<QueueName>,
}

/// What any type of queue says about puts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PutDefaults {
    pub put_enabled: bool,
    pub persistent: bool,
    pub priority: u32,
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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteQueueConfig {
    pub put: PutDefaults,
    /// `None` makes the definition a queue manager alias.
    pub queue: Option<QueueName>,
    pub queue_manager: Option<QueueManagerName>,
    pub transmission_queue: Option<QueueName>,
}

/// What one end of a channel brings to the negotiation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelLimits {
    pub batch_messages: u32,
    /// 0 means the queue manager's limit.
    pub message_bytes: u32,
    pub fast: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SenderConfig {
    /// For [`ConnectionName::parse_list`]. Empty only on the template.
    pub connection_name: String,
    /// `None` only on the template.
    pub transmission_queue: Option<QueueName>,
    pub limits: ChannelLimits,
    /// It may be zero.
    pub heartbeat: Duration,
    pub disconnect_after: Option<Duration>,
    pub short_retry_count: u32,
    pub short_retry_interval: Duration,
    pub long_retry_count: u32,
    pub long_retry_interval: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReceiverConfig {
    pub limits: ChannelLimits,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListenerConfig {
    pub port: u16,
    /// An IP address or a host name. Empty means all addresses.
    pub address: String,
    pub starts_with_queue_manager: bool,
}

impl Config {
    /// `values` holds a checked value for each of the kind's stored attributes.
    pub(crate) fn read(kind: Kind, values: &BTreeMap<&'static str, Value>) -> Self {
        let values = Values(values);
        match kind {
            Kind::QueueManager => Self::QueueManager(QueueManagerConfig {
                max_message_length: values.number(QMGR_MAXMSGL),
                max_handles: values.number(MAXHANDS),
                max_uncommitted: values.number(MAXUMSGS),
                default_transmission_queue: values.name(DEFXMITQ),
            }),
            Kind::LocalQueue => Self::LocalQueue(LocalQueueConfig {
                put: values.put_defaults(),
                get_enabled: values.text(GET) == "ENABLED",
                max_depth: values.number(MAXDEPTH),
                max_message_length: values.number(QUEUE_MAXMSGL),
                transmission: values.text(USAGE) == "XMITQ",
                fifo: values.text(MSGDLVSQ) == "FIFO",
                shareable: values.flag(SHARE),
                default_exclusive: values.text(DEFSOPT) == "EXCL",
            }),
            Kind::RemoteQueue => Self::RemoteQueue(RemoteQueueConfig {
                put: values.put_defaults(),
                queue: values.name(RNAME),
                queue_manager: values.name(RQMNAME),
                transmission_queue: values.name(QREMOTE_XMITQ),
            }),
            Kind::Sender => Self::Sender(SenderConfig {
                connection_name: values.text(CONNAME).to_owned(),
                transmission_queue: values.name(SENDER_XMITQ),
                limits: values.channel_limits(),
                heartbeat: values.seconds(SENDER_HBINT),
                disconnect_after: Some(values.seconds(DISCINT)).filter(|idle| !idle.is_zero()),
                short_retry_count: values.number(SHORTRTY),
                short_retry_interval: values.seconds(SHORTTMR),
                long_retry_count: values.number(LONGRTY),
                long_retry_interval: values.seconds(LONGTMR),
            }),
            Kind::Receiver => Self::Receiver(ReceiverConfig {
                limits: values.channel_limits(),
            }),
            Kind::Listener => Self::Listener(ListenerConfig {
                port: match values.number(PORT) {
                    0 => ConnectionName::DEFAULT_PORT,
                    port => port,
                },
                address: values.text(IPADDR).to_owned(),
                starts_with_queue_manager: values.text(CONTROL) != "MANUAL",
            }),
        }
    }
}

/// Reads checked values. It panics only where this file and the table disagree.
struct Values<'a>(&'a BTreeMap<&'static str, Value>);

impl Values<'_> {
    fn put_defaults(&self) -> PutDefaults {
        PutDefaults {
            put_enabled: self.text(PUT) == "ENABLED",
            persistent: self.text(DEFPSIST) == "YES",
            priority: self.number(DEFPRTY),
        }
    }

    fn channel_limits(&self) -> ChannelLimits {
        ChannelLimits {
            batch_messages: self.number(BATCHSZ),
            message_bytes: self.number(CHANNEL_MAXMSGL),
            fast: self.text(NPMSPEED) == "FAST",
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

    fn flag(&self, attribute: Attribute) -> bool {
        self.0[attribute.keyword()] == Value::Flag(true)
    }

    fn text(&self, attribute: Attribute) -> &str {
        match &self.0[attribute.keyword()] {
            Value::Text(text) => text,
            _ => unreachable!("the table declares {} as text", attribute.keyword()),
        }
    }

    /// A checked name fails to parse only when it is blank.
    fn name<N: FromStr>(&self, attribute: Attribute) -> Option<N> {
        self.text(attribute).parse().ok()
    }
}
