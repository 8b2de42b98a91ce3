//! Converts a body with its headers to another character set and byte order.

use ferrymq_conversion::{Charset, convert};
use ferrymq_mqi_definitions::*;
use ferrymq_proto::{Descriptor, Error, MAX_BODY_BYTES};

use crate::{NATIVE, Part, fault, headers, order_of, pcf::Pcf, rfh2};

/// Real messages have two or three.
const MAX_HEADERS: usize = 32;
const UTF_16: i32 = 1200;

/// Returns the body, and how it now starts. Headers cannot be in UTF-16, so they are then in UTF-8.
pub fn convert_body(first: &Part, body: &[u8], to: Charset) -> Result<(Vec<u8>, Part), Error> {
    convert_part(first, body, to, MAX_HEADERS)
}

/// Whether `convert_body` could change anything.
pub fn may_change(descriptor: &Descriptor, to: Charset) -> bool {
    let first = Part::first(descriptor);
    let headers = [
        MQFMT_DEAD_LETTER_HEADER,
        MQFMT_DIST_HEADER,
        MQFMT_MD_EXTENSION,
        MQFMT_RF_HEADER_2,
        MQFMT_XMIT_Q_HEADER,
    ];
    first.charset != to || headers.iter().any(|format| first.is(format))
}

fn convert_part(
    part: &Part,
    bytes: &[u8],
    to: Charset,
    headers_left: usize,
) -> Result<(Vec<u8>, Part), Error> {
    let narrow = Charset {
        ccsid: if to.ccsid == UTF_16 {
            NATIVE.ccsid
        } else {
            to.ccsid
        },
        ..to
    };
    let order = || order_of(to, MQRC_TARGET_INTEGER_ENC_ERROR);
    let unreadable = || {
        fault(
            MQRC_FORMAT_ERROR,
            format!("the message is not of its format, {:?}", part.format),
        )
    };
    let headers_left = headers_left.checked_sub(1).ok_or_else(unreadable)?;

    // Converts a header, what `$between` makes of the bytes that belong to it, and the parts after it.
    macro_rules! chain {
        ($header:ident $(.$inner:ident)?, $length:expr, $between:expr) => {{
            let next = part.next($header$(.$inner)?.Encoding, $header$(.$inner)?.CodedCharSetId, &$header$(.$inner)?.Format);
            let (rest, next) = convert_part(&next, bytes.get($length..).ok_or_else(unreadable)?, to, headers_left)?;
            ($header$(.$inner)?.Encoding, $header$(.$inner)?.CodedCharSetId, $header$(.$inner)?.Format) = next.fields();
            convert_fields(&mut $header, NATIVE, narrow)?;
            ([$header.encode(order()?), $between, rest].concat(), narrow)
        }};
    }

    let (converted, charset) = match format!("{:8}", part.format).as_str() {
        _ if bytes.is_empty() => (Vec::new(), part.charset),
        MQFMT_STRING => (convert(bytes, part.charset, to)?, to),
        MQFMT_DEAD_LETTER_HEADER => {
            let mut header: MQDLH = headers::read(part, bytes).ok_or_else(unreadable)?;
            chain!(header, size_of::<MQDLH>(), Vec::new())
        }
        MQFMT_MD_EXTENSION => {
            let mut header: MQMDE = headers::read(part, bytes).ok_or_else(unreadable)?;
            chain!(header, size_of::<MQMDE>(), Vec::new())
        }
        MQFMT_XMIT_Q_HEADER => {
            let mut header: MQXQH = headers::read(part, bytes).ok_or_else(unreadable)?;
            chain!(header.MsgDesc, size_of::<MQXQH>(), Vec::new())
        }
        MQFMT_DIST_HEADER if part.charset == narrow => {
            let mut header: MQDH = headers::read(part, bytes).ok_or_else(unreadable)?;
            let length = header.StrucLength as usize;
            chain!(
                header,
                length,
                bytes
                    .get(size_of::<MQDH>()..length)
                    .ok_or_else(unreadable)?
                    .to_vec()
            )
        }
        MQFMT_RF_HEADER_2 => {
            let (mut header, folders) = rfh2::split(part, bytes).map_err(|_| unreadable())?;
            let (length, from) = (
                header.StrucLength as usize,
                rfh2::folder_charset(&header, part),
            );
            let mut between = Vec::new();
            for folder in folders {
                let folder = convert(
                    folder,
                    from,
                    Charset {
                        ccsid: from.ccsid,
                        ..to
                    },
                )?;
                let mut length = [0; 4];
                (folder.len() as i32).set(&mut length, order()?);
                between.extend(length.into_iter().chain(folder));
            }
            header.StrucLength = (size_of::<MQRFH2>() + between.len()) as i32;
            chain!(header, length, between)
        }
        _ if part.charset == to => (bytes.to_vec(), to),
        MQFMT_ADMIN | MQFMT_EVENT | MQFMT_PCF => {
            let pcf = Pcf::decode(bytes, part.charset).map_err(|_| unreadable())?;
            (pcf.encode(narrow)?, narrow)
        }
        MQFMT_TRIGGER => {
            let mut trigger: MQTM = headers::read(part, bytes).ok_or_else(unreadable)?;
            convert_fields(&mut trigger, NATIVE, narrow)?;
            (
                [&trigger.encode(order()?), &bytes[size_of::<MQTM>()..]].concat(),
                narrow,
            )
        }
        _ => {
            return Err(fault(
                MQRC_FORMAT_ERROR,
                format!(
                    "the message's format is {:?}, which is not text",
                    part.format
                ),
            ));
        }
    };
    if converted.len() > MAX_BODY_BYTES.max(bytes.len()) {
        return Err(fault(
            MQRC_CONVERTED_MSG_TOO_BIG,
            format!("the converted body has {} bytes", converted.len()),
        ));
    }
    Ok((
        converted,
        Part {
            charset,
            format: part.format.clone(),
        },
    ))
}

/// Converts a structure's text where it is.
pub(crate) fn convert_fields(
    structure: &mut impl Field,
    from: Charset,
    to: Charset,
) -> Result<(), Error> {
    let mut outcome = Ok(());
    if from.ccsid != to.ccsid {
        structure.texts(&mut |field| {
            if let Err(error) = convert_field(field, from, to) {
                outcome = Err(error);
            }
        });
    }
    outcome
}

fn convert_field(field: &mut [u8], from: Charset, to: Charset) -> Result<(), Error> {
    let end = field
        .iter()
        .position(|byte| *byte == 0)
        .unwrap_or(field.len());
    let (converted, blank) = (
        convert(&field[..end], from, to)?,
        convert(b" ", NATIVE, to)?[0],
    );
    let length = converted
        .iter()
        .rposition(|byte| *byte != blank)
        .map_or(0, |last| last + 1);
    let too_big = || {
        fault(
            MQRC_CONVERTED_STRING_TOO_BIG,
            "a header's text outgrows its field when it is converted",
        )
    };
    field
        .get_mut(..length)
        .ok_or_else(too_big)?
        .copy_from_slice(&converted[..length]);
    field[length..].fill(blank);
    Ok(())
}
