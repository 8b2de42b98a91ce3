//! FerryMQ's wire formats, names, messages and reason codes.
//!
//! The `.proto` package `ferrymq.v1` is the stable interface. Rust programs should depend on
//! `ferrymq-client`, which re-exports what they need from here.

mod certificate;
mod connection_name;
mod data_root;
mod descriptor;
#[doc(hidden)]
pub mod encoding;
mod error;
mod ids;
mod introduction;
pub mod link;
pub mod liveness;
mod local_address;
pub mod log_ids;
mod message;
mod names;
mod peer_name;
mod property;
mod reason;
mod timestamp;
mod tls;
mod trigger;

pub use certificate::Certificate;
pub use connection_name::ConnectionName;
pub use data_root::{DataRoot, SocketPath};
pub use descriptor::{
    DeadLetter, Descriptor, Identity, MAX_APPL_NAME, MAX_FORMAT, MessageFlags, MessageType, Origin,
};
pub use error::Error;
pub use ids::{AccountingToken, Id};
pub use introduction::{Channel, Introduction, Login};
pub use local_address::LocalAddress;
pub use message::{Message, Overrides, Target, Transit};
pub use names::{ChannelName, ClusterName, Destination, ListenerName, QueueManagerName, QueueName};
pub use peer_name::{DistinguishedName, PeerPattern};
pub use property::{Property, PropertyValue};
pub use reason::Reason;
pub use timestamp::Timestamp;
#[doc(hidden)]
pub use tls::tls_provider;
pub use trigger::TriggerMessage;

/// The longest body that any queue or channel can be set to take.
pub const MAX_BODY_BYTES: usize = 100 << 20;

/// The most that one message's properties may hold, names included.
pub const MAX_PROPERTY_BYTES: usize = 1 << 20;

/// The largest gRPC frame: the longest body, with room for its descriptor.
pub const MAX_FRAME_BYTES: usize = MAX_BODY_BYTES + (4 << 20);

/// The DNS name in every queue manager's certificate. A queue manager is known by its own name,
/// the certificate's common name, at whatever address it is reached.
pub const TLS_SERVER_NAME: &str = "ferrymq";

/// The encoded descriptors of `ferrymq.v1`, for gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/public.bin"));

/// Generated from the package `ferrymq.v1`: the client and admin services.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("ferrymq.v1");
}

/// Generated from the packages under `ferrymq.channel`: what queue managers say to each other.
pub mod channel {
    #[allow(clippy::large_enum_variant)]
    pub mod v1 {
        tonic::include_proto!("ferrymq.channel.v1");
    }
}

/// Generated from the packages under `ferrymq.cluster`: the records of a cluster's repositories.
pub mod cluster {
    pub mod v1 {
        tonic::include_proto!("ferrymq.cluster.v1");
    }
}

/// How much data PING CHANNEL can have echoed.
pub const PING_BYTES: std::ops::RangeInclusive<u32> = 16..=32_768;
