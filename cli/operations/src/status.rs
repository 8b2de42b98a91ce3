//! A queue manager's status. Fields of its JSON may be added, but never renamed or removed.

use ferrymq_proto::{Channel, Error, v1};
use serde_json::{Value, json};

use crate::{
    admin::{admin, answer, queue_manager_status},
    findings::{self, Finding},
    link,
    rendering::{error_json, time_json},
};

pub struct Status {
    pub queue_manager: v1::GetQueueManagerStatusResponse,
    pub queues: Vec<v1::QueueStatus>,
    pub channels: Vec<v1::ChannelStatus>,
    pub listeners: Vec<v1::ListenerStatus>,
    /// DEADQ, if it names a local queue.
    pub dead_letter_queue: Option<v1::QueueStatus>,
}

impl Status {
    pub async fn fetch(channel: Channel) -> Result<Self, Error> {
        let mut admin = admin(channel.clone());
        let every_channel = v1::ListChannelStatusRequest {
            name: String::new(),
            include_inactive: true,
        };
        let queues = admin.list_queue_status(v1::ListQueueStatusRequest::default());
        let mut queues = answer(queues.await)?.queues;
        let mut channels = answer(admin.list_channel_status(every_channel).await)?.channels;
        let listeners = admin.list_listener_status(v1::ListListenerStatusRequest::default());
        let listeners = answer(listeners.await)?.listeners;
        let own_attributes = v1::ListObjectsRequest {
            r#type: v1::ObjectType::Qmgr.into(),
            name: String::new(),
        };
        let objects = answer(admin.list_objects(own_attributes).await)?.objects;
        let named = objects
            .first()
            .and_then(|it| it.attributes.get("DEADQ")?.kind.as_ref());
        let is_named = |queue: &&v1::QueueStatus| matches!(named, Some(v1::value::Kind::Text(name)) if *name == queue.name);
        let dead_letter_queue = queues.iter().find(is_named).cloned();

        let is_template =
            |name: &str| name.starts_with("SYSTEM.DEF") || name.starts_with("SYSTEM.AUTO.");
        queues.retain(|queue| queue.depth > 0 || !is_template(&queue.name));
        channels.retain(|channel| {
            channel.state() != v1::ChannelState::Inactive || !is_template(&channel.name)
        });
        Ok(Self {
            queue_manager: queue_manager_status(channel).await?,
            queues,
            channels,
            listeners,
            dead_letter_queue,
        })
    }

    pub fn state(&self) -> &'static str {
        match self.queue_manager.quiescing {
            true => "ending",
            false => "running",
        }
    }

    pub fn to_json(&self) -> Value {
        let it = &self.queue_manager;
        let problem = |wire| problem(wire).as_ref().map(error_json);
        let queues = self.queues.iter().map(|queue| {
            json!({
                "name": queue.name,
                "transmission": queue.transmission,
                "depth": queue.depth,
                "max_depth": queue.max_depth,
                "uncommitted": queue.uncommitted,
                "in_doubt": queue.in_doubt,
"added": queue.added,
"removed": queue.removed,
                "input_handles": queue.input_handles,
                "output_handles": queue.output_handles,
                "oldest_age_ms": queue.oldest_age_ms,
                "incomplete_messages": queue.incomplete_messages,
                "incomplete_groups": queue.incomplete_groups.iter().map(group_json).collect::<Value>(),
                "trigger": queue.trigger.as_ref().map(trigger_json),
            })
        });
        let channels = self.channels.iter().map(|channel| {
            json!({
                "name": channel.name,
                "type": channel.channel_type,
                "state": channel_state(channel),
                "partner": channel.partner,
                "connection_name": channel.connection_name,
                "link": channel.link.as_ref().map(link::to_json),
                "application": channel.application,
                "user": channel.user,
                "start_time": channel.start_time_us.map(time_json),
                "transmission_queue": channel.transmission_queue,
                "messages": channel.messages,
                "in_doubt": channel.in_doubt,
                "dead_letters": channel.dead_letters,
                "problem": problem(&channel.problem),
            })
        });
        let listeners = self.listeners.iter().map(|listener| {
            json!({ "name": listener.name, "address": listener.address, "port": listener.port })
        });
        let routes = it.routes.iter().map(|route| {
            json!({
                "transmission_queue": route.transmission_queue,
                "channel": route.channel,
                "backlog": route.backlog,
                "oldest_age_ms": route.oldest_age_ms,
                "problem": problem(&route.problem),
            })
        });
        let dead_letters = self.dead_letter_queue.as_ref().map(|queue| {
            json!({ "name": queue.name, "depth": queue.depth, "oldest_age_ms": queue.oldest_age_ms })
        });
        json!({
            "name": it.name,
            "state": self.state(),
            "pid": it.process_id,
            "version": it.version,
            "start_time": time_json(it.start_time_us),
            "connections": it.connections,
            "services_disabled": it.services_disabled,
            "problem": problem(&it.problem),
            "dead_letter_queue": dead_letters,
            "queues": queues.collect::<Value>(),
            "channels": channels.collect::<Value>(),
            "listeners": listeners.collect::<Value>(),
            "store": it.store.as_ref().map(store_json),
            "certificates": it.certificates.iter().map(certificate_json).collect::<Value>(),
            "attention": findings::of_status(self).iter().map(Finding::to_json).collect::<Value>(),
            "routes": routes.collect::<Value>(),
        })
    }
}

/// Whether it stands for one application's connection.
pub fn is_client(channel: &v1::ChannelStatus) -> bool {
    channel.channel_type == "SVRCONN" && channel.start_time_us.is_some()
}

pub fn channel_state(channel: &v1::ChannelStatus) -> &'static str {
    channel.state().keyword()
}

pub fn problem(wire: &Option<v1::Error>) -> Option<Error> {
    wire.clone().map(Error::from_wire)
}

fn group_json(group: &v1::IncompleteGroup) -> Value {
    json!({
        "group_id": hex::encode(&group.group_id),
        "messages": group.messages,
        "age_ms": group.age_ms,
    })
}

fn trigger_json(trigger: &v1::TriggerStatus) -> Value {
    json!({
        "blocked": trigger.blocked,
        "explanation": trigger.explanation,
        "fired": trigger.fired,
        "last_time": trigger.last_time_us.map(time_json),
        "last_failure": Some(&trigger.last_failure).filter(|it| !it.is_empty()),
    })
}

fn store_json(store: &v1::StoreStatus) -> Value {
    json!({
        "syncs": store.syncs,
        "sync_time_us": store.sync_time_us,
        "stalls": store.stalls,
        "disk_bytes": store.disk_bytes,
        "disk_free_bytes": store.disk_free_bytes,
        "reserve_bytes": store.reserve_bytes,
    })
}

fn certificate_json(certificate: &v1::CertificateStatus) -> Value {
    json!({
        "subject": certificate.subject,
        "authority": certificate.authority,
        "expiry_time": time_json(certificate.expiry_time_us),
    })
}
