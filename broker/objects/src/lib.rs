//! Object definitions, and the table that declares each attribute once.
//!
//! The table drives validation, defaults, DISPLAY, dumps, help and the reference page. Nothing here
//! does I/O or reads a clock.

mod attribute;
mod catalog;
mod config;
mod definition;
mod kind;
mod spelling;
mod standard;
mod table;
mod value;

pub use attribute::{Attribute, Domain, Role};
pub use catalog::{Catalog, name_matches};
pub use config::{
    AliasQueueConfig, ChannelEnd, ChannelGuard, ChannelLimits, ClusterSettings, Config,
    DepthEvents, Dynamic, ListenerConfig, LocalQueueConfig, LoginPolicy, Membership, PasswordNeed,
    ProcessConfig, PutDefaults, QueueManagerConfig, ReceiverConfig, RemoteQueueConfig,
    RevocationDirectory, SenderConfig, ServerConnectionConfig, ServiceConfig, Spreading, Stream,
    TriggerConfig, TriggerType,
};
pub use definition::{Definition, MASK, date_and_time};
pub use kind::{
    Kind, attribute_infos, command_noun, namespace, type_keyword, type_noun, unknown_attribute,
};
pub use spelling::{excerpt, suggestion};
pub use standard::{
    CLUSTER_TRANSMISSION_MODEL, CLUSTER_TRANSMISSION_PREFIX, SHARED_CLUSTER_TRANSMISSION_QUEUE,
    standard_objects,
};
pub use value::Value;
