//! The clients on server-connection channels, summed up, since there may be thousands.

use std::{cmp::Reverse, collections::BTreeMap};

use ferrymq_operations::status::is_client;
use ferrymq_proto::v1;

use super::section;
use crate::output::plain;

const CLIENTS_LISTED: usize = 10;

/// Those with the most connections come first.
pub fn summary(channels: &[v1::ChannelStatus]) -> Option<String> {
    let mut totals = BTreeMap::<_, (u64, u64)>::new();
    for it in channels.iter().filter(|channel| is_client(channel)) {
        let client = [&it.application, &it.user, &it.connection_name, &it.name];
        let (connections, messages) = totals.entry(client.map(String::as_str)).or_default();
        *connections += 1;
        *messages += it.messages;
    }
    let mut clients: Vec<_> = totals.into_iter().collect();
    clients.sort_by_key(|(_, (connections, _))| Reverse(*connections));
    let others = clients
        .split_off(clients.len().min(CLIENTS_LISTED))
        .into_iter();
    let others = others
        .map(|(_, totals)| totals)
        .reduce(|a, b| (a.0 + b.0, a.1 + b.1));
    clients.extend(others.map(|totals| (["(others)", "", "", ""], totals)));
    let rows = clients
        .into_iter()
        .map(|(client, (connections, messages))| {
            let [application, user, address, channel] = client.map(plain);
            [
                application,
                user,
                address,
                channel,
                connections.to_string(),
                messages.to_string(),
            ]
        });
    section(
        [
            "CLIENT",
            "USER",
            "ADDRESS",
            "CHANNEL",
            "CONNECTIONS",
            "MESSAGES",
        ],
        rows,
    )
}
