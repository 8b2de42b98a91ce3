//! What goes into the engine and what comes out.

use std::{sync::Arc, time::Duration};

use ferrymq_channel_agent::{
    AgentSettings,
    port::{Opening, ReceiverEvent, ReceiverRequest, SenderEvent, SenderRequest},
    status::LinkStatus,
};
use ferrymq_commit_stream::{Load, Loaded, StreamPosition};

use ferrymq_proto::{Error, Timestamp, v1};

use crate::{Caller, ClientEvent};

/// A client's or a channel's connection. The driver chooses it, and never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub u64);

/// One start of a sender or a requester, over all the connections that it dials.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentId(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    /// Stamps messages, and decides their expiry.
    pub wall: Timestamp,
    /// Never goes back. It times waits.
    pub uptime: Duration,
}

#[derive(Debug)]
pub enum Input {
    ClientOpened {
        session: SessionId,
        caller: Caller,
    },
    Client {
        session: SessionId,
        requests: Vec<v1::Request>,
    },
    /// Events with this much [`ClientEvent::message_bytes`] have left for the client.
    ClientFlushed {
        session: SessionId,
        bytes: usize,
    },
    /// The client will send no more, but is still told the outcome of what it has sent.
    ClientEnded {
        session: SessionId,
        error: Option<Error>,
    },
    SenderOpened {
        session: SessionId,
        opening: Opening,
    },
    Sender {
        session: SessionId,
        request: SenderRequest,
    },
    ReceiverOpened {
        session: SessionId,
        opening: Opening,
    },
    Receiver {
        session: SessionId,
        request: ReceiverRequest,
    },
    /// The session's connection is gone, whichever kind it was.
    Closed {
        session: SessionId,
    },
    /// With a `failure`, the agent gave up and the channel becomes STOPPED.
    AgentExited {
        agent: AgentId,
        failure: Option<Error>,
    },
    /// Every commit up to here is on disk.
    Durable(StreamPosition),
    Loaded {
        load: Load,
        result: Result<Vec<Loaded>, Error>,
    },
    /// Why puts must be refused, or `None` once they need not be.
    DiskSpace(Option<Error>),
}

#[derive(Debug)]
pub enum Output {
    Client(SessionId, ClientEvent),
    Sender(SessionId, SenderEvent),
    Receiver(SessionId, ReceiverEvent),
    /// The client's requests no longer wait for a cluster's repositories, so it may not be congested.
    Resumed(SessionId),
    /// Answer with [`Input::Loaded`].
    Load(Box<Load>),
    /// Answer with [`Input::AgentExited`] when it has ended.
    StartAgent {
        agent: AgentId,
        settings: Box<AgentSettings>,
        status: Arc<LinkStatus>,
    },
    StopAgent {
        agent: AgentId,
        force: bool,
    },
    /// Has it dial now, if it is waiting to.
    HurryAgent(AgentId),
}
