//! Every attribute, declared once, and the kinds of object that take it.
//!
//! To add one: declare it, list it under its kinds, read it in `config.rs`, take it out of
//! `not_offered.rs`, and regenerate the reference page with `UPDATE_DOCS=1 cargo test`.

use ferrymq_proto::{MAX_BODY_BYTES, v1::ObjectType};

use crate::{
    Attribute, Domain, Kind,
    Role::{Live, Required, Stamp, Subtype},
};

/// What the table says of one [`Kind`].
pub(crate) struct Entry {
    pub object_type: ObjectType,
    pub noun: &'static str,
    /// The object whose current values are the defaults.
    pub template: Option<&'static str>,
    pub attributes: &'static [Attribute],
}

pub(crate) const fn entry(kind: Kind) -> &'static Entry {
    match kind {
        Kind::QueueManager => &QMGR,
        Kind::LocalQueue => &QLOCAL,
        Kind::RemoteQueue => &QREMOTE,
        Kind::Sender => &SENDER,
        Kind::Receiver => &RECEIVER,
        Kind::Listener => &LISTENER,
    }
}

#[rustfmt::skip]
const QMGR: Entry = Entry {
    object_type: ObjectType::Qmgr,
    noun: "queue manager",
    template: None,
    attributes: &[
        ALTDATE, ALTTIME, DEFXMITQ, DESCR, MAXHANDS, QMGR_MAXMSGL, MAXUMSGS, QMID,
    ],
};

#[rustfmt::skip]
const QLOCAL: Entry = Entry {
    object_type: ObjectType::Qlocal,
    noun: "local queue",
    template: Some("SYSTEM.DEFAULT.LOCAL.QUEUE"),
    attributes: &[
        ALTDATE, ALTTIME, CRDATE, CRTIME, CURDEPTH, DEFPRTY, DEFPSIST, DEFSOPT, DESCR, GET,
        IPPROCS, MAXDEPTH, QUEUE_MAXMSGL, MSGDLVSQ, OPPROCS, PUT, SHARE, USAGE,
    ],
};

#[rustfmt::skip]
const QREMOTE: Entry = Entry {
    object_type: ObjectType::Qremote,
    noun: "remote queue",
    template: Some("SYSTEM.DEFAULT.REMOTE.QUEUE"),
    attributes: &[
        ALTDATE, ALTTIME, DEFPRTY, DEFPSIST, DESCR, PUT, RNAME, RQMNAME, QREMOTE_XMITQ,
    ],
};

#[rustfmt::skip]
const SENDER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "sender channel",
    template: Some("SYSTEM.DEF.SENDER"),
    attributes: &[
        channel_type(&["SDR"]), ALTDATE, ALTTIME, BATCHSZ, CONNAME, DESCR, DISCINT, SENDER_HBINT,
        LONGRTY, LONGTMR, CHANNEL_MAXMSGL, NPMSPEED, SHORTRTY, SHORTTMR, TRPTYPE, SENDER_XMITQ,
    ],
};

#[rustfmt::skip]
const RECEIVER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "receiver channel",
    template: Some("SYSTEM.DEF.RECEIVER"),
    attributes: &[
        channel_type(&["RCVR"]), ALTDATE, ALTTIME, BATCHSZ, DESCR, RECEIVER_HBINT,
        CHANNEL_MAXMSGL, NPMSPEED, TRPTYPE,
    ],
};

#[rustfmt::skip]
const LISTENER: Entry = Entry {
    object_type: ObjectType::Listener,
    noun: "listener",
    template: Some("SYSTEM.DEFAULT.LISTENER.TCP"),
    attributes: &[
        ALTDATE, ALTTIME, CONTROL, DESCR, IPADDR, PORT, TRPTYPE,
    ],
};

const MAX: u32 = 999_999_999;
const MAX_SECONDS: u32 = 999_999;
const LONGEST_MESSAGE: u32 = MAX_BODY_BYTES as u32;
const FOUR_MIB: u32 = 4 << 20;
const ENABLED_OR_NOT: &[&str] = &["ENABLED", "DISABLED"];

// Every object

pub(crate) const DESCR: Attribute = Attribute::text("DESCR", 64).means("A description.");
pub(crate) const ALTDATE: Attribute = Attribute::text("ALTDATE", 10)
    .is(Stamp)
    .means("The date of the last DEFINE or ALTER, in UTC.");
pub(crate) const ALTTIME: Attribute = Attribute::text("ALTTIME", 8)
    .is(Stamp)
    .means("The time of the last DEFINE or ALTER, in UTC.");

// The queue manager

pub(crate) const DEFXMITQ: Attribute = Attribute::new("DEFXMITQ", Domain::QueueName)
    .means("The transmission queue for queue managers that have no other route.");
pub(crate) const MAXHANDS: Attribute = Attribute::number("MAXHANDS", 0..=MAX, 256)
    .means("The most handles that one connection may have open.");
pub(crate) const QMGR_MAXMSGL: Attribute =
    Attribute::number("MAXMSGL", 32_768..=LONGEST_MESSAGE, FOUR_MIB)
        .means("The longest message on any queue, in bytes.");
pub(crate) const MAXUMSGS: Attribute = Attribute::number("MAXUMSGS", 1..=MAX, 10_000)
    .means("The most puts and gets in one unit of work.");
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

pub(crate) const RNAME: Attribute = Attribute::new("RNAME", Domain::QueueName)
    .means("The queue's name at its own queue manager. Blank makes a queue manager alias.");
pub(crate) const RQMNAME: Attribute = Attribute::new("RQMNAME", Domain::QueueManagerName)
    .means("The queue manager that has the queue.");
pub(crate) const QREMOTE_XMITQ: Attribute = Attribute::new("XMITQ", Domain::QueueName)
    .means("The transmission queue. Blank: the one named as RQMNAME, or else DEFXMITQ.");

// Channels

const fn channel_type(only: &'static [&'static str; 1]) -> Attribute {
    Attribute::choice("CHLTYPE", only)
        .is(Subtype)
        .means("The channel's type, which cannot change.")
}

const TRPTYPE: Attribute = Attribute::choice("TRPTYPE", &["TCP"])
    .means("TCP stands for the default transport: channels use QUIC, on the UDP port.");
pub(crate) const BATCHSZ: Attribute = Attribute::number("BATCHSZ", 1..=9_999, 50)
    .means("The most messages in a batch. The lower of the two ends' values applies.");
pub(crate) const CHANNEL_MAXMSGL: Attribute =
    Attribute::number("MAXMSGL", 0..=LONGEST_MESSAGE, FOUR_MIB).means(
        "The longest message, in bytes; 0 means the queue manager's MAXMSGL. \
         The lower of the two ends' values applies.",
    );
pub(crate) const NPMSPEED: Attribute = Attribute::choice("NPMSPEED", &["FAST", "NORMAL"]).means(
    "With FAST at both ends, non-persistent messages wait for no disk, \
     and may be lost when the link fails.",
);

pub(crate) const CONNAME: Attribute = Attribute::new("CONNAME", Domain::ConnectionNames)
    .is(Required)
    .means("Where the partner listens; the port is 1414 if left out. A list is tried in order.");
pub(crate) const SENDER_XMITQ: Attribute = Attribute::new("XMITQ", Domain::QueueName)
    .is(Required)
    .means("The transmission queue whose messages it sends.");
pub(crate) const DISCINT: Attribute = Attribute::number("DISCINT", 0..=MAX_SECONDS, 6_000)
    .means("Idle seconds before it disconnects; 0 means never. The next message starts it again.");
const HBINT: Attribute = Attribute::number("HBINT", 0..=MAX_SECONDS, 300);
pub(crate) const SENDER_HBINT: Attribute = HBINT
    .means("The most seconds between heartbeats. A dead link is noticed in seconds regardless.");
const RECEIVER_HBINT: Attribute =
    HBINT.means("Has no effect at this end: a dead link is noticed in seconds regardless.");
pub(crate) const SHORTRTY: Attribute = Attribute::number("SHORTRTY", 0..=MAX, 10)
    .means("How many times it redials under SHORTTMR, before going on to LONGRTY.");
pub(crate) const SHORTTMR: Attribute = Attribute::number("SHORTTMR", 0..=MAX_SECONDS, 3)
    .means("The most seconds between short retries. The wait starts at 100 ms and grows.");
pub(crate) const LONGRTY: Attribute = Attribute::number("LONGRTY", 0..=MAX, MAX)
    .means("How many times it redials under LONGTMR, before it stops.");
pub(crate) const LONGTMR: Attribute = Attribute::number("LONGTMR", 0..=MAX_SECONDS, 3)
    .means("The most seconds between long retries.");

// Listeners

pub(crate) const CONTROL: Attribute =
    Attribute::choice("CONTROL", &["MANUAL", "QMGR", "STARTONLY"])
        .means("With QMGR or STARTONLY, it starts whenever the queue manager does.");
pub(crate) const IPADDR: Attribute =
    Attribute::new("IPADDR", Domain::Host).means("The address to listen on. Blank means all.");
pub(crate) const PORT: Attribute = Attribute::number("PORT", 0..=65_535, 0)
    .means("The port, on UDP for channels and on TCP for clients; 0 means 1414.");
