//! What administrators are shown. Listing subscribes to nothing.

use ferrymq_proto::{
    ChannelName, ClusterName, QueueManagerName,
    cluster::v1::{self as wire, refusal::Cause},
};

use crate::{Instance, Member, Repository};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterStatus {
    pub name: ClusterName,
    /// This queue manager is a full repository of it.
    pub repository: bool,
    pub suspended: bool,
    /// Another queue manager keeps claiming this one's name.
    pub contested: bool,
    pub subscriptions: usize,
    pub senders: Vec<SenderStatus>,
}

/// Of a manual sender.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SenderStatus {
    pub channel: ChannelName,
    /// Known once the channel has connected.
    pub partner: Option<QueueManagerName>,
    pub contact: Contact,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Contact {
    Waiting,
    Answered,
    /// Why, and what to do, in whole sentences.
    Refused(String),
}

impl Repository {
    /// The clusters that this queue manager is in.
    pub fn clusters(&self) -> Vec<ClusterStatus> {
        let statuses = self.joined().map(|cluster| {
            let senders = cluster
                .standing
                .manual_senders
                .iter()
                .filter_map(|(channel, sender)| {
                    Some(SenderStatus {
                        channel: channel.parse().ok()?,
                        partner: sender.partner.parse().ok(),
                        contact: contact(&cluster.name, sender),
                    })
                });
            ClusterStatus {
                name: cluster.name.clone(),
                repository: cluster.is_full(),
                suspended: cluster.own().suspended,
                contested: cluster.standing.rival.is_some(),
                subscriptions: cluster.subscription_count(),
                senders: senders.collect(),
            }
        });
        statuses.collect()
    }

    /// For DISPLAY CLUSQMGR: the known members, this one included, by cluster and name.
    pub fn members(&self) -> Vec<Member> {
        let members = self.joined().flat_map(|cluster| {
            let live = cluster.table.members().filter(|held| held.is_live());
            live.map(move |held| self.describe(cluster, held))
        });
        members.collect()
    }

    /// For DISPLAY QCLUSTER: the known objects, by name. A removed member's have no receivers.
    pub fn queues(&self) -> Vec<Instance> {
        let mut instances = Vec::new();
        for cluster in self.joined() {
            for held in cluster.table.members() {
                let owner = self.describe(cluster, held);
                let objects = cluster.table.objects_of(held.record.name());
                instances.extend(objects.filter_map(|object| {
                    Some(Instance {
                        name: object.subject.name.parse().ok()?,
                        attributes: object.attributes.clone()?,
                        owner: owner.clone(),
                    })
                }));
            }
        }
        instances.sort_by(|a, b| a.name.cmp(&b.name));
        instances
    }
}

fn contact(cluster: &ClusterName, sender: &wire::ManualSender) -> Contact {
    let partner = &sender.partner;
    Contact::Refused(match sender.refusal.map(|refusal| refusal.cause()) {
        None if sender.answered => return Contact::Answered,
        None => return Contact::Waiting,
        Some(Cause::NotARepository) => format!(
            "{partner} is not a full repository of cluster {cluster}. Give it REPOS({cluster}) and a CLUSRCVR in the cluster, or point the CLUSSDR at a full repository."
        ),
        Some(Cause::Removed) => format!(
            "This queue manager was removed from cluster {cluster}. Rejoin with REFRESH CLUSTER({cluster})."
        ),
        Some(Cause::ChannelTaken) => format!(
            "Another member of cluster {cluster} has a CLUSRCVR of the same name. Rename this one."
        ),
        Some(Cause::Unspecified) => format!("{partner} refused. See its log."),
    })
}
