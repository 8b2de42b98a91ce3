use std::{
    env,
    fs::{File, OpenOptions},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::{FileTypeExt, OpenOptionsExt},
    path::{Path, PathBuf},
    process::{ExitCode, ExitStatus, Stdio},
    time::Duration,
};

use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason};
use tokio::{process::Command, time::sleep};

use super::{
    ini, mqsc,
    run::Settings,
    start_up::{StartUpScript, script_files},
};
use crate::{logging::LogFormat, output, target};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How much of the log's end is shown when the queue manager fails to start.
const SHOWN_LOG_BYTES: u64 = 16 << 10;

const EXAMPLES: &str = "\
Its log is appended to a file in its directory, which this command names.

Examples:
  ferry start QM1
  ferry start QM2 --port 1414 --mqsc site.mqsc";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(Args { settings }: Args, log_format: LogFormat) -> Result<ExitCode, Error> {
    let name = &settings.queue_manager.name;
    let root = DataRoot::from_env()?;
    // A pipe can be read only once, which is left to the queue manager.
    let is_no_pipe = |file: &&PathBuf| !file.metadata().is_ok_and(|it| it.file_type().is_fifo());
    if settings.ini.iter().all(|file| is_no_pipe(&file)) {
        let ini = settings.ini.as_deref().map(ini::load).transpose()?;
        let inserts = mqsc::inserts(name, ini.into_iter().flat_map(|ini| ini.inserts));
        for file in script_files(&settings.mqsc)?.iter().filter(is_no_pipe) {
            StartUpScript::load(file, inserts.clone()).await?;
        }
    }
    settings.queue_manager.create_if_absent(&root)?;
    if let Some(pid) = ferrymq_broker::running_process(&root, name) {
        let cause = format!("queue manager {name} is already running, as process {pid}");
        return Err(Error::new(Reason::Q_MGR_RUNNING, cause).with_object(name));
    }

    let path = ferrymq_broker::log_file(&root, name);
    let cannot_start = |fault: io::Error| {
        let cause =
            format!("queue manager {name} cannot be started with the log {path:?} ({fault})");
        Error::new(Reason::RESOURCE_PROBLEM, cause).with_object(name)
    };
    let (log, log_start) = open_log(&path).map_err(cannot_start)?;
    let child = command(&settings, log_format, log).and_then(|mut command| command.spawn());
    let mut child = child.map_err(cannot_start)?;
    let pid = child.id().unwrap_or_default();

    let serving = async {
        while !target::is_served_by(&root, name, pid).await {
            sleep(POLL_INTERVAL).await;
        }
    };
    tokio::select! {
        () = serving => {}
        status = child.wait() => {
            let said = read_log(&path, log_start).map_err(cannot_start)?;
            return failed(name, status.map_err(cannot_start)?, &said);
        }
    }
    let log = path.display();
    output::print(format_args!(
        "Started queue manager {name} as process {pid}. Its log is {log}"
    ))?;
    if settings.http.is_some() {
        output::print(format_args!(
            "To open its console, follow the link that `ferry console {name}` prints."
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn command(settings: &Settings, log_format: LogFormat, log: File) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    let creation = &settings.queue_manager;
    command.args(["run", creation.name.as_str(), "--detach"]);
    command.args(creation.port.map(|port| format!("--port={port}")));
    command.args(creation.bind.map(|bind| format!("--bind={bind}")));
    command.args(settings.no_services.then_some("--no-services"));
    command.args(settings.http.map(|address| format!("--http={address}")));
    command.args(settings.otlp.as_ref().map(|url| format!("--otlp={url}")));
    command.arg(match log_format {
        LogFormat::Text => "--log-format=text",
        LogFormat::Json => "--log-format=json",
    });
    if let Some(file) = &settings.ini {
        command.arg("--ini").arg(std::path::absolute(file)?);
    }
    for file in &settings.mqsc {
        command.arg("--mqsc").arg(std::path::absolute(file)?);
    }
    command.stdin(Stdio::null());
    command.stdout(log.try_clone()?).stderr(log);
    Ok(command)
}

/// Returns the log, and where this run's lines will begin.
fn open_log(path: &Path) -> io::Result<(File, u64)> {
    let mut options = OpenOptions::new();
    let log = options.create(true).append(true).mode(0o600).open(path)?;
    let length = log.metadata()?.len();
    Ok((log, length))
}

fn read_log(path: &Path, start: u64) -> io::Result<String> {
    let mut log = File::open(path)?;
    let shown_from = log.metadata()?.len().saturating_sub(SHOWN_LOG_BYTES);
    log.seek(SeekFrom::Start(start.max(shown_from)))?;
    let mut bytes = Vec::new();
    log.take(SHOWN_LOG_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}

/// Passes on what the child said, which ends with its own error unless something killed it.
fn failed(name: &QueueManagerName, status: ExitStatus, said: &str) -> Result<ExitCode, Error> {
    if !said.is_empty() {
        output::note(said);
        if status.code().is_some_and(|code| code != 0) {
            return Ok(ExitCode::FAILURE);
        }
    }
    let cause = format!("queue manager {name} ended before it served ({status})");
    Err(Error::new(Reason::Q_MGR_NOT_AVAILABLE, cause)
        .with_object(name)
        .with_remedy(format!("Watch it start with `ferry run {name}`.")))
}
