//! Health checks. They need no login, and so give no cause.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::StatusCode};
use ferrymq_operations::admin::{admin, answer};
use ferrymq_proto::{Error, v1};
use tokio::time::timeout;

use crate::Site;

const PATIENCE: Duration = Duration::from_secs(5);

type Verdict = (StatusCode, &'static str);

/// A store that has failed is opened again in the same process, so a restart would not help.
pub async fn alive(State(site): State<Arc<Site>>) -> Verdict {
    match ask_engine(&site).await {
        Some(_) => (StatusCode::OK, "ok\n"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "not answering\n"),
    }
}

/// With a full disk it is still ready, since only consumers and channels can make room.
pub async fn ready(State(site): State<Arc<Site>>) -> Verdict {
    match site.inside.is_serving() && matches!(ask_engine(&site).await, Some(Ok(()))) {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not serving\n"),
    }
}

async fn ask_engine(site: &Site) -> Option<Result<(), Error>> {
    let request = v1::ListObjectsRequest {
        r#type: v1::ObjectType::Qmgr.into(),
        name: String::new(),
    };
    let outcome = timeout(PATIENCE, admin(site.own.clone()).list_objects(request)).await;
    outcome.ok().map(|outcome| answer(outcome).map(drop))
}
