//! A queue manager's memory while clients misbehave.

use std::{path::Path, time::Instant};

use ferrymq_integration_tests::{QueueManager, Root, block_on, careless::*};

use crate::{Result, machine, report_target};

const TARGET_MEBIBYTES: f64 = 512.0;

/// What an idle connection may cost, mostly in HTTP/2's buffers.
const CONNECTION_MEBIBYTES: f64 = 64.0 / 1024.0;

/// With how many connections it makes.
type Case = (&'static str, f64, fn(&QueueManager));

const CASES: [Case; 6] = [
    ("A frame of 2 GiB", 1.0, |it| block_on(oversized_frame(it))),
    ("10 frames that stop at 99 of 100 MiB", 10.0, |it| {
        block_on(unfinished_frames(it, 10, 99))
    }),
    ("20 consumers that never read 1 GiB", 20.0, |it| {
        block_on(deaf_consumers(it, 20, 1024))
    }),
    ("10,000 connections", 10_000.0, |it| block_on(crowd(it, 1))),
    ("A unit of work of 2.4 GiB", 1.0, |it| {
        block_on(huge_unit_of_work(it, 256 << 10))
    }),
    ("1,500 stalled handshakes", 1500.0, |it| {
        block_on(stalled_handshakes(it, 1500))
    }),
];

/// Whether the target was met.
pub fn run(directory: &Path) -> Result<bool> {
    println!("\nCareless clients: each case meets its limit while another client is served\n");
    println!("  Case                                    Seconds   Peak RSS MiB");
    let mut met = true;
    for (name, connections, case) in &CASES {
        let (site, began) = (site(&Root::under(directory)), Instant::now());
        case(&site);
        let peak = machine::peak_memory(site.process_id())?;
        println!(
            "  {name:<38} {:>8.1} {peak:>14.0}",
            began.elapsed().as_secs_f64()
        );
        met &= peak < TARGET_MEBIBYTES.max(*connections * CONNECTION_MEBIBYTES);
    }
    Ok(report_target(met, "under 512 MiB, or 64 KiB a connection"))
}
