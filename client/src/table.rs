//! Client channel tables in JSON, and `MQSERVER`.

use std::{
    env,
    fs::File,
    hash::{BuildHasher, RandomState},
    io::Read,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use ferrymq_proto::{ChannelName, ConnectionName, PeerPattern};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use serde::Deserialize;

use crate::{Error, Reason, Result};

const MAX_TABLE_BYTES: u64 = 16 << 20;
const DEFAULT_FILE: &str = "AMQCLCHL.TAB";

/// With AFFINITY(PREFERRED), every draw of this process starts from it.
static PREFERENCE: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

/// The channels and addresses at which queue managers are reached.
#[derive(Clone, Debug)]
pub struct ChannelTable {
    entries: Vec<Entry>,
    /// It came from `MQSERVER`, and serves whatever name is asked for.
    is_for_any: bool,
}

/// One way to a queue manager.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub channel: Option<ChannelName>,
    /// Each as `host:port`.
    pub addresses: Vec<String>,
    pub peer: Option<PeerPattern>,
    queue_manager: String,
    weight: u32,
    draws_anew: bool,
    /// It names an exit, which would be passed over.
    has_exit: bool,
}

#[derive(Deserialize)]
struct Json {
    channel: Vec<JsonChannel>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonChannel {
    name: String,
    r#type: String,
    #[serde(default)]
    client_connection: JsonClient,
    #[serde(default)]
    transmission_security: JsonSecurity,
    #[serde(default)]
    connection_management: JsonManagement,
    #[serde(default)]
    exits: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JsonClient {
    queue_manager: String,
    connection: Vec<JsonAddress>,
}

#[derive(Deserialize)]
struct JsonAddress {
    host: String,
    port: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JsonSecurity {
    certificate_peer_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JsonManagement {
    client_weight: u8,
    affinity: String,
}

impl ChannelTable {
    /// Reads a table in JSON, as `ferry ccdt` writes it. The file may be UTF-8 or UTF-16.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unusable = |fault: &dyn std::fmt::Display| {
            Error::new(
                Reason::CLIENT_CONN_ERROR,
                format!("the channel table {path:?} cannot be used ({fault})"),
            )
            .with_remedy(
                "Give a table in JSON, such as `ferry ccdt` writes. Binary tables are not read.",
            )
        };
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(MAX_TABLE_BYTES).read_to_end(&mut bytes));
        read.map_err(|fault| unusable(&fault))?;
        // A byte order mark overrules UTF-8, and is dropped.
        let json: Json = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|fault| unusable(&fault))?;
        let for_clients = json
            .channel
            .into_iter()
            .filter(|channel| channel.r#type == "clientConnection");
        let entries = for_clients
            .map(|channel| Entry::from_json(channel).map_err(|error| unusable(&error.cause())));
        Ok(Self {
            entries: entries.collect::<Result<_>>()?,
            is_for_any: false,
        })
    }

    /// Reads `CHANNEL/TCP/host(port)`, as `MQSERVER` holds it. Several addresses go with commas.
    pub fn from_server(text: &str) -> Result<Self> {
        let unusable = |fault: &str| {
            Error::new(
                Reason::CLIENT_CONN_ERROR,
                format!("MQSERVER {text:?} cannot be used ({fault})"),
            )
            .with_remedy("Write it as in APP/TCP/host(1414).")
        };
        // A channel's name may hold a slash too.
        let [addresses, transport, channel] = text.trim().rsplitn(3, '/').collect::<Vec<_>>()[..]
        else {
            return Err(unusable("it lacks a part"));
        };
        if !transport.eq_ignore_ascii_case("TCP") {
            return Err(unusable("its transport is not TCP"));
        }
        Self::of_channel(channel, addresses, "").map_err(|error| unusable(error.cause()))
    }

    /// One channel, with its CONNAME, and its SSLPEER unless that is empty. It serves any name.
    pub fn of_channel(channel: &str, addresses: &str, peer: &str) -> Result<Self> {
        let addresses = ConnectionName::parse_list(addresses)?;
        let addresses = addresses.iter().map(|it| address(&it.host, it.port));
        let entry = Entry {
            peer: (!peer.is_empty()).then(|| peer.parse()).transpose()?,
            ..Entry::at(Some(channel.parse()?), addresses.collect())
        };
        Ok(Self {
            entries: vec![entry],
            is_for_any: true,
        })
    }

    /// Reads the table at a path or a `file:` URL, as `MQCCDTURL` holds it.
    pub fn from_url(url: &str) -> Result<Self> {
        Self::from_file(file_of(url)?)
    }

    /// From the first that is set of `MQSERVER`, `MQCCDTURL`, and `MQCHLLIB` with `MQCHLTAB`.
    pub fn from_env() -> Result<Option<Self>> {
        let set = |name| env::var(name).ok().filter(|value| !value.is_empty());
        if let Some(server) = set("MQSERVER") {
            return Self::from_server(&server).map(Some);
        }
        let path = match (set("MQCCDTURL"), set("MQCHLLIB"), set("MQCHLTAB")) {
            (Some(url), ..) => file_of(&url)?,
            (None, None, None) => return Ok(None),
            (None, directory, file) => Path::new(&directory.unwrap_or_default())
                .join(file.as_deref().unwrap_or(DEFAULT_FILE)),
        };
        Self::from_file(path).map(Some)
    }

    /// Those for a name, in the order to try them. The name has lost any leading `*`.
    pub(crate) fn candidates(&self, queue_manager: &str) -> Result<Vec<Entry>> {
        let matching = self.entries.iter().filter(|entry| {
            self.is_for_any || entry.queue_manager.trim_start_matches('*') == queue_manager
        });
        let (mut order, mut weighted): (Vec<_>, Vec<_>) =
            matching.cloned().partition(|entry| entry.weight == 0);
        if let Some(channel) = order
            .iter()
            .chain(&weighted)
            .find_map(|entry| entry.channel.as_ref().filter(|_| entry.has_exit))
        {
            let cause =
                format!("channel {channel} in the table names an exit, and exits are not offered");
            return Err(Error::new(Reason::FUNCTION_NOT_SUPPORTED, cause)
                .with_remedy("If it can do without, remove the exit."));
        }
        order.sort_by(|one, other| one.channel.cmp(&other.channel));
        let draws_anew = weighted.iter().any(|entry| entry.draws_anew);
        let mut random = SmallRng::seed_from_u64(if draws_anew {
            rand::random()
        } else {
            *PREFERENCE
        });
        while !weighted.is_empty() {
            let mut ticket =
                random.random_range(0..weighted.iter().map(|entry| u64::from(entry.weight)).sum());
            let holds_ticket = |entry: &Entry| {
                ticket
                    .checked_sub(entry.weight.into())
                    .map(|left| ticket = left)
                    .is_none()
            };
            let drawn = weighted
                .iter()
                .position(holds_ticket)
                .expect("the ticket is below the total");
            order.push(weighted.remove(drawn));
        }
        if order.is_empty() {
            let cause =
                format!("the channel table has no channel for queue manager {queue_manager:?}");
            return Err(Error::new(Reason::Q_MGR_NAME_ERROR, cause)
                .with_remedy("Check the name, and each channel's queueManager."));
        }
        Ok(order)
    }
}

impl Entry {
    pub fn at(channel: Option<ChannelName>, addresses: Vec<String>) -> Self {
        Self {
            channel,
            addresses,
            ..Self::default()
        }
    }

    fn from_json(json: JsonChannel) -> Result<Self> {
        let peer = json.transmission_security.certificate_peer_name;
        let addresses = json.client_connection.connection.iter();
        Ok(Self {
            channel: Some(json.name.parse()?),
            addresses: addresses
                .map(|it| address(&it.host, it.port.unwrap_or(ConnectionName::DEFAULT_PORT)))
                .collect(),
            peer: (!peer.trim().is_empty())
                .then(|| peer.parse())
                .transpose()?,
            queue_manager: json.client_connection.queue_manager.trim().to_owned(),
            weight: json.connection_management.client_weight.into(),
            draws_anew: json
                .connection_management
                .affinity
                .eq_ignore_ascii_case("none"),
            has_exit: names_something(&json.exits),
        })
    }
}

fn names_something(json: &serde_json::Value) -> bool {
    match json {
        serde_json::Value::Array(items) => items.iter().any(names_something),
        serde_json::Value::Object(fields) => {
            let name = fields.get("name").and_then(|name| name.as_str());
            name.is_some_and(|name| !name.trim().is_empty()) || fields.values().any(names_something)
        }
        _ => false,
    }
}

fn address(host: &str, port: u16) -> String {
    match host.contains(':') && !host.starts_with('[') {
        true => format!("[{host}]:{port}"),
        false => format!("{host}:{port}"),
    }
}

fn file_of(url: &str) -> Result<PathBuf> {
    match url.strip_prefix("file:") {
        Some(path) => Ok(path
            .strip_prefix("//")
            .unwrap_or(path)
            .replace("%20", " ")
            .into()),
        None if !url.contains("://") => Ok(url.into()),
        None => Err(
            Error::new(Reason::CLIENT_CONN_ERROR, "MQCCDTURL is not a file")
                .with_remedy("Download the table, and name it as in file:///etc/ccdt.json."),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(entries: &[(&str, u32, bool)]) -> ChannelTable {
        let entry = |&(name, weight, draws_anew): &(&str, u32, bool)| Entry {
            queue_manager: "QM".into(),
            weight,
            draws_anew,
            ..Entry::at(name.parse().ok(), Vec::new())
        };
        ChannelTable {
            entries: entries.iter().map(entry).collect(),
            is_for_any: false,
        }
    }

    fn order(table: &ChannelTable) -> String {
        table
            .candidates("QM")
            .unwrap()
            .into_iter()
            .map(|entry| entry.channel.unwrap().to_string())
            .collect()
    }

    #[test]
    fn unweighted_channels_come_first_and_the_rest_are_drawn() {
        let drawn = table(&[
            ("H", 90, true),
            ("B", 0, true),
            ("L", 10, true),
            ("A", 0, true),
        ]);
        let heavy_first = (0..2000).filter(|_| order(&drawn) == "ABHL").count();
        assert!((1650..1950).contains(&heavy_first), "{heavy_first}");
        let preferred = table(&[("H", 50, false), ("L", 50, false)]);
        assert!((0..50).all(|_| order(&preferred) == order(&preferred)));
        assert_eq!(
            drawn.candidates("OTHER").unwrap_err().reason(),
            Reason::Q_MGR_NAME_ERROR
        );
    }

    #[test]
    fn mqserver_names_a_channel_and_its_addresses() {
        let entries = ChannelTable::from_server("A/B/tcp/a,::1(7)")
            .unwrap()
            .candidates("ANY")
            .unwrap();
        assert_eq!(entries[0].channel, "A/B".parse().ok());
        assert_eq!(entries[0].addresses, ["a:1414", "[::1]:7"]);
        for mistake in ["A", "A/TCP", "A/LU62/h", "A/TCP/h:1", "/TCP/h"] {
            assert_eq!(
                ChannelTable::from_server(mistake).unwrap_err().reason(),
                Reason::CLIENT_CONN_ERROR
            );
        }
    }
}
