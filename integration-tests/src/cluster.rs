//! Clusters of real queue managers. A member's CLUSRCVR in cluster C is named `C.MEMBER`.

use serde_json::Value;

use crate::{QueueManager, Root, wait_for, wait_until};

pub const CLUSTER: &str = "SHOP";

/// Two full repositories, R1 and R2, that have heard from each other.
pub fn repositories(root: &Root) -> [QueueManager; 2] {
    let [first, second] = ["R1", "R2"].map(|name| root.start(name));
    for (own, other) in [(&first, &second), (&second, &first)] {
        own.mqsc(&format!("ALTER QMGR REPOS({CLUSTER})"));
        own.enter(CLUSTER, other);
    }
    first.wait_until_joined();
    second.wait_until_joined();
    [first, second]
}

/// Starts a queue manager in the repository's data root, and waits until it has joined.
pub fn member(name: &str, repository: &QueueManager) -> QueueManager {
    let member = repository.root().start(name);
    member.enter(CLUSTER, repository);
    member.wait_until_joined();
    member
}

/// The transmission queue that leads to this member.
pub fn queue_to(member: &str) -> String {
    format!("SYSTEM.CLUSTER.TRANSMIT.{CLUSTER}.{member}")
}

impl QueueManager {
    pub fn define_cluster_receiver(&self, cluster: &str) {
        let (name, conname) = (self.name(), self.conname());
        self.mqsc(&format!(
            "DEFINE CHANNEL({cluster}.{name}) CHLTYPE(CLUSRCVR) {conname} CLUSTER({cluster})"
        ));
    }

    /// The two definitions that make a member.
    pub fn enter(&self, cluster: &str, repository: &Self) {
        self.define_cluster_receiver(cluster);
        let (name, conname) = (repository.name(), repository.conname());
        self.mqsc(&format!(
            "DEFINE CHANNEL({cluster}.{name}) CHLTYPE(CLUSSDR) {conname} CLUSTER({cluster})"
        ));
    }

    /// The `clusters` of `ferry cluster status --json`.
    #[track_caller]
    pub fn clusters(&self) -> Vec<Value> {
        let arguments = ["cluster", "status", self.name(), "--json"];
        let status = self.root().ferry(&arguments, "").succeeds();
        let mut status: Value = serde_json::from_str(&status).unwrap();
        serde_json::from_value(status["clusters"].take()).unwrap()
    }

    /// The entries for members of this name.
    #[track_caller]
    pub fn members_named(&self, name: &str) -> Vec<Value> {
        let clusters = self.clusters();
        let members = clusters
            .iter()
            .flat_map(|cluster| cluster["members"].as_array().unwrap());
        members
            .filter(|member| member["name"] == name)
            .cloned()
            .collect()
    }

    #[track_caller]
    pub fn wait_until_joined(&self) {
        wait_until(&format!("a repository answers {}", self.name()), || {
            let clusters = self.clusters();
            let is_well = |cluster: &Value| cluster["problems"] == Value::Array(Vec::new());
            !clusters.is_empty() && clusters.iter().all(is_well)
        });
    }

    /// Waits until its view of a member has this value.
    #[track_caller]
    pub fn wait_for_member(&self, name: &str, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        wait_for(
            &format!("{} sees {name} with {field} {value}", self.name()),
            || {
                let mut members = self.members_named(name).into_iter();
                members.find(|member| member[field] == value)
            },
        )
    }

    /// Makes it ask for the name, and waits until it knows this many instances.
    #[track_caller]
    pub fn wait_for_instances(&self, queue: &str, count: usize) {
        let what = format!("{} knows {count} instances of {queue}", self.name());
        wait_until(&what, || {
            let _ = self.ferry("put", &[queue], "");
            let shown = self.ferry("mqsc", &[], &format!("DISPLAY QCLUSTER({queue}) CLUSQMGR"));
            shown.stdout.matches("CLUSQMGR(").count() == count
        });
    }
}
