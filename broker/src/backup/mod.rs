//! Backing a queue manager up, and restoring one. `docs/backup.md` describes both.
//!
//! A running queue manager only makes a snapshot beside its own files. The command checks and
//! copies that, so the destination's disk and permissions are never the queue manager's concern.

mod copying;
mod manifest;
mod restoring;
mod salvaging;
mod taking;

use std::{fs, path::Path};

use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason};
use ferrymq_store::StoreReader;

pub use self::{
    manifest::Manifest,
    restoring::{Restore, Restored},
    salvaging::{Examination, Salvaged, Whole},
    taking::Backup,
};
use crate::directory::{self, Draft, TLS_DIRECTORY};

const STORE_DIRECTORY: &str = "store";
const AUTHORITY_DIRECTORY: &str = "ca";

/// The directories that a snapshot or a backup holds.
const PARTS: [&str; 3] = [AUTHORITY_DIRECTORY, STORE_DIRECTORY, TLS_DIRECTORY];

/// Where a queue manager lives.
#[derive(Clone, Debug)]
pub struct Home {
    root: DataRoot,
    name: QueueManagerName,
}

impl Home {
    pub fn new(root: &DataRoot, name: &QueueManagerName) -> Self {
        Self {
            root: root.clone(),
            name: name.clone(),
        }
    }

    /// The queue manager must be locked, and `store` must be its own.
    pub fn snapshot(&self, store: &StoreReader) -> Result<Draft, Error> {
        let draft = Draft::new(&self.root)?;
        let path = draft.path();
        ferrymq_trust::back_up(
            &self.root,
            &directory::tls_directory(&self.root, &self.name),
            &path.join(TLS_DIRECTORY),
            &path.join(AUTHORITY_DIRECTORY),
        )?;
        store.snapshot(path)?;
        Ok(draft)
    }

    /// A backup among the queue managers could be taken for one, or be removed with one.
    fn check_apart_from(&self, backup: &Path) -> Result<(), Error> {
        let Ok(inside) = fs::canonicalize(self.root.queue_managers_dir()) else {
            return Ok(());
        };
        let absolute = std::path::absolute(backup).map_err(directory::failed("find", backup))?;
        let existing = absolute
            .ancestors()
            .find_map(|path| path.canonicalize().ok());
        if existing.is_none_or(|path| !path.starts_with(&inside)) {
            return Ok(());
        }
        let cause = format!(
            "{} is among the queue managers' own files",
            backup.display()
        );
        Err(Error::new(Reason::PATH_NOT_USABLE, cause)
            .with_remedy(format!("Keep backups outside {}.", inside.display())))
    }
}
