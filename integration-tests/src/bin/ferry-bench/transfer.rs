//! Persistent messages from A to B, in rounds that alternate with the bare loop's.

use std::{path::Path, process, thread, time::Duration};

use ferrymq_integration_tests::{QueueManager, Root, block_on};
use hdrhistogram::Histogram;

use crate::{
    Result, Settings,
    bare_loop::{BareLoop, MESSAGES_PER_SYNC},
    clients::{Job, MAX_GETS_PER_COMMIT, PUTS_IN_FLIGHT},
    machine, median, report_target,
};

const BODY_BYTES: usize = 2048;
const TARGET_SHARE: f64 = 1.0 / 3.0;

struct Round {
    bare_rate: f64,
    rate: f64,
    latencies: Histogram<u64>,
    /// Of A, B and the clients.
    cpu_times: [Duration; 3],
}

/// Whether the target was met.
pub fn run(settings: &Settings, directory: &Path) -> Result<bool> {
    let messages = settings.messages;
    println!(
        "\nTransfer: {messages} persistent {BODY_BYTES}-byte messages a round, from A to B over \
         QUIC with TLS on loopback\n  \
         One producer with {PUTS_IN_FLIGHT} puts in flight; one consumer that commits what has \
         come, up to {MAX_GETS_PER_COMMIT}\n  \
         Default settings, except that MAXDEPTH is lifted; every acknowledgement follows a sync\n  \
         Bare loop: the same bodies in synced RocksDB writes, {MESSAGES_PER_SYNC} to a sync, with \
         recycled logs\n"
    );
    let root = Root::under(directory);
    let (a, b) = root.two_sites();
    a.lift_depth_limit("B");
    b.lift_depth_limit("ORDERS");
    let mut bare_loop = BareLoop::create(&root.path().join("bare-loop"))?;

    println!("  Round    Bare msg/s   A-to-B msg/s   Ratio");
    let mut rounds = Vec::new();
    for number in 0..=settings.rounds {
        let round = measure(&mut bare_loop, &a, &b, messages)?;
        let name = if number == 0 {
            "warm-up".into()
        } else {
            number.to_string()
        };
        print_rates(&name, round.bare_rate, round.rate);
        rounds.push(round);
    }
    // The first round starts the channel, and fills the logs that later ones recycle.
    let rounds = &rounds[1..];
    let bare_rate = median(rounds.iter().map(|round| round.bare_rate));
    let rate = median(rounds.iter().map(|round| round.rate));
    print_rates("median", bare_rate, rate);

    let job = Job::new(settings.singles, BODY_BYTES);
    let singles = block_on(job.one_at_a_time(&a.connect_options(), &b.connect_options()))?;
    singles.audit(&a, &b)?;
    let mut loaded = Histogram::<u64>::new(3)?;
    for round in rounds {
        loaded.add(&round.latencies)?;
    }
    println!("\n  Put to received       p50 ms    p99 ms");
    for (name, latencies) in [
        ("under that load", &loaded),
        ("one at a time", &singles.latencies),
    ] {
        let [p50, p99] = [0.5, 0.99].map(|at| latencies.value_at_quantile(at) as f64 / 1e3);
        println!("  {name:<18} {p50:>9.2} {p99:>9.2}");
    }

    println!("\n  Process   CPU µs a message   Peak RSS MiB");
    for (index, (name, id)) in ["A", "B"].into_iter().zip(process_ids(&a, &b)).enumerate() {
        let cpu = cpu_per_message(rounds, index, messages);
        println!(
            "  {name:<8} {cpu:>17.1} {:>14.0}",
            machine::peak_memory(id)?
        );
    }
    println!(
        "  {:<8} {:>17.1}",
        "clients",
        cpu_per_message(rounds, 2, messages)
    );

    let total = messages * (settings.rounds + 1) + settings.singles;
    println!("\n  Audit: all {total} messages arrived once, whole and in order");
    let met = rate >= bare_rate * TARGET_SHARE;
    Ok(report_target(
        met,
        "at least a third of the bare loop's rate",
    ))
}

fn measure(
    bare_loop: &mut BareLoop,
    a: &QueueManager,
    b: &QueueManager,
    messages: u64,
) -> Result<Round> {
    let bare_time = bare_loop.run(messages, BODY_BYTES)?;

    let ids = process_ids(a, b);
    let cpu_now = || {
        ids.into_iter()
            .map(machine::cpu_time)
            .collect::<Result<Vec<_>>>()
    };
    let cpu_before = cpu_now()?;
    let job = Job::new(messages, BODY_BYTES);
    let to_b = b.connect_options();
    let consumer = thread::spawn(move || block_on(job.consume(&to_b)));
    block_on(job.produce(&a.connect_options()))?;
    let arrivals = consumer.join().map_err(|_| "the consumer panicked")??;
    let time = job.start.elapsed();
    let cpu_after = cpu_now()?;

    arrivals.audit(a, b)?;
    Ok(Round {
        bare_rate: messages as f64 / bare_time.as_secs_f64(),
        rate: messages as f64 / time.as_secs_f64(),
        latencies: arrivals.latencies,
        cpu_times: std::array::from_fn(|index| cpu_after[index] - cpu_before[index]),
    })
}

fn process_ids(a: &QueueManager, b: &QueueManager) -> [u32; 3] {
    [a.process_id(), b.process_id(), process::id()]
}

fn cpu_per_message(rounds: &[Round], process: usize, messages: u64) -> f64 {
    let micros = rounds
        .iter()
        .map(|round| round.cpu_times[process].as_micros() as f64);
    median(micros) / messages as f64
}

fn print_rates(name: &str, bare_rate: f64, rate: f64) {
    println!(
        "  {name:<8} {bare_rate:>10.0} {rate:>14.0} {:>7.2}",
        rate / bare_rate
    );
}
