//! Where queue managers live on disk, as far as both they and their local clients must know it.

use std::{
    env,
    fs::File,
    io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
};

use crate::{Error, QueueManagerName, Reason};

const SOCKET_FILE: &str = "ferry.sock";

/// The shortest `sun_path` among the systems that we run on, less its terminator.
const MAX_SOCKET_PATH_BYTES: usize = 103;

/// The directory that holds a machine's queue managers and the CA that they share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataRoot(PathBuf);

/// A path by which a queue manager's local socket can be bound or reached.
#[derive(Debug)]
pub struct SocketPath {
    path: PathBuf,
    /// Kept open while `path` goes through it.
    _directory: Option<File>,
}

impl DataRoot {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// `FERRY_HOME`, or else `ferrymq` in the user's data directory.
    pub fn from_env() -> Result<Self, Error> {
        let chosen = env::var_os("FERRY_HOME")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        chosen
            .or_else(|| Some(dirs::data_dir()?.join("ferrymq")))
            .map(Self)
            .ok_or_else(|| {
                Error::new(Reason::ENVIRONMENT_ERROR, "this user has no data directory")
                    .with_remedy(
                        "Set FERRY_HOME to the directory that should hold the queue managers.",
                    )
            })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    #[doc(hidden)]
    pub fn authority_dir(&self) -> PathBuf {
        self.0.join("ca")
    }

    #[doc(hidden)]
    pub fn queue_managers_dir(&self) -> PathBuf {
        self.0.join("qmgrs")
    }

    /// Names may hold `/` and start with `.`. These become `+` and `=`, which names cannot hold.
    #[doc(hidden)]
    pub fn queue_manager_dir(&self, name: &QueueManagerName) -> PathBuf {
        let mut escaped = name.as_str().replace('/', "+");
        if escaped.starts_with('.') {
            escaped.replace_range(..1, "=");
        }
        self.queue_managers_dir().join(escaped)
    }

    /// The queue manager that a directory of this name would hold.
    #[doc(hidden)]
    pub fn name_of_dir(dir_name: &str) -> Option<QueueManagerName> {
        if dir_name.starts_with('.') {
            return None;
        }
        dir_name.replace('+', "/").replace('=', ".").parse().ok()
    }

    /// A path too long for a socket address is reached through an open directory instead.
    #[doc(hidden)]
    pub fn socket_path(&self, name: &QueueManagerName) -> io::Result<SocketPath> {
        let directory = self.queue_manager_dir(name);
        let path = directory.join(SOCKET_FILE);
        if path.as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
            return Ok(SocketPath {
                path,
                _directory: None,
            });
        }
        let directory = File::open(directory)?;
        let path = format!("/proc/self/fd/{}/{SOCKET_FILE}", directory.as_raw_fd()).into();
        Ok(SocketPath {
            path,
            _directory: Some(directory),
        })
    }
}

impl AsRef<Path> for SocketPath {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_the_data_root() {
        let root = DataRoot::new("/data");
        for text in ["QM1", "..", ".", "../../etc", "/", "a/b.c"] {
            let name: QueueManagerName = text.parse().unwrap();
            let directory = root.queue_manager_dir(&name);
            assert_eq!(directory.parent(), Some(Path::new("/data/qmgrs")), "{text}");
            let dir_name = directory.file_name().unwrap().to_str().unwrap();
            assert_eq!(DataRoot::name_of_dir(dir_name), Some(name));
        }
    }
}
