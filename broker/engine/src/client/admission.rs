//! Counts the clients on server-connection channels, and refuses one that would pass a limit.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    net::IpAddr,
    sync::Arc,
    time::Duration,
};

use ferrymq_objects::{Config, ServerConnectionConfig};
use ferrymq_proto::{ChannelName, Error, Reason, log_ids, v1::ObjectType};

use crate::{SessionId, state::State};

/// A client that is refused usually tries again at once, and must not fill the log.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

/// Stands for the address of a client on the local socket.
pub const LOCAL_ADDRESS: &str = "local";

#[derive(Default)]
pub struct Admissions {
    seats: BTreeMap<SessionId, Seat>,
    tallies: BTreeMap<Scope, Tally>,
    /// By log id: when it may next be logged, and the refusals that were not logged meanwhile.
    refusals: BTreeMap<&'static str, (Duration, u64)>,
}

/// What one client instance counts against.
#[derive(Clone)]
pub struct Seat {
    pub channel: ChannelName,
    pub holder: Arc<Holder>,
}

/// Connections that agree in these are taken for one client's.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub address: Option<IpAddr>,
    pub application: String,
    pub user: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Address(ChannelName, Option<IpAddr>),
    Channel(ChannelName),
    QueueManager,
}

#[derive(Default)]
struct Tally {
    total: u32,
    held: BTreeMap<Arc<Holder>, u32>,
    /// The same, in an order that ends with whoever holds most.
    ranking: BTreeSet<(u32, Arc<Holder>)>,
}

struct Limit {
    keyword: &'static str,
    most: u32,
    log_id: &'static str,
    /// Instances that count, and are not clients.
    message_channels: u32,
}

impl Admissions {
    pub fn enter(&mut self, session: SessionId, seat: Seat) {
        for scope in seat.scopes() {
            self.tallies.entry(scope).or_default().add(&seat.holder, 1);
        }
        self.seats.insert(session, seat);
    }

    pub fn leave(&mut self, session: SessionId) {
        let Some(seat) = self.seats.remove(&session) else {
            return;
        };
        for scope in seat.scopes() {
            let tally = self.tallies.get_mut(&scope).expect("a seat is counted");
            tally.add(&seat.holder, -1);
            if tally.total == 0 {
                self.tallies.remove(&scope);
            }
        }
    }

    /// In the order in which they connected.
    pub fn seated_on(&self, channel: &ChannelName) -> impl Iterator<Item = (SessionId, &Seat)> {
        let seats = self.seats.iter().map(|(session, seat)| (*session, seat));
        seats.filter(move |(_, seat)| seat.channel == *channel)
    }

    fn log_refusal(&mut self, id: &'static str, now: Duration, refused: &Holder, error: &Error) {
        let (next, unlogged) = self.refusals.entry(id).or_default();
        if now < *next {
            *unlogged += 1;
            return;
        }
        *next = now + LOG_INTERVAL;
        let (reason, unlogged) = (error.reason().code(), std::mem::take(unlogged));
        tracing::error!(id, reason, unlogged, "refused {refused}: {error}");
    }
}

impl State {
    pub(crate) fn server_connection(
        &self,
        channel: &ChannelName,
    ) -> Result<ServerConnectionConfig, Error> {
        let (catalog, own) = (self.definitions.catalog(), &self.identity.name);
        let found = catalog.find(ObjectType::Channel, channel.as_str());
        let error = match found.map(|definition| definition.config()) {
            Ok(Config::ServerConnection(config)) => return Ok(config),
            Ok(_) => {
                let cause = format!("channel {channel} on {own} is not for clients");
                Error::new(Reason::CHANNEL_NOT_AVAILABLE, cause)
                    .with_remedy("Name a channel that has CHLTYPE(SVRCONN).")
            }
            Err(_) => {
                let cause = format!("queue manager {own} has no channel {channel}");
                Error::new(Reason::UNKNOWN_CHANNEL_NAME, cause).with_remedy(format!(
                    "Check the name and its case, or run DEFINE CHANNEL('{channel}') CHLTYPE(SVRCONN)."
                ))
            }
        };
        Err(error.with_object(channel))
    }

    /// `replaced` is the connection that this one will end, whose place it may take.
    pub(super) fn check_seat_is_free(
        &mut self,
        seat: &Seat,
        config: &ServerConnectionConfig,
        replaced: Option<SessionId>,
    ) -> Result<(), Error> {
        let admissions = &self.admissions;
        let stale = replaced.and_then(|session| admissions.seats.get(&session));
        let vacated = stale.map(Seat::scopes);
        for scope in seat.scopes() {
            let limit = self.limit(&scope, config);
            let tally = admissions.tallies.get(&scope);
            let in_use = tally.map_or(0, |tally| tally.total) + limit.message_channels;
            let adds_none = limit.most > 0 && vacated.iter().flatten().any(|it| *it == scope);
            if in_use >= limit.most && !adds_none {
                let error = limit.refusal(&scope, tally).with_object(&seat.channel);
                self.admissions
                    .log_refusal(limit.log_id, self.now.uptime, &seat.holder, &error);
                return Err(error);
            }
        }
        Ok(())
    }

    fn limit(&self, scope: &Scope, config: &ServerConnectionConfig) -> Limit {
        let own = self.definitions.queue_manager();
        let (keyword, most, log_id) = match scope {
            Scope::Address(..) => (
                "MAXINSTC",
                config.max_instances_per_address,
                log_ids::MAX_CLIENT_INSTANCES,
            ),
            Scope::Channel(_) => ("MAXINST", config.max_instances, log_ids::MAX_INSTANCES),
            Scope::QueueManager if own.max_active_channels < own.max_channels => {
                ("ACTCHL", own.max_active_channels, log_ids::MAX_CHANNELS)
            }
            Scope::QueueManager => ("MAXCHL", own.max_channels, log_ids::MAX_CHANNELS),
        };
        let message_channels = match scope {
            Scope::QueueManager => self.message_channels,
            _ => 0,
        };
        Limit {
            keyword,
            most,
            log_id,
            message_channels,
        }
    }
}

impl Limit {
    fn refusal(&self, scope: &Scope, tally: Option<&Tally>) -> Error {
        let Self { keyword, most, .. } = self;
        let (subject, alter) = match scope {
            Scope::Address(channel, _) | Scope::Channel(channel) => (
                format!("channel {channel}"),
                format!("ALTER CHANNEL('{channel}') CHLTYPE(SVRCONN) {keyword}(n)"),
            ),
            Scope::QueueManager => (
                "the queue manager".to_owned(),
                "ALTER QMGR MAXCHL(n) ACTCHL(n)".to_owned(),
            ),
        };
        let mut cause = format!("{subject} is at its limit of {keyword}({most})");
        if self.message_channels > 0 {
            cause += &format!("; message channels hold {}", self.message_channels);
        }
        let greediest = tally.and_then(|tally| Some((tally.total, tally.ranking.last()?)));
        let remedy = match greediest.filter(|_| *most > 0) {
            Some((total, (held, holder))) => {
                cause += &format!("; {holder} holds {held} of the {total} client connections");
                format!("Check that client for leaked connections, or raise the limit: {alter}.")
            }
            None => format!("Raise the limit: {alter}."),
        };
        Error::new(Reason::CHANNEL_NOT_AVAILABLE, cause).with_remedy(remedy)
    }
}

impl Seat {
    /// The narrowest first, as its limit says most about the cause.
    fn scopes(&self) -> [Scope; 3] {
        [
            Scope::Address(self.channel.clone(), self.holder.address),
            Scope::Channel(self.channel.clone()),
            Scope::QueueManager,
        ]
    }
}

impl Holder {
    pub fn connection_name(&self) -> String {
        self.address
            .map_or_else(|| LOCAL_ADDRESS.to_owned(), |address| address.to_string())
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (application, user, address) = (&self.application, &self.user, self.connection_name());
        write!(
            f,
            "application {application:?} of user {user:?} at {address}"
        )
    }
}

impl Tally {
    fn add(&mut self, holder: &Arc<Holder>, change: i32) {
        self.total = self.total.strict_add_signed(change);
        let before = self.held.remove(holder).unwrap_or(0);
        self.ranking.remove(&(before, holder.clone()));
        let after = before.strict_add_signed(change);
        if after > 0 {
            self.held.insert(holder.clone(), after);
            self.ranking.insert((after, holder.clone()));
        }
    }
}
