use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use tempfile::TempDir;

use crate::{Outcome, QueueManager, binary, run};

/// A temporary data root. It lasts as long as any of its queue managers.
#[derive(Clone, Debug)]
pub struct Root(Arc<TempDir>);

impl Root {
    pub fn temporary() -> Self {
        Self::under(&env::temp_dir())
    }

    pub fn under(parent: &Path) -> Self {
        Self(Arc::new(TempDir::with_prefix_in("ferry-", parent).unwrap()))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// `ca.pem`, `admin.pem` or `admin.key`.
    pub fn authority_file(&self, name: &str) -> PathBuf {
        self.path().join("ca").join(name)
    }

    /// Its queue managers trust the other root's CA too, from their next start.
    pub fn trust(&self, other: &Self) {
        let directory = self.authority_file("trusted");
        fs::create_dir_all(&directory).unwrap();
        let file = directory.join(other.path().file_name().unwrap());
        fs::copy(other.authority_file("ca.pem"), file.with_extension("pem")).unwrap();
    }

    /// Creates a queue manager that will listen on a free loopback port.
    pub fn create(&self, name: &str) -> QueueManager {
        QueueManager::create(self.clone(), name)
    }

    pub fn start(&self, name: &str) -> QueueManager {
        let mut queue_manager = self.create(name);
        queue_manager.start();
        queue_manager
    }

    /// Running queue managers A and B, where ORDERS on A leads to ORDERS on B.
    pub fn two_sites(&self) -> (QueueManager, QueueManager) {
        let (a, b) = (self.start("A"), self.start("B"));
        b.define_receiving_end();
        a.define_sending_end(b.port().number());
        (a, b)
    }

    /// Running queue managers A, B and C, where C has ORDERS. A and C reach each other through B.
    pub fn three_sites(&self) -> [QueueManager; 3] {
        let [a, b, c] = ["A", "B", "C"].map(|name| self.start(name));
        for (end, far) in [(&a, "C"), (&c, "A")] {
            end.link_to(&b);
            b.link_to(end);
            end.mqsc(&format!("DEFINE QREMOTE({far}) RQMNAME({far}) XMITQ(B)"));
        }
        c.mqsc("DEFINE QLOCAL(ORDERS)");
        [a, b, c]
    }

    #[track_caller]
    pub fn ferry(&self, arguments: &[&str], input: &str) -> Outcome {
        run(self.command().args(arguments), input)
    }

    /// `ferry` in this data root, with none of the user's own settings but FERRY_LOG.
    pub fn command(&self) -> Command {
        self.command_through(&[])
    }

    /// The same, as the last argument of `launcher`.
    pub fn command_through(&self, launcher: &[String]) -> Command {
        let mut words = launcher.iter().map(Path::new).chain([binary::path()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        self.isolate(command)
    }

    /// Has any program use this data root, and none of the user's own settings.
    pub fn isolate(&self, mut command: Command) -> Command {
        for (name, _) in env::vars_os() {
            if ["FERRY_", "MQ"]
                .iter()
                .any(|start| name.to_string_lossy().starts_with(start))
                && name != "FERRY_LOG"
            {
                command.env_remove(name);
            }
        }
        command.env("FERRY_HOME", self.path());
        command
    }
}
