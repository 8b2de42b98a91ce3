//! Files that only their owner can read, with errors that name them.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use ferrymq_proto::{Error, Reason};
use rustls::pki_types::{CertificateRevocationListDer, pem::PemObject};

pub fn create_directory(path: &Path) -> Result<(), Error> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(failed("create", path))
}

pub fn remove_directory(path: &Path) -> Result<(), Error> {
    unless_absent(fs::remove_dir_all(path)).map_err(failed("remove", path))
}

pub fn sync_directory(path: &Path) -> Result<(), Error> {
    File::open(path)
        .and_then(|directory| directory.sync_all())
        .map_err(failed("sync", path))
}

/// Waits for the lock, which lasts until the file is dropped or the process dies.
pub fn lock_directory(path: &Path) -> Result<File, Error> {
    let directory = File::open(path).map_err(failed("open", path))?;
    directory.lock().map_err(failed("lock", path))?;
    Ok(directory)
}

pub fn is_absent_or_empty(path: &Path) -> Result<bool, Error> {
    match fs::read_dir(path) {
        Ok(mut entries) => Ok(entries.next().is_none()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
        Err(error) => Err(failed("read", path)(error)),
    }
}

pub fn rename(from: &Path, to: &Path) -> Result<(), Error> {
    fs::rename(from, to).map_err(failed("create", to))
}

/// Writes a new file, so that it cannot inherit wider permissions from an old one.
pub fn write(path: &Path, text: &(impl AsRef<[u8]> + ?Sized)) -> Result<(), Error> {
    let write = || {
        unless_absent(fs::remove_file(path))?;
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)?;
        file.write_all(text.as_ref())?;
        file.sync_all()
    };
    write().map_err(failed("write", path))
}

pub fn read(path: &Path) -> Result<String, Error> {
    let bytes = fs::read(path).map_err(|error| {
        let cause = format!("cannot read {}: {error}", path.display());
        Error::new(Reason::SSL_INITIALIZATION_ERROR, cause)
            .with_remedy("Check the file's permissions, or restore it from a backup.")
    })?;
    // A byte order mark overrules UTF-8, and is dropped.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// For a key, which nobody but its owner may be able to read or replace.
pub fn read_private(path: &Path) -> Result<String, Error> {
    if fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
        let cause = format!("the key {} is open to other users", path.display());
        return Err(Error::new(Reason::SSL_INITIALIZATION_ERROR, cause)
            .with_remedy("Run `chmod 600` on it."));
    }
    read(path)
}

/// The revocation lists in a file of PEM or DER, each in DER.
pub fn read_lists(path: &Path) -> Result<Vec<Vec<u8>>, Error> {
    let text = read(path)?;
    let lists = CertificateRevocationListDer::pem_slice_iter(text.as_bytes());
    match lists
        .map(|list| list.map(|der| der.to_vec()))
        .collect::<Result<Vec<_>, _>>()
    {
        Ok(lists) if !lists.is_empty() => Ok(lists),
        // What is not DER either is refused when it is parsed.
        _ => Ok(vec![fs::read(path).map_err(failed("read", path))?]),
    }
}

/// What `*.pem` matches in a directory that may be absent, in order.
pub fn pem_files(directory: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut paths = all_files(directory)?;
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "pem"));
    Ok(paths)
}

/// What `*` matches.
pub fn all_files(directory: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(failed("read", directory))?,
    };
    let mut paths = Vec::new();
    for entry in entries {
        let name = entry.map_err(failed("read", directory))?.file_name();
        let bytes = name.as_encoded_bytes();
        if !bytes.starts_with(b".") {
            paths.push(directory.join(name));
        }
    }
    paths.sort();
    Ok(paths)
}

fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

fn failed(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| {
        Error::new(
            Reason::RESOURCE_PROBLEM,
            format!("cannot {action} {}: {error}", path.display()),
        )
    }
}
