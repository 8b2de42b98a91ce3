//! Placing a call: to run a channel, to ping it, or to pair.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use ferrymq_proto::{
    Error, Reason,
    channel::v1::{Answer, Call, CallingEnd, Ping, call::Purpose},
    link::{Dialing, Peer},
    v1::PingChannelResponse,
};

use crate::{
    Site, Token,
    conversation::Conversation,
    dialing::dial,
    fallback::QuicRecord,
    port::{End, Queues},
    protocol::{Frame, MAX_VERSION, MIN_VERSION, common_version, out_of_turn, violation},
};

/// A call that was accepted.
pub struct Answered {
    pub conversation: Conversation,
    pub answer: Answer,
    called_at: Instant,
}

pub async fn call_to_run(
    site: &Arc<Site>,
    queues: &dyn Queues,
    end: &End,
    dialing: &Dialing,
    record: &mut QuicRecord,
) -> Result<Answered, Error> {
    let purpose = Purpose::Run(calling_end(end));
    call(site, dialing, record, purpose, |peer| {
        queues.vet(&end.channel, peer)
    })
    .await
}

/// Has the partner check that it would run the channel, and echo `data_length` bytes.
pub async fn ping(
    site: &Arc<Site>,
    queues: &dyn Queues,
    end: &End,
    dialing: &Dialing,
    data_length: usize,
) -> Result<PingChannelResponse, Error> {
    let data: Bytes = std::iter::repeat_with(rand::random::<u8>)
        .take(data_length)
        .collect();
    let purpose = Purpose::Ping(Ping {
        end: Some(calling_end(end)),
        data: data.clone(),
    });
    let answered = call(site, dialing, &mut QuicRecord::default(), purpose, |peer| {
        queues.vet(&end.channel, peer)
    })
    .await?;
    let peer = &answered.conversation.peer;
    let response = PingChannelResponse {
        partner: peer.name.to_string(),
        transport: peer.transport.into(),
        round_trip_us: answered.called_at.elapsed().as_micros() as u64,
    };
    if answered.answer.echo != data {
        return Err(violation("an echo that differs from the ping"));
    }
    Ok(response)
}

/// Shows the token's secret to its inviter, and to nobody else. On success, the inviter has stored
/// the pairing.
pub async fn join(site: &Arc<Site>, token: &Token) -> Result<(), Error> {
    let dialing = Dialing {
        connection_name: token.address.clone(),
        ..Dialing::default()
    };
    let is_inviter = |peer: &Peer| {
        let cause = format!(
            "{} is answered by {}, which is not the {} that made the token",
            peer.address, peer.name, token.inviter
        );
        let impostor = Error::new(Reason::SSL_INITIALIZATION_ERROR, cause)
            .with_remedy("Get a new token, with the inviter's right address.");
        std::future::ready(if peer.key == token.key {
            Ok(())
        } else {
            Err(impostor)
        })
    };
    let purpose = Purpose::Pair(token.secret.to_vec().into());
    call(
        site,
        &dialing,
        &mut QuicRecord::default(),
        purpose,
        is_inviter,
    )
    .await
    .map(drop)
}

/// Tries each entry of the CONNAME until one is accepted here, and accepts the call.
async fn call<Vetting: Future<Output = Result<(), Error>>>(
    site: &Arc<Site>,
    dialing: &Dialing,
    record: &mut QuicRecord,
    purpose: Purpose,
    vet: impl Fn(&Peer) -> Vetting,
) -> Result<Answered, Error> {
    let (vet, purpose) = (&vet, &purpose);
    dial(site, dialing, record, |connection| async move {
        let mut conversation = Conversation::new(connection);
        if let Err(error) = vet(&conversation.peer).await {
            conversation.refuse(&error).await;
            return Err(error);
        }
        let call = Call {
            min_version: MIN_VERSION,
            max_version: MAX_VERSION,
            purpose: Some(purpose.clone()),
        };
        let called_at = Instant::now();
        conversation.say(Frame::Call(call)).await?;
        let answer = match conversation.hear().await? {
            Frame::Answer(answer) => answer,
            other => return Err(out_of_turn(&other)),
        };
        common_version(answer.version, answer.version)?;
        Ok(Answered {
            conversation,
            answer,
            called_at,
        })
    })
    .await
}

fn calling_end(end: &End) -> CallingEnd {
    CallingEnd {
        channel: end.channel.to_string(),
        channel_type: end.channel_type.into(),
    }
}
