mod echo;
mod lines;
mod pipeline;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use ferrymq_client::{Descriptor, Destination, Error, Id, Message, Reason};
use tokio::io::{AsyncRead, AsyncReadExt};

use self::{lines::Lines, pipeline::Pipeline};
use crate::{
    output::{self, MessageSink, counted},
    seconds,
    target::Target,
};

const EXAMPLES: &str = "\
Messages are persistent unless --non-persistent is given. If a line fails, no later one is put.

Examples:
  echo hello | ferry put QM1 ORDERS
  ferry put QM1 ORDERS@QM2 --echo < orders.txt > accepted.txt
  ferry put QM1 ORDERS --batch 100 --priority 7 < orders.txt
  ferry put QM1 FILES --file photo.jpg";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// QUEUE, or QUEUE@QMGR
    #[arg(value_name = "DEST")]
    destination: Destination,
    /// Put this file as one message (- for standard input)
    #[arg(long, value_name = "F", conflicts_with_all = ["echo", "batch"])]
    file: Option<PathBuf>,
    /// Print each line once its put is durable
    #[arg(long)]
    echo: bool,
    /// Put N lines to a unit of work, so that all of them are put or none
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    batch: Option<u64>,
    /// Let a restart discard the messages
    #[arg(long)]
    non_persistent: bool,
    /// 0 (low) to 9 [default: the queue's DEFPRTY]
    #[arg(long, value_name = "P", value_parser = clap::value_parser!(u32).range(0..=9))]
    priority: Option<u32>,
    /// How long each message lives
    #[arg(long, value_name = "SECONDS", value_parser = seconds::parse)]
    expiry: Option<Duration>,
    /// The correlation id, up to 24 bytes
    #[arg(long, value_name = "HEX")]
    correl_id: Option<Id>,
    /// Where replies should go
    #[arg(long, value_name = "DEST")]
    reply_to: Option<Destination>,
    /// The character set that the input is in; it is not converted
    #[arg(long, value_name = "N", default_value_t = Descriptor::UTF_8)]
    #[arg(value_parser = clap::value_parser!(i32).range(1..=65535))]
    ccsid: i32,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let connection = args.target.connect().await?;
    let queue = connection.open(&args.destination).for_output().await?;
    let max_length = connection.max_message_length();
    let mut template = args.template();

    let count = if let Some(path) = &args.file {
        template.body = read_whole(path, max_length).await?.into();
        queue.put(template).await?;
        1
    } else {
        if io::stdin().is_terminal() {
            output::note("Each line is a message. End with Ctrl-D.");
        }
        template.descriptor.format = Descriptor::TEXT_FORMAT.to_owned();
        let utf_8 = args.ccsid == Descriptor::UTF_8;
        let pipeline = Pipeline {
            connection: &connection,
            queue: &queue,
            template,
            batch: args.batch,
            echo: args.echo,
        };
        let lines = Lines::new(tokio::io::stdin(), max_length, utf_8);
        pipeline.run(lines, MessageSink::stdout()?).await?
    };
    // Everything is durable already, so a queue manager that dies now has not failed this command.
    drop(connection.disconnect().await);
    if io::stderr().is_terminal() {
        let messages = counted(count, "message");
        output::note(format_args!("Put {messages} on {}.", args.destination));
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn template(&self) -> Message {
        let mut message = Message::default();
        let descriptor = &mut message.descriptor;
        descriptor.persistent = Some(!self.non_persistent);
        descriptor.priority = self.priority;
        descriptor.expiry = self.expiry;
        descriptor.correl_id = self.correl_id.unwrap_or(Id::NONE);
        descriptor.reply_to = self.reply_to.clone();
        descriptor.ccsid = self.ccsid;
        message
    }
}

async fn read_whole(path: &Path, max_length: usize) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    let read = async {
        let source: Box<dyn AsyncRead + Unpin> = match path == Path::new("-") {
            true => Box::new(tokio::io::stdin()),
            false => Box::new(tokio::fs::File::open(path).await?),
        };
        let mut enough_to_judge = source.take(max_length as u64 + 1);
        enough_to_judge.read_to_end(&mut body).await
    };
    let length = read.await.map_err(|fault: io::Error| {
        let cause = format!("{path:?} cannot be read ({fault})");
        Error::new(Reason::ENVIRONMENT_ERROR, cause)
            .with_remedy("Check the file's name and permissions.")
    })?;
    if length > max_length {
        return Err(too_long(&format!("{path:?}"), max_length));
    }
    Ok(body)
}

fn too_long(what: &str, max_length: usize) -> Error {
    let cause = format!("{what} is longer than the queue manager's MAXMSGL of {max_length} bytes");
    Error::new(Reason::MSG_TOO_BIG_FOR_Q_MGR, cause)
}
