//! What the machine allows, with no broker in the way.

pub mod bare_loop;
pub mod quic;

use std::{
    os::unix::fs::FileExt,
    path::Path,
    time::{Duration, Instant},
};

use crate::Result;

const FILE_BYTES: usize = 32 << 20;

/// Some disks are quicker for a moment than they can stay.
const LEAST_TIME: Duration = Duration::from_secs(1);

/// The mean time to overwrite `bytes` of a file and sync them.
pub fn synced_write(directory: &Path, bytes: usize) -> Result<Duration> {
    let (file, block) = (tempfile::tempfile_in(directory)?, vec![1; bytes]);
    let offsets = (0..FILE_BYTES as u64).step_by(bytes).take(2000);
    offsets
        .clone()
        .try_for_each(|offset| file.write_all_at(&block, offset))?;
    file.sync_all()?;
    let (began, mut count) = (Instant::now(), 0);
    for offset in offsets.cycle().take_while(|_| began.elapsed() < LEAST_TIME) {
        file.write_all_at(&block, offset)?;
        file.sync_data()?;
        count += 1;
    }
    Ok(began.elapsed() / count)
}
