//! The `ferry` command.

mod archive;
mod commands;
mod logging;
mod new_file;
mod otlp;
mod output;
mod password;
mod progress;
mod reading;
mod seconds;
mod signals;
mod target;

use std::{
    panic,
    process::{self, ExitCode},
    thread,
};

use clap::Parser;
use ferrymq_proto::{Error, Reason};
use tokio::runtime::Builder;

use crate::{commands::Command, logging::LogFormat};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `EX_USAGE`. Clap's own choice, 2, is what `get --count` exits with when it falls short.
const USAGE_ERROR: u8 = 64;

const EXAMPLES: &str = "\
Examples:
  ferry demo
  ferry start QM1
  echo 'DEFINE QLOCAL(ORDERS)' | ferry mqsc QM1
  echo hello | ferry put QM1 ORDERS
  ferry get QM1 ORDERS

Queue managers live in FERRY_HOME, by default `ferrymq` in your data directory.";

/// FerryMQ: queue managers that carry messages between sites once, and in order
#[derive(Parser)]
#[command(name = "ferry", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How log lines are written. FERRY_LOG filters them, as in FERRY_LOG=debug
    #[arg(long, global = true, env = "FERRY_LOG_FORMAT", default_value = "text")]
    #[arg(value_name = "FORMAT", display_order = 100)]
    log_format: LogFormat,
}

fn main() -> ExitCode {
    // A panic means a broken invariant: stop, and let recovery start from what is on disk. The profile
    // cannot say so, since the MQI's library must not end its host.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));

    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(complaint) => {
            drop(complaint.print());
            let failed = complaint.use_stderr();
            return ExitCode::from(if failed { USAGE_ERROR } else { 0 });
        }
    };
    let format = cli.log_format;
    run(cli).unwrap_or_else(|error| {
        logging::report_failure(format, &error);
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> Result<ExitCode, Error> {
    let serves = matches!(cli.command, Command::Run(_));
    let logs_its_work = serves || matches!(cli.command, Command::TriggerMonitor(_));
    logging::start(
        cli.log_format,
        if logs_its_work { "info" } else { "warn" },
        cli.command.exports_spans(),
    )?;

    // The store's and RocksDB's threads need the other cores.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let runtime = if serves && cores > 2 {
        let workers = cores.div_ceil(2);
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(workers).enable_all().build()
    } else {
        Builder::new_current_thread().enable_all().build()
    };
    let runtime = runtime.map_err(|fault| {
        let cause = format!("the runtime cannot start ({fault})");
        Error::new(Reason::RESOURCE_PROBLEM, cause)
    })?;
    let outcome = runtime.block_on(cli.command.run(cli.log_format));
    // Shutting it down would wait for reads and writes of pipes, which may never return.
    runtime.shutdown_background();
    outcome
}
