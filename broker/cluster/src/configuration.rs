//! What the queue manager tells its repository.

use std::collections::BTreeSet;

use ferrymq_proto::{
    ChannelName, ClusterName, QueueManagerName, QueueName,
    link::{Incarnation, KeyId},
    v1,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub name: QueueManagerName,
    pub incarnation: Incarnation,
    pub key: KeyId,
}

/// The authenticated partner that a message came straight from.
pub type Sender = Identity;

/// The clusters that a partner may speak in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entitlement {
    All,
    Only(BTreeSet<ClusterName>),
}

/// All the local definitions that concern clusters. A queue manager is a member of the clusters
/// in which it has a receiver; whatever names another cluster waits for one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Configuration {
    /// REPOS and REPOSNL.
    pub repository_for: Vec<ClusterName>,
    pub receivers: Vec<OwnReceiver>,
    pub senders: Vec<ManualSender>,
    pub objects: Vec<Advertised>,
}

/// A local CLUSRCVR.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnReceiver {
    pub clusters: Vec<ClusterName>,
    pub receiver: Receiver,
}

/// A CLUSRCVR, as other members see it.
#[derive(Clone, Debug, PartialEq)]
pub struct Receiver {
    pub channel: ChannelName,
    pub connection_name: String,
    /// CLWLRANK, 0 to 9.
    pub rank: u8,
    /// CLWLPRTY, 0 to 9.
    pub priority: u8,
    /// CLWLWGHT, 1 to 99.
    pub weight: u8,
    /// NETPRTY, 0 to 9.
    pub network_priority: u8,
    /// All its attributes, for automatic senders. Another member's are not checked here.
    pub template: v1::Object,
}

/// A local CLUSSDR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManualSender {
    pub channel: ChannelName,
    pub clusters: Vec<ClusterName>,
}

/// A local object with CLUSTER or CLUSNL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advertised {
    pub name: QueueName,
    pub clusters: Vec<ClusterName>,
    pub attributes: Attributes,
}

/// What a cluster knows of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attributes {
    pub kind: ObjectKind,
    pub put_enabled: bool,
    pub default_bind: Bind,
    pub default_persistent: bool,
    /// DEFPRTY, 0 to 9.
    pub default_priority: u8,
    /// CLWLRANK, 0 to 9.
    pub rank: u8,
    /// CLWLPRTY, 0 to 9.
    pub priority: u8,
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Local,
    Alias,
    Remote,
    QueueManagerAlias,
    /// In answers only: the member itself has the name that was looked up.
    QueueManager,
}

/// DEFBIND.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bind {
    Open,
    NotFixed,
    Group,
}

/// Whom RESET CLUSTER removes.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    Name(&'a QueueManagerName),
    Qmid(&'a str),
}

impl Attributes {
    /// With the defaults of a new queue.
    pub fn new(kind: ObjectKind) -> Self {
        Self {
            kind,
            put_enabled: true,
            default_bind: Bind::Open,
            default_persistent: false,
            default_priority: 0,
            rank: 0,
            priority: 0,
            description: String::new(),
        }
    }
}
