//! One run of a script: its echo, its results and its summary.

use std::fmt;

use ferrymq_proto::{Channel, Error, Reason};

use crate::{
    Censor, Inserts, Line, Statement,
    command::{self, Command, Parsed, Request},
    execute::{self, Admin},
    fault::Fault,
    help,
    messages::{self, printable},
    security::SecurityRequest,
};

/// A syntax error repeats at most this much of the command.
const MAX_SEGMENT_CHARS: usize = 400;

/// Runs statements, and counts how they went.
pub struct Session {
    /// `None` only checks them.
    admin: Option<Admin>,
    /// The script's name in errors.
    source: String,
    inserts: Inserts,
    censor: Censor,
    echoed: u64,
    read: u64,
    syntax_errors: u64,
    not_processed: u64,
}

/// What became of one statement.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The lines to print, without a final line end. They include the failure, if any.
    pub text: String,
    pub failure: Option<Failure>,
    /// What deserves attention though it is no failure, each with its place.
    pub warnings: Vec<String>,
    /// The same for what was stored, and has no effect.
    pub notices: Vec<String>,
    /// The statement was END, so nothing after it is to be read.
    pub ends: bool,
}

/// A command's error and its place. It displays as one line.
#[derive(Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// `file:line:column`.
    pub place: String,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The command was not sent.
    Syntax,
    /// A DEFINE or a SET CHLAUTH found it so already, or a START found it started.
    Repeated,
    Refused,
    /// The queue manager has gone, and the command may or may not have taken effect.
    Disconnected,
}

impl Session {
    /// `source` names the script in errors.
    pub fn new(channel: Channel, source: &str) -> Self {
        Self {
            admin: Some(execute::admin(channel)),
            ..Self::verifying(source)
        }
    }

    /// Checks syntax and attribute values, and runs nothing.
    pub fn verifying(source: &str) -> Self {
        Self {
            admin: None,
            source: printable(source),
            inserts: Inserts::new(),
            censor: Censor::default(),
            echoed: 0,
            read: 0,
            syntax_errors: 0,
            not_processed: 0,
        }
    }

    pub fn with_inserts(self, inserts: Inserts) -> Self {
        Self { inserts, ..self }
    }

    /// The line that says why no session could start.
    pub fn refusal(error: &Error) -> String {
        messages::failure_line(error)
    }

    /// A line as it is echoed: numbered if it starts a command.
    pub fn echo(&mut self, line: &Line) -> Option<String> {
        if line.starts_command {
            self.censor = Censor::default();
        }
        let text = printable(&self.censor.mask(line.text.as_ref()?));
        if !line.starts_command {
            return Some(format!("       : {text}"));
        }
        self.echoed += 1;
        Some(format!("{:>6} : {text}", self.echoed))
    }

    pub async fn run(&mut self, statement: &Statement) -> Outcome {
        let mut outcome = match command::parse(statement, &self.inserts) {
            Ok(Parsed::Command(command)) => {
                let mut outcome = self.execute(statement, &command).await;
                for remark in command.remarks.iter().filter(|_| outcome.failure.is_none()) {
                    let line = format!(
                        "{}:{}: {}",
                        self.source,
                        statement.position(remark.span.start),
                        remark.text
                    );
                    match remark.is_warning {
                        true => outcome.warnings.push(line),
                        false => outcome.notices.push(line),
                    }
                }
                outcome
            }
            Ok(Parsed::Help(text)) => Outcome::of(text),
            Ok(Parsed::End) => Outcome {
                ends: true,
                ..Outcome::default()
            },
            Err(fault) => self.syntax_error(statement, fault),
        };
        self.read += u64::from(!outcome.ends);
        outcome
            .warnings
            .extend(statement.ignored_text.map(|position| {
                let advice = "Start each command on a line of its own.";
                let source = &self.source;
                format!("{source}:{position}: what follows the semicolon is ignored. {advice}")
            }));
        outcome
    }

    pub fn has_failures(&self) -> bool {
        self.syntax_errors + self.not_processed > 0
    }

    /// The closing lines, which scripts match on.
    pub fn summary(&self) -> String {
        let mut lines = vec![
            match self.read {
                0 => "No MQSC commands read.".to_owned(),
                1 => "One MQSC command read.".to_owned(),
                many => format!("{many} MQSC commands read."),
            },
            match self.syntax_errors {
                0 => "No commands have a syntax error.".to_owned(),
                1 => "One command has a syntax error.".to_owned(),
                many => format!("{many} commands have a syntax error."),
            },
        ];
        if self.admin.is_some() {
            lines.push(match self.not_processed {
                0 => "All valid MQSC commands were processed.".to_owned(),
                1 => "One valid MQSC command could not be processed.".to_owned(),
                many => format!("{many} valid MQSC commands could not be processed."),
            });
        }
        lines.join("\n")
    }

    async fn execute(&mut self, statement: &Statement, command: &Command) -> Outcome {
        let Some(admin) = &mut self.admin else {
            return Outcome::default();
        };
        let mut error = match command.execute(admin).await {
            Ok(text) => return Outcome::of(text),
            Err(error) => error,
        };
        self.not_processed += 1;
        let already_done = command.request.was_already_done(&error);
        let kind = match (&command.request, error.reason()) {
            (
                Request::Define(_)
                | Request::StartChannel(_)
                | Request::StartListener(_)
                | Request::StartService(_)
                | Request::Security(SecurityRequest::SetRule(_)),
                _,
            ) if already_done => FailureKind::Repeated,
            (_, Reason::CONNECTION_BROKEN | Reason::Q_MGR_STOPPING) => FailureKind::Disconnected,
            _ => FailureKind::Refused,
        };
        if already_done
            && !matches!(
                command.request,
                Request::Define(_) | Request::Security(SecurityRequest::SetRule(_))
            )
        {
            error = error.with_remedy("If that is expected, add IGNSTATE(YES).");
        }
        let heading = messages::failure_line(&error);
        let failure = self.failure(kind, statement, Fault::new(&command.subject, error));
        Outcome {
            text: format!("{heading}\n{failure}"),
            failure: Some(failure),
            ..Outcome::default()
        }
    }

    fn syntax_error(&mut self, statement: &Statement, fault: Fault) -> Outcome {
        self.syntax_errors += 1;
        let segment =
            Censor::default().mask(statement.text.get(..fault.span.end).unwrap_or_default());
        let start = segment.char_indices().nth_back(MAX_SEGMENT_CHARS);
        let segment = printable(&segment[start.map_or(0, |(start, _)| start)..]);
        let failure = self.failure(FailureKind::Syntax, statement, fault);
        let heading = messages::line(messages::SYNTAX_ERROR);
        let help = help::after_error(&statement.text);
        Outcome {
            text: format!("{heading}\n{segment}\n{failure}\n{help}"),
            failure: Some(failure),
            ..Outcome::default()
        }
    }

    fn failure(&self, kind: FailureKind, statement: &Statement, fault: Fault) -> Failure {
        Failure {
            kind,
            place: format!("{}:{}", self.source, statement.position(fault.span.start)),
            error: fault.error,
        }
    }
}

impl Outcome {
    fn of(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

impl Failure {
    /// The error, with the place in its cause.
    pub fn to_error(&self) -> Error {
        let Self { place, error, .. } = self;
        error.with_cause(format!("{place}: {}", error.cause()))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.error.cause())?;
        match self.error.remedy().strip_prefix("Did you mean") {
            Some(suggested) => write!(f, "; did you mean{suggested}")?,
            None => write!(f, ". {}", self.error.remedy())?,
        }
        write!(f, " ({})", self.error.reason())
    }
}
