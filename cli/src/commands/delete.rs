use std::{
    io::{self, IsTerminal, Write},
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
    if deletable && !yes && io::stdin().is_terminal() && !confirmed(&name).unwrap_or(false) {
        output::note("Nothing was deleted.");
        return Ok(ExitCode::FAILURE);
    }
    ferrymq_broker::delete(&root, &name)?;
    output::print(format_args!("Deleted queue manager {name}."))?;
    Ok(ExitCode::SUCCESS)
}

fn confirmed(name: &QueueManagerName) -> io::Result<bool> {
    write!(
        io::stderr(),
        "Delete queue manager {name} and every message on it? [y/N] "
    )?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
