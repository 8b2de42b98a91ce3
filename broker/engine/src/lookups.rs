//! Holds a client's requests, in order, while its open waits for a cluster's repositories to answer.

use std::time::Duration;

use ferrymq_proto::{
    Destination, Transit,
    v1::{self, request::Verb},
};

use crate::{Engine, Output, SessionId, journal::AT_ONCE, state::State, timers::Timer};

pub struct Lookup {
    /// The first is the one that waits.
    pub requests: Vec<v1::Request>,
    until: Duration,
}

impl Engine {
    pub(crate) fn await_lookup(
        &mut self,
        session: SessionId,
        requests: Vec<v1::Request>,
        wait: Duration,
    ) {
        let until = self.state.now.uptime + wait;
        self.state.timers.set(until, Timer::Settle);
        self.lookups.insert(session, Lookup { requests, until });
    }

    /// Returns whether anything happened.
    pub(crate) fn settle_cluster(&mut self) -> bool {
        let changed = self.state.settle_cluster();
        if changed {
            self.channels.cluster_changed(&mut self.state);
        }
        let state = &mut self.state;
        let is_over = |_: &SessionId, lookup: &mut Lookup| {
            lookup.until <= state.now.uptime
                || state.quiescing
                || (changed && state.wait_before(&lookup.requests[0]).is_none())
        };
        let over: Vec<_> = self.lookups.extract_if(.., is_over).collect();
        let resumed = !over.is_empty();
        for (session, lookup) in over {
            self.run_requests(session, lookup.requests, true);
            self.state.outbox.send(AT_ONCE, Output::Resumed(session));
        }
        changed || resumed
    }
}

impl State {
    /// `None` unless it opens, for output, a name that the repositories have yet to speak of.
    pub fn wait_before(&mut self, request: &v1::Request) -> Option<Duration> {
        let open = match request.verb.as_ref()? {
            Verb::Open(open)
                if open.output && !open.browse && open.input() == v1::Input::Unspecified =>
            {
                open
            }
            Verb::Put(put) => put.once.as_deref()?,
            _ => return None,
        };
        let names = open.destination.iter().chain(&open.distribution_list);
        let names = names
            .take(Transit::MAX_TARGETS)
            .filter_map(|name| Destination::from_wire(name).ok());
        names.filter_map(|name| self.lookup_wait(&name)).max()
    }
}
