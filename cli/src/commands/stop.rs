use std::{fs, process::ExitCode, time::Duration};

use ferrymq_proto::{DataRoot, Error, Reason, v1};
use tokio::time::{sleep, timeout};

use crate::{
    output,
    target::{self, Target},
};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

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
    if target.url().is_some() {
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
                _ => error,
            });
    };
    let mut asked = false;
    while holder() == Some(pid) {
        if !asked {
            match ask_to_stop(target, immediate).await {
                Ok(()) => asked = true,
                // It is still recovering, or is ending already.
                Err(error) if is_not_serving(&error) => {}
                Err(error) => return Err(error),
            }
        }
        sleep(POLL_INTERVAL).await;
    }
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
    target::answer(admin.stop_queue_manager(request).await).map(drop)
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

/// A zombie has gone, although its parent has yet to hear of it.
fn is_alive(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let state = stat.rsplit_once(") ").map(|(_, fields)| fields);
    state.is_some_and(|fields| !fields.starts_with(['Z', 'X']))
}
