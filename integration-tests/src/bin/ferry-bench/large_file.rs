//! One large file from A through B to C, by the command line, and the memory of every process.

use std::{
    fs::File,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use ferrymq_integration_tests::{Process, Root, noise};

use crate::{Result, machine, report_target};

const TARGET_MEBIBYTES: f64 = 512.0;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(2);
/// It only ends a hang.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Whether the target was met.
pub fn run(megabytes: u64, directory: &Path) -> Result<bool> {
    println!(
        "\nLarge file: {megabytes} MB of pseudo-random bytes from A through B to C\n  \
         `ferry put --segment --file`, then `ferry get --complete --raw`; default settings\n  \
         A command's peak is the kernel's, as last read (every {SAMPLE_INTERVAL:?}) before its end\n"
    );
    let root = Root::under(directory);
    let [a, b, c] = root.three_sites();
    let [sent, received] = ["sent", "received"].map(|name| root.path().join(name));
    let length = megabytes * 1_000_000;
    noise::write_file(&sent, length)?;

    let start = Instant::now();
    let mut put = root.command();
    put.args(["put", "A", "ORDERS@C", "--segment", "--file"]);
    let put_peak = peak_of("ferry put", put.arg(&sent))?;
    let put_time = start.elapsed();

    let mut get = root.command();
    get.args(["get", "C", "ORDERS", "--complete", "--raw", "--count", "1"]);
    get.args(["--wait", &TIME_LIMIT.as_secs().to_string()]);
    let get_peak = peak_of("ferry get", get.stdout(File::create(&received)?))?;
    let whole_time = start.elapsed();

    if let Some(offset) = noise::first_difference(&sent, &received)? {
        return Err(format!("audit failed: the copy differs from byte {offset}").into());
    }
    a.wait_until_empty("B");
    b.wait_until_empty("C");
    if c.depth("ORDERS") != 0 {
        return Err("audit failed: more segments arrived than make up the file".into());
    }

    println!("  From the start until      Seconds     MB/s");
    for (step, time) in [("it is put", put_time), ("it is written out", whole_time)] {
        let seconds = time.as_secs_f64();
        let rate = megabytes as f64 / seconds;
        println!("  {step:<24} {seconds:>8.2} {rate:>8.0}");
    }
    let mut peaks = vec![("ferry put", put_peak)];
    for site in [&a, &b, &c] {
        peaks.push((site.name(), machine::peak_memory(site.process_id())?));
    }
    peaks.push(("ferry get", get_peak));
    println!("\n  Process     Peak RSS MiB");
    for (name, peak) in &peaks {
        println!("  {name:<11} {peak:>12.0}");
    }

    println!("\n  Audit: all {length} bytes arrived unchanged, and nothing was left behind");
    let met = peaks.iter().all(|(_, peak)| *peak < TARGET_MEBIBYTES);
    Ok(report_target(met, "under 512 MiB in each process"))
}

/// Runs a command to its end. The kernel drops a process's peak when it ends, so this polls.
fn peak_of(name: &str, command: &mut Command) -> Result<f64> {
    let mut process = Process::spawn(command.stdin(Stdio::null()));
    let start = Instant::now();
    let mut peak = None;
    while start.elapsed() < TIME_LIMIT {
        peak = machine::peak_memory(process.id()).ok().or(peak);
        match process.ended() {
            None => thread::sleep(SAMPLE_INTERVAL),
            Some(status) if status.success() => {
                return Ok(peak.ok_or(format!("{name} ended before its memory was read"))?);
            }
            Some(status) => return Err(format!("{name} ended with {status}").into()),
        }
    }
    Err(format!("{name} did not end within {TIME_LIMIT:?}").into())
}
