//! One ordered, persistent channel across a long and lossy link.

mod cable;

use std::{path::Path, time::Duration};

use ferrymq_integration_tests::{QueueManager, Root, host::Host};

use self::cable::Cable;
use crate::{
    Result, Settings,
    products::ferry::Ferry,
    report_target, thousands,
    workload::{Series, Workload},
};

const ROUND_TRIP: Duration = Duration::from_millis(100);
const CLEAN: Cable = Cable {
    round_trip: ROUND_TRIP,
    loss: 0.0,
    bottleneck: None,
};
const LOSSY: Cable = Cable {
    loss: 0.005,
    ..CLEAN
};

/// These show whether a congestion controller floods a link that is really full.
const THIN: Cable = Cable {
    bottleneck: Some((10e6, ROUND_TRIP)),
    ..CLEAN
};
const THIN_AND_SHALLOW: Cable = Cable {
    bottleneck: Some((10e6, Duration::from_millis(10))),
    ..CLEAN
};

/// 50 messages a round trip.
const STOP_AND_WAIT_RATE: f64 = 500.0;

/// A job must be long beside the round trips that it takes to fill the window.
const LEAST_SECONDS: f64 = 6.0;
const MOST_ROUNDS: u64 = 3;

/// Whether the targets were met.
pub fn run(settings: &Settings, directory: &Path) -> Result<bool> {
    println!(
        "\nLong link: 2 KiB messages, with a round trip of {ROUND_TRIP:?} and 1,500-byte packets\n"
    );
    if let Some(obstacle) = Host::obstacle() {
        return Ok(report_target(
            false,
            &format!("not measured, as {obstacle}"),
        ));
    }
    println!("  Link                       Transport       msg/s   Packets lost");
    let measure = |link: &str, cable: Cable, congestion_control: Option<&str>| -> Result<f64> {
        let hosts = [Host::start(), Host::start()];
        cable::lay(&hosts, cable)?;
        let ferry = sites(directory, &hosts, congestion_control);
        let mut series = Series::begin(
            Workload::pipelined(2048),
            &ferry,
            settings.seconds.max(LEAST_SECONDS),
        )?;
        for _ in 0..settings.rounds.min(MOST_ROUNDS) {
            series.extend(&ferry)?;
        }
        let name = congestion_control.map_or("QUIC".into(), |name| format!("TCP, {name}"));
        let rate = series.medians().rate;
        let lost = ferry.senders[0].channel("A.B")["link"]["loss_percent"]
            .as_f64()
            .ok_or("the channel has no link")?;
        println!(
            "  {link:<26} {name:<11} {:>9} {lost:>13.1}%",
            thousands(rate)
        );
        Ok(rate)
    };
    let clean = measure("No loss", CLEAN, None)?;
    let (lossy, cubic) = (
        measure("0.5% loss", LOSSY, None)?,
        measure("0.5% loss", LOSSY, Some("cubic"))?,
    );
    let available = std::fs::read_to_string("/proc/sys/net/ipv4/tcp_available_congestion_control")?;
    let bbr = available
        .contains("bbr")
        .then(|| measure("0.5% loss", LOSSY, Some("bbr")))
        .transpose()?;
    measure("10 Mbit/s, 100 ms buffer", THIN, None)?;
    measure("10 Mbit/s, 10 ms buffer", THIN_AND_SHALLOW, None)?;
    let beats = |name: &str, tcp: f64| {
        report_target(
            lossy >= 4.0 * tcp,
            &format!("with loss, 4 times TCP with {name} ({:.1})", lossy / tcp),
        )
    };
    let times = clean / STOP_AND_WAIT_RATE;
    Ok(report_target(
        times >= 40.0,
        &format!("40 times stop-and-wait ({times:.0})"),
    ) & beats("cubic", cubic)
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
    a.mqsc(&format!(
        "ALTER CHANNEL(A.B) CHLTYPE(SDR) CONNAME('192.0.2.2(1414)') TRPTYPE({transport})"
    ));
    if let Some(name) = congestion_control {
        hosts[0].ip(&format!("route add 192.0.2.2 dev eth0 congctl {name}"));
    }
    let mut ferry = Ferry::of(vec![a], b);
    ferry.reach = QueueManager::connect_options;
    ferry
}
