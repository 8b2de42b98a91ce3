//! The file that says what a backup holds. It is written last, so only a whole backup has one.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{ErrorKind, Read, Write},
    path::Path,
};

use ferrymq_proto::{
    Error, Reason,
    link::{Incarnation, Partner},
};
use serde_json::{Value, json};

use super::{
    PARTS,
    copying::{Fingerprint, write_failed},
};
use crate::directory::{failed, sync_directory};

pub const FILE: &str = "manifest.json";

/// Raised when an older version would restore wrongly what this one writes.
const FORMAT_VERSION: u64 = 1;

/// Enough to list a store of several terabytes.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Manifest {
    pub identity: Partner,
    /// It holds all that was acknowledged before this.
    pub time: jiff::Timestamp,
    /// By their paths within the backup.
    pub(super) files: BTreeMap<String, Fingerprint>,
}

impl Manifest {
    pub fn bytes(&self) -> u64 {
        let sizes = self.files.values().map(|file| file.bytes);
        sizes.fold(0, u64::saturating_add)
    }

    /// It appears whole or not at all.
    pub(super) fn write(&self, backup: &Path) -> Result<(), Error> {
        let describe = |(path, file): (&String, &Fingerprint)| json!({ "path": path, "bytes": file.bytes, "sha256": hex::encode(file.sha256) });
        let manifest = json!({
            "format": FORMAT_VERSION,
            "queue_manager": self.identity.name.as_str(),
            "incarnation": self.identity.incarnation.to_string(),
            "time": self.time.to_string(),
            "files": self.files.iter().map(describe).collect::<Value>(),
        });
        let path = backup.join(FILE);
        let write = || -> std::io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(backup)?;
            file.write_all(format!("{manifest:#}\n").as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(write_failed(&path))?;
        sync_directory(backup)
    }

    pub(super) fn read(backup: &Path) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        open(backup, FILE)?
            .take(MAX_BYTES)
            .read_to_end(&mut bytes)
            .map_err(failed("read", &backup.join(FILE)))?;
        let manifest: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|error| not_valid(backup, &format!("its {FILE} is damaged ({error})")))?;
        match manifest["format"].as_u64() {
            Some(format) if format > FORMAT_VERSION => {
                let cause = format!(
                    "the backup in {} has format {format}, and this version reads up to {FORMAT_VERSION}",
                    backup.display()
                );
                Err(
                    Error::new(Reason::VERSION_NOT_SUPPORTED, cause).with_remedy(
                        "Restore it with the version of FerryMQ that made it, or a later one.",
                    ),
                )
            }
            format => format.and_then(|_| Self::parse(&manifest)).ok_or_else(|| {
                not_valid(
                    backup,
                    &format!("its {FILE} is damaged, or is not FerryMQ's"),
                )
            }),
        }
    }

    fn parse(manifest: &Value) -> Option<Self> {
        let file = |file: &Value| {
            let path = file["path"]
                .as_str()
                .filter(|path| is_within_a_part(path))?;
            let fingerprint = Fingerprint {
                bytes: file["bytes"].as_u64()?,
                sha256: hex::decode(file["sha256"].as_str()?)
                    .ok()?
                    .try_into()
                    .ok()?,
            };
            Some((path.to_owned(), fingerprint))
        };
        let incarnation = u128::from_str_radix(manifest["incarnation"].as_str()?, 16).ok()?;
        Some(Self {
            identity: Partner {
                name: manifest["queue_manager"].as_str()?.parse().ok()?,
                incarnation: Incarnation(incarnation),
            },
            time: manifest["time"].as_str()?.parse().ok()?,
            files: manifest["files"]
                .as_array()?
                .iter()
                .map(file)
                .collect::<Option<_>>()?,
        })
    }
}

/// Opens one of a backup's files. Anything but a plain file could block, or never end.
pub fn open(backup: &Path, file: &str) -> Result<File, Error> {
    let path = backup.join(file);
    match fs::metadata(&path) {
        Ok(found) if found.is_file() => File::open(&path).map_err(failed("open", &path)),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            Err(failed("open", &path)(error))
        }
        _ if !backup.is_dir() => Err(not_valid(backup, "there is no such directory")),
        _ => Err(not_valid(backup, &format!("its file {file} is missing"))),
    }
}

pub fn not_valid(backup: &Path, why: &str) -> Error {
    let cause = format!("{} is not a whole backup: {why}", backup.display());
    Error::new(Reason::BACKUP_NOT_VALID, cause)
}

/// A manifest must not be able to make a restore write anywhere else.
fn is_within_a_part(path: &str) -> bool {
    let is_plain = |name: &str| {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        !name.is_empty() && !name.starts_with('.') && name.bytes().all(allowed)
    };
    path.split_once('/')
        .is_some_and(|(part, rest)| PARTS.contains(&part) && rest.split('/').all(is_plain))
}
