//! Reports of a message's arrival, delivery, expiry or failure, sent to its reply-to queue.

use bytes::Bytes;
use ferrymq_proto::{Descriptor, Error, Message, MessageFlags, MessageType, Origin, Reason};

use super::{Work, copies};
use crate::{journal::AT_ONCE, state::State};

/// Each kind has three bits from its shift up: wanted, with the first bytes, and with all of them.
const ARRIVAL_SHIFT: u32 = 8;
const DELIVERY_SHIFT: u32 = 11;
const EXPIRY_SHIFT: u32 = 21;
const EXCEPTION_SHIFT: u32 = 24;
const WITHOUT_DATA: u32 = 0b001;
const WITH_DATA: u32 = 0b011;
const WITH_FULL_DATA: u32 = 0b111;

/// Positive and negative action notifications, which applications send.
const ACTION_NOTIFICATIONS: u32 = 0x3;
const PASS_CORREL_ID: u32 = 0x40;
const PASS_MSG_ID: u32 = 0x80;
const PASS_DISCARD_AND_EXPIRY: u32 = 0x4000;
pub(super) const DISCARD_MSG: u32 = 0x800_0000;

const EXPIRED: u32 = 258;
const ARRIVED: u32 = 259;
const DELIVERED: u32 = 260;

const FIRST_BYTES: usize = 100;

#[derive(Clone, Copy)]
pub enum ReportKind {
    Arrival,
    Delivery,
    Expiry,
    Exception(Reason),
}

/// Returns whether any report is asked for.
pub fn check_report_options(report: u32) -> Result<bool, Error> {
    let kinds = [ARRIVAL_SHIFT, DELIVERY_SHIFT, EXPIRY_SHIFT, EXCEPTION_SHIFT]
        .map(|shift| report >> shift & WITH_FULL_DATA);
    if kinds
        .iter()
        .any(|bits| ![0, WITHOUT_DATA, WITH_DATA, WITH_FULL_DATA].contains(bits))
    {
        return Err(Error::new(
            Reason::REPORT_OPTIONS_ERROR,
            format!("{report:#x} is not a set of report options"),
        ));
    }
    Ok(kinds != [0; 4] || report & ACTION_NOTIFICATIONS != 0)
}

/// The same options, asking the queue manager for no report.
pub(super) fn without_reports(options: u32) -> u32 {
    let shifts = [ARRIVAL_SHIFT, DELIVERY_SHIFT, EXPIRY_SHIFT, EXCEPTION_SHIFT];
    shifts.into_iter().fold(options, |options, shift| {
        options & !(WITH_FULL_DATA << shift)
    })
}

/// Whether it is a queue manager's report that cannot be the last copy of a message's data. Such a
/// report gives up its persistence, rather than miss a requester who waits on a temporary queue.
pub(super) fn is_mere_news(message: &Message) -> bool {
    let descriptor = &message.descriptor;
    descriptor.msg_type == MessageType::REPORT
        && descriptor.origin.appl_type == Origin::QUEUE_MANAGER
        && (message.body.is_empty() || matches!(descriptor.feedback, ARRIVED | DELIVERED))
}

impl State {
    /// Adds the report to `work`, if the message asks for this kind. Returns false if it asks for one
    /// that can go nowhere.
    pub fn report(&mut self, kind: ReportKind, message: &Message, work: &mut Work) -> bool {
        let original = &message.descriptor;
        let at_destination = message.transit.is_none() && original.dead_letter.is_none();
        let (shift, feedback) = match kind {
            ReportKind::Arrival | ReportKind::Delivery if !at_destination => return true,
            ReportKind::Arrival => (ARRIVAL_SHIFT, ARRIVED),
            ReportKind::Delivery => (DELIVERY_SHIFT, DELIVERED),
            ReportKind::Expiry => (EXPIRY_SHIFT, EXPIRED),
            ReportKind::Exception(reason) => (EXCEPTION_SHIFT, reason.code()),
        };
        let body = match original.report >> shift & WITH_FULL_DATA {
            WITHOUT_DATA => Bytes::new(),
            WITH_DATA => {
                Bytes::copy_from_slice(&message.body[..message.body.len().min(FIRST_BYTES)])
            }
            WITH_FULL_DATA => message.body.clone(),
            _ => return true,
        };
        let Some(reply_to) = &original.reply_to else {
            return true;
        };
        let mut report = Message::new(body);
        report.descriptor = self.describe_report(message, kind, feedback);
        if original.report >> shift & WITH_DATA == WITH_DATA {
            report
                .descriptor
                .properties
                .clone_from(&original.properties);
        }
        self.send_own(reply_to, report, work)
    }

    /// Sends the reports of messages that have just been discarded as expired. Says if there were any.
    pub fn report_expired(&mut self) -> bool {
        let expired = self.queues.take_expired();
        for entry in &expired {
            let (message, mut work) = (&entry.message, Work::default());
            match &message.transit {
                None => {
                    self.report(ReportKind::Expiry, message, &mut work);
                }
                Some(transit) => transit.targets.iter().for_each(|target| {
                    self.report(
                        ReportKind::Expiry,
                        &copies::for_target(message, target),
                        &mut work,
                    );
                }),
            }
            work.publish(self, AT_ONCE);
        }
        !expired.is_empty()
    }

    fn describe_report(
        &mut self,
        message: &Message,
        kind: ReportKind,
        feedback: u32,
    ) -> Descriptor {
        /// The report of an expired message has no lifetime left to inherit.
        const AFTER_EXPIRY: std::time::Duration = std::time::Duration::from_secs(60);
        let original = &message.descriptor;
        let asks = |option| original.report & option != 0;
        let mut report = Descriptor::default();
        (report.msg_type, report.feedback) = (MessageType::REPORT, feedback);
        (report.priority, report.persistent) = (original.priority, original.persistent);
        (report.encoding, report.ccsid, report.format) =
            (original.encoding, original.ccsid, original.format.clone());
        report.msg_id = if asks(PASS_MSG_ID) {
            original.msg_id
        } else {
            self.ids.message()
        };
        report.correl_id = if asks(PASS_CORREL_ID) {
            original.correl_id
        } else {
            original.msg_id
        };
        if asks(PASS_DISCARD_AND_EXPIRY) {
            report.report = original.report & DISCARD_MSG;
            report.expiry = if matches!(kind, ReportKind::Expiry) {
                Some(AFTER_EXPIRY)
            } else {
                original.expiry
            };
        }
        // It carries the authority of whoever sent the original.
        report.identity = original.identity.clone();
        report.authority.clone_from(&original.authority);
        report.origin = self.own_origin();
        (report.group_id, report.flags) = (original.group_id, original.flags);
        (report.msg_seq_number, report.offset) = (original.msg_seq_number, original.offset);
        if original.flags.intersects(MessageFlags::SEGMENT) {
            report.original_length = original.original_length.or(Some(message.body.len() as u32));
        }
        report
    }
}
