//! Sends the engine's spans of traced messages to an OpenTelemetry collector.

use std::{
    collections::HashMap,
    fmt::Debug,
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use ferrymq_proto::{Error, QueueManagerName, Reason, log_ids::SPAN_TARGET};
use opentelemetry::{
    KeyValue,
    propagation::TextMapPropagator,
    trace::{Span, SpanBuilder, SpanKind, TraceContextExt, TracerProvider},
};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider},
};
use tonic::transport::Uri;
use tracing::{
    Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span::{Attributes, Id},
};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, registry::LookupSpan};

/// How long the end of the process waits for the collector.
const FLUSH_TIME: Duration = Duration::from_secs(2);

/// The log starts before the runtime, which an exporter needs.
static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// Its queue of spans is bounded, so a slow collector loses spans and holds up no message.
pub struct Exporter(SdkTracerProvider);

struct Forwarder;

#[derive(Default)]
struct Fields {
    texts: HashMap<String, String>,
    arrived: Duration,
    waited: Duration,
}

pub fn endpoint(text: &str) -> Result<String, &'static str> {
    match text.parse::<Uri>() {
        Ok(uri) if uri.scheme_str() == Some("http") && uri.host().is_some() => Ok(text.to_owned()),
        _ => Err(
            "give http://HOST:PORT, as in http://127.0.0.1:4317; for TLS, pass through a local collector",
        ),
    }
}

pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(is_used: bool) -> impl Layer<S> {
    let level = if is_used {
        LevelFilter::DEBUG
    } else {
        LevelFilter::OFF
    };
    Forwarder.with_filter(Targets::new().with_target(SPAN_TARGET, level))
}

impl Exporter {
    pub fn start(endpoint: &str, queue_manager: &QueueManagerName) -> Result<Self, Error> {
        let exporter = SpanExporter::builder()
            .with_tonic()
            .with_endpoint(endpoint)
            .build()
            .map_err(|fault| {
                Error::new(
                    Reason::ENVIRONMENT_ERROR,
                    format!("spans cannot be sent to {endpoint} ({fault})"),
                )
                .with_remedy("Check --otlp, and any OTEL_ variables.")
            })?;
        let resource = Resource::builder()
            .with_service_name("ferrymq")
            .with_attribute(KeyValue::new(
                "service.instance.id",
                queue_manager.to_string(),
            ));
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter)
            .with_resource(resource.build())
            .build();
        TRACER.get_or_init(|| provider.tracer("ferrymq"));
        Ok(Self(provider))
    }

    pub async fn finish(self) {
        // It blocks, while this runtime does its sending.
        let flushed =
            tokio::task::spawn_blocking(move || self.0.shutdown_with_timeout(FLUSH_TIME)).await;
        if let Ok(Err(error)) = flushed {
            tracing::warn!(%error, "the last spans were not sent");
        }
    }
}

impl<S: Subscriber> Layer<S> for Forwarder {
    fn on_new_span(&self, attributes: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        let parent = TraceContextPropagator::new().extract(&fields.texts);
        let Some(tracer) = TRACER
            .get()
            .filter(|_| parent.span().span_context().is_valid())
        else {
            return;
        };
        let [step, queue, id] =
            ["step", "queue", "msg_id"].map(|name| fields.texts.remove(name).unwrap_or_default());
        let began = SystemTime::UNIX_EPOCH + fields.arrived;
        SpanBuilder::from_name(format!("{step} {queue}"))
            .with_kind(if step == "get" {
                SpanKind::Consumer
            } else {
                SpanKind::Producer
            })
            .with_start_time(began)
            .with_attributes([
                KeyValue::new("messaging.system", "ferrymq"),
                KeyValue::new("messaging.operation.name", step),
                KeyValue::new("messaging.destination.name", queue),
                KeyValue::new("messaging.message.id", id),
            ])
            .start_with_context(tracer, &parent)
            .end_with_timestamp(began + fields.waited);
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.texts.insert(field.name().to_owned(), value.to_owned());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "arrived_us" => self.arrived = Duration::from_micros(value),
            "waited_us" => self.waited = Duration::from_micros(value),
            _ => {}
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}
