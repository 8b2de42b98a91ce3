use std::{
    fs::File,
    io::{self, BufReader, Seek},
    path::{Path, PathBuf},
    process::ExitCode,
};

use ferrymq_client::{Connection, Context, Destination, Error, PutReceipt, Reason};
use tempfile::NamedTempFile;

use crate::{
    archive::{Progress, Reader},
    output::{self, counted},
    target::Target,
};

const UNIT_MESSAGES: usize = 500;

/// A message may bring reports and a trigger message into its unit of work.
const OPERATIONS_A_MESSAGE: usize = 4;

const EXAMPLES: &str = "\
It reads the whole export before it puts anything. If it fails or is killed, run it again with the same
file: it goes on where it stopped, and puts nothing twice. A second export is another file.

Examples:
  ferry import QM1 ORDERS --file orders.jsonl
  ferry import QM1 ORDERS@QM2 < orders.jsonl";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// QUEUE or QUEUE@QMGR. With a transmission queue, each message goes to the destination that it had
    #[arg(value_name = "DEST")]
    destination: Destination,
    /// The export [default: standard input]
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
}

pub async fn run(
    Args {
        target,
        destination,
        file,
    }: Args,
) -> Result<ExitCode, Error> {
    let path = file.filter(|path| path != Path::new("-"));
    let source = path.as_ref().map_or("<stdin>".to_owned(), |path| {
        output::plain(&path.to_string_lossy())
    });
    let unreadable = |fault: io::Error| {
        Error::new(
            Reason::ENVIRONMENT_ERROR,
            format!("{source} cannot be read ({fault})"),
        )
        .with_remedy("Check the file's name and permissions, and the room in TMPDIR.")
    };
    let (mut file, copy) = open_rereadable(path.as_deref()).map_err(unreadable)?;
    let (mut reader, head) = Reader::begin(BufReader::new(&file), &source)?;
    let mut total = 0;
    while reader.next()?.is_some() {
        total += 1;
    }
    file.rewind().map_err(unreadable)?;

    let connection = target
        .connect_as(&client_name(&head.id, &destination))
        .await?;
    let (mut reader, mut done) = (
        Reader::begin(BufReader::new(&file), &source)?.0,
        Progress(connection.last_operation()),
    );
    pass_over(&mut reader, done)?;
    if let Err(error) = put_rest(&connection, &destination, &mut reader, &mut done).await {
        // The pipe's writer would make a new export, whose import would start from the beginning.
        let kept = copy
            .and_then(|copy| copy.keep().ok())
            .map_or(source, |(_, path)| path.display().to_string());
        let cause = format!(
            "{}; {} of {total} were imported, and with `--file {kept}` it goes on from there",
            error.cause(),
            done.messages()
        );
        return Err(error.with_cause(cause));
    }
    // First, so that nobody who has been told of a failure runs it again and gets every message twice.
    output::print(format_args!(
        "Imported {} to {destination}.",
        counted(total, "message")
    ))?;
    drop(connection.disconnect_and_forget().await);
    Ok(ExitCode::SUCCESS)
}

/// A pipe is copied to a temporary file.
fn open_rereadable(path: Option<&Path>) -> io::Result<(File, Option<NamedTempFile>)> {
    let mut input: Box<dyn io::Read> = match path.map(File::open).transpose()? {
        Some(file) if file.metadata()?.is_file() => return Ok((file, None)),
        Some(pipe) => Box::new(pipe),
        None => Box::new(io::stdin()),
    };
    let mut copy = NamedTempFile::with_prefix("ferry-import-")?;
    io::copy(&mut input, &mut copy)?;
    Ok((copy.reopen()?, Some(copy)))
}

fn pass_over(reader: &mut Reader<BufReader<&File>>, done: Progress) -> Result<(), Error> {
    while reader.progress().messages() < done.messages() && reader.next()?.is_some() {}
    let messages = counted(done.messages(), "message");
    if reader.progress() != done {
        let cause = format!(
            "an earlier run imported {messages} of this export, and it no longer starts with those"
        );
        return Err(Error::new(Reason::EXPORT_NOT_VALID, cause).with_remedy(
            "Undo the edit. To import all that it now holds, change the id in its first line.",
        ));
    } else if done.messages() > 0 {
        output::note(format_args!(
            "Passing over {messages} that an earlier run imported."
        ));
    }
    Ok(())
}

/// The queue manager remembers each commit's number under this name.
fn client_name(export: &str, destination: &Destination) -> String {
    format!(
        "import {} {destination}",
        String::from_iter(export.chars().filter(char::is_ascii_alphanumeric).take(16))
    )
}

async fn put_rest(
    connection: &Connection,
    destination: &Destination,
    reader: &mut Reader<BufReader<&File>>,
    done: &mut Progress,
) -> Result<(), Error> {
    let keeps_destinations = is_transmission_queue(connection, destination).await;
    let mut most =
        (connection.max_uncommitted_messages() / OPERATIONS_A_MESSAGE).clamp(1, UNIT_MESSAGES);
    loop {
        let mut receipts: Vec<(u64, PutReceipt)> = Vec::new();
        while receipts.len() < most {
            let Some((message, original)) = reader.next()? else {
                most = 0;
                break;
            };
            let to = original
                .as_ref()
                .filter(|_| keeps_destinations)
                .unwrap_or(destination);
            let put = connection.put(to, message.clone()).on_behalf_of(&message);
            receipts.push((
                reader.line_number(),
                put.context(Context::SetAll).syncpoint().pipelined().await?,
            ));
        }
        if receipts.is_empty() {
            return Ok(());
        }
        for (line, receipt) in receipts {
            receipt
                .await
                .map_err(|error| error.with_cause(format!("line {line}: {}", error.cause())))?;
        }
        connection.commit_as(reader.progress().0).await?;
        *done = reader.progress();
    }
}

/// If it cannot be asked, a put says why.
async fn is_transmission_queue(connection: &Connection, destination: &Destination) -> bool {
    let inquiry = async {
        connection
            .open(destination)
            .for_inquire()
            .await?
            .inquire(&["USAGE"])
            .await
    };
    destination.queue_manager.is_none()
        && inquiry
            .await
            .is_ok_and(|it| it.text("USAGE") == Some("XMITQ"))
}
