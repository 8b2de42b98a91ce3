//! What each sender has claimed, and what its partner has confirmed.
//!
//! A claimed message is in doubt: it stays on its queue, hidden, until it is known whether the
//! partner has it.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::RangeInclusive,
};

use ferrymq_channel_agent::port::{ForeignClaims, SenderRecord, Span};
use ferrymq_commit_stream::{
    ChannelControl, Claim, LinkKey, Place, QueueId, Record, RecordKey, StreamPosition,
};
use ferrymq_proto::{ChannelName, Error, Reason, link::Position};

use crate::queue::Queues;

#[derive(Default)]
pub struct Claims {
    links: BTreeMap<LinkKey, Link>,
}

#[derive(Default)]
struct Link {
    confirmed: Position,
    /// In order, from the number after `confirmed`. None is empty.
    open: VecDeque<Claim>,
}

/// How much was settled.
#[derive(Clone, Copy, Default)]
pub struct Settled {
    pub messages: u64,
    pub batches: u64,
}

impl Claims {
    pub fn restore_confirmed(&mut self, link: LinkKey, position: Position) {
        self.links.entry(link).or_default().confirmed = position;
    }

    pub fn restore_claim(
        &mut self,
        queues: &mut Queues,
        link: LinkKey,
        claim: Claim,
    ) -> Result<(), Error> {
        let sound = claim.count() > 0
            && claim
                .messages
                .iter()
                .all(|run| run.first.lane() < Place::PRIORITIES);
        let Some(queue) = queues.get_mut(claim.queue).filter(|_| sound) else {
            let cause = format!(
                "a stored claim of channel {} does not fit its queue",
                link.channel
            );
            return Err(Error::new(Reason::OBJECT_DAMAGED, cause).with_object(&link.channel));
        };
        queue.usage.open_claims += 1;
        for place in claim.places() {
            // A non-persistent message is gone. No new one may take its place, and so its claim.
            queue.pages.start_after(place.page());
            if queue.pages.is_present(place) {
                queue.hide(place);
                queue.usage.in_doubt += 1;
            }
        }
        let open = &mut self.links.entry(link).or_default().open;
        open.insert(
            open.partition_point(|other| other.first_sequence < claim.first_sequence),
            claim,
        );
        Ok(())
    }

    pub fn record(&self, key: &LinkKey, control: &ChannelControl) -> SenderRecord {
        let link = self.links.get(key);
        let foreign = self
            .in_doubt_besides(key)
            .map(|(other, span)| ForeignClaims {
                partner: other.partner.clone(),
                first: *span.start(),
                last: *span.end(),
            });
        SenderRecord {
            confirmed: self.confirmed(key),
            claims: link
                .into_iter()
                .flat_map(|link| link.open.iter().map(span))
                .collect(),
            foreign,
            reset: control.reset,
            salvaged: control.salvaged,
        }
    }

    pub fn confirmed(&self, key: &LinkKey) -> Position {
        self.links
            .get(key)
            .map_or(Position::ZERO, |link| link.confirmed)
    }

    pub fn next_sequence(&self, key: &LinkKey) -> u64 {
        let last_claim = self.links.get(key).and_then(|link| link.open.back());
        last_claim.map_or(self.confirmed(key).sequence, |claim| span(claim).last) + 1
    }

    pub fn links(&self) -> impl Iterator<Item = &LinkKey> {
        self.links.keys()
    }

    /// The position of the last message claimed.
    pub fn last_claimed(&self, key: &LinkKey) -> Position {
        let sequence = self.next_sequence(key) - 1;
        self.position_of(key, sequence)
            .unwrap_or(self.confirmed(key))
    }

    pub fn channels(&self) -> impl Iterator<Item = &ChannelName> {
        self.links.keys().map(|key| &key.channel)
    }

    pub fn links_of<'a>(&'a self, channel: &'a ChannelName) -> impl Iterator<Item = &'a LinkKey> {
        self.links.keys().filter(move |key| key.channel == *channel)
    }

    /// A partner that the channel has open claims with, and their numbers. Only a cluster sender can
    /// have several.
    pub fn in_doubt<'a>(
        &'a self,
        channel: &'a ChannelName,
    ) -> Option<(&'a LinkKey, RangeInclusive<u64>)> {
        self.links_of(channel)
            .find_map(|key| Some((key, self.numbers_in_doubt(key)?)))
    }

    /// The same, with any other partner or incarnation of the link's channel.
    pub fn in_doubt_besides<'a>(
        &'a self,
        link: &'a LinkKey,
    ) -> Option<(&'a LinkKey, RangeInclusive<u64>)> {
        let mut others = self.links_of(&link.channel).filter(|key| *key != link);
        others.find_map(|key| Some((key, self.numbers_in_doubt(key)?)))
    }

    pub fn numbers_in_doubt(&self, key: &LinkKey) -> Option<RangeInclusive<u64>> {
        let open = &self.links.get(key)?.open;
        Some(open.front()?.first_sequence..=span(open.back()?).last)
    }

    /// The link's open claims, in order.
    pub fn open_claims(&self, key: &LinkKey) -> impl Iterator<Item = &Claim> {
        self.links.get(key).into_iter().flat_map(|link| &link.open)
    }

    /// The position of a claimed sequence number.
    pub fn position_of(&self, key: &LinkKey, sequence: u64) -> Option<Position> {
        let mut spans = self.links.get(key)?.open.iter().map(span);
        let holder = spans.find(|span| (span.first..=span.last).contains(&sequence))?;
        Some(Position {
            sequence,
            batch: holder.batch,
        })
    }

    /// How many of the link's claims are on this queue.
    pub fn count_on(&self, key: &LinkKey, queue: QueueId) -> u64 {
        let open = self.links.get(key).into_iter().flat_map(|link| &link.open);
        open.filter(|claim| claim.queue == queue).count() as u64
    }

    /// The messages must be hidden already. Returns the commit after which they may be sent.
    pub fn open(&mut self, queues: &mut Queues, key: &LinkKey, claim: Claim) -> StreamPosition {
        let usage = &mut queues[claim.queue].usage;
        usage.open_claims += 1;
        usage.in_doubt += claim.count();
        self.links
            .entry(key.clone())
            .or_default()
            .open
            .push_back(claim.clone());
        queues.journal.set(Record::Claim {
            link: key.clone(),
            claim,
        })
    }

    /// Deletes the messages up to a position, which must be the confirmed one or lie in a claim.
    pub fn confirm(
        &mut self,
        queues: &mut Queues,
        key: &LinkKey,
        position: Position,
    ) -> Result<Settled, Error> {
        let mut settled = Settled::default();
        if position == self.confirmed(key) {
            return Ok(settled);
        }
        let claimed = self.position_of(key, position.sequence) == Some(position);
        let Some(link) = self.links.get_mut(key).filter(|_| claimed) else {
            let cause = format!(
                "{} confirmed message {}, which is not in doubt",
                key.partner.name, position.sequence
            );
            return Err(Error::new(Reason::PROTOCOL_ERROR, cause).with_object(&key.channel));
        };
        while let Some(claim) = link
            .open
            .pop_front_if(|claim| claim.first_sequence <= position.sequence)
        {
            let mut rest = Claim {
                first_sequence: position.sequence + 1,
                messages: Vec::new(),
                ..claim
            };
            for (sequence, place) in (claim.first_sequence..).zip(claim.places()) {
                if sequence > position.sequence {
                    rest.push(place);
                    continue;
                }
                settled.messages += 1;
                if queues[claim.queue].pages.is_present(place) {
                    queues[claim.queue].usage.in_doubt -= 1;
                    queues.remove(claim.queue, place);
                }
            }
            queues
                .journal
                .delete(RecordKey::Claim(key.clone(), claim.first_sequence));
            if rest.messages.is_empty() {
                queues[claim.queue].usage.open_claims -= 1;
                settled.batches += 1;
            } else {
                queues.journal.set(Record::Claim {
                    link: key.clone(),
                    claim: rest.clone(),
                });
                link.open.push_front(rest);
            }
        }
        self.set_confirmed(queues, key, position);
        Ok(settled)
    }

    pub fn set_confirmed(&mut self, queues: &mut Queues, key: &LinkKey, position: Position) {
        self.links.entry(key.clone()).or_default().confirmed = position;
        queues.journal.set(Record::Confirmed {
            link: key.clone(),
            position,
        });
    }

    /// Puts everything still claimed back in its place, and says how many that was.
    pub fn return_all(&mut self, queues: &mut Queues, key: &LinkKey) -> u64 {
        let Some(link) = self.links.get_mut(key) else {
            return 0;
        };
        let mut returned = 0;
        for claim in link.open.drain(..) {
            let after = queues
                .journal
                .delete(RecordKey::Claim(key.clone(), claim.first_sequence));
            for place in claim.places() {
                if queues[claim.queue].pages.is_present(place) {
                    queues[claim.queue].usage.in_doubt -= 1;
                    queues.release(claim.queue, place);
                    returned += 1;
                }
            }
            let queue = &mut queues[claim.queue];
            queue.usage.open_claims -= 1;
            queue.depends_on = after;
        }
        returned
    }
}

fn span(claim: &Claim) -> Span {
    Span {
        batch: claim.batch,
        first: claim.first_sequence,
        last: claim.first_sequence + claim.count() - 1,
    }
}
