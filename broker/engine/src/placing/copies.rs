//! One message to several destinations. Those behind one transmission queue share a copy.

use std::{collections::BTreeMap, sync::Arc};

use ferrymq_proto::{Descriptor, Error, Message, Overrides, Target, Transit};

use super::{Work, put_inhibited};
use crate::{routing::Route, state::State};

/// One of a message's destinations.
pub struct Leg {
    pub route: Route,
    pub overrides: Option<Box<Overrides>>,
}

impl State {
    /// Gives each leg's outcome; a leg that is an error stays one. `hops` goes on remote copies.
    pub fn place_copies(
        &mut self,
        message: &Message,
        legs: &[Result<Leg, Error>],
        hops: u32,
        work: &mut Work,
    ) -> Vec<Result<(), Error>> {
        let mut outcomes: Vec<_> = legs
            .iter()
            .map(|leg| leg.as_ref().map(drop).map_err(Error::clone))
            .collect();
        let mut shared: BTreeMap<_, Vec<(usize, &Leg)>> = BTreeMap::new();
        for (index, leg) in legs
            .iter()
            .enumerate()
            .filter_map(|(index, leg)| Some((index, leg.as_ref().ok()?)))
        {
            let Route {
                queue,
                remote,
                defaults,
                put_inhibited_by,
                ..
            } = &leg.route;
            if let Some(name) = put_inhibited_by {
                outcomes[index] = Err(put_inhibited(name));
            } else if remote.is_some() {
                let descriptor = &message.descriptor;
                let kind = (
                    descriptor.priority.unwrap_or(defaults.priority),
                    descriptor.persistent.unwrap_or(defaults.persistent),
                    defaults.longest_life,
                );
                shared.entry((*queue, kind)).or_default().push((index, leg));
            } else {
                let mut copy = message.clone();
                address(&mut copy, leg, hops);
                outcomes[index] = self.place(&leg.route, Arc::new(copy), work);
            }
        }
        for sharing in shared.into_values() {
            let (_, first) = sharing[0];
            let target = |(_, leg): &(usize, &Leg)| {
                let mut target = leg.route.target()?;
                target.overrides.clone_from(&leg.overrides);
                Some(target)
            };
            let mut copy = message.clone();
            address(&mut copy, first, hops);
            if sharing.len() > 1 {
                // The first leg's own values must not stand in for a leg that overrides nothing.
                copy.descriptor = message.descriptor.clone();
                first.route.fill_defaults(&mut copy.descriptor);
                copy.transit = Some(Arc::new(Transit::new(
                    sharing.iter().filter_map(target).collect(),
                    hops,
                )));
            }
            let outcome = self.place(&first.route, Arc::new(copy), work);
            sharing
                .iter()
                .for_each(|(index, _)| outcomes[*index] = outcome.clone());
        }
        outcomes
    }
}

/// Makes a message the one that this leg alone gets.
pub(super) fn address(message: &mut Message, leg: &Leg, hops: u32) {
    let onward = |target| Arc::new(Transit::new(vec![target], hops));
    message.transit = leg.route.target().map(onward);
    leg.route.fill_defaults(&mut message.descriptor);
    apply(&mut message.descriptor, leg.overrides.as_deref());
}

pub(super) fn apply(descriptor: &mut Descriptor, overrides: Option<&Overrides>) {
    let Some(overrides) = overrides else { return };
    descriptor.msg_id = overrides.msg_id.unwrap_or(descriptor.msg_id);
    descriptor.correl_id = overrides.correl_id.unwrap_or(descriptor.correl_id);
    descriptor.group_id = overrides.group_id.unwrap_or(descriptor.group_id);
    descriptor.feedback = overrides.feedback.unwrap_or(descriptor.feedback);
    let token = &mut descriptor.identity.accounting_token;
    *token = overrides.accounting_token.unwrap_or(*token);
}

/// The message as one of its targets would have it, no longer in transit.
pub(super) fn for_target(message: &Message, target: &Target) -> Message {
    let mut copy = message.clone();
    copy.transit = None;
    apply(&mut copy.descriptor, target.overrides.as_deref());
    copy
}
