//! Disk space held back, because draining a queue and reopening the store both have to write.

use std::{
    fs::File,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use ferrymq_proto::{Error, Reason};
use rustix::{fs::FallocateFlags, io::Errno};

/// Enough for a checkpoint, and to flush the memtables. A small disk gives an eighth of itself.
const RESERVE_BYTES: u64 = 128 << 20;

/// Puts are refused while less than this many times the reserve is free.
const RESERVES_KEPT_FREE: u64 = 2;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

pub struct Reserve {
    path: PathBuf,
    file: File,
    size: u64,
    held: bool,
    total_bytes: u64,
    free_bytes: u64,
    refusal: Option<Error>,
    checked: Option<Instant>,
    written_since_check: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Space {
    pub total_bytes: u64,
    pub free_bytes: u64,
    /// Puts are refused when less is free.
    pub needed_bytes: u64,
    /// What is held now.
    pub reserve_bytes: u64,
}

/// The file system that holds a path.
pub struct Disk {
    pub total_bytes: u64,
    pub free_bytes: u64,
}

impl Disk {
    pub fn of(path: &Path) -> io::Result<Self> {
        let status = rustix::fs::statvfs(path)?;
        // Some network and user-space file systems report no size at all.
        let bytes = |blocks: u64| match status.f_blocks {
            0 => u64::MAX,
            _ => blocks.saturating_mul(status.f_frsize),
        };
        Ok(Self {
            total_bytes: bytes(status.f_blocks),
            free_bytes: bytes(status.f_bavail),
        })
    }

    fn reserve_bytes(&self) -> u64 {
        RESERVE_BYTES.min(self.total_bytes / 8)
    }
}

/// How much can be written at `path` before its disk is full or, if that disk also holds
/// `stores`, before those refuse puts.
pub fn spare_bytes(path: &Path, stores: &Path) -> io::Result<u64> {
    let disk = Disk::of(path)?;
    if path.metadata()?.dev() != stores.metadata()?.dev() {
        return Ok(disk.free_bytes);
    }
    Ok(disk
        .free_bytes
        .saturating_sub(disk.reserve_bytes() * RESERVES_KEPT_FREE))
}

impl Reserve {
    /// Makes the file if it is missing, and takes or releases its space as `disk` allows.
    pub fn open(path: &Path, disk: &Disk) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(path)?;
        let size = disk.reserve_bytes();
        let mut reserve = Self {
            path: path.to_owned(),
            held: file.metadata()?.len() > 0,
            file,
            size,
            total_bytes: disk.total_bytes,
            free_bytes: disk.free_bytes,
            refusal: None,
            checked: None,
            written_since_check: 0,
        };
        reserve.adjust(disk.free_bytes)?;
        Ok(reserve)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_all()
    }

    pub fn count_written(&mut self, bytes: u64) {
        self.written_since_check += bytes;
    }

    pub fn space(&self) -> Space {
        Space {
            total_bytes: self.total_bytes,
            free_bytes: self.free_bytes,
            needed_bytes: self.size * RESERVES_KEPT_FREE,
            reserve_bytes: if self.held { self.size } else { 0 },
        }
    }

    pub fn is_refusing(&self) -> bool {
        self.refusal.is_some()
    }

    /// The error for puts, while they should be refused.
    pub fn check(&mut self) -> Option<Error> {
        let due = self.checked.is_none_or(|at| at.elapsed() >= CHECK_INTERVAL)
            || self.written_since_check >= self.size / 16;
        if due {
            self.checked = Some(Instant::now());
            self.written_since_check = 0;
            let adjusted = Disk::of(&self.path).and_then(|disk| self.adjust(disk.free_bytes));
            if let Err(error) = adjusted {
                tracing::warn!(path = ?self.path, %error, "cannot manage the disk reserve");
            }
        }
        self.refusal.clone()
    }

    /// Puts are refused before the reserve is released, so that another program that is filling
    /// the disk gets its space as late as possible. They resume with a margin, so as not to flap.
    fn adjust(&mut self, free: u64) -> io::Result<()> {
        self.free_bytes = free;
        let refuse_below = self.size * RESERVES_KEPT_FREE;
        let resume_from = |held| refuse_below + self.size / 2 + if held { 0 } else { self.size };
        if self.held && free < self.size {
            self.file.set_len(0)?;
            self.held = false;
        }
        let needed = resume_from(self.held);
        let has_room = match (self.held, &self.refusal) {
            (true, None) => free >= refuse_below,
            (true, Some(_)) => free >= needed,
            (false, _) => free >= needed && self.take()?,
        };
        self.refusal = (!has_room).then(|| {
            let cause = format!(
                "the disk that holds {} is nearly full, and puts resume when {} MiB are free",
                self.path.parent().unwrap_or(&self.path).display(),
                needed.div_ceil(1 << 20),
            );
            Error::new(Reason::Q_SPACE_NOT_AVAILABLE, cause)
        });
        Ok(())
    }

    fn take(&mut self) -> io::Result<bool> {
        match rustix::fs::fallocate(&self.file, FallocateFlags::empty(), 0, self.size) {
            // Where nothing can be preallocated, refusing puts early is the only protection.
            Ok(()) | Err(Errno::OPNOTSUPP) => self.held = true,
            Err(Errno::NOSPC | Errno::DQUOT) => self.file.set_len(0)?,
            Err(error) => return Err(error.into()),
        }
        Ok(self.held)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const MIB: u64 = 1 << 20;

    fn disk(free_mib: u64) -> Disk {
        Disk {
            total_bytes: 32 * MIB,
            free_bytes: free_mib * MIB,
        }
    }

    #[test]
    fn puts_stop_before_the_reserve_goes_and_resume_once_it_is_back() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("reserve");
        let mut reserve = Reserve::open(&path, &disk(30)).unwrap();
        for (free_mib, refused, reserved_mib) in [
            (8, false, 4),
            (7, true, 4),
            (9, true, 4),
            (10, false, 4),
            (3, true, 0),
            (13, true, 0),
            (14, false, 4),
            (10, false, 4),
        ] {
            reserve.adjust(free_mib * MIB).unwrap();
            assert_eq!(
                reserve.refusal.as_ref().map(Error::reason),
                refused.then_some(Reason::Q_SPACE_NOT_AVAILABLE),
                "with {free_mib} MiB free"
            );
            assert_eq!(fs::metadata(&path).unwrap().len(), reserved_mib * MIB);
        }
    }

    #[test]
    fn opening_on_a_full_disk_releases_the_reserve() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("reserve");
        Reserve::open(&path, &disk(30)).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().len(), 4 * MIB);
        let reserve = Reserve::open(&path, &disk(0)).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().len(), 0);
        assert!(reserve.refusal.is_some());
    }
}
