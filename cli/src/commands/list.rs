use std::process::ExitCode;

use ferrymq_proto::{DataRoot, Error};
use serde_json::{Value, json};

use crate::output;

const EXAMPLES: &str = "\
Examples:
  ferry list
  ferry list --json | jq -r '.[] | select(.state == \"running\").name'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let root = DataRoot::from_env()?;
    let names = ferrymq_broker::list(&root)?;
    let found = names.iter().map(|name| {
        let pid = ferrymq_broker::running_process(&root, name);
        (name.as_str(), pid.map_or("stopped", |_| "running"), pid)
    });
    if args.json {
        let objects =
            found.map(|(name, state, pid)| json!({ "name": name, "state": state, "pid": pid }));
        output::print(format_args!("{:#}", objects.collect::<Value>()))?;
    } else if names.is_empty() {
        let home = root.path().display();
        output::note(format_args!(
            "There are no queue managers in {home}. Make one with `ferry start NAME`."
        ));
    } else {
        let rows = found.map(|(name, state, pid)| {
            let pid = pid.map(|pid| pid.to_string()).unwrap_or_default();
            [name.to_owned(), state.to_owned(), pid]
        });
        let rows: Vec<_> = rows.collect();
        output::print(output::table(["NAME", "STATE", "PID"], &rows))?;
    }
    Ok(ExitCode::SUCCESS)
}
