//! What Linux says of the machine and of a process.

use std::{fs, path::Path, thread, time::Duration};

use crate::Result;

/// The unit of times in /proc, which is fixed for user programs.
const TICK: Duration = Duration::from_millis(10);

/// What some processes have used so far.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// User and system time, of all their threads.
    pub cpu: Duration,
    /// Bytes sent, or to be sent, to a disk.
    pub written: u64,
}

/// Returns the hardware, in a line.
pub fn describe(directory: &Path) -> Result<String> {
    let processor = field("/proc/cpuinfo", "model name").unwrap_or_else(|_| "unknown".into());
    let cores = thread::available_parallelism()?;
    let memory = mebibytes("/proc/meminfo", "MemTotal")? / 1024.0;
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let load = fs::read_to_string("/proc/loadavg")?;
    let load = load.split(' ').next().unwrap_or_default();
    let file_system = file_system(directory)?;
    if ["tmpfs", "ramfs"].contains(&file_system.as_str()) {
        let directory = directory.display();
        return Err(format!("{directory} is in memory; name a real disk with --directory").into());
    }
    let hardware = format!(
        "{processor}, {cores} cores, {memory:.0} GiB, {file_system}, Linux {}",
        kernel.trim()
    );
    println!(
        "Machine: {hardware}, load {load}\nData:    {}",
        directory.display()
    );
    if cfg!(debug_assertions) {
        println!("This is a debug build, so its figures say nothing of the product.");
    }
    Ok(hardware)
}

/// The most memory that the process has had resident, in MiB.
pub fn peak_memory(process_id: u32) -> Result<f64> {
    mebibytes(&format!("/proc/{process_id}/status"), "VmHWM")
}

/// The memory that the process has resident now, in MiB.
pub fn memory(process_id: u32) -> Result<f64> {
    mebibytes(&format!("/proc/{process_id}/status"), "VmRSS")
}

pub fn usage(process_ids: &[u32]) -> Result<Usage> {
    let mut usage = Usage::default();
    for &id in process_ids {
        usage.cpu += cpu_time(id)?;
        usage.written += field(&format!("/proc/{id}/io"), "write_bytes")?.parse::<u64>()?;
    }
    Ok(usage)
}

fn cpu_time(process_id: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{process_id}/stat"))?;
    let (_, after_name) = stat
        .rsplit_once(") ")
        .ok_or("cannot read a process's times")?;
    let times = after_name.split(' ').skip(11).take(2);
    Ok(TICK
        * times
            .map(str::parse::<u32>)
            .sum::<std::result::Result<u32, _>>()?)
}

fn file_system(directory: &Path) -> Result<String> {
    let mounts = fs::read_to_string("/proc/self/mounts")?;
    let holding = mounts.lines().filter_map(|line| {
        let mut words = line.split(' ').skip(1);
        let (point, kind) = (words.next()?, words.next()?);
        directory.starts_with(point).then_some((point, kind))
    });
    let innermost = holding.max_by_key(|(point, _)| point.len());
    Ok(innermost.map_or("unknown", |(_, kind)| kind).to_owned())
}

fn mebibytes(path: &str, name: &str) -> Result<f64> {
    Ok(field(path, name)?.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

fn field(path: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(path)?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields
        .find(|(key, _)| key.trim() == name)
        .ok_or_else(|| format!("{path} has no {name}"))?;
    Ok(value.trim().to_owned())
}
