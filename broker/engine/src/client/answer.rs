//! A request's outcome, before it becomes a reply.

use ferrymq_commit_stream::StreamPosition;
use ferrymq_proto::{Error, Reason, v1};

use super::Outcome;
use crate::journal::AT_ONCE;

/// A success, to be told once `after` is durable.
pub struct Answer {
    pub outcome: Outcome,
    pub warning: Option<Error>,
    pub after: StreamPosition,
}

impl Answer {
    pub fn done(after: StreamPosition) -> Self {
        Self {
            outcome: Outcome::Done,
            warning: None,
            after,
        }
    }

    pub fn now(outcome: Outcome) -> Self {
        Self {
            outcome,
            warning: None,
            after: AT_ONCE,
        }
    }

    pub fn warned(self, warning: Option<Error>) -> Self {
        Self {
            warning: warning.or(self.warning),
            ..self
        }
    }
}

/// What a distribution list's results come to: a warning if only some failed, an error if all did.
pub fn sum_up(results: &[v1::DestinationResult]) -> Result<Option<Error>, Error> {
    let failures: Vec<_> = results
        .iter()
        .filter_map(|result| result.error.as_ref())
        .collect();
    let Some(&first) = failures.first() else {
        return Ok(None);
    };
    let none_succeeded = failures.len() == results.len();
    if none_succeeded
        && failures
            .iter()
            .all(|failure| failure.reason == first.reason)
    {
        return Err(Error::from_wire(first.clone()));
    }
    let cause = format!(
        "{} of {} destinations failed, the first because {}",
        failures.len(),
        results.len(),
        first.cause
    );
    let mixed = Error::new(Reason::MULTIPLE_REASONS, cause);
    if none_succeeded {
        Err(mixed)
    } else {
        Ok(Some(mixed))
    }
}
