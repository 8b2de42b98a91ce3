use std::process::ExitCode;

use ferrymq_proto::Error;

use crate::reading::{self, Mode};

const EXAMPLES: &str = "\
Examples:
  ferry browse QM1 ORDERS --count 10
  ferry browse QM1 ORDERS --json | jq -r .put_time";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    options: reading::Options,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    reading::run(args.options, Mode::Browse).await
}
