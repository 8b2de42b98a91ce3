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
        let support = attribute.support_for(value);
        (support != Support::Implemented).then(|| Self {
            span: span.clone(),
            is_warning: support == Support::Missing,
            text: format!(
                "{} is only stored. {}",
                attribute.keyword(),
                attribute.help().replacen("Has no", "It has no", 1)
            ),
        })
    }
}
