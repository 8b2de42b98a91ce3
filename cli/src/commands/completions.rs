use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use ferrymq_proto::Error;

use crate::{Cli, output};

const EXAMPLES: &str = "\
Examples:
  source <(ferry completions bash)
  ferry completions zsh > ~/.zfunc/_ferry
  ferry completions fish > ~/.config/fish/completions/ferry.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: Shell,
}

pub fn run(Args { shell }: Args) -> Result<ExitCode, Error> {
    // Given standard output itself, it would panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ferry", &mut script);
    output::print(String::from_utf8_lossy(&script).trim_end())?;
    Ok(ExitCode::SUCCESS)
}
