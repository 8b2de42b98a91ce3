//! Errors, times and counts, in words and in JSON.

use ferrymq_proto::Error;
use serde_json::{Value, json};

pub fn error_json(error: &Error) -> Value {
    json!({
        "reason": error.reason().code(),
        "reason_name": error.reason().name(),
        "object": error.object(),
        "cause": error.cause(),
        "remedy": error.remedy(),
    })
}

/// RFC 3339 in UTC, or null if it is out of range.
pub fn time_json(micros: u64) -> Value {
    let time = i64::try_from(micros).ok();
    let time = time.and_then(|micros| jiff::Timestamp::from_microsecond(micros).ok());
    time.map(|time| time.to_string()).into()
}

/// As in "1 line" and "2 lines".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Keeps control characters off the terminal, and marks an empty cell.
pub fn plain(text: &str) -> String {
    if text.is_empty() {
        return "-".to_owned();
    }
    text.replace(char::is_control, "\u{fffd}")
}

pub fn age(millis: Option<u64>) -> String {
    let Some(millis) = millis else {
        return "-".to_owned();
    };
    match millis / 1000 {
        0 => format!("{millis}ms"),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}
