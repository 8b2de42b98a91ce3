//! Every attribute, declared once, and the kinds of object that take it.
//!
//! To add one: declare it, list it under its kinds, read it in `config/`, and regenerate the
//! reference page with `UPDATE_DOCS=1 cargo test`.

mod channels;
mod clusters;
mod publishing;
mod security;
mod services;
mod stored;

use ferrymq_proto::{MAX_BODY_BYTES, TriggerMessage, v1::ObjectType};

pub(crate) use self::publishing::MAX_TOPIC_CHARS;
pub(crate) use self::{channels::*, clusters::*, security::*, services::*};
use self::{
    publishing::{COMMINFO, SUB, TOPIC},
    stored::*,
};
use crate::{
    Attribute, Domain, Kind,
    Role::{Live, Stamp},
};

/// What the table says of one [`Kind`].
pub(crate) struct Entry {
    pub object_type: ObjectType,
    pub noun: &'static str,
    /// The object whose current values are the defaults.
    pub template: Option<&'static str>,
    /// Set if the whole kind is only stored: what refuses to run because of that.
    pub lack: Option<&'static str>,
    /// In groups that kinds share.
    pub attributes: &'static [&'static [Attribute]],
}

pub(crate) const fn entry(kind: Kind) -> &'static Entry {
    match kind {
        Kind::QueueManager => &QMGR,
        Kind::LocalQueue => &QLOCAL,
        Kind::AliasQueue => &QALIAS,
        Kind::RemoteQueue => &QREMOTE,
        Kind::ModelQueue => &QMODEL,
        Kind::Sender => &SENDER,
        Kind::Server => &SERVER,
        Kind::Receiver => &RECEIVER,
        Kind::Requester => &REQUESTER,
        Kind::ClusterSender => &CLUSTER_SENDER,
        Kind::ClusterReceiver => &CLUSTER_RECEIVER,
        Kind::ServerConnection => &SERVER_CONNECTION,
        Kind::Listener => &LISTENER,
        Kind::Process => &PROCESS,
        Kind::Namelist => &NAMELIST,
        Kind::AmqpChannel => &AMQP,
        Kind::MqttChannel => &MQTT,
        Kind::ClientConnection => &CLIENT_CONNECTION,
        Kind::PasswordLogin => &IDPWOS,
        Kind::LdapLogin => &IDPWLDAP,
        Kind::RevocationDirectory => &CRLLDAP,
        Kind::RevocationResponder => &OCSP,
        Kind::Service => &SERVICE,
        Kind::Topic => &TOPIC,
        Kind::Subscription => &SUB,
        Kind::Multicast => &COMMINFO,
    }
}

#[rustfmt::skip]
const QMGR: Entry = Entry {
    object_type: ObjectType::Qmgr,
    noun: "queue manager",
    template: None,
    lack: None,
    attributes: &[&[
        ACTCHL, ALTDATE, ALTTIME, CCSID, CLWLMRUC, QMGR_CLWLUSEQ, DEADQ, DEFCLXQ, DEFXMITQ, DESCR,
        MAXCHL, MAXHANDS, QMGR_MAXMSGL, MAXPROPL, MAXUMSGS, PERFMEV, QMID, QMNAME, VERSION, REPOS, REPOSNL,
        TRIGINT,
    ], QMGR_SECURITY, QMGR_STORED],
};

#[rustfmt::skip]
const QLOCAL: Entry = Entry {
    object_type: ObjectType::Qlocal,
    noun: "local queue",
    template: Some("SYSTEM.DEFAULT.LOCAL.QUEUE"),
    lack: None,
    attributes: &[&[
        ALTDATE, ALTTIME, BOQNAME, BOTHRESH, CLCHNAME, QUEUE_CLUSNL, QUEUE_CLUSTER, QUEUE_CLWLPRTY,
        QUEUE_CLWLRANK, QUEUE_CLWLUSEQ, CRDATE, CRTIME, CURDEPTH, DEFBIND, DEFPRTY, DEFPSIST,
        DEFSOPT, QLOCAL_DEFTYPE, DESCR, DISTL, GET, HARDENBO, INITQ, IPPROCS, MAXDEPTH,
        QUEUE_MAXMSGL, MSGDLVSQ, OPPROCS, QUEUE_PROCESS, PUT, QDEPTHHI, QDEPTHLO, QDPHIEV, QDPLOEV,
        QDPMAXEV, SHARE, TRIGDATA, TRIGDPTH, TRIGGER, TRIGMPRI, TRIGTYPE, USAGE,
    ], STREAMING, ANY_QUEUE, READ_QUEUE, NAMED_QUEUE, HOLDING_QUEUE],
};

#[rustfmt::skip]
const QMODEL: Entry = Entry {
    object_type: ObjectType::Qmodel,
    noun: "model queue",
    template: Some("SYSTEM.DEFAULT.MODEL.QUEUE"),
    lack: None,
    attributes: &[&[
        ALTDATE, ALTTIME, BOQNAME, BOTHRESH, CRDATE, CRTIME, DEFPRTY, DEFPSIST, QMODEL_DEFSOPT,
        QMODEL_DEFTYPE, DESCR, DISTL, GET, HARDENBO, INITQ, MAXDEPTH, QUEUE_MAXMSGL, MSGDLVSQ,
        QUEUE_PROCESS, PUT, QDEPTHHI, QDEPTHLO, QDPHIEV, QDPLOEV, QDPMAXEV, QMODEL_SHARE, TRIGDATA,
        TRIGDPTH, TRIGGER, TRIGMPRI, TRIGTYPE, USAGE,
    ], &[CLCHNAME], STREAMING, ANY_QUEUE, READ_QUEUE, HOLDING_QUEUE],
};

#[rustfmt::skip]
const QALIAS: Entry = Entry {
    object_type: ObjectType::Qalias,
    noun: "queue alias",
    template: Some("SYSTEM.DEFAULT.ALIAS.QUEUE"),
    lack: None,
    attributes: &[&[
        ALTDATE, ALTTIME, QUEUE_CLUSNL, QUEUE_CLUSTER, QUEUE_CLWLPRTY, QUEUE_CLWLRANK, DEFBIND,
        DEFPRTY, DEFPSIST, DESCR, GET, PUT, TARGET, TARGTYPE,
    ], ANY_QUEUE, READ_QUEUE, NAMED_QUEUE],
};

#[rustfmt::skip]
const QREMOTE: Entry = Entry {
    object_type: ObjectType::Qremote,
    noun: "remote queue",
    template: Some("SYSTEM.DEFAULT.REMOTE.QUEUE"),
    lack: None,
    attributes: &[&[
        ALTDATE, ALTTIME, QUEUE_CLUSNL, QUEUE_CLUSTER, QUEUE_CLWLPRTY, QUEUE_CLWLRANK, DEFBIND,
        DEFPRTY, DEFPSIST, DESCR, PUT, RNAME, RQMNAME, QREMOTE_XMITQ,
    ], ANY_QUEUE, NAMED_QUEUE],
};

#[rustfmt::skip]
const LISTENER: Entry = Entry {
    object_type: ObjectType::Listener,
    noun: "listener",
    template: Some("SYSTEM.DEFAULT.LISTENER.TCP"),
    lack: None,
    attributes: &[&[
        ALTDATE, ALTTIME, CONTROL, DESCR, IPADDR, PORT, LISTENER_TRPTYPE,
    ], LISTENER_STORED],
};

#[rustfmt::skip]
const PROCESS: Entry = Entry {
    object_type: ObjectType::Process,
    noun: "process",
    template: Some("SYSTEM.DEFAULT.PROCESS"),
    lack: None,
    attributes: &[&[
        ALTDATE, ALTTIME, APPLICID, APPLTYPE, DESCR, ENVRDATA, USERDATA,
    ]],
};

#[rustfmt::skip]
const NAMELIST: Entry = Entry {
    object_type: ObjectType::Namelist,
    noun: "namelist",
    template: Some("SYSTEM.DEFAULT.NAMELIST"),
    lack: None,
    attributes: &[&[
        ALTDATE, ALTTIME, DESCR, NAMCOUNT, NAMES,
    ], &[NLTYPE]],
};

pub(crate) const DEAD_LETTER_QUEUE: &str = "SYSTEM.DEAD.LETTER.QUEUE";
pub(crate) const MAX: u32 = 999_999_999;
const MAX_SECONDS: u32 = 999_999;
pub(crate) const LONGEST_MESSAGE: u32 = MAX_BODY_BYTES as u32;
const FOUR_MIB: u32 = 4 << 20;
const ENABLED_OR_NOT: &[&str] = &["ENABLED", "DISABLED"];
const DISABLED_OR_NOT: &[&str] = &["DISABLED", "ENABLED"];
const MAX_NAMES: u32 = 256;

// Every object

pub(crate) const DESCR: Attribute = Attribute::text("DESCR", 64).means("A description.");
pub(crate) const ALTDATE: Attribute = Attribute::text("ALTDATE", 10)
    .is(Stamp)
    .means("The date of the last DEFINE or ALTER, in UTC.");
pub(crate) const ALTTIME: Attribute = Attribute::text("ALTTIME", 8)
    .is(Stamp)
    .means("The time of the last DEFINE or ALTER, in UTC.");

// The queue manager

const CCSID: Attribute = Attribute::number("CCSID", 1..=65_535, 1208)
    .idle("Has no effect: its own text is UTF-8, and each message names its character set.");
pub(crate) const DEADQ: Attribute = Attribute::new("DEADQ", Domain::QueueName)
    .by_default(DEAD_LETTER_QUEUE)
    .means("The queue for messages that cannot be delivered. Blank: channels hold them.");
pub(crate) const DEFXMITQ: Attribute = Attribute::new("DEFXMITQ", Domain::QueueName)
    .means("The transmission queue for queue managers that have no other route.");
pub(crate) const MAXCHL: Attribute = Attribute::number("MAXCHL", 1..=MAX, 10_000).means(
    "The most channel instances that are neither INACTIVE nor STOPPED; MaxChannels in qm.ini. \
     Clients on a SVRCONN count, but never keep a message channel out.",
);
pub(crate) const ACTCHL: Attribute = Attribute::number("ACTCHL", 1..=MAX, 10_000)
    .means("The most of those that are connected at once; MaxActiveChannels in qm.ini.");
pub(crate) const MAXHANDS: Attribute = Attribute::number("MAXHANDS", 0..=MAX, 256)
    .means("The most handles that one connection may have open.");
pub(crate) const QMGR_MAXMSGL: Attribute =
    Attribute::number("MAXMSGL", 32_768..=LONGEST_MESSAGE, FOUR_MIB)
        .means("The longest message on any queue, in bytes.");
pub(crate) const MAXPROPL: Attribute =
    Attribute::choice_or_number("MAXPROPL", &["NOLIMIT"], LONGEST_MESSAGE)
        .means("The most bytes of properties on one message. More than 1 MiB is never taken.");
pub(crate) const MAXUMSGS: Attribute = Attribute::number("MAXUMSGS", 1..=MAX, 10_000)
    .means("The most puts and gets in one unit of work.");
pub(crate) const PERFMEV: Attribute = Attribute::choice("PERFMEV", DISABLED_OR_NOT)
    .means("Whether queues' depth events are put on SYSTEM.ADMIN.PERFM.EVENT.");
pub(crate) const QMNAME: Attribute = Attribute::new("QMNAME", Domain::QueueManagerName)
    .is(Stamp)
    .means("Its name.");
pub(crate) const TRIGINT: Attribute = Attribute::number("TRIGINT", 0..=MAX, MAX)
    .means("Milliseconds after which a put triggers a TRIGTYPE(FIRST) queue that is not empty.");
const VERSION: Attribute = Attribute::text("VERSION", 8)
    .is(Live)
    .means("FerryMQ's version, as four numbers of two digits.");
const QMID: Attribute = Attribute::text("QMID", 128)
    .is(Live)
    .means("Tells this queue manager from any other that has had its name.");

// Queues

pub(crate) const PUT: Attribute =
    Attribute::choice("PUT", ENABLED_OR_NOT).means("Whether messages may be put.");
pub(crate) const DEFPSIST: Attribute = Attribute::choice("DEFPSIST", &["NO", "YES"])
    .means("Whether a message is persistent, when its sender leaves that to the queue.");
pub(crate) const DEFPRTY: Attribute = Attribute::number("DEFPRTY", 0..=9, 0)
    .means("A message's priority, when its sender leaves that to the queue.");

pub(crate) const CRDATE: Attribute = Attribute::text("CRDATE", 10)
    .is(Stamp)
    .means("The date of its creation, in UTC.");
pub(crate) const CRTIME: Attribute = Attribute::text("CRTIME", 8)
    .is(Stamp)
    .means("The time of its creation, in UTC.");
const CURDEPTH: Attribute = Attribute::number("CURDEPTH", 0..=MAX, 0)
    .is(Live)
    .means("The messages that it holds, including uncommitted puts and those in doubt.");
const IPPROCS: Attribute = Attribute::number("IPPROCS", 0..=MAX, 0)
    .is(Live)
    .means("The handles open for input.");
const OPPROCS: Attribute = Attribute::number("OPPROCS", 0..=MAX, 0)
    .is(Live)
    .means("The handles open for output.");
pub(crate) const DEFSOPT: Attribute = Attribute::choice("DEFSOPT", &["SHARED", "EXCL"])
    .means("How it is opened for input, when the application leaves that to the queue.");
pub(crate) const GET: Attribute =
    Attribute::choice("GET", ENABLED_OR_NOT).means("Whether messages may be got.");
pub(crate) const MAXDEPTH: Attribute = Attribute::number("MAXDEPTH", 0..=MAX, 5_000)
    .means("The most messages that it holds. A put beyond that fails with 2053.");
pub(crate) const QUEUE_MAXMSGL: Attribute =
    Attribute::number("MAXMSGL", 0..=LONGEST_MESSAGE, FOUR_MIB)
        .means("The longest message, in bytes. The queue manager's MAXMSGL applies too.");
pub(crate) const MSGDLVSQ: Attribute = Attribute::choice("MSGDLVSQ", &["PRIORITY", "FIFO"])
    .means("The order of delivery: highest priority first, or as the messages arrived.");
pub(crate) const SHARE: Attribute = Attribute::new("SHARE", Domain::Flag { default: true })
    .means("Whether several handles may have it open for input at once.");
pub(crate) const USAGE: Attribute = Attribute::choice("USAGE", &["NORMAL", "XMITQ"])
    .means("XMITQ makes it a transmission queue, where messages wait for a sender channel.");
pub(crate) const BOTHRESH: Attribute = Attribute::number("BOTHRESH", 0..=MAX, 0)
    .means("The backouts after which a consumer moves a message to BOQNAME; 0 means never.");
pub(crate) const BOQNAME: Attribute = Attribute::new("BOQNAME", Domain::QueueName)
    .means("The queue for messages that reach BOTHRESH. Blank: the dead-letter queue.");
const HARDENBO: Attribute = Attribute::new("HARDENBO", Domain::Flag { default: true })
    .idle("Has no effect: backout counts are always written to disk.");
const DISTL: Attribute = Attribute::choice("DISTL", &["NO", "YES"])
    .idle("Has no effect: every partner takes distribution lists.");
pub(crate) const QLOCAL_DEFTYPE: Attribute =
    Attribute::choice("DEFTYPE", &["PREDEFINED", "TEMPDYN", "PERMDYN"])
        .is(Stamp)
        .means("Whether it was defined, or made by opening a model queue.");

const QMODEL_DEFTYPE: Attribute = Attribute::choice("DEFTYPE", &["TEMPDYN", "PERMDYN"])
    .means("Whether a queue made from it ends with the handle that made it, or stays.");
const QMODEL_DEFSOPT: Attribute =
    Attribute::choice("DEFSOPT", &["EXCL", "SHARED"]).means(DEFSOPT.help());
const QMODEL_SHARE: Attribute =
    Attribute::new("SHARE", Domain::Flag { default: false }).means(SHARE.help());

pub(crate) const TARGET: Attribute = Attribute::new("TARGET", Domain::QueueName)
    .formerly("TARGQ")
    .means("The local or remote queue that it stands for. Also written TARGQ.");
pub(crate) const TARGTYPE: Attribute = Attribute::choice("TARGTYPE", &["QUEUE", "TOPIC"])
    .lacking(&["TOPIC"])
    .means("What TARGET names. Topics are not offered, so with TOPIC the alias does not open.");

pub(crate) const RNAME: Attribute = Attribute::new("RNAME", Domain::QueueName)
    .means("The queue's name at its own queue manager. Blank makes a queue manager alias.");
pub(crate) const RQMNAME: Attribute = Attribute::new("RQMNAME", Domain::QueueManagerName)
    .means("The queue manager that has the queue.");
pub(crate) const QREMOTE_XMITQ: Attribute = Attribute::new("XMITQ", Domain::QueueName)
    .means("The transmission queue. Blank: the one named as RQMNAME, or else DEFXMITQ.");

pub(crate) const CAPEXPRY: Attribute = Attribute::choice_or_number("CAPEXPRY", &["NOLIMIT"], MAX)
    .means("The longest lifetime of a message put through it, in tenths of a second.");
pub(crate) const QUEUE_CUSTOM: Attribute = Attribute::text("CUSTOM", 128)
    .means("CAPEXPRY(n) here is the older way to set CAPEXPRY. Anything else is only stored.");

// Streaming

const STREAMING: &[Attribute] = &[STREAMQ, STRMQOS];
pub(crate) const STREAMQ: Attribute = Attribute::new("STREAMQ", Domain::QueueName)
    .means("A queue that gets a copy of each message, in the same commit.");
pub(crate) const STRMQOS: Attribute = Attribute::choice("STRMQOS", &["BESTEF", "MUSTDUP"])
    .means("Whether a copy that STREAMQ cannot take is left out, or fails the put.");

// Depth events

pub(crate) const QDEPTHHI: Attribute = Attribute::number("QDEPTHHI", 0..=100, 80)
    .means("The depth for a high event, as a percentage of MAXDEPTH.");
pub(crate) const QDEPTHLO: Attribute = Attribute::number("QDEPTHLO", 0..=100, 20)
    .means("The depth for a low event, as a percentage of MAXDEPTH.");
pub(crate) const QDPHIEV: Attribute = Attribute::choice("QDPHIEV", DISABLED_OR_NOT)
    .means("Whether a put that reaches QDEPTHHI makes an event. The event disables this.");
pub(crate) const QDPLOEV: Attribute = Attribute::choice("QDPLOEV", DISABLED_OR_NOT)
    .means("Whether a get that reaches QDEPTHLO makes an event. The event disables this.");
pub(crate) const QDPMAXEV: Attribute = Attribute::choice("QDPMAXEV", ENABLED_OR_NOT)
    .means("Whether a put refused at MAXDEPTH makes an event. The event disables this.");

// Triggering

pub(crate) const TRIGGER: Attribute = Attribute::new("TRIGGER", Domain::Flag { default: false })
    .means("Whether messages that arrive cause trigger messages on INITQ.");
pub(crate) const TRIGTYPE: Attribute =
    Attribute::choice("TRIGTYPE", &["FIRST", "EVERY", "DEPTH", "NONE"])
        .means("Which messages trigger: the first, each one, or the one that reaches TRIGDPTH.");
pub(crate) const TRIGDPTH: Attribute = Attribute::number("TRIGDPTH", 1..=MAX, 1)
    .means("How many messages TRIGTYPE(DEPTH) waits for. That trigger then sets NOTRIGGER.");
pub(crate) const TRIGMPRI: Attribute = Attribute::number("TRIGMPRI", 0..=9, 0)
    .means("The lowest priority that counts for triggering.");
pub(crate) const TRIGDATA: Attribute =
    Attribute::field("TRIGDATA", TriggerMessage::TRIGGER_DATA_BYTES)
        .means("Text that is copied into its trigger messages.");
pub(crate) const INITQ: Attribute = Attribute::new("INITQ", Domain::QueueName)
    .means("The initiation queue, where a trigger monitor waits for its trigger messages.");
pub(crate) const QUEUE_PROCESS: Attribute = Attribute::new("PROCESS", Domain::ProcessName)
    .means("The process definition that names the program to trigger.");

pub(crate) const APPLICID: Attribute =
    Attribute::field("APPLICID", TriggerMessage::APPLICATION_ID_BYTES)
        .means("The program that a trigger monitor starts.");
pub(crate) const APPLTYPE: Attribute = Attribute::choice_or_number(
    "APPLTYPE",
    &[
        "UNIX",
        "DEF",
        "WINDOWSNT",
        "CICS",
        "MVS",
        "IMS",
        "OS400",
        "WINDOWS",
    ],
    MAX,
)
.means("The type of program, for the trigger monitor. DEF means UNIX.");
pub(crate) const ENVRDATA: Attribute =
    Attribute::field("ENVRDATA", TriggerMessage::ENVIRONMENT_BYTES)
        .means("Text for the trigger monitor, which is copied into trigger messages.");
pub(crate) const USERDATA: Attribute =
    Attribute::field("USERDATA", TriggerMessage::USER_DATA_BYTES)
        .means("Text for the program, which is copied into trigger messages.");

// Namelists

pub(crate) const NAMES: Attribute = Attribute::new(
    "NAMES",
    Domain::Names {
        max_items: MAX_NAMES as usize,
    },
)
.means("The names, in order. The objects need not exist.");
pub(crate) const NAMCOUNT: Attribute = Attribute::number("NAMCOUNT", 0..=MAX_NAMES, 0)
    .is(Stamp)
    .means("How many names it holds.");

// Listeners

pub(crate) const CONTROL: Attribute =
    Attribute::choice("CONTROL", &["MANUAL", "QMGR", "STARTONLY"])
        .means("With QMGR or STARTONLY, it starts whenever the queue manager does.");
pub(crate) const IPADDR: Attribute =
    Attribute::new("IPADDR", Domain::Host).means("The address to listen on. Blank means all.");
pub(crate) const PORT: Attribute =
    Attribute::number("PORT", 0..=65_535, 0).means("The port, on both UDP and TCP; 0 means 1414.");
const OTHER_TRANSPORTS: &[&str] = &["LU62", "NETBIOS", "SPX"];
const LISTENER_TRPTYPE: Attribute = Attribute::choice("TRPTYPE", &["TCP", "LU62", "NETBIOS", "SPX"])
    .lacking(OTHER_TRANSPORTS)
    .means("TCP stands for both transports: QUIC on UDP, and TLS on TCP. With another, it refuses to start.");
