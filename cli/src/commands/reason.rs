use std::process::ExitCode;

use ferrymq_proto::{
    Error, Reason,
    log_ids::{self, LogId},
};
use serde_json::{Value, json};

use crate::output;

const EXAMPLES: &str = "\
Examples:
  ferry reason 2053
  ferry reason 0x805
  ferry reason MQRC_Q_FULL
  ferry reason AMQ8003";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A reason's number or name, or a log or MQSC message id; without it, all are listed
    code: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

enum Entry {
    Reason(Reason),
    Message(LogId),
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let text = match (args.code.as_deref().map(find).transpose()?, args.json) {
        (Some(entry), false) => entry.explanation(),
        (Some(entry), true) => format!("{:#}", entry.to_json()),
        (None, false) => {
            let rows = all().map(|entry| [entry.title(), entry.texts().0.to_owned()]);
            output::table(["CODE", "MEANING"], &rows.collect::<Vec<_>>())
        }
        (None, true) => format!("{:#}", all().map(|it| it.to_json()).collect::<Value>()),
    };
    output::print(text)?;
    Ok(ExitCode::SUCCESS)
}

fn all() -> impl Iterator<Item = Entry> {
    let mut messages = [log_ids::ALL, ferrymq_mqsc::MESSAGE_IDS].concat();
    messages.sort_by_key(|message| message.id);
    messages.dedup_by_key(|message| message.id);
    let reasons = Reason::ALL.iter().copied().map(Entry::Reason);
    reasons.chain(messages.into_iter().map(Entry::Message))
}

fn find(code: &str) -> Result<Entry, Error> {
    // An id copied from a message may bring its colon along.
    let wanted = code.trim().trim_end_matches(':').to_ascii_uppercase();
    let number = match wanted.strip_prefix("0X") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => wanted.parse().ok(),
    };
    let reason = number.map(Reason::from_code);
    let reason = reason.or_else(|| Reason::from_name(&wanted));
    let found = all().find(|entry| match entry {
        Entry::Reason(known) => reason == Some(*known),
        Entry::Message(message) => {
            message.id == wanted || message.id.strip_suffix(['I', 'W', 'E', 'S']) == Some(&wanted)
        }
    });
    found.ok_or_else(|| {
        let cause = format!("{code:?} is no reason code or message id that this version knows");
        Error::new(Reason::UNKNOWN_OBJECT_NAME, cause)
            .with_remedy("Run `ferry reason` to list them.")
    })
}

impl Entry {
    fn title(&self) -> String {
        match self {
            Self::Reason(reason) => reason.to_string(),
            Self::Message(message) => message.id.to_owned(),
        }
    }

    /// The meaning and the remedy.
    fn texts(&self) -> (&'static str, &'static str) {
        match self {
            Self::Reason(reason) => (reason.meaning(), reason.remedy()),
            Self::Message(message) => (message.meaning, message.remedy),
        }
    }

    fn explanation(&self) -> String {
        let (meaning, remedy) = self.texts();
        format!("{}\n  {meaning}\n  What to do: {remedy}", self.title())
    }

    fn to_json(&self) -> Value {
        let mut object = match self {
            Self::Reason(reason) => {
                json!({ "reason": reason.code(), "reason_name": reason.name() })
            }
            Self::Message(message) => json!({ "id": message.id }),
        };
        let (meaning, remedy) = self.texts();
        object["meaning"] = meaning.into();
        object["remedy"] = remedy.into();
        object
    }
}
