//! What a definition says about clusters.

use std::collections::BTreeMap;

use ferrymq_proto::v1::Bind;

use super::Values;
use crate::{Kind, Value, table::*};

/// One cluster, or a namelist of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Membership {
    None,
    Cluster(String),
    Namelist(String),
}

/// Attributes that its kind lacks have their defaults.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterSettings {
    /// For the queue manager, the clusters that it is a full repository for.
    pub membership: Membership,
    pub rank: u32,
    pub priority: u32,
    pub weight: u32,
    pub network_priority: u32,
}

/// What a queue says about choosing among instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spreading {
    pub advertised: bool,
    /// CLWLUSEQ. `None` leaves it to the queue manager.
    pub prefers_local: Option<bool>,
}

impl ClusterSettings {
    pub(crate) fn read(kind: Kind, values: &BTreeMap<&'static str, Value>) -> Option<Self> {
        let values = Values(values);
        let membership = match kind {
            Kind::QueueManager => Membership::of(values.text(REPOS), values.text(REPOSNL)),
            _ if kind.attribute(QUEUE_CLUSNL.keyword()).is_none() => return None,
            _ => values.own_membership(),
        };
        let number = |attribute: crate::Attribute| {
            let value = values
                .0
                .get(attribute.keyword())
                .cloned()
                .unwrap_or(attribute.default_value());
            value.as_number().unwrap_or_default() as u32
        };
        Some(Self {
            membership,
            rank: number(QUEUE_CLWLRANK),
            priority: number(QUEUE_CLWLPRTY),
            weight: number(CLWLWGHT),
            network_priority: number(NETPRTY),
        })
    }
}

impl Values<'_> {
    pub(super) fn spreading(&self) -> Spreading {
        Spreading {
            advertised: self.own_membership() != Membership::None,
            prefers_local: self.prefers_local(),
        }
    }

    pub(super) fn prefers_local(&self) -> Option<bool> {
        Some(self.text(QUEUE_CLWLUSEQ))
            .filter(|choice| *choice != "QMGR")
            .map(|choice| choice == "LOCAL")
    }

    pub(super) fn bind(&self) -> Bind {
        match self.text(DEFBIND) {
            "NOTFIXED" => Bind::NotFixed,
            "GROUP" => Bind::Group,
            _ => Bind::Open,
        }
    }

    fn own_membership(&self) -> Membership {
        Membership::of(self.text(QUEUE_CLUSTER), self.text(QUEUE_CLUSNL))
    }
}

impl Membership {
    fn of(cluster: &str, namelist: &str) -> Membership {
        match (cluster, namelist) {
            ("", "") => Membership::None,
            ("", namelist) => Membership::Namelist(namelist.to_owned()),
            (cluster, _) => Membership::Cluster(cluster.to_owned()),
        }
    }
}
