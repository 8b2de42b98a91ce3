//! What can go wrong inside the store, and the error that each case becomes.

use std::{io, path::Path};

use ferrymq_proto::{Error, Reason};
use rocksdb::ErrorKind;

#[derive(Debug)]
pub enum Failure {
    Database(rocksdb::Error),
    File(io::Error),
    /// What is missing or cannot be read.
    Damaged(String),
    /// What a later version wrote.
    Newer(String),
    /// How the caller broke the commit stream's contract.
    Misuse(String),
}

impl Failure {
    /// RocksDB does not say in which.
    pub fn is_in_a_blob(&self) -> bool {
        self.is_about_a_blob()
            && matches!(self, Self::Database(error) if error.kind() == ErrorKind::Corruption)
    }

    /// That, or a blob file is missing.
    pub fn is_about_a_blob(&self) -> bool {
        matches!(self, Self::Database(error) if error.as_ref().to_ascii_lowercase().contains("blob"))
    }

    pub fn at(self, path: &Path) -> Error {
        let path = path.display();
        let (reason, detail) = match self {
            Self::Database(error) => (database_reason(&error), error.into_string()),
            Self::File(error) => (file_reason(&error), error.to_string()),
            Self::Damaged(detail) => (Reason::OBJECT_DAMAGED, detail),
            Self::Newer(detail) => {
                let cause = format!("{path} was written by a newer FerryMQ: {detail}");
                return Error::new(Reason::VERSION_NOT_SUPPORTED, cause)
                    .with_remedy("Run this queue manager with that version or a later one.");
            }
            Self::Misuse(detail) => (Reason::UNEXPECTED_ERROR, detail),
        };
        let cause = match reason {
            Reason::OBJECT_DAMAGED => format!("{path} is damaged: {detail}"),
            _ => format!("cannot use {path}: {detail}"),
        };
        Error::new(reason, cause)
    }
}

impl From<rocksdb::Error> for Failure {
    fn from(error: rocksdb::Error) -> Self {
        Self::Database(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::File(error)
    }
}

impl From<prost::DecodeError> for Failure {
    fn from(error: prost::DecodeError) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// A stored name or descriptor that is no longer valid.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Damaged(error.cause().to_owned())
    }
}

/// RocksDB's C interface gives the kind of an I/O error only as text.
fn database_reason(error: &rocksdb::Error) -> Reason {
    let says = |text| error.as_ref().contains(text);
    match error.kind() {
        ErrorKind::Corruption | ErrorKind::NotFound => Reason::OBJECT_DAMAGED,
        _ if says("No such file or directory") => Reason::OBJECT_DAMAGED,
        _ if says("No space left") || says("quota exceeded") => Reason::Q_SPACE_NOT_AVAILABLE,
        _ if says("While lock file") || says("lock hold by") => Reason::Q_MGR_RUNNING,
        _ => Reason::RESOURCE_PROBLEM,
    }
}

fn file_reason(error: &io::Error) -> Reason {
    match error.kind() {
        io::ErrorKind::NotFound => Reason::OBJECT_DAMAGED,
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Reason::Q_SPACE_NOT_AVAILABLE,
        _ => Reason::RESOURCE_PROBLEM,
    }
}
