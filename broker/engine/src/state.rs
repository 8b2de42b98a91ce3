//! The state that clients, channels and administration all work on.

use ferrymq_proto::{Error, Reason, link::Partner};

use crate::{
    Now, definitions::Definitions, ids::Ids, outbox::Outbox, queue::Queues, timers::Timers,
};

pub struct State {
    pub identity: Partner,
    pub now: Now,
    pub ids: Ids,
    pub definitions: Definitions,
    pub queues: Queues,
    pub outbox: Outbox,
    pub timers: Timers,
    /// Set while puts are refused for lack of disk space.
    pub disk_shortage: Option<Error>,
    pub quiescing: bool,
}

impl State {
    pub fn check_not_quiescing(&self) -> Result<(), Error> {
        if !self.quiescing {
            return Ok(());
        }
        let own = &self.identity.name;
        Err(Error::new(
            Reason::Q_MGR_QUIESCING,
            format!("queue manager {own} is ending"),
        )
        .with_object(own))
    }
}
