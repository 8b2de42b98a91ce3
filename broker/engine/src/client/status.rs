//! A connection and its handles, as DISPLAY CONN shows them.

use ferrymq_proto::v1;

use super::{
    Connection,
    handle::{Handle, Target},
};
use crate::state::State;

impl Connection {
    pub fn is_internal(&self) -> bool {
        self.client.caller.acts_as.is_some()
    }

    /// `None` until it has said Hello, and for the queue manager's own.
    pub fn status(&self, state: &State) -> Option<v1::ConnectionStatus> {
        if self.is_internal() {
            return None;
        }
        let instance = self.instance().map(|it| it.status()).unwrap_or_default();
        Some(v1::ConnectionStatus {
            id: self.client.session.0,
            application: self.client.application.clone()?,
            user: self.client.principal.name().to_owned(),
            channel: instance.name,
            connection_name: instance.connection_name,
            process_id: self.client.caller.process_id,
            has_open_work: self.has_open_work(),
            handles: self
                .handles
                .values()
                .flat_map(|handle| handle.statuses(state))
                .collect(),
        })
    }
}

impl Handle {
    /// One for each destination of a list.
    fn statuses(&self, state: &State) -> Vec<v1::HandleStatus> {
        let access = self.access;
        let status = |name: String, queue: String| v1::HandleStatus {
            name,
            r#type: self.object.0.into(),
            queue,
            input: access.input,
            exclusive: access.exclusive,
            browse: access.browse,
            output: access.output,
            inquire: access.inquire,
            set: access.set,
        };
        if matches!(self.target, Target::Definition) {
            return vec![status(self.object.1.clone(), String::new())];
        }
        let bindings = self.bindings();
        bindings
            .map(|it| {
                status(
                    it.name.to_string(),
                    state.queues[it.route.queue].name.to_string(),
                )
            })
            .collect()
    }
}
