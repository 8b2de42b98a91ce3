//! Queue managers that keep everything in memory, and a CA for them.

use std::{
    future::ready,
    sync::{Arc, Mutex},
};

use ferrymq_channel_agent::{Credentials, Holder, Site, port::*, status::LinkStatus};
use ferrymq_proto::{
    ChannelName, Error, Message, Reason,
    link::{BatchId, ChannelType, Peer, Position},
    v1,
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::sync::mpsc;

use crate::support::{LIMITS, at, batch, partner};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// It sends `outgoing`, and collects what it receives on channel `A.B`.
#[derive(Clone, Default)]
pub struct FakeQueues(pub Arc<Mutex<Contents>>);

#[derive(Default)]
pub struct Contents {
    pub outgoing: Vec<Message>,
    pub confirmed: u64,
    pub arrived: Vec<Arc<Message>>,
    answering: Arc<LinkStatus>,
}

/// Every batch has this id, so that a number alone gives a position.
const BATCH: u64 = 7;

fn position(sequence: u64) -> Position {
    at(sequence, if sequence == 0 { 0 } else { BATCH })
}

fn trust(peer: &Peer) -> Result<(), Error> {
    let untrusted = Error::new(
        Reason::SSL_INITIALIZATION_ERROR,
        format!("{} is not trusted", peer.name),
    );
    peer.certified.then_some(()).ok_or(untrusted)
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn issue(&self, unit: &str, name: &str, trusting: &Self) -> Credentials {
        let mut params =
            CertificateParams::new([ferrymq_proto::TLS_SERVER_NAME.to_owned()]).unwrap();
        params
            .distinguished_name
            .push(DnType::OrganizationalUnitName, unit);
        params.distinguished_name.push(DnType::CommonName, name);
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &self.0).unwrap().pem();
        Credentials::from_pem(
            certificate.as_bytes(),
            key.serialize_pem().as_bytes(),
            trusting.0.pem().as_bytes(),
        )
        .unwrap()
    }

    pub fn site(&self, name: &str, trusting: &Self) -> Arc<Site> {
        Site::new(
            partner(name),
            &self.issue(Holder::QUEUE_MANAGER_UNIT, name, trusting),
        )
        .unwrap()
    }
}

impl FakeQueues {
    pub fn answering_link(&self) -> v1::LinkStatus {
        let report = self.0.lock().unwrap().answering.report();
        report.link.expect("a sender is connected")
    }
}

impl Queues for FakeQueues {
    fn vet(&self, _: &ChannelName, peer: &Peer) -> Reply<()> {
        Box::pin(ready(trust(peer)))
    }

    fn admit(&self, purpose: Purpose, peer: &Peer) -> Reply<Admission> {
        Box::pin(ready(trust(peer).and_then(|()| match purpose {
            Purpose::Run(channel, _) if channel.as_str() == "A.B" => Ok(Admission::Run(End {
                channel,
                channel_type: ChannelType::Receiver,
                compression: Vec::new(),
                sending: None,
            })),
            _ => Err(Error::new(Reason::UNKNOWN_CHANNEL_NAME, "no such channel")),
        })))
    }

    fn sender_session(&self, _: Opening) -> Session<SenderRequest, SenderEvent> {
        let (tell, events) = mpsc::unbounded_channel();
        let contents = self.0.clone();
        let (mut sent, mut credit) = (0, 0);
        let submit = move |request| {
            let mut contents = contents.lock().unwrap();
            let tell = |event| drop(tell.send(event));
            match request {
                SenderRequest::Attach { .. } => tell(SenderEvent::Attached(SenderRecord {
                    confirmed: position(contents.confirmed),
                    claims: vec![Span {
                        batch: BatchId(BATCH),
                        first: contents.confirmed + 1,
                        last: contents.outgoing.len() as u64,
                    }],
                    ..SenderRecord::default()
                })),
                SenderRequest::Resume { position, .. } => {
                    (contents.confirmed, sent) = (position.sequence, position.sequence)
                }
                SenderRequest::Confirm { position } => contents.confirmed = position.sequence,
                SenderRequest::Credit { bytes } => credit += bytes as i64,
                SenderRequest::Drain => tell(SenderEvent::Drained),
                SenderRequest::Traced(_) => unreachable!("it sends no trace"),
            }
            while credit > 0 && (sent as usize) < contents.outgoing.len() {
                let next = batch(
                    BATCH,
                    sent + 1,
                    contents.outgoing[sent as usize..].iter().take(50).cloned(),
                );
                sent += next.parcels.len() as u64;
                credit -= next
                    .parcels
                    .iter()
                    .map(|parcel| parcel.message.footprint() as i64)
                    .sum::<i64>();
                tell(SenderEvent::Batch(next));
            }
        };
        Session {
            submit: Box::new(submit),
            events,
        }
    }

    fn receiver_session(&self, opening: Opening) -> Session<ReceiverRequest, ReceiverEvent> {
        self.0.lock().unwrap().answering = opening.status;
        let (tell, events) = mpsc::unbounded_channel();
        let (contents, mut parcels) = (self.0.clone(), 0);
        let submit = move |request| {
            let arrived = &mut contents.lock().unwrap().arrived;
            let event = match request {
                ReceiverRequest::Attach { partner: caller } => {
                    assert_eq!(caller, partner("A"));
                    ReceiverEvent::Attached {
                        position: position(arrived.len() as u64),
                        limits: LIMITS,
                    }
                }
                ReceiverRequest::Store(batch) => {
                    assert_eq!(batch.first_sequence, arrived.len() as u64 + 1);
                    parcels += batch.parcels.len() as u64;
                    arrived.extend(batch.parcels.into_iter().map(|parcel| parcel.message));
                    ReceiverEvent::Stored {
                        position: position(arrived.len() as u64),
                        parcels,
                    }
                }
                other => unreachable!("{other:?}"),
            };
            drop(tell.send(event));
        };
        Session {
            submit: Box::new(submit),
            events,
        }
    }
}
