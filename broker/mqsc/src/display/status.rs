//! The fields of CHSTATUS, LSSTATUS, SVSTATUS, QMSTATUS and QSTATUS, each declared once.

use ferrymq_objects::{Value, date_and_time};
use ferrymq_proto::{Error, Timestamp, v1};

use super::{
    Row, clusters, connections,
    fields::{
        Field, Shape,
        Shown::{self, Always, ForOneObject, OnRequest},
    },
    security,
};
use crate::{channels::wrapped, vocabulary::Subject};

pub(super) struct StatusField<T> {
    keyword: &'static str,
    shown: Shown,
    read: Read<T>,
    help: &'static str,
}

pub(super) enum Read<T> {
    Text(fn(&T) -> String),
    /// Left out when there is nothing to say.
    Note(fn(&T) -> Option<String>),
    Number(fn(&T) -> u64),
    /// Left out when it does not apply.
    Count(fn(&T) -> Option<u64>),
    /// Left out when it is empty.
    List(fn(&T) -> Vec<String>),
    /// Of a time in microseconds.
    Date(fn(&T) -> Option<u64>),
    Time(fn(&T) -> Option<u64>),
    /// A bare keyword that repeats what the command asked for.
    Echo,
}

use Read::{Count, Date, Echo, List, Note, Number, Text, Time};

#[rustfmt::skip]
pub(super) const CHANNEL: &[StatusField<v1::ChannelStatus>] = &[
    field("CHANNEL", Always, Text(|s| s.name.clone()), "Its name."),
    field("CHLTYPE", Always, Text(|s| s.channel_type.clone()), "Its type."),
    field("BATCHES", OnRequest, Number(|s| s.batches), "Batches since it started."),
    field("BATCHSZ", OnRequest, Count(|s| Some(s.terms.as_ref()?.batch_messages.into())), "The value that the ends agreed on. It is shown once they have, as are COMPMSG, MAXMSGL and NPMSPEED."),
    field("BUFSRCVD", OnRequest, Number(|s| s.frames_received), "Frames received since it started."),
    field("BUFSSENT", OnRequest, Number(|s| s.frames_sent), "Frames sent since it started."),
    field("BYTSRCVD", OnRequest, Number(|s| s.bytes_received), "Bytes received since it started."),
    field("BYTSSENT", OnRequest, Number(|s| s.bytes_sent), "Bytes sent since it started."),
    field("CHSTADA", OnRequest, Date(|s| s.start_time_us), "The date when it started, in UTC."),
    field("CHSTATI", OnRequest, Time(|s| s.start_time_us), "The time when it started, in UTC."),
    field("COMPMSG", OnRequest, Note(|s| Some(s.terms.as_ref()?.compression.clone())), "The compression that the ends agreed on."),
    field("CONNAME", Always, Text(|s| s.connection_name.clone()), "The partner's address."),
    field("CURLUWID", OnRequest, Text(|s| format!("{:016X}", s.current_batch)), "The id of the batch that holds CURSEQNO."),
    field("CURMSGS", OnRequest, Number(|s| s.in_doubt), "Messages sent, and not yet confirmed."),
    field("CURRENT", Always, Echo, "The command lists only channels that are not INACTIVE."),
    field("CURSEQNO", OnRequest, Number(|s| wrapped(s.current_sequence_number, s)), "The number of the last message sent, which starts again at 1 after SEQWRAP. At a receiver, the same as LSTSEQNO."),
    field("DLQMSGS", OnRequest, Number(|s| s.dead_letters), "Messages that this end dead-lettered or discarded, which breaks their order."),
    field("INDOUBT", OnRequest, Text(|s| yes_or_no(s.in_doubt > 0)), "YES while CURMSGS is above 0."),
    field("LOCLADDR", OnRequest, Note(|s| Some(s.link.as_ref()?.local_address.clone())), "This end of the connection. It is shown while there is one, as are NETTIME, PKTSLOST, PKTSSENT, REMADDR, SECPROT and TRANSPORT."),
    field("LONGRTS", OnRequest, Count(|s| s.long_retries_left.map(u64::from)), "What is left of LONGRTY, on a sender that dials."),
    field("LSTLUWID", OnRequest, Text(|s| format!("{:016X}", s.last_batch)), "The id of the batch that holds LSTSEQNO."),
    field("LSTMSGDA", OnRequest, Date(|s| s.last_message_time_us), "The date of the last message, in UTC."),
    field("LSTMSGTI", OnRequest, Time(|s| s.last_message_time_us), "The time of the last message, in UTC."),
    field("LSTSEQNO", OnRequest, Number(|s| wrapped(s.last_sequence_number, s)), "The number of the last message that the receiver is known to hold on disk."),
    field("MAXMSGL", OnRequest, Count(|s| Some(s.terms.as_ref()?.max_message_length.into())), "The longest message that the ends agreed on."),
    field("MCAUSER", OnRequest, Note(|s| Some(s.user.clone()).filter(|it| !it.is_empty())), "A client's authenticated user."),
    field("MSGS", OnRequest, Number(|s| s.messages), "Messages since it started."),
    field("NETTIME", OnRequest, Count(|s| s.link.as_ref()?.round_trip_us), "The connection's smoothed round trip, in microseconds."),
    field("NPMSPEED", OnRequest, Note(|s| Some(if s.terms.as_ref()?.fast { "FAST" } else { "NORMAL" }.into())), "FAST if both ends have that, else NORMAL."),
    field("PKTSLOST", OnRequest, Count(|s| Some(s.link.as_ref()?.packets_lost)), "Those of PKTSSENT that were lost. On TCP, those that were sent again."),
    field("PKTSSENT", OnRequest, Count(|s| Some(s.link.as_ref()?.packets_sent)), "Packets that this end has sent on the connection."),
    field("RAPPLTAG", OnRequest, Note(|s| Some(s.application.clone()).filter(|it| !it.is_empty())), "A client's application."),
    field("REMADDR", OnRequest, Note(|s| Some(s.link.as_ref()?.remote_address.clone())), "The other end of the connection."),
    field("RESETSEQ", OnRequest, Text(|s| s.reset_sequence_number.map_or("NO".into(), |next| wrapped(next, s).to_string())), "The SEQNUM of a RESET CHANNEL that the partner has yet to take, or NO."),
    field("RQMNAME", Always, Text(|s| s.partner.clone()), "The partner's authenticated name."),
    field("SAVED", Always, Echo, "The command lists INACTIVE channels too."),
    field("SECPROT", OnRequest, Note(|s| s.link.as_ref().map(|_| "TLSV13".into())), "TLSV13, on either transport."),
    field("SHORTRTS", OnRequest, Count(|s| s.short_retries_left.map(u64::from)), "What is left of SHORTRTY, on a sender that dials."),
    field("STATUS", Always, Text(|s| s.state().keyword().into()), "INACTIVE, STARTING, BINDING, REQUESTING, RUNNING, PAUSED, RETRYING, STOPPING or STOPPED."),
    field("STOPREQ", OnRequest, Text(|s| yes_or_no(s.state() == v1::ChannelState::Stopping)), "YES while it is STOPPING."),
    field("SUBSTATE", OnRequest, Text(|s| substate(s).into()), "NETCONNECT while BINDING. While RUNNING, MQGET at a sender with nothing in doubt, or else RECEIVE."),
    field("TRANSPORT", Always, Note(|s| Some(s.link.as_ref()?.transport().keyword().into())), "QUIC, or TCP for TLS on TCP."),
    field("XMITQ", Always, Note(|s| Some(s.transmission_queue.clone()).filter(|name| !name.is_empty())), "A sender's transmission queue."),
    field("PROBLEM", Always, Note(|s| problem(&s.problem)), "Why it is not moving messages, and what to do. Shown only when there is one."),
];

#[rustfmt::skip]
pub(super) const LISTENER: &[StatusField<v1::ListenerStatus>] = &[
    field("LISTENER", Always, Text(|s| s.name.clone()), "Its name."),
    field("IPADDR", ForOneObject, Text(|s| s.address.clone()), "The address that it is bound to."),
    field("PORT", Always, Number(|s| s.port.into()), "The port that it is bound to."),
    field("STARTDA", ForOneObject, Date(|s| Some(s.start_time_us)), "The date when it started, in UTC."),
    field("STARTTI", ForOneObject, Time(|s| Some(s.start_time_us)), "The time when it started, in UTC."),
    field("STATUS", Always, Text(|_| "RUNNING".into()), "RUNNING: a listener that is not running has no status."),
];

#[rustfmt::skip]
pub(super) const SERVICE: &[StatusField<v1::ServiceStatus>] = &[
    field("SERVICE", Always, Text(|s| s.name.clone()), "Its name. Only a SERVER that is running has a status."),
    field("STATUS", Always, Text(|s| if s.stopping { "STOPPING" } else { "RUNNING" }.into()), "RUNNING or STOPPING."),
    field("PID", Always, Number(|s| s.process_id.into()), "Its process id."),
    field("STARTDA", ForOneObject, Date(|s| Some(s.start_time_us)), "The date when it started, in UTC."),
    field("STARTTI", ForOneObject, Time(|s| Some(s.start_time_us)), "The time when it started, in UTC."),
];

#[rustfmt::skip]
pub(super) const QUEUE_MANAGER: &[StatusField<v1::GetQueueManagerStatusResponse>] = &[
    field("QMNAME", Always, Text(|s| s.name.clone()), "Its name."),
    field("STATUS", Always, Text(|s| if s.quiescing { "QUIESCING" } else { "RUNNING" }.into()), "RUNNING, or QUIESCING while it ends."),
    field("CHINIT", OnRequest, Text(|s| if s.services_disabled { "STOPPED" } else { "RUNNING" }.into()), "RUNNING, or STOPPED under `--no-services`."),
    field("CMDSERV", OnRequest, Text(|s| if s.services_disabled { "STOPPED" } else { "RUNNING" }.into()), "The command server: RUNNING, or STOPPED under `--no-services`."),
    field("CONNS", OnRequest, Number(|s| s.connections.into()), "Client connections."),
    field("PID", OnRequest, Number(|s| s.process_id.into()), "Its process id."),
    field("STARTDA", OnRequest, Date(|s| Some(s.start_time_us)), "The date when it started, in UTC."),
    field("STARTTI", OnRequest, Time(|s| Some(s.start_time_us)), "The time when it started, in UTC."),
    field("PROBLEM", Always, Note(|s| problem(&s.problem)), "Why it refuses puts, and what to do. Shown only when there is one."),
];

#[rustfmt::skip]
pub(super) const QUEUE: &[StatusField<v1::QueueStatus>] = &[
    field("QUEUE", Always, Text(|s| s.name.clone()), "Its name."),
    field("TYPE", Always, Text(|_| "QUEUE".into()), "QUEUE: the status is the queue's, not a handle's."),
    field("CURDEPTH", Always, Number(|s| s.depth), "The messages that it holds, including uncommitted puts and those in doubt."),
    field("INCAGE", ForOneObject, Number(|s| s.incomplete_groups.iter().map(|it| it.age_ms / 1000).max().unwrap_or(0)), "The seconds that the oldest group of INCGRPS has waited."),
    field("INCGRPS", ForOneObject, List(|s| s.incomplete_groups.iter().map(incomplete_group).collect()), "The first few incomplete groups and segmented messages: each group id, how many of its messages are here, and for how long. Shown only when there are any."),
    field("INCMSGS", ForOneObject, Number(|s| s.incomplete_messages), "Messages of groups, and segments of messages, that are not all here. Not counted on a transmission queue."),
    field("IPPROCS", ForOneObject, Number(|s| s.input_handles.into()), "The handles open for input."),
    field("LGETDATE", ForOneObject, Date(|s| s.last_get_time_us), "The date of the last get since the queue manager started, in UTC."),
    field("LGETTIME", ForOneObject, Time(|s| s.last_get_time_us), "The time of that get."),
    field("LPUTDATE", ForOneObject, Date(|s| s.last_put_time_us), "The date of the last put since the queue manager started, in UTC."),
    field("LPUTTIME", ForOneObject, Time(|s| s.last_put_time_us), "The time of that put."),
    field("LTRGDATE", ForOneObject, Note(|s| Some(moment(s.trigger.as_ref()?.last_time_us).0)), "The date of the last trigger message since the queue manager started, in UTC. LTRG and TRIG fields are shown only with TRIGGER or an INITQ."),
    field("LTRGTIME", ForOneObject, Note(|s| Some(moment(s.trigger.as_ref()?.last_time_us).1)), "The time of that trigger message."),
    field("MSGAGE", ForOneObject, Number(|s| s.oldest_age_ms.unwrap_or(0) / 1000), "The seconds that its oldest message has waited."),
    field("OPPROCS", ForOneObject, Number(|s| s.output_handles.into()), "The handles open for output."),
    field("TRIGBLKD", ForOneObject, Note(|s| Some(yes_or_no(s.trigger.as_ref()?.blocked))), "YES if messages are waiting, and something must be put right before they trigger."),
    field("TRIGCNT", ForOneObject, Count(|s| Some(s.trigger.as_ref()?.fired)), "Trigger messages since the queue manager started."),
    field("TRIGFAIL", ForOneObject, Note(|s| Some(s.trigger.as_ref()?.last_failure.clone()).filter(|it| !it.is_empty())), "How the triggered program last failed, as its monitor reported. Shown only when it has."),
    field("TRIGSTAT", ForOneObject, Note(|s| Some(s.trigger.as_ref()?.explanation.clone())), "Why no trigger message is being written now."),
    field("UNCOM", ForOneObject, Text(|s| if s.uncommitted == 0 { "NO".into() } else { s.uncommitted.to_string() }), "The puts and gets in open units of work, or NO."),
];

/// Empty if the subject is no status.
pub(crate) fn status_fields(subject: Subject) -> Vec<Field> {
    fn described<T>(fields: &[StatusField<T>]) -> Vec<Field> {
        fields.iter().map(StatusField::describe).collect()
    }
    match subject {
        Subject::Objects(_) => Vec::new(),
        Subject::Authorities => described(security::AUTHORITY),
        Subject::ChannelRules => described(security::RULE),
        Subject::ChannelStatus => described(CHANNEL),
        Subject::ClusterMembers => described(clusters::MEMBER),
        Subject::ClusterQueues => described(clusters::QUEUE),
        Subject::Connections => described(connections::CONNECTION),
        Subject::EntityAuthority => described(security::ENTITY_AUTHORITY),
        Subject::ListenerStatus => described(LISTENER),
        Subject::QueueHandles => described(connections::HANDLE),
        Subject::QueueManagerStatus => described(QUEUE_MANAGER),
        Subject::QueueStatus => described(QUEUE),
        Subject::ServiceStatus => described(SERVICE),
    }
}

pub(super) fn rows<T>(fields: &[StatusField<T>], statuses: &[T]) -> Vec<Row> {
    let row = |status| {
        let entry = |field: &StatusField<T>| Some((field.keyword.into(), field.value(status)?));
        fields.iter().filter_map(entry).collect()
    };
    statuses.iter().map(row).collect()
}

impl<T> StatusField<T> {
    fn describe(&self) -> Field {
        Field {
            keyword: self.keyword,
            synonym: None,
            help: self.help,
            shown: self.shown,
            shape: match self.read {
                Number(_) | Count(_) => Shape::Number,
                List(_) => Shape::List,
                Echo => Shape::Flag,
                _ => Shape::Text,
            },
        }
    }

    fn value(&self, status: &T) -> Option<Value> {
        let number = |number: u64| Value::Number(number.try_into().unwrap_or(i64::MAX));
        Some(match self.read {
            Text(read) => Value::Text(read(status)),
            Note(read) => Value::Text(read(status)?),
            Number(read) => number(read(status)),
            Count(read) => number(read(status)?),
            List(read) => Value::List(Some(read(status)).filter(|items| !items.is_empty())?),
            Date(read) => Value::Text(moment(read(status)).0),
            Time(read) => Value::Text(moment(read(status)).1),
            Echo => return None,
        })
    }
}

pub(super) const fn field<T>(
    keyword: &'static str,
    shown: Shown,
    read: Read<T>,
    help: &'static str,
) -> StatusField<T> {
    StatusField {
        keyword,
        shown,
        read,
        help,
    }
}

/// The date and the time, or blanks.
fn moment(micros: Option<u64>) -> (String, String) {
    let moment = micros.map(Timestamp::from_micros);
    moment.map(date_and_time).unwrap_or_default()
}

fn substate(status: &v1::ChannelStatus) -> &'static str {
    let is_idle_sender = !status.transmission_queue.is_empty() && status.in_doubt == 0;
    match status.state() {
        v1::ChannelState::Binding => "NETCONNECT",
        v1::ChannelState::Running if is_idle_sender => "MQGET",
        v1::ChannelState::Running => "RECEIVE",
        _ => "",
    }
}

pub(super) fn yes_or_no(yes: bool) -> String {
    if yes { "YES" } else { "NO" }.to_owned()
}

fn incomplete_group(group: &v1::IncompleteGroup) -> String {
    let (id, seconds) = (hex::encode_upper(&group.group_id), group.age_ms / 1000);
    format!("{id}: {} here for {seconds} s", group.messages)
}

pub(super) fn problem(wire: &Option<v1::Error>) -> Option<String> {
    wire.clone().map(|wire| Error::from_wire(wire).to_string())
}
