use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use ferrymq_broker::{Examination, Salvaged};
use ferrymq_proto::{DataRoot, Error, QueueManagerName, Reason};

use crate::{output, target::Target};

const EXAMPLES: &str = "\
The damaged files are kept, so it needs room for a second copy of the messages. A store that is
whole is left alone.

Examples:
  ferry check QM1 || ferry salvage QM1";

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

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let name = Target::local(args.name, "salvage")?.name;
    let examination = Examination::begin(&DataRoot::from_env()?, &name)?;
    match examination.check() {
        Ok(_) => {
            output::print(format_args!(
                "The store of {name} is whole, and was left alone."
            ))?;
            return Ok(ExitCode::SUCCESS);
        }
        Err(damage) if damage.reason() == Reason::OBJECT_DAMAGED => output::note(damage.cause()),
        Err(other) => return Err(other),
    }
    let question = format!("Replace the store of {name} with what can be read of it?");
    if !args.yes && io::stdin().is_terminal() && !output::confirm(question) {
        output::note("Nothing was salvaged.");
        return Ok(ExitCode::FAILURE);
    }
    report(&name, &examination.salvage()?)?;
    Ok(ExitCode::SUCCESS)
}

fn report(name: &QueueManagerName, salvaged: &Salvaged) -> Result<(), Error> {
    let original = salvaged.original.display();
    output::print(format_args!(
        "Salvaged queue manager {name}. Its damaged store is kept in {original}"
    ))?;
    for (queue, counts) in &salvaged.queues {
        output::print(format_args!(
            "{queue}: {} saved, {} lost",
            counts.saved, counts.lost
        ))?;
    }
    if salvaged.has_gaps {
        output::print(
            "Some writes may be missing whole. Further messages and definitions may be lost, and \
             messages that had been got or sent may be back, so each sender that has any is held until RESET CHANNEL.",
        )?;
    }
    if salvaged.took_defaults {
        output::print(
            "Its own definition was lost, so it has the defaults of a new queue manager.",
        )?;
    }
    output::note(format_args!(
        "Start it with --no-services first, and compare `ferry dump {name}` and `ferry user list {name}` \
         with your scripts. A channel whose position went back will be held, as after a restore."
    ));
    Ok(())
}
