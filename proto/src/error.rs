use std::{borrow::Cow, convert::Infallible, fmt};

use prost::Message as _;
use tonic::{Code, Status, metadata::MetadataValue};

use crate::{Reason, v1};

const TRAILER: &str = "ferrymq-error-bin";

/// Text from a peer is cut to this length.
const MAX_TEXT_CHARS: usize = 2000;

/// A failure: its reason code, the object concerned, the cause and what to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Parts>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    reason: Reason,
    object: String,
    cause: String,
    remedy: Cow<'static, str>,
}

impl Error {
    /// `cause` is a clause with no full stop. The remedy starts as the reason's general one.
    pub fn new(reason: Reason, cause: impl Into<String>) -> Self {
        Self(Box::new(Parts {
            reason,
            object: String::new(),
            cause: cause.into(),
            remedy: reason.remedy().into(),
        }))
    }

    pub fn with_object(mut self, object: impl fmt::Display) -> Self {
        self.0.object = object.to_string();
        self
    }

    /// `remedy` is one or more whole sentences.
    pub fn with_remedy(mut self, remedy: impl Into<Cow<'static, str>>) -> Self {
        self.0.remedy = remedy.into();
        self
    }

    /// The same error, with more said about its cause.
    #[doc(hidden)]
    pub fn with_cause(&self, cause: String) -> Self {
        Self::new(self.reason(), cause)
            .with_object(self.object())
            .with_remedy(self.remedy().to_owned())
    }

    pub fn reason(&self) -> Reason {
        self.0.reason
    }

    /// The name of the queue, channel or other object concerned. It may be empty.
    pub fn object(&self) -> &str {
        &self.0.object
    }

    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    pub fn remedy(&self) -> &str {
        &self.0.remedy
    }

    #[doc(hidden)]
    pub fn from_wire(wire: v1::Error) -> Self {
        Self::new(Reason::from_code(wire.reason), printable(&wire.cause))
            .with_object(printable(&wire.object))
            .with_remedy(printable(&wire.remedy))
    }

    #[doc(hidden)]
    pub fn to_wire(&self) -> v1::Error {
        v1::Error {
            reason: self.reason().code(),
            reason_name: self.reason().name().to_owned(),
            object: self.object().to_owned(),
            cause: self.cause().to_owned(),
            remedy: self.remedy().to_owned(),
        }
    }

    #[doc(hidden)]
    pub fn to_status(&self) -> Status {
        let mut status = Status::new(grpc_code(self.reason()), self.to_string());
        let encoded = MetadataValue::from_bytes(&self.to_wire().encode_to_vec());
        status.metadata_mut().insert_bin(TRAILER, encoded);
        status
    }

    /// A status that no queue manager made comes from the transport, so the connection is broken.
    #[doc(hidden)]
    pub fn from_status(status: &Status) -> Self {
        let sent = status
            .metadata()
            .get_bin(TRAILER)
            .and_then(|value| value.to_bytes().ok());
        if let Some(wire) = sent.and_then(|bytes| v1::Error::decode(bytes).ok()) {
            return Self::from_wire(wire);
        }
        let mut sources =
            std::iter::successors(std::error::Error::source(status), |error| error.source());
        if let Some(own) = sources.find_map(|error| error.downcast_ref::<Self>()) {
            return own.clone();
        }
        let detail = printable(status.message());
        if status.code() == Code::Unimplemented {
            let cause = format!("the queue manager does not offer this call ({detail})");
            return Self::new(Reason::FUNCTION_NOT_SUPPORTED, cause);
        }
        let cause = format!("the connection to the queue manager broke ({detail})");
        Self::new(Reason::CONNECTION_BROKEN, cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}. {}", self.reason(), self.cause(), self.remedy())
    }
}

impl std::error::Error for Error {}

impl From<Infallible> for Error {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}

/// A peer's words go into logs and terminals, where control characters would not stay text.
fn printable(text: &str) -> String {
    let shown = |c: char| {
        if c.is_control() {
            char::REPLACEMENT_CHARACTER
        } else {
            c
        }
    };
    text.chars().take(MAX_TEXT_CHARS).map(shown).collect()
}

fn grpc_code(reason: Reason) -> Code {
    match reason {
        Reason::UNKNOWN_OBJECT_NAME | Reason::CHANNEL_NOT_FOUND => Code::NotFound,
        Reason::OBJECT_ALREADY_EXISTS => Code::AlreadyExists,
        Reason::NOT_AUTHORIZED => Code::PermissionDenied,
        Reason::ATTR_VALUE_ERROR
        | Reason::OBJECT_NAME_ERROR
        | Reason::OBJECT_TYPE_ERROR
        | Reason::PARM_MISSING
        | Reason::PARM_SYNTAX_ERROR
        | Reason::PROTOCOL_ERROR => Code::InvalidArgument,
        Reason::CONNECTION_BROKEN
        | Reason::Q_MGR_NOT_AVAILABLE
        | Reason::Q_MGR_QUIESCING
        | Reason::Q_MGR_STOPPING => Code::Unavailable,
        Reason::MAX_CONNS_LIMIT_REACHED | Reason::Q_SPACE_NOT_AVAILABLE => Code::ResourceExhausted,
        Reason::OUTCOME_UNKNOWN => Code::Unknown,
        _ => Code::FailedPrecondition,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_a_grpc_status() {
        let error = Error::new(Reason::Q_FULL, "queue Q is full")
            .with_object("Q")
            .with_remedy("Wait.");
        assert_eq!(error.to_string(), "2053 Q_FULL: queue Q is full. Wait.");
        assert_eq!(Error::from_status(&error.to_status()), error);
    }

    #[test]
    fn a_peer_cannot_forge_a_log_line() {
        let wire = v1::Error {
            cause: "one\n\u{1b}[2Jtwo".into(),
            ..Default::default()
        };
        assert_eq!(Error::from_wire(wire).cause(), "one\u{fffd}\u{fffd}[2Jtwo");
    }
}
