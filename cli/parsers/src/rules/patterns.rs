//! The keywords that choose which dead letters a rule is for.

use ferrymq_proto::{DeadLetter, Descriptor, Destination, Reason};
use wildmatch::WildMatch;

use super::{Fault, entries::Item, suggest};

type Read<T> = for<'a> fn(&'a Descriptor, &'a DeadLetter) -> T;
type ReadText = for<'a> fn(&'a Descriptor, &'a DeadLetter) -> &'a str;
type Symbols = &'static [(&'static str, u32)];

/// Each with the most characters that its field holds.
const TEXTS: &[(&str, usize, ReadText)] = &[
    ("APPLIDAT", 32, |it, _| &it.identity.data),
    ("APPLNAME", 28, |it, _| &it.origin.appl_name),
    ("DESTQ", 48, |_, letter| queue(&letter.destination)),
    ("DESTQM", 48, |_, letter| queue_manager(&letter.destination)),
    ("FORMAT", 8, |it, _| &it.format),
    ("REPLYQ", 48, |it, _| queue(&it.reply_to)),
    ("REPLYQM", 48, |it, _| queue_manager(&it.reply_to)),
    ("USERID", 256, |it, _| &it.identity.user),
];

const NUMBERS: &[(&str, Symbols, Read<i64>)] = &[
    ("APPLTYPE", APPL_TYPES, |it, _| it.origin.appl_type.into()),
    ("FEEDBACK", FEEDBACK, |it, _| it.feedback.into()),
    ("MSGTYPE", MESSAGE_TYPES, |it, _| it.msg_type.0.into()),
    ("PERSIST", PERSISTENCE, |it, _| it.is_persistent().into()),
    ("REASON", FEEDBACK, |_, letter| letter.reason.code().into()),
];

const APPL_TYPES: Symbols = &[
    ("MQAT_NO_CONTEXT", 0),
    ("MQAT_CICS", 1),
    ("MQAT_MVS", 2),
    ("MQAT_ZOS", 2),
    ("MQAT_IMS", 3),
    ("MQAT_AIX", 6),
    ("MQAT_UNIX", 6),
    ("MQAT_DEFAULT", 6),
    ("MQAT_QMGR", 7),
    ("MQAT_OS400", 8),
    ("MQAT_WINDOWS", 9),
    ("MQAT_WINDOWS_NT", 11),
    ("MQAT_JAVA", 28),
];

/// Wherever one of these may stand, so may the name of a reason.
const FEEDBACK: Symbols = &[
    ("MQFB_NONE", 0),
    ("MQRC_NONE", 0),
    ("MQFB_QUIT", 256),
    ("MQFB_EXPIRATION", 258),
    ("MQFB_COA", 259),
    ("MQFB_COD", 260),
    ("MQFB_XMIT_Q_MSG_ERROR", 271),
    ("MQFB_PAN", 275),
    ("MQFB_NAN", 276),
    ("MQFB_APPL_FIRST", 65_536),
];

const MESSAGE_TYPES: Symbols = &[
    ("MQMT_REQUEST", 1),
    ("MQMT_REPLY", 2),
    ("MQMT_REPORT", 4),
    ("MQMT_DATAGRAM", 8),
    ("MQMT_APPL_FIRST", 65_536),
];

const PERSISTENCE: Symbols = &[("MQPER_NOT_PERSISTENT", 0), ("MQPER_PERSISTENT", 1)];

pub enum Pattern {
    Any,
    Text(ReadText, WildMatch),
    Number(Read<i64>, u32),
}

impl Pattern {
    pub fn keywords() -> impl Iterator<Item = &'static str> {
        let texts = TEXTS.iter().map(|(keyword, ..)| *keyword);
        texts.chain(NUMBERS.iter().map(|(keyword, ..)| *keyword))
    }

    /// `None` if the item's keyword is not a pattern's.
    pub fn parse(item: &Item) -> Option<Result<Self, Fault>> {
        if let Some((_, length, read)) = TEXTS.iter().find(|(it, ..)| *it == item.keyword) {
            return Some(wildcards(item, *length).map(|pattern| Self::Text(*read, pattern)));
        }
        let (_, symbols, read) = NUMBERS.iter().find(|(it, ..)| *it == item.keyword)?;
        Some(match item.value.as_str() {
            "*" => Ok(Self::Any),
            _ => symbolic(item, symbols).map(|number| Self::Number(*read, number)),
        })
    }

    pub fn matches(&self, descriptor: &Descriptor, letter: &DeadLetter) -> bool {
        match self {
            Self::Any => true,
            Self::Text(read, pattern) => pattern.matches(read(descriptor, letter).trim_end()),
            Self::Number(read, number) => read(descriptor, letter) == i64::from(*number),
        }
    }
}

fn wildcards(item: &Item, length: usize) -> Result<WildMatch, Fault> {
    if item.value.chars().filter(|c| *c != '*').count() > length {
        let cause = format!("{} holds at most {length} characters", item.keyword);
        return Err(item.value_at.fault(cause, "Shorten the pattern."));
    }
    Ok(WildMatch::new(&item.value))
}

fn symbolic(item: &Item, symbols: Symbols) -> Result<u32, Fault> {
    let name = item.value.to_ascii_uppercase();
    let takes_reasons = symbols == FEEDBACK;
    let named = symbols.iter().find(|(symbol, _)| *symbol == name);
    let reason = Reason::from_name(&name).filter(|_| takes_reasons);
    let number = named.map(|(_, number)| *number);
    let number = number.or(reason.map(Reason::code)).or(item.number());
    number.ok_or_else(|| {
        let reasons = Reason::ALL.iter().filter(|_| takes_reasons);
        let reasons = reasons.map(|reason| format!("MQRC_{}", reason.name()));
        let known = symbols.iter().map(|(symbol, _)| (*symbol).to_owned());
        let remedy = suggest(&name, known.chain(reasons));
        item.refuse("a number, a constant's name or *", remedy)
    })
}

fn queue(destination: &Option<Destination>) -> &str {
    destination.as_ref().map_or("", |it| it.queue.as_str())
}

fn queue_manager(destination: &Option<Destination>) -> &str {
    let name = destination
        .as_ref()
        .and_then(|it| it.queue_manager.as_ref());
    name.map_or("", |name| name.as_str())
}
