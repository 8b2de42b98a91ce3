//! FerryMQ and its peers, taking turns at the same workloads.

mod chart;
mod report;
mod stall;

use std::{fs, path::Path, time::Duration};

use self::stall::Stall;
use crate::{
    Result, Settings, machine, median,
    products::{End, Label, Product, ferry::Ferry, nats::Nats, rabbit::Rabbit},
    report_target,
    workload::{Pattern, Run, Series, Workload},
};

/// How long a killed end stays down. The last lets any back-off between dials reach its limit.
const OUTAGES: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_secs(2),
    Duration::from_secs(10),
];

/// One product's medians.
pub struct Score {
    label: Label,
    /// Of the larger end, in MiB, before any message.
    idle_memory: f64,
    long: Run,
    short: Run,
    waiting: Run,
    single: Run,
    half_load: Run,
    /// Of A, and of B.
    stalls: [Vec<Stall>; 2],
}

/// A [`Product`], in a form that different ones can share a list in.
trait Entrant {
    fn describe(&self) -> Result<(Label, f64)>;
    fn begin(&self, workload: Workload, seconds: f64) -> Result<Series>;
    fn extend(&self, series: &mut Series) -> Result<()>;
    fn stall(&mut self, end: End, outage: Duration) -> Result<Stall>;
}

impl<P: Product> Entrant for P {
    fn describe(&self) -> Result<(Label, f64)> {
        let [a, b] = [End::A, End::B].map(|end| machine::memory(self.process_ids(end)[0]));
        Ok((self.label()?, a?.max(b?)))
    }

    fn begin(&self, workload: Workload, seconds: f64) -> Result<Series> {
        Series::begin(workload, self, seconds)
    }

    fn extend(&self, series: &mut Series) -> Result<()> {
        series.extend(self)
    }

    fn stall(&mut self, end: End, outage: Duration) -> Result<Stall> {
        stall::measure(self, end, outage)
    }
}

/// Whether every target was met. It writes `peers.md` and `peers.svg` in `directory`.
pub fn run(settings: &Settings, directory: &Path, hardware: &str) -> Result<bool> {
    println!(
        "\nPeers: medians of {} rounds of about {} s, taken in turn\n",
        settings.rounds, settings.seconds
    );
    let mut entrants: [Box<dyn Entrant>; 4] = [
        Box::new(Ferry::start(directory)),
        Box::new(Nats::start(directory, false)?),
        Box::new(Nats::start(directory, true)?),
        Box::new(Rabbit::start(directory)?),
    ];
    let described = entrants
        .iter()
        .map(|it| it.describe())
        .collect::<Result<Vec<_>>>()?;
    let take_turns = |name: &str, workload: &dyn Fn(usize) -> Workload| -> Result<Vec<Run>> {
        let begin = |index: usize| entrants[index].begin(workload(index), settings.seconds);
        let mut all = (0..entrants.len()).map(begin).collect::<Result<Vec<_>>>()?;
        for _ in 0..settings.rounds {
            for (entrant, series) in entrants.iter().zip(&mut all) {
                entrant.extend(series)?;
            }
        }
        let runs = Vec::from_iter(all.iter().map(Series::medians));
        let rates = String::from_iter(runs.iter().map(|run| format!("{:>9.0}", run.rate)));
        println!("  {name:<22} {rates} msg/s");
        Ok(runs)
    };
    let of_2_kib = |pattern| Workload {
        body_bytes: 2048,
        pattern,
    };
    let long = take_turns("2 KiB", &|_| Workload::pipelined(2048))?;
    let short = take_turns("256 B", &|_| Workload::pipelined(256))?;
    let waiting = take_turns("30 waiting producers", &|_| Workload::flood(2048, 30, 1))?;
    let single = take_turns("One at a time", &|_| of_2_kib(Pattern::OneAtATime))?;
    let half_load = take_turns("Half of peak load", &|index| {
        of_2_kib(Pattern::Paced(long[index].rate / 2.0))
    })?;

    let mut scores = Vec::new();
    for (index, (label, idle_memory)) in described.into_iter().enumerate() {
        let outages = &OUTAGES[..OUTAGES.len().min(settings.rounds as usize)];
        let [of_a, of_b] = [End::A, End::B].map(|end| {
            let stalls = outages
                .iter()
                .map(|outage| entrants[index].stall(end, *outage));
            let failed = |error| format!("{}, with {end:?} killed: {error}", label.name);
            stalls.collect::<Result<Vec<_>>>().map_err(failed)
        });
        scores.push(Score {
            label,
            idle_memory,
            long: long[index],
            short: short[index],
            waiting: waiting[index],
            single: single[index],
            half_load: half_load[index],
            stalls: [of_a?, of_b?],
        });
    }
    let tables = report::tables(&scores, hardware);
    println!("\n{tables}");
    fs::write(directory.join("peers.md"), tables)?;
    fs::write(directory.join("peers.svg"), chart::draw(&scores, hardware))?;
    let [ferry, unsynced, synced, rabbit] = &scores[..] else {
        unreachable!("each entrant has a score");
    };
    Ok(judge(ferry, unsynced, synced, rabbit))
}

fn judge(ferry: &Score, unsynced: &Score, synced: &Score, rabbit: &Score) -> bool {
    let mut met = true;
    let mut at_least = |name: &str, of: fn(&Score) -> f64, peer: &Score, times: f64| {
        let ratio = of(ferry) / of(peer);
        met &= report_target(
            ratio >= times,
            &format!("{name}: {times} times {} ({ratio:.2})", peer.label.name),
        );
    };
    at_least("2 KiB", |it| it.long.rate, rabbit, 7.0);
    at_least("2 KiB", |it| it.long.rate, unsynced, 2.0);
    at_least("256 B", |it| it.short.rate, rabbit, 12.0);
    at_least("256 B", |it| it.short.rate, unsynced, 2.5);
    at_least("30 waiting producers", |it| it.waiting.rate, rabbit, 5.0);
    at_least("30 waiting producers", |it| it.waiting.rate, unsynced, 1.0);
    let (own, theirs) = (ferry.single, synced.single);
    for (name, ratio, most) in [
        ("p50", own.p50 / theirs.p50, 0.6),
        ("p99", own.p99 / theirs.p99, 1.0),
    ] {
        met &= report_target(
            ratio <= most,
            &format!(
                "{name}: at most {most} of {} ({ratio:.2})",
                synced.label.name
            ),
        );
    }
    let stalls = || ferry.stalls.iter().flatten();
    met & report_target(
        stalls().all(|stall| stall.time <= Duration::from_secs(1)),
        "flow resumes within 1 s of every restart",
    ) & report_target(
        stalls().all(|stall| stall.faults == Default::default()),
        "no kill loses, doubles or reorders a message",
    )
}

fn median_seconds(stalls: &[Stall]) -> f64 {
    median(stalls.iter().map(|stall| stall.time.as_secs_f64()))
}
