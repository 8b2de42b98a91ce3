//! Tells the repository what the local definitions say about clusters.

use std::{collections::BTreeSet, time::Duration};

use ferrymq_cluster::{
    Advertised, Attributes, Bind, Configuration, ManualSender, ObjectKind, OwnReceiver, Receiver,
};
use ferrymq_objects::{Catalog, ClusterSettings, Config, Definition, Membership, Value};
use ferrymq_proto::{
    ClusterName, Destination,
    link::ChannelType,
    log_ids,
    v1::{self, ObjectType},
};

use crate::{state::State, timers::Timer};

/// Every definition is read each time, so a long script's changes are gathered for this long.
const PAUSE: Duration = Duration::from_millis(50);

pub struct Advertising {
    stale: bool,
    not_before: Duration,
}

impl Default for Advertising {
    fn default() -> Self {
        Self {
            stale: true,
            not_before: Duration::ZERO,
        }
    }
}

impl State {
    /// Call it with a definition that is coming or going.
    pub fn note_for_clusters(&mut self, definition: &Definition) {
        let matters = match definition.object_type() {
            ObjectType::Namelist | ObjectType::Qmgr => true,
            ObjectType::Channel => definition.cluster_settings().is_some(),
            _ => definition
                .cluster_settings()
                .is_some_and(|settings| settings.membership != Membership::None),
        };
        let advertising = &mut self.cluster.advertising;
        if matters
            && !std::mem::replace(&mut advertising.stale, true)
            && advertising.not_before > self.now.uptime
        {
            self.timers.set(advertising.not_before, Timer::Settle);
        }
        self.cluster.senders_stale |= definition.object_type() == ObjectType::Channel
            || super::senders::channel_of(definition.name()).is_some();
    }

    pub(super) fn advertise_if_due(&mut self) {
        if self.now.uptime >= self.cluster.advertising.not_before {
            self.advertise();
        }
    }

    /// Call it before anything that must see the latest definitions.
    pub fn advertise(&mut self) {
        if !self.cluster.advertising.stale {
            return;
        }
        self.cluster.advertising = Advertising {
            stale: false,
            not_before: self.now.uptime + PAUSE,
        };
        let configuration = configuration(self.definitions.catalog());
        if let Err(error) = self
            .cluster
            .repository
            .configure(&configuration, self.now.wall)
        {
            tracing::error!(
                id = log_ids::CLUSTER_NOT_UPDATED,
                reason = error.reason().code(),
                "{error}"
            );
            return;
        }
        let receivers = configuration
            .receivers
            .iter()
            .map(|own| (&own.receiver.channel, &own.clusters));
        let senders = configuration
            .senders
            .iter()
            .map(|manual| (&manual.channel, &manual.clusters));
        let clusters = |(channel, clusters): (&_, &Vec<_>)| {
            (
                Clone::clone(channel),
                BTreeSet::from_iter(clusters.iter().cloned()),
            )
        };
        self.cluster.channels = receivers.chain(senders).map(clusters).collect();
        self.cluster.is_member = configuration
            .receivers
            .iter()
            .any(|own| !own.clusters.is_empty());
        self.cluster.senders_stale = true;
        // A gateway that asked only once a message had come would hold up that message's channel.
        for object in configuration
            .objects
            .iter()
            .filter(|object| object.attributes.kind != ObjectKind::Local)
        {
            let is_manager = object.attributes.kind == ObjectKind::QueueManagerAlias;
            let queue_manager = object.name.as_str().parse().ok().filter(|_| is_manager);
            let way = self.cluster_way(&Destination {
                queue: object.name.clone(),
                queue_manager,
            });
            if let Some(way) =
                way.filter(|way| is_manager || way.sought.name() != object.name.as_str())
            {
                self.look_up(&way.sought);
            }
        }
    }
}

/// The clusters that a membership stands for.
pub fn clusters_of(catalog: &Catalog, membership: &Membership) -> Vec<ClusterName> {
    let names = match membership {
        Membership::None => &[][..],
        Membership::Cluster(name) => std::slice::from_ref(name),
        Membership::Namelist(name) => match catalog
            .find(ObjectType::Namelist, name)
            .ok()
            .and_then(|list| list.value("NAMES"))
        {
            Some(Value::List(names)) => names.as_slice(),
            _ => &[],
        },
    };
    let names: BTreeSet<_> = names.iter().filter_map(|name| name.parse().ok()).collect();
    names.into_iter().collect()
}

fn configuration(catalog: &Catalog) -> Configuration {
    let mut configuration = Configuration::default();
    for definition in catalog
        .iter()
        .filter(|definition| !definition.is_template())
    {
        let Some(settings) = definition
            .cluster_settings()
            .filter(|settings| settings.membership != Membership::None)
        else {
            continue;
        };
        let (clusters, config) = (
            clusters_of(catalog, &settings.membership),
            definition.config(),
        );
        match (config.channel_end(), definition.name().parse()) {
            (Some(end), Ok(channel)) if end.channel_type == ChannelType::ClusterSender => {
                configuration
                    .senders
                    .push(ManualSender { channel, clusters });
            }
            (Some(end), Ok(channel)) => {
                let receiver = Receiver {
                    channel,
                    connection_name: end.dialing.connection_name.clone(),
                    rank: settings.rank as u8,
                    priority: settings.priority as u8,
                    weight: settings.weight as u8,
                    network_priority: settings.network_priority as u8,
                    template: definition.to_object(),
                };
                configuration
                    .receivers
                    .push(OwnReceiver { clusters, receiver });
            }
            _ if definition.object_type() == ObjectType::Qmgr => {
                configuration.repository_for = clusters
            }
            _ => configuration
                .objects
                .extend(advertised(definition, &config, &settings, clusters)),
        }
    }
    configuration
}

fn advertised(
    definition: &Definition,
    config: &Config,
    settings: &ClusterSettings,
    clusters: Vec<ClusterName>,
) -> Option<Advertised> {
    let (kind, put) = match config {
        Config::LocalQueue(queue) if !queue.transmission => (ObjectKind::Local, queue.put),
        Config::AliasQueue(alias) => (ObjectKind::Alias, alias.put),
        Config::RemoteQueue(remote) if remote.queue.is_some() => (ObjectKind::Remote, remote.put),
        Config::RemoteQueue(remote) => (ObjectKind::QueueManagerAlias, remote.put),
        _ => return None,
    };
    let attributes = Attributes {
        kind,
        put_enabled: put.put_enabled,
        default_bind: match put.bind {
            v1::Bind::NotFixed => Bind::NotFixed,
            v1::Bind::Group => Bind::Group,
            v1::Bind::Open | v1::Bind::Unspecified => Bind::Open,
        },
        default_persistent: put.persistent,
        default_priority: put.priority as u8,
        rank: settings.rank as u8,
        priority: settings.priority as u8,
        description: definition
            .value("DESCR")
            .map(ToString::to_string)
            .unwrap_or_default(),
    };
    Some(Advertised {
        name: definition.name().parse().ok()?,
        clusters,
        attributes,
    })
}
