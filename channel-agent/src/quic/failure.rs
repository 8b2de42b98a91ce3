//! QUIC's failures, in an operator's words.

use std::{fmt::Display, io};

use ferrymq_proto::{Error, Reason, v1};
use prost::Message as _;
use quinn::{Connection, ConnectionError, TransportErrorCode, VarInt};
use rustls::AlertDescription;

use crate::protocol::broken;

/// The application close code whose reason is a `ferrymq.v1.Error`.
const REFUSED: VarInt = VarInt::from_u32(1);

/// Closes a connection on which no channel may run, and tells the other end why.
pub fn refuse(connection: &Connection, error: &Error) {
    connection.close(REFUSED, &error.to_wire().encode_to_vec());
}

pub fn explain_stream(connection: &Connection, error: &io::Error, peer: impl Display) -> Error {
    match connection.close_reason() {
        Some(reason) => explain(&reason, peer),
        None => broken(format!("the connection with {peer} broke ({error})")),
    }
}

pub fn explain(error: &ConnectionError, peer: impl Display) -> Error {
    let untrusted = |cause| Error::new(Reason::SSL_INITIALIZATION_ERROR, cause);
    let other_protocol = TransportErrorCode::crypto(AlertDescription::NoApplicationProtocol.into());
    let foreign = || {
        Error::new(
            Reason::PROTOCOL_ERROR,
            format!("{peer} does not speak FerryMQ's channel protocol"),
        )
    };
    match error {
        ConnectionError::VersionMismatch => foreign(),
        ConnectionError::TransportError(ours) if ours.code == other_protocol => foreign(),
        ConnectionError::ConnectionClosed(theirs) if theirs.error_code == other_protocol => {
            foreign()
        }
        ConnectionError::TransportError(ours) if is_tls_alert(ours.code) => untrusted(format!(
            "the certificate of {peer} is not trusted here ({})",
            quoted(ours.reason.as_bytes())
        )),
        ConnectionError::ConnectionClosed(theirs) if is_tls_alert(theirs.error_code) => {
            untrusted(format!(
                "{peer} does not trust this queue manager's certificate ({})",
                quoted(&theirs.reason)
            ))
        }
        ConnectionError::ConnectionClosed(theirs)
            if theirs.error_code == TransportErrorCode::CONNECTION_REFUSED =>
        {
            Error::new(
                Reason::HOST_NOT_AVAILABLE,
                format!("the listener at {peer} is busy or stopping"),
            )
        }
        ConnectionError::ApplicationClosed(close) => match v1::Error::decode(&*close.reason) {
            Ok(wire) if close.error_code == REFUSED => Error::from_wire(wire),
            _ => broken(format!("{peer} closed the connection")),
        },
        ConnectionError::Reset => {
            broken(format!("{peer} has restarted, or dropped the connection"))
        }
        ConnectionError::TimedOut => broken(format!("{peer} stopped answering")),
        other => broken(format!(
            "the connection with {peer} broke ({})",
            quoted(other.to_string().as_bytes())
        )),
    }
}

fn is_tls_alert(code: TransportErrorCode) -> bool {
    u64::from(code) >> 8 == 1
}

/// The text may be a stranger's, and goes into logs.
fn quoted(text: &[u8]) -> String {
    let text: String = String::from_utf8_lossy(text).chars().take(200).collect();
    text.escape_debug().to_string()
}
