use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use ferrymq_operations::message::describe;
use ferrymq_proto::{ChannelName, Error, Message, v1};
use serde_json::{Value, json};

use crate::{
    new_file::NewFile,
    output,
    target::{self, Target},
};

const EXAMPLES: &str = "\
Examples:
  ferry indoubt A A.B
  ferry indoubt A A.B --export in-doubt.jsonl";

const COLUMNS: [&str; 7] = [
    "SEQNUM",
    "BATCH",
    "PARTNER",
    "DESTINATION",
    "MESSAGE ID",
    "LENGTH",
    "PUT",
];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The sending channel
    channel: ChannelName,
    /// Print each as one line of JSON, with its body
    #[arg(long)]
    json: bool,
    /// Write those lines to a new file instead, and sync it
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    export: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    if let Some(path) = args.export.as_ref().filter(|path| *path != Path::new("-")) {
        export(&args, path).await?;
    } else if args.json || args.export.is_some() {
        for_each(&args, true, output::print).await?;
    } else {
        let mut rows = Vec::new();
        let add = |message| {
            rows.push(row(&message));
            Ok(())
        };
        for_each(&args, false, add).await?;
        match rows.is_empty() {
            true => output::note(format_args!(
                "Channel {} has no messages in doubt.",
                args.channel
            )),
            false => output::print(output::table(COLUMNS, &rows))?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn export(args: &Args, path: &Path) -> Result<(), Error> {
    let (mut file, mut count, mut gone) = (NewFile::begin(path)?, 0, 0);
    for_each(args, true, |message| {
        count += 1;
        gone += u64::from(message["gone"] == true);
        file.write_line(message)
    })
    .await?;
    file.finish()?;
    if gone > 0 {
        let gone = output::counted(gone, "message");
        output::note(format_args!(
            "Only the numbers remain of {gone}: a restart drops non-persistent ones, and a salvage damaged ones."
        ));
    }
    let count = output::counted(count, "message");
    output::print(format_args!("Exported {count} to {}.", path.display()))
}

/// Goes as far as the last message that was in doubt at the start, as a running channel adds more.
async fn for_each(
    args: &Args,
    with_bodies: bool,
    mut take: impl FnMut(Value) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut admin = target::admin(args.target.channel().await?);
    let (mut from, mut last) = (0, u64::MAX);
    while from <= last {
        let request = v1::ListInDoubtRequest {
            name: args.channel.to_string(),
            from_sequence_number: from,
            with_bodies,
        };
        let page = target::answer(admin.list_in_doubt(request).await)?;
        if page.messages.is_empty() {
            break;
        }
        last = last.min(page.last_sequence_number);
        for one in page.messages {
            from = one.sequence_number.saturating_add(1);
            let mut object = json!({
                "sequence_number": one.sequence_number,
                "batch_id": format!("{:016x}", one.batch_id),
                "partner": page.partner,
                "partner_incarnation": page.partner_incarnation,
                "gone": one.message.is_none(),
            });
            if let Some(message) = one.message
                && let Value::Object(fields) = describe(&Message::from_wire(message)?)
            {
                fields
                    .into_iter()
                    .for_each(|(name, value)| object[name] = value);
                object["length"] = one.body_length.into();
            }
            take(object)?;
        }
    }
    Ok(())
}

fn row(message: &Value) -> [String; 7] {
    let text = |value: &Value| match value {
        Value::Number(number) => number.to_string(),
        _ => output::plain(value.as_str().unwrap_or_default()),
    };
    let destination = match message["destinations"].as_array().map(Vec::as_slice) {
        Some([only]) => text(only),
        Some([first, others @ ..]) => format!("{} and {} more", text(first), others.len()),
        _ if message["gone"] == true => "(gone: not persistent, or lost in a salvage)".to_owned(),
        _ => output::plain(""),
    };
    let [number, batch, partner, id, length, put] = [
        "sequence_number",
        "batch_id",
        "partner",
        "msg_id",
        "length",
        "put_time",
    ]
    .map(|name| text(&message[name]));
    [number, batch, partner, destination, id, length, put]
}
