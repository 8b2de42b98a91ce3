//! `/metrics`. Names and labels may be added, but never changed or removed.

mod families;

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Extension,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use ferrymq_operations::{
    findings,
    status::{Status, channel_state},
};
use ferrymq_proto::{Error, Introduction, Reason, v1};

use self::families::{
    Families,
    Kind::{Counter, Gauge},
};
use crate::{Site, api::channel_of, refusal::Refusal, server::Visitor};

const STATES: [&str; 9] = [
    "INACTIVE",
    "BINDING",
    "RUNNING",
    "PAUSED",
    "RETRYING",
    "STOPPING",
    "STOPPED",
    "STARTING",
    "REQUESTING",
];

/// Beyond loopback, they need a login and show what it may display.
pub async fn serve(
    State(site): State<Arc<Site>>,
    Extension(visitor): Extension<Visitor>,
    headers: HeaderMap,
) -> Response {
    let gather = async {
        let channel = match site.is_plain {
            true => site.own.clone(),
            false => channel_of(&site, &visitor, Introduction::read(&headers)?).await?,
        };
        Ok::<_, Error>(write(&Status::fetch(channel).await?))
    };
    match gather.await {
        Ok(text) => (
            [(
                header::CONTENT_TYPE,
                "text/plain; version=0.0.4; charset=utf-8",
            )],
            text,
        )
            .into_response(),
        Err(error) if error.reason() == Reason::NOT_AUTHORIZED => {
            Refusal(StatusCode::UNAUTHORIZED, error).into_response()
        }
        Err(error) => Refusal::from(error).into_response(),
    }
}

fn write(status: &Status) -> String {
    let mut families = Families::new(&status.queue_manager.name);
    of_queue_manager(&mut families, status);
    of_queues(&mut families, &status.queues);
    of_channels(&mut families, &status.channels);
    status
        .queue_manager
        .store
        .iter()
        .for_each(|store| of_store(&mut families, store));
    families.encode()
}

fn of_queue_manager(families: &mut Families, status: &Status) {
    let it = &status.queue_manager;
    let stuck = findings::of_status(status)
        .iter()
        .filter(|finding| finding.is_stuck)
        .count();
    let dead_letters = status
        .dead_letter_queue
        .as_ref()
        .map_or(0, |queue| queue.depth);
    families.add(
        Gauge,
        "build_info",
        "The version that is running.",
        [([("version", it.version.as_str())], 1.0)],
    );
    for (name, help, value) in [
        (
            "start_time_seconds",
            "When the queue manager started.",
            seconds(it.start_time_us),
        ),
        (
            "connections",
            "Applications that are connected.",
            it.connections.into(),
        ),
        (
            "stuck",
            "Things that keep messages from moving, as the console lists them.",
            stuck as f64,
        ),
        (
            "dead_letters",
            "Messages on the dead-letter queue.",
            dead_letters as f64,
        ),
        (
            "puts_refused",
            "1 while puts are refused for lack of disk space.",
            it.problem.is_some().into(),
        ),
    ] {
        families.add(Gauge, name, help, [([], value)]);
    }
    let blocked = it.routes.iter().map(|route| {
        let is_blocked = route.backlog > 0 && route.problem.is_some();
        (
            [
                ("queue", route.transmission_queue.as_str()),
                ("channel", route.channel.as_str()),
            ],
            is_blocked.into(),
        )
    });
    families.add(
        Gauge,
        "route_blocked",
        "1 while a transmission queue's messages cannot leave.",
        blocked,
    );

    // A renewed CA may be trusted beside its old certificate, under the same name.
    let mut expiries = BTreeMap::new();
    for certificate in &it.certificates {
        let role = if certificate.authority {
            "authority"
        } else {
            "own"
        };
        let expiry = expiries
            .entry([("role", role), ("subject", certificate.subject.as_str())])
            .or_insert(0.0);
        *expiry = seconds(certificate.expiry_time_us).max(*expiry);
    }
    families.add(
        Gauge,
        "certificate_expiry_time_seconds",
        "When a certificate expires.",
        expiries,
    );
}

fn of_queues(families: &mut Families, queues: &[v1::QueueStatus]) {
    let mut add = |kind, name, help, value: fn(&v1::QueueStatus) -> f64| {
        let samples = queues.iter().map(|queue| {
            let usage = if queue.transmission {
                "xmitq"
            } else {
                "normal"
            };
            (
                [("queue", queue.name.as_str()), ("usage", usage)],
                value(queue),
            )
        });
        families.add(kind, name, help, samples);
    };
    add(Gauge, "queue_depth", "Messages on the queue.", |it| {
        it.depth as f64
    });
    add(Gauge, "queue_max_depth", "The queue's MAXDEPTH.", |it| {
        it.max_depth as f64
    });
    add(
        Gauge,
        "queue_oldest_age_seconds",
        "How long the oldest message has been on the queue.",
        |it| match it.oldest_age_ms {
            // The store was too slow to say, which must not pass for no wait.
            None if it.depth > it.uncommitted => f64::NAN,
            age => seconds(age.unwrap_or(0) * 1000),
        },
    );
    add(
        Gauge,
        "queue_uncommitted",
        "Puts and gets in open units of work.",
        |it| it.uncommitted as f64,
    );
    add(
        Gauge,
        "queue_readers",
        "Handles that are open for input.",
        |it| it.input_handles.into(),
    );
    add(
        Gauge,
        "queue_writers",
        "Handles that are open for output.",
        |it| it.output_handles.into(),
    );
    add(
        Counter,
        "queue_added_total",
        "Messages put, with those that were backed out.",
        |it| it.added as f64,
    );
    add(
        Counter,
        "queue_removed_total",
        "Messages got, sent or expired.",
        |it| it.removed as f64,
    );
}

fn of_channels(families: &mut Families, channels: &[v1::ChannelStatus]) {
    let states = channels
        .chunk_by(|one, other| one.name == other.name)
        .flat_map(|instances| {
            STATES.map(|state| {
                let [channel, kind, _] = labels(&instances[0]);
                let count = instances
                    .iter()
                    .filter(|it| channel_state(it) == state)
                    .count();
                ([channel, kind, ("state", state)], count as f64)
            })
        });
    families.add(
        Gauge,
        "channel_state",
        "The channel's instances that are in this state.",
        states,
    );

    // A partner's stale connection may still be there beside its new one.
    let mut between_sites = BTreeMap::<_, Vec<_>>::new();
    for channel in channels
        .iter()
        .filter(|channel| !channel.channel_type.ends_with("CONN"))
    {
        between_sites
            .entry(labels(channel))
            .or_default()
            .push(channel);
    }
    let mut add = |kind, name, help, value: fn(&v1::ChannelStatus) -> u64| {
        let sums = between_sites.iter().map(|(labels, instances)| {
            (
                *labels,
                instances.iter().copied().map(value).sum::<u64>() as f64,
            )
        });
        families.add(kind, name, help, sums);
    };
    add(
        Gauge,
        "channel_in_doubt",
        "Messages that are claimed, and not yet confirmed.",
        |it| it.in_doubt,
    );
    add(
        Counter,
        "channel_messages_total",
        "Messages carried since the channel started.",
        |it| it.messages,
    );
    add(
        Counter,
        "channel_sent_bytes_total",
        "Bytes sent since the channel started.",
        |it| it.bytes_sent,
    );
    add(
        Counter,
        "channel_received_bytes_total",
        "Bytes received since the channel started.",
        |it| it.bytes_received,
    );
    add(
        Counter,
        "channel_dead_letters_total",
        "Messages that the channel could not deliver.",
        |it| it.dead_letters,
    );
    let round_trips = between_sites.iter().filter_map(|(labels, instances)| {
        let longest = instances
            .iter()
            .filter_map(|it| it.link.as_ref()?.round_trip_us)
            .max()?;
        Some((*labels, seconds(longest)))
    });
    families.add(
        Gauge,
        "channel_round_trip_seconds",
        "The round trip of a connected channel.",
        round_trips,
    );
}

fn labels(channel: &v1::ChannelStatus) -> [(&'static str, &str); 3] {
    [
        ("channel", &channel.name),
        ("type", &channel.channel_type),
        ("partner", &channel.partner),
    ]
}

fn of_store(families: &mut Families, store: &v1::StoreStatus) {
    let buckets = store
        .sync_buckets
        .iter()
        .map(|bucket| (seconds(bucket.at_most_us), bucket.syncs));
    families.add_histogram(
        "store_sync_seconds",
        "How long synced writes took.",
        buckets,
        store.syncs,
        seconds(store.sync_time_us),
    );
    for (kind, name, help, value) in [
        (
            Counter,
            "store_stalls_total",
            "Writes and checkpoints that took over a second.",
            store.stalls as f64,
        ),
        (
            Gauge,
            "store_busy_seconds",
            "How long the write that is under way has taken so far.",
            seconds(store.busy_us),
        ),
        (
            Gauge,
            "disk_size_bytes",
            "The size of the store's file system.",
            store.disk_bytes as f64,
        ),
        (
            Gauge,
            "disk_free_bytes",
            "What is free on it.",
            store.disk_free_bytes as f64,
        ),
        (
            Gauge,
            "disk_needed_bytes",
            "Puts are refused when less than this is free.",
            store.disk_needed_bytes as f64,
        ),
        (
            Gauge,
            "disk_reserve_bytes",
            "Space that is held back for draining. 0 once it is released.",
            store.reserve_bytes as f64,
        ),
    ] {
        families.add(kind, name, help, [([], value)]);
    }
}

fn seconds(micros: u64) -> f64 {
    micros as f64 / 1e6
}
