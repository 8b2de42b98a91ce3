//! Gets on a queue whose first message stays while millions pass it.

use std::{path::Path, time::Instant};

use ferrymq_client::{Connection, Message};
use ferrymq_integration_tests::{QueueManager, Root, block_on};

use crate::{Result, job::Job, machine, median, report_target};

const BODY_BYTES: usize = 256;
const ROUND: u64 = 100_000;
const TIMED_GETS: usize = 2000;

/// How much slower gets may seem, given the machine's drift.
const TOLERANCE: f64 = 1.5;

/// Whether the target was met.
pub fn run(messages: u64, directory: &Path) -> Result<bool> {
    println!(
        "\nOld head: {messages} persistent {BODY_BYTES}-byte messages pass one that an open unit of work holds\n"
    );
    let site = Root::under(directory).start("A");
    site.mqsc("DEFINE QLOCAL(ORDERS) MAXDEPTH(999999999)");
    site.put("ORDERS", "old\n");
    let [first, last] = block_on(measure(&site, messages))?;
    if site.get("ORDERS") != "old\n" {
        return Err("audit failed: the old message is not the only one left".into());
    }
    let peak = machine::peak_memory(site.process_id())?;
    println!(
        "  A get's median: {first:.0} µs at first, {last:.0} µs at last. Peak RSS {peak:.0} MiB"
    );
    Ok(report_target(
        last <= first * TOLERANCE,
        "gets as fast as at first",
    ))
}

async fn measure(site: &QueueManager, messages: u64) -> Result<[f64; 2]> {
    let (holder, timer, options) = (
        site.connect().await,
        site.connect().await,
        site.connect_options(),
    );
    let head = holder.open("ORDERS").for_shared_input().await?;
    head.get().syncpoint().await?;
    let first = time_gets(&timer).await?;
    for _ in 0..messages.div_ceil(ROUND) {
        let job = Job::new(ROUND, BODY_BYTES);
        let (_, arrivals) = tokio::try_join!(job.produce(&options), job.consume(&options))?;
        arrivals.audit(1)?;
    }
    let last = time_gets(&timer).await?;
    holder.backout().await?;
    Ok([first, last])
}

/// In microseconds, without the commit.
async fn time_gets(connection: &Connection) -> Result<f64> {
    let queue = connection
        .open("ORDERS")
        .for_shared_input()
        .for_output()
        .await?;
    let mut times = Vec::new();
    for _ in 0..TIMED_GETS {
        queue.put(Message::new(vec![0; BODY_BYTES])).await?;
        let began = Instant::now();
        queue
            .get()
            .syncpoint()
            .await?
            .ok_or("a get found nothing")?;
        times.push(began.elapsed().as_secs_f64() * 1e6);
        connection.commit().await?;
    }
    Ok(median(times.into_iter()))
}
