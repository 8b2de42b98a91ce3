use std::time::Duration;

use crate::{
    Descriptor, Destination, Feedback, Id, Message, MessageFlags, MessageType, Property,
    PropertyValue, Reports,
};

/// Shorthand for making and reading a [`Message`]. Every field of its descriptor is public too.
///
/// ```
/// use ferrymq_client::{Message, MessageExt, PropertyValue};
///
/// let message = Message::text("two coffees").with_priority(7).with_property("table", 12);
/// assert_eq!(message.property("table"), Some(&PropertyValue::Int32(12)));
/// assert_eq!(message.as_text(), Some("two coffees"));
/// ```
pub trait MessageExt: sealed::Sealed + Sized {
    /// A persistent message of UTF-8 text, which a get can convert to another character set.
    fn text(text: impl Into<String>) -> Self;

    /// The body, if the descriptor says UTF-8 and it is.
    fn as_text(&self) -> Option<&str>;

    /// Whether it survives a restart.
    #[must_use]
    fn with_persistence(self, persistent: bool) -> Self;

    /// 0 (low) to 9.
    #[must_use]
    fn with_priority(self, priority: u32) -> Self;

    /// It is discarded if nobody gets it in this time.
    #[must_use]
    fn with_expiry(self, lifetime: Duration) -> Self;

    /// Sets the correlation id.
    #[must_use]
    fn with_correl_id(self, id: Id) -> Self;

    /// Where replies and reports go.
    #[must_use]
    fn with_reply_to(self, queue: Destination) -> Self;

    /// Its part in a group or a segmented message.
    #[must_use]
    fn with_flags(self, flags: MessageFlags) -> Self;

    /// Sets the report options.
    #[must_use]
    fn with_reports(self, reports: Reports) -> Self;

    /// The report options.
    fn reports(&self) -> Reports;

    /// Makes it a report that says this.
    #[must_use]
    fn with_feedback(self, feedback: Feedback) -> Self;

    /// What it says, if it is a report.
    fn feedback(&self) -> Option<Feedback>;

    /// As [`set_property`](Self::set_property).
    #[must_use]
    fn with_property(self, name: impl Into<String>, value: impl Into<PropertyValue>) -> Self;

    /// Adds a property, or replaces the one of that name. The put checks the name.
    fn set_property(&mut self, name: impl Into<String>, value: impl Into<PropertyValue>);

    /// The property of this name, in which case matters.
    fn property(&self, name: &str) -> Option<&PropertyValue>;

    /// Removes a property, and returns its value.
    fn remove_property(&mut self, name: &str) -> Option<PropertyValue>;

    /// Whether more segments of its logical message follow.
    fn has_more_segments(&self) -> bool;

    /// Whether more of its group follows, in its own logical message or in later ones.
    fn has_more_in_group(&self) -> bool;
}

impl MessageExt for Message {
    fn text(text: impl Into<String>) -> Self {
        let mut message = Self::new(text.into());
        message.descriptor.format = Descriptor::TEXT_FORMAT.to_owned();
        message
    }

    fn as_text(&self) -> Option<&str> {
        str::from_utf8(&self.body)
            .ok()
            .filter(|_| self.descriptor.ccsid == Descriptor::UTF_8)
    }

    fn with_persistence(mut self, persistent: bool) -> Self {
        self.descriptor.persistent = Some(persistent);
        self
    }

    fn with_priority(mut self, priority: u32) -> Self {
        self.descriptor.priority = Some(priority);
        self
    }

    fn with_expiry(mut self, lifetime: Duration) -> Self {
        self.descriptor.expiry = Some(lifetime);
        self
    }

    fn with_correl_id(mut self, id: Id) -> Self {
        self.descriptor.correl_id = id;
        self
    }

    fn with_reply_to(mut self, queue: Destination) -> Self {
        self.descriptor.reply_to = Some(queue);
        self
    }

    fn with_flags(mut self, flags: MessageFlags) -> Self {
        self.descriptor.flags = flags;
        self
    }

    fn with_reports(mut self, reports: Reports) -> Self {
        self.descriptor.report = reports.bits();
        self
    }

    fn reports(&self) -> Reports {
        Reports::from_bits(self.descriptor.report)
    }

    fn with_feedback(mut self, feedback: Feedback) -> Self {
        self.descriptor.msg_type = MessageType::REPORT;
        self.descriptor.feedback = feedback.0;
        self
    }

    fn feedback(&self) -> Option<Feedback> {
        (self.descriptor.msg_type == MessageType::REPORT)
            .then_some(Feedback(self.descriptor.feedback))
    }

    fn with_property(mut self, name: impl Into<String>, value: impl Into<PropertyValue>) -> Self {
        self.set_property(name, value);
        self
    }

    fn set_property(&mut self, name: impl Into<String>, value: impl Into<PropertyValue>) {
        let (name, value) = (name.into(), value.into());
        let properties = &mut self.descriptor.properties;
        match properties.iter_mut().find(|property| property.name == name) {
            Some(property) => property.value = value,
            None => properties.push(Property { name, value }),
        }
    }

    fn property(&self, name: &str) -> Option<&PropertyValue> {
        let mut properties = self.descriptor.properties.iter();
        Some(&properties.find(|property| property.name == name)?.value)
    }

    fn remove_property(&mut self, name: &str) -> Option<PropertyValue> {
        let properties = &mut self.descriptor.properties;
        let index = properties
            .iter()
            .position(|property| property.name == name)?;
        Some(properties.remove(index).value)
    }

    fn has_more_segments(&self) -> bool {
        let flags = self.descriptor.flags;
        flags.intersects(MessageFlags::SEGMENT) && !flags.intersects(MessageFlags::LAST_SEGMENT)
    }

    fn has_more_in_group(&self) -> bool {
        let flags = self.descriptor.flags;
        self.has_more_segments()
            || (flags.intersects(MessageFlags::IN_GROUP)
                && !flags.intersects(MessageFlags::LAST_IN_GROUP))
    }
}

mod sealed {
    /// Keeps other crates from implementing the trait, so that it can grow.
    pub trait Sealed {}

    impl Sealed for crate::Message {}
}
