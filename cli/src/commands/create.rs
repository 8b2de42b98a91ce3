use std::{net::IpAddr, process::ExitCode};

use ferrymq_broker::Listen;
use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason};

use crate::output;

const EXAMPLES: &str = "\
Examples:
  ferry create QM1
  ferry create QM2 --port 1414 --bind 127.0.0.1";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    settings: Settings,
}

// What `create`, `run` and `start` all take.
#[derive(clap::Args)]
#[group(id = "creation")]
pub struct Settings {
    /// The queue manager's name
    #[arg(value_name = "QM")]
    pub name: QueueManagerName,
    /// Add a listener on this port, which starts with the queue manager
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub port: Option<u16>,
    /// The IP address that the listener binds [default: all]
    #[arg(long, value_name = "ADDR", requires = "port")]
    pub bind: Option<IpAddr>,
}

pub fn run(Args { settings }: Args) -> Result<ExitCode, Error> {
    ferrymq_broker::create(&DataRoot::from_env()?, &settings.name, settings.listen())?;
    output::print(format_args!("Created queue manager {}.", settings.name))?;
    Ok(ExitCode::SUCCESS)
}

impl Settings {
    pub fn listen(&self) -> Option<Listen> {
        let bind = self.bind;
        self.port.map(|port| Listen { port, bind })
    }

    pub fn create_if_absent(&self, root: &DataRoot) -> Result<(), Error> {
        if ferrymq_broker::exists(root, &self.name) {
            return Ok(());
        }
        match ferrymq_broker::create(root, &self.name, self.listen()) {
            // Another process got there first.
            Err(error) if error.reason() == Reason::Q_MGR_EXISTS => Ok(()),
            outcome => outcome,
        }
    }
}
