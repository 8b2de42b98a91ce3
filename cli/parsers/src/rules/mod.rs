//! A rules table, in the language of IBM MQ's `runmqdlq`.

mod entries;
mod parse;
mod patterns;
#[cfg(test)]
mod tests;

use std::{fmt, time::Duration};

use ferrymq_proto::{DeadLetter, Descriptor, Destination, QueueManagerName, QueueName};

use self::patterns::Pattern;

/// How alike a word must be to a known one, from 0 to 1, for that to be suggested.
const LIKENESS: f64 = 0.6;
const LONGEST_WORD: usize = 64;

#[derive(Default)]
pub struct Table {
    pub control: Control,
    pub rules: Vec<Rule>,
}

#[derive(Debug, PartialEq)]
pub struct Control {
    pub queue: Option<QueueName>,
    pub queue_manager: Option<QueueManagerName>,
    pub retry_interval: Duration,
    /// How long to go on with nothing to do. `None` is for ever.
    pub wait: Option<Duration>,
}

pub struct Rule {
    pub line: usize,
    patterns: Vec<Pattern>,
    pub action: Action,
    pub attempts: u32,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Discard,
    Ignore,
    Retry,
    Forward(Forward),
}

#[derive(Debug, PartialEq)]
pub struct Forward {
    queue: Name<QueueName>,
    queue_manager: Option<Name<QueueManagerName>>,
    pub keeps_header: bool,
}

#[derive(Debug, PartialEq)]
enum Name<T> {
    Given(T),
    OfDestination,
    OfReplyTo,
}

/// Shown as `line:column: cause. Remedy.`
#[derive(Debug)]
pub struct Fault {
    at: Position,
    cause: String,
    remedy: String,
}

/// Both count from 1, and the column counts characters.
#[derive(Clone, Copy, Debug)]
struct Position {
    line: usize,
    column: usize,
}

impl Table {
    pub fn parse(bytes: &[u8]) -> Result<Self, Vec<Fault>> {
        parse::table(bytes)
    }

    /// The index of the first rule, from `start` on, that is for this message.
    pub fn next_match(&self, start: usize, it: &Descriptor, letter: &DeadLetter) -> Option<usize> {
        (start..self.rules.len()).find(|index| {
            let mut patterns = self.rules[*index].patterns.iter();
            patterns.all(|pattern| pattern.matches(it, letter))
        })
    }
}

impl Default for Control {
    fn default() -> Self {
        Self {
            queue: None,
            queue_manager: None,
            retry_interval: Duration::from_secs(60),
            wait: None,
        }
    }
}

impl Forward {
    /// `None` if the message lacks the queue that the rule takes from it.
    pub fn destination(&self, it: &Descriptor, letter: &DeadLetter) -> Option<Destination> {
        let queue = match &self.queue {
            Name::Given(queue) => queue,
            Name::OfDestination => &letter.destination.as_ref()?.queue,
            Name::OfReplyTo => &it.reply_to.as_ref()?.queue,
        };
        let manager_of = |place: &Option<Destination>| place.clone()?.queue_manager;
        let queue_manager = self.queue_manager.as_ref().and_then(|name| match name {
            Name::Given(name) => Some(name.clone()),
            Name::OfDestination => manager_of(&letter.destination),
            Name::OfReplyTo => manager_of(&it.reply_to),
        });
        Some(Destination {
            queue: queue.clone(),
            queue_manager,
        })
    }
}

impl Position {
    const START: Self = Self { line: 1, column: 1 };

    fn fault(self, cause: impl Into<String>, remedy: impl Into<String>) -> Fault {
        Fault {
            at: self,
            cause: cause.into(),
            remedy: remedy.into(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { line, column } = self.at;
        write!(f, "{line}:{column}: {}. {}", self.cause, self.remedy)
    }
}

fn suggest<T: AsRef<str>>(word: &str, known: impl IntoIterator<Item = T>) -> Option<String> {
    if word.len() > LONGEST_WORD {
        return None;
    }
    let likeness = |it: T| {
        (
            strsim::normalized_damerau_levenshtein(word, it.as_ref()),
            it,
        )
    };
    let scored = known.into_iter().map(likeness);
    let (likeness, closest) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness >= LIKENESS).then(|| format!("Did you mean {}?", closest.as_ref()))
}
