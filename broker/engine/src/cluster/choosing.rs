//! The route of a handle or a message whose name leads into a cluster.

use ferrymq_commit_stream::Affinity;
use ferrymq_objects::PutDefaults;
use ferrymq_proto::{
    Destination, Error, Id, Message, MessageFlags,
    v1::{Bind, Rerouting},
};

use super::{Sought, Way, affinity::Piece};
use crate::{routing::Route, state::State};

/// Names whose instance is remembered for channels and reports, which hold no handle.
const MAX_REMEMBERED: usize = 10_000;

/// One instance, and how to reach it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub affinity: Affinity,
    /// The instance's own. `None` where it is not a queue, or was chosen earlier.
    pub defaults: Option<PutDefaults>,
}

/// How the puts through one handle are spread.
pub struct Spread {
    way: Way,
    bind: Bind,
    /// The open's choice, which is the first put's too, and the repository's generation then.
    unused: Option<(Choice, u64)>,
}

impl Spread {
    pub fn is_bound(&self) -> bool {
        self.bind == Bind::Open
    }

    /// `route` under the definitions as they are now. `None` if the name leads elsewhere.
    pub fn refresh(&mut self, state: &State, route: &Route) -> Option<Route> {
        let way = state.cluster_way(&self.way.name);
        let Some(remote) = route
            .remote
            .as_ref()
            .filter(|_| state.is_cluster_queue(route.queue))
        else {
            self.way = way.unwrap_or(self.way.clone());
            return state.resolve(&self.way.name).ok();
        };
        self.way =
            way.filter(|way| (&way.sought, &way.queue) == (&self.way.sought, &self.way.queue))?;
        let onto = Route {
            defaults: route.defaults,
            rerouting: route.rerouting,
            ..state.route_onto(route.queue, Some(remote.clone()))
        };
        Some(self.way.lead_to(onto))
    }
}

impl State {
    /// The route at an open for output. There is no spread if no cluster has the name.
    pub fn open_into_cluster(
        &mut self,
        way: Way,
        asked: Bind,
    ) -> Result<(Route, Option<Spread>), Error> {
        let Some(choice) = self.choose_instance(&way, false)? else {
            return Ok((self.resolve(&way.name)?, None));
        };
        let bind = self.bind_for(&way, asked);
        let route = self.route_of(&way, &choice, bind)?;
        let unused = Some((choice, self.cluster.generation()));
        Ok((route, Some(Spread { way, bind, unused })))
    }

    /// `group` is the descriptor's, or what overrides it.
    pub fn spread_put(
        &mut self,
        spread: &mut Spread,
        message: &Message,
        group: Id,
    ) -> Result<Route, Error> {
        let unused = spread.unused.take().filter(|(choice, generation)| {
            *generation == self.cluster.generation() && self.cluster.can_reach(choice)
        });
        self.spread(
            &spread.way,
            spread.bind,
            message,
            group,
            |state| match unused {
                Some((choice, _)) => Ok(Some(choice)),
                None => state.choose_instance(&spread.way, false),
            },
        )
    }

    /// For a message that no handle put: one from a channel, or the queue manager's own.
    pub fn route_message(
        &mut self,
        destination: &Destination,
        message: &Message,
        group: Id,
        from_cluster: bool,
    ) -> Result<Route, Error> {
        let Some(way) = self.cluster_way(destination) else {
            return self.resolve(destination);
        };
        let bind = self.bind_for(&way, Bind::Unspecified);
        self.spread(&way, bind, message, group, |state| match bind {
            Bind::Open if !from_cluster || state.resolve(destination).is_err() => {
                state.remembered_instance(&way)
            }
            _ => state.choose_instance(&way, from_cluster),
        })
    }

    /// Where a message might go. It takes no instance's turn.
    pub fn route_probe(
        &mut self,
        destination: &Destination,
        from_cluster: bool,
    ) -> Result<Route, Error> {
        let balancer = std::mem::take(&mut self.cluster.balancer);
        let route = self.route_message(destination, &Message::default(), Id::NONE, from_cluster);
        self.cluster.balancer = balancer;
        route
    }

    pub(super) fn route_of(
        &mut self,
        way: &Way,
        choice: &Choice,
        bind: Bind,
    ) -> Result<Route, Error> {
        let Some((channel, queue_manager)) = &choice.affinity.remote else {
            return self.resolve(&way.name);
        };
        let remote = Destination {
            queue: way.queue.clone(),
            queue_manager: Some(queue_manager.clone()),
        };
        let queue = self.cluster_transmission_queue(channel)?;
        self.greet(channel);
        let mut route = self.route_onto(queue, Some(remote));
        route.defaults = choice.defaults.unwrap_or(route.defaults);
        route.rerouting = (bind != Bind::Open).then_some(Rerouting {
            by_queue_manager: matches!(way.sought, Sought::QueueManager(_)),
            with_group: bind == Bind::Group,
        });
        Ok(way.lead_to(route))
    }

    fn spread(
        &mut self,
        way: &Way,
        bind: Bind,
        message: &Message,
        group: Id,
        choose: impl FnOnce(&mut Self) -> Result<Option<Choice>, Error>,
    ) -> Result<Route, Error> {
        let descriptor = &message.descriptor;
        let splits = descriptor
            .flags
            .intersects(MessageFlags::SEGMENTATION_ALLOWED)
            && message.body.len() > self.definitions.queue_manager().max_message_length as usize;
        let piece = Piece::of(way.sought.name(), descriptor, group, bind, splits);
        let earlier = piece
            .as_ref()
            .and_then(|piece| self.cluster.affinities.get(&piece.unit))
            .cloned();
        let choice = match earlier {
            Some(affinity) => Some(Choice {
                affinity,
                defaults: None,
            }),
            None => choose(self)?,
        };
        let Some(choice) = choice else {
            return self.resolve(&way.name);
        };
        let route = self.route_of(way, &choice, bind)?;
        if let Some(Piece { unit, is_last }) = piece {
            self.cluster.affinities.set(
                &mut self.queues.journal,
                unit,
                choice.affinity,
                Some(is_last),
            );
        }
        Ok(route)
    }

    /// Messages that are bound keep their order by keeping to one instance, for as long as it serves.
    fn remembered_instance(&mut self, way: &Way) -> Result<Option<Choice>, Error> {
        let remembered = self.cluster.remembered.get(&way.sought).cloned();
        if let Some(choice) = remembered.filter(|choice| self.still_serves(way, choice)) {
            return Ok(Some(choice));
        }
        let choice = self.choose_instance(way, false)?;
        if self.cluster.remembered.len() >= MAX_REMEMBERED {
            self.cluster.remembered.clear();
        }
        self.cluster
            .remembered
            .extend(choice.clone().map(|choice| (way.sought.clone(), choice)));
        Ok(choice)
    }

    /// Unless one is asked for, the first definition's DEFBIND. An alias that only blanks the queue manager's name does not
    /// bind a queue that is meant to be spread.
    fn bind_for(&mut self, way: &Way, asked: Bind) -> Bind {
        let Some(advertised) = self.advertised_bind(&way.sought) else {
            return Bind::Open;
        };
        let first = way
            .passed
            .last()
            .map(|(name, put)| (name.as_str(), put.bind));
        let is_blanking = |name| {
            matches!(way.sought, Sought::Queue(_))
                && way
                    .name
                    .queue_manager
                    .as_ref()
                    .is_some_and(|alias| alias.as_str() == name)
        };
        match first {
            _ if asked != Bind::Unspecified => asked,
            Some((name, bind)) if bind != Bind::Open || !is_blanking(name) => bind,
            _ => advertised,
        }
    }
}
