use std::sync::Arc;

use axum::{
    Json,
    extract::{Query, State},
};
use ferrymq_operations::{
    admin::{admin, answer, queue_manager_status},
    clusters::{self, Cluster},
    findings,
    status::{Status, is_client},
};
use ferrymq_proto::{Error, QueueName, Reason, Timestamp, v1};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Answer;
use crate::{Site, sessions::SignedIn};

const TREND_SAMPLES: usize = 60;

#[derive(Deserialize)]
pub struct OfQueue {
    queue: String,
}

/// What `ferry status --json` and `ferry cluster status --json` give, with each queue's recent depths.
pub async fn overview(State(site): State<Arc<Site>>, session: SignedIn) -> Answer {
    let mut status = match Status::fetch(session.channel.clone()).await {
        // Its login no longer holds, and the page would have it checked again for ever.
        Err(error)
            if error.reason() == Reason::NOT_AUTHORIZED
                && queue_manager_status(session.channel.clone()).await.is_err() =>
        {
            site.sessions.end(&session);
            return Err(error.into());
        }
        outcome => outcome?,
    };
    let clusters = clusters::fetch(session.channel).await?;
    // There may be thousands, and the page shows only how many.
    let mut clients = Map::new();
    status.channels.retain(|channel| {
        let is_client = is_client(channel);
        let count = clients.entry(&channel.name).or_insert(0.into());
        *count = (count.as_u64().unwrap_or(0) + u64::from(is_client)).into();
        !is_client || *count == 1
    });
    let mut overview = status.to_json();
    if let Value::Array(attention) = &mut overview["attention"] {
        attention.extend(
            clusters
                .iter()
                .flat_map(findings::of_cluster)
                .map(|finding| finding.to_json()),
        );
    }
    let trends = status.queues.iter().map(|queue| {
        let samples = site.history.of(&queue.name, TREND_SAMPLES);
        (
            queue.name.clone(),
            samples.iter().map(|sample| sample.depth).collect(),
        )
    });
    overview["trends"] = Map::from_iter(trends).into();
    overview["clients"] = clients.into();
    overview["clusters"] = clusters.iter().map(Cluster::to_json).collect();
    overview["time_ms"] = (Timestamp::now().as_micros() / 1000).into();
    Ok(Json(overview))
}

pub async fn history(
    State(site): State<Arc<Site>>,
    session: SignedIn,
    Query(OfQueue { queue }): Query<OfQueue>,
) -> Answer {
    let name = queue.parse::<QueueName>()?.to_string();
    // This is what checks the caller's right to it.
    let listed = answer(
        admin(session.channel)
            .list_queue_status(v1::ListQueueStatusRequest { name })
            .await,
    )?;
    let Some(found) = listed.queues.first() else {
        return Err(Error::new(
            Reason::UNKNOWN_OBJECT_NAME,
            format!("there is no local queue {queue}"),
        )
        .into());
    };
    Ok(Json(json!(site.history.of(&found.name, usize::MAX))))
}
