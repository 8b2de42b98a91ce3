//! The link that signs the owner in. It is in a file that only the owner can read, and works once.

use std::{
    fs,
    io::{self, Write},
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use ferrymq_proto::{Error, Reason};
use tempfile::NamedTempFile;

use crate::sessions::Secret;

const FILE: &str = "console";

pub struct OwnersLink {
    directory: PathBuf,
    url: String,
    /// `None` if a new one could not be written. The next use of any link tries again.
    key: Mutex<Option<Secret>>,
}

/// `directory` is a queue manager's. Once it is killed, the link stays there but no longer works.
pub fn read_link(directory: &Path, process_id: u32) -> Option<String> {
    let text = fs::read_to_string(directory.join(FILE)).ok()?;
    Some(
        text.strip_prefix(&format!("{process_id} "))?
            .trim()
            .to_owned(),
    )
}

impl OwnersLink {
    pub fn publish(directory: &Path, address: SocketAddr, is_plain: bool) -> Self {
        let url = match address.ip().is_unspecified() {
            true => format!("https://localhost:{}/", address.port()),
            false => format!("{}://{address}/", if is_plain { "http" } else { "https" }),
        };
        let link = Self {
            directory: directory.to_owned(),
            url,
            key: Mutex::default(),
        };
        // A full disk must not keep the queue manager from starting.
        Self {
            key: Mutex::new(link.renew()),
            ..link
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn redeem(&self, offered: &str) -> Result<(), Error> {
        let mut key = self.key.lock().unwrap_or_else(PoisonError::into_inner);
        if *key != Some(Secret::of(offered)) {
            *key = key.take().or_else(|| self.renew());
            let error = Error::new(
                Reason::NOT_AUTHORIZED,
                "the link has been used, or is from an earlier start",
            );
            return Err(error.with_remedy("Get a new one with `ferry console`."));
        }
        *key = self.renew();
        Ok(())
    }

    fn renew(&self) -> Option<Secret> {
        let (text, secret) = Secret::random();
        let write = || {
            let mut file = NamedTempFile::new_in(&self.directory)?;
            writeln!(file, "{} {}#key={text}", std::process::id(), self.url)?;
            io::Result::Ok(file.persist(self.directory.join(FILE))?)
        };
        let written =
            write().inspect_err(|error| tracing::warn!(%error, "cannot write the console's link"));
        written.ok().map(|_| secret)
    }
}
