//! The keys and certificates that a backup carries. The CA's key is never among them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ferrymq_proto::{DataRoot, Error};

use crate::{
    CERTIFICATE_FILE, KEY_FILE, TRUSTED_DIRECTORY,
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
    crate::load(root, directory)?;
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
        let trusted = directory.join(TRUSTED_DIRECTORY);
        files::create_directory(&trusted)?;
        kept = Some(Path::new(TRUSTED_DIRECTORY).join(keep(&trusted, &issuer)?));
        for path in files::pem_files(&authorities.join(TRUSTED_DIRECTORY))? {
            keep(&trusted, &files::read(&path)?)?;
        }
        files::sync_directory(&trusted)?;
        files::sync_directory(directory)?;
    }
    files::remove_directory(authorities)?;
    crate::load(root, directory)?;
    Ok(kept)
}

fn copy_with_trusted(from: &Path, names: &[&str], to: &Path) -> Result<(), Error> {
    files::create_directory(to)?;
    for name in names {
        files::write(&to.join(name), &files::read(&from.join(name))?)?;
    }
    let trusted = to.join(TRUSTED_DIRECTORY);
    for path in files::pem_files(&from.join(TRUSTED_DIRECTORY))? {
        files::create_directory(&trusted)?;
        keep(&trusted, &files::read(&path)?)?;
    }
    Ok(())
}

/// Writes a certificate under a name that no other has, and returns that name.
fn keep(directory: &Path, certificate: &str) -> Result<String, Error> {
    let mut number = 1;
    loop {
        let name = format!("ca-{number}.pem");
        let path = directory.join(&name);
        if fs::read(&path)
            .ok()
            .is_none_or(|held| held == certificate.as_bytes())
        {
            return files::write(&path, certificate).map(|()| name);
        }
        number += 1;
    }
}
