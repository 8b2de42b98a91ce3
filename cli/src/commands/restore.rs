use std::{
    io::{self, IsTerminal},
    ops::ControlFlow,
    path::PathBuf,
    process::ExitCode,
};

use ferrymq_broker::Restore;
use ferrymq_proto::{DataRoot, Error, QueueManagerName};

use crate::{output, signals::EndSignals, target::Target};

const EXAMPLES: &str = "\
Examples:
  ferry stop QM1 && ferry restore QM1 /backups/qm1-monday
  ferry restore QM1 /backups/qm1-monday --yes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The queue manager's name, which must be the one in the backup
    #[arg(value_name = "QM")]
    name: QueueManagerName,
    /// A directory that `ferry backup` wrote
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Do not ask before replacing a queue manager, even on a terminal
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let (root, name) = (
        DataRoot::from_env()?,
        Target::local(args.name, "restore")?.name,
    );
    let restore = Restore::begin(&root, &name, &args.directory)?;
    let time = format!("{:.0}", restore.manifest.time);
    let question =
        format!("Replace queue manager {name} and every message on it with the backup of {time}?");
    if restore.replaces_one()
        && !args.yes
        && io::stdin().is_terminal()
        && !output::confirm(question)
    {
        output::note("Nothing was restored.");
        return Ok(ExitCode::FAILURE);
    }
    let mut signals = EndSignals::install()?;
    let restored = match signals.run_cancellable(|flag| restore.finish(flag)).await? {
        ControlFlow::Continue(restored) => restored,
        ControlFlow::Break(code) => {
            output::note("Interrupted before the restore was finished.");
            return Ok(code);
        }
    };
    output::print(format_args!("Restored queue manager {name} as of {time}."))?;
    output::note(
        "Messages that were got since then are back on their queues. A channel that has carried any \
         since then will be held, and `ferry status` at its sender will say how to go on.",
    );
    if let Some(issuer) = restored.foreign_issuer {
        output::note(format_args!(
            "{name} comes from another data root. For the queue managers that were created in this \
             one to trust it, and all others from there, copy {} into {} and restart them.",
            issuer.display(),
            root.authority_dir().join("trusted").display()
        ));
    }
    Ok(ExitCode::SUCCESS)
}
