//! Channel definitions, in the types that channels work with.

use std::time::Duration;

use ferrymq_proto::{
    QueueManagerName, QueueName,
    link::{ChannelType, Compression, Dialing, Transport},
};

use super::Values;
use crate::{Attribute, Value, table::*};

/// What either end of a message channel has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChannelEnd {
    pub channel_type: ChannelType,
    /// RQMNAME.
    pub partner: Option<QueueManagerName>,
    pub dialing: Dialing,
    pub limits: ChannelLimits,
    /// In order of preference.
    pub compression: Vec<Compression>,
    pub sequence_wrap: u32,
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
    pub end: ChannelEnd,
    /// `None` on the template, and on a cluster sender until the engine gives it one.
    pub transmission_queue: Option<QueueName>,
    /// `None` sets no limit.
    pub batch_bytes: Option<usize>,
    pub batch_interval: Duration,
    pub convert: bool,
    /// It may be zero.
    pub heartbeat: Duration,
    pub disconnect_after: Option<Duration>,
    pub short_retry_count: u32,
    pub short_retry_interval: Duration,
    pub long_retry_count: u32,
    pub long_retry_interval: Duration,
    pub use_dead_letter_queue: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReceiverConfig {
    pub end: ChannelEnd,
    pub use_dead_letter_queue: bool,
    /// Times `retry_interval`, how long a full or put-inhibited queue may make no progress.
    pub retry_count: u32,
    pub retry_interval: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServerConnectionConfig {
    pub max_instances: u32,
    pub max_instances_per_address: u32,
    /// 0 means the queue manager's limit.
    pub message_bytes: u32,
    pub disconnect_after: Option<Duration>,
}

impl ChannelEnd {
    /// A cluster receiver's CONNAME is its own address.
    pub fn dials(&self) -> bool {
        !self.dialing.connection_name.is_empty()
            && self.channel_type != ChannelType::ClusterReceiver
    }

    pub fn is_in_cluster(&self) -> bool {
        matches!(
            self.channel_type,
            ChannelType::ClusterSender | ChannelType::ClusterReceiver
        )
    }
}

impl Values<'_> {
    pub(super) fn sender(&self, channel_type: ChannelType) -> SenderConfig {
        SenderConfig {
            end: self.end(channel_type),
            transmission_queue: self.name(SENDER_XMITQ),
            batch_bytes: Some(self.number::<usize>(BATCHLIM) << 10).filter(|bytes| *bytes > 0),
            batch_interval: self.milliseconds(BATCHINT),
            convert: self.text(CONVERT) == "YES",
            heartbeat: self.seconds(SENDER_HBINT),
            disconnect_after: self.seconds_or_never(DISCINT),
            short_retry_count: self.number(SHORTRTY),
            short_retry_interval: self.seconds(SHORTTMR),
            long_retry_count: self.number(LONGRTY),
            long_retry_interval: self.seconds(LONGTMR),
            use_dead_letter_queue: self.text(SENDER_USEDLQ) == "YES",
        }
    }

    pub(super) fn receiver(&self, channel_type: ChannelType) -> ReceiverConfig {
        ReceiverConfig {
            end: self.end(channel_type),
            use_dead_letter_queue: self.text(RECEIVER_USEDLQ) == "YES",
            retry_count: self.number(MRRTY),
            retry_interval: self.milliseconds(MRTMR),
        }
    }

    pub(super) fn server_connection(&self) -> ServerConnectionConfig {
        ServerConnectionConfig {
            max_instances: self.number(MAXINST),
            max_instances_per_address: self.number(MAXINSTC),
            message_bytes: self.number(CLIENT_MAXMSGL),
            disconnect_after: self.seconds_or_never(CLIENT_DISCINT),
        }
    }

    fn end(&self, channel_type: ChannelType) -> ChannelEnd {
        ChannelEnd {
            channel_type,
            partner: self.name(CHANNEL_RQMNAME),
            dialing: Dialing {
                connection_name: self.text(CONNAME).to_owned(),
                only: match self.text(TRPTYPE) {
                    "QUIC" => Some(Transport::Quic),
                    "TLS" => Some(Transport::Tcp),
                    _ => None,
                },
                local_address: self.text(LOCLADDR).to_owned(),
            },
            limits: ChannelLimits {
                batch_messages: self.number(BATCHSZ),
                message_bytes: self.number(CHANNEL_MAXMSGL),
                fast: self.text(NPMSPEED) == "FAST",
            },
            compression: self.compression(),
            sequence_wrap: self.number(SEQWRAP),
        }
    }

    fn compression(&self) -> Vec<Compression> {
        use Compression::*;
        let Value::List(choices) = &self.0[COMPMSG.keyword()] else {
            unreachable!("the table declares COMPMSG as a list");
        };
        let meanings = |choice: &String| -> &[Compression] {
            match choice.as_str() {
                "NONE" => &[Unspecified],
                "ZLIBFAST" => &[ZlibFast],
                "ZLIBHIGH" => &[ZlibHigh],
                "ANY" => &[Lz4, ZlibFast, ZlibHigh, Unspecified],
                _ => &[Lz4],
            }
        };
        choices.iter().flat_map(meanings).copied().collect()
    }

    fn seconds_or_never(&self, attribute: Attribute) -> Option<Duration> {
        Some(self.seconds(attribute)).filter(|time| !time.is_zero())
    }
}
