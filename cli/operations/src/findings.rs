//! What is stuck or about to be, with its cause and its fix.

use std::{cmp::Reverse, time::Duration};

use ferrymq_proto::{Error, Reason, Timestamp, v1};
use serde_json::{Value, json};

use crate::{
    clusters::Cluster,
    rendering::{age, counted},
    status::{Status, channel_state, problem},
};

/// A message that has waited this long on a local queue is no longer just passing through.
const LONG_WAIT_MS: u64 = 60_000;
const STALL_US: u64 = 1_000_000;
const NEARLY_FULL_PERCENT: u64 = 80;
const EXPIRY_NOTICE: Duration = Duration::from_secs(30 * 86_400);

#[derive(Clone, Debug, Default)]
pub struct Finding {
    /// Messages cannot move until something changes.
    pub is_stuck: bool,
    pub title: String,
    pub reason: Option<Reason>,
    pub cause: String,
    pub remedy: String,
    pub queue: Option<String>,
    pub channel: Option<String>,
    pub oldest_age_ms: Option<u64>,
}

/// Those that are stuck come first, and among them the longest wait.
pub fn of_status(status: &Status) -> Vec<Finding> {
    let mut findings = of_queue_manager(&status.queue_manager);
    let routes = status.queue_manager.routes.iter();
    findings.extend(routes.filter_map(of_route));
    for channel in &status.channels {
        let is_told = findings
            .iter()
            .any(|it| it.channel.as_ref() == Some(&channel.name));
        findings.extend(of_channel(channel).filter(|_| !is_told));
    }
    let dead_letters = status.dead_letter_queue.as_ref();
    for queue in &status.queues {
        let finding = match dead_letters.is_some_and(|it| it.name == queue.name) {
            true => of_dead_letters(&status.queue_manager.name, queue),
            false => of_queue(queue),
        };
        findings.extend(finding.map(|finding| Finding {
            queue: Some(queue.name.clone()),
            oldest_age_ms: queue.oldest_age_ms,
            ..finding
        }));
    }
    findings.sort_by_key(|it| (!it.is_stuck, it.queue.is_some(), Reverse(it.oldest_age_ms)));
    findings
}

pub fn of_cluster(cluster: &Cluster) -> impl Iterator<Item = Finding> {
    cluster.own.problems.iter().map(|wire| {
        let title = format!("Cluster {} is not joined in full", cluster.own.name);
        Finding::of_error(false, title, &Error::from_wire(wire.clone()))
    })
}

impl Finding {
    pub fn to_json(&self) -> Value {
        json!({
            "stuck": self.is_stuck,
            "title": self.title,
            "reason": self.reason.map(Reason::code),
            "reason_name": self.reason.map(Reason::name),
            "cause": self.cause,
            "remedy": self.remedy,
            "queue": self.queue,
            "channel": self.channel,
            "oldest_age_ms": self.oldest_age_ms,
        })
    }

    fn new(
        is_stuck: bool,
        title: impl Into<String>,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            is_stuck,
            title: title.into(),
            cause: cause.into(),
            remedy: remedy.into(),
            ..Self::default()
        }
    }

    fn of_error(is_stuck: bool, title: impl Into<String>, error: &Error) -> Self {
        Self {
            reason: Some(error.reason()),
            ..Self::new(is_stuck, title, error.cause(), error.remedy())
        }
    }
}

fn of_queue_manager(status: &v1::GetQueueManagerStatusResponse) -> Vec<Finding> {
    let refusal =
        problem(&status.problem).map(|error| Finding::of_error(true, "Puts are refused", &error));
    let stall = status
        .store
        .as_ref()
        .filter(|store| store.busy_us > STALL_US)
        .map(|store| {
            let cause = format!(
                "a write has waited {} for the disk",
                age(Some(store.busy_us / 1000))
            );
            Finding::new(
                true,
                "The disk is not answering",
                cause,
                "Check the disk, and what else is using it.",
            )
        });
    let expiries = status.certificates.iter().filter_map(|certificate| {
        let left = Timestamp::from_micros(certificate.expiry_time_us).since(Timestamp::now());
        let title = match left.is_zero() {
            true => "A certificate has expired".to_owned(),
            false => format!(
                "A certificate expires in {}",
                age(Some(left.as_millis() as u64))
            ),
        };
        let cause = format!(
            "connections that depend on {} fail once it has expired",
            certificate.subject
        );
        let remedy = "Replace its file, and run REFRESH SECURITY TYPE(SSL).";
        (left < EXPIRY_NOTICE).then(|| Finding::new(false, title, cause, remedy))
    });
    refusal.into_iter().chain(stall).chain(expiries).collect()
}

fn of_route(route: &v1::RouteStatus) -> Option<Finding> {
    let error = problem(&route.problem).filter(|_| route.backlog > 0)?;
    let title = format!(
        "{} waiting to be sent from {}",
        counted(route.backlog, "message"),
        route.transmission_queue
    );
    Some(Finding {
        queue: Some(route.transmission_queue.clone()),
        channel: Some(route.channel.clone()).filter(|name| !name.is_empty()),
        oldest_age_ms: route.oldest_age_ms,
        ..Finding::of_error(true, title, &error)
    })
}

fn of_channel(channel: &v1::ChannelStatus) -> Option<Finding> {
    let title = format!(
        "Channel {} is {}",
        channel.name,
        channel_state(channel).to_lowercase()
    );
    let is_stuck = channel.state() == v1::ChannelState::Paused;
    Some(Finding {
        channel: Some(channel.name.clone()),
        ..Finding::of_error(is_stuck, title, &problem(&channel.problem)?)
    })
}

fn of_dead_letters(queue_manager: &str, queue: &v1::QueueStatus) -> Option<Finding> {
    let title = format!("{} on {}", counted(queue.depth, "dead letter"), queue.name);
    let remedy = format!(
        "Remove the cause that each gives, then replay them, as with `ferry dlq replay {queue_manager}`."
    );
    (queue.depth > 0).then(|| {
        Finding::new(
            true,
            title,
            "they could not be delivered, and later messages have passed them",
            remedy,
        )
    })
}

fn of_queue(queue: &v1::QueueStatus) -> Option<Finding> {
    let v1::QueueStatus {
        name,
        depth,
        max_depth,
        ..
    } = queue;
    let holds = format!(
        "it holds {}, and has MAXDEPTH({max_depth})",
        counted(*depth, "message")
    );
    let make_room =
        format!("Let it drain, or raise the limit with ALTER QLOCAL('{name}') MAXDEPTH(n).");
    let waiting = format!("{} waiting on {name}", counted(*depth, "message"));
    // The queue manager's own queues, such as those for events, may never be read.
    let has_waited = queue.oldest_age_ms >= Some(LONG_WAIT_MS)
        && !queue.transmission
        && !name.starts_with("SYSTEM.");
    Some(if *depth == 0 {
        return None;
    } else if depth >= max_depth {
        Finding {
            reason: Some(Reason::Q_FULL),
            ..Finding::new(true, format!("Queue {name} is full"), holds, make_room)
        }
    } else if queue.get_disabled && !queue.transmission {
        Finding::new(
            true,
            waiting,
            "it has GET(DISABLED)",
            format!("Run ALTER QLOCAL('{name}') GET(ENABLED)."),
        )
    } else if let Some(trigger) = queue
        .trigger
        .as_ref()
        .filter(|it| it.blocked && !queue.transmission)
    {
        Finding::new(
            true,
            waiting,
            &trigger.explanation,
            "Put that right, and the queue triggers by itself.",
        )
    } else if has_waited
        && queue
            .incomplete_groups
            .iter()
            .any(|group| group.age_ms >= LONG_WAIT_MS)
    {
        let cause = format!(
            "the rest of a group or a segmented message is missing for {}",
            counted(queue.incomplete_messages, "message")
        );
        Finding::new(
            false,
            waiting,
            cause,
            "Look for the rest on the sender's transmission queue, and among dead letters.",
        )
    } else if has_waited && queue.input_handles == 0 && queue.uncommitted == 0 {
        Finding::new(
            false,
            waiting,
            "no application has the queue open to get from it",
            "Start the application that reads it.",
        )
    } else if has_waited && queue.uncommitted > 0 {
        let cause = format!(
            "open units of work hold {}",
            counted(queue.uncommitted, "message")
        );
        Finding::new(
            false,
            waiting,
            cause,
            "Find the application with DISPLAY CONN(*) TYPE(ALL). STOP CONN backs its work out.",
        )
    } else if has_waited {
        Finding::new(
            false,
            waiting,
            "its readers are behind, have not committed, or take only certain messages",
            "Check those applications, or start more of them.",
        )
    } else if depth * 100 >= max_depth * NEARLY_FULL_PERCENT {
        Finding::new(
            false,
            format!("Queue {name} is nearly full"),
            holds,
            make_room,
        )
    } else {
        return None;
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_is_explained_by_its_gravest_trouble() {
        let queue = |depth, oldest_age_ms, input_handles, uncommitted| v1::QueueStatus {
            name: "Q".into(),
            depth,
            max_depth: 10,
            oldest_age_ms: Some(oldest_age_ms),
            input_handles,
            uncommitted,
            ..Default::default()
        };
        for (queue, expected) in [
            (queue(7, 59_999, 0, 0), None),
            (queue(8, 0, 0, 0), Some((false, "it holds 8 messages"))),
            (
                queue(10, 60_000, 0, 0),
                Some((true, "it holds 10 messages")),
            ),
            (queue(1, 60_000, 0, 0), Some((false, "no application"))),
            (queue(1, 60_000, 1, 1), Some((false, "open units of work"))),
            (queue(1, 60_000, 1, 0), Some((false, "its readers"))),
        ] {
            let found = of_queue(&queue);
            assert_eq!(
                found.as_ref().map(|it| it.is_stuck),
                expected.map(|it| it.0),
                "{queue:?}"
            );
            assert!(
                found
                    .zip(expected)
                    .is_none_or(|(found, (_, cause))| found.cause.starts_with(cause)),
                "{queue:?}"
            );
        }
    }

    #[test]
    fn only_a_certificate_near_its_end_is_mentioned() {
        let in_days = |days: u32| v1::CertificateStatus {
            subject: format!("CN={days}"),
            expiry_time_us: Timestamp::now()
                .plus(Duration::from_secs(86_400) * days)
                .as_micros(),
            authority: false,
        };
        let status = v1::GetQueueManagerStatusResponse {
            certificates: [0, 3, 31].map(in_days).into(),
            ..Default::default()
        };
        let findings = of_queue_manager(&status);
        assert_eq!(findings.len(), 2);
        assert_eq!(findings[0].title, "A certificate has expired");
        assert!(findings[1].cause.contains("CN=3 "));
    }
}
