//! FerryMQ's rate from A to B, in rounds that alternate with measures of the machine's limits.

use std::{path::Path, thread, time::Duration};

use crate::{
    Result, Settings,
    limits::{
        self,
        bare_loop::{BareLoop, MESSAGES_PER_SYNC},
    },
    median,
    products::ferry::Ferry,
    report_target, thousands,
    workload::{Series, Workload},
};

const BODY_BYTES: usize = 2048;
const BARE_MESSAGES: u64 = 100_000;
const LONG_WRITE_BYTES: usize = 1 << 20;

/// Whether the target was met.
pub fn run(settings: &Settings, directory: &Path) -> Result<bool> {
    println!("\nTransfer: {BODY_BYTES}-byte messages a second, beside what the machine allows\n");
    let ferry = Ferry::start(directory);
    let mut bare_loop = BareLoop::create(&ferry.b.root().path().join("bare-loop"))?;
    // This fills the logs that later rounds recycle.
    bare_loop.run(BARE_MESSAGES, BODY_BYTES)?;
    let mut series = Series::begin(Workload::pipelined(BODY_BYTES), &ferry, settings.seconds)?;
    let mut rounds = Vec::new();
    for _ in 0..settings.rounds {
        series.extend(&ferry)?;
        rounds.push([
            BARE_MESSAGES as f64 / bare_loop.run(BARE_MESSAGES, BODY_BYTES)?.as_secs_f64(),
            (LONG_WRITE_BYTES / BODY_BYTES) as f64
                / long_write_at_both_ends(directory)?.as_secs_f64(),
            1.0 / limits::synced_write(directory, 4096)?.as_secs_f64(),
            limits::quic::bytes_a_second()? / BODY_BYTES as f64,
        ]);
    }
    let [bare, long_writes, short_writes, quic] =
        [0, 1, 2, 3].map(|n| median(rounds.iter().map(|round| round[n])));
    let rate = series.medians().rate;
    for (name, rate) in [
        ("FerryMQ from A to B, which writes each twice", rate),
        (
            &format!("A bare loop of RocksDB writes, {MESSAGES_PER_SYNC} to a sync"),
            bare,
        ),
        ("Synced writes of 1 MiB, at both ends at once", long_writes),
        ("Synced writes of one message", short_writes),
        ("A bare QUIC stream", quic),
    ] {
        println!("  {name:<48} {:>9}", thousands(rate));
    }
    Ok(report_target(
        rate >= bare / 3.0,
        "at least a third of the bare loop's rate",
    ))
}

fn long_write_at_both_ends(directory: &Path) -> Result<Duration> {
    let write = || limits::synced_write(directory, LONG_WRITE_BYTES);
    thread::scope(|scope| {
        let (other, own) = (scope.spawn(write), write()?);
        Ok(own.max(other.join().map_err(|_| "a writer panicked")??))
    })
}
