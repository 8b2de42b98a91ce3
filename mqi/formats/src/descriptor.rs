//! A descriptor as an MQMD.

use std::time::Duration;

use ferrymq_mqi_definitions::*;
use ferrymq_proto::{
    AccountingToken, Descriptor, Destination, Error, Id, Identity, MessageFlags, MessageType,
    Origin, Timestamp,
};
use jiff::{civil::DateTime, tz::TimeZone};

use crate::{NATIVE, Part, fault};

const TENTH: Duration = Duration::from_millis(100);
const HUNDREDTH_MICROS: i32 = 10_000;

/// The queue manager checks the rest.
pub fn from_mqmd(md: &MQMD) -> Result<Descriptor, Error> {
    let mut descriptor = Descriptor::default();
    descriptor.report = md.Report as u32;
    descriptor.msg_type = MessageType(positive(md.MsgType, MQRC_MSG_TYPE_ERROR, "MsgType")?);
    descriptor.expiry = match md.Expiry {
        MQEI_UNLIMITED => None,
        tenths => Some(TENTH * positive(tenths, MQRC_EXPIRY_ERROR, "Expiry")?),
    };
    descriptor.feedback = unsigned(md.Feedback, MQRC_FEEDBACK_ERROR, "Feedback")?;
    Part::native("")
        .next(
            md.Encoding,
            if md.CodedCharSetId == MQCCSI_APPL {
                NATIVE.ccsid
            } else {
                md.CodedCharSetId
            },
            &md.Format,
        )
        .describe(&mut descriptor);
    descriptor.priority = match md.Priority {
        MQPRI_PRIORITY_AS_Q_DEF => None,
        priority => Some(unsigned(priority, MQRC_PRIORITY_ERROR, "Priority")?),
    };
    descriptor.persistent = match md.Persistence {
        MQPER_NOT_PERSISTENT => Some(false),
        MQPER_PERSISTENT => Some(true),
        MQPER_PERSISTENCE_AS_Q_DEF => None,
        other => return Err(wrong(other, MQRC_PERSISTENCE_ERROR, "Persistence")),
    };
    (descriptor.msg_id, descriptor.correl_id) = (Id::new(md.MsgId), Id::new(md.CorrelId));
    descriptor.reply_to = destination(&md.ReplyToQ, &md.ReplyToQMgr)?;
    descriptor.identity.user = md.UserIdentifier.text();
    descriptor.identity.accounting_token = AccountingToken::new(md.AccountingToken);
    descriptor.identity.data = md.ApplIdentityData.text();
    descriptor.origin = Origin::new(
        md.PutApplType,
        md.PutApplName.text(),
        moment(&md.PutDate, &md.PutTime),
    );
    descriptor.origin.data = md.ApplOriginData.text();
    descriptor.group_id = Id::new(md.GroupId);
    descriptor.flags = MessageFlags(md.MsgFlags as u32);
    // A program need not set those that its flags make no use of.
    if md.MsgFlags & (MQMF_MSG_IN_GROUP | MQMF_LAST_MSG_IN_GROUP) != 0 {
        descriptor.msg_seq_number = u32::try_from(md.MsgSeqNumber)
            .ok()
            .filter(|number| *number > 0)
            .unwrap_or(u32::MAX);
    }
    descriptor.offset = md.Offset as u32;
    descriptor.original_length = md.OriginalLength.try_into().ok();
    Ok(descriptor)
}

/// Of version 2.
pub fn to_mqmd(descriptor: &Descriptor) -> MQMD {
    let (encoding, ccsid, format) = Part::first(descriptor).fields();
    let (queue, queue_manager) = names(descriptor.reply_to.as_ref());
    let tenths = |left: Duration| signed(left.as_millis().div_ceil(TENTH.as_millis()).max(1));
    let mut md = MQMD {
        Version: 2,
        Report: descriptor.report as i32,
        MsgType: descriptor.msg_type.0 as i32,
        Expiry: descriptor.expiry.map_or(MQEI_UNLIMITED, tenths),
        Feedback: descriptor.feedback as i32,
        Encoding: encoding,
        CodedCharSetId: ccsid,
        Format: format,
        Priority: descriptor.priority.map_or(MQPRI_PRIORITY_AS_Q_DEF, signed),
        Persistence: descriptor
            .persistent
            .map_or(MQPER_PERSISTENCE_AS_Q_DEF, i32::from),
        MsgId: *descriptor.msg_id.as_bytes(),
        CorrelId: *descriptor.correl_id.as_bytes(),
        BackoutCount: signed(descriptor.backout_count),
        ReplyToQ: queue,
        ReplyToQMgr: queue_manager,
        GroupId: *descriptor.group_id.as_bytes(),
        MsgSeqNumber: signed(descriptor.msg_seq_number),
        Offset: signed(descriptor.offset),
        MsgFlags: descriptor.flags.0 as i32,
        OriginalLength: descriptor.original_length.map_or(MQOL_UNDEFINED, signed),
        ..MQMD::default()
    };
    set_identity(&mut md, &descriptor.identity);
    set_origin(&mut md, &descriptor.origin);
    md
}

pub fn set_identity(md: &mut MQMD, identity: &Identity) {
    md.UserIdentifier = Chars::padded(&identity.user);
    md.AccountingToken = *identity.accounting_token.as_bytes();
    md.ApplIdentityData = Chars::padded(&identity.data);
}

pub fn set_origin(md: &mut MQMD, origin: &Origin) {
    (md.PutApplType, md.PutApplName) = (origin.appl_type, Chars::padded(&origin.appl_name));
    (md.PutDate, md.PutTime) = date_and_time(origin.time);
    md.ApplOriginData = Chars::padded(&origin.data);
}

/// `None` if the queue's name is blank.
pub fn destination(queue: &Name, queue_manager: &Name) -> Result<Option<Destination>, Error> {
    let wire = ferrymq_proto::v1::Destination {
        queue: queue.text(),
        queue_manager: queue_manager.text(),
    };
    (!wire.queue.is_empty())
        .then(|| Destination::from_wire(&wire))
        .transpose()
}

pub fn names(destination: Option<&Destination>) -> (Name, Name) {
    let wire = destination.map(Destination::to_wire).unwrap_or_default();
    (
        Chars::padded(&wire.queue),
        Chars::padded(&wire.queue_manager),
    )
}

/// YYYYMMDD and HHMMSSTH in UTC, or blanks for a message without context.
pub fn date_and_time(moment: Timestamp) -> (Chars<8>, Chars<8>) {
    let micros = i64::try_from(moment.as_micros())
        .ok()
        .filter(|micros| *micros > 0);
    let Some(moment) = micros.and_then(|micros| jiff::Timestamp::from_microsecond(micros).ok())
    else {
        return (Chars::padded(""), Chars::padded(""));
    };
    let time = format!(
        "{}{:02}",
        moment.strftime("%H%M%S"),
        moment.subsec_microsecond() / HUNDREDTH_MICROS
    );
    (
        Chars::padded(&moment.strftime("%Y%m%d").to_string()),
        Chars::padded(&time),
    )
}

/// What is no date stands for none.
pub(crate) fn moment(date: &Chars<8>, time: &Chars<8>) -> Timestamp {
    let read = || {
        let time = format!("{:0<8}", time.text());
        let (seconds, hundredths) = time.split_at_checked(6)?;
        let civil =
            DateTime::strptime("%Y%m%d %H%M%S", format!("{} {seconds}", date.text())).ok()?;
        let micros = TimeZone::UTC.to_timestamp(civil).ok()?.as_microsecond();
        u64::try_from(micros + hundredths.parse::<i64>().ok()? * i64::from(HUNDREDTH_MICROS)).ok()
    };
    Timestamp::from_micros(read().unwrap_or_default())
}

fn signed(number: impl TryInto<i32>) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}

fn unsigned(value: i32, reason: i32, field: &str) -> Result<u32, Error> {
    value.try_into().map_err(|_| wrong(value, reason, field))
}

fn positive(value: i32, reason: i32, field: &str) -> Result<u32, Error> {
    u32::try_from(value)
        .ok()
        .filter(|value| *value > 0)
        .ok_or_else(|| wrong(value, reason, field))
}

fn wrong(value: i32, reason: i32, field: &str) -> Error {
    fault(
        reason,
        format!("the descriptor's {field} cannot be {value}"),
    )
    .with_remedy("Start from MQMD_DEFAULT.")
}
