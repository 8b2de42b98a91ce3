//! A name that was resolved at an open, kept in step with the definitions behind it.

use std::sync::Arc;

use ferrymq_proto::{Destination, Error, Id, Message, Reason, Transit, v1::Bind};

use crate::{cluster::Spread, routing::Route, state::State};

pub struct Binding {
    pub name: Destination,
    pub route: Route,
    /// Shared by every message put to a remote destination.
    pub transit: Option<Arc<Transit>>,
    /// Set if the name leads into a cluster.
    spread: Option<Box<Spread>>,
    /// Of the definitions that `route` came from.
    generation: u64,
}

impl Binding {
    /// `bind` is `None` for a handle that needs a local queue, and so never leads into a cluster.
    pub fn resolve(
        state: &mut State,
        name: Destination,
        bind: Option<Bind>,
    ) -> Result<Self, Error> {
        let (route, spread) = match bind.and_then(|bind| Some((state.cluster_way(&name)?, bind))) {
            Some((way, bind)) => state.open_into_cluster(way, bind)?,
            None => (state.resolve(&name)?, None),
        };
        Ok(Self {
            name,
            transit: transit(&route),
            route,
            spread: spread.map(Box::new),
            generation: state.definitions.generation(),
        })
    }

    /// Whether a put through it can go to another queue manager.
    pub fn may_leave(&self) -> bool {
        self.route.remote.is_some()
            || self
                .spread
                .as_ref()
                .is_some_and(|spread| !spread.is_bound())
    }

    /// Fails if the name no longer leads where it did.
    pub fn refresh(&mut self, state: &State) -> Result<(), Error> {
        if self.generation == state.definitions.generation() {
            return Ok(());
        }
        state.queues[self.route.queue].check_not_deleted()?;
        let route = match &mut self.spread {
            Some(spread) => spread.refresh(state, &self.route),
            None => state.resolve(&self.name).ok(),
        };
        self.route = route
            .filter(|route| route.leads_to_same_place(&self.route))
            .ok_or_else(|| {
                let cause = format!(
                    "the definitions behind {} have changed since it was opened",
                    self.name
                );
                Error::new(Reason::OBJECT_CHANGED, cause).with_object(&self.name)
            })?;
        self.generation = state.definitions.generation();
        Ok(())
    }

    /// Chooses the cluster instance for this message, unless the open chose for all. `group` is the
    /// descriptor's, or what overrides it.
    pub fn aim(&mut self, state: &mut State, message: &Message, group: Id) -> Result<(), Error> {
        let Some(spread) = self.spread.as_mut().filter(|spread| !spread.is_bound()) else {
            return Ok(());
        };
        let route = state.spread_put(spread, message, group)?;
        // The handle counts on the queue that it leads to, and is open only for output.
        for (queue, change) in [(self.route.queue, -1), (route.queue, 1)] {
            let usage = &mut state.queues[queue].usage;
            usage.handles = usage.handles.strict_add_signed(change);
            usage.output_handles = usage.output_handles.strict_add_signed(change);
        }
        (self.transit, self.route) = (transit(&route), route);
        Ok(())
    }
}

fn transit(route: &Route) -> Option<Arc<Transit>> {
    route
        .target()
        .map(|target| Arc::new(Transit::new(vec![target], 0)))
}
