//! The types of channel, and their attributes.

use ferrymq_proto::v1::ObjectType;

use super::{
    ALTDATE, ALTTIME, DESCR, Entry, FOUR_MIB, LONGEST_MESSAGE, MAX, MAX_SECONDS, OTHER_TRANSPORTS,
    clusters::*, security::*, stored::*,
};
use crate::{
    Attribute, Domain,
    Role::{Required, Subtype},
};

#[rustfmt::skip]
pub(super) const SENDER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "sender channel",
    template: Some("SYSTEM.DEF.SENDER"),
    lack: None,
    attributes: &[&[
        channel_type(&["SDR"]), ALTDATE, ALTTIME, BATCHHB, BATCHINT, BATCHLIM, BATCHSZ, COMPHDR,
        COMPMSG, CONNAME, CONVERT, DESCR, DISCINT, SENDER_HBINT, KAINT, LOCLADDR, LONGRTY, LONGTMR,
        CHANNEL_MAXMSGL, NPMSPEED, CHANNEL_RQMNAME, SEQWRAP, SHORTRTY, SHORTTMR, TRPTYPE,
        SENDER_USEDLQ, SENDER_XMITQ,
    ], GUARDED, EXITS, MESSAGE_CHANNEL, SENDING, LOGIN, &[CERTLABL]],
};

#[rustfmt::skip]
pub(super) const SERVER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "server channel",
    template: Some("SYSTEM.DEF.SERVER"),
    lack: None,
    attributes: &[&[
        channel_type(&["SVR"]), ALTDATE, ALTTIME, BATCHHB, BATCHINT, BATCHLIM, BATCHSZ, COMPHDR,
        COMPMSG, SERVER_CONNAME, CONVERT, DESCR, DISCINT, SENDER_HBINT, KAINT, LOCLADDR, LONGRTY,
        LONGTMR, CHANNEL_MAXMSGL, NPMSPEED, CHANNEL_RQMNAME, SEQWRAP, SHORTRTY, SHORTTMR, TRPTYPE,
        SENDER_USEDLQ, SENDER_XMITQ,
    ], GUARDED, EXITS, MESSAGE_CHANNEL, SENDING, LOGIN, ANSWERING],
};

#[rustfmt::skip]
pub(super) const RECEIVER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "receiver channel",
    template: Some("SYSTEM.DEF.RECEIVER"),
    lack: None,
    attributes: &[&[
        channel_type(&["RCVR"]), ALTDATE, ALTTIME, BATCHSZ, COMPHDR, COMPMSG, DESCR, IDLE_HBINT,
        KAINT, CHANNEL_MAXMSGL, MRRTY, MRTMR, NPMSPEED, CHANNEL_RQMNAME, SEQWRAP, TRPTYPE,
        RECEIVER_USEDLQ,
    ], GUARDED, EXITS, MESSAGE_CHANNEL, RECEIVING, ANSWERING],
};

#[rustfmt::skip]
pub(super) const REQUESTER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "requester channel",
    template: Some("SYSTEM.DEF.REQUESTER"),
    lack: None,
    attributes: &[&[
        channel_type(&["RQSTR"]), ALTDATE, ALTTIME, BATCHSZ, COMPHDR, COMPMSG, CONNAME, DESCR,
        IDLE_HBINT, KAINT, LOCLADDR, CHANNEL_MAXMSGL, MRRTY, MRTMR, NPMSPEED, CHANNEL_RQMNAME,
        SEQWRAP, TRPTYPE, RECEIVER_USEDLQ,
    ], GUARDED, EXITS, MESSAGE_CHANNEL, RECEIVING, LOGIN, ANSWERING, &[MCANAME, MCATYPE, MODENAME, TPNAME]],
};

#[rustfmt::skip]
pub(super) const SERVER_CONNECTION: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "server-connection channel",
    template: Some("SYSTEM.DEF.SVRCONN"),
    lack: None,
    attributes: &[&[
        channel_type(&["SVRCONN"]), ALTDATE, ALTTIME, DESCR, CLIENT_DISCINT, IDLE_HBINT, KAINT,
        MAXINST, MAXINSTC, CLIENT_MAXMSGL, SHARECNV, CLIENT_TRPTYPE,
    ], GUARDED, EXITS, ANSWERING, &[ALLOWANON, COMPHDR, CLIENT_COMPMSG, MONCHL, PUTAUT_FOR_CLIENTS]],
};

#[rustfmt::skip]
pub(super) const CLUSTER_SENDER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "cluster-sender channel",
    template: Some("SYSTEM.DEF.CLUSSDR"),
    lack: None,
    attributes: &[&[
        channel_type(&["CLUSSDR"]), ALTDATE, ALTTIME, BATCHHB, BATCHINT, BATCHLIM, BATCHSZ,
        CHANNEL_CLUSNL, CHANNEL_CLUSTER, CHANNEL_CLWLPRTY, CHANNEL_CLWLRANK, CLWLWGHT, COMPHDR,
        COMPMSG, CONNAME, CONVERT, DESCR, DISCINT, SENDER_HBINT, KAINT, LOCLADDR, LONGRTY, LONGTMR,
        CHANNEL_MAXMSGL, NPMSPEED, SEQWRAP, SHORTRTY, SHORTTMR, TRPTYPE, SENDER_USEDLQ,
    ], GUARDED, EXITS, MESSAGE_CHANNEL, SENDING, LOGIN],
};

#[rustfmt::skip]
pub(super) const CLUSTER_RECEIVER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "cluster-receiver channel",
    template: Some("SYSTEM.DEF.CLUSRCVR"),
    lack: None,
    attributes: &[&[
        channel_type(&["CLUSRCVR"]), ALTDATE, ALTTIME, BATCHHB, BATCHINT, BATCHLIM, BATCHSZ,
        CHANNEL_CLUSNL, CHANNEL_CLUSTER, CHANNEL_CLWLPRTY, CHANNEL_CLWLRANK, CLWLWGHT, COMPHDR,
        COMPMSG, OWN_CONNAME, CONVERT, DESCR, DISCINT, SENDER_HBINT, KAINT, OWN_LOCLADDR, LONGRTY,
        LONGTMR, CHANNEL_MAXMSGL, MRRTY, MRTMR, NETPRTY, NPMSPEED, SEQWRAP, SHORTRTY, SHORTTMR,
        TRPTYPE, RECEIVER_USEDLQ,
    ], GUARDED, EXITS, MESSAGE_CHANNEL, SENDING, RECEIVING, ANSWERING],
};

#[rustfmt::skip]
pub(super) const CLIENT_CONNECTION: Entry = Entry {
    object_type: ObjectType::Clntconn,
    noun: "client-connection channel",
    template: Some("SYSTEM.DEF.CLNTCONN"),
    lack: None,
    attributes: &[&[
        channel_type(&["CLNTCONN"]), AFFINITY, ALTDATE, ALTTIME, CERTLABL, CLNTWGHT, COMPHDR,
        CLIENT_COMPMSG, CONNAME, DESCR, IDLE_HBINT, KAINT, MODENAME, CLIENT_QMNAME, SHARECNV,
        TPNAME, CLIENT_TRPTYPE, SERVER_SSLPEER,
        Attribute::choice("DEFRECON", &["NO", "YES", "QMGR", "DISABLED"]).idle(FOR_THE_PROGRAM),
        Attribute::new("LOCLADDR", Domain::LocalAddress).idle(FOR_THE_PROGRAM),
        Attribute::number("MAXMSGL", 0..=LONGEST_MESSAGE, FOUR_MIB).idle("Has no effect: the SVRCONN's applies."),
        Attribute::text("SSLCIPH", 64).idle(ALWAYS_TLS),
    ], EXITS, LOGIN],
};

#[rustfmt::skip]
pub(super) const AMQP: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "AMQP channel",
    template: Some("SYSTEM.DEF.AMQP"),
    lack: Some("AMQP is not offered, so the channel refuses to start."),
    attributes: &[&[
        channel_type(&["AMQP"]), Attribute::choice_or_number("AMQPKA", &["AUTO"], MAX).idle(UNUSED),
        unused_number("MAXINST", MAX), unused_number("MAXMSGL", FOUR_MIB), unused_number("PORT", 5672),
        unused_text("CERTLABL"), unused_text("TMPMODEL"), unused_text("TMPQPRFX"), unused_text("TPROOT"),
    ], FOREIGN_CHANNEL],
};

#[rustfmt::skip]
pub(super) const MQTT: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "MQTT channel",
    template: Some("SYSTEM.DEF.MQTT"),
    lack: Some("MQTT is not offered, so the channel refuses to start."),
    attributes: &[&[
        channel_type(&["MQTT"]), unused_number("BACKLOG", 4096), unused_number("PORT", 1883),
        unused_text("JAASCFG"), unused_text("SSLKEYP").secret(), unused_text("SSLKEYR"),
        unused_text("TRPTYPE"), Attribute::new("PROTOCOL", Domain::Texts { max_chars: 64 }).idle(UNUSED),
    ], FOREIGN_CHANNEL],
};

#[rustfmt::skip]
const FOREIGN_CHANNEL: &[Attribute] = &[
    ALTDATE, ALTTIME, DESCR, unused_text("LOCLADDR"), unused_text("MCAUSER"), unused_text("SSLCAUTH"),
    unused_text("SSLCIPH"), unused_text("SSLPEER"), unused_text("USECLTID"),
];

const FOR_THE_PROGRAM: &str = "Has no effect: the client's own options decide.";
const CLIENT_COMPMSG: Attribute =
    COMPMSG.idle("Has no effect: clients' messages are not compressed.");
const CLIENT_QMNAME: Attribute = Attribute::text("QMNAME", 48)
    .means("The queue manager, or the group of them, that a client asks for.");
const CLNTWGHT: Attribute = Attribute::number("CLNTWGHT", 0..=99, 0)
    .means("Its share of the clients of its QMNAME. Those with 0 are tried first, by name.");
const AFFINITY: Attribute = Attribute::choice("AFFINITY", &["PREFERRED", "NONE"])
    .means("Whether a process keeps to its first choice among weighted channels.");
const SERVER_SSLPEER: Attribute = SSLPEER.means("What the queue manager's certificate must say.");

const fn channel_type(only: &'static [&'static str; 1]) -> Attribute {
    Attribute::choice("CHLTYPE", only)
        .is(Subtype)
        .means("The channel's type, which cannot change.")
}

pub(crate) const TRPTYPE: Attribute =
    Attribute::choice("TRPTYPE", &["TCP", "QUIC", "TLS", "LU62", "NETBIOS", "SPX"])
        .lacking(OTHER_TRANSPORTS)
        .means(
            "TCP is QUIC, falling back to TLS on TCP where UDP gets no answer. \
     QUIC and TLS allow only that transport. With another, the channel refuses to run.",
        );
pub(crate) const CHANNEL_RQMNAME: Attribute = Attribute::new("RQMNAME", Domain::QueueManagerName)
    .means(
        "The only queue manager that may be at the other end. \
         Blank: any that a trusted CA certifies, but no paired site.",
    );
pub(crate) const SEQWRAP: Attribute = Attribute::number("SEQWRAP", 100..=MAX, MAX)
    .means("Status shows sequence numbers as starting again after this. The ends may differ.");
#[rustfmt::skip]
pub(crate) const COMPMSG: Attribute = Attribute::new(
    "COMPMSG",
    Domain::Choices(&["NONE", "RLE", "ZLIBFAST", "ZLIBHIGH", "LZ4FAST", "LZ4HIGH", "ANY"]),
)
.means(
    "Messages are compressed in the first way of the sending end's that the other end lists too. \
     RLE and LZ4HIGH mean LZ4FAST.",
);
const COMPHDR: Attribute = Attribute::new("COMPHDR", Domain::Choices(&["NONE", "SYSTEM"]))
    .idle("Has no effect: COMPMSG compresses descriptors along with bodies.");
const KAINT: Attribute = Attribute::choice_or_number("KAINT", &["AUTO"], 99_999)
    .idle("Has no effect: a dead link is noticed in seconds regardless.");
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
const SERVER_CONNAME: Attribute = Attribute::new("CONNAME", Domain::ConnectionNames)
    .means("Where the partner listens, as for a sender. Blank: it only answers a requester.");
pub(crate) const LOCLADDR: Attribute = Attribute::new("LOCLADDR", Domain::LocalAddress)
    .means("The address and ports to dial from. Blank leaves them to the system.");
pub(crate) const BATCHINT: Attribute = Attribute::number("BATCHINT", 0..=MAX, 0)
    .means("The milliseconds that a batch waits for more messages, while it is not full.");
pub(crate) const BATCHLIM: Attribute = Attribute::number("BATCHLIM", 0..=999_999, 5_000)
    .means("A batch closes after the message that reaches this many KiB, or 1,024 if that is less or this is 0.");
const BATCHHB: Attribute = Attribute::number("BATCHHB", 0..=999_999, 0)
    .idle("Has no effect: each end hears from the other every second.");
pub(crate) const CONVERT: Attribute = Attribute::choice("CONVERT", &["NO", "YES"])
    .means("Whether text is converted to UTF-8, the partner's character set, as it is sent.");
pub(crate) const SENDER_XMITQ: Attribute = Attribute::new("XMITQ", Domain::QueueName)
    .is(Required)
    .means("The transmission queue whose messages it sends.");
pub(crate) const DISCINT: Attribute = Attribute::number("DISCINT", 0..=MAX_SECONDS, 6_000)
    .means("Idle seconds before it disconnects; 0 means never. The next message starts it again.");
const HBINT: Attribute = Attribute::number("HBINT", 0..=MAX_SECONDS, 300);
pub(crate) const SENDER_HBINT: Attribute = HBINT
    .means("The most seconds between heartbeats. A dead link is noticed in seconds regardless.");
const IDLE_HBINT: Attribute =
    HBINT.idle("Has no effect at this end: a dead link is noticed in seconds regardless.");
pub(crate) const SHORTRTY: Attribute = Attribute::number("SHORTRTY", 0..=MAX, 10)
    .means("How many times it redials under SHORTTMR, before going on to LONGRTY.");
pub(crate) const SHORTTMR: Attribute = Attribute::number("SHORTTMR", 0..=MAX, 3)
    .means("The most seconds between short retries. The wait starts at 100 ms and grows.");
pub(crate) const LONGRTY: Attribute = Attribute::number("LONGRTY", 0..=MAX, MAX)
    .means("How many times it redials under LONGTMR, before it stops.");
pub(crate) const LONGTMR: Attribute =
    Attribute::number("LONGTMR", 0..=MAX, 3).means("The most seconds between long retries.");
const USEDLQ: Attribute = Attribute::choice("USEDLQ", &["YES", "NO"]);
pub(crate) const SENDER_USEDLQ: Attribute = USEDLQ.means(
    "Whether a message that is too long or cannot be converted is dead-lettered, or holds it up.",
);
pub(crate) const RECEIVER_USEDLQ: Attribute = USEDLQ
    .means("Whether a message that cannot be delivered is dead-lettered, or holds the channel up.");
pub(crate) const MRRTY: Attribute = Attribute::number("MRRTY", 0..=MAX, 10).means(
    "A message for a full or put-inhibited queue is dead-lettered \
     after this many times MRTMR without progress.",
);
pub(crate) const MRTMR: Attribute = Attribute::number("MRTMR", 0..=MAX, 1_000)
    .means("The milliseconds that each of MRRTY's retries stands for.");

// Clients

const CLIENT_TRPTYPE: Attribute = Attribute::choice("TRPTYPE", &["TCP", "LU62", "NETBIOS", "SPX"])
    .lacking(OTHER_TRANSPORTS)
    .means("Clients use gRPC, in TLS on TCP. With another, the channel refuses to run.");
pub(crate) const CLIENT_DISCINT: Attribute = Attribute::number("DISCINT", 0..=MAX_SECONDS, 0)
    .means("Seconds without a call before a client is disconnected; 0 means never.");
pub(crate) const CLIENT_MAXMSGL: Attribute = Attribute::number("MAXMSGL", 0..=LONGEST_MESSAGE, 0)
    .means(
        "The longest message that a client may put, in bytes; 0 means the queue manager's MAXMSGL.",
    );
pub(crate) const MAXINST: Attribute = Attribute::number("MAXINST", 0..=MAX, MAX)
    .means("The most client connections at once. Lowering it disconnects nobody.");
pub(crate) const MAXINSTC: Attribute =
    Attribute::number("MAXINSTC", 0..=MAX, MAX).means("The most of those from one address.");
const SHARECNV: Attribute = Attribute::number("SHARECNV", 0..=MAX, 10)
    .idle("Has no effect: each connection counts as one instance.");
