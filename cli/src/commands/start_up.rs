//! The scripts that `run` and `start` apply before a queue manager serves.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use ferrymq_mqsc::{FailureKind, Inserts, Script, Session, Statement};
use ferrymq_proto::{Channel, Error, QueueManagerName};

use super::mqsc::unreadable;

/// A start-up script is held in memory, so that what runs is what was checked.
const MAX_START_UP_SCRIPT_BYTES: u64 = 64 << 20;

/// A folder stands for its scripts, by name. Hidden ones are editors' and archivers' leavings.
pub fn script_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let listed = path
            .read_dir()
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> =
            listed.map_err(|fault| unreadable(&path.display().to_string(), &fault))?;
        names.retain(|name: &std::ffi::OsString| {
            let name = name.to_string_lossy().to_ascii_lowercase();
            name.ends_with(".mqsc") && !name.starts_with('.')
        });
        names.sort();
        files.extend(names.iter().map(|name| path.join(name)));
    }
    Ok(files)
}

/// A script of `ferry run --mqsc`, whose syntax is right.
pub struct StartUpScript {
    source: String,
    text: Vec<u8>,
    inserts: Inserts,
}

impl StartUpScript {
    pub async fn load(path: &Path, inserts: Inserts) -> Result<Self, Error> {
        let source = path.display().to_string();
        let text = read_whole(path).map_err(|fault| unreadable(&source, &fault))?;
        let script = Self {
            source,
            text,
            inserts,
        };
        let mut check = Session::verifying(&script.source).with_inserts(script.inserts.clone());
        for statement in script.statements() {
            let outcome = check.run(&statement).await;
            match outcome.failure {
                Some(failure) => return Err(failure.to_error()),
                None if outcome.ends => break,
                None => {}
            }
        }
        Ok(script)
    }

    /// It runs at every start, so finding its objects defined and started is no failure.
    pub async fn apply(
        &self,
        channel: Channel,
        queue_manager: &QueueManagerName,
    ) -> Result<(), Error> {
        let source = &self.source;
        let mut session = Session::new(channel, source).with_inserts(self.inserts.clone());
        let mut commands = 0;
        for statement in self.statements() {
            let outcome = session.run(&statement).await;
            for warning in &outcome.warnings {
                tracing::warn!(qmgr = %queue_manager, "{warning}");
            }
            for notice in &outcome.notices {
                tracing::info!(qmgr = %queue_manager, "{notice}");
            }
            match outcome.failure {
                Some(failure) if failure.kind == FailureKind::Repeated => {
                    let (place, cause) = (failure.place, failure.error.cause());
                    tracing::warn!(qmgr = %queue_manager, "{place}: {cause}; it is left as it is");
                }
                Some(failure) => return Err(failure.to_error()),
                None if outcome.ends => break,
                None => {
                    tracing::debug!(qmgr = %queue_manager, answer = ?outcome.text, "ran an MQSC command")
                }
            }
            commands += 1;
        }
        tracing::info!(qmgr = %queue_manager, file = ?source, commands, "applied an MQSC script");
        Ok(())
    }

    fn statements(&self) -> impl Iterator<Item = Statement> {
        let lines = Script::new(self.text.as_slice()).map_while(Result::ok);
        lines.filter_map(|line| line.statement)
    }
}

pub fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let mut script = Vec::new();
    let mut file = File::open(path)?.take(MAX_START_UP_SCRIPT_BYTES + 1);
    file.read_to_end(&mut script)?;
    if file.limit() == 0 {
        let limit = MAX_START_UP_SCRIPT_BYTES >> 20;
        return Err(io::Error::other(format!("it is larger than {limit} MiB")));
    }
    Ok(script)
}

#[cfg(test)]
mod tests {
    use ferrymq_broker::{QueueManager, RunOptions};
    use ferrymq_proto::DataRoot;

    use super::*;

    #[tokio::test]
    async fn a_start_up_script_is_checked_first_and_may_be_repeated() {
        let home = tempfile::tempdir().unwrap();
        let (root, name) = (DataRoot::new(home.path()), "QM".parse().unwrap());
        ferrymq_broker::create(&root, &name, None).unwrap();
        let opened = QueueManager::open(&root, &name, RunOptions::default()).await;
        let queue_manager = opened.unwrap();
        let channel = queue_manager.admin_channel().await.unwrap();
        let path = home.path().join("s.mqsc");
        let apply = async |script: &str| {
            std::fs::write(&path, script).unwrap();
            let script = StartUpScript::load(&path, Inserts::new()).await?;
            script.apply(channel.clone(), &name).await
        };

        let error = apply("DEF QL(A)\nDEF QL(B) MAXDEPHT(1)").await.unwrap_err();
        assert!(error.cause().contains("s.mqsc:2:11: unknown"), "{error}");
        let error = apply("\nALTER QL(A)").await.unwrap_err();
        assert!(
            error.cause().contains("s.mqsc:2:10: queue A is not"),
            "{error}"
        );

        apply("DEF QL(A) MAXDEPTH(11)").await.unwrap();
        apply("DEF QL(A) MAXDEPTH(22)\nEND\nnot MQSC")
            .await
            .unwrap();
        let dumped = ferrymq_mqsc::dump(channel.clone()).await.unwrap();
        assert!(dumped.contains("MAXDEPTH(11)"), "{dumped}");
        queue_manager.serve(async {}).await.unwrap();
    }
}
