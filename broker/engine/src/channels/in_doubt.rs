//! Listing the messages that a sender has in doubt, without disturbing them.

use ferrymq_commit_stream::{Claim, Entry, Place, QueueId};
use ferrymq_proto::{
    ChannelName, Error,
    link::{Partner, Position},
};

use crate::Engine;

const PAGE_MESSAGES: usize = 256;

#[derive(Debug)]
pub struct InDoubtPage {
    pub partner: Partner,
    /// The highest number in doubt, on this page or a later one.
    pub last_sequence: u64,
    /// In order, and never empty.
    pub messages: Vec<InDoubt>,
}

#[derive(Debug)]
pub struct InDoubt {
    pub position: Position,
    pub backout_count: u32,
    pub whereabouts: Whereabouts,
}

#[derive(Debug)]
pub enum Whereabouts {
    InMemory(Entry),
    /// It can be loaded once [`Engine::position`] is durable.
    Stored(QueueId, Place),
    /// It was not persistent, and the queue manager has restarted.
    Gone,
}

impl Engine {
    /// The first messages in doubt that have the number `from` or a higher one, if there are any.
    pub fn in_doubt(&self, channel: &ChannelName, from: u64) -> Result<Option<InDoubtPage>, Error> {
        self.state
            .sender_config(channel)
            .map_err(super::control::at_the_sender)?;
        let claims = &self.channels.claims;
        let in_doubt = self.channels.to_resolve(&self.state, channel);
        let Some((link, numbers)) = in_doubt.filter(|(_, numbers)| from <= *numbers.end()) else {
            return Ok(None);
        };
        let messages = claims
            .open_claims(&link)
            .skip_while(|claim| claim.first_sequence + claim.count() <= from)
            .flat_map(|claim| {
                let numbered = (claim.first_sequence..).zip(claim.places());
                numbered
                    .filter(move |(sequence, _)| *sequence >= from)
                    .map(move |(sequence, place)| self.claimed(claim, sequence, place))
            });
        Ok(Some(InDoubtPage {
            partner: link.partner.clone(),
            last_sequence: *numbers.end(),
            messages: messages.take(PAGE_MESSAGES).collect(),
        }))
    }

    fn claimed(&self, claim: &Claim, sequence: u64, place: Place) -> InDoubt {
        let pages = &self.state.queues[claim.queue].pages;
        let whereabouts = match pages.entry(place) {
            Some(entry) => Whereabouts::InMemory(entry.clone()),
            None if pages.is_present(place) => Whereabouts::Stored(claim.queue, place),
            None => Whereabouts::Gone,
        };
        let page = pages.page(place.page());
        InDoubt {
            position: Position {
                sequence,
                batch: claim.batch,
            },
            backout_count: page.map_or(0, |page| page.backout_count(place.slot())),
            whereabouts,
        }
    }
}
