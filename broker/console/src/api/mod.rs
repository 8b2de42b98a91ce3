//! What the console's page calls. It is not a public interface: programs have the gRPC services.

mod commands;
mod messages;
mod overview;
mod sign_in;

use std::sync::Arc;

use axum::{
    Json, Router,
    routing::{get, post},
};
use serde_json::Value;

pub use self::sign_in::channel_of;
use crate::{Site, refusal::Refusal};

type Answer = Result<Json<Value>, Refusal>;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/session", post(sign_in::begin).delete(sign_in::end))
        .route("/overview", get(overview::overview))
        .route("/history", get(overview::history))
        .route("/messages", get(messages::browse))
        .route("/find", get(messages::find))
        .route("/replay", post(messages::replay))
        .route("/channel", post(commands::control_channel))
        .route("/route", post(commands::trace_route))
        .route("/mqsc", post(commands::run_mqsc))
}
