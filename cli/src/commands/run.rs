use std::{path::PathBuf, process::ExitCode};

use ferrymq_broker::{QueueManager, RunOptions};
use ferrymq_proto::{DataRoot, Error};
use rustix::process::{Resource, Signal, getrlimit, setrlimit, setsid};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    create, ini,
    mqsc::{self, StartUpScript},
};
use crate::signals::EndSignals;

const EXAMPLES: &str = "\
SIGTERM, SIGHUP or Ctrl-C ends it cleanly.

Examples:
  ferry run QM1
  ferry run QM2 --port 1414 --mqsc queues.mqsc --mqsc channels.mqsc
  ferry run TRIAL --no-services --mqsc production.mqsc";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    settings: Settings,
    /// Leave the terminal's session, as `ferry start` asks
    #[arg(long, hide = true)]
    detach: bool,
}

// What `run` and `start` both take.
#[derive(clap::Args)]
pub struct Settings {
    #[command(flatten)]
    pub queue_manager: create::Settings,
    /// Take MaxChannels and MaxActiveChannels from this qm.ini
    #[arg(long, value_name = "FILE")]
    pub ini: Option<PathBuf>,
    /// Run this MQSC file before serving; may be repeated
    #[arg(long, value_name = "FILE")]
    pub mqsc: Vec<PathBuf>,
    /// Neither listen on nor dial the network, and start no program
    #[arg(long)]
    pub no_services: bool,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    // First, so that a signal during recovery ends it cleanly too.
    let mut signals = EndSignals::install()?;
    if args.detach
        && let Err(fault) = setsid()
    {
        tracing::warn!(%fault, "cannot leave the terminal's session");
    }
    raise_open_files_limit();
    // Once handled, a limit on file size fails the write, which the store survives.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw())));

    let settings = args.settings;
    let name = &settings.queue_manager.name;
    let root = DataRoot::from_env()?;
    let ini = settings.ini.as_deref().map(ini::load).transpose()?;
    let mut scripts = Vec::new();
    for file in &settings.mqsc {
        scripts.push(
            StartUpScript::load(
                file,
                mqsc::inserts(name, ini.iter().flat_map(|ini| ini.inserts.clone())),
            )
            .await?,
        );
    }
    settings.queue_manager.create_if_absent(&root)?;
    let options = RunOptions {
        no_services: settings.no_services,
        listen: settings.queue_manager.listen(),
    };
    let queue_manager = QueueManager::open(&root, name, options).await?;
    let applying = async {
        if let Some(ini) = &ini {
            ini::apply(ini, queue_manager.admin_channel().await?).await?;
        }
        for script in &scripts {
            script
                .apply(queue_manager.admin_channel().await?, name)
                .await?;
        }
        Ok(())
    };
    if let Err(error) = applying.await {
        queue_manager.close().await;
        return Err(error);
    }
    let stop = async move {
        signals.next().await;
    };
    let inside = queue_manager.inside();
    let commands =
        ferrymq_command_server::serve(move |authority| inside.clone().channel(authority));
    let commands = (!settings.no_services).then(|| tokio::spawn(commands));
    let served = queue_manager.serve(stop).await;
    commands.inspect(|task| task.abort());
    served?;
    Ok(ExitCode::SUCCESS)
}

/// The usual soft limit, 1,024, is soon used up by store files and connections.
fn raise_open_files_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(fault) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!(%fault, "cannot raise the limit on open files");
    }
}
