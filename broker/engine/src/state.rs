//! The state that clients, channels and administration all work on.

use ferrymq_commit_stream::{QueueId, StreamPosition};
use ferrymq_proto::{Error, Reason, link::Partner};

use crate::{
    Now,
    client::{Admissions, NamedClients},
    cluster::Cluster,
    definitions::Definitions,
    ids::Ids,
    journal::Journal,
    outbox::Outbox,
    partners::Partners,
    queue::Queues,
    security::Security,
    timers::Timers,
};

pub struct State {
    pub identity: Partner,
    pub started: Now,
    pub now: Now,
    pub ids: Ids,
    pub definitions: Definitions,
    pub queues: Queues,
    pub named_clients: NamedClients,
    pub partners: Partners,
    pub security: Security,
    pub admissions: Admissions,
    /// Message channel instances that are neither INACTIVE nor STOPPED.
    pub message_channels: u32,
    pub cluster: Cluster,
    pub outbox: Outbox,
    pub timers: Timers,
    pub sweep_scheduled: bool,
    /// Queues to trigger before the engine rests.
    pub due_triggers: Vec<QueueId>,
    /// Set while puts are refused for lack of disk space.
    pub disk_shortage: Option<Error>,
    pub quiescing: bool,
}

impl State {
    /// Holds nothing yet of what the store has at `position`.
    pub fn new(
        identity: Partner,
        position: StreamPosition,
        cluster: Cluster,
        seed: u64,
        now: Now,
    ) -> Self {
        Self {
            started: now,
            now,
            ids: Ids::new(&identity.name, seed),
            definitions: Definitions::new(&identity.name),
            queues: Queues::new(Journal::new(position)),
            named_clients: NamedClients::default(),
            partners: Partners::default(),
            security: Security::default(),
            admissions: Admissions::default(),
            message_channels: 0,
            cluster,
            outbox: Outbox::new(position),
            timers: Timers::default(),
            sweep_scheduled: false,
            due_triggers: Vec::new(),
            disk_shortage: None,
            quiescing: false,
            identity,
        }
    }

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
