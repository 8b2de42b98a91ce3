use std::{process::ExitCode, time::Duration};

use ferrymq_proto::Error;

use crate::{
    reading::{self, Mode},
    seconds,
};

const EXAMPLES: &str = "\
A message is removed only once it has been written out. Output to /dev/null counts as written.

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
    /// Try this long to carry on after a lost connection, printing nothing twice (0: do not)
    #[arg(long, value_name = "SECONDS", value_parser = seconds::parse, default_value = "10")]
    reconnect: Duration,
}

pub async fn run(Args { options, reconnect }: Args) -> Result<ExitCode, Error> {
    reading::run(options, Mode::Get { reconnect }).await
}
