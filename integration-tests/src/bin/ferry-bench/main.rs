//! Measures FerryMQ on real processes, audits what arrived, and checks the targets.

mod backlog;
mod bare_loop;
mod careless;
mod clients;
mod cluster;
mod large_file;
mod machine;
mod matching;
mod old_head;
mod transfer;

use std::{error::Error, fs, path::PathBuf, process::ExitCode};

use clap::{Parser, ValueEnum, value_parser};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Measures FerryMQ, and fails if an audit fails or a target is missed. FERRY_BIN names another
/// `ferry` to measure than this checkout's.
#[derive(Parser)]
struct Settings {
    /// Run one part
    #[arg(long, value_name = "PART")]
    only: Option<Part>,
    /// Messages in each round of the transfer, and of the bare loop
    #[arg(long, default_value_t = 300_000, value_parser = value_parser!(u64).range(1..))]
    messages: u64,
    /// Measured rounds, which follow one to warm up
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..))]
    rounds: u64,
    /// Messages sent one at a time, for the unloaded latency
    #[arg(long, default_value_t = 5_000, value_parser = value_parser!(u64).range(1..))]
    singles: u64,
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
    /// Rate and latency from A to B, against a bare loop of RocksDB writes
    Transfer,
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
    machine::describe(&directory)?;

    let mut met = true;
    if settings.only.is_none_or(|part| part == Part::Transfer) {
        met &= transfer::run(settings, &directory)?;
    }
    if settings.only.is_none_or(|part| part == Part::Backlog) {
        met &= backlog::run(settings.backlog, 256, &directory)?;
    }
    if settings.only.is_none_or(|part| part == Part::LongBacklog) {
        met &= backlog::run(settings.gibibytes << 14, 64 << 10, &directory)?;
    }
    if settings.only.is_none_or(|part| part == Part::OldHead) {
        met &= old_head::run(settings.passing, &directory)?;
    }
    if settings.only.is_none_or(|part| part == Part::Careless) {
        met &= careless::run(&directory)?;
    }
    if settings.only.is_none_or(|part| part == Part::LargeFile) {
        met &= large_file::run(settings.megabytes, &directory)?;
    }
    if settings.only.is_none_or(|part| part == Part::Matching) {
        met &= matching::run(settings.deep, &directory)?;
    }
    if settings.only.is_none_or(|part| part == Part::Cluster) {
        met &= cluster::run(&directory)?;
    }
    Ok(met)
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
