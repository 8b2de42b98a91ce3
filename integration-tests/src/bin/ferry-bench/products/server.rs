//! A peer's process, from where `scripts/setup peers` puts it.

use std::{
    env,
    fs::File,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use ferrymq_integration_tests::Process;

use crate::Result;

pub struct Server {
    process: Option<Process>,
    command: Command,
    log: PathBuf,
}

/// `file` is relative to the cache.
pub fn installed(file: &str) -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let path = cache.unwrap_or_default().join("ferrymq").join(file);
    match path.exists() {
        true => Ok(path),
        false => Err(format!("{} is missing; run scripts/setup peers", path.display()).into()),
    }
}

impl Server {
    pub fn start(command: Command, log: &Path) -> Result<Self> {
        let mut server = Self {
            process: None,
            command,
            log: log.to_owned(),
        };
        server.spawn()?;
        Ok(server)
    }

    pub fn spawn(&mut self) -> Result<()> {
        let log = File::options().append(true).create(true).open(&self.log)?;
        self.command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        self.process = Some(Process::spawn(&mut self.command));
        Ok(())
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn process_ids(&self) -> Vec<u32> {
        Vec::from_iter(self.process.as_ref().map(Process::id))
    }
}
