mod descriptor;
mod destinations;
mod echo;
mod file;
mod lines;
mod pipeline;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use ferrymq_client::{
    Bind, Connection, Descriptor, Destination, Error, Message, MessageFlags, Reason,
};
use ferrymq_proto::MAX_BODY_BYTES;
use tokio::time::timeout;

use self::{
    destinations::Destinations,
    file::File,
    lines::Lines,
    pipeline::{Ended, Pipeline},
};
use crate::{
    output::{self, MessageSink, counted},
    target::Target,
};

/// How long a queue manager has to answer once nothing more is to be put.
const PARTING_TIME: Duration = Duration::from_secs(15);

const EXAMPLES: &str = "\
Messages are persistent unless --non-persistent is given. If a line fails, no later one is put. With
several destinations, a line reaches all of them or none.

Examples:
  echo hello | ferry put QM1 ORDERS
  ferry put QM1 ORDERS@QM2 --echo < orders.txt > accepted.txt
  ferry put QM1 ORDERS --batch 100 --priority 7 < orders.txt
  ferry put QM1 PRICES PRICES@QM2 PRICES@QM3 < prices.txt
  ferry put QM1 WORK --bind not-fixed < jobs.txt
  ferry put QM1 FILES@QM2 --segment --file backup.tar --property name=backup.tar
  ferry put QM1 ORDERS@QM2 --group --report coa,exception --reply-to RECEIPTS < order.txt";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// QUEUE, or QUEUE@QMGR. Several make a distribution list
    #[arg(value_name = "DEST", required = true)]
    destinations: Vec<Destination>,
    /// Put this file as one message (- for standard input)
    #[arg(long, value_name = "F", conflicts_with_all = ["echo", "batch"])]
    file: Option<PathBuf>,
    /// Print each line once its put is durable
    #[arg(long)]
    echo: bool,
    /// Put N lines to a unit of work, so that all of them are put or none
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    batch: Option<u64>,
    /// Let queue managers split each message. A file is streamed, up to 999,999,999 bytes
    #[arg(long)]
    segment: bool,
    /// Make all the input one group
    #[arg(long)]
    group: bool,
    /// When a cluster queue's instance is chosen [default: the queue's DEFBIND]
    #[arg(long, value_name = "WHEN")]
    bind: Option<Binding>,
    #[command(flatten)]
    fields: descriptor::Fields,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Binding {
    /// Once, for all the input
    Open,
    /// For each message
    NotFixed,
    /// For each group
    Group,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let connection = args.target.connect().await?;
    let bind = args.bind.map(|binding| match binding {
        Binding::Open => Bind::Open,
        Binding::NotFixed => Bind::NotFixed,
        Binding::Group => Bind::Group,
    });
    let to = Destinations::open(&connection, &args.destinations, bind).await?;
    let count = match &args.file {
        Some(path) => args.put_file(&connection, &to, path).await.map(|()| 1)?,
        None => match args.put_lines(&connection, &to).await? {
            Ended::Input(count) => count,
            // With no disconnect, which would commit part of a batch.
            Ended::Signal(code, account) => {
                output::note(format_args!("ferry: ended by a signal. {account}"));
                return Ok(code);
            }
        },
    };
    // Everything is durable already, so a queue manager that dies now has not failed this command.
    drop(timeout(PARTING_TIME, connection.disconnect()).await);
    if io::stderr().is_terminal() {
        let messages = counted(count, "message");
        let place = match &args.destinations[..] {
            [only] => only.to_string(),
            all => format!("each of {} destinations", all.len()),
        };
        output::note(format_args!("Put {messages} on {place}."));
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    async fn put_file(
        &self,
        connection: &Connection,
        to: &Destinations<'_>,
        path: &Path,
    ) -> Result<(), Error> {
        let message = self.template("", MessageFlags::LAST_IN_GROUP);
        let file = File::open(path).await?;
        let staged = match self.segment {
            true => file.put_segments(to, message).await,
            false => file.put_whole(to, message).await,
        };
        let add = |error: Error, more| error.with_cause(format!("{}. {more}", error.cause()));
        staged.map_err(|error| add(error, "Nothing was put"))?;
        let Err(error) = connection.commit().await else {
            return Ok(());
        };
        let outcome = match is_in_doubt(connection, &error).await {
            true => "The message is either wholly on the queue or not there at all",
            false => "Nothing was put",
        };
        Err(add(error, outcome))
    }

    async fn put_lines(
        &self,
        connection: &Connection,
        to: &Destinations<'_>,
    ) -> Result<Ended, Error> {
        if io::stdin().is_terminal() {
            output::note("Each line is a message. End with Ctrl-D.");
        }
        let template = self.template(Descriptor::TEXT_FORMAT, MessageFlags::IN_GROUP);
        let utf_8 = template.descriptor.ccsid == Descriptor::UTF_8;

        let pipeline = Pipeline {
            connection,
            to,
            template,
            batch: self.batch.or(to.is_list().then_some(1)),
            echo: self.echo,
            group: self.group,
        };
        let lines = Lines::new(tokio::io::stdin(), MAX_BODY_BYTES, utf_8);
        pipeline.run(lines, MessageSink::stdout()?).await
    }

    fn template(&self, default_format: &str, group_flag: MessageFlags) -> Message {
        let flag_if = |wanted, flag| if wanted { flag } else { MessageFlags::NONE };
        let mut message = self.fields.template(default_format);
        message.descriptor.flags = flag_if(self.segment, MessageFlags::SEGMENTATION_ALLOWED)
            | flag_if(self.group, group_flag);
        message
    }
}

/// Whether a put or a commit that failed with this error may have taken effect.
async fn is_in_doubt(connection: &Connection, error: &Error) -> bool {
    match error.reason() {
        Reason::CONNECTION_BROKEN | Reason::OUTCOME_UNKNOWN => true,
        // It ends a stream only after the reply to everything that took effect.
        Reason::Q_MGR_STOPPING => false,
        // A refusal, unless it is the connection's own end, which the next call then repeats.
        reason => {
            let probe = timeout(PARTING_TIME, connection.backout()).await;
            matches!(probe, Ok(Err(ended)) if ended.reason() == reason)
        }
    }
}

/// Anything shorter is sent, since only the queue manager knows which limit applies.
fn too_long(what: &str, max_length: usize) -> Error {
    let cause = format!("{what} is over the limit of {max_length} bytes for any one message");
    Error::new(Reason::MSG_TOO_BIG_FOR_Q_MGR, cause).with_remedy("Put it with --segment --file.")
}
