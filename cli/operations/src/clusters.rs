//! The clusters that a queue manager is in, as it knows them.

use ferrymq_proto::{Channel, Error, v1};
use serde_json::{Value, json};

use crate::{
    admin::{admin, answer},
    rendering::error_json,
};

pub struct Cluster {
    pub own: v1::Cluster,
    pub members: Vec<v1::ClusterMember>,
    pub queues: Vec<v1::ClusterQueue>,
}

pub async fn fetch(channel: Channel) -> Result<Vec<Cluster>, Error> {
    let mut admin = admin(channel);
    let clusters = answer(
        admin
            .list_clusters(v1::ListClustersRequest::default())
            .await,
    )?
    .clusters;
    let members = answer(
        admin
            .list_cluster_members(v1::ListClusterMembersRequest::default())
            .await,
    )?
    .members;
    let queues = answer(
        admin
            .list_cluster_queues(v1::ListClusterQueuesRequest::default())
            .await,
    )?
    .queues;
    let gather = |own: v1::Cluster| Cluster {
        members: members
            .iter()
            .filter(|it| it.cluster == own.name)
            .cloned()
            .collect(),
        queues: queues
            .iter()
            .filter(|it| it.cluster == own.name)
            .cloned()
            .collect(),
        own,
    };
    Ok(clusters.into_iter().map(gather).collect())
}

impl Cluster {
    pub fn to_json(&self) -> Value {
        let error = |wire: &v1::Error| error_json(&Error::from_wire(wire.clone()));
        let members = self.members.iter().map(|member| {
            json!({
                "name": member.name,
                "qmid": member.qmid,
                "local": is_own(member),
                "repository": member.repository,
                "suspended": member.suspended,
                "channel": channel(member),
                "connection_name": address(member),
                "reachable": !member.unreachable,
                "state": (!is_own(member)).then(|| state(member)),
                "backlog": member.backlog,
                "queues": self.queues_of(member).collect::<Value>(),
                "problem": member.status.as_ref().and_then(|it| it.problem.as_ref()).map(error),
            })
        });
        json!({
            "name": self.own.name,
            "repository": self.own.repository,
            "suspended": self.own.suspended,
            "problems": self.own.problems.iter().map(error).collect::<Value>(),
            "members": members.collect::<Value>(),
        })
    }

    pub fn queues_of(&self, member: &v1::ClusterMember) -> impl Iterator<Item = &str> {
        let queues = self.queues.iter().filter(|queue| queue.qmid == member.qmid);
        queues.map(|queue| queue.name.as_str())
    }
}

pub fn is_own(member: &v1::ClusterMember) -> bool {
    member.origin() == v1::ClusterChannelOrigin::Own
}

pub fn channel(member: &v1::ClusterMember) -> &str {
    member.channel.as_ref().map_or("", |channel| &channel.name)
}

pub fn address(member: &v1::ClusterMember) -> &str {
    let value = member
        .channel
        .as_ref()
        .and_then(|it| it.attributes.get("CONNAME")?.kind.as_ref());
    match value {
        Some(v1::value::Kind::Text(address)) => address,
        _ => "",
    }
}

pub fn state(member: &v1::ClusterMember) -> &'static str {
    let state = member
        .status
        .as_ref()
        .map_or(v1::ChannelState::Inactive, |it| it.state());
    state.keyword()
}
