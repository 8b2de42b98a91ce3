//! Status, which never waits for the disk.

use ferrymq_commit_stream::{Load, LoadPart, Place, QueueId, Slots};
use ferrymq_objects::SHARED_CLUSTER_TRANSMISSION_QUEUE;
use ferrymq_proto::{
    Error, Timestamp,
    v1::{self, ChannelState, ObjectType},
};

use crate::{Engine, queue::Queue};

const GROUPS_LISTED: usize = 10;

/// A queue's status, but for the age of its oldest message, which may be only in the store.
#[derive(Debug)]
pub struct QueueReport {
    pub status: v1::QueueStatus,
    /// The earliest arrival among the candidates that are in memory.
    pub oldest_known: Option<Timestamp>,
    /// Loads that give the other candidates.
    pub oldest_stored: Vec<Load>,
    /// Its incomplete groups are not yet known. Asking again soon will tell.
    pub indexing: bool,
}

impl Engine {
    pub fn queue_reports(&mut self, pattern: &str) -> Vec<QueueReport> {
        let ids: Vec<_> = self.local_queues(pattern).map(|queue| queue.id).collect();
        ids.into_iter().map(|id| self.full_report(id)).collect()
    }

    pub fn channel_statuses(
        &self,
        request: &v1::ListChannelStatusRequest,
    ) -> Vec<v1::ChannelStatus> {
        let mut statuses = self.channels.statuses(&self.state, &request.name);
        statuses.retain(|status| !self.is_client_channel(&status.name));
        statuses.extend(self.client_statuses(&request.name));
        statuses.sort_by(|one, other| one.name.cmp(&other.name));
        statuses
            .retain(|status| request.include_inactive || status.state() != ChannelState::Inactive);
        statuses
    }

    /// Each route comes with its transmission queue's report. The driver adds what it alone knows.
    pub fn queue_manager_status(&self) -> (v1::GetQueueManagerStatusResponse, Vec<QueueReport>) {
        let queues: Vec<_> = self
            .local_queues("*")
            .filter(|queue| queue.config.transmission)
            .filter(|queue| {
                queue.name.as_str() != SHARED_CLUSTER_TRANSMISSION_QUEUE || queue.depth() > 0
            })
            .collect();
        let route = |queue: &&Queue| {
            let (channel, problem) = self.channels.route_status(&self.state, queue);
            v1::RouteStatus {
                transmission_queue: queue.name.to_string(),
                channel: channel.map(ToString::to_string).unwrap_or_default(),
                backlog: queue.depth(),
                oldest_age_ms: None,
                problem: problem.as_ref().map(Error::to_wire),
            }
        };
        let status = v1::GetQueueManagerStatusResponse {
            name: self.state.identity.name.to_string(),
            incarnation: self.state.identity.incarnation.to_string(),
            connections: self
                .connections
                .values()
                .filter(|it| !it.is_internal())
                .count() as u32,
            quiescing: self.state.quiescing,
            problem: self.state.disk_shortage.as_ref().map(Error::to_wire),
            routes: queues.iter().map(route).collect(),
            ..Default::default()
        };
        (status, queues.into_iter().map(queue_report).collect())
    }

    pub fn connection_statuses(&self) -> Vec<v1::ConnectionStatus> {
        let mut statuses: Vec<_> = self
            .connections
            .values()
            .filter_map(|it| it.status(&self.state))
            .collect();
        statuses.sort_by_key(|status| status.id);
        statuses
    }

    fn full_report(&mut self, id: QueueId) -> QueueReport {
        let incomplete = self.state.queues.incomplete_groups(id, GROUPS_LISTED);
        let queue = &self.state.queues[id];
        let mut report = queue_report(queue);
        report.status.trigger = self.state.trigger_status(queue);
        report.indexing = incomplete.is_none();
        if let Some((messages, groups)) = incomplete {
            report.status.incomplete_messages = messages;
            report
                .status
                .incomplete_groups
                .extend(groups.iter().map(|group| v1::IncompleteGroup {
                    group_id: group.group.to_wire(),
                    messages: group.pieces,
                    age_ms: self.state.now.wall.since(group.oldest).as_millis() as u64,
                }));
        }
        report
    }

    fn local_queues<'a>(&'a self, pattern: &'a str) -> impl Iterator<Item = &'a Queue> {
        let definitions = self.catalog().matching(ObjectType::Qlocal, pattern);
        definitions.filter_map(|definition| {
            self.state
                .queues
                .get(self.state.definitions.local_queue(definition.name())?)
        })
    }
}

fn queue_report(queue: &Queue) -> QueueReport {
    let usage = &queue.usage;
    let status = v1::QueueStatus {
        name: queue.name.to_string(),
        transmission: queue.config.transmission,
        depth: queue.depth(),
        max_depth: queue.config.max_depth,
        uncommitted: usage.uncommitted_puts + usage.uncommitted_gets,
        in_doubt: usage.in_doubt,
        input_handles: usage.input_handles,
        output_handles: usage.output_handles,
        get_disabled: !queue.config.get_enabled,
        added: usage.added,
        removed: usage.removed,
        oldest_age_ms: None,
        last_put_time_us: usage.last_put.map(Timestamp::as_micros),
        last_get_time_us: usage.last_get.map(Timestamp::as_micros),
        ..Default::default()
    };
    let stored = queue
        .pages
        .heads()
        .filter(|place| queue.pages.entry(*place).is_none());
    let load = |place: Place| Load {
        queue: queue.id,
        page: place.page(),
        wanted: Slots::from_iter([place.slot()]),
        part: LoadPart::Descriptors,
        max_bytes: 1,
    };
    QueueReport {
        status,
        oldest_known: queue
            .pages
            .heads()
            .filter_map(|place| Some(queue.pages.entry(place)?.arrived))
            .min(),
        oldest_stored: stored.map(load).collect(),
        indexing: false,
    }
}
