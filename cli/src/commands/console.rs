use std::process::ExitCode;

use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason};

use crate::{output, target::Target};

const EXAMPLES: &str = "\
The link works once, and gives an administrator's rights. The queue manager must run with --http.

Examples:
  ferry start QM1 --http 127.0.0.1:9414
  xdg-open \"$(ferry console QM1)\"";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The queue manager's name
    #[arg(value_name = "QM")]
    name: QueueManagerName,
}

pub fn run(Args { name }: Args) -> Result<ExitCode, Error> {
    let (Target { name, .. }, root) = (Target::local(name, "console")?, DataRoot::from_env()?);
    let process = ferrymq_broker::running_process(&root, &name);
    let Some(link) =
        process.and_then(|id| ferrymq_console::read_link(&root.queue_manager_dir(&name), id))
    else {
        let cause = format!("no queue manager {name} is running here with a console");
        return Err(Error::new(Reason::Q_MGR_NOT_AVAILABLE, cause)
            .with_object(&name)
            .with_remedy(format!(
                "Start it with `ferry start {name} --http 127.0.0.1:9414`."
            )));
    };
    output::print(link)?;
    Ok(ExitCode::SUCCESS)
}
