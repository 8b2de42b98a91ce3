//! How a verb ends: its completion code, its reason, and the line that explains a failure.

use std::{
    env,
    fs::OpenOptions,
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
};

use ferrymq_client::{Error, Reason};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::fault;

use crate::{Pointer, waiting::check_not_waiting};

/// A success may come with a warning.
pub type Outcome = Result<Option<Error>, Error>;

/// Runs a verb, and tells the caller how it went. A panic goes no further.
pub fn conclude(verb: &str, completion: Pointer, reason: Pointer, run: impl FnOnce() -> Outcome) {
    let outcome = contained(|| {
        let outcome = check_not_waiting().and_then(|()| run());
        if let Err(error) = &outcome {
            explain(verb, error);
        }
        outcome
    });
    let codes = codes(&outcome);
    completion.write(&codes.CompCode.to_ne_bytes());
    reason.write(&codes.Reason.to_ne_bytes());
}

pub fn contained(run: impl FnOnce() -> Outcome) -> Outcome {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
        Err(fault(
            MQRC_UNEXPECTED_ERROR,
            "the library met a fault of its own",
        ))
    })
}

pub fn codes(outcome: &Outcome) -> MQRR {
    let (completion, reason) = match outcome {
        Ok(None) => (MQCC_OK, MQRC_NONE),
        Ok(Some(warning)) => (MQCC_WARNING, reason_of(warning)),
        Err(error) => (MQCC_FAILED, reason_of(error)),
    };
    MQRR {
        CompCode: completion,
        Reason: reason,
    }
}

/// Programs know only the MQI's reasons.
pub fn reason_of(error: &Error) -> i32 {
    match error.reason() {
        Reason::OUTCOME_UNKNOWN | Reason::PROTOCOL_ERROR | Reason::CLIENT_REPLACED => {
            MQRC_CONNECTION_BROKEN
        }
        own if own.code() >= 5000 => MQRC_UNEXPECTED_ERROR,
        reason => reason.code() as i32,
    }
}

pub fn not_offered(what: &str) -> Outcome {
    Err(unsupported(what))
}

pub fn unsupported(what: &str) -> Error {
    fault(
        MQRC_FUNCTION_NOT_SUPPORTED,
        format!("this version does not offer {what}"),
    )
    .with_remedy("Do without, or see the manual's page on the MQI.")
}

/// Fails if an option is not `known`, or two of one of the `exclusive` sets are given.
pub fn check_options(options: i32, known: i32, exclusive: &[i32]) -> Result<(), Error> {
    let clash = exclusive
        .iter()
        .map(|set| options & set)
        .find(|given| given.count_ones() > 1);
    match (options & !known, clash) {
        (0, None) => Ok(()),
        (0, Some(clash)) => Err(fault(
            MQRC_OPTIONS_ERROR,
            format!("the options {clash:#x} exclude each other"),
        )),
        (unknown, _) => Err(fault(
            MQRC_OPTIONS_ERROR,
            format!("the options {unknown:#x} do not apply to the call"),
        )),
    }
}

/// A reason code has no room for the cause, so FERRY_MQI_LOG may name a file for it, or `-` for standard error.
fn explain(verb: &str, error: &Error) {
    let is_routine =
        [MQRC_NO_MSG_AVAILABLE, MQRC_PROPERTY_NOT_AVAILABLE].contains(&reason_of(error));
    let Some(path) = (!is_routine)
        .then(|| env::var_os("FERRY_MQI_LOG"))
        .flatten()
    else {
        return;
    };
    let remedy = Some(error.remedy()).filter(|remedy| *remedy != Reason::from_code(0).remedy());
    let line = format!(
        "{verb} in process {} failed with {}: {}. {}\n",
        std::process::id(),
        reason_of(error),
        error.cause(),
        remedy.unwrap_or_default()
    );
    // The program has its reason code all the same.
    let _ = match path == "-" {
        true => io::stderr().write_all(line.as_bytes()),
        false => OpenOptions::new()
            .append(true)
            .create(true)
            .open(path)
            .and_then(|mut file| file.write_all(line.as_bytes())),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_reason() {
        let expected = MQRR {
            CompCode: MQCC_FAILED,
            Reason: MQRC_UNEXPECTED_ERROR,
        };
        assert_eq!(codes(&contained(|| panic!("a fault"))), expected);
    }
}
