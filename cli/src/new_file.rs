//! A file that appears whole and synced, or not at all. It replaces none, since that may be the only copy of what it holds.

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use ferrymq_proto::{Error, Reason};
use tempfile::NamedTempFile;

pub struct NewFile {
    path: PathBuf,
    directory: PathBuf,
    draft: BufWriter<NamedTempFile>,
}

impl NewFile {
    pub fn begin(path: &Path) -> Result<Self, Error> {
        let begin = || {
            if path.try_exists()? {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            let absolute = std::path::absolute(path)?;
            let directory = absolute.parent().unwrap_or(&absolute).to_owned();
            Ok(Self {
                path: path.to_owned(),
                draft: BufWriter::new(NamedTempFile::new_in(&directory)?),
                directory,
            })
        };
        begin().map_err(|fault| failure(path, &fault))
    }

    pub fn write_line(&mut self, line: impl Display) -> Result<(), Error> {
        writeln!(self.draft, "{line}").map_err(|fault| failure(&self.path, &fault))
    }

    pub fn finish(self) -> Result<(), Error> {
        let finish = || {
            let draft = self.draft.into_inner()?;
            draft.as_file().sync_all()?;
            draft.persist_noclobber(&self.path)?;
            File::open(&self.directory)?.sync_all()
        };
        finish().map_err(|fault| failure(&self.path, &fault))
    }
}

fn failure(path: &Path, fault: &io::Error) -> Error {
    let path = path.display();
    match fault.kind() {
        io::ErrorKind::AlreadyExists => {
            Error::new(Reason::PATH_NOT_USABLE, format!("{path} exists"))
                .with_remedy("Name a new file.")
        }
        io::ErrorKind::NotFound => Error::new(
            Reason::PATH_NOT_USABLE,
            format!("the directory of {path} does not exist"),
        ),
        _ => Error::new(
            Reason::RESOURCE_PROBLEM,
            format!("cannot write {path}: {fault}"),
        ),
    }
}
