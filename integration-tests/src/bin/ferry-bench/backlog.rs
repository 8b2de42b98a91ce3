//! A deep transmission queue: the memory that it takes, and the restart after a SIGKILL.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use ferrymq_client::Message;
use ferrymq_integration_tests::{PATIENCE, QueueManager, Root, block_on, numbered};

use crate::{
    Result,
    job::Job,
    machine,
    products::ferry::{check_nothing_left, connect_once_serving},
    report_target,
};

const TARGET_MEBIBYTES: f64 = 512.0;
const TARGET_RESTART: Duration = Duration::from_secs(5);

/// What may stay on disk after the drain: logs, and garbage that is too little to compact.
const TARGET_LEFT_MEBIBYTES: u64 = 256;

/// Whether every target was met.
pub fn run(messages: u64, body_bytes: usize, directory: &Path) -> Result<bool> {
    println!(
        "\nBacklog: {messages} persistent {body_bytes}-byte messages wait on A while B is down\n  \
         Default settings, except that MAXDEPTH is lifted; the page cache stays warm\n"
    );
    let (mut a, mut b) = Root::under(directory).two_sites();
    a.lift_depth_limit("B");
    b.lift_depth_limit("ORDERS");
    let live_rate = live_rate(&a, &b, Job::new(messages.div_ceil(20), body_bytes))?;
    b.stop();
    println!("  Step                                  Seconds   A's peak RSS MiB   A's disk MiB");
    let report = |step: &str, time: Duration, a: &QueueManager| -> Result<f64> {
        let peak = machine::peak_memory(a.process_id())?;
        println!(
            "  {step:<36} {:>8.2} {peak:>18.0} {:>14}",
            time.as_secs_f64(),
            disk_mebibytes(a)
        );
        Ok(peak)
    };

    let mut job = Job::new(messages, body_bytes);
    block_on(job.produce(&a.connect_options()))?;
    let filling_peak = report("Put them", job.start.elapsed(), &a)?;

    a.kill();
    let restarted = Instant::now();
    a.spawn(&[]);
    let restart_time = block_on(serve_a_put_and_a_get(&mut a, job, restarted))?;
    job.count += 1;
    report("After SIGKILL, serve a put and a get", restart_time, &a)?;

    b.start();
    let draining = Instant::now();
    let arrivals = block_on(job.consume(&b.connect_options()))?;
    let drain_rate = job.count as f64 / draining.elapsed().as_secs_f64();
    report("Start B, and get them there", draining.elapsed(), &a)?;
    let drained = Instant::now();
    let is_reclaimed = || disk_mebibytes(&a).max(disk_mebibytes(&b)) < TARGET_LEFT_MEBIBYTES;
    while !is_reclaimed() && drained.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(200));
    }
    let draining_peak = report("Wait for the space at both ends", drained.elapsed(), &a)?;
    arrivals.audit(1)?;
    check_nothing_left(&a, &b)?;
    println!("\n  They drained at {drain_rate:.0} msg/s, and the live rate is {live_rate:.0}");

    println!(
        "\n  Audit: all {} messages arrived once, whole and in order",
        job.count
    );
    let small = filling_peak.max(draining_peak) < TARGET_MEBIBYTES;
    let quick = restart_time < TARGET_RESTART;
    Ok(report_target(small, "under 512 MiB")
        & report_target(quick, "serving within 5 s of a restart")
        & report_target(
            drain_rate >= live_rate / 2.0,
            "draining at half the live rate",
        )
        & report_target(is_reclaimed(), "the disk space comes back"))
}

/// Messages a second while both ends run.
fn live_rate(a: &QueueManager, b: &QueueManager, job: Job) -> Result<f64> {
    let (to_a, to_b) = (a.connect_options(), b.connect_options());
    let (_, arrivals) =
        block_on(async { tokio::try_join!(job.produce(&to_a), job.consume(&to_b)) })?;
    let rate = job.count as f64 / job.start.elapsed().as_secs_f64();
    arrivals.audit(1)?;
    check_nothing_left(a, b)?;
    Ok(rate)
}

fn disk_mebibytes(site: &QueueManager) -> u64 {
    let files = fs::read_dir(site.directory().join("store"))
        .into_iter()
        .flatten()
        .flatten();
    let blocks: u64 = files
        .filter_map(|file| Some(file.metadata().ok()?.blocks()))
        .sum();
    (blocks * 512) >> 20
}

/// Puts the message after the job's last. The get takes the backlog's first, and is backed out.
async fn serve_a_put_and_a_get(a: &mut QueueManager, job: Job, since: Instant) -> Result<Duration> {
    let connection = connect_once_serving(a).await?;
    let orders = connection.open("ORDERS").for_output().await?;
    orders.put(Message::new(job.body(job.count))).await?;
    let backlog = connection.open("B").for_shared_input().await?;
    let first = backlog.get().syncpoint().await?;
    let time = since.elapsed();

    let first = first.and_then(|first| numbered::read(&first.body, job.body_bytes));
    if !matches!(first, Some((0, _))) {
        return Err("audit failed: after the restart, the first message is not first".into());
    }
    connection.backout().await?;
    connection.disconnect().await?;
    Ok(time)
}
