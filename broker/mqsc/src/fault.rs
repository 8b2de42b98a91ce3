//! An error with its place in a command.

use std::{borrow::Cow, ops::Range};

use ferrymq_proto::{Error, Reason};

/// Bytes of a statement's text.
pub(crate) type Span = Range<usize>;

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub span: Span,
    pub error: Error,
}

impl Fault {
    pub fn new(span: &Span, error: Error) -> Self {
        let span = span.clone();
        Self { span, error }
    }

    pub fn because(
        reason: Reason,
        span: &Span,
        cause: impl Into<String>,
        remedy: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self::new(span, Error::new(reason, cause).with_remedy(remedy))
    }

    pub fn syntax(
        span: &Span,
        cause: impl Into<String>,
        remedy: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self::because(Reason::PARM_SYNTAX_ERROR, span, cause, remedy)
    }

    /// For something that IBM MQ has, and this version lacks.
    pub fn not_offered(span: &Span, what: &str, remedy: impl Into<Cow<'static, str>>) -> Self {
        let cause = format!("this version does not offer {what}");
        Self::because(Reason::FUNCTION_NOT_SUPPORTED, span, cause, remedy)
    }
}
