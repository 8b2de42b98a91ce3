//! Metrics that are read afresh for each scrape, in Prometheus's text format.

use prometheus::{
    TextEncoder,
    proto::{self, LabelPair, Metric, MetricFamily, MetricType},
};

#[derive(Clone, Copy)]
pub enum Kind {
    Counter,
    Gauge,
}

/// Each name gets the prefix `ferrymq_`, and each sample the label `qmgr`.
pub struct Families {
    queue_manager: String,
    families: Vec<MetricFamily>,
}

impl Families {
    pub fn new(queue_manager: &str) -> Self {
        Self {
            queue_manager: queue_manager.to_owned(),
            families: Vec::new(),
        }
    }

    pub fn add<'a, const N: usize>(
        &mut self,
        kind: Kind,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = ([(&'a str, &'a str); N], f64)>,
    ) {
        let metrics = samples.into_iter().map(|(labels, value)| {
            let (mut metric, mut counter, mut gauge) = (
                self.labelled(&labels),
                proto::Counter::default(),
                proto::Gauge::default(),
            );
            // The family's type says which of them is read.
            counter.set_value(value);
            gauge.set_value(value);
            metric.set_counter(counter);
            metric.set_gauge(gauge);
            metric
        });
        let kind = match kind {
            Kind::Counter => MetricType::COUNTER,
            Kind::Gauge => MetricType::GAUGE,
        };
        self.push(kind, name, help, metrics.collect());
    }

    /// Each bucket is its upper bound, and a count that includes the earlier buckets'.
    pub fn add_histogram(
        &mut self,
        name: &str,
        help: &str,
        buckets: impl Iterator<Item = (f64, u64)>,
        count: u64,
        sum: f64,
    ) {
        let buckets = buckets.map(|(bound, count)| {
            let mut bucket = proto::Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(count);
            bucket
        });
        let (mut metric, mut histogram) = (self.labelled(&[]), proto::Histogram::default());
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(count);
        histogram.set_sample_sum(sum);
        metric.set_histogram(histogram);
        self.push(MetricType::HISTOGRAM, name, help, vec![metric]);
    }

    pub fn encode(&self) -> String {
        TextEncoder::new()
            .encode_to_string(&self.families)
            .expect("every family has a name and a sample")
    }

    fn labelled(&self, labels: &[(&str, &str)]) -> Metric {
        let own = [("qmgr", self.queue_manager.as_str())];
        let pairs = own.iter().chain(labels).map(|(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name((*name).to_owned());
            pair.set_value((*value).to_owned());
            pair
        });
        Metric::from_label(pairs.collect())
    }

    fn push(&mut self, kind: MetricType, name: &str, help: &str, metrics: Vec<Metric>) {
        if metrics.is_empty() {
            return;
        }
        let mut family = MetricFamily::default();
        family.set_name(format!("ferrymq_{name}"));
        family.set_help(help.to_owned());
        family.set_field_type(kind);
        family.set_metric(metrics);
        self.families.push(family);
    }
}
