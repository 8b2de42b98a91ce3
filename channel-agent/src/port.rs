//! What a channel agent asks of its queue manager, and what it hears back.
//!
//! One session serves one connection. Its requests take effect in order. Its events arrive in
//! order, and each only once what it reports is durable.

use std::{pin::Pin, sync::Arc, time::Duration};

pub use ferrymq_proto::channel::v1::{Trace, Traced};
use ferrymq_proto::{
    ChannelName, Error, Message,
    link::{BatchId, ChannelType, Compression, Partner, Peer, Position, SecretDigest},
};
use tokio::sync::mpsc;

use crate::status::LinkStatus;

/// The queue manager, as its channel agents see it. It alone decides whom to trust.
pub trait Queues: Send + Sync + 'static {
    /// Whether `peer`, which this end dialled, may be at the other end of `channel`.
    fn vet(&self, channel: &ChannelName, peer: &Peer) -> Reply<()>;

    /// What to do with a call from `peer`. What it changes is durable before it replies.
    fn admit(&self, purpose: Purpose, peer: &Peer) -> Reply<Admission>;

    fn sender_session(&self, opening: Opening) -> Session<SenderRequest, SenderEvent>;

    fn receiver_session(&self, opening: Opening) -> Session<ReceiverRequest, ReceiverEvent>;
}

pub type Reply<T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>;

/// Why a partner calls. The type is that of its own end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    Run(ChannelName, ChannelType),
    Ping(ChannelName, ChannelType),
    Pair(SecretDigest),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    Run(End),
    /// A sender will dial its own CONNAME.
    CallBack,
    /// The ping or the pairing is accepted.
    Done,
}

/// This queue manager's end of a channel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct End {
    pub channel: ChannelName,
    pub channel_type: ChannelType,
    /// COMPMSG.
    pub compression: Vec<Compression>,
    /// `None` at an end that receives.
    pub sending: Option<Sending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sending {
    pub limits: Limits,
    /// HBINT, or zero if it is unset.
    pub heartbeat: Duration,
    /// DISCINT.
    pub disconnect_after: Option<Duration>,
}

/// The connection that a session serves.
#[derive(Clone, Debug)]
pub struct Opening {
    pub channel: ChannelName,
    pub peer: Peer,
    /// The other end dialled.
    pub called: bool,
    /// The agent keeps it up to date for as long as the session lasts.
    pub status: Arc<LinkStatus>,
}

/// Neither direction blocks: the channel's window bounds both. Dropping it ends the session, which
/// leaves open claims in doubt and drops what was received but not yet stored.
pub struct Session<Request, Event> {
    pub submit: Box<dyn FnMut(Request) + Send>,
    /// It closes without an `Ended` event if the queue manager stops or reloads.
    pub events: mpsc::UnboundedReceiver<Event>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SenderRequest {
    /// First, once the partner is authenticated. It fences any older session of the channel.
    Attach {
        partner: Partner,
    },
    /// Second, if the resync allows it. Deletes claims up to `position`, which is the partner's
    /// durable one (or the pending reset, once the partner has adopted it), and returns the rest to
    /// the queue.
    Resume {
        position: Position,
        limits: Limits,
    },
    /// Lets the queue manager claim this much more, counted by [`Message::footprint`]. It claims
    /// while any credit is left, so it can overdraw by one message.
    Credit {
        bytes: u64,
    },
    /// The partner holds everything up to here on disk. The position must lie in an open claim.
    Confirm {
        position: Position,
    },
    /// Claims nothing more. Answered by `Drained`.
    Drain,
    Traced(Traced),
}

#[derive(Clone, Debug, PartialEq)]
pub enum SenderEvent {
    Attached(SenderRecord),
    /// Its claim is durable.
    Batch(Batch),
    /// Every batch that this session will ever claim has been handed over.
    Drained,
    /// Why the next message cannot be sent, or `None` once it can.
    Blocked(Option<Error>),
    Trace(Trace),
    /// Asks the agent to settle what is in flight, and close.
    Quiesce,
    /// The last event: the session was refused or fenced, or broke a rule.
    Ended(Error),
}

/// What a sender has on disk about one partner.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SenderRecord {
    pub confirmed: Position,
    /// The messages in doubt with this partner, in order, from the one after `confirmed`.
    pub claims: Vec<Span>,
    /// Messages in doubt with another partner or incarnation.
    pub foreign: Option<ForeignClaims>,
    /// The position that an operator told both ends to adopt. There are then no claims.
    pub reset: Option<Position>,
    /// Its queue may hold messages that it has sent before.
    pub salvaged: bool,
}

/// The sequence numbers `first..=last` of one batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub batch: BatchId,
    pub first: u64,
    pub last: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignClaims {
    pub partner: Partner,
    pub first: u64,
    pub last: u64,
}

/// What one end allows, or what the two agreed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// BATCHSZ: at least 1.
    pub batch_messages: u32,
    /// MAXMSGL: the longest body.
    pub message_bytes: u32,
    /// NPMSPEED(FAST): non-persistent messages take no claim or sequence number.
    pub fast: bool,
}

/// A batch, or at a receiver any consecutive part of one.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub id: BatchId,
    /// The number of its first sequenced parcel, or the next number if it has none.
    pub first_sequence: u64,
    pub parcels: Vec<Parcel>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parcel {
    /// It has its `transit`.
    pub message: Arc<Message>,
    /// False only for a non-persistent message on a fast channel.
    pub sequenced: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReceiverRequest {
    /// First, once the partner is authenticated. It fences any older session with that partner.
    Attach { partner: Partner },
    /// Takes the position that the sender's operator chose. Answered by `Stored`.
    Adopt { position: Position },
    /// The batch must start at the next sequence number.
    Store(Batch),
    /// Always answered by `Traced`.
    Trace(Trace),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReceiverEvent {
    Attached {
        position: Position,
        limits: Limits,
    },
    /// `parcels` counts all that this session has placed, sequenced or not.
    Stored {
        position: Position,
        parcels: u64,
    },
    /// Why the next message cannot be placed, or `None` once it was. The queue manager keeps what
    /// it was given, and goes on by itself.
    Paused(Option<Error>),
    Traced(Traced),
    /// The last event: the session was refused, fenced or stopped, or broke a rule.
    Ended(Error),
}
