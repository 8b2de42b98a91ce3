//! Says what became of each dead letter.

use ferrymq_client::{Destination, Error, Message, QueueName};
use ferrymq_operations::letters::{Outcome, Step, destination_of};
use serde_json::json;

use crate::output::{self, counted};

pub struct Report {
    pub queue: QueueName,
    pub json: bool,
    pub read_only: bool,
}

impl Report {
    pub fn step(
        &self,
        message: &Message,
        step: &Step,
        outcome: &Outcome,
        rule_line: Option<usize>,
    ) -> Result<(), Error> {
        let id = message.descriptor.msg_id;
        let (action, done) = match step {
            Step::Discard => ("discard", "Discarded"),
            Step::Replay(_) => ("replay", "Replayed"),
            Step::Forward { .. } => ("forward", "Forwarded"),
        };
        if self.json {
            let letter = message.descriptor.dead_letter.as_ref();
            return output::print(json!({
                "msg_id": id.to_string(),
                "reason": letter.map(|letter| letter.reason.code()),
                "destination": destination_of(message).map(Destination::to_string),
                "action": action,
                "to": step.destination().map(Destination::to_string),
                "rule_line": rule_line,
                "outcome": match outcome {
                    Ok(()) if self.read_only => "dry_run",
                    Ok(()) => "done",
                    Err(_) => "failed",
                },
                "error": outcome.as_ref().err().map(output::error_json),
            }));
        }
        let to = step
            .destination()
            .map_or(String::new(), |it| format!(" to {it}"));
        let rule = rule_line.map_or(String::new(), |it| format!(" (rule on line {it})"));
        match outcome {
            Ok(()) if self.read_only => {
                output::print(format_args!("Would {action} {id}{to}{rule}"))
            }
            Ok(()) => output::print(format_args!("{done} {id}{to}{rule}")),
            Err(error) => {
                let (reason, cause) = (error.reason(), error.cause());
                output::note(format_args!(
                    "Cannot {action} {id}{to}{rule}: {reason}: {cause}."
                ));
                Ok(())
            }
        }
    }

    pub fn sum_up(&self, did: &str, would: &str, count: u64) {
        let verb = if self.read_only { would } else { did };
        output::note(format_args!(
            "{verb} {} from {}.",
            counted(count, "message"),
            self.queue
        ));
    }
}
