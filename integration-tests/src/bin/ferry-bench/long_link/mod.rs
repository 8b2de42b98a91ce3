//! One ordered, persistent channel across a long and lossy link.

mod cable;

use std::{path::Path, time::Duration};

use ferrymq_integration_tests::{QueueManager, Root, host::Host};

use crate::{
    Result, Settings,
    products::ferry::Ferry,
    report_target, thousands,
    workload::{Series, Workload},
};

const ROUND_TRIP: Duration = Duration::from_millis(100);
const LOSS: f64 = 0.005;

/// 50 messages a round trip.
const STOP_AND_WAIT_RATE: f64 = 500.0;

/// A job must be long beside the round trips that it takes to fill the window.
const LEAST_SECONDS: f64 = 6.0;
const MOST_ROUNDS: u64 = 3;

/// Whether the targets were met.
pub fn run(settings: &Settings, directory: &Path) -> Result<bool> {
    println!("\nLong link: 2 KiB messages, with a round trip of {ROUND_TRIP:?} and 1,500-byte packets\n");
    if let Some(obstacle) = Host::obstacle() {
        println!("  Skipped: {obstacle}");
        return Ok(true);
    }
    println!("  Transport     Loss     msg/s");
    let measure = |congestion_control: Option<&str>, loss: f64| -> Result<f64> {
        let hosts = [Host::start(), Host::start()];
        cable::lay(&hosts, ROUND_TRIP, loss)?;
        let ferry = sites(directory, &hosts, congestion_control);
        let mut series = Series::begin(Workload::pipelined(2048), &ferry, settings.seconds.max(LEAST_SECONDS))?;
        for _ in 0..settings.rounds.min(MOST_ROUNDS) {
            series.extend(&ferry)?;
        }
        let name = congestion_control.map_or("QUIC".into(), |name| format!("TCP, {name}"));
        let rate = series.medians().rate;
        println!("  {name:<12} {:>4.1}% {:>9}", loss * 100.0, thousands(rate));
        Ok(rate)
    };
    let (clean, lossy, cubic) = (measure(None, 0.0)?, measure(None, LOSS)?, measure(Some("cubic"), LOSS)?);
    let available = std::fs::read_to_string("/proc/sys/net/ipv4/tcp_available_congestion_control")?;
    let bbr = available.contains("bbr").then(|| measure(Some("bbr"), LOSS)).transpose()?;
    let beats = |name: &str, tcp: f64| {
        report_target(lossy >= 4.0 * tcp, &format!("with loss, 4 times TCP with {name} ({:.1})", lossy / tcp))
    };
    let times = clean / STOP_AND_WAIT_RATE;
    Ok(report_target(times >= 40.0, &format!("40 times stop-and-wait ({times:.0})"))
        & beats("cubic", cubic)
        & bbr.is_none_or(|bbr| beats("bbr", bbr)))
}

/// Without a TCP congestion control, the channel uses QUIC. Clients use the local sockets.
fn sites(directory: &Path, hosts: &[Host; 2], congestion_control: Option<&str>) -> Ferry {
    let root = Root::under(directory);
    let [a, b] = [("A", &hosts[0]), ("B", &hosts[1])].map(|(name, host)| {
        let mut site = root.create(name);
        site.launch_through(host.launcher());
        site.start_with(&["--port", "1414"]);
        site
    });
    b.define_receiving_end();
    a.define_sending_end(1414);
    let transport = congestion_control.map_or("QUIC", |_| "TLS");
    a.mqsc(&format!("ALTER CHANNEL(A.B) CHLTYPE(SDR) CONNAME('192.0.2.2(1414)') TRPTYPE({transport})"));
    if let Some(name) = congestion_control {
        hosts[0].ip(&format!("route add 192.0.2.2 dev eth0 congctl {name}"));
    }
    let mut ferry = Ferry::of(vec![a], b);
    ferry.reach = QueueManager::connect_options;
    ferry
}
