//! A deep transmission queue: the memory that it takes, and the restart after a SIGKILL.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use ferrymq_integration_tests::{QueueManager, Root, block_on, numbered};

use crate::{
    Result,
    clients::{Job, connect_once_serving},
    machine, report_target,
};

const BODY_BYTES: usize = 256;
const TARGET_MEBIBYTES: f64 = 512.0;
const TARGET_RESTART: Duration = Duration::from_secs(5);

/// Whether both targets were met.
pub fn run(messages: u64, directory: &Path) -> Result<bool> {
    println!(
        "\nBacklog: {messages} persistent {BODY_BYTES}-byte messages wait on A while B is down\n  \
         Default settings, except that MAXDEPTH is lifted; the page cache stays warm\n"
    );
    let (mut a, mut b) = Root::under(directory).two_sites();
    a.lift_depth_limit("B");
    b.lift_depth_limit("ORDERS");
    b.stop();
    println!("  Step                                  Seconds   A's peak RSS MiB");
    let report = |step: &str, time: Duration, a: &QueueManager| -> Result<f64> {
        let peak = machine::peak_memory(a.process_id())?;
        println!("  {step:<36} {:>8.2} {peak:>18.0}", time.as_secs_f64());
        Ok(peak)
    };

    let mut job = Job::new(messages, BODY_BYTES);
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
    let draining_peak = report("Start B, and get them there", draining.elapsed(), &a)?;
    arrivals.audit(&a, &b)?;

    println!(
        "\n  Audit: all {} messages arrived once, whole and in order",
        job.count
    );
    let small = filling_peak.max(draining_peak) < TARGET_MEBIBYTES;
    let quick = restart_time < TARGET_RESTART;
    Ok(report_target(small, "under 512 MiB")
        & report_target(quick, "serving within 5 s of a restart"))
}

/// Puts the message after the job's last. The get takes the backlog's first, and is backed out.
async fn serve_a_put_and_a_get(a: &mut QueueManager, job: Job, since: Instant) -> Result<Duration> {
    let connection = connect_once_serving(a).await?;
    let orders = connection.open("ORDERS").for_output().await?;
    orders.put(job.message(job.count)).await?;
    let backlog = connection.open("B").for_shared_input().await?;
    let first = backlog.get().syncpoint().await?;
    let time = since.elapsed();

    let first = first.and_then(|first| numbered::read(&first.body, BODY_BYTES));
    if !matches!(first, Some((0, _))) {
        return Err("audit failed: after the restart, the first message is not first".into());
    }
    connection.backout().await?;
    connection.disconnect().await?;
    Ok(time)
}
