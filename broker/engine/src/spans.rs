//! A span for each step of a message that carries a W3C trace context.

use ferrymq_commit_stream::Entry;
use ferrymq_proto::{PropertyValue, QueueName, Timestamp, log_ids::SPAN_TARGET};

/// A longer one is not what the standard describes, and must not swell the log.
const MAX_HEADER_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub enum Step {
    Put,
    Send,
    Get,
}

pub fn record(step: Step, queue: &QueueName, entry: &Entry, now: Timestamp) {
    let descriptor = &entry.message.descriptor;
    let header = |name: &str| {
        descriptor
            .properties
            .iter()
            .find_map(|property| match &property.value {
                // The MQI's RFH2 headers keep an application's properties in that folder.
                PropertyValue::String(text)
                    if property.name.strip_prefix("usr.").unwrap_or(&property.name) == name =>
                {
                    Some(text.as_str()).filter(|text| text.len() <= MAX_HEADER_BYTES)
                }
                _ => None,
            })
    };
    let Some(traceparent) = header("traceparent") else {
        return;
    };
    let step = match step {
        Step::Put => "put",
        Step::Send => "send",
        Step::Get => "get",
    };
    let span = tracing::debug_span!(
        target: SPAN_TARGET,
        "message",
        step,
        queue = queue.as_str(),
        msg_id = descriptor.msg_id.to_string(),
        traceparent,
        tracestate = header("tracestate"),
        arrived_us = entry.arrived.as_micros(),
        waited_us = now.since(entry.arrived).as_micros() as u64,
    );
    span.in_scope(|| tracing::debug!(target: SPAN_TARGET, "{step}"));
}
