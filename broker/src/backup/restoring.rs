//! Restoring a backup.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason, Timestamp, link::KeyId};

use super::{
    AUTHORITY_DIRECTORY, Home, Manifest,
    copying::Copier,
    manifest::{self, not_valid},
};
use crate::{
    directory::{self, Draft, Lock, TLS_DIRECTORY, failed},
    runner::Activation,
};

/// A restore that has changed nothing yet.
pub struct Restore {
    home: Home,
    backup: PathBuf,
    pub manifest: Manifest,
    /// That of the queue manager to be replaced.
    lock: Option<Lock>,
}

pub struct Restored {
    /// The CA that signed the queue manager's certificate, unless it is the data root's own.
    pub foreign_issuer: Option<PathBuf>,
}

impl Restore {
    /// Reads the manifest, and locks the queue manager if it exists.
    pub fn begin(root: &DataRoot, name: &QueueManagerName, backup: &Path) -> Result<Self, Error> {
        let home = Home::new(root, name);
        home.check_apart_from(backup)?;
        let manifest = Manifest::read(backup)?;
        let owner = &manifest.identity.name;
        if owner != name {
            let cause = format!(
                "{} is a backup of queue manager {owner}, not of {name}",
                backup.display()
            );
            return Err(Error::new(Reason::Q_MGR_NAME_ERROR, cause)
                .with_object(name)
                .with_remedy(
                    "Correct the name or the path. A restore cannot rename a queue manager.",
                ));
        }
        let lock = directory::exists(root, name).then(|| directory::lock(root, name));
        let lock = lock.transpose().map_err(|error| match error.reason() {
            Reason::Q_MGR_RUNNING => {
                error.with_remedy(format!("End it first with `ferry stop {name}`."))
            }
            _ => error,
        })?;
        Ok(Self {
            home,
            backup: backup.to_owned(),
            manifest,
            lock,
        })
    }

    pub fn replaces_one(&self) -> bool {
        self.lock.is_some()
    }

    /// Builds the queue manager under another name, and puts it in place only once it has loaded.
    pub fn finish(self, cancelled: &AtomicBool) -> Result<Restored, Error> {
        let Home { root, name } = &self.home;
        let draft = Draft::new(root)?;
        self.copy(draft.path(), cancelled)?;
        let issuer = self
            .prepare(draft.path())
            .map_err(|error| match error.reason() {
                Reason::OBJECT_DAMAGED => not_valid(&self.backup, error.cause()),
                _ => error,
            })?;
        match &self.lock {
            Some(lock) => draft.replace(root, name, lock)?,
            None => draft.install(root, name)?,
        }
        Ok(Restored {
            foreign_issuer: issuer.map(|file| directory::tls_directory(root, name).join(file)),
        })
    }

    fn copy(&self, to: &Path, cancelled: &AtomicBool) -> Result<(), Error> {
        let mut copier = Copier {
            root: &self.home.root,
            to,
            remaining_bytes: self.manifest.bytes(),
            cancelled,
        };
        // A backup that was cut short is found before any time or space is spent on it.
        for (name, expected) in &self.manifest.files {
            self.open(name, expected.bytes)?;
        }
        for (name, expected) in &self.manifest.files {
            let source = self.open(name, expected.bytes)?;
            if copier.copy(source, &self.backup.join(name), name)? != *expected {
                return Err(not_valid(
                    &self.backup,
                    &format!("its file {name} fails its checksum"),
                ));
            }
        }
        Ok(())
    }

    fn open(&self, name: &str, expected_bytes: u64) -> Result<File, Error> {
        let file = manifest::open(&self.backup, name)?;
        let bytes = file
            .metadata()
            .map_err(failed("read", &self.backup.join(name)))?
            .len();
        if bytes != expected_bytes {
            let why = format!("its file {name} has {bytes} bytes, not {expected_bytes}");
            return Err(not_valid(&self.backup, &why));
        }
        Ok(file)
    }

    /// Does all that a start would, and returns where a foreign issuer is kept.
    fn prepare(&self, draft: &Path) -> Result<Option<PathBuf>, Error> {
        ferrymq_store::restore_snapshot(draft, Timestamp::now())?;
        // It is never run, so no cluster learns this key.
        if *Activation::load(draft, false, KeyId::default())?.identity() != self.manifest.identity {
            return Err(not_valid(
                &self.backup,
                "its store is not the one that its manifest names",
            ));
        }
        let (own, authorities) = (draft.join(TLS_DIRECTORY), draft.join(AUTHORITY_DIRECTORY));
        ferrymq_trust::restore(&self.home.root, &own, &authorities)
    }
}
