//! The commands and listings of clusters.

use std::sync::Arc;

use ferrymq_cluster::{ClusterStatus, Contact, Instance, Member, ObjectKind, Receiver, Target};
use ferrymq_objects::{Kind, Membership, name_matches};
use ferrymq_proto::{
    ChannelName, ClusterName, Error, Reason,
    v1::{self, ClusterChannelOrigin, ObjectType},
};

use crate::{
    Engine,
    cluster::{bind_of, clusters_of},
};

impl Engine {
    pub fn suspend(&mut self, request: &v1::SuspendQueueManagerRequest) -> Result<(), Error> {
        let clusters = self.named_clusters(&request.cluster, &request.namelist)?;
        for cluster in &clusters {
            self.state
                .cluster
                .repository
                .suspend(cluster, self.state.now.wall)?;
        }
        for channel in self
            .receivers_in(&clusters)
            .iter()
            .filter(|_| request.force)
        {
            let cause = format!("{} is suspended with MODE(FORCE)", self.state.identity.name);
            let error = Error::new(Reason::CHANNEL_NOT_AVAILABLE, cause)
                .with_remedy("Run RESUME QMGR there.");
            self.channels.halt(&mut self.state, channel, error);
        }
        self.settle_cluster();
        Ok(())
    }

    pub fn resume(&mut self, request: &v1::ResumeQueueManagerRequest) -> Result<(), Error> {
        let clusters = self.named_clusters(&request.cluster, &request.namelist)?;
        for cluster in &clusters {
            self.state
                .cluster
                .repository
                .resume(cluster, self.state.now.wall)?;
        }
        for channel in self.receivers_in(&clusters) {
            self.channels.enable(&mut self.state, &channel);
        }
        self.settle_cluster();
        Ok(())
    }

    pub fn refresh_cluster(&mut self, request: &v1::RefreshClusterRequest) -> Result<(), Error> {
        self.state.advertise();
        let cluster = (request.cluster != "*")
            .then(|| request.cluster.parse())
            .transpose()?;
        self.state.cluster.repository.refresh(
            cluster.as_ref(),
            request.repositories,
            self.state.now.wall,
        )?;
        self.settle_cluster();
        Ok(())
    }

    pub fn reset_cluster(&mut self, request: &v1::ResetClusterRequest) -> Result<(), Error> {
        self.state.advertise();
        let name;
        let target = match (request.name.as_str(), request.qmid.as_str()) {
            ("", qmid) if !qmid.is_empty() => Target::Qmid(qmid),
            (text, "") if !text.is_empty() => {
                name = text.parse()?;
                Target::Name(&name)
            }
            _ => return Err(one_of("QMNAME", "QMID")),
        };
        self.state.cluster.repository.force_remove(
            &request.cluster.parse()?,
            target,
            request.queues,
            self.state.now.wall,
        )?;
        self.settle_cluster();
        Ok(())
    }

    pub fn list_clusters(&mut self, pattern: &str) -> Vec<v1::Cluster> {
        let clusters = self.joined_clusters().into_iter();
        let clusters = clusters.filter(|cluster| name_matches(pattern, cluster.name.as_str()));
        clusters
            .map(|cluster| v1::Cluster {
                name: cluster.name.to_string(),
                repository: cluster.repository,
                suspended: cluster.suspended,
                problems: self
                    .problems_of(&cluster)
                    .iter()
                    .map(Error::to_wire)
                    .collect(),
            })
            .collect()
    }

    pub fn list_cluster_members(&mut self, pattern: &str) -> Vec<v1::ClusterMember> {
        let clusters = self.joined_clusters();
        let members = self.state.cluster.repository.members();
        let mut listed: Vec<_> = members
            .iter()
            .flat_map(|member| self.rows_of(member))
            .collect();
        for cluster in clusters {
            for sender in cluster.senders {
                let is_listed = |row: &v1::ClusterMember| {
                    row.cluster == cluster.name.as_str()
                        && row
                            .channel
                            .as_ref()
                            .is_some_and(|channel| channel.name == sender.channel.as_str())
                };
                let definition = self
                    .catalog()
                    .find(ObjectType::Channel, sender.channel.as_str());
                if let (false, Ok(definition)) = (listed.iter().any(is_listed), definition) {
                    listed.push(v1::ClusterMember {
                        name: sender
                            .partner
                            .map(|name| name.to_string())
                            .unwrap_or_default(),
                        cluster: cluster.name.to_string(),
                        channel: Some(definition.to_object()),
                        origin: ClusterChannelOrigin::Manual.into(),
                        ..self.way_to_member(&sender.channel)
                    });
                }
            }
        }
        listed.retain(|row| name_matches(pattern, &row.name));
        listed
    }

    pub fn list_cluster_queues(&mut self, pattern: &str) -> Vec<v1::ClusterQueue> {
        self.state.advertise();
        let instances = self.state.cluster.repository.queues().into_iter();
        instances
            .filter(|instance| name_matches(pattern, instance.name.as_str()))
            .map(describe)
            .collect()
    }

    pub(super) fn joined_clusters(&mut self) -> Vec<ClusterStatus> {
        self.state.advertise();
        self.settle_cluster();
        self.state.cluster.repository.clusters()
    }

    fn named_clusters(&mut self, cluster: &str, namelist: &str) -> Result<Vec<ClusterName>, Error> {
        let clusters = match (cluster, namelist) {
            ("", namelist) if !namelist.is_empty() => {
                self.catalog().find(ObjectType::Namelist, namelist)?;
                clusters_of(self.catalog(), &Membership::Namelist(namelist.to_owned()))
            }
            (cluster, "") if !cluster.is_empty() => vec![cluster.parse()?],
            _ => return Err(one_of("CLUSTER", "CLUSNL")),
        };
        let joined = self.joined_clusters();
        match clusters
            .iter()
            .find(|name| joined.iter().all(|cluster| cluster.name != **name))
        {
            None => Ok(clusters),
            Some(name) => Err(Error::new(
                Reason::UNKNOWN_OBJECT_NAME,
                format!("{} is not in cluster {name}", self.state.identity.name),
            )
            .with_object(name)
            .with_remedy("Check the name with `ferry cluster status`.")),
        }
    }

    fn receivers_in(&self, clusters: &[ClusterName]) -> Vec<ChannelName> {
        let channels = self.state.cluster.channels.iter();
        let channels = channels.filter(|(channel, own)| {
            self.is_defined_as(channel, Kind::ClusterReceiver)
                && clusters.iter().any(|cluster| own.contains(cluster))
        });
        channels.map(|(channel, _)| channel.clone()).collect()
    }

    fn is_defined_as(&self, channel: &ChannelName, kind: Kind) -> bool {
        self.catalog()
            .find(ObjectType::Channel, channel.as_str())
            .is_ok_and(|definition| definition.kind() == kind)
    }

    fn problems_of(&self, cluster: &ClusterStatus) -> Vec<Error> {
        let (own, name) = (&self.state.identity.name, &cluster.name);
        let problem = |cause: String, remedy: String| {
            Error::new(Reason::CLUSTER_RESOLUTION_ERROR, cause)
                .with_object(name)
                .with_remedy(remedy)
        };
        let mut problems = Vec::new();
        if cluster.contested {
            let cause =
                format!("another running queue manager claims the name {own} in cluster {name}");
            problems.push(problem(
                cause,
                "Stop one of them, then run REFRESH CLUSTER on the other.".into(),
            ));
        }
        if cluster.senders.is_empty() && !cluster.repository {
            let cause = format!("{own} has no CLUSSDR in cluster {name}");
            problems.push(problem(
                cause,
                "Define one with the name and CONNAME of a full repository's CLUSRCVR.".into(),
            ));
        }
        for sender in &cluster.senders {
            let channel = &sender.channel;
            let status = self
                .way_to_member(channel)
                .status
                .and_then(|status| status.problem);
            problems.extend(match &sender.contact {
                Contact::Answered => None,
                Contact::Refused(advice) => Some(problem(format!("the queue manager that {channel} leads to has refused {own}"), advice.clone())),
                Contact::Waiting => Some(status.map(Error::from_wire).unwrap_or_else(|| {
                    let remedy = format!("See its `ferry status` and its log. It must reach the CONNAME of the CLUSRCVR on {own}, whose name no other member's may have.");
                    problem(format!("the repository that {channel} leads to has not answered yet"), remedy)
                })),
            });
        }
        problems
    }

    fn rows_of(&self, member: &Member) -> Vec<v1::ClusterMember> {
        let row = |receiver: &Arc<Receiver>| {
            let channel = &receiver.channel;
            let (origin, way) = match member.local {
                true => (ClusterChannelOrigin::Own, v1::ClusterMember::default()),
                false if self.is_defined_as(channel, Kind::ClusterSender) => {
                    (ClusterChannelOrigin::Both, self.way_to_member(channel))
                }
                false => (ClusterChannelOrigin::Automatic, self.way_to_member(channel)),
            };
            v1::ClusterMember {
                name: member.name.to_string(),
                qmid: member.qmid(),
                cluster: member.cluster.to_string(),
                repository: member.repository,
                suspended: member.suspended,
                channel: Some(v1::Object {
                    name: channel.to_string(),
                    ..receiver.template.clone()
                }),
                origin: origin.into(),
                ..way
            }
        };
        member.receivers.iter().map(row).collect()
    }

    /// Only the fields that concern the sender.
    fn way_to_member(&self, channel: &ChannelName) -> v1::ClusterMember {
        let config = self
            .state
            .cluster
            .senders
            .get(channel)
            .and_then(|sender| sender.config.as_ref().ok());
        v1::ClusterMember {
            status: config.map(|config| self.channels.sender_status(&self.state, channel, config)),
            unreachable: self.state.cluster.is_unreachable(channel),
            backlog: self.state.backlog_of(channel),
            ..v1::ClusterMember::default()
        }
    }
}

fn describe(instance: Instance) -> v1::ClusterQueue {
    let Instance {
        name,
        attributes,
        owner,
    } = instance;
    let object_type = match attributes.kind {
        ObjectKind::Local => ObjectType::Qlocal,
        ObjectKind::Alias => ObjectType::Qalias,
        ObjectKind::Remote => ObjectType::Qremote,
        ObjectKind::QueueManagerAlias | ObjectKind::QueueManager => ObjectType::Qmgr,
    };
    v1::ClusterQueue {
        name: name.to_string(),
        cluster: owner.cluster.to_string(),
        queue_manager: owner.name.to_string(),
        qmid: owner.qmid(),
        r#type: object_type.into(),
        put_enabled: attributes.put_enabled,
        default_bind: bind_of(attributes.default_bind).into(),
        default_persistent: attributes.default_persistent,
        default_priority: attributes.default_priority.into(),
        rank: attributes.rank.into(),
        priority: attributes.priority.into(),
        description: attributes.description,
    }
}

fn one_of(first: &str, second: &str) -> Error {
    Error::new(
        Reason::PARM_MISSING,
        format!("the command needs either {first} or {second}"),
    )
    .with_remedy("Give one of them.")
}
