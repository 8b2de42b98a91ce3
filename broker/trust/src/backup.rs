//! The keys and certificates that a backup carries. The CA's key is never among them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ferrymq_proto::{DataRoot, Error};

use crate::{
    CERTIFICATE_FILE, CLIENTS_DIRECTORY, Fetched, KEY_FILE, REVOKED_DIRECTORY, TRUSTED_DIRECTORY,
    authority::{self, Authority},
    files,
};

/// Copies the queue manager's files from `directory` to `own`, and its data root's CA certificates
/// to `authorities`.
pub fn back_up(
    root: &DataRoot,
    directory: &Path,
    own: &Path,
    authorities: &Path,
) -> Result<(), Error> {
    crate::load(root, directory, &Fetched::default())?;
    copy_with_trusted(directory, &[CERTIFICATE_FILE, KEY_FILE], own)?;
    copy_with_trusted(
        &root.authority_dir(),
        &[authority::CERTIFICATE_FILE],
        authorities,
    )
}

/// Fits what [`back_up`] wrote to a data root, and removes `authorities`. If that root has another
/// CA, the queue manager keeps the old ones for its channels, and the result is where in
/// `directory` its own issuer's certificate now is.
pub fn restore(
    root: &DataRoot,
    directory: &Path,
    authorities: &Path,
) -> Result<Option<PathBuf>, Error> {
    Authority::open_or_create(root)?;
    let issuer = files::read(&authorities.join(authority::CERTIFICATE_FILE))?;
    let local = files::read(&root.authority_dir().join(authority::CERTIFICATE_FILE))?;
    let mut kept = None;
    // In the same data root, a CA that has been removed since must not come back.
    if !issuer.split_whitespace().eq(local.split_whitespace()) {
        let name = keep(&directory.join(TRUSTED_DIRECTORY), "ca", issuer.as_bytes())?;
        kept = Some(Path::new(TRUSTED_DIRECTORY).join(name));
        copy_further(authorities, directory)?;
        files::sync_directory(directory)?;
    }
    files::remove_directory(authorities)?;
    crate::load(root, directory, &Fetched::default())?;
    Ok(kept)
}

fn copy_with_trusted(from: &Path, names: &[&str], to: &Path) -> Result<(), Error> {
    files::create_directory(to)?;
    for name in names {
        files::write(&to.join(name), &files::read(&from.join(name))?)?;
    }
    copy_further(from, to)
}

/// The operator's CAs and revocation lists.
fn copy_further(from: &Path, to: &Path) -> Result<(), Error> {
    for name in [TRUSTED_DIRECTORY, CLIENTS_DIRECTORY] {
        for path in files::pem_files(&from.join(name))? {
            keep(&to.join(name), "ca", files::read(&path)?.as_bytes())?;
        }
    }
    for path in files::all_files(&from.join(REVOKED_DIRECTORY))? {
        for list in files::read_lists(&path)? {
            keep(&to.join(REVOKED_DIRECTORY), "list", &list)?;
        }
    }
    Ok(())
}

/// Writes a certificate or a list under a name that no other has, and returns that name.
fn keep(directory: &Path, kind: &str, content: &[u8]) -> Result<String, Error> {
    files::create_directory(directory)?;
    let ending = if kind == "ca" { "pem" } else { "der" };
    let mut number = 1;
    loop {
        let name = format!("{kind}-{number}.{ending}");
        let path = directory.join(&name);
        if fs::read(&path).ok().is_none_or(|held| held == content) {
            files::write(&path, content)?;
            return files::sync_directory(directory).map(|()| name);
        }
        number += 1;
    }
}
