//! An idle queue manager's memory, and how soon it serves.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use ferrymq_client::Message;
use ferrymq_integration_tests::{Root, block_on};

use crate::{Result, machine, median, products::ferry::connect_once_serving, report_target};

const STARTS: usize = 9;
const REST: Duration = Duration::from_secs(2);

/// Whether both targets were met.
pub fn run(directory: &Path) -> Result<bool> {
    println!(
        "\nFootprint: from the start of `ferry run` until a persistent put is acknowledged, {STARTS} times\n"
    );
    let (mut a, b) = Root::under(directory).two_sites();
    let mut times = Vec::new();
    for _ in 0..STARTS {
        a.stop();
        let began = Instant::now();
        a.spawn(&[]);
        block_on(async {
            let connection = connect_once_serving(&mut a).await?;
            connection.put("ORDERS", Message::new("order")).await?;
            times.push(began.elapsed().as_secs_f64());
            Result::Ok(())
        })?;
    }
    b.receive("ORDERS", STARTS as u32);
    thread::sleep(REST);
    let memory = machine::memory(a.process_id())?.max(machine::memory(b.process_id())?);
    let (usual, worst) = (
        median(times.iter().copied()),
        times.iter().copied().fold(0.0, f64::max),
    );
    println!(
        "  Median {usual:.3} s, worst {worst:.3} s. Idle with its channel running: {memory:.0} MiB"
    );
    Ok(report_target(memory < 40.0, "idle in under 40 MiB")
        & report_target(usual <= 0.2, "serving within 0.2 s"))
}
