//! Copying files to or from a backup: privately, durably, and never until the disk is full.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use ferrymq_proto::{DataRoot, Error, Reason};
use ring::digest::{Context, SHA256};

use crate::directory::{create_directories, failed, sync_directory};

const CHUNK_BYTES: usize = 1 << 20;

/// A running queue manager's own syncs would wait behind a large one.
const SYNC_BYTES: u64 = 8 << 20;

const FIND_ROOM: &str = "Free some space there, or use another disk.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    pub bytes: u64,
    pub sha256: [u8; 32],
}

pub struct Copier<'a> {
    pub root: &'a DataRoot,
    pub to: &'a Path,
    /// Over all the files.
    pub remaining_bytes: u64,
    pub cancelled: &'a AtomicBool,
}

impl Copier<'_> {
    /// Copies `source`, which is open at `from`, to a new file at the relative path `name`.
    pub fn copy(
        &mut self,
        mut source: File,
        from: &Path,
        name: &str,
    ) -> Result<Fingerprint, Error> {
        self.check_room()?;
        let path = self.to.join(name);
        let directory = path.parent().unwrap_or(self.to);
        create_directories(directory)?;
        let unwritten = write_failed(&path);
        let mut copy = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)
            .map_err(&unwritten)?;

        let (mut digest, mut chunk) = (Context::new(&SHA256), vec![0; CHUNK_BYTES]);
        let (mut bytes, mut synced) = (0, 0);
        loop {
            if self.cancelled.load(Ordering::Relaxed) {
                return Err(
                    Error::new(Reason::RESOURCE_PROBLEM, "the copy was interrupted")
                        .with_remedy("Run the command again."),
                );
            }
            let length = match source.read(&mut chunk) {
                Ok(0) => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                length => length.map_err(failed("read", from))?,
            };
            digest.update(&chunk[..length]);
            copy.write_all(&chunk[..length]).map_err(&unwritten)?;
            bytes += length as u64;
            self.remaining_bytes = self.remaining_bytes.saturating_sub(length as u64);
            if bytes - synced >= SYNC_BYTES {
                copy.sync_data().map_err(&unwritten)?;
                synced = bytes;
                self.check_room()?;
            }
        }
        copy.sync_all().map_err(&unwritten)?;
        sync_directory(directory)?;
        let digest = digest.finish();
        let sha256 = digest.as_ref().try_into().expect("SHA-256 has 32 bytes");
        Ok(Fingerprint { bytes, sha256 })
    }

    pub fn check_room(&self) -> Result<(), Error> {
        let spare = ferrymq_store::spare_bytes(self.to, &self.root.queue_managers_dir())
            .map_err(failed("measure", self.to))?;
        if spare >= self.remaining_bytes {
            return Ok(());
        }
        let cause = format!(
            "the disk that holds {} can spare {} KiB, and {} KiB more are needed",
            self.to.display(),
            spare / 1024,
            self.remaining_bytes.div_ceil(1024),
        );
        Err(Error::new(Reason::Q_SPACE_NOT_AVAILABLE, cause).with_remedy(FIND_ROOM))
    }
}

pub fn write_failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        let full = matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
        );
        let error = failed("write", path)(error);
        if !full {
            return error;
        }
        Error::new(Reason::Q_SPACE_NOT_AVAILABLE, error.cause()).with_remedy(FIND_ROOM)
    }
}
