//! Reaching a partner's listener: the entries of a CONNAME, and the addresses of each.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ferrymq_proto::{ConnectionName, Error, Reason, link::Dialing};
use tokio::{net::lookup_host, sync::Semaphore, task::JoinSet, time::sleep};

use crate::{
    Site,
    fallback::{Choice, QuicRecord},
    origin::Origin,
    transport::{Connection, canonical, unavailable},
};

/// A host's addresses are raced, each starting this long after the one before.
const ADDRESS_STAGGER: Duration = Duration::from_millis(100);
const MAX_ADDRESSES: usize = 8;

const MAX_CAUSES_NAMED: usize = 4;

/// Tries the entries of a CONNAME in order, until `greet` succeeds with one.
pub async fn dial<T, Greeting: Future<Output = Result<T, Error>>>(
    site: &Arc<Site>,
    dialing: &Dialing,
    record: &mut QuicRecord,
    greet: impl Fn(Connection) -> Greeting,
) -> Result<T, Error> {
    let names = ConnectionName::parse_list(&dialing.connection_name)?;
    let origin = Origin::look_up(&dialing.local_address).await?;
    let choice = record.choose(dialing.only);
    let (mut failures, mut reached) = (Vec::new(), false);
    for name in names {
        let connection = match dial_host(site, &name, &origin, choice).await {
            Ok(connection) => connection,
            Err(error) => {
                failures.push(error);
                continue;
            }
        };
        reached = true;
        let (transport, began) = (connection.peer.transport, Instant::now());
        match greet(connection).await {
            Ok(greeted) => return Ok(greeted),
            Err(error) => {
                let broke = error.reason() == Reason::CONNECTION_BROKEN;
                record.note_ending(transport, began.elapsed(), broke);
                failures.push(error);
            }
        }
    }
    if !reached {
        record.note_outage();
    }
    Err(most_telling(failures).unwrap_or_else(|| unavailable("the channel has no CONNAME".into())))
}

async fn dial_host(
    site: &Arc<Site>,
    name: &ConnectionName,
    origin: &Origin,
    choice: Choice,
) -> Result<Connection, Error> {
    let host = &name.host;
    let addresses = lookup_host((host.as_str(), name.port))
        .await
        .map_err(|error| unavailable(format!("host {host:?} cannot be looked up ({error})")))?;
    // Attempts must not take LOCLADDR's few ports from each other.
    let at_once = if origin.limits_ports() {
        1
    } else {
        MAX_ADDRESSES
    };
    let turns = Arc::new(Semaphore::new(at_once));
    let mut attempts = JoinSet::new();
    for (turn, address) in (0..).zip(addresses.take(MAX_ADDRESSES)) {
        let (site, turns) = (site.clone(), turns.clone());
        let route = origin.route_to(canonical(address));
        attempts.spawn(async move {
            if turn > 0 {
                sleep(ADDRESS_STAGGER * turn).await;
            }
            let _turn = turns.acquire().await;
            (turn, async { choice.connect(&site, &route?).await }.await)
        });
    }
    let mut failures = Vec::new();
    while let Some(Ok((turn, attempt))) = attempts.join_next().await {
        match attempt {
            Ok(connection) => return Ok(connection),
            Err(error) => failures.push((turn, error)),
        }
    }
    // The same faults must give the same words, or each retry would be logged.
    failures.sort_by_key(|(turn, _)| *turn);
    let failures = failures.into_iter().map(|(_, error)| error).collect();
    Err(most_telling(failures)
        .unwrap_or_else(|| unavailable(format!("host {host:?} has no address"))))
}

/// A refusal says more than silence does. Without one, it names what was tried.
fn most_telling(mut failures: Vec<Error>) -> Option<Error> {
    failures.dedup();
    let is_refusal = |error: &&Error| error.reason() != Reason::HOST_NOT_AVAILABLE;
    if let Some(refusal) = failures.iter().find(is_refusal) {
        return Some(refusal.clone());
    }
    if failures.len() <= 1 {
        return failures.pop();
    }
    let named = failures.iter().take(MAX_CAUSES_NAMED).map(Error::cause);
    Some(unavailable(named.collect::<Vec<_>>().join("; ")))
}
