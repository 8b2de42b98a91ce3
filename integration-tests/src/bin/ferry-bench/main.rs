//! Measures FerryMQ on real processes, audits what arrived, and checks the targets.

mod backlog;
mod careless;
mod cluster;
mod contest;
mod footprint;
mod job;
mod large_file;
mod limits;
mod long_link;
mod machine;
mod matching;
mod old_head;
mod products;
mod request_reply;
mod scaling;
mod transfer;
mod workload;

use std::{error::Error, fs, path::PathBuf, process::ExitCode};

use clap::{Parser, ValueEnum, value_parser};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Measures FerryMQ, and fails if an audit fails or a target is missed. FERRY_BIN names another
/// `ferry` to measure than this checkout's.
#[derive(Parser)]
struct Settings {
    /// Run only these parts
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    only: Vec<Part>,
    /// Run only these cases of the scaling part
    #[arg(long, value_delimiter = ',')]
    case: Vec<scaling::Case>,
    /// Measured rounds of each workload, which follow those that warm up
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..))]
    rounds: u64,
    /// About how long each round takes
    #[arg(long, default_value_t = 2.0, value_parser = seconds)]
    seconds: f64,
    /// Messages left waiting on the transmission queue
    #[arg(long, default_value_t = 20_000_000, value_parser = value_parser!(u64).range(1..))]
    backlog: u64,
    /// The GiB of 64 KiB messages left waiting
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u64).range(1..=1000))]
    gibibytes: u64,
    /// Messages that pass the old one
    #[arg(long, default_value_t = 10_000_000)]
    passing: u64,
    /// The size of the large file, in millions of bytes
    #[arg(long, default_value_t = 900, value_parser = value_parser!(u64).range(1..=999))]
    megabytes: u64,
    /// Messages on the deep queues that gets must match on
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u64).range(1_000..))]
    deep: u64,
    /// Where to keep the data, which must be on a real disk [default: target/bench]
    #[arg(long, value_name = "DIR")]
    directory: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// FerryMQ beside NATS JetStream and RabbitMQ
    Peers,
    /// The rate from A to B, beside the machine's limits
    Transfer,
    /// Other sizes, non-persistent messages, 1,000 queues and 100 channels
    Scaling,
    /// Round trips of 1, 30 and 300 requesters
    RequestReply,
    /// As root: a channel with a round trip of 100 ms, with and without loss
    LongLink,
    /// Idle memory, and the time to start
    Footprint,
    /// Memory, restart time, drain rate and disk space with a deep transmission queue
    Backlog,
    /// The same with long messages
    LongBacklog,
    /// Gets after millions of messages have passed one at the head
    OldHead,
    /// Memory while clients misbehave
    Careless,
    /// Memory of every process while a large file crosses two channels
    LargeFile,
    /// Gets by correlation id and of a complete group, on a shallow and a deep queue
    Matching,
    /// Advertising, failover, and a cluster of 30
    Cluster,
}

fn main() -> ExitCode {
    match run(&Settings::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("ferry-bench: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Whether every target was met.
fn run(settings: &Settings) -> Result<bool> {
    let default = || concat!(env!("CARGO_MANIFEST_DIR"), "/../target/bench").into();
    let directory = settings.directory.clone().unwrap_or_else(default);
    fs::create_dir_all(&directory)?;
    let directory = directory.canonicalize()?;
    let (directory, hardware) = (&directory, machine::describe(&directory)?);

    let mut met = true;
    let is_chosen = |part: &&Part| settings.only.is_empty() || settings.only.contains(part);
    for part in Part::value_variants().iter().filter(is_chosen) {
        met &= match part {
            Part::Peers => contest::run(settings, directory, &hardware),
            Part::Transfer => transfer::run(settings, directory),
            Part::Scaling => scaling::run(settings, directory),
            Part::RequestReply => request_reply::run(settings, directory),
            Part::LongLink => long_link::run(settings, directory),
            Part::Footprint => footprint::run(directory),
            Part::Backlog => backlog::run(settings.backlog, 256, directory),
            Part::LongBacklog => backlog::run(settings.gibibytes << 14, 64 << 10, directory),
            Part::OldHead => old_head::run(settings.passing, directory),
            Part::Careless => careless::run(directory),
            Part::LargeFile => large_file::run(settings.megabytes, directory),
            Part::Matching => matching::run(settings.deep, directory),
            Part::Cluster => cluster::run(directory),
        }?;
    }
    Ok(met)
}

fn seconds(text: &str) -> Result<f64> {
    let seconds = Some(text.parse()?).filter(|seconds| (0.01..=600.0).contains(seconds));
    Ok(seconds.ok_or("give from 0.01 to 600 seconds")?)
}

/// Rounded, with commas.
fn thousands(value: f64) -> String {
    let mut digits = format!("{value:.0}");
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

fn report_target(met: bool, target: &str) -> bool {
    println!("  {}: {target}", if met { "Met" } else { "MISSED" });
    met
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}
