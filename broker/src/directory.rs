//! Queue managers' directories in a data root, and the lock that says one is running.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, FileExt, PermissionsExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use ferrymq_proto::{
    DataRoot, Error, QueueManagerName, Reason, Timestamp,
    link::{Incarnation, Partner},
};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::Listen;

const LOCK_FILE: &str = "lock";
const LOG_FILE: &str = "ferry.log";
pub const TLS_DIRECTORY: &str = "tls";
const BUILDING_PREFIX: &str = ".new-";
const REMOVING_PREFIX: &str = ".old-";
pub const OWNER_ONLY: u32 = 0o700;

/// A process that was just killed, or a `ferry list`, can hold the lock for a moment.
const LOCK_PATIENCE: Duration = Duration::from_millis(750);
const LOCK_RETRY: Duration = Duration::from_millis(5);

/// Held by the one process that may use a queue manager's files. The system frees it at any exit.
pub struct Lock {
    _file: File,
}

/// A hidden directory beside the queue managers. Dropping it removes it, as does a sweep after a crash.
pub struct Draft {
    directory: tempfile::TempDir,
    _working: File,
}

/// Makes it whole under another name first, so that a crash leaves no half of one.
pub fn create(
    root: &DataRoot,
    name: &QueueManagerName,
    listen: Option<Listen>,
) -> Result<(), Error> {
    if exists(root, name) {
        return Err(already_exists(name));
    }
    let draft = Draft::new(root)?;
    let identity = Partner {
        name: name.clone(),
        incarnation: Incarnation(rand::random()),
    };
    let listener = listen.map(Listen::definition);
    let records = ferrymq_engine::initial_records(identity, listener.as_slice(), Timestamp::now())?;
    ferrymq_trust::issue(root, name, &draft.path().join(TLS_DIRECTORY))?;
    ferrymq_store::create(draft.path(), records)?;
    draft.install(root, name)
}

impl Draft {
    pub fn new(root: &DataRoot) -> Result<Self, Error> {
        let parent = root.queue_managers_dir();
        create_directories(&parent)?;
        let _working = begin_work(&parent)?;
        let directory = hidden_directory(&parent, BUILDING_PREFIX)?;
        Ok(Self {
            directory,
            _working,
        })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Makes it the queue manager of that name, unless there is one.
    pub fn install(mut self, root: &DataRoot, name: &QueueManagerName) -> Result<(), Error> {
        sync_directory(self.path())?;
        let directory = root.queue_manager_dir(name);
        fs::rename(self.path(), &directory).map_err(|error| match error.kind() {
            ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists => already_exists(name),
            _ => failed("create", &directory)(error),
        })?;
        self.directory.disable_cleanup(true);
        sync_directory(&root.queue_managers_dir())
    }

    /// Changes places with a queue manager in one step, and then removes that one.
    pub fn replace(self, root: &DataRoot, name: &QueueManagerName, _: &Lock) -> Result<(), Error> {
        let directory = root.queue_manager_dir(name);
        // A process that is waiting for the old one's lock must get the new one's.
        for file in [LOCK_FILE, LOG_FILE] {
            let old = directory.join(file);
            if old.exists() && !self.path().join(file).exists() {
                fs::hard_link(&old, self.path().join(file)).map_err(failed("link", &old))?;
            }
        }
        sync_directory(self.path())?;
        renameat_with(CWD, self.path(), CWD, &directory, RenameFlags::EXCHANGE).map_err(
            |error| {
                failed("replace", &directory)(error.into()).with_remedy(format!(
                "If this file system cannot exchange directories, run `ferry delete {name}` first."
            ))
            },
        )?;
        sync_directory(&root.queue_managers_dir())
    }

    /// Leaves it for another process to remove, and returns its name.
    pub fn hand_over(self) -> String {
        let path = self.directory.keep();
        path.file_name().unwrap_or_default().display().to_string()
    }
}

/// Makes a directory, and any missing above it, private and durable.
pub fn create_directories(path: &Path) -> Result<(), Error> {
    let absolute = std::path::absolute(path).map_err(failed("find", path))?;
    let missing = absolute
        .ancestors()
        .take_while(|path| !path.exists())
        .count();
    DirBuilder::new()
        .recursive(true)
        .mode(OWNER_ONLY)
        .create(path)
        .map_err(failed("create", path))?;
    // A directory lasts only once the one above it is synced.
    absolute
        .ancestors()
        .skip(1)
        .take(missing)
        .try_for_each(sync_directory)
}

fn already_exists(name: &QueueManagerName) -> Error {
    Error::new(Reason::Q_MGR_EXISTS, format!("queue manager {name} exists")).with_object(name)
}

/// Removes it with all its messages.
pub fn delete(root: &DataRoot, name: &QueueManagerName) -> Result<(), Error> {
    let _lock = lock(root, name)?;
    let (parent, directory) = (root.queue_managers_dir(), root.queue_manager_dir(name));
    let _working = begin_work(&parent)?;
    let removing = hidden_directory(&parent, REMOVING_PREFIX)?;
    fs::rename(&directory, removing.path()).map_err(failed("remove", &directory))?;
    sync_directory(&parent)?;
    removing.close().map_err(failed("remove", &directory))
}

/// In order of name.
pub fn list(root: &DataRoot) -> Result<Vec<QueueManagerName>, Error> {
    let parent = root.queue_managers_dir();
    let entries = match fs::read_dir(&parent) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(failed("read", &parent))?,
    };
    let mut names = Vec::new();
    for entry in entries {
        let entry = entry.map_err(failed("read", &parent))?;
        names.extend(
            entry
                .file_name()
                .to_str()
                .and_then(DataRoot::name_of_dir)
                .filter(|name| exists(root, name)),
        );
    }
    names.sort();
    Ok(names)
}

pub fn exists(root: &DataRoot, name: &QueueManagerName) -> bool {
    root.queue_manager_dir(name).is_dir()
}

/// The id of the process that is running it, if one is.
pub fn running_process(root: &DataRoot, name: &QueueManagerName) -> Option<u32> {
    let path = root.queue_manager_dir(name).join(LOCK_FILE);
    match File::open(&path).ok()?.try_lock_shared() {
        Err(TryLockError::WouldBlock) => fs::read_to_string(path).ok()?.trim().parse().ok(),
        _ => None,
    }
}

/// Where it logs when it runs in the background.
pub fn log_file(root: &DataRoot, name: &QueueManagerName) -> PathBuf {
    root.queue_manager_dir(name).join(LOG_FILE)
}

pub fn tls_directory(root: &DataRoot, name: &QueueManagerName) -> PathBuf {
    root.queue_manager_dir(name).join(TLS_DIRECTORY)
}

pub fn check_exists(root: &DataRoot, name: &QueueManagerName) -> Result<(), Error> {
    if !exists(root, name) {
        let cause = format!(
            "there is no queue manager {name} in {}",
            root.path().display()
        );
        return Err(Error::new(Reason::Q_MGR_NAME_ERROR, cause).with_object(name));
    }
    Ok(())
}

pub fn lock(root: &DataRoot, name: &QueueManagerName) -> Result<Lock, Error> {
    check_exists(root, name)?;
    let path = root.queue_manager_dir(name).join(LOCK_FILE);
    let file = File::options()
        .create(true)
        .write(true)
        .truncate(false)
        .open(&path)
        .map_err(failed("open", &path))?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => break,
            Err(TryLockError::Error(error)) => return Err(failed("lock", &path)(error)),
            Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_PATIENCE => {
                thread::sleep(LOCK_RETRY)
            }
            Err(TryLockError::WouldBlock) => {
                let process = running_process(root, name)
                    .map(|id| format!(", as process {id}"))
                    .unwrap_or_default();
                return Err(Error::new(
                    Reason::Q_MGR_RUNNING,
                    format!("queue manager {name} is already running{process}"),
                )
                .with_object(name)
                .with_remedy(format!(
                    "Use that one, or end it first with `ferry stop {name}`."
                )));
            }
        }
    }
    // Of one width and written in place, so that a reader never sees part of it.
    let id = format!("{:>10}\n", std::process::id());
    file.write_all_at(id.as_bytes(), 0)
        .map_err(failed("write", &path))?;
    Ok(Lock { _file: file })
}

pub fn failed(action: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        Error::new(
            Reason::RESOURCE_PROBLEM,
            format!("cannot {action} {}: {error}", path.display()),
        )
    }
}

/// Removes what a killed command left behind, unless one is at work now.
pub fn sweep(parent: &Path) {
    let Some(_alone) = File::open(parent)
        .ok()
        .filter(|directory| directory.try_lock().is_ok())
    else {
        return;
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if [BUILDING_PREFIX, REMOVING_PREFIX]
            .iter()
            .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// While the result is held, no sweep touches a hidden directory.
pub fn begin_work(parent: &Path) -> Result<File, Error> {
    sweep(parent);
    let directory = File::open(parent).map_err(failed("open", parent))?;
    directory.lock_shared().map_err(failed("lock", parent))?;
    Ok(directory)
}

fn hidden_directory(parent: &Path, prefix: &str) -> Result<tempfile::TempDir, Error> {
    let private = fs::Permissions::from_mode(OWNER_ONLY);
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(private)
        .tempdir_in(parent)
        .map_err(failed("write in", parent))
}

pub fn sync_directory(path: &Path) -> Result<(), Error> {
    File::open(path)
        .and_then(|directory| directory.sync_all())
        .map_err(failed("sync", path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leftovers_are_swept_unless_someone_is_at_work() {
        let home = tempfile::tempdir().unwrap();
        let (root, name) = (DataRoot::new(home.path()), "A".parse().unwrap());
        create(&root, &name, None).unwrap();
        let parent = root.queue_managers_dir();
        let working = begin_work(&parent).unwrap();
        let leftovers = [".new-x", ".old-y"].map(|name| parent.join(name));
        leftovers
            .iter()
            .for_each(|path| fs::create_dir_all(path.join("store")).unwrap());
        sweep(&parent);
        assert!(leftovers.iter().all(|path| path.exists()));

        drop(working);
        sweep(&parent);
        assert!(!leftovers.iter().any(|path| path.exists()));
        assert_eq!(list(&root).unwrap(), [name]);
    }
}
