//! What a command asks for that is only stored.

use ferrymq_objects::{Attribute, Kind, Value};
use ferrymq_proto::v1::Support;

use crate::fault::Span;

#[derive(Debug)]
pub(crate) struct Remark {
    pub span: Span,
    /// Something refuses to run because of it. Otherwise it is a mere notice.
    pub is_warning: bool,
    pub text: String,
}

impl Remark {
    /// The SYSTEM objects of such kinds are another product's defaults, and nothing uses them.
    pub fn on_object(kind: Kind, name: &str, span: &Span) -> Option<Self> {
        let lack = kind.lack()?;
        let is_warning = !name.starts_with("SYSTEM.");
        Some(Self {
            span: span.clone(),
            is_warning,
            text: format!("this {} is only stored. {lack}", kind.noun()),
        })
    }

    pub fn on_attribute(attribute: &Attribute, value: &Value, span: &Span) -> Option<Self> {
        let (keyword, help) = (attribute.keyword(), attribute.help());
        let support = attribute.support_for(value);
        let text = match support {
            Support::Implemented if keyword == "CUSTOM" && !is_understood(value) => {
                format!("{keyword} is only stored. {help}")
            }
            Support::Implemented => return None,
            // Only this choice is lacking, and the help ends with what follows from it.
            _ if attribute.support() == Support::Implemented => {
                let outcome = help.rsplit(". ").next().unwrap_or(help);
                let outcome = outcome.replacen("With another,", "With it,", 1);
                format!("{keyword}({value}) is only stored. {outcome}")
            }
            _ => format!(
                "{keyword} is only stored. {}",
                help.replacen("Has no", "It has no", 1)
            ),
        };
        Some(Self {
            span: span.clone(),
            is_warning: support == Support::Missing,
            text,
        })
    }
}

/// Whether a CUSTOM holds nothing, or only a cap on expiry.
fn is_understood(custom: &Value) -> bool {
    let text = custom.to_string().to_ascii_uppercase().replace(' ', "");
    let cap = text
        .strip_prefix("CAPEXPRY(")
        .and_then(|it| it.strip_suffix(')'));
    text.is_empty() || cap.is_some_and(|cap| cap == "NOLIMIT" || cap.parse::<u32>().is_ok())
}
