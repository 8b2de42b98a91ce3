use std::{fs, path::Path, process::ExitCode, time::Duration};

use ferrymq_proto::{DataRoot, Error, Reason, v1};
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    output,
    target::{self, Target},
};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How long a queue manager that is starting has to open its socket, before it is signalled.
const SOCKET_TIME: Duration = Duration::from_secs(1);

/// How long it has to end, once told. That includes the time that it gives its connections.
const END_TIME: Duration = Duration::from_secs(20);

/// How long a process may linger after it has let go of its queue manager.
const EXIT_TIME: Duration = Duration::from_secs(10);

const EXAMPLES: &str = "\
Examples:
  ferry stop QM1
  ferry stop QM1 --immediate";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// End connections at once, backing out their work, rather than giving them time to finish
    #[arg(long)]
    immediate: bool,
}

pub async fn run(Args { target, immediate }: Args) -> Result<ExitCode, Error> {
    if target.is_remote() {
        ask_to_stop(&target, immediate).await?;
        while target.channel().await.is_ok() {
            sleep(POLL_INTERVAL).await;
        }
    } else {
        stop_local(&target, immediate).await?;
    }
    output::print(format_args!("Stopped queue manager {}.", target.name))?;
    Ok(ExitCode::SUCCESS)
}

async fn stop_local(target: &Target, immediate: bool) -> Result<(), Error> {
    let root = DataRoot::from_env()?;
    let holder = || ferrymq_broker::running_process(&root, &target.name);
    let Some(pid) = holder() else {
        return ask_to_stop(target, immediate)
            .await
            .map_err(|error| match error.reason() {
                Reason::Q_MGR_NOT_AVAILABLE => error.with_remedy("Nothing needs doing."),
                Reason::Q_MGR_NAME_ERROR => error.with_remedy("Check the name with `ferry list`."),
                _ => error,
            });
    };
    let name = &target.name;
    let started = Instant::now();
    while holder() == Some(pid) {
        match ask_to_stop(target, immediate).await {
            Ok(()) => break,
            Err(error) if !is_not_serving(&error) => return Err(error),
            Err(_) if started.elapsed() < SOCKET_TIME => sleep(POLL_INTERVAL).await,
            Err(error) => {
                if terminate(pid, &root.queue_manager_dir(name)) {
                    let cause = error.cause();
                    output::note(format_args!(
                        "ferry: {cause}; sent SIGTERM to process {pid}"
                    ));
                }
                break;
            }
        }
    }
    let released = async {
        while holder() == Some(pid) {
            sleep(POLL_INTERVAL).await;
        }
    };
    timeout(END_TIME, released).await.map_err(|_| {
        let cause = format!("process {pid} still holds queue manager {name} after {END_TIME:?}");
        Error::new(Reason::Q_MGR_RUNNING, cause)
            .with_object(name)
            .with_remedy(format!(
                "Check its log, and that it is not suspended. `kill -KILL {pid}` ends it, and \
                 loses no persistent message."
            ))
    })?;
    let gone = async {
        while is_alive(pid) {
            sleep(POLL_INTERVAL).await;
        }
    };
    // A pid from another container's namespace may name some other process here, hence the limit.
    drop(timeout(EXIT_TIME, gone).await);
    Ok(())
}

async fn ask_to_stop(target: &Target, immediate: bool) -> Result<(), Error> {
    let mut admin = target::admin(target.channel().await?);
    let request = v1::StopQueueManagerRequest { immediate };
    let asking = async { target::answer(admin.stop_queue_manager(request).await).map(drop) };
    target.in_time(asking).await
}

/// Signals only a process that the kernel shows to hold the lock in this directory: the pid in the
/// lock file may be from another container's namespace. Returns whether it did.
fn terminate(pid: u32, directory: &Path) -> bool {
    let (Ok(directory), Ok(descriptors)) = (
        directory.canonicalize(),
        fs::read_dir(format!("/proc/{pid}/fd")),
    ) else {
        return false;
    };
    let holds_lock = descriptors.flatten().any(|descriptor| {
        let info = format!("/proc/{pid}/fdinfo/{}", descriptor.file_name().display());
        let is_lock = |line: &str| line.starts_with("lock:") && line.contains("WRITE");
        fs::read_link(descriptor.path()).is_ok_and(|file| file.parent() == Some(&directory))
            && fs::read_to_string(info).is_ok_and(|info| info.lines().any(is_lock))
    });
    let process = i32::try_from(pid).ok().and_then(Pid::from_raw);
    holds_lock && process.is_some_and(|process| kill_process(process, Signal::TERM).is_ok())
}

fn is_not_serving(error: &Error) -> bool {
    matches!(
        error.reason(),
        Reason::Q_MGR_NOT_AVAILABLE
            | Reason::Q_MGR_QUIESCING
            | Reason::Q_MGR_STOPPING
            | Reason::CONNECTION_BROKEN
    )
}

fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| shows_life(&stat))
}

/// A zombie has gone, although its parent has yet to hear of it. But the state is only the first
/// thread's, and the process keeps its files and its executable until the last thread ends.
fn shows_life(stat: &str) -> bool {
    const THREADS_FIELD: usize = 17;
    stat.rsplit_once(") ").is_some_and(|(_, fields)| {
        let threads = fields.split(' ').nth(THREADS_FIELD);
        !fields.starts_with(['Z', 'X']) || !matches!(threads, Some("0" | "1"))
    })
}

#[cfg(test)]
mod tests {
    use std::{os::unix::process::ExitStatusExt, process::Command};

    use super::*;

    #[test]
    fn a_zombie_lives_until_its_last_thread_ends() {
        let stat = |state, threads| {
            format!("7 (a) b) {state} 1 7 7 0 -1 4194560 90 0 0 0 3 2 0 0 20 0 {threads} 0 55")
        };
        assert!(shows_life(&stat('S', 1)));
        assert!(shows_life(&stat('Z', 2)));
        assert!(!shows_life(&stat('Z', 1)));
    }

    #[test]
    fn only_a_process_that_holds_the_lock_is_signalled() {
        let directory = tempfile::tempdir().unwrap();
        for (locks, ended_by) in [(false, Signal::KILL), (true, Signal::TERM)] {
            let file = fs::File::create(directory.path().join("lock")).unwrap();
            if locks {
                file.lock().unwrap();
            }
            let mut child = Command::new("sleep").arg("60").stdin(file).spawn().unwrap();
            let signalled = terminate(child.id(), directory.path());
            if !signalled {
                child.kill().unwrap();
            }
            assert_eq!(child.wait().unwrap().signal(), Some(ended_by.as_raw()));
            assert_eq!(signalled, locks);
        }
    }
}
