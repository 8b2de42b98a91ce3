//! Converts text between the character sets that CCSIDs name.

mod chinese;
mod codec;
mod ebcdic;

use ferrymq_proto::{Error, Reason};

use crate::codec::{Codec, UTF_16};

/// How a body's text is written, as its descriptor says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charset {
    pub ccsid: i32,
    /// The MQI's number encoding. It matters only to CCSID 1200, whose byte order it gives.
    pub encoding: u32,
}

/// False when the bytes would stay the same, even in a character set that is not supported.
pub fn needs_conversion(from: Charset, to: Charset) -> bool {
    from.ccsid != to.ccsid || (from.ccsid == UTF_16 && from.byte_order() != to.byte_order())
}

/// Rewrites text in another character set. A character that `to` lacks becomes its substitute
/// (0x1A, or 0x3F in EBCDIC), and a leading byte order mark is dropped. An empty body, or one that
/// needs no conversion, is returned unchecked.
///
/// Fails with 2111 or 2115 if `from` or `to` is not supported, and with 2119 if the body is not
/// valid in `from`.
pub fn convert(body: &[u8], from: Charset, to: Charset) -> Result<Vec<u8>, Error> {
    if body.is_empty() || !needs_conversion(from, to) {
        return Ok(body.to_vec());
    }
    let source = Codec::of(from).ok_or_else(|| from.unsupported(Reason::SOURCE_CCSID_ERROR))?;
    let target = Codec::of(to).ok_or_else(|| to.unsupported(Reason::TARGET_CCSID_ERROR))?;
    let text = source.decode(body).ok_or_else(|| {
        let cause = format!("the body is not valid text in CCSID {}", from.ccsid);
        Error::new(Reason::NOT_CONVERTED, cause)
    })?;
    Ok(target.encode(text.strip_prefix('\u{feff}').unwrap_or(&text)))
}

impl Charset {
    /// The encoding's part for integers: 1 is big-endian and 2 little-endian.
    fn byte_order(self) -> u32 {
        self.encoding & 0xF
    }

    fn unsupported(self, reason: Reason) -> Error {
        let Self { ccsid, encoding } = self;
        if ccsid == UTF_16 {
            let cause =
                format!("CCSID {ccsid} needs a byte order, and encoding {encoding} has none");
            return Error::new(reason, cause)
                .with_remedy("Use encoding 546 for little-endian, or 273 for big-endian.");
        }
        let direction = match reason {
            Reason::SOURCE_CCSID_ERROR => "from",
            _ => "to",
        };
        let cause = format!("text cannot be converted {direction} CCSID {ccsid}");
        let supported = Codec::CCSIDS.map(|ccsid| ccsid.to_string()).join(", ");
        let remedy = format!("Use one of {supported}, or convert it in the application.");
        Error::new(reason, cause).with_remedy(remedy)
    }
}
