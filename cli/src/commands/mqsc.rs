use std::{
    fmt::Display,
    fs::File,
    io::{self, BufReader, IsTerminal, Read},
    path::{Path, PathBuf},
    process::ExitCode,
    thread,
};

use ferrymq_mqsc::{Assembler, FailureKind, Inserts, Line, Script, Session, Statement};
use ferrymq_proto::{Error, QueueManagerName, Reason};
use rustix::fs::fstat;
use rustyline::error::ReadlineError;
use tokio::{sync::mpsc, task::spawn_blocking};

use super::shell::Shell;
use crate::{output, target::Target};

const COMMAND_FAILED: u8 = 10;
const NOT_RUN: u8 = 20;

const STANDARD_INPUT: &str = "<stdin>";
const LINES_READ_AHEAD: usize = 16;

const EXAMPLES: &str = "\
Exits with 0 if every command succeeded, 10 if any failed, and 20 if the script could not be run
to its end. The command HELP lists the others.

Examples:
  ferry mqsc QM1
  ferry mqsc QM1 -f queues.mqsc
  ferry mqsc QM1 -f queues.mqsc --verify
  echo 'DISPLAY QLOCAL(*) CURDEPTH' | ferry mqsc QM1";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Read the commands from this file rather than standard input
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Check syntax and attribute values, and report what would only be stored; needs no queue manager
    #[arg(short, long)]
    verify: bool,
    /// Do not echo the commands
    #[arg(short = 'e', long)]
    no_echo: bool,
    /// The value of +NAME+ in channel definitions; may be repeated
    #[arg(long = "insert", value_name = "NAME=VALUE", value_parser = insert)]
    inserts: Vec<(String, String)>,
}

fn insert(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as in AUTOCL=SHOP")?;
    Ok((
        name.trim_matches('+').to_ascii_uppercase(),
        value.to_owned(),
    ))
}

/// With the queue manager's own name.
pub fn inserts(
    name: &QueueManagerName,
    given: impl IntoIterator<Item = (String, String)>,
) -> Inserts {
    given
        .into_iter()
        .chain([("QMNAME".to_owned(), name.to_string())])
        .collect()
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let code = converse(args).await.unwrap_or_else(|error| {
        output::note(format_args!("ferry: {error}"));
        NOT_RUN
    });
    Ok(code.into())
}

async fn converse(args: Args) -> Result<u8, Error> {
    let path = args.file.filter(|path| path != Path::new("-"));
    let source = path
        .as_ref()
        .map_or(STANDARD_INPUT.into(), |path| path.display().to_string());
    let file = path.map(File::open).transpose();
    let file = file.map_err(|fault| unreadable(&source, &fault))?;

    let session = match args.verify {
        true => Session::verifying(&source),
        false => match args.target.channel().await {
            Ok(channel) => Session::new(channel, &source),
            Err(error) => return output::print(Session::refusal(&error)).and(Err(error)),
        },
    };
    let (version, name) = (env!("CARGO_PKG_VERSION"), &args.target.name);
    output::print(format_args!(
        "FerryMQ {version}\nStarting MQSC for queue manager {name}.\n\n"
    ))?;

    let mut console = Console {
        session: session.with_inserts(inserts(name, args.inserts)),
        source,
        one_destination: streams_share_a_destination(),
        echoes: !args.no_echo,
        verifies: args.verify,
        disconnected: false,
    };
    let finished = match file {
        Some(file) => console.run_script(file).await,
        None if io::stdin().is_terminal() => console.run_shell(name).await,
        None => console.run_script(io::stdin()).await,
    };
    finished?;
    output::print(console.session.summary())?;
    Ok(
        match (console.disconnected, console.session.has_failures()) {
            (true, _) => NOT_RUN,
            (false, true) => COMMAND_FAILED,
            (false, false) => 0,
        },
    )
}

/// A session whose results are printed. Input is read on other threads, so that the connection
/// answers keep-alives while the next line is awaited.
struct Console {
    session: Session,
    source: String,
    /// Standard error goes where standard output does, so a failure is printed once.
    one_destination: bool,
    echoes: bool,
    /// Warnings and notices are then the result, and go to standard output.
    verifies: bool,
    disconnected: bool,
}

impl Console {
    async fn run_script(&mut self, input: impl Read + Send + 'static) -> Result<(), Error> {
        let (sender, mut lines) = mpsc::channel(LINES_READ_AHEAD);
        let read = move || {
            Script::new(BufReader::new(input)).try_for_each(|line| sender.blocking_send(line).ok())
        };
        let reader = thread::Builder::new().spawn(read);
        reader.map_err(|fault| unreadable(&self.source, &fault))?;

        while let Some(line) = lines.recv().await {
            let line = line.map_err(|fault| unreadable(&self.source, &fault))?;
            self.session
                .echo(&line)
                .filter(|_| self.echoes)
                .map_or(Ok(()), output::print)?;
            let Some(statement) = &line.statement else {
                continue;
            };
            if !self.run(statement).await? {
                break;
            }
            if self.disconnected {
                output::note("The rest of the script was not run.");
                break;
            }
        }
        Ok(())
    }

    async fn run_shell(&mut self, name: &QueueManagerName) -> Result<(), Error> {
        let mut editor = Shell::open().map_err(|fault| unreadable(STANDARD_INPUT, &fault))?;
        let mut assembler = Assembler::default();
        output::note("HELP lists the commands, and Tab completes them. END or Ctrl-D leaves.");
        loop {
            let continues = assembler.is_continuing();
            let prompt = match continues {
                true => format!("{:1$}+ ", "", name.as_str().len()),
                false => format!("{name}> "),
            };
            let typed;
            (typed, editor) =
                spawn_blocking(move || (editor.read_line(&prompt, continues), editor))
                    .await
                    .map_err(|fault| unreadable(STANDARD_INPUT, &fault))?;
            let at_end = matches!(typed, Err(ReadlineError::Eof));
            let lines: Vec<Line> = match typed {
                Ok(text) => (text + "\n")
                    .chars()
                    .filter_map(|c| assembler.push(c))
                    .collect(),
                Err(ReadlineError::Eof) => assembler.finish().into_iter().collect(),
                Err(ReadlineError::Interrupted) => {
                    assembler.cancel();
                    continue;
                }
                Err(fault) => return Err(unreadable(STANDARD_INPUT, &fault)),
            };
            for statement in lines.iter().filter_map(|line| line.statement.as_ref()) {
                if !self.run(statement).await? {
                    return Ok(());
                }
            }
            if at_end {
                return Ok(());
            }
        }
    }

    /// Returns false after END.
    async fn run(&mut self, statement: &Statement) -> Result<bool, Error> {
        let outcome = self.session.run(statement).await;
        if !outcome.text.is_empty() {
            output::print(&outcome.text)?;
        }
        if let Some(failure) = outcome.failure.as_ref().filter(|_| !self.one_destination) {
            output::note(failure);
        }
        let warnings = outcome
            .warnings
            .iter()
            .map(|text| format!("warning: {text}"));
        for remark in warnings.chain(outcome.notices.iter().map(|text| format!("notice: {text}"))) {
            match self.verifies {
                true => output::print(remark)?,
                false => output::note(remark),
            }
        }
        self.disconnected = outcome
            .failure
            .is_some_and(|it| it.kind == FailureKind::Disconnected);
        Ok(!outcome.ends)
    }
}

fn streams_share_a_destination() -> bool {
    match (fstat(io::stdout()), fstat(io::stderr())) {
        (Ok(out), Ok(err)) => (out.st_dev, out.st_ino) == (err.st_dev, err.st_ino),
        _ => false,
    }
}

pub fn unreadable(source: &str, fault: &dyn Display) -> Error {
    let cause = format!("the script {source:?} cannot be read ({fault})");
    Error::new(Reason::ENVIRONMENT_ERROR, cause)
        .with_remedy("Check that it is the right file, and that you may read it.")
}
