//! Carries a `get` over a lost connection.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use ferrymq_client::{Connection, Error, Reason};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Mode, Reader, broke_off,
    ledger::{Ledger, Mark},
};
use crate::{output, target::Target};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Returns the client's name too, which is empty unless it is to reconnect.
pub async fn connect(target: &Target, mode: Mode) -> Result<(Connection, String, Ledger), Error> {
    if !mode.reconnect_time().is_zero() {
        let [high, low] = [0, 1].map(|half| RandomState::new().hash_one(half));
        let name = format!("ferry-get-{high:016x}{low:016x}");
        match target.connect_as(&name).await {
            Ok(connection) => return Ok((connection, name, Ledger::numbered())),
            // A full table of names must not keep anyone from their messages.
            Err(error) if error.reason() == Reason::RESOURCE_PROBLEM => {
                let cause = error.cause();
                output::note(format_args!("ferry: warning: {cause}, so no reconnecting"));
            }
            Err(error) => return Err(error),
        }
    }
    Ok((target.connect().await?, String::new(), Ledger::default()))
}

impl Reader {
    pub(super) fn should_reconnect(&self, error: &Error) -> bool {
        let ended_cleanly = matches!(
            error.reason(),
            Reason::Q_MGR_QUIESCING | Reason::Q_MGR_STOPPING
        );
        self.ledger.is_numbered() && is_outage(error) && !(ended_cleanly && self.in_batch == 0)
    }

    /// Afterwards, only an unfinished unit is printed and not removed.
    pub(super) async fn reconnect(&mut self, lost: &Error) -> Result<(), Error> {
        let limit = self.mode.reconnect_time();
        let (reason, cause) = (lost.reason(), lost.cause());
        output::note(format_args!(
            "ferry: {reason}: {cause}; reconnecting for up to {limit:?}"
        ));
        let (mut time_left, mut pause) = (limit, FIRST_PAUSE);
        loop {
            // A queue manager that is ending waits for what these hold.
            (self.consumer, self.connection) = (None, None);
            let started = Instant::now();
            let dial = async {
                sleep(pause).await;
                self.options.target.connect_as(&self.client_name).await
            };
            let Ok(dialled) = timeout(time_left, dial).await else {
                let cause = format!("{cause}, and it did not serve again within {limit:?}");
                return Err(lost.with_cause(cause));
            };
            time_left = time_left.saturating_sub(started.elapsed());
            pause = LONGEST_PAUSE.min(pause * 2);
            match async { self.catch_up(dialled?).await }.await {
                Err(error) if is_outage(&error) => {}
                Err(error) => return Err(error),
                Ok(()) => break,
            }
        }
        output::note("ferry: reconnected");
        Ok(())
    }

    async fn catch_up(&mut self, connection: Connection) -> Result<(), Error> {
        let connection = self.connection.insert(connection);
        self.printer.flush().await?;
        self.ledger.settle(connection, &self.options).await?;
        self.done += self.in_batch - self.in_unit;
        self.in_batch = self.in_unit;

        let printed = self.ledger.unfinished();
        let (Some(first), Some(midway)) = (printed.first(), self.midway) else {
            return Ok(());
        };
        // Its rest must be printed next, whatever now stands first on the queue.
        let consumer = self.options.consume_again(connection, first).await?;
        let consumer = self.consumer.insert(consumer);
        for mark in printed {
            let piece = consumer.next_within(Duration::ZERO).await?;
            if piece.is_none_or(|piece| Mark::of(&piece) != *mark) {
                return Err(broke_off(midway));
            }
        }
        Ok(())
    }
}

fn is_outage(error: &Error) -> bool {
    matches!(
        error.reason(),
        // An attempt that was given up may yet arrive, and take the name.
        Reason::CLIENT_REPLACED
            | Reason::CHANNEL_NOT_AVAILABLE
            | Reason::CONNECTION_BROKEN
            | Reason::HOST_NOT_AVAILABLE
            | Reason::MAX_CONNS_LIMIT_REACHED
            | Reason::OUTCOME_UNKNOWN
            | Reason::Q_MGR_NOT_AVAILABLE
            | Reason::Q_MGR_QUIESCING
            | Reason::Q_MGR_STOPPING
    )
}
