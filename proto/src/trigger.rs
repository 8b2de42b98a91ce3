//! The message that asks a trigger monitor to start a program.

use crate::{Error, QueueManagerName, Reason};

const NAME_BYTES: usize = 48;
const MQTM_BYTES: usize = 684;
/// The structure's identifier, and version 1.
const MQTM_START: &[u8] = b"TM  \x01\0\0\0";

/// What the queue manager puts on an initiation queue. Its body is the MQI's MQTM structure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TriggerMessage {
    /// The queue that has messages waiting.
    pub queue: String,
    /// That queue's PROCESS.
    pub process: String,
    /// That queue's TRIGDATA.
    pub trigger_data: String,
    /// The process's APPLTYPE, as a number: 6 is UNIX.
    pub application_type: i32,
    /// The process's APPLICID: the program to start.
    pub application_id: String,
    /// The process's ENVRDATA.
    pub environment: String,
    /// The process's USERDATA.
    pub user_data: String,
}

impl TriggerMessage {
    /// The descriptor's format.
    pub const FORMAT: &str = "MQTRIG";
    /// The most that `trigger_data` holds.
    pub const TRIGGER_DATA_BYTES: usize = 64;
    /// The most that `application_id` holds.
    pub const APPLICATION_ID_BYTES: usize = 256;
    /// The most that `environment` holds.
    pub const ENVIRONMENT_BYTES: usize = 128;
    /// The most that `user_data` holds.
    pub const USER_DATA_BYTES: usize = 128;

    /// The 684-byte MQTM: little-endian, with UTF-8 text padded with blanks. Text that came from
    /// definitions always fits; any other is cut after the last whole character that does.
    pub fn encode(&self) -> Vec<u8> {
        let (before, after) = self.text_around_application_type();
        let application_type = self.application_type.to_le_bytes();
        [
            MQTM_START,
            before.as_bytes(),
            &application_type,
            after.as_bytes(),
        ]
        .concat()
    }

    /// Reads an MQTM. As in the MQI, a zero byte ends a field's text.
    pub fn decode(body: &[u8]) -> Result<Self, Error> {
        if body.len() != MQTM_BYTES {
            let length = body.len();
            return Err(malformed(&format!(
                "it has {length} bytes, not {MQTM_BYTES}"
            )));
        }
        let Some(rest) = body.strip_prefix(MQTM_START) else {
            return Err(malformed(
                "it does not start as a little-endian MQTM of version 1",
            ));
        };
        let mut fields = Fields(rest);
        Ok(Self {
            queue: fields.text(NAME_BYTES)?,
            process: fields.text(NAME_BYTES)?,
            trigger_data: fields.text(Self::TRIGGER_DATA_BYTES)?,
            application_type: fields.integer()?,
            application_id: fields.text(Self::APPLICATION_ID_BYTES)?,
            environment: fields.text(Self::ENVIRONMENT_BYTES)?,
            user_data: fields.text(Self::USER_DATA_BYTES)?,
        })
    }

    /// The 732-byte MQTMC2, which a triggered program takes as its first argument.
    pub fn to_mqtmc2(&self, queue_manager: &QueueManagerName) -> String {
        let (before, after) = self.text_around_application_type();
        format!("TMC    2{before}    {after}{queue_manager:NAME_BYTES$}")
    }

    fn text_around_application_type(&self) -> (String, String) {
        let before = [
            padded(&self.queue, NAME_BYTES),
            padded(&self.process, NAME_BYTES),
            padded(&self.trigger_data, Self::TRIGGER_DATA_BYTES),
        ];
        let after = [
            padded(&self.application_id, Self::APPLICATION_ID_BYTES),
            padded(&self.environment, Self::ENVIRONMENT_BYTES),
            padded(&self.user_data, Self::USER_DATA_BYTES),
        ];
        (before.concat(), after.concat())
    }
}

/// The fields that are still to be read.
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn text(&mut self, bytes: usize) -> Result<String, Error> {
        let field = self.0.split_off(..bytes).ok_or_else(too_short)?;
        let end = field.iter().position(|&byte| byte == 0).unwrap_or(bytes);
        let text = str::from_utf8(&field[..end]).map_err(|_| malformed("its text is not UTF-8"))?;
        Ok(text.trim_end_matches(' ').to_owned())
    }

    fn integer(&mut self) -> Result<i32, Error> {
        let (field, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(i32::from_le_bytes(*field))
    }
}

/// Pads to a width in bytes, where `format!` would count characters.
fn padded(text: &str, bytes: usize) -> String {
    let text = &text[..text.floor_char_boundary(bytes)];
    text.to_owned() + &" ".repeat(bytes - text.len())
}

fn too_short() -> Error {
    malformed("it is too short")
}

fn malformed(fault: &str) -> Error {
    let cause = format!("the message is not a trigger message: {fault}");
    Error::new(Reason::FORMAT_ERROR, cause)
        .with_remedy("Put nothing but trigger messages on an initiation queue.")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> TriggerMessage {
        TriggerMessage {
            queue: "ORDERS".into(),
            process: "PACK".into(),
            trigger_data: "é".repeat(32),
            application_type: 6,
            application_id: "/opt/pack".into(),
            environment: " &".into(),
            user_data: "中; $(x)".into(),
        }
    }

    /// Where each text field of the sample starts, in both structures.
    const OFFSETS: [(usize, &str); 6] = [
        (8, "ORDERS "),
        (56, "PACK "),
        (104, "éé"),
        (172, "/opt/pack "),
        (428, " & "),
        (556, "中; $(x) "),
    ];

    #[test]
    fn an_mqtm_has_the_mqi_layout() {
        let body = sample().encode();
        assert_eq!(body.len(), 684);
        assert_eq!(body[..8], *b"TM  \x01\0\0\0");
        assert_eq!(body[168..172], [6, 0, 0, 0]);
        for (offset, text) in OFFSETS {
            assert!(body[offset..].starts_with(text.as_bytes()), "{text}");
        }
        assert_eq!(TriggerMessage::decode(&body).unwrap(), sample());
    }

    #[test]
    fn an_mqtmc2_has_the_mqi_layout() {
        let argument = sample().to_mqtmc2(&"QM1".parse().unwrap());
        assert_eq!(argument.len(), 732);
        assert_eq!(&argument[..8], "TMC    2");
        assert_eq!(&argument[168..172], "    ");
        for (offset, text) in OFFSETS.into_iter().chain([(684, "QM1 ")]) {
            assert!(argument[offset..].starts_with(text), "{text}");
        }
    }

    #[test]
    fn overlong_text_never_spills_into_the_next_field() {
        let mut message = sample();
        message.trigger_data = "中".repeat(22);
        let decoded = TriggerMessage::decode(&message.encode()).unwrap();
        message.trigger_data.pop();
        assert_eq!(decoded, message);
    }

    #[test]
    fn a_zero_byte_ends_a_field() {
        let mut body = sample().encode();
        body[11..13].copy_from_slice(b"\0\xff");
        assert_eq!(TriggerMessage::decode(&body).unwrap().queue, "ORD");
    }

    #[test]
    fn anything_else_is_refused_with_its_fault() {
        let changed = |offset: usize, byte| {
            let mut body = sample().encode();
            body[offset] = byte;
            body
        };
        for (body, fault) in [
            (b"TM  ".to_vec(), "4 bytes"),
            (changed(0, b'X'), "does not start"),
            (changed(4, 2), "version 1"),
            (changed(8, 0xFF), "UTF-8"),
        ] {
            let error = TriggerMessage::decode(&body).unwrap_err();
            assert!(error.cause().contains(fault), "{error}");
        }
    }
}
