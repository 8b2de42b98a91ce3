//! How the two ends of a channel name each other, and a place in what passed between them.

use std::{fmt, net::SocketAddr, sync::Arc};

use crate::{Certificate, QueueManagerName};
pub use crate::{
    channel::v1::{ChannelType, Compression},
    v1::Transport,
};

/// Random, and made when a queue manager is created. It tells a recreated one from its old self.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Incarnation(pub u128);

/// One end of a channel. The name is the authenticated one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partner {
    pub name: QueueManagerName,
    pub incarnation: Incarnation,
}

/// What TLS proved about the other end of a connection. The engine decides whether to trust it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    /// What its certificate says. Unless it is `certified`, anyone can say that.
    pub name: QueueManagerName,
    /// It holds this key.
    pub key: KeyId,
    /// A trusted CA signed its certificate.
    pub certified: bool,
    pub certificate: Arc<Certificate>,
    pub address: SocketAddr,
    pub transport: Transport,
}

/// The SHA-256 of a certificate's SubjectPublicKeyInfo.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyId(pub [u8; 32]);

/// The SHA-256 of a pairing token's secret. The secret itself is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SecretDigest(pub [u8; 32]);

/// How one end of a channel reaches the other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dialing {
    /// CONNAME, for [`ConnectionName::parse_list`](crate::ConnectionName::parse_list). Empty if this
    /// end never dials.
    pub connection_name: String,
    /// The one transport that TRPTYPE allows, if it allows only one.
    pub only: Option<Transport>,
    /// LOCLADDR. Empty leaves the address to the system.
    pub local_address: String,
}

/// Random, so that a restored or cloned sender cannot pass its batches off as the original's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BatchId(pub u64);

/// The last message that passed: its number, and the batch that held it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub sequence: u64,
    pub batch: BatchId,
}

impl Position {
    /// Where two ends stand before anything has passed.
    pub const ZERO: Self = Self {
        sequence: 0,
        batch: BatchId(0),
    };
}

impl fmt::Display for Incarnation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl crate::v1::ChannelState {
    /// As MQSC shows it.
    pub fn keyword(self) -> &'static str {
        self.as_str_name().trim_start_matches("CHANNEL_STATE_")
    }
}

impl ChannelType {
    /// Its CHLTYPE.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Unspecified => "UNKNOWN",
            Self::Sender => "SDR",
            Self::Receiver => "RCVR",
            Self::Server => "SVR",
            Self::Requester => "RQSTR",
            Self::ClusterSender => "CLUSSDR",
            Self::ClusterReceiver => "CLUSRCVR",
        }
    }

    /// Whether messages may flow from this type to `other`.
    pub fn sends_to(self, other: Self) -> bool {
        matches!(
            (self, other),
            (
                Self::Sender | Self::Server,
                Self::Receiver | Self::Requester
            ) | (Self::ClusterSender, Self::ClusterReceiver)
        )
    }
}

impl Transport {
    /// As status shows it.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Unspecified => "",
            Self::Quic => "QUIC",
            Self::Tcp => "TCP",
        }
    }
}

impl Compression {
    /// Its value of COMPMSG.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Unspecified => "NONE",
            Self::Lz4 => "LZ4FAST",
            Self::ZlibFast => "ZLIBFAST",
            Self::ZlibHigh => "ZLIBHIGH",
        }
    }
}
