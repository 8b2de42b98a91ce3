use std::{ops::ControlFlow, path::PathBuf, process::ExitCode};

use ferrymq_broker::Backup;
use ferrymq_proto::{DataRoot, Error, QueueManagerName, v1};
use indicatif::HumanBytes;

use crate::{
    output,
    signals::EndSignals,
    target::{self, Target},
};

const EXAMPLES: &str = "\
Examples:
  ferry backup QM1 /backups/qm1-monday
  ferry stop QM1 && ferry restore QM1 /backups/qm1-monday";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The queue manager's name
    #[arg(value_name = "QM")]
    name: QueueManagerName,
    /// A directory that is absent or empty
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub async fn run(Args { name, directory }: Args) -> Result<ExitCode, Error> {
    let (root, target) = (
        DataRoot::from_env()?,
        Target::local(name.clone(), "backup")?,
    );
    let mut signals = EndSignals::install()?;
    let mut backup = Backup::begin(&root, &name, &directory)?;
    if ferrymq_broker::running_process(&root, &name).is_some() {
        tokio::select! {
            snapshot = create_snapshot(&target) => backup.use_snapshot(&snapshot?.directory),
            code = signals.next() => return Ok(interrupted(code)),
        }
    }
    let manifest = match signals.run_cancellable(|flag| backup.finish(flag)).await? {
        ControlFlow::Continue(manifest) => manifest,
        ControlFlow::Break(code) => return Ok(interrupted(code)),
    };
    output::print(format_args!(
        "Backed up queue manager {name} to {} ({}).",
        directory.display(),
        HumanBytes(manifest.bytes())
    ))?;
    Ok(ExitCode::SUCCESS)
}

async fn create_snapshot(target: &Target) -> Result<v1::CreateSnapshotResponse, Error> {
    let mut admin = target::admin(target.channel().await?);
    target::answer(admin.create_snapshot(v1::CreateSnapshotRequest {}).await)
}

fn interrupted(code: ExitCode) -> ExitCode {
    output::note("Interrupted before the backup was finished.");
    code
}
