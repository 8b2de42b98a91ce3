//! Gets that must find their messages, on a shallow queue and a deep one in turn.

mod workload;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use ferrymq_client::{Connection, Queue};
use ferrymq_integration_tests::{QueueManager, Root, block_on};
use rand::{SeedableRng, rngs::StdRng, seq::index};

use self::workload::{BODY_BYTES, Workload};
use crate::{
    Result, machine, median,
    products::ferry::{connect_once_serving, put_all},
    report_target,
};

const SHALLOW: u64 = 1000;
/// Each takes another item, so a shallow queue must hold more items than this.
const SAMPLES: usize = 400;
const TARGET_RATIO: f64 = 2.0;

/// A queue manager of its own for each depth, so that a deep queue cannot slow both alike.
struct Site {
    workload: Workload,
    queue: Queue,
    connection: Connection,
    queue_manager: QueueManager,
    /// How many the queue holds.
    items: u64,
    /// The items still to be got, from all over the queue and in random order.
    wanted: Vec<u64>,
    samples: Vec<Sample>,
}

#[derive(Clone, Copy)]
struct Sample {
    got: Duration,
    committed: Duration,
}

/// The first get after a restart.
struct IndexBuild {
    time: Duration,
    mebibytes_before: f64,
    mebibytes_after: f64,
}

/// Whether both targets were met.
pub fn run(deep: u64, directory: &Path) -> Result<bool> {
    println!(
        "\nMatching: gets on queues of {SHALLOW} and {deep} persistent {BODY_BYTES}-byte messages, \
         in turn; medians of {SAMPLES}\n  \
         Each get is of messages from a random place; new ones keep the depth level\n  \
         For groups, every message is in an incomplete group of three, and a put completes one;\n  \
         the time is for all three gets, in logical order with all messages available\n  \
         Default settings, except that MAXDEPTH is lifted; the page cache stays warm"
    );
    let mut met = true;
    for workload in [Workload::CorrelationId, Workload::CompleteGroup] {
        met &= block_on(compare(workload, [SHALLOW, deep], directory))?;
    }
    Ok(met)
}

async fn compare(workload: Workload, depths: [u64; 2], directory: &Path) -> Result<bool> {
    let name = workload.name();
    println!("\n  First get after a restart, {name}, which builds the index");
    println!("  Messages         ms   RSS MiB before   RSS MiB after");
    let mut sites = Vec::new();
    for depth in depths {
        let mut site = Site::fill_and_restart(workload, depth, directory).await?;
        let build = site.build_index().await?;
        println!(
            "  {depth:<9} {:>9.1} {:>16.0} {:>15.0}",
            build.time.as_secs_f64() * 1e3,
            build.mebibytes_before,
            build.mebibytes_after,
        );
        sites.push(site);
    }

    for _ in 0..SAMPLES {
        for site in &mut sites {
            let sample = site.sample().await?;
            site.samples.push(sample);
        }
        // Neither is always the one that follows the other.
        sites.reverse();
    }
    sites.sort_by_key(|site| site.items);
    println!("\n  Later gets, until   Shallow µs   Deep µs   Ratio");
    let ratio = |step: &str, time: fn(&Sample) -> Duration| {
        let micros =
            |site: &Site| median(site.samples.iter().map(|it| time(it).as_secs_f64() * 1e6));
        let (shallow, deep) = (micros(&sites[0]), micros(&sites[1]));
        let ratio = deep / shallow;
        println!("  {step:<19} {shallow:>10.0} {deep:>9.0} {ratio:>7.2}");
        ratio
    };
    let worst = ratio("got", |it| it.got).max(ratio("committed", |it| it.committed));

    for site in &sites {
        site.audit().await?;
    }
    println!("\n  Audit: each get returned just what it asked for, and the rest stayed");
    let target = format!("getting {name} takes at most twice as long on the deep queue");
    Ok(report_target(worst <= TARGET_RATIO, &target))
}

impl Site {
    async fn fill_and_restart(workload: Workload, depth: u64, directory: &Path) -> Result<Self> {
        let mut queue_manager = Root::under(directory).start("A");
        queue_manager.mqsc("DEFINE QLOCAL(ORDERS) MAXDEPTH(999999999)");
        let items = depth / u64::from(workload.waiting_parts());
        // A group's members lie half a queue apart.
        let messages = (0..workload.waiting_parts())
            .flat_map(|part| (0..items).map(move |item| workload.waiting(item, part)));
        put_all(&queue_manager.connect_options(), messages).await?;

        // After one restart, a shallow queue would still be in RocksDB's memory, and only the deep one in files.
        queue_manager.kill();
        queue_manager.spawn(&[]);
        connect_once_serving(&mut queue_manager).await?;
        queue_manager.kill();
        // Waiting with `ferry status` would start on the index of groups.
        queue_manager.spawn(&[]);
        let connection = connect_once_serving(&mut queue_manager).await?;
        let wanted = index::sample(&mut StdRng::seed_from_u64(1), items as usize, SAMPLES + 1);
        Ok(Self {
            workload,
            queue: connection.open("ORDERS").for_input().for_output().await?,
            connection,
            queue_manager,
            items,
            wanted: wanted.into_iter().map(|item| item as u64).collect(),
            samples: Vec::new(),
        })
    }

    async fn build_index(&mut self) -> Result<IndexBuild> {
        let process = self.queue_manager.process_id();
        let mebibytes_before = machine::memory(process)?;
        Ok(IndexBuild {
            time: self.sample().await?.got,
            mebibytes_before,
            mebibytes_after: machine::memory(process)?,
        })
    }

    /// Gets the next item, and puts a new one in its stead.
    async fn sample(&mut self) -> Result<Sample> {
        let workload = self.workload;
        let item = self.wanted.pop().ok_or("no item is left to get")?;
        if let Some(missing) = workload.missing(item) {
            self.queue.put(missing).await?;
        }
        let expected = workload.whole(item);

        let start = Instant::now();
        for message in &expected {
            let got = workload.get(&self.queue, item).await?;
            if got.is_none_or(|got| got.body != message.body) {
                return Err(format!("audit failed: a get of item {item} missed it").into());
            }
        }
        let got = start.elapsed();
        self.connection.commit().await?;
        let committed = start.elapsed();

        for part in 0..workload.waiting_parts() {
            let replacement = workload.waiting(self.items + item, part);
            self.queue.put(replacement).await?;
        }
        Ok(Sample { got, committed })
    }

    async fn audit(&self) -> Result<()> {
        let never_put = 2 * self.items;
        if self.workload.get(&self.queue, never_put).await?.is_some() {
            return Err("audit failed: a get that nothing matches returned a message".into());
        }
        let expected = self.items * u64::from(self.workload.waiting_parts());
        match self.queue_manager.depth("ORDERS") {
            depth if depth == expected => Ok(()),
            depth => Err(format!("audit failed: {depth} of {expected} messages are left").into()),
        }
    }
}
