use std::process::ExitCode;

use ferrymq_proto::Error;

use crate::reading::{self, Mode};

const EXAMPLES: &str = "\
A message is removed only once it has been written out.

Examples:
  ferry get QM1 ORDERS
  ferry get QM1 ORDERS --count 100 --wait 2.5
  ferry get QM1 FILES --complete --count 1 --raw > backup.tar
  ferry get QM1 ORDERS --group --convert 1208
  ferry get QM1 REPLIES --correl-id c0ffee --wait 10 --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    options: reading::Options,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    reading::run(args.options, Mode::Get).await
}
