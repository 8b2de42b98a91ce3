//! Choosing between QUIC and TCP.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use ferrymq_proto::{Error, Reason, link::Transport};
use tokio::time::{sleep, timeout};

use crate::{Site, origin::Route, protocol::SILENCE_LIMIT, quic, tcp, transport::Connection};

/// Where QUIC answers within this time, TCP is not dialled at all.
const HEAD_START: Duration = Duration::from_millis(250);

/// Once TCP is ready, QUIC gets this long, and twice what TCP took, to show that it works too.
const LAST_CHANCE: Duration = Duration::from_millis(1250);

/// How much of that goes to the QUIC handshake under way, before a silent one is begun again.
const BEFORE_REDIAL: Duration = Duration::from_millis(500);

/// Less than the listener waits for the first byte on the TCP connection.
const LONGEST_LAST_CHANCE: Duration = Duration::from_secs(4);

/// Once TCP is refused, UDP gets this long, and as long as the refusal took, to answer.
const AFTER_REFUSAL: Duration = Duration::from_millis(100);

/// A connection that stalls sooner than this after another did counts against QUIC.
const SHORT_LIFE: Duration = Duration::from_secs(20);
const STALLS_BEFORE_TCP: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    QuicOnly,
    TcpOnly,
    QuicFirst,
    TcpFirst,
}

/// How a channel's last QUIC connections fared. Some firewalls pass a handshake, and little more.
#[derive(Debug, Default)]
pub struct QuicRecord {
    stalls: u32,
}

impl QuicRecord {
    pub fn choose(&self, only: Option<Transport>) -> Choice {
        match only {
            Some(Transport::Quic) => Choice::QuicOnly,
            Some(Transport::Tcp) => Choice::TcpOnly,
            _ if self.stalls >= STALLS_BEFORE_TCP => Choice::TcpFirst,
            _ => Choice::QuicFirst,
        }
    }

    /// `broke` if the network may be what ended it.
    pub fn note_ending(&mut self, transport: Transport, lasted: Duration, broke: bool) {
        // The partner's count of silence can start a little before ours.
        let stalled = transport == Transport::Quic && broke && lasted >= SILENCE_LIMIT / 2;
        self.stalls = match stalled {
            false => 0,
            true if lasted < SHORT_LIFE => self.stalls.saturating_add(1),
            true => 1,
        };
    }

    /// Nothing answered on either transport, so the stalls were not QUIC's fault.
    pub fn note_outage(&mut self) {
        self.stalls = 0;
    }
}

impl Choice {
    pub async fn connect(self, site: &Site, route: &Route) -> Result<Connection, Error> {
        let over_quic = async { quic::Dialer::bind(route).await?.connect(site).await };
        let over_tcp = async { Ok::<_, Error>(tcp::connect(site, route).await?) };
        match self {
            Self::QuicOnly => over_quic.await,
            Self::TcpOnly => over_tcp.await,
            Self::QuicFirst => match quic::Dialer::bind(route).await {
                Ok(dialer) => race(site, route, &dialer).await,
                Err(quic) => over_tcp.await.map_err(|tcp| both(quic, tcp)),
            },
            Self::TcpFirst => match over_tcp.await {
                Err(tcp) => over_quic.await.map_err(|quic| both(quic, tcp)),
                connected => connected,
            },
        }
    }
}

async fn race(site: &Site, route: &Route, dialer: &quic::Dialer) -> Result<Connection, Error> {
    let mut over_quic = Box::pin(dialer.connect(site));
    let mut over_tcp = pin!(async {
        sleep(HEAD_START).await;
        let began = Instant::now();
        (tcp::connect(site, route).await, began.elapsed())
    });
    let (quic_failure, (over_tcp, took)) = tokio::select! {
        biased;
        outcome = &mut over_quic => match outcome {
            Err(error) if tcp_may_do_better(&error) => (Some(error), over_tcp.await),
            settled => return settled,
        },
        outcome = &mut over_tcp => (None, outcome),
    };
    match (over_tcp, quic_failure) {
        (Ok(spare), quic_failure) => {
            let last_chance = async {
                if quic_failure.is_none() {
                    match timeout(BEFORE_REDIAL, &mut over_quic).await {
                        Ok(Ok(connection)) => return Ok(connection),
                        Err(_) if dialer.was_answered() => return over_quic.await,
                        _ => {}
                    }
                }
                // The partner or the network may have come back since QUIC last sent.
                drop(over_quic);
                dialer.connect(site).await
            };
            let chance = (LAST_CHANCE + 2 * took).min(LONGEST_LAST_CHANCE);
            let preferred = timeout(chance, last_chance).await;
            Ok(preferred.ok().and_then(Result::ok).unwrap_or(spare))
        }
        (Err(tcp), Some(quic)) => Err(both(quic, tcp.error)),
        (Err(tcp), None) => {
            let outcome = match timeout(AFTER_REFUSAL + took, &mut over_quic).await {
                Ok(outcome) => outcome,
                Err(_) if tcp.refused && !dialer.was_answered() => Err(dialer.silence()),
                Err(_) => over_quic.await,
            };
            outcome.map_err(|quic| both(quic, tcp.error))
        }
    }
}

/// A certificate is the same on either transport.
fn tcp_may_do_better(error: &Error) -> bool {
    !matches!(
        error.reason(),
        Reason::NOT_AUTHORIZED | Reason::SSL_INITIALIZATION_ERROR
    )
}

fn both(quic: Error, tcp: Error) -> Error {
    if quic == tcp {
        return quic;
    }
    let telling = match quic.reason() {
        Reason::HOST_NOT_AVAILABLE => &tcp,
        _ => &quic,
    };
    let cause = format!("{}, and {}", quic.cause(), tcp.cause());
    Error::new(telling.reason(), cause).with_remedy(telling.remedy().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(endings: &[(Transport, u64, bool)]) -> QuicRecord {
        let mut record = QuicRecord::default();
        for &(transport, seconds, broke) in endings {
            record.note_ending(transport, Duration::from_secs(seconds), broke);
        }
        record
    }

    #[test]
    fn only_stalls_in_quick_succession_put_tcp_first_and_only_once() {
        let [stall, late_stall] = [5, 3600].map(|seconds| (Transport::Quic, seconds, true));
        let (restart, on_tcp) = ((Transport::Quic, 5, false), (Transport::Tcp, 5, true));
        for (endings, choice) in [
            (&[stall][..], Choice::QuicFirst),
            (&[stall, stall], Choice::TcpFirst),
            (&[late_stall, stall], Choice::TcpFirst),
            (&[stall, late_stall], Choice::QuicFirst),
            (&[stall, restart, stall], Choice::QuicFirst),
            (&[stall, stall, on_tcp], Choice::QuicFirst),
        ] {
            assert_eq!(after(endings).choose(None), choice, "{endings:?}");
        }
        let mut record = after(&[stall, stall]);
        assert_eq!(record.choose(Some(Transport::Quic)), Choice::QuicOnly);
        record.note_outage();
        assert_eq!(record.choose(None), Choice::QuicFirst);
    }
}
