//! Channel controls, route traces and MQSC.

use std::sync::Arc;

use axum::{Json, extract::State};
use ferrymq_mqsc::{Inserts, Script, Session};
use ferrymq_operations::{
    admin::{admin, answer},
    rendering::error_json,
    status::problem,
};
use ferrymq_proto::{Destination, v1};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Answer;
use crate::{Site, sessions::SignedIn};

/// A script stops after the command whose answer takes it past this.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Control {
    Start { name: String },
    Stop { name: String },
}

#[derive(Deserialize)]
pub struct Trace {
    destination: String,
}

#[derive(Deserialize)]
pub struct Commands {
    script: String,
}

pub async fn control_channel(session: SignedIn, Json(control): Json<Control>) -> Answer {
    let mut admin = admin(session.channel);
    match control {
        Control::Start { name } => {
            answer(admin.start_channel(v1::StartChannelRequest { name }).await).map(drop)
        }
        Control::Stop { name } => answer(
            admin
                .stop_channel(v1::StopChannelRequest {
                    name,
                    ..Default::default()
                })
                .await,
        )
        .map(drop),
    }?;
    Ok(Json(json!({})))
}

pub async fn trace_route(session: SignedIn, Json(Trace { destination }): Json<Trace>) -> Answer {
    let destination = Some(destination.trim().parse::<Destination>()?.to_wire());
    let traced = answer(
        admin(session.channel)
            .trace_route(v1::TraceRouteRequest {
                destination,
                timeout_ms: 0,
            })
            .await,
    )?;
    let hops = traced.hops.iter().map(|hop| {
        json!({
            "queue_manager": hop.queue_manager,
            "queue": hop.queue,
            "depth": hop.depth,
            "channel": hop.channel,
            "problem": problem(&hop.problem).as_ref().map(error_json),
        })
    });
    Ok(Json(hops.collect::<Value>()))
}

pub async fn run_mqsc(
    State(site): State<Arc<Site>>,
    session: SignedIn,
    Json(Commands { script }): Json<Commands>,
) -> Answer {
    let inserts = Inserts::from_iter([("QMNAME".to_owned(), site.name.to_string())]);
    let mut session = Session::new(session.channel, "console").with_inserts(inserts);
    let (mut parts, mut bytes) = (Vec::new(), 0);
    let mut add = |kind: &str, text: String| {
        bytes += text.len();
        parts.push(json!({ "kind": kind, "text": text }));
        bytes
    };
    for line in Script::new(script.as_bytes()).map_while(Result::ok) {
        if let Some(echo) = session.echo(&line) {
            add("echo", echo);
        }
        let Some(statement) = &line.statement else {
            continue;
        };
        let outcome = session.run(statement).await;
        let written = add(
            if outcome.failure.is_some() {
                "failure"
            } else {
                "answer"
            },
            outcome.text,
        );
        for remark in outcome.warnings.into_iter().chain(outcome.notices) {
            add("remark", remark);
        }
        if written > MAX_OUTPUT_BYTES {
            add(
                "failure",
                "The output is too long, so the rest was not run. Use `ferry mqsc`.".to_owned(),
            );
        }
        if outcome.ends || written > MAX_OUTPUT_BYTES {
            break;
        }
    }
    add("summary", session.summary());
    Ok(Json(parts.into()))
}
