use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use ferrymq_operations::admin::queue_manager_status;
use ferrymq_proto::{Channel, Error, Introduction, Login, Reason, log_ids};
use serde::Deserialize;
use serde_json::json;

use super::Answer;
use crate::{Site, server::Visitor, sessions::SignedIn};

/// A new queue manager's rules leave it open to users, but it must be defined.
const PASSWORD_CHANNEL: &str = "SYSTEM.ADMIN.SVRCONN";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Form {
    /// From the owner's link.
    key: Option<String>,
    /// With none, the browser's certificate must do.
    user: String,
    password: String,
    channel: String,
}

pub async fn begin(
    State(site): State<Arc<Site>>,
    Extension(visitor): Extension<Visitor>,
    Json(form): Json<Form>,
) -> Answer {
    let Form {
        key,
        user,
        password,
        channel,
    } = form;
    let (channel, by) = match key {
        Some(key) => {
            site.link.redeem(&key)?;
            (site.inside.owner().await?, "the owner's link".to_owned())
        }
        None => {
            let by = if user.is_empty() {
                "a certificate".to_owned()
            } else {
                format!("user {user}")
            };
            let introduction = Introduction {
                login: (!user.is_empty()).then_some(Login { user, password }),
                channel: (!channel.is_empty())
                    .then(|| Introduction::channel_named(&channel))
                    .transpose()?,
            };
            (channel_of(&site, &visitor, introduction).await?, by)
        }
    };
    tracing::info!(id = log_ids::CONSOLE_SIGN_IN, address = %visitor.address, by, "signed in to the console");
    Ok(Json(
        json!({ "token": site.sessions.begin(channel, visitor.address), "by": by }),
    ))
}

pub async fn end(State(site): State<Arc<Site>>, session: SignedIn) -> Answer {
    site.sessions.end(&session);
    Ok(Json(json!({})))
}

/// Fails unless the admin service admits the visitor.
pub async fn channel_of(
    site: &Site,
    visitor: &Visitor,
    mut introduction: Introduction,
) -> Result<Channel, Error> {
    let takes_default = introduction.login.is_some() && introduction.channel.is_none();
    if takes_default {
        introduction.channel = Some(Introduction::channel_named(PASSWORD_CHANNEL)?);
    }
    let channel = site
        .inside
        .visitor(
            visitor.address,
            visitor.certificate.as_deref(),
            introduction,
        )
        .await?;
    match queue_manager_status(channel.clone()).await {
        Err(error) if takes_default && error.reason() == Reason::UNKNOWN_CHANNEL_NAME => Err(error
            .with_remedy(format!(
                "Name another channel, or run DEFINE CHANNEL({PASSWORD_CHANNEL}) CHLTYPE(SVRCONN)."
            ))),
        outcome => outcome.map(|_| channel),
    }
}
