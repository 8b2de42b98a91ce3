//! Messages as the MQI lays them out. A queue manager keeps a message's destination, dead-letter record and
//! properties beside its body; the MQI has them as headers before it. Nothing here does I/O.

pub mod converting;
pub mod descriptor;
pub mod headers;
pub mod pcf;
pub mod rfh2;
pub mod selectors;

use ferrymq_conversion::Charset;
use ferrymq_mqi_definitions::{Chars, MQCCSI_INHERIT, MQENC_NATIVE, Order};
use ferrymq_proto::{Descriptor, Error, Reason};

/// What programs on this machine, and the headers made here, are written in.
pub const NATIVE: Charset = Charset {
    ccsid: Descriptor::UTF_8,
    encoding: MQENC_NATIVE as u32,
};

/// An error whose reason is one of the MQI's constants.
pub fn fault(reason: i32, cause: impl Into<String>) -> Error {
    Error::new(Reason::from_code(reason as u32), cause)
}

/// How one part of a message is written, as the descriptor or the header before it says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub charset: Charset,
    /// Without its padding.
    pub format: String,
}

impl Part {
    pub fn first(descriptor: &Descriptor) -> Self {
        Self {
            charset: Charset {
                ccsid: descriptor.ccsid,
                encoding: descriptor.encoding,
            },
            format: descriptor.format.trim_end().to_owned(),
        }
    }

    pub fn native(format: &str) -> Self {
        Self {
            charset: NATIVE,
            format: format.trim_end().to_owned(),
        }
    }

    /// What this part, which is a header, says of the next.
    pub fn next(&self, encoding: i32, ccsid: i32, format: &Chars<8>) -> Self {
        let charset = Charset {
            ccsid: if ccsid == MQCCSI_INHERIT || ccsid == 0 {
                self.charset.ccsid
            } else {
                ccsid
            },
            encoding: if encoding == 0 {
                self.charset.encoding
            } else {
                encoding as u32
            },
        };
        Self {
            charset,
            format: format.text(),
        }
    }

    /// As a header's Encoding, CodedCharSetId and Format.
    pub fn fields(&self) -> (i32, i32, Chars<8>) {
        (
            self.charset.encoding as i32,
            self.charset.ccsid,
            Chars::padded(&self.format),
        )
    }

    pub fn is(&self, format: &str) -> bool {
        self.format == format.trim_end()
    }

    pub fn describe(self, descriptor: &mut Descriptor) {
        (descriptor.encoding, descriptor.ccsid) = (self.charset.encoding, self.charset.ccsid);
        descriptor.format = self.format;
    }
}

pub(crate) fn order_of(charset: Charset, reason: i32) -> Result<Order, Error> {
    let encoding = charset.encoding;
    Order::of(encoding as i32).ok_or_else(|| {
        fault(
            reason,
            format!("encoding {encoding} gives integers no byte order"),
        )
    })
}
