//! Taking a backup.

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions, TryLockError},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason};

use super::{Home, Manifest, PARTS, copying::Copier, manifest};
use crate::directory::{self, OWNER_ONLY, failed};

/// A backup in the making. Dropping it unfinished removes what it wrote.
pub struct Backup {
    home: Home,
    directory: PathBuf,
    made_directory: bool,
    time: jiff::Timestamp,
    snapshot: Option<PathBuf>,
    finished: bool,
    /// Keeps a second backup out of the directory.
    _claim: File,
    /// Keeps sweeps from the snapshot.
    _working: File,
}

impl Backup {
    /// Claims `directory`, which must be absent or empty.
    pub fn begin(
        root: &DataRoot,
        name: &QueueManagerName,
        directory: &Path,
    ) -> Result<Self, Error> {
        directory::check_exists(root, name)?;
        let home = Home::new(root, name);
        home.check_apart_from(directory)?;
        let _working = directory::begin_work(&root.queue_managers_dir())?;
        let made_directory = directory.symlink_metadata().is_err();
        if made_directory {
            directory::create_directories(directory)?;
        }
        Ok(Self {
            home,
            directory: directory.to_owned(),
            made_directory,
            time: jiff::Timestamp::now(),
            snapshot: None,
            finished: false,
            _claim: claim(directory)?,
            _working,
        })
    }

    /// Takes over the directory that the running queue manager's `CreateSnapshot` named.
    pub fn use_snapshot(&mut self, name: &str) {
        let parent = self.home.root.queue_managers_dir();
        self.snapshot = Path::new(name).file_name().map(|name| parent.join(name));
    }

    /// Checks and copies the snapshot. If it was given none, the queue manager must be stopped.
    pub fn finish(mut self, cancelled: &AtomicBool) -> Result<Manifest, Error> {
        if self.snapshot.is_none() {
            let Home { root, name } = &self.home;
            let _lock = directory::lock(root, name)?;
            let (_writer, store, _) = ferrymq_store::open(&root.queue_manager_dir(name))?;
            let snapshot = self.home.snapshot(&store)?.hand_over();
            self.use_snapshot(&snapshot);
        }
        let snapshot = self.snapshot.as_deref().expect("a draft has a name");
        let mut sizes = BTreeMap::new();
        for part in PARTS {
            list(snapshot, part, &mut sizes).map_err(failed("read", &snapshot.join(part)))?;
        }
        let mut copier = Copier {
            root: &self.home.root,
            to: &self.directory,
            remaining_bytes: sizes.values().sum(),
            cancelled,
        };
        copier.check_room()?;
        // A backup of a damaged store would pass for a good one until the day that it was needed.
        let identity = ferrymq_store::verify_snapshot(snapshot).map_err(|error| {
            let cause = format!(
                "the store of {} fails its check: {}",
                self.home.name,
                error.cause()
            );
            Error::new(error.reason(), cause).with_remedy(error.remedy().to_owned())
        })?;
        let mut files = BTreeMap::new();
        for name in sizes.into_keys() {
            let from = snapshot.join(&name);
            let source = File::open(&from).map_err(failed("open", &from))?;
            let fingerprint = copier.copy(source, &from, &name)?;
            files.insert(name, fingerprint);
        }
        let manifest = Manifest {
            identity,
            time: self.time,
            files,
        };
        manifest.write(&self.directory)?;
        self.finished = true;
        Ok(manifest)
    }
}

impl Drop for Backup {
    /// What cannot be removed is harmless: a snapshot is swept, and the rest has no manifest.
    fn drop(&mut self) {
        if let Some(snapshot) = &self.snapshot {
            let _ = fs::remove_dir_all(snapshot);
        }
        if self.finished {
            return;
        }
        let _ = fs::remove_file(self.directory.join(manifest::FILE));
        for part in PARTS {
            let _ = fs::remove_dir_all(self.directory.join(part));
        }
        if self.made_directory {
            let _ = fs::remove_dir(&self.directory);
        }
    }
}

/// Locks an empty directory, and makes it private.
fn claim(path: &Path) -> Result<File, Error> {
    let refused = |why: &str| {
        Error::new(Reason::PATH_NOT_USABLE, format!("{} {why}", path.display()))
            .with_remedy("Name a directory that is absent or empty.")
    };
    if !path.is_dir() {
        return Err(refused("is not a directory"));
    }
    let directory = File::open(path).map_err(failed("open", path))?;
    // Some network file systems have no such locks, and must still take a backup.
    if let Err(TryLockError::WouldBlock) = directory.try_lock() {
        return Err(refused("is being written by another backup"));
    }
    if fs::read_dir(path)
        .map_err(failed("read", path))?
        .next()
        .is_some()
    {
        return Err(refused("is not empty"));
    }
    directory
        .set_permissions(Permissions::from_mode(OWNER_ONLY))
        .map_err(failed("restrict access to", path))?;
    Ok(directory)
}

/// Adds the size of each file under `directory`, by its path from `base`.
fn list(base: &Path, directory: &str, sizes: &mut BTreeMap<String, u64>) -> io::Result<()> {
    for entry in fs::read_dir(base.join(directory))? {
        let entry = entry?;
        let (name, found) = (
            format!("{directory}/{}", entry.file_name().display()),
            entry.metadata()?,
        );
        if found.is_dir() {
            list(base, &name, sizes)?;
        } else {
            sizes.insert(name, found.len());
        }
    }
    Ok(())
}
