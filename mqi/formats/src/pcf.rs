//! Programmable command format: a header, and typed parameters.

use ferrymq_conversion::{Charset, convert};
use ferrymq_mqi_definitions::*;
use ferrymq_proto::Error;

use crate::{NATIVE, fault, order_of};

/// Bounds what a message can make its reader allocate.
const MAX_ITEMS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pcf {
    /// Its ParameterCount leaves out the members of groups.
    pub header: MQCFH,
    /// By selector. A group's members follow it.
    pub parameters: Vec<(i32, Value)>,
}

/// Text keeps its padding. A filter starts with its operator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Integer(i32),
    Integers(Vec<i32>),
    Integer64(i64),
    Integers64(Vec<i64>),
    Text(String),
    Texts(Vec<String>),
    Bytes(Vec<u8>),
    IntegerFilter(i32, i32),
    TextFilter(i32, String),
    BytesFilter(i32, Vec<u8>),
    Group(i32),
}

struct Reader<'a> {
    rest: &'a [u8],
    order: Order,
    charset: Charset,
    /// What to blame for a length that is wrong.
    reason: i32,
}

struct Writer {
    bytes: Vec<u8>,
    order: Order,
    charset: Charset,
}

impl Pcf {
    /// Of parameters that are in no group.
    pub fn new(header: MQCFH, parameters: Vec<(i32, Value)>) -> Self {
        Self {
            header: MQCFH {
                ParameterCount: parameters.len() as i32,
                ..header
            },
            parameters,
        }
    }

    pub fn decode(bytes: &[u8], charset: Charset) -> Result<Self, Error> {
        let order = order_of(charset, MQRCCF_ENCODING_ERROR)?;
        let mut message = Reader {
            rest: bytes,
            order,
            charset,
            reason: MQRCCF_MSG_LENGTH_ERROR,
        };
        let header = MQCFH::get(message.take(MQCFH_STRUC_LENGTH)?, order);
        let mut left = i64::from(header.ParameterCount);
        for (is_wrong, reason, field) in [
            (
                header.StrucLength != MQCFH_STRUC_LENGTH,
                MQRCCF_CFH_LENGTH_ERROR,
                "StrucLength",
            ),
            (
                !(1..=MQCFH_CURRENT_VERSION).contains(&header.Version),
                MQRCCF_CFH_VERSION_ERROR,
                "Version",
            ),
            (left < 0, MQRCCF_CFH_PARM_COUNT_ERROR, "ParameterCount"),
        ] {
            if is_wrong {
                return Err(malformed(reason, &format!("its header's {field} is wrong")));
            }
        }
        let (mut parameters, mut items) = (Vec::new(), 0);
        while left > 0 {
            let (kind, length) = (message.integer()?, message.integer()?);
            let rest = message.take(length.saturating_sub(8))?;
            let parameter = Reader {
                rest,
                reason: length_reason(kind),
                ..message
            }
            .parameter(kind)?;
            match &parameter.1 {
                Value::Group(members) => left += i64::from(*members.max(&0)),
                Value::Texts(texts) => items += texts.len(),
                _ => {}
            }
            (left, items) = (left - 1, items + 1);
            if items > MAX_ITEMS {
                return Err(malformed(
                    MQRCCF_PARM_COUNT_TOO_BIG,
                    "it has too many parameters",
                ));
            }
            parameters.push(parameter);
        }
        if !message.rest.is_empty() {
            return Err(malformed(
                MQRCCF_MSG_LENGTH_ERROR,
                "it goes on after its last parameter",
            ));
        }
        Ok(Self { header, parameters })
    }

    pub fn encode(&self, charset: Charset) -> Result<Vec<u8>, Error> {
        let order = order_of(charset, MQRC_TARGET_INTEGER_ENC_ERROR)?;
        let mut writer = Writer {
            bytes: self.header.encode(order),
            order,
            charset,
        };
        for (selector, value) in &self.parameters {
            let start = writer.bytes.len();
            writer.put(&[0, 0, *selector]);
            let kind = writer.value(value)?;
            writer
                .bytes
                .resize(writer.bytes.len().next_multiple_of(4), 0);
            [kind, (writer.bytes.len() - start) as i32].set(&mut writer.bytes[start..], order);
        }
        Ok(writer.bytes)
    }
}

impl<'a> Reader<'a> {
    fn parameter(mut self, kind: i32) -> Result<(i32, Value), Error> {
        let selector = self.integer()?;
        let value = match kind {
            MQCFT_INTEGER => Value::Integer(self.integer()?),
            MQCFT_INTEGER_LIST => Value::Integers(self.list()?),
            MQCFT_INTEGER64 => Value::Integer64(i64::get(&self.take(12)?[4..], self.order)),
            MQCFT_INTEGER64_LIST => Value::Integers64(self.list()?),
            MQCFT_STRING => Value::Text(self.text()?),
            MQCFT_STRING_LIST => {
                let (ccsid, count, length) = (self.integer()?, self.integer()?, self.integer()?);
                if count as usize > MAX_ITEMS {
                    return Err(malformed(
                        MQRCCF_CFSL_COUNT_ERROR,
                        "a list's count is wrong",
                    ));
                }
                Value::Texts(
                    (0..count)
                        .map(|_| self.text_of(ccsid, length))
                        .collect::<Result<_, _>>()?,
                )
            }
            MQCFT_BYTE_STRING => Value::Bytes(self.bytes()?),
            MQCFT_INTEGER_FILTER => Value::IntegerFilter(self.integer()?, self.integer()?),
            MQCFT_STRING_FILTER => Value::TextFilter(self.integer()?, self.text()?),
            MQCFT_BYTE_STRING_FILTER => Value::BytesFilter(self.integer()?, self.bytes()?),
            MQCFT_GROUP => Value::Group(self.integer()?),
            _ => {
                return Err(malformed(
                    MQRCCF_STRUCTURE_TYPE_ERROR,
                    &format!("{kind} is no type of parameter"),
                ));
            }
        };
        Ok((selector, value))
    }

    fn take(&mut self, length: i32) -> Result<&'a [u8], Error> {
        let parts = self.rest.split_at_checked(length as usize);
        let (taken, rest) =
            parts.ok_or_else(|| malformed(self.reason, "a length or a count is wrong"))?;
        self.rest = rest;
        Ok(taken)
    }

    fn integer(&mut self) -> Result<i32, Error> {
        Ok(i32::get(self.take(4)?, self.order))
    }

    fn list<T: Field>(&mut self) -> Result<Vec<T>, Error> {
        let length = self.integer()?.saturating_mul(size_of::<T>() as i32);
        Ok(self
            .take(length)?
            .chunks(size_of::<T>())
            .map(|item| T::get(item, self.order))
            .collect())
    }

    fn bytes(&mut self) -> Result<Vec<u8>, Error> {
        let length = self.integer()?;
        Ok(self.take(length)?.to_vec())
    }

    fn text(&mut self) -> Result<String, Error> {
        let (ccsid, length) = (self.integer()?, self.integer()?);
        self.text_of(ccsid, length)
    }

    fn text_of(&mut self, ccsid: i32, length: i32) -> Result<String, Error> {
        let from = Charset {
            ccsid: if ccsid > 0 { ccsid } else { self.charset.ccsid },
            ..self.charset
        };
        let bytes = self.take(length)?;
        // A C program leaves anything after the terminator.
        let end = bytes
            .iter()
            .position(|byte| *byte == 0)
            .filter(|_| from.ccsid != 1200);
        let text = convert(&bytes[..end.unwrap_or(bytes.len())], from, NATIVE)
            .ok()
            .and_then(|text| String::from_utf8(text).ok());
        let text = text.ok_or_else(|| {
            malformed(
                MQRCCF_CCSID_ERROR,
                &format!("a string is not text in CCSID {}", from.ccsid),
            )
        })?;
        Ok(text + &"\0".repeat(end.map_or(0, |end| bytes.len() - end)))
    }
}

impl Writer {
    /// Returns its type.
    fn value(&mut self, value: &Value) -> Result<i32, Error> {
        let (kind, numbers, bytes) = match value {
            Value::Integer(number) => (MQCFT_INTEGER, vec![*number], Vec::new()),
            Value::Integers(numbers) => (
                MQCFT_INTEGER_LIST,
                vec![numbers.len() as i32],
                self.encoded(numbers),
            ),
            Value::Integer64(number) => (MQCFT_INTEGER64, vec![0], self.encoded(&[*number])),
            Value::Integers64(numbers) => (
                MQCFT_INTEGER64_LIST,
                vec![numbers.len() as i32],
                self.encoded(numbers),
            ),
            Value::Text(text) => {
                let text = self.text(text)?;
                (
                    MQCFT_STRING,
                    vec![self.charset.ccsid, text.len() as i32],
                    text,
                )
            }
            Value::Texts(texts) => {
                let mut texts = texts
                    .iter()
                    .map(|text| self.text(text))
                    .collect::<Result<Vec<_>, _>>()?;
                let (length, blank) = (
                    texts.iter().map(Vec::len).max().unwrap_or(0),
                    self.text(" ")?[0],
                );
                texts.iter_mut().for_each(|text| text.resize(length, blank));
                (
                    MQCFT_STRING_LIST,
                    vec![self.charset.ccsid, texts.len() as i32, length as i32],
                    texts.concat(),
                )
            }
            Value::Bytes(bytes) => (MQCFT_BYTE_STRING, vec![bytes.len() as i32], bytes.clone()),
            Value::IntegerFilter(operator, number) => {
                (MQCFT_INTEGER_FILTER, vec![*operator, *number], Vec::new())
            }
            Value::TextFilter(operator, text) => {
                let text = self.text(text)?;
                (
                    MQCFT_STRING_FILTER,
                    vec![*operator, self.charset.ccsid, text.len() as i32],
                    text,
                )
            }
            Value::BytesFilter(operator, bytes) => (
                MQCFT_BYTE_STRING_FILTER,
                vec![*operator, bytes.len() as i32],
                bytes.clone(),
            ),
            Value::Group(members) => (MQCFT_GROUP, vec![*members], Vec::new()),
        };
        self.put(&numbers);
        self.bytes.extend(bytes);
        Ok(kind)
    }

    fn put(&mut self, numbers: &[i32]) {
        self.bytes.extend(self.encoded(numbers));
    }

    fn encoded<T: Field>(&self, numbers: &[T]) -> Vec<u8> {
        let mut bytes = vec![0; size_of_val(numbers)];
        for (number, place) in numbers.iter().zip(bytes.chunks_mut(size_of::<T>())) {
            number.set(place, self.order);
        }
        bytes
    }

    fn text(&self, text: &str) -> Result<Vec<u8>, Error> {
        convert(text.as_bytes(), NATIVE, self.charset)
    }
}

fn length_reason(kind: i32) -> i32 {
    match kind {
        MQCFT_INTEGER => MQRCCF_CFIN_LENGTH_ERROR,
        MQCFT_INTEGER_LIST => MQRCCF_CFIL_LENGTH_ERROR,
        MQCFT_STRING => MQRCCF_CFST_LENGTH_ERROR,
        MQCFT_STRING_LIST => MQRCCF_CFSL_LENGTH_ERROR,
        MQCFT_BYTE_STRING => MQRCCF_CFBS_LENGTH_ERROR,
        MQCFT_INTEGER_FILTER => MQRCCF_CFIF_LENGTH_ERROR,
        MQCFT_STRING_FILTER => MQRCCF_CFSF_LENGTH_ERROR,
        _ => MQRCCF_MSG_LENGTH_ERROR,
    }
}

fn malformed(reason: i32, why: &str) -> Error {
    fault(reason, format!("the PCF message cannot be read: {why}"))
        .with_remedy("Correct the program that makes it.")
}
