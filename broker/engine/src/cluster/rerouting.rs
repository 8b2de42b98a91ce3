//! Moves the messages that wait for a member that cannot be reached to other instances.
//!
//! Those that are bound or in doubt stay. A move is one commit, so it neither loses nor doubles.

use std::{collections::BTreeMap, time::Duration};

use ferrymq_commit_stream::{Affinity, PageNumber, Place, QueueId, Slots, StreamPosition, UnitKey};
use ferrymq_proto::{ChannelName, Destination, Error, Message, MessageFlags, Target, v1::Bind};

use super::{Way, choosing::Choice};
use crate::{
    placing::{Leg, Work},
    queue::{Found, Scope, Search, Selection},
    routing::Route,
    state::State,
};

/// What is moved before the disk must catch up, and others get their turn.
const ROUND_MESSAGES: usize = 2_000;
const ROUND_BYTES: usize = 8 << 20;

/// A queue that had no room is not watched, so it is tried again after this long.
const REFUSAL_PAUSE: Duration = Duration::from_secs(1);

/// What has been looked at on one transmission queue, so that a deep one is read once.
#[derive(Default)]
pub struct Survey {
    bound: BTreeMap<PageNumber, Slots>,
    /// Those with no better instance, until that may have changed.
    stranded: BTreeMap<PageNumber, Slots>,
    last_move: StreamPosition,
    paused_until: Duration,
}

enum Fate {
    Moved(StreamPosition),
    Bound,
    Stranded,
}

impl Survey {
    pub fn forget_stranded(&mut self) {
        self.stranded.clear();
    }

    fn next(&self, state: &State, id: QueueId, from: Place) -> Option<Place> {
        state.queues[id]
            .pages
            .ready_from(from.page())
            .find_map(|(number, page)| {
                let passed = |places: &BTreeMap<PageNumber, Slots>| {
                    places.get(&number).copied().unwrap_or(Slots::EMPTY)
                };
                let unseen = page.available - passed(&self.bound) - passed(&self.stranded);
                unseen.first_from(0).map(|slot| number.place(slot))
            })
    }
}

impl State {
    /// Returns whether there is more to do soon.
    pub fn reroute_backlog(
        &mut self,
        channel: &ChannelName,
        id: QueueId,
        survey: &mut Survey,
    ) -> bool {
        if self.now.uptime < survey.paused_until {
            return false;
        }
        if !self.outbox.is_durable(survey.last_move) {
            return true;
        }
        let (mut from, mut bytes) = (Place::FIRST, 0);
        for _ in 0..ROUND_MESSAGES {
            let Some(place) = survey.next(self, id, from) else {
                return false;
            };
            from = place;
            let search = Search {
                scope: Scope::Exactly(place),
                selection: &Selection::ANY,
                own: None,
            };
            let message = match self.queues.search(id, &search, self.now.wall) {
                Ok(Found::Message { .. }) if bytes < ROUND_BYTES => {
                    self.queues[id].outgoing(place, self.now.wall)
                }
                Ok(Found::Nothing) => continue,
                Ok(_) => return true,
                Err(_) => return false,
            };
            let passed = match self.reroute(channel, (id, place), &message) {
                Ok(Fate::Moved(commit)) => {
                    bytes += message.footprint();
                    survey.last_move = survey.last_move.max(commit);
                    continue;
                }
                Ok(Fate::Bound) => &mut survey.bound,
                Ok(Fate::Stranded) => &mut survey.stranded,
                Err(_) => {
                    survey.paused_until = self.now.uptime + REFUSAL_PAUSE;
                    return false;
                }
            };
            passed
                .entry(place.page())
                .or_insert(Slots::EMPTY)
                .insert(place.slot());
        }
        true
    }

    /// Call it before a cluster sender takes a message. False if it has gone instead, after the rest
    /// of its unit. Otherwise its unit is now pinned to this channel.
    pub fn pin_or_follow(
        &mut self,
        channel: &ChannelName,
        at: (QueueId, Place),
        message: &Message,
    ) -> Result<bool, Error> {
        let Some(transit) = message.transit.as_ref().filter(|_| is_piece(message)) else {
            return Ok(true);
        };
        let units: Vec<_> = transit
            .targets
            .iter()
            .filter_map(|target| self.unit_of(message, target))
            .collect();
        if units
            .iter()
            .any(|(_, affinity)| !goes_by(affinity, channel))
        {
            return self
                .reroute(channel, at, message)
                .map(|fate| !matches!(fate, Fate::Moved(_)));
        }
        for (unit, affinity) in units.into_iter().filter(|(_, affinity)| !affinity.pinned) {
            self.cluster.affinities.set(
                &mut self.queues.journal,
                unit,
                Affinity {
                    pinned: true,
                    ..affinity
                },
                None,
            );
        }
        Ok(true)
    }

    /// On an error it stays, because an instance that should take it has no room.
    fn reroute(
        &mut self,
        channel: &ChannelName,
        at: (QueueId, Place),
        message: &Message,
    ) -> Result<Fate, Error> {
        let Some(transit) = message.transit.as_ref().filter(|transit| {
            transit
                .targets
                .iter()
                .any(|target| target.rerouting.is_some())
        }) else {
            return Ok(Fate::Bound);
        };
        let (mut legs, mut moves) = (Vec::new(), false);
        for target in &transit.targets {
            let better = self.better_instance(channel, message, target);
            moves |= better.is_some();
            let route = match better {
                Some((way, choice)) => self.route_of(&way, &choice, Bind::NotFixed)?,
                None => self.route_onto(at.0, Some(target.destination.clone())),
            };
            let route = Route {
                rerouting: target.rerouting,
                ..route
            };
            legs.push(Ok(Leg {
                route,
                overrides: target.overrides.clone(),
            }));
        }
        if !moves {
            return Ok(Fate::Stranded);
        }
        let mut work = Work::default();
        let outcomes = self.place_copies(message, &legs, transit.hops, &mut work);
        if let Some(refusal) = outcomes.into_iter().find_map(Result::err) {
            work.withdraw(self);
            return Err(refusal);
        }
        let removed = self.queues.remove(at.0, at.1);
        Ok(Fate::Moved(work.publish(self, removed)))
    }

    fn better_instance(
        &mut self,
        channel: &ChannelName,
        message: &Message,
        target: &Target,
    ) -> Option<(Way, Choice)> {
        let way = self
            .cluster_way(&way_of(target)?)
            .filter(|way| way.passed.is_empty())?;
        let unit = match self.unit_of(message, target) {
            Some((_, affinity)) if !goes_by(&affinity, channel) => {
                return Some((
                    way,
                    Choice {
                        affinity,
                        defaults: None,
                    },
                ));
            }
            Some((_, affinity)) if affinity.pinned => return None,
            Some((unit, _)) => Some(unit),
            // Nothing says that the rest of it has not left.
            None if message.descriptor.flags.intersects(MessageFlags::SEGMENT) => return None,
            None if moves_with_group(message, target) => return None,
            None => None,
        };
        self.cluster.is_unreachable(channel).then_some(())?;
        let choice = self
            .choose_instance(&way, false)
            .ok()?
            .filter(|choice| self.cluster.can_reach(choice))?;
        if let Some(unit) = unit {
            self.cluster.affinities.set(
                &mut self.queues.journal,
                unit,
                choice.affinity.clone(),
                None,
            );
        }
        Some((way, choice))
    }

    fn unit_of(&self, message: &Message, target: &Target) -> Option<(UnitKey, Affinity)> {
        let descriptor = &message.descriptor;
        let (rerouting, destination) = (target.rerouting?, &target.destination);
        let name = match rerouting.by_queue_manager {
            true => destination.queue_manager.as_ref()?.as_str(),
            false => destination.queue.as_str(),
        };
        let sequence = (!moves_with_group(message, target)).then_some(descriptor.msg_seq_number);
        let unit = UnitKey {
            name: name.to_owned(),
            group: target.group_id(descriptor),
            sequence,
        };
        let affinity = self.cluster.affinities.get(&unit)?.clone();
        Some((unit, affinity))
    }
}

/// The name to resolve again, unless the target is bound.
fn way_of(target: &Target) -> Option<Destination> {
    Some(match target.rerouting?.by_queue_manager {
        true => target.destination.clone(),
        false => target.destination.queue.clone().into(),
    })
}

fn moves_with_group(message: &Message, target: &Target) -> bool {
    target
        .rerouting
        .is_some_and(|rerouting| rerouting.with_group)
        && message.descriptor.flags.intersects(MessageFlags::IN_GROUP)
}

fn is_piece(message: &Message) -> bool {
    message.descriptor.flags.is_grouped()
}

fn goes_by(affinity: &Affinity, channel: &ChannelName) -> bool {
    affinity
        .remote
        .as_ref()
        .is_some_and(|(own, _)| own == channel)
}
