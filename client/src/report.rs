//! The reports that a message asks for, and what a report says.

use crate::Reason;

const POSITIVE_ACTION: u32 = 0x1;
const NEGATIVE_ACTION: u32 = 0x2;
const PASS_CORREL_ID: u32 = 0x40;
const PASS_MSG_ID: u32 = 0x80;
const PASS_DISCARD_AND_EXPIRY: u32 = 0x4000;
const DISCARD: u32 = 0x800_0000;

/// Each of these is the lowest of three bits, which say how much data the report carries.
const ARRIVAL: u32 = 0x100;
const DELIVERY: u32 = 0x800;
const EXPIRY: u32 = 0x20_0000;
const EXCEPTION: u32 = 0x100_0000;

/// A message's report options. Reports go to its reply-to queue.
///
/// ```
/// use ferrymq_client::{Message, MessageExt, ReportData, Reports};
///
/// // Return to sender, rather than dead-letter.
/// let reports = Reports::NONE.on_exception(ReportData::Full).discard_if_undeliverable();
/// let message = Message::new("order").with_reports(reports);
/// assert_eq!(message.descriptor.report, 0xF00_0000);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Reports(u32);

/// How much of the original body a report carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReportData {
    /// None.
    None,
    /// The first 100 bytes.
    Start,
    /// All.
    Full,
}

/// What a report says: one of these constants, a [reason](Self::reason), or an application's own
/// number from 65536 on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Feedback(pub u32);

impl Reports {
    /// No reports. A reply or a report then has a new message id, and the original's message id as
    /// its correlation id.
    pub const NONE: Self = Self(0);

    /// From the MQI's bit values, as in [`Descriptor::report`](crate::Descriptor::report).
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// As the MQI's bit values.
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// Reports when the message is put on its final queue.
    pub const fn on_arrival(self, data: ReportData) -> Self {
        self.with(ARRIVAL, data)
    }

    /// Reports when an application removes it.
    pub const fn on_delivery(self, data: ReportData) -> Self {
        self.with(DELIVERY, data)
    }

    /// Reports when it is discarded as expired.
    pub const fn on_expiry(self, data: ReportData) -> Self {
        self.with(EXPIRY, data)
    }

    /// Reports when a channel cannot deliver it.
    pub const fn on_exception(self, data: ReportData) -> Self {
        self.with(EXCEPTION, data)
    }

    /// Asks the receiving application to report success.
    pub const fn on_positive_action(self) -> Self {
        Self(self.0 | POSITIVE_ACTION)
    }

    /// Asks the receiving application to report failure.
    pub const fn on_negative_action(self) -> Self {
        Self(self.0 | NEGATIVE_ACTION)
    }

    /// Replies and reports take this message's id as their own.
    pub const fn pass_msg_id(self) -> Self {
        Self(self.0 | PASS_MSG_ID)
    }

    /// Replies and reports take this message's correlation id, in place of its message id.
    pub const fn pass_correl_id(self) -> Self {
        Self(self.0 | PASS_CORREL_ID)
    }

    /// Replies and reports take this message's remaining lifetime, and its choice to be discarded.
    pub const fn pass_discard_and_expiry(self) -> Self {
        Self(self.0 | PASS_DISCARD_AND_EXPIRY)
    }

    /// A message that cannot be delivered is discarded, and not dead-lettered.
    pub const fn discard_if_undeliverable(self) -> Self {
        Self(self.0 | DISCARD)
    }

    /// Whether it has every option that `other` has.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    const fn with(self, kind: u32, data: ReportData) -> Self {
        let bits = match data {
            ReportData::None => 0b001,
            ReportData::Start => 0b011,
            ReportData::Full => 0b111,
        };
        Self((self.0 & !(kind * 0b111)) | (kind * bits))
    }
}

impl Feedback {
    /// The message is not a report.
    pub const NONE: Self = Self(0);
    /// Asks the application that gets it to end.
    pub const QUIT: Self = Self(256);
    /// The original expired.
    pub const EXPIRY: Self = Self(258);
    /// The original reached its final queue.
    pub const ARRIVAL: Self = Self(259);
    /// An application removed the original.
    pub const DELIVERY: Self = Self(260);
    /// The receiving application succeeded.
    pub const POSITIVE_ACTION: Self = Self(275);
    /// The receiving application failed.
    pub const NEGATIVE_ACTION: Self = Self(276);

    /// For an exception report, why the original could not be delivered.
    pub fn reason(self) -> Option<Reason> {
        (2000..65_536)
            .contains(&self.0)
            .then(|| Reason::from_code(self.0))
    }
}

impl From<Reason> for Feedback {
    fn from(reason: Reason) -> Self {
        Self(reason.code())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_have_the_mqi_values() {
        let sizes = [ReportData::None, ReportData::Start, ReportData::Full];
        let bits = |ask: fn(Reports, ReportData) -> Reports| {
            sizes.map(|data| ask(Reports::NONE, data).bits())
        };
        assert_eq!(bits(Reports::on_arrival), [0x100, 0x300, 0x700]);
        assert_eq!(bits(Reports::on_delivery), [0x800, 0x1800, 0x3800]);
        assert_eq!(bits(Reports::on_expiry), [0x20_0000, 0x60_0000, 0xE0_0000]);
        assert_eq!(
            bits(Reports::on_exception),
            [0x100_0000, 0x300_0000, 0x700_0000]
        );
        let changed = Reports::NONE
            .on_arrival(ReportData::Full)
            .on_arrival(ReportData::None);
        assert_eq!(changed.bits(), 0x100);
    }
}
