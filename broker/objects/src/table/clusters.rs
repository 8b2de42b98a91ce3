//! The attributes that concern clusters, whatever object has them.

use super::MAX;
use crate::{Attribute, Domain, Role::Required};

/// Of each pair, at most one may be set.
pub(crate) const ONE_OR_A_LIST: [[&str; 2]; 2] = [["CLUSTER", "CLUSNL"], ["REPOS", "REPOSNL"]];

// The queue manager

pub(crate) const REPOS: Attribute = Attribute::new("REPOS", Domain::ClusterName)
    .means("The cluster that it is a full repository for.");
pub(crate) const REPOSNL: Attribute = Attribute::new("REPOSNL", Domain::NamelistName)
    .means("In place of REPOS: a namelist of such clusters.");
pub(crate) const QMGR_CLWLUSEQ: Attribute = Attribute::choice("CLWLUSEQ", &["LOCAL", "ANY"])
    .means("Whether a cluster queue's own instance here takes every put, or only its share.");
pub(crate) const CLWLMRUC: Attribute = Attribute::number("CLWLMRUC", 1..=MAX, MAX)
    .means("Puts are spread over at most this many channels, the most recently used.");
pub(super) const DEFCLXQ: Attribute = Attribute::choice("DEFCLXQ", &["SCTQ", "CHANNEL"])
    .idle("Has no effect: each cluster sender has a transmission queue of its own.");

// Queues

pub(crate) const QUEUE_CLUSTER: Attribute =
    Attribute::new("CLUSTER", Domain::ClusterName).means("The cluster that it is advertised in.");
pub(crate) const QUEUE_CLUSNL: Attribute = Attribute::new("CLUSNL", Domain::NamelistName)
    .means("In place of CLUSTER: a namelist of clusters.");
pub(crate) const DEFBIND: Attribute = Attribute::choice("DEFBIND", &["OPEN", "NOTFIXED", "GROUP"]).means(
    "Whether an instance is chosen for each handle, message or group, when the application leaves that to the queue.",
);
pub(crate) const QUEUE_CLWLRANK: Attribute = Attribute::number("CLWLRANK", 0..=9, 0)
    .means("Only the instances of the highest rank get messages, reachable or not.");
pub(crate) const QUEUE_CLWLPRTY: Attribute = Attribute::number("CLWLPRTY", 0..=9, 0).means(
    "Of the instances that can be reached, only those of the highest priority get messages.",
);
pub(crate) const QUEUE_CLWLUSEQ: Attribute = Attribute::choice("CLWLUSEQ", &["QMGR", "LOCAL", "ANY"])
    .means("Whether this instance takes every put made here, or only its share. QMGR leaves that to the queue manager.");
pub(super) const CLCHNAME: Attribute = Attribute::text("CLCHNAME", 48).idle(DEFCLXQ.help());

// Channels

pub(super) const CHANNEL_CLUSTER: Attribute =
    Attribute::new("CLUSTER", Domain::ClusterName).means("The cluster that it belongs to.");
pub(super) const CHANNEL_CLUSNL: Attribute =
    Attribute::new("CLUSNL", Domain::NamelistName).means(QUEUE_CLUSNL.help());
pub(super) const OWN_CONNAME: Attribute = Attribute::new("CONNAME", Domain::ConnectionNames)
    .is(Required)
    .means("Where other members reach this queue manager's listener. Their senders copy this definition.");
pub(super) const OWN_LOCLADDR: Attribute = Attribute::new("LOCLADDR", Domain::LocalAddress)
    .idle("Has no effect: a member chooses where it dials from, in SYSTEM.DEF.CLUSSDR.");
pub(super) const CHANNEL_CLWLRANK: Attribute = Attribute::number("CLWLRANK", 0..=9, 0)
    .means("As for a queue, and looked at first. Only a CLUSRCVR's counts.");
pub(super) const CHANNEL_CLWLPRTY: Attribute =
    Attribute::number("CLWLPRTY", 0..=9, 0).means(CHANNEL_CLWLRANK.help());
pub(crate) const CLWLWGHT: Attribute = Attribute::number("CLWLWGHT", 1..=99, 50)
    .means("Its share of each queue's messages, among equals. Only a CLUSRCVR's counts.");
pub(crate) const NETPRTY: Attribute = Attribute::number("NETPRTY", 0..=9, 0).means(
    "Of the channels that can reach this queue manager, only those with the highest are used.",
);
