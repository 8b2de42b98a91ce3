//! Reading a message from another member's repository.

use std::{mem, time::Duration};

use ferrymq_proto::{
    ClusterName, Error, Reason, Timestamp,
    cluster::v1::{Envelope, Refusal, Relayed, envelope::Body, refusal::Cause},
    link::KeyId,
};

use crate::{
    Sender,
    limits::*,
    output::{Context, FORMAT},
    records::{MemberRecord, ObjectRecord, check_subject, decode, malformed},
    table::HeldMember,
};

/// A message, checked in full before any of it is acted on.
pub struct Received {
    pub cluster: ClusterName,
    pub to: String,
    pub(super) from: String,
    /// The sender's own, which agrees with what it authenticated as.
    pub(super) member: Option<MemberRecord>,
    /// `None` if it is of a kind that a later version added.
    pub(super) body: Option<Body>,
    pub(super) objects: Vec<ObjectRecord>,
    pub(super) bundles: Vec<Bundle>,
}

pub(super) struct Bundle {
    pub(super) member: HeldMember,
    pub(super) objects: Vec<(ObjectRecord, Timestamp)>,
}

impl Received {
    /// The key in the sender's own record, which nothing has vouched for.
    pub fn claimed_key(bytes: &[u8]) -> Option<KeyId> {
        let envelope: Envelope = decode(bytes.get(..bytes.len().min(MAX_MESSAGE_BYTES))?).ok()?;
        Some(MemberRecord::parse(envelope.member).ok()?.identity.key)
    }

    pub fn parse(from: &Sender, bytes: &[u8], now: Timestamp) -> Result<Self, Error> {
        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(malformed("a message is too long"));
        }
        let envelope: Envelope = decode(bytes)?;
        if envelope.format > FORMAT {
            let cause = format!(
                "{} sent cluster data in format {}",
                from.name, envelope.format
            );
            return Err(Error::new(Reason::FUNCTION_NOT_SUPPORTED, cause)
                .with_remedy("Upgrade this queue manager."));
        }
        let mut received = Self {
            cluster: envelope.cluster.parse()?,
            to: envelope.to,
            from: from.name.to_string(),
            member: None,
            body: envelope.body,
            objects: Vec::new(),
            bundles: Vec::new(),
        };
        if !(envelope.member.is_empty() && matches!(received.body, Some(Body::Refusal(_)))) {
            let member = MemberRecord::parse(envelope.member)?;
            if member.identity != *from {
                let cause = format!(
                    "{} sent a record with a name, incarnation or key that is not its own",
                    from.name
                );
                return Err(Error::new(Reason::NOT_AUTHORIZED, cause));
            }
            received.member = Some(member);
        }
        match &mut received.body {
            Some(Body::Request(request)) => {
                request
                    .subscribe
                    .iter()
                    .chain(&request.unsubscribe)
                    .try_for_each(check_subject)?;
                let objects = mem::take(&mut request.objects)
                    .into_iter()
                    .map(ObjectRecord::parse);
                received.objects = objects.collect::<Result<_, _>>()?;
            }
            Some(Body::Report(report)) => {
                for bundle in mem::take(&mut report.bundles) {
                    let removal = bundle.removal();
                    let member = bundle.member.unwrap_or_default();
                    let objects = bundle.objects.into_iter().map(|object| {
                        let published = published(&object, now);
                        Ok((ObjectRecord::parse(object.record)?, published))
                    });
                    received.bundles.push(Bundle {
                        member: HeldMember {
                            published: published(&member, now),
                            record: MemberRecord::parse(member.record)?,
                            removal,
                            vouched: true,
                            overruled: None,
                            witnesses: Vec::new(),
                        },
                        objects: objects.collect::<Result<_, Error>>()?,
                    });
                }
            }
            _ => {}
        }
        Ok(received)
    }

    /// Answers for a cluster that we are not in.
    pub fn turn_away(&self, context: &mut Context) {
        if let (Some(member), true) = (&self.member, self.wants_repository())
            && let Some(channel) = member.channels().next()
        {
            context.note_return_address(&self.cluster, member, false);
            let body = refusal(Cause::NotARepository);
            context.send(
                &self.cluster,
                Default::default(),
                (&self.from, channel),
                body,
            );
        }
    }

    pub(super) fn wants_repository(&self) -> bool {
        matches!(self.body, Some(Body::Hello(_) | Body::Request(_)))
    }
}

pub(super) fn refusal(cause: Cause) -> Body {
    Body::Refusal(Refusal {
        cause: cause.into(),
    })
}

fn published(relayed: &Relayed, now: Timestamp) -> Timestamp {
    let age = Duration::from_secs(relayed.age_seconds).min(LIFETIME + GRACE);
    Timestamp::from_micros(now.as_micros().saturating_sub(age.as_micros() as u64))
}
