use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use ferrymq_integration_tests::{QueueManager, Root, lines, wait_until};
use ferrymq_proto::Reason;
use tempfile::TempDir;

/// A directory for a backup, which is absent until one is taken.
pub struct Backup {
    pub path: PathBuf,
    _parent: TempDir,
}

impl Backup {
    pub fn absent() -> Self {
        let _parent = TempDir::new().unwrap();
        Self {
            path: _parent.path().join("my backup"),
            _parent,
        }
    }

    pub fn of(queue_manager: &QueueManager) -> Self {
        let backup = Self::absent();
        queue_manager
            .ferry("backup", &[backup.name()], "")
            .succeeds();
        backup
    }

    pub fn name(&self) -> &str {
        self.path.to_str().unwrap()
    }

    /// Kills it, restores it and starts it.
    pub fn roll_back(&self, queue_manager: &mut QueueManager) {
        queue_manager.kill();
        queue_manager
            .ferry("restore", &[self.name()], "")
            .succeeds();
        queue_manager.start();
    }

    /// Restores it into an empty data root, and starts it on a port of its own.
    pub fn start_elsewhere(&self, name: &str) -> QueueManager {
        let mut copy = Root::temporary().create(name);
        for made in ["ca", "qmgrs"] {
            fs::remove_dir_all(copy.root().path().join(made)).unwrap();
        }
        copy.ferry("restore", &[self.name()], "").succeeds();
        let port = copy.port().number().to_string();
        copy.start_with(&["--port", &port, "--bind", "127.0.0.1"]);
        copy
    }
}

/// A running queue manager A, whose queue Q holds `lines(0..10)`.
pub fn with_ten_orders() -> QueueManager {
    let a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q)");
    a.put("Q", &lines(0..10));
    a
}

/// Every file under a directory, with its content.
pub fn files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path));
        } else {
            found.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    found
}

#[track_caller]
pub fn assert_no_leftovers(root: &Root) {
    for entry in fs::read_dir(root.path().join("qmgrs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(!name.starts_with('.'), "{name} was left behind");
    }
}

/// Puts these lines on A, and waits until B has confirmed them.
pub fn send(a: &QueueManager, lines: &str) {
    a.put("ORDERS", lines);
    a.wait_until_empty("B");
    a.mqsc("ALTER QMGR DESCR('synced')");
}

/// Lets B take no more than `depth` orders, so that what A sends after those stays in doubt.
pub fn dam(b: &QueueManager, depth: u32) {
    b.mqsc(&format!(
        "ALTER QLOCAL(ORDERS) MAXDEPTH({depth})\nALTER CHANNEL(A.B) CHLTYPE(RCVR) USEDLQ(NO)"
    ));
}

pub fn wait_until_in_doubt(a: &QueueManager, count: u64) {
    wait_until(&format!("{count} are in doubt"), || {
        a.channel("A.B")["in_doubt"] == count
    });
    a.mqsc("ALTER QMGR DESCR('synced')");
}

/// Waits until the sender's status and both logs explain the hold in these words, and returns
/// the remedy.
#[track_caller]
pub fn wait_for_hold(a: &QueueManager, b: &QueueManager, reason: Reason, words: &[&str]) -> String {
    let problem = &a.wait_for_problem("A.B", reason)["problem"];
    let [cause, remedy] = ["cause", "remedy"].map(|field| problem[field].as_str().unwrap());
    for word in words {
        assert!(cause.contains(word), "no {word:?} in {cause:?}");
    }
    for end in [a, b] {
        wait_until(
            &format!("{} logs {cause:?} with its remedy", end.name()),
            || {
                let log = end.log();
                log.lines()
                    .any(|line| line.contains(cause) && line.contains(remedy))
            },
        );
    }
    remedy.to_owned()
}

/// Runs the three words of MQSC in `remedy` that start with `verb`.
#[track_caller]
pub fn follow(a: &QueueManager, remedy: &str, verb: &str) {
    let words = remedy.split(' ').skip_while(|word| *word != verb);
    let command: Vec<_> = words.take(3).collect();
    assert_eq!(command.len(), 3, "no {verb} in {remedy:?}");
    a.mqsc(&command.join(" "));
}
