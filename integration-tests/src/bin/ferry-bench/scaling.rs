//! FerryMQ alone, as bodies, queues and channels grow.

use std::path::Path;

use clap::ValueEnum;
use ferrymq_integration_tests::Root;

use crate::{
    Result, Settings, machine,
    products::ferry::Ferry,
    thousands,
    workload::{Pattern, Series, Workload},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Case {
    #[value(name = "256b")]
    Short,
    #[value(name = "2k")]
    Usual,
    #[value(name = "64k")]
    Long,
    #[value(name = "4m")]
    Longest,
    NonPersistent,
    /// 30 producers that wait for each put
    Waiting,
    OneAtATime,
    /// 1,000 queues, on one connection at each end
    Queues,
    /// 100 queue managers, each with 10 puts in flight to one hub
    Hub,
}

pub fn run(settings: &Settings, directory: &Path) -> Result<bool> {
    println!(
        "\nScaling: persistent 2 KiB messages with 1,000 puts in flight, unless the case says otherwise\n"
    );
    println!(
        "  Case                msg/s    MB/s  p50 ms  p99 ms    CPU µs: A, B, clients   Written: A, B   B's peak MiB"
    );
    let is_chosen = |case: &&Case| settings.case.is_empty() || settings.case.contains(case);
    for case in Case::value_variants().iter().filter(is_chosen) {
        let (ferry, workload) = case.prepare(directory);
        let run = Series::measured(workload, &ferry, settings)?;
        let ([a, b, clients], [by_a, by_b]) = (run.cpu, run.written);
        println!(
            "  {:<15} {:>9} {:>7.1} {:>7.2} {:>7.2} {a:>8.1} {b:>7.1} {clients:>7.1} {by_a:>9.2} {by_b:>5.2} {:>14.0}",
            case.to_possible_value()
                .unwrap_or_else(|| "".into())
                .get_name(),
            thousands(run.rate),
            run.rate * workload.body_bytes as f64 / 1e6,
            run.p50,
            run.p99,
            machine::peak_memory(ferry.b.process_id())?,
        );
    }
    Ok(true)
}

impl Case {
    fn prepare(self, directory: &Path) -> (Ferry, Workload) {
        let mut ferry = match self {
            Self::Hub => hub(directory, 100),
            _ => Ferry::start(directory),
        };
        ferry.persistent = self != Self::NonPersistent;
        if self == Self::Queues {
            ferry.spread_over(1000);
        }
        let workload = match self {
            Self::Short => Workload::pipelined(256),
            Self::Usual | Self::NonPersistent | Self::Queues => Workload::pipelined(2048),
            Self::Long => Workload::pipelined(64 << 10),
            Self::Longest => Workload::pipelined(4 << 20),
            Self::Waiting => Workload::flood(2048, 30, 1),
            Self::Hub => Workload::flood(2048, 100, 10),
            Self::OneAtATime => Workload {
                body_bytes: 2048,
                pattern: Pattern::OneAtATime,
            },
        };
        (ferry, workload)
    }
}

fn hub(directory: &Path, spokes: usize) -> Ferry {
    let root = Root::under(directory);
    let hub = root.start("B");
    hub.mqsc("DEFINE QLOCAL(ORDERS)");
    let spoke = |index| {
        let spoke = root.start(&format!("A{index}"));
        spoke.link_to(&hub);
        spoke.mqsc("DEFINE QREMOTE(ORDERS) RNAME(ORDERS) RQMNAME(B)");
        spoke
    };
    Ferry::of((0..spokes).map(spoke).collect(), hub)
}
