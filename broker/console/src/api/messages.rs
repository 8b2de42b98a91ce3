//! Browsing, finding and replaying messages, with the session's own rights.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::{Json, extract::Query};
use ferrymq_client::{Destination, Error, Got, Id, Message, Queue, Reason};
use ferrymq_operations::{
    admin::{admin, answer},
    letters::Letters,
    message::describe,
    rendering::error_json,
};
use ferrymq_proto::{QueueName, v1};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Answer;
use crate::sessions::SignedIn;

const PAGE_MESSAGES: usize = 50;
/// A page ends with the message that takes it past this.
const PAGE_BYTES: usize = 1 << 20;
const SHOWN_BODY_BYTES: usize = 16 << 10;

/// A page is reached by passing every message before it.
const MAX_SKIPPED: usize = 10_000;

/// Over all queues. A search reads descriptors in turn, since a get by id would leave an index on every queue.
const MAX_SEARCHED: usize = 100_000;

#[derive(Deserialize)]
pub struct Page {
    queue: String,
    #[serde(default)]
    skip: usize,
}

#[derive(Deserialize)]
pub struct Search {
    id: String,
}

#[derive(Deserialize)]
pub struct Replay {
    /// With none, every dead letter.
    letter: Option<Letter>,
    to: Option<String>,
}

/// As the page was shown it. Message ids alone need not be unique.
#[derive(Deserialize)]
struct Letter {
    msg_id: String,
    seq: u32,
    offset: u32,
    dead_letter: Option<Value>,
}

pub async fn browse(session: SignedIn, Query(Page { queue, skip }): Query<Page>) -> Answer {
    if skip > MAX_SKIPPED {
        let cause = format!("the console shows only the first {MAX_SKIPPED} messages of a queue");
        return Err(Error::new(Reason::OPTIONS_ERROR, cause)
            .with_remedy("Use `ferry browse` or `ferry export`.")
            .into());
    }
    let connection = session.connect().await?;
    let queue = connection
        .open(queue.parse::<QueueName>()?)
        .for_browse()
        .await?;
    for _ in 0..skip {
        if queue
            .browse_next()
            .truncate_to(0)
            .detailed()
            .await?
            .is_none()
        {
            break;
        }
    }
    let (mut messages, mut bytes) = (Vec::new(), 0);
    while let Some(got) = queue
        .browse_next()
        .truncate_to(SHOWN_BODY_BYTES)
        .detailed()
        .await?
    {
        if messages.len() == PAGE_MESSAGES || bytes >= PAGE_BYTES {
            return Ok(Json(json!({ "messages": messages, "more": true })));
        }
        bytes += got.message.footprint();
        messages.push(show(got));
    }
    Ok(Json(json!({ "messages": messages, "more": false })))
}

/// By message id or correlation id.
pub async fn find(session: SignedIn, Query(Search { id }): Query<Search>) -> Answer {
    let id: Id = id.trim().parse()?;
    if id.is_none() {
        return Err(Error::new(
            Reason::OPTIONS_ERROR,
            "an empty id would match every message",
        )
        .with_remedy("Give an id in hex.")
        .into());
    }
    let listed = admin(session.channel.clone())
        .list_queue_status(v1::ListQueueStatusRequest::default())
        .await;
    let (connection, mut found, mut unsearched) =
        (session.connect().await?, Vec::new(), Vec::new());
    let (mut queues, mut left) = (answer(listed)?.queues, MAX_SEARCHED);
    queues.retain(|queue| queue.depth > 0);
    queues.sort_by_key(|queue| queue.depth);
    for status in queues {
        let most = left.min(MAX_SKIPPED);
        let searching = async {
            search(
                &connection.open(&status.name).for_browse().await?,
                id,
                most,
                &mut found,
            )
            .await
        };
        let searched = searching.await;
        left -= searched.as_ref().unwrap_or(&0);
        let why = match searched {
            Err(error) => error.cause().to_owned(),
            Ok(seen) if seen as u64 >= status.depth + status.uncommitted => continue,
            Ok(seen) if seen == most || found.len() == PAGE_MESSAGES => {
                format!("only its first {seen} messages were searched; use `ferry browse --msg-id`")
            }
            Ok(_) if status.in_doubt > 0 => {
                "a channel has some of its messages in doubt; use `ferry indoubt`".to_owned()
            }
            Ok(_) => {
                "applications hold some of its messages, or took them during the search".to_owned()
            }
        };
        unsearched.push(json!({ "queue": status.name, "why": why }));
    }
    Ok(Json(json!({ "found": found, "unsearched": unsearched })))
}

pub async fn replay(session: SignedIn, Json(Replay { letter, to }): Json<Replay>) -> Answer {
    let to = to.map(|to| to.parse::<Destination>()).transpose()?;
    let mut letters = Letters::open(session.connect().await?, None, false).await?;
    let was_found = AtomicBool::new(false);
    let admits = |message: &Message| {
        letter
            .as_ref()
            .is_none_or(|letter| letter.is(message) && !was_found.swap(true, Ordering::Relaxed))
    };
    let replayed = letters
        .replay(admits, to.as_ref(), |_, _, _| Ok(()))
        .await?;
    Ok(Json(
        json!({ "replayed": replayed.count, "failure": replayed.failure.as_ref().map(error_json) }),
    ))
}

impl Letter {
    fn is(&self, message: &Message) -> bool {
        let it = &message.descriptor;
        (it.msg_seq_number, it.offset) == (self.seq, self.offset)
            && it.msg_id.to_string() == self.msg_id
            && describe(message).get("dead_letter") == self.dead_letter.as_ref()
    }
}

/// Returns how many messages it saw.
async fn search(
    queue: &Queue,
    id: Id,
    most: usize,
    found: &mut Vec<Value>,
) -> Result<usize, Error> {
    let mut seen = 0;
    while seen < most
        && found.len() < PAGE_MESSAGES
        && let Some(Got { message, .. }) = queue.browse_next().truncate_to(0).detailed().await?
    {
        seen += 1;
        if [message.descriptor.msg_id, message.descriptor.correl_id].contains(&id)
            && let Some(got) = queue
                .browse_under_cursor()
                .truncate_to(SHOWN_BODY_BYTES)
                .detailed()
                .await?
        {
            found.push(json!({ "queue": queue.resolved().queue.as_str(), "message": show(got) }));
        }
    }
    Ok(seen)
}

fn show(
    Got {
        mut message,
        length,
        ..
    }: Got,
) -> Value {
    // Text that was cut within a character is still text.
    if let Err(fault) = str::from_utf8(&message.body)
        && fault.error_len().is_none()
        && length > message.body.len()
    {
        message.body.truncate(fault.valid_up_to());
    }
    let mut shown = describe(&message);
    shown["length"] = length.into();
    shown["shown_bytes"] = message.body.len().into();
    shown
}
