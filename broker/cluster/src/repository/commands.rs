//! What an administrator can have a repository do.

use ferrymq_proto::{ClusterName, Error, Reason, Timestamp, cluster::v1::Removal};

use super::Repository;
use crate::{Target, answers::qmid, cluster::Cluster, output::Context};

impl Repository {
    /// SUSPEND QMGR.
    pub fn suspend(&mut self, cluster: &ClusterName, now: Timestamp) -> Result<(), Error> {
        self.command(cluster, now, |cluster, context| {
            cluster.set_suspended(true, context)
        })
    }

    /// RESUME QMGR.
    pub fn resume(&mut self, cluster: &ClusterName, now: Timestamp) -> Result<(), Error> {
        self.command(cluster, now, |cluster, context| {
            cluster.set_suspended(false, context)
        })
    }

    /// REFRESH CLUSTER, of one cluster or all. `repositories` is REPOS(YES).
    pub fn refresh(
        &mut self,
        cluster: Option<&ClusterName>,
        repositories: bool,
        now: Timestamp,
    ) -> Result<(), Error> {
        let names = match cluster {
            Some(name) => vec![name.clone()],
            None => self.joined().map(|cluster| cluster.name.clone()).collect(),
        };
        for name in &names {
            if self.joined_cluster(name)?.is_full() && repositories {
                let cause =
                    format!("REPOS(YES) is not allowed on a full repository of cluster {name}");
                return Err(Error::new(Reason::ATTR_VALUE_ERROR, cause)
                    .with_object(name)
                    .with_remedy("Use REPOS(NO), or first clear the queue manager's REPOS."));
            }
        }
        names.iter().try_for_each(|name| {
            self.command(name, now, |cluster, context| {
                cluster.refresh(repositories, context)
            })
        })
    }

    /// RESET CLUSTER ACTION(FORCEREMOVE). Without `queues` they stay listed, but cannot be reached.
    pub fn force_remove(
        &mut self,
        cluster: &ClusterName,
        target: Target,
        queues: bool,
        now: Timestamp,
    ) -> Result<(), Error> {
        let found = self.joined_cluster(cluster)?;
        let refuse = |reason, cause: String, remedy| {
            Error::new(reason, cause)
                .with_object(cluster)
                .with_remedy(remedy)
        };
        if !found.is_full() {
            let cause = format!("this queue manager is not a full repository of cluster {cluster}");
            return Err(refuse(
                Reason::ATTR_VALUE_ERROR,
                cause,
                "Run the command on a full repository.",
            ));
        }
        let identities = || found.table.members().map(|held| &held.record.identity);
        let (shown, identity) = match target {
            Target::Name(name) => (name.as_str(), identities().find(|id| id.name == *name)),
            Target::Qmid(text) => (
                text,
                identities().find(|id| qmid(&id.name, id.incarnation).eq_ignore_ascii_case(text)),
            ),
        };
        let Some(name) = identity.map(|identity| identity.name.clone()) else {
            let cause = format!("cluster {cluster} has no member {shown:?}");
            return Err(refuse(
                Reason::UNKNOWN_OBJECT_NAME,
                cause,
                "List the members with DISPLAY CLUSQMGR(*).",
            ));
        };
        if name == self.context.own.name {
            let cause = format!("a repository cannot remove itself from cluster {cluster}");
            return Err(refuse(
                Reason::ATTR_VALUE_ERROR,
                cause,
                "To leave, clear CLUSTER on its CLUSRCVR.",
            ));
        }
        let removal = if queues {
            Removal::MemberAndQueues
        } else {
            Removal::Member
        };
        self.command(cluster, now, |cluster, context| {
            cluster.force_remove(name.as_str(), removal, context)
        })
    }

    fn joined_cluster(&self, name: &ClusterName) -> Result<&Cluster, Error> {
        self.joined()
            .find(|cluster| cluster.name == *name)
            .ok_or_else(|| {
                Error::new(
                    Reason::UNKNOWN_OBJECT_NAME,
                    format!("this queue manager is not in cluster {name}"),
                )
                .with_object(name)
                .with_remedy("Check the name, or join by defining a CLUSRCVR with that CLUSTER.")
            })
    }

    fn command(
        &mut self,
        name: &ClusterName,
        now: Timestamp,
        act: impl FnOnce(&mut Cluster, &mut Context),
    ) -> Result<(), Error> {
        self.joined_cluster(name)?;
        self.context.now = now;
        if let Some(cluster) = self.clusters.get_mut(name) {
            act(cluster, &mut self.context);
        }
        self.settle();
        Ok(())
    }
}
