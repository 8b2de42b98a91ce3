//! The types of channel, and their attributes.

use ferrymq_proto::v1::ObjectType;

use super::{
    ALTDATE, ALTTIME, DESCR, Entry, FOUR_MIB, LONGEST_MESSAGE, MAX, MAX_SECONDS, clusters::*,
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
    attributes: &[
        channel_type(&["SDR"]), ALTDATE, ALTTIME, BATCHHB, BATCHINT, BATCHLIM, BATCHSZ, COMPHDR,
        COMPMSG, CONNAME, CONVERT, DESCR, DISCINT, SENDER_HBINT, KAINT, LOCLADDR, LONGRTY, LONGTMR,
        CHANNEL_MAXMSGL, NPMSPEED, CHANNEL_RQMNAME, SEQWRAP, SHORTRTY, SHORTTMR, TRPTYPE,
        SENDER_USEDLQ, SENDER_XMITQ,
    ],
};

#[rustfmt::skip]
pub(super) const SERVER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "server channel",
    template: Some("SYSTEM.DEF.SERVER"),
    attributes: &[
        channel_type(&["SVR"]), ALTDATE, ALTTIME, BATCHHB, BATCHINT, BATCHLIM, BATCHSZ, COMPHDR,
        COMPMSG, SERVER_CONNAME, CONVERT, DESCR, DISCINT, SENDER_HBINT, KAINT, LOCLADDR, LONGRTY,
        LONGTMR, CHANNEL_MAXMSGL, NPMSPEED, CHANNEL_RQMNAME, SEQWRAP, SHORTRTY, SHORTTMR, TRPTYPE,
        SENDER_USEDLQ, SENDER_XMITQ,
    ],
};

#[rustfmt::skip]
pub(super) const RECEIVER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "receiver channel",
    template: Some("SYSTEM.DEF.RECEIVER"),
    attributes: &[
        channel_type(&["RCVR"]), ALTDATE, ALTTIME, BATCHSZ, COMPHDR, COMPMSG, DESCR, IDLE_HBINT,
        KAINT, CHANNEL_MAXMSGL, MRRTY, MRTMR, NPMSPEED, CHANNEL_RQMNAME, SEQWRAP, TRPTYPE,
        RECEIVER_USEDLQ,
    ],
};

#[rustfmt::skip]
pub(super) const REQUESTER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "requester channel",
    template: Some("SYSTEM.DEF.REQUESTER"),
    attributes: &[
        channel_type(&["RQSTR"]), ALTDATE, ALTTIME, BATCHSZ, COMPHDR, COMPMSG, CONNAME, DESCR,
        IDLE_HBINT, KAINT, LOCLADDR, CHANNEL_MAXMSGL, MRRTY, MRTMR, NPMSPEED, CHANNEL_RQMNAME,
        SEQWRAP, TRPTYPE, RECEIVER_USEDLQ,
    ],
};

#[rustfmt::skip]
pub(super) const SERVER_CONNECTION: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "server-connection channel",
    template: Some("SYSTEM.DEF.SVRCONN"),
    attributes: &[
        channel_type(&["SVRCONN"]), ALTDATE, ALTTIME, DESCR, CLIENT_DISCINT, IDLE_HBINT, KAINT,
        MAXINST, MAXINSTC, CLIENT_MAXMSGL, SHARECNV, CLIENT_TRPTYPE,
    ],
};

#[rustfmt::skip]
pub(super) const CLUSTER_SENDER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "cluster-sender channel",
    template: Some("SYSTEM.DEF.CLUSSDR"),
    attributes: &[
        channel_type(&["CLUSSDR"]), ALTDATE, ALTTIME, BATCHHB, BATCHINT, BATCHLIM, BATCHSZ,
        CHANNEL_CLUSNL, CHANNEL_CLUSTER, CHANNEL_CLWLPRTY, CHANNEL_CLWLRANK, CLWLWGHT, COMPHDR,
        COMPMSG, CONNAME, CONVERT, DESCR, DISCINT, SENDER_HBINT, KAINT, LOCLADDR, LONGRTY, LONGTMR,
        CHANNEL_MAXMSGL, NPMSPEED, SEQWRAP, SHORTRTY, SHORTTMR, TRPTYPE, SENDER_USEDLQ,
    ],
};

#[rustfmt::skip]
pub(super) const CLUSTER_RECEIVER: Entry = Entry {
    object_type: ObjectType::Channel,
    noun: "cluster-receiver channel",
    template: Some("SYSTEM.DEF.CLUSRCVR"),
    attributes: &[
        channel_type(&["CLUSRCVR"]), ALTDATE, ALTTIME, BATCHHB, BATCHINT, BATCHLIM, BATCHSZ,
        CHANNEL_CLUSNL, CHANNEL_CLUSTER, CHANNEL_CLWLPRTY, CHANNEL_CLWLRANK, CLWLWGHT, COMPHDR,
        COMPMSG, OWN_CONNAME, CONVERT, DESCR, DISCINT, SENDER_HBINT, KAINT, OWN_LOCLADDR, LONGRTY,
        LONGTMR, CHANNEL_MAXMSGL, MRRTY, MRTMR, NETPRTY, NPMSPEED, SEQWRAP, SHORTRTY, SHORTTMR,
        TRPTYPE, RECEIVER_USEDLQ,
    ],
};

const fn channel_type(only: &'static [&'static str; 1]) -> Attribute {
    Attribute::choice("CHLTYPE", only)
        .is(Subtype)
        .means("The channel's type, which cannot change.")
}

pub(crate) const TRPTYPE: Attribute = Attribute::choice("TRPTYPE", &["TCP", "QUIC", "TLS"]).means(
    "TCP is QUIC, falling back to TLS on TCP where UDP gets no answer. \
     QUIC and TLS allow only that transport.",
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
    .means("Has no effect: COMPMSG compresses descriptors along with bodies.");
const KAINT: Attribute = Attribute::choice_or_number("KAINT", &["AUTO"], 99_999)
    .means("Has no effect: a dead link is noticed in seconds regardless.");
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
    .means("Has no effect: each end hears from the other every second.");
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
    HBINT.means("Has no effect at this end: a dead link is noticed in seconds regardless.");
pub(crate) const SHORTRTY: Attribute = Attribute::number("SHORTRTY", 0..=MAX, 10)
    .means("How many times it redials under SHORTTMR, before going on to LONGRTY.");
pub(crate) const SHORTTMR: Attribute = Attribute::number("SHORTTMR", 0..=MAX_SECONDS, 3)
    .means("The most seconds between short retries. The wait starts at 100 ms and grows.");
pub(crate) const LONGRTY: Attribute = Attribute::number("LONGRTY", 0..=MAX, MAX)
    .means("How many times it redials under LONGTMR, before it stops.");
pub(crate) const LONGTMR: Attribute = Attribute::number("LONGTMR", 0..=MAX_SECONDS, 3)
    .means("The most seconds between long retries.");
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

const CLIENT_TRPTYPE: Attribute =
    Attribute::choice("TRPTYPE", &["TCP"]).means("Clients use gRPC, in TLS on TCP.");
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
    .means("Has no effect: each connection counts as one instance.");
