//! The channel protocol, as state machines without I/O or a clock.

mod codec;
mod compression;
mod inbound;
mod link;
mod outbound;
mod receiver;
mod resync;
mod sender;
mod wire;

use std::time::{Duration, Instant};

pub use codec::{MAX_FRAME_BYTES, decode_frame, encode_frame};
pub use ferrymq_proto::channel::v1::frame::Kind as Frame;
use ferrymq_proto::{
    Error,
    v1::{AgreedTerms, ChannelState},
};
pub use receiver::Receiver;
pub use resync::{Resync, resync};
pub use sender::{Sender, SenderConfig};
pub(crate) use wire::{
    MAX_VERSION, MIN_VERSION, broken, common_version, out_of_turn, reported, violation,
};

/// The most that may be on its way to a receiver's disk, give or take one message.
pub const WINDOW_BYTES: u64 = 24 << 20;

/// The longest that either end goes without sending.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// A link that is silent for this long is dead.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(5);

/// The same for a cluster sender, whose messages other members could be taking.
pub const CLUSTER_SILENCE_LIMIT: Duration = Duration::from_secs(3);

/// How long a quiescing sender waits for its confirmations.
pub const QUIESCE_LIMIT: Duration = Duration::from_secs(5);

/// One end of one connection. After any input, take its requests and frames.
pub trait Machine {
    type Request;
    type Event;

    fn on_frame(&mut self, frame: Frame, now: Instant);

    /// Bytes arrived. On a slow link, a whole frame can take longer than [`SILENCE_LIMIT`].
    fn on_bytes(&mut self, now: Instant);

    fn on_event(&mut self, event: Self::Event, now: Instant);

    /// Call it at [`deadline`](Self::deadline). Earlier does no harm.
    fn on_timer(&mut self, now: Instant);

    fn stop(&mut self, mode: StopMode, now: Instant);

    /// Ends it, and tells the partner why.
    fn fail(&mut self, error: Error);

    fn next_request(&mut self) -> Option<Self::Request>;

    /// Data is encoded only here, so frames that the link cannot take yet are best left untaken.
    fn next_frame(&mut self) -> Option<Frame>;

    /// `None` once it has ended.
    fn deadline(&self) -> Option<Instant>;

    fn state(&self) -> ChannelState;

    /// `None` until it runs.
    fn terms(&self) -> Option<AgreedTerms>;

    /// How many of this connection's messages are known to be placed at the receiving end.
    fn settled_messages(&self) -> u64;

    /// Why it is paused, at whichever end the cause lies.
    fn problem(&self) -> Option<&Error>;

    /// Once this is set it ignores all input, but may have last requests and frames to take.
    fn ending(&self) -> Option<&Ending>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopMode {
    /// Claims nothing more, and waits a bounded time for what is in flight to be confirmed.
    Quiesce,
    /// Closes at once. What is in flight stays in doubt until the next connection.
    Force,
}

/// How a connection ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// This end was told to stop, or the sender closed normally.
    Stopped,
    /// The sender had nothing to send for its DISCINT.
    Idle,
    Failed(Error),
}
