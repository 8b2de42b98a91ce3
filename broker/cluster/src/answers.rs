//! What look-ups give.

use std::sync::Arc;

use ferrymq_proto::{
    ClusterName, QueueManagerName, QueueName,
    link::{Incarnation, KeyId},
};

use crate::{Attributes, Identity, Receiver};

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// At least one instance, each with at least one receiver.
    Known(Arc<[Instance]>),
    /// A cluster's repositories have yet to answer. Ask again when the generation rises.
    Pending,
    Unknown,
}

/// One member's object in one cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub name: QueueName,
    pub attributes: Attributes,
    pub owner: Member,
}

/// A queue manager in one cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub cluster: ClusterName,
    pub name: QueueManagerName,
    pub incarnation: Incarnation,
    /// It is this queue manager.
    pub local: bool,
    /// It is believed to be a full repository.
    pub repository: bool,
    pub suspended: bool,
    /// Less any whose channel name leads to another member.
    pub receivers: Vec<Arc<Receiver>>,
}

/// Where a cluster channel leads.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub member: Identity,
    pub receiver: Arc<Receiver>,
}

/// A key that a member has, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberKey {
    pub key: KeyId,
    pub clusters: Vec<ClusterName>,
}

impl Member {
    pub fn qmid(&self) -> String {
        qmid(&self.name, self.incarnation)
    }
}

pub(crate) fn qmid(name: &QueueManagerName, incarnation: Incarnation) -> String {
    format!("{name}_{incarnation}")
}
