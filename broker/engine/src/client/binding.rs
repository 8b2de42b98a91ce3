//! A name that was resolved at an open, kept in step with the definitions behind it.

use std::sync::Arc;

use ferrymq_proto::{Destination, Error, Reason, Target, Transit};

use crate::{routing::Route, state::State};

pub struct Binding {
    pub name: Destination,
    pub route: Route,
    /// Shared by every message put to a remote destination.
    pub transit: Option<Arc<Transit>>,
    /// Of the definitions that `route` came from.
    generation: u64,
}

impl Binding {
    pub fn resolve(state: &State, name: Destination) -> Result<Self, Error> {
        let route = state.resolve(&name)?;
        let transit = route
            .remote
            .clone()
            .map(|remote| Arc::new(Transit::new(vec![Target::new(remote)], 0)));
        Ok(Self {
            name,
            route,
            transit,
            generation: state.definitions.generation(),
        })
    }

    /// Fails if the name no longer leads where it did.
    pub fn refresh(&mut self, state: &State) -> Result<(), Error> {
        if self.generation == state.definitions.generation() {
            return Ok(());
        }
        state.queues[self.route.queue].check_not_deleted()?;
        let route = state
            .resolve(&self.name)
            .ok()
            .filter(|route| route.leads_to_same_place(&self.route));
        self.route = route.ok_or_else(|| {
            let cause = format!(
                "the definitions behind {} have changed since it was opened",
                self.name
            );
            Error::new(Reason::OBJECT_CHANGED, cause).with_object(&self.name)
        })?;
        self.generation = state.definitions.generation();
        Ok(())
    }
}
