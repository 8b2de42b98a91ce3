//! Cluster senders. Each has a transmission queue of its own, so that no member's backlog delays
//! another's, and takes its settings from the CLUSRCVR that it leads to.

use ferrymq_cluster::Availability;
use ferrymq_commit_stream::QueueId;
use ferrymq_objects::{
    CLUSTER_TRANSMISSION_MODEL, CLUSTER_TRANSMISSION_PREFIX as QUEUE_PREFIX, Config, Definition,
    Dynamic, Kind, SHARED_CLUSTER_TRANSMISSION_QUEUE, SenderConfig, Value,
};
use ferrymq_proto::{
    ChannelName, Error, Reason,
    link::{ChannelType, Partner},
    v1::{self, ObjectType},
};

use crate::state::State;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterSender {
    pub queue: QueueId,
    /// An error if it can lead nowhere.
    pub config: Result<SenderConfig, Error>,
    /// Where the repository says that it leads.
    pub member: Option<Partner>,
}

/// The channel whose transmission queue would have this name.
pub(super) fn channel_of(queue: &str) -> Option<ChannelName> {
    let is_standard = [
        SHARED_CLUSTER_TRANSMISSION_QUEUE,
        CLUSTER_TRANSMISSION_MODEL,
    ]
    .contains(&queue);
    queue
        .strip_prefix(QUEUE_PREFIX)
        .filter(|_| !is_standard)?
        .parse()
        .ok()
}

impl State {
    /// It is made when first needed.
    pub fn cluster_transmission_queue(&mut self, channel: &ChannelName) -> Result<QueueId, Error> {
        let known = self
            .cluster
            .senders
            .get(channel)
            .filter(|_| !self.cluster.senders_stale);
        if let Some(sender) = known {
            return Ok(sender.queue);
        }
        let name = format!("{QUEUE_PREFIX}{channel}");
        if self.definitions.queue(&name).is_none() {
            self.redefine(&self.new_transmission_queue(&name)?)?;
        }
        self.transmission_queue(&name)
    }

    pub fn is_cluster_queue(&self, id: QueueId) -> bool {
        self.queues[id].name.as_str().starts_with(QUEUE_PREFIX)
    }

    /// So that the member can reply, even with every repository down.
    pub(super) fn greet(&mut self, channel: &ChannelName) {
        self.cluster.drop_outdated();
        if !self.cluster.greeted.contains(channel) {
            self.cluster.greeted.insert(channel.clone());
            self.cluster.repository.greet(channel, self.now.wall);
        }
    }

    pub(super) fn refresh_cluster_senders(&mut self) {
        let manual = self
            .definitions
            .catalog()
            .matching(ObjectType::Channel, "*");
        let manual = manual
            .filter(|channel| channel.kind() == Kind::ClusterSender && !channel.is_template());
        let manual: Vec<ChannelName> = manual
            .filter_map(|channel| channel.name().parse().ok())
            .collect();
        self.cluster.senders.clear();
        for channel in &manual {
            // A queue that is in the way is reported when the channel is started.
            let _ = self.cluster_transmission_queue(channel);
        }
        let pattern = format!("{QUEUE_PREFIX}*");
        let queues = self
            .definitions
            .catalog()
            .matching(ObjectType::Qlocal, &pattern);
        let queues: Vec<_> = queues
            .filter_map(|queue| {
                Some((
                    channel_of(queue.name())?,
                    self.transmission_queue(queue.name()).ok()?,
                ))
            })
            .collect();
        for (channel, id) in queues {
            let sender = self.cluster_sender(&channel, id);
            let queue = &self.queues[id];
            let is_unused =
                queue.pages.count() + u64::from(queue.usage.handles) + queue.usage.open_claims == 0;
            if sender.config.is_err() && is_unused {
                if queue.config.dynamic.is_some() {
                    self.delete_dynamic_queue(id);
                }
                continue;
            }
            if sender.config.is_err() {
                self.cluster
                    .set_availability(&channel, Availability::Stopped);
            } else if queue.pages.count() > 0 {
                self.greet(&channel);
            }
            self.cluster.senders.insert(channel, sender);
        }
        let senders = &self.cluster.senders;
        self.cluster
            .unreachable
            .retain(|channel, _| senders.contains_key(channel));
        self.cluster.senders_stale = false;
    }

    fn cluster_sender(&self, channel: &ChannelName, queue: QueueId) -> ClusterSender {
        let destination = self.cluster.repository.channel(channel);
        let member = destination.as_ref().map(|found| Partner {
            name: found.member.name.clone(),
            incarnation: found.member.incarnation,
        });
        let learned = destination.map(|found| {
            Definition::sender_to(&found.receiver.template).map(|sender| sender.config())
        });
        let catalog = self.definitions.catalog();
        let own_sender = |name| match catalog
            .find(ObjectType::Channel, name)
            .map(Definition::config)
        {
            Ok(Config::Sender(config)) if config.end.channel_type == ChannelType::ClusterSender => {
                Some(config)
            }
            _ => None,
        };
        let nowhere = |fault: &str, remedy| {
            let cause = format!(
                "cluster channel {channel} on {} {fault}",
                self.identity.name
            );
            Err(Error::new(Reason::NO_CHANNEL_FOR_XMIT_Q, cause)
                .with_object(channel)
                .with_remedy(remedy))
        };
        let config = match (own_sender(channel.as_str()), learned) {
            (Some(manual), Some(Ok(Config::Sender(mut config)))) => {
                let (learned, own) = (&mut config.end.dialing, manual.end.dialing);
                // The address that an operator gave here may be the only one that works from here.
                if learned.connection_name != own.connection_name {
                    learned.connection_name =
                        format!("{},{}", own.connection_name, learned.connection_name);
                }
                (learned.local_address, learned.only) =
                    (own.local_address, learned.only.or(own.only));
                Ok(config)
            }
            (Some(manual), _) => Ok(manual),
            _ if catalog.find(ObjectType::Channel, channel.as_str()).is_ok() => nowhere(
                "has the name of a channel of another type",
                "Give each member's CLUSRCVR a name that no other channel has.",
            ),
            (None, Some(Ok(Config::Sender(mut config)))) => {
                let template = Kind::ClusterSender.template().and_then(own_sender);
                config.end.dialing.local_address = template
                    .map(|template| template.end.dialing.local_address)
                    .unwrap_or_default();
                config.end.partner = member.as_ref().map(|member| member.name.clone());
                Ok(config)
            }
            (None, Some(Err(error))) => Err(error),
            (None, _) => nowhere(
                "leads to no member any more",
                "Its bound messages wait until a member has a CLUSRCVR of that name. To give them up, get them from its transmission queue.",
            ),
        };
        let transmission_queue = Some(self.queues[queue].name.clone());
        ClusterSender {
            queue,
            config: config.map(|config| SenderConfig {
                transmission_queue,
                ..config
            }),
            member,
        }
    }

    /// From the model, unless that has been made unfit.
    fn new_transmission_queue(&self, name: &str) -> Result<Definition, Error> {
        let catalog = self.definitions.catalog();
        let is_fit = |queue: &Definition| matches!(queue.config(), Config::LocalQueue(config) if config.transmission && config.dynamic == Some(Dynamic::Permanent));
        if let Some(queue) = catalog
            .instantiate(CLUSTER_TRANSMISSION_MODEL, name, self.now.wall)
            .ok()
            .filter(is_fit)
        {
            return Ok(queue);
        }
        let settings = [
            ("USAGE", "XMITQ"),
            ("MAXDEPTH", "999999999"),
            ("CLUSTER", ""),
            ("CLUSNL", ""),
        ];
        let request = v1::DefineObjectRequest {
            r#type: ObjectType::Qlocal.into(),
            name: name.to_owned(),
            attributes: settings
                .map(|(keyword, text)| (keyword.to_owned(), Value::Text(text.to_owned()).to_wire()))
                .into(),
            ..Default::default()
        };
        catalog.define(&request, self.now.wall)
    }
}
