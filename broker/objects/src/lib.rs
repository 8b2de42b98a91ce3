//! Object definitions, and the table that declares each attribute once.
//!
//! The table drives validation, defaults, DISPLAY, dumps, help and the reference page. Nothing here
//! does I/O or reads a clock.

mod attribute;
mod catalog;
mod config;
mod definition;
mod kind;
mod not_offered;
mod spelling;
mod standard;
mod table;
mod value;

pub use attribute::{Attribute, Domain, Role};
pub use catalog::{Catalog, name_matches};
pub use config::{
    AliasQueueConfig, ChannelEnd, ChannelLimits, ClusterSettings, Config, DepthEvents, Dynamic,
    ListenerConfig, LocalQueueConfig, Membership, ProcessConfig, PutDefaults, QueueManagerConfig,
    ReceiverConfig, RemoteQueueConfig, SenderConfig, ServerConnectionConfig, Spreading,
    TriggerConfig, TriggerType,
};
pub use definition::{Definition, date_and_time};
pub use kind::{Kind, attribute_infos, type_keyword, type_noun, unknown_attribute};
pub use spelling::{excerpt, suggestion};
pub use standard::{CLUSTER_TRANSMISSION_MODEL, CLUSTER_TRANSMISSION_PREFIX, standard_objects};
pub use value::Value;
