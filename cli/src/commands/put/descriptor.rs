//! The options that fill in each message's descriptor.

use std::time::Duration;

use ferrymq_client::{
    Descriptor, Destination, Id, Message, Property, PropertyValue, ReportData, Reports,
};
use ferrymq_proto::MAX_FORMAT;

use crate::seconds;

#[derive(clap::Args)]
#[command(next_help_heading = "Descriptor")]
pub struct Fields {
    /// Let a restart discard the messages
    #[arg(long)]
    non_persistent: bool,
    /// 0 (low) to 9 [default: the queue's DEFPRTY]
    #[arg(long, value_name = "P", value_parser = clap::value_parser!(u32).range(0..=9))]
    priority: Option<u32>,
    /// How long each message lives
    #[arg(long, value_name = "SECONDS", value_parser = seconds::parse)]
    expiry: Option<Duration>,
    /// The correlation id, up to 24 bytes
    #[arg(long, value_name = "HEX")]
    correl_id: Option<Id>,
    /// Where replies and reports should go
    #[arg(long, value_name = "DEST")]
    reply_to: Option<Destination>,
    /// The character set that the input is in; it is not converted
    #[arg(long, value_name = "N", default_value_t = Descriptor::UTF_8)]
    #[arg(value_parser = clap::value_parser!(i32).range(1..=65535))]
    ccsid: i32,
    /// The body's format; only MQSTR can be converted [default: MQSTR for lines, none for a file]
    #[arg(long, value_name = "NAME", value_parser = format)]
    format: Option<String>,
    /// A text property. NAME:TYPE=VALUE gives it a type: bool, bytes (in hex), int8, int16, int32,
    /// int64, float32 or float64
    #[arg(long, value_name = "NAME=VALUE", value_parser = property)]
    property: Vec<Property>,
    /// Ask for reports: coa, cod, expiry or exception, each perhaps with -with-data or
    /// -with-full-data. With discard, an undeliverable message is dropped, not dead-lettered
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = report)]
    report: Vec<Reports>,
}

impl Fields {
    pub fn template(&self, default_format: &str) -> Message {
        let mut message = Message::default();
        let descriptor = &mut message.descriptor;
        descriptor.persistent = Some(!self.non_persistent);
        descriptor.priority = self.priority;
        descriptor.expiry = self.expiry;
        descriptor.correl_id = self.correl_id.unwrap_or(Id::NONE);
        descriptor.reply_to = self.reply_to.clone();
        descriptor.ccsid = self.ccsid;
        descriptor.format = self.format.as_deref().unwrap_or(default_format).to_owned();
        descriptor.properties = self.property.clone();
        descriptor.report = self.report.iter().fold(0, |all, it| all | it.bits());
        message
    }
}

fn format(text: &str) -> Result<String, String> {
    let fits = text.chars().count() <= MAX_FORMAT;
    let advice = || format!("give up to {MAX_FORMAT} characters, such as MQSTR");
    fits.then(|| text.to_owned()).ok_or_else(advice)
}

fn property(text: &str) -> Result<Property, String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    let (name, kind) = name.split_once(':').unwrap_or((name, "string"));
    let typed = match kind {
        "string" => Some(value.into()),
        "bool" => value.parse().ok().map(PropertyValue::Bool),
        "bytes" => hex::decode(value).ok().map(PropertyValue::Bytes),
        "int8" => value.parse().ok().map(PropertyValue::Int8),
        "int16" => value.parse().ok().map(PropertyValue::Int16),
        "int32" => value.parse().ok().map(PropertyValue::Int32),
        "int64" => value.parse().ok().map(PropertyValue::Int64),
        "float32" => value.parse().ok().map(PropertyValue::Float32),
        "float64" => value.parse().ok().map(PropertyValue::Float64),
        _ => return Err(format!("{kind:?} is not a type; --help lists them")),
    };
    Ok(Property {
        name: name.to_owned(),
        value: typed.ok_or_else(|| format!("{value:?} does not fit the type {kind}"))?,
    })
}

fn report(text: &str) -> Result<Reports, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let (kind, data) = match text.split_once('-') {
        Some((kind, "with-data")) => (kind, ReportData::Start),
        Some((kind, "with-full-data")) => (kind, ReportData::Full),
        _ => (text.as_str(), ReportData::None),
    };
    match kind {
        "coa" => Ok(Reports::NONE.on_arrival(data)),
        "cod" => Ok(Reports::NONE.on_delivery(data)),
        "expiry" => Ok(Reports::NONE.on_expiry(data)),
        "exception" => Ok(Reports::NONE.on_exception(data)),
        _ if text == "discard" => Ok(Reports::NONE.discard_if_undeliverable()),
        _ => Err(
            "give coa, cod, expiry or exception, each perhaps with -with-data or -with-full-data; or discard",
        ),
    }
}
