mod backup;
mod browse;
mod ccdt;
mod check;
mod cluster;
mod completions;
mod console;
mod create;
mod delete;
mod demo;
mod dlq;
mod dump;
mod export;
mod get;
mod import;
mod indoubt;
mod ini;
mod list;
mod mqsc;
mod pair;
mod put;
mod reason;
mod restore;
mod route;
mod run;
mod salvage;
mod shell;
mod start;
mod start_up;
mod status;
mod stop;
mod top;
mod trigger_monitor;
mod user;

use std::process::ExitCode;

use ferrymq_proto::Error;

use crate::logging::LogFormat;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a queue manager
    Create(create::Args),
    /// Run a queue manager in the foreground, creating it if need be
    Run(run::Args),
    /// Run a queue manager in the background, and return once it serves
    Start(start::Args),
    /// End a queue manager, and return once it has gone
    Stop(stop::Args),
    /// List the queue managers on this machine
    List(list::Args),
    /// Delete a stopped queue manager, with its messages
    Delete(delete::Args),
    /// Copy a queue manager, running or stopped, into a directory
    Backup(backup::Args),
    /// Replace or recreate a stopped queue manager from a backup
    Restore(restore::Args),
    /// Verify every message and record of a stopped queue manager
    Check(check::Args),
    /// Replace a damaged store with what can be read of it
    Salvage(salvage::Args),
    /// Show queues, channels and backlogs; exit 0 only if it is serving
    Status(status::Args),
    /// Watch what is stuck, and the busiest queues and channels
    Top(top::Args),
    /// Print a link that signs you in to the web console
    Console(console::Args),
    /// Show a queue manager's clusters: members, reachability and backlogs
    Cluster(cluster::Args),
    /// Run MQSC commands
    Mqsc(mqsc::Args),
    /// Print the configuration as MQSC
    Dump(dump::Args),
    /// Add, change, remove or list the users who may connect
    User(user::Args),
    /// Print the CLNTCONN channels as a client channel table in JSON
    Ccdt(ccdt::Args),
    /// Link with a queue manager in another data root, by a one-time token
    Pair(pair::Args),
    /// Trace a message's path hop by hop; exit 0 only if it would arrive
    Route(route::Args),
    /// Put each line of standard input as a message
    Put(put::Args),
    /// Print and remove a queue's messages
    Get(get::Args),
    /// Print a queue's messages, removing nothing
    Browse(browse::Args),
    /// Copy a queue's messages, with their descriptors, to a file
    Export(export::Args),
    /// Put the messages of an export, with their descriptors
    Import(import::Args),
    /// List, replay or discard dead letters, or run a rules table on them
    Dlq(dlq::Args),
    /// List or export the messages that a channel has in doubt
    Indoubt(indoubt::Args),
    /// Start the programs that an initiation queue's trigger messages name
    TriggerMonitor(trigger_monitor::Args),
    /// Explain a reason code or a message id
    Reason(reason::Args),
    /// Print a shell's completions
    Completions(completions::Args),
    /// Watch messages cross between two temporary queue managers, through a crash
    Demo(demo::Args),
}

impl Command {
    pub fn exports_spans(&self) -> bool {
        matches!(self, Self::Run(args) if args.settings.otlp.is_some())
    }

    pub async fn run(self, log_format: LogFormat) -> Result<ExitCode, Error> {
        match self {
            Self::Create(args) => create::run(args),
            Self::Run(args) => run::run(args).await,
            Self::Start(args) => start::run(args, log_format).await,
            Self::Stop(args) => stop::run(args).await,
            Self::List(args) => list::run(args),
            Self::Delete(args) => delete::run(args),
            Self::Backup(args) => backup::run(args).await,
            Self::Restore(args) => restore::run(args).await,
            Self::Check(args) => check::run(args),
            Self::Salvage(args) => salvage::run(args),
            Self::Status(args) => status::run(args).await,
            Self::Top(args) => top::run(args).await,
            Self::Console(args) => console::run(args),
            Self::Cluster(args) => cluster::run(args).await,
            Self::Mqsc(args) => mqsc::run(args).await,
            Self::Dump(args) => dump::run(args).await,
            Self::User(args) => user::run(args).await,
            Self::Ccdt(args) => ccdt::run(args).await,
            Self::Pair(args) => pair::run(args).await,
            Self::Route(args) => route::run(args).await,
            Self::Put(args) => put::run(args).await,
            Self::Get(args) => get::run(args).await,
            Self::Browse(args) => browse::run(args).await,
            Self::Export(args) => export::run(args).await,
            Self::Import(args) => import::run(args).await,
            Self::Dlq(args) => dlq::run(args).await,
            Self::Indoubt(args) => indoubt::run(args).await,
            Self::TriggerMonitor(args) => trigger_monitor::run(args).await,
            Self::Reason(args) => reason::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Demo(args) => demo::run(args).await,
        }
    }
}
