use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    process::ExitCode,
};

use ferrymq_broker::{QueueManager, RunOptions};
use ferrymq_proto::{DataRoot, Error};
use rustix::process::{Resource, Signal, getrlimit, setrlimit, setsid};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    create, ini, mqsc,
    start_up::{StartUpScript, script_files},
};
use crate::{otlp, signals::EndSignals};

const EXAMPLES: &str = "\
SIGTERM, SIGHUP or Ctrl-C ends it cleanly.

Examples:
  ferry run QM1 --http 127.0.0.1:9414
  ferry run QM2 --port 1414 --mqsc queues.mqsc --mqsc channels.mqsc
  ferry run TRIAL --no-services --mqsc production.mqsc";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    pub settings: Settings,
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
    /// Run this MQSC file, or a folder's *.mqsc by name, before serving; may be repeated
    #[arg(long, value_name = "FILE")]
    pub mqsc: Vec<PathBuf>,
    /// Neither listen on nor dial the network, and start no program
    #[arg(long)]
    pub no_services: bool,
    /// Serve the console, /metrics, /healthz and /readyz at IP:PORT; beyond loopback, only over TLS
    #[arg(long, value_name = "ADDR", value_parser = http_address, conflicts_with = "no_services")]
    pub http: Option<SocketAddr>,
    /// Send the spans of messages that have a traceparent to this OTLP/gRPC collector, as http://HOST:PORT
    #[arg(long, value_name = "URL", value_parser = otlp::endpoint, conflicts_with = "no_services")]
    pub otlp: Option<String>,
}

fn http_address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text
        .strip_prefix("localhost:")
        .unwrap_or(text)
        .parse::<u16>();
    let address = on_loopback
        .map(|port| (Ipv4Addr::LOCALHOST, port).into())
        .or_else(|_| text.parse());
    address.map_err(|_| "give a port on loopback, or an IP address and a port, as in 127.0.0.1:9414 or [::]:9414")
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
    for file in &script_files(&settings.mqsc)? {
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
    let inside = queue_manager.inside();
    let preparing = async {
        if let Some(ini) = &ini {
            ini::apply(ini, queue_manager.admin_channel().await?).await?;
        }
        for script in &scripts {
            script
                .apply(queue_manager.admin_channel().await?, name)
                .await?;
        }
        let exporter = settings
            .otlp
            .as_deref()
            .map(|url| otlp::Exporter::start(url, name))
            .transpose()?;
        let console = match settings.http {
            Some(address) => {
                let directory = root.queue_manager_dir(name);
                Some(tokio::spawn(
                    ferrymq_console::start(address, name, &directory, inside.clone()).await?,
                ))
            }
            None => None,
        };
        Ok((exporter, console))
    };
    let (exporter, console) = match preparing.await {
        Ok(prepared) => prepared,
        Err(error) => {
            queue_manager.close().await;
            return Err(error);
        }
    };
    let stop = async move {
        signals.next().await;
    };
    let commands =
        ferrymq_command_server::serve(move |authority| inside.clone().channel(authority));
    let commands = (!settings.no_services).then(|| tokio::spawn(commands));
    let served = queue_manager.serve(stop).await;
    commands.inspect(|task| task.abort());
    console.inspect(|task| task.abort());
    if let Some(exporter) = exporter {
        exporter.finish().await;
    }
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
