use std::process::ExitCode;

use ferrymq_proto::Error;

use crate::{output, target::Target};

const EXAMPLES: &str = "\
Examples:
  ferry dump QM1 > qm1.mqsc
  ferry mqsc QM2 -f qm1.mqsc";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    output::print(ferrymq_mqsc::dump(args.target.channel().await?).await?)?;
    Ok(ExitCode::SUCCESS)
}
