//! Lifetimes and bounds.

use std::time::Duration;

pub(crate) const DAY: Duration = Duration::from_hours(24);

/// Owners republish this often, and subscriptions unused for this long lapse.
pub const RENEWAL: Duration = DAY.saturating_mul(27);
/// Of a record, of a session with a full repository, and of a repository message.
pub const LIFETIME: Duration = DAY.saturating_mul(30);
/// An expired record is still used for this long.
pub const GRACE: Duration = DAY.saturating_mul(60);

pub const MAX_MESSAGE_BYTES: usize = 256 << 10;
pub const MAX_MEMBER_RECORD_BYTES: usize = 48 << 10;
pub const MAX_OBJECT_RECORD_BYTES: usize = 2 << 10;
pub const MAX_DESCRIPTION_BYTES: usize = 1 << 10;

/// In one cluster, as are the counts below.
pub const MAX_MEMBERS: usize = 20_000;
/// Of one member.
pub const MAX_RECEIVERS: usize = 16;
/// Of one member.
pub const MAX_MANUAL_SENDERS: usize = 32;
/// Of one member, which may have as many tombstones again.
pub const MAX_ADVERTISED: usize = 100_000;
/// Of one member.
pub const MAX_SUBSCRIPTIONS: usize = 200_000;
/// Look-ups that no repository has answered. Further ones wait their turn.
pub const MAX_UNANSWERED: usize = 4096;
/// Subscriptions to names that nobody has. The least recently used go first.
pub const MAX_UNKNOWN_NAMES: usize = 1024;
/// In all clusters together.
pub const MAX_RETURN_ADDRESSES: usize = 1024;

/// How often a member may outbid a namesake within [`BID_WINDOW`].
pub const MAX_BIDS: usize = 5;
pub const BID_WINDOW: Duration = Duration::from_hours(1);
/// An unanswered manual sender says hello again after this, doubling up to a day.
pub const HELLO_RETRY: Duration = Duration::from_secs(5);
/// An answered one checks in after this, also doubling up to a day.
pub const CHECK_IN: Duration = Duration::from_mins(10);
/// How long a channel leads to a caller that is being asked to outbid its old self.
pub const CHALLENGE: Duration = Duration::from_mins(5);
