//! The admin calls that read the store: snapshots for backups, and messages in doubt.

use std::collections::VecDeque;

use ferrymq_commit_stream::{Entry, Load, LoadPart, Loaded, Place, QueueId, Reader};
use ferrymq_engine::{InDoubt, Whereabouts};
use ferrymq_proto::{ChannelName, Error, Message, Reason, Timestamp, v1};
use tonic::Request;

use super::gate::Admitted;
use crate::{backup::Home, runner::EngineHandle};

const PAGE_BYTES: usize = 1 << 20;

pub async fn create_snapshot(
    engine: &EngineHandle,
    home: Home,
    request: Request<v1::CreateSnapshotRequest>,
) -> Result<v1::CreateSnapshotResponse, Error> {
    let caller = request.extensions().get::<Admitted>();
    if caller.is_none_or(|caller| caller.address.is_some()) {
        return Err(Error::new(
            Reason::NOT_AUTHORIZED,
            "a snapshot cannot be made over the network",
        )
        .with_remedy("Run `ferry backup` on the queue manager's own machine."));
    }
    let snapshot = engine.with_store(move |store| home.snapshot(store)).await?;
    Ok(v1::CreateSnapshotResponse {
        directory: snapshot.hand_over(),
    })
}

pub async fn list_in_doubt(
    engine: &EngineHandle,
    request: v1::ListInDoubtRequest,
) -> Result<v1::ListInDoubtResponse, Error> {
    let channel: ChannelName = request.name.parse()?;
    let part = if request.with_bodies {
        LoadPart::Whole
    } else {
        LoadPart::Descriptors
    };
    let mut missing = None;
    loop {
        let (asked, from) = (channel.clone(), request.from_sequence_number);
        // As a change, so that what the engine has just handed to the store can be read back.
        let Some(page) = engine
            .change(move |engine| engine.in_doubt(&asked, from))
            .await?
        else {
            return Ok(v1::ListInDoubtResponse::default());
        };
        let first = page.messages[0].position;
        if missing.replace(first) == Some(first) {
            let cause = format!(
                "message {} of channel {channel} is missing from the store",
                first.sequence
            );
            return Err(Error::new(Reason::OBJECT_DAMAGED, cause).with_object(channel));
        }
        let messages = engine
            .with_store(move |store| gather(store, &page.messages, part))
            .await?;
        // Otherwise the first has left the store, and the engine will say whether it was confirmed.
        if !messages.is_empty() {
            return Ok(v1::ListInDoubtResponse {
                messages,
                partner: page.partner.name.to_string(),
                partner_incarnation: page.partner.incarnation.to_string(),
                last_sequence_number: page.last_sequence,
            });
        }
    }
}

/// Stops once it has a page's bytes, or before a message that the store does not have.
fn gather(
    store: &impl Reader,
    in_doubt: &[InDoubt],
    part: LoadPart,
) -> Result<Vec<v1::InDoubtMessage>, Error> {
    let (mut gathered, mut bytes) = (Vec::new(), 0);
    let mut read_ahead: VecDeque<Loaded> = VecDeque::new();
    for (index, one) in in_doubt.iter().enumerate() {
        let found = match one.whereabouts {
            Whereabouts::InMemory(ref entry) => Some((entry.clone(), entry.message.body.len())),
            Whereabouts::Stored(queue, place) => {
                if read_ahead.is_empty() {
                    read_ahead = store
                        .load(&load(queue, place, &in_doubt[index + 1..], part))?
                        .into();
                }
                let Some(loaded) = read_ahead.pop_front_if(|loaded| loaded.place == place) else {
                    break;
                };
                Some((loaded.entry, loaded.body_length))
            }
            Whereabouts::Gone => None,
        };
        let body_length = found.as_ref().map_or(0, |(_, length)| *length as u64);
        let message = found.map(|(entry, _)| as_of_now(&entry, one.backout_count, part));
        bytes += message.as_ref().map_or(0, Message::footprint);
        gathered.push(v1::InDoubtMessage {
            sequence_number: one.position.sequence,
            batch_id: one.position.batch.0,
            message: message.as_ref().map(Message::to_wire),
            body_length,
        });
        if bytes >= PAGE_BYTES {
            break;
        }
    }
    Ok(gathered)
}

/// Asks for a message, and for those of `later` that the store would give next.
fn load(queue: QueueId, first: Place, later: &[InDoubt], part: LoadPart) -> Load {
    let mut last = first;
    let following = later.iter().map_while(|one| match one.whereabouts {
        Whereabouts::Stored(other, place)
            if other == queue && place.page() == first.page() && place > last =>
        {
            last = place;
            Some(place)
        }
        _ => None,
    });
    Load {
        queue,
        page: first.page(),
        wanted: following.chain([first]).map(|place| place.slot()).collect(),
        part,
        max_bytes: PAGE_BYTES,
    }
}

fn as_of_now(entry: &Entry, backout_count: u32, part: LoadPart) -> Message {
    let mut message = Message::clone(&entry.message);
    let waited = Timestamp::now().since(entry.arrived);
    let descriptor = &mut message.descriptor;
    descriptor.expiry = descriptor.expiry.map(|left| left.saturating_sub(waited));
    descriptor.backout_count = backout_count;
    if part == LoadPart::Descriptors {
        message.body.clear();
    }
    message
}
