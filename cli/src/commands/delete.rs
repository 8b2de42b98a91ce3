use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use ferrymq_proto::{DataRoot, Error, QueueManagerName};

use crate::output;

const EXAMPLES: &str = "\
Examples:
  ferry stop QM1 && ferry delete QM1
  ferry delete QM1 --yes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The queue manager's name
    #[arg(value_name = "QM")]
    name: QueueManagerName,
    /// Do not ask first, even on a terminal
    #[arg(long, short)]
    yes: bool,
}

pub fn run(Args { name, yes }: Args) -> Result<ExitCode, Error> {
    let root = DataRoot::from_env()?;
    let deletable = ferrymq_broker::exists(&root, &name)
        && ferrymq_broker::running_process(&root, &name).is_none();
    let question = format!("Delete queue manager {name} and every message on it?");
    if deletable && !yes && io::stdin().is_terminal() && !output::confirm(question) {
        output::note("Nothing was deleted.");
        return Ok(ExitCode::FAILURE);
    }
    ferrymq_broker::delete(&root, &name)?;
    output::print(format_args!("Deleted queue manager {name}."))?;
    Ok(ExitCode::SUCCESS)
}
