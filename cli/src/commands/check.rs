use std::process::ExitCode;

use ferrymq_broker::Examination;
use ferrymq_proto::{DataRoot, Error, QueueManagerName};

use crate::{output, target::Target};

const EXAMPLES: &str = "\
It changes nothing, and exits with 0 only if every message and record can be read.

Examples:
  ferry stop QM1 && ferry check QM1";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The queue manager's name
    #[arg(value_name = "QM")]
    name: QueueManagerName,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let name = Target::local(args.name, "check")?.name;
    let whole = Examination::begin(&DataRoot::from_env()?, &name)?.check()?;
    output::print(format_args!(
        "The store of {name} is whole. Messages: {}. Records: {}.",
        whole.messages, whole.records
    ))?;
    Ok(ExitCode::SUCCESS)
}
