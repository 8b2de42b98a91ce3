//! Attributes that scripts and dumps set, and that nothing here acts on.

use super::{CAPEXPRY, LONGEST_MESSAGE, MAX, QUEUE_CUSTOM};
use crate::{Attribute, Domain, Role::Stamp};

pub(super) const UNUSED: &str = "Has no effect.";
const NO_STATISTICS: &str =
    "Has no effect: no accounting, statistics or activity messages are written.";
const NO_EVENT: &str =
    "Has no effect: no such events are written. The log has refusals, changes and channel events.";
const NO_MEDIA: &str = "Has no effect: `ferry backup` takes the place of media images.";
const NO_TOPICS: &str = "Has no effect: topics are not offered.";
const FOR_MAINFRAMES: &str = "Has no effect: it is for z/OS.";
const FOR_OTHER_TRANSPORTS: &str = "Has no effect: it is for LU 6.2, NetBIOS or SPX.";
const NO_LOGIN: &str = "Has no effect: it is for security exits and LU 6.2.";

const LEVELS: &[&str] = &["QMGR", "OFF", "LOW", "MEDIUM", "HIGH"];
const OWN_LEVELS: &[&str] = &["OFF", "LOW", "MEDIUM", "HIGH", "NONE"];

const fn choice(
    keyword: &'static str,
    choices: &'static [&'static str],
    help: &'static str,
) -> Attribute {
    Attribute::choice(keyword, choices).idle(help)
}

const fn number(keyword: &'static str, default: u32, help: &'static str) -> Attribute {
    Attribute::number(keyword, 0..=MAX, default).idle(help)
}

const fn text(keyword: &'static str, help: &'static str) -> Attribute {
    Attribute::text(keyword, 1024).idle(help)
}

const fn disabled(keyword: &'static str, help: &'static str) -> Attribute {
    choice(keyword, &["DISABLED", "ENABLED"], help)
}

pub(super) const fn unused_text(keyword: &'static str) -> Attribute {
    text(keyword, UNUSED)
}

pub(super) const fn unused_number(keyword: &'static str, default: u32) -> Attribute {
    number(keyword, default, UNUSED)
}

pub(super) const fn unused_choice(
    keyword: &'static str,
    choices: &'static [&'static str],
) -> Attribute {
    choice(keyword, choices, UNUSED)
}

const fn fixed(keyword: &'static str, value: &'static str, help: &'static str) -> Attribute {
    Attribute::text(keyword, 48)
        .by_default(value)
        .is(Stamp)
        .means(help)
}

#[rustfmt::skip]
pub(super) const QMGR_STORED: &[Attribute] = &[
    disabled("ACCTCONO", NO_STATISTICS),
    number("ACCTINT", 1800, NO_STATISTICS),
    choice("ACCTMQI", &["OFF", "ON"], NO_STATISTICS),
    choice("ACCTQ", &["OFF", "ON", "NONE"], NO_STATISTICS),
    choice("ACTIVREC", &["MSG", "QUEUE", "DISABLED"], NO_STATISTICS),
    disabled("ACTVCONO", NO_STATISTICS),
    choice("ACTVTRC", &["OFF", "ON"], NO_STATISTICS),
    disabled("AUTHOREV", NO_EVENT),
    disabled("CHADEV", NO_EVENT),
    choice("CHLEV", &["DISABLED", "ENABLED", "EXCEPTION"], NO_EVENT),
    text("CLWLDATA", "Has no effect: it is for CLWLEXIT."),
    Attribute::number("CLWLLEN", 0..=LONGEST_MESSAGE, 100).idle("Has no effect: it is for CLWLEXIT."),
    choice("CMDEV", &["DISABLED", "ENABLED", "NODISPLAY"], NO_EVENT),
    Attribute::number("CMDLEVEL", 0..=MAX, 930).is(Stamp).means("The level of MQSC that it reads."),
    fixed("COMMANDQ", "SYSTEM.ADMIN.COMMAND.QUEUE", "The queue for commands that are sent as messages."),
    disabled("CONFIGEV", NO_EVENT),
    text("CUSTOM", UNUSED),
    fixed("DISTL", "YES", "It takes distribution lists."),
    Attribute::choice_or_number("IMGINTVL", &["OFF"], MAX).idle(NO_MEDIA),
    Attribute::choice_or_number("IMGLOGLN", &["OFF"], MAX).idle(NO_MEDIA),
    choice("IMGRCOVO", &["YES", "NO"], NO_MEDIA),
    choice("IMGRCOVQ", &["YES", "NO"], NO_MEDIA),
    choice("IMGSCHED", &["MANUAL", "AUTO"], NO_MEDIA),
    disabled("INHIBTEV", NO_EVENT),
    choice("IPADDRV", &["IPV4", "IPV6"], "Has no effect: each address of a host name is tried."),
    disabled("LOCALEV", NO_EVENT),
    disabled("LOGGEREV", NO_EVENT),
    Attribute::choice_or_number("MARKINT", &["NOLIMIT"], MAX).idle("Has no effect: a browse marks no message."),
    Attribute::number("MAXPRTY", 9..=9, 9).is(Stamp).means("The highest priority."),
    choice("MONACLS", LEVELS, NO_STATISTICS),
    choice("MONCHL", OWN_LEVELS, NO_STATISTICS),
    choice("MONQ", OWN_LEVELS, NO_STATISTICS),
    choice("OTELPCTL", &["MANUAL", "AUTO"], NO_STATISTICS),
    choice("OTELTRAC", &["OFF", "ON", "NONE"], NO_STATISTICS),
    text("PARENT", NO_TOPICS),
    fixed("PLATFORM", "UNIX", "The family of its operating system."),
    choice("PSCLUS", &["ENABLED", "DISABLED"], NO_TOPICS),
    choice("PSMODE", &["ENABLED", "COMPAT", "DISABLED"], NO_TOPICS),
    choice("PSNPMSG", &["DISCARD", "KEEP"], NO_TOPICS),
    choice("PSNPRES", &["NORMAL", "SAFE", "DISCARD", "KEEP"], NO_TOPICS),
    number("PSRTYCNT", 5, NO_TOPICS),
    choice("PSSYNCPT", &["IFPER", "YES"], NO_TOPICS),
    disabled("REMOTEEV", NO_EVENT),
    choice("REVDNS", &["ENABLED", "DISABLED"], "Has no effect: callers' host names are never looked up."),
    choice("ROUTEREC", &["MSG", "QUEUE", "DISABLED"], "Has no effect: `ferry route` traces a path."),
    choice("SCHINIT", &["QMGR", "MANUAL"], "Has no effect: channels start by themselves."),
    choice("SCMDSERV", &["QMGR", "MANUAL"], "Has no effect: the command server starts with the queue manager."),
    disabled("SSLEV", NO_EVENT),
    choice("STATACLS", LEVELS, NO_STATISTICS),
    choice("STATCHL", OWN_LEVELS, NO_STATISTICS),
    number("STATINT", 1800, NO_STATISTICS),
    choice("STATMQI", &["OFF", "ON"], NO_STATISTICS),
    choice("STATQ", &["OFF", "ON", "NONE", "EXTENDED"], NO_STATISTICS),
    choice("STRSTPEV", &["ENABLED", "DISABLED"], NO_EVENT),
    fixed("SYNCPT", "AVAILABLE", "It has units of work."),
    number("TREELIFE", 1800, NO_TOPICS),
];

#[rustfmt::skip]
pub(super) const ANY_QUEUE: &[Attribute] = &[
    CAPEXPRY, QUEUE_CUSTOM,
    choice("DEFPRESP", &["SYNC", "ASYNC"], "Has no effect: a program chooses whether to pipeline its puts."),
    choice("OTELPCTL", &["QMGR", "MANUAL", "AUTO"], NO_STATISTICS),
    choice("OTELTRAC", &["QMGR", "OFF", "ON"], NO_STATISTICS),
    choice("QSGDISP", &["QMGR"], FOR_MAINFRAMES),
];

/// Of all but remote queues.
#[rustfmt::skip]
pub(super) const READ_QUEUE: &[Attribute] = &[
    choice("DEFREADA", &["NO", "YES", "DISABLED"], "Has no effect: a consumer is sent messages ahead, and loses none by it."),
    Attribute::choice("PROPCTL", &["COMPAT", "NONE", "ALL", "FORCE", "V6COMPAT"]).means("Which properties an MQGET without a message handle finds in an MQRFH2. FORCE puts them there even with one."),
];

/// Of all but models.
pub(super) const NAMED_QUEUE: &[Attribute] = &[choice(
    "SCOPE",
    &["QMGR", "CELL"],
    "Has no effect: there is no cell directory.",
)];

#[rustfmt::skip]
pub(super) const HOLDING_QUEUE: &[Attribute] = &[
    choice("ACCTQ", &["QMGR", "ON", "OFF"], NO_STATISTICS),
    text("CFSTRUCT", FOR_MAINFRAMES),
    choice("IMGRCOVQ", &["QMGR", "YES", "NO"], NO_MEDIA),
    choice("INDXTYPE", &["NONE", "MSGID", "CORRELID", "GROUPID", "MSGTOKEN"], "Has no effect: indexes are built when a get needs one."),
    Attribute::choice_or_number("MAXFSIZE", &["DEFAULT"], MAX).idle("Has no effect: a queue has no file of its own."),
    choice("MONQ", LEVELS, NO_STATISTICS),
    choice("NPMCLASS", &["NORMAL", "HIGH"], "Has no effect: only persistent messages outlast a restart."),
    choice("QSVCIEV", &["NONE", "HIGH", "OK"], NO_EVENT),
    number("QSVCINT", MAX, NO_EVENT),
    number("RETINTVL", MAX, "Has no effect: it is a note for housekeeping scripts."),
    choice("STATQ", &["QMGR", "ON", "OFF", "EXTENDED"], NO_STATISTICS),
    text("STGCLASS", FOR_MAINFRAMES),
];

pub(super) const NLTYPE: Attribute = choice(
    "NLTYPE",
    &["NONE", "QUEUE", "Q", "CLUSTER", "AUTHINFO"],
    FOR_MAINFRAMES,
);

#[rustfmt::skip]
pub(super) const LISTENER_STORED: &[Attribute] = &[
    number("ADAPTER", 0, FOR_OTHER_TRANSPORTS),
    number("BACKLOG", 0, "Has no effect: 1,024 callers may wait."),
    number("COMMANDS", 0, FOR_OTHER_TRANSPORTS),
    text("LOCLNAME", FOR_OTHER_TRANSPORTS),
    number("NTBNAMES", 0, FOR_OTHER_TRANSPORTS),
    number("SESSIONS", 0, FOR_OTHER_TRANSPORTS),
    number("SOCKET", 0, FOR_OTHER_TRANSPORTS),
    TPNAME,
];

// Channels

pub(super) const MONCHL: Attribute = choice("MONCHL", LEVELS, NO_STATISTICS);
pub(super) const MODENAME: Attribute = text("MODENAME", FOR_OTHER_TRANSPORTS);
pub(super) const TPNAME: Attribute = text("TPNAME", FOR_OTHER_TRANSPORTS);
pub(super) const MCANAME: Attribute = unused_text("MCANAME");
pub(super) const MCATYPE: Attribute = choice(
    "MCATYPE",
    &["PROCESS", "THREAD"],
    "Has no effect: agents run within the queue manager.",
);

pub(super) const LOGIN: &[Attribute] = &[
    text("PASSWORD", NO_LOGIN).secret(),
    text("USERID", NO_LOGIN),
];

#[rustfmt::skip]
pub(super) const SENDING: &[Attribute] = &[
    MCANAME, MCATYPE, MODENAME, TPNAME,
    choice("PROPCTL", &["COMPAT", "NONE", "ALL"], "Has no effect: properties always travel beside the body."),
];

const NO_EXITS: &str = "Exits are not offered, so the channel refuses to run.";
const FOR_AN_EXIT: &str = "Has no effect: it is for an exit.";
const LIST: Domain = Domain::Texts { max_chars: 999 };

#[rustfmt::skip]
pub(super) const EXITS: &[Attribute] = &[
    Attribute::text("SCYEXIT", 128).missing(NO_EXITS), text("SCYDATA", FOR_AN_EXIT),
    Attribute::new("SENDEXIT", LIST).missing(NO_EXITS), Attribute::new("SENDDATA", LIST).idle(FOR_AN_EXIT),
    Attribute::new("RCVEXIT", LIST).missing(NO_EXITS), Attribute::new("RCVDATA", LIST).idle(FOR_AN_EXIT),
];

#[rustfmt::skip]
pub(super) const MESSAGE_CHANNEL: &[Attribute] = &[
    MONCHL, choice("STATCHL", LEVELS, NO_STATISTICS),
    Attribute::new("MSGEXIT", LIST).missing(NO_EXITS), Attribute::new("MSGDATA", LIST).idle(FOR_AN_EXIT),
];

pub(super) const MREXIT: Attribute = Attribute::text("MREXIT", 128).missing(NO_EXITS);
pub(super) const MRDATA: Attribute = text("MRDATA", FOR_AN_EXIT);
