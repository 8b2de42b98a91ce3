//! Numbered messages, put on A and taken on B of any product, and the audit of what passed.

use std::time::Instant;

use ferrymq_integration_tests::{
    PATIENCE,
    audit::{self, Put},
    numbered,
};
use hdrhistogram::Histogram;
use tokio::time::timeout;

use crate::{
    Result,
    products::{Consumer, Producer},
};

pub const PUTS_IN_FLIGHT: usize = 1000;

/// The messages numbered from 0 to just under `count`.
#[derive(Clone, Copy)]
pub struct Job {
    pub count: u64,
    pub body_bytes: usize,
    /// Each body says how long after this it was put.
    pub start: Instant,
}

pub struct Arrivals {
    job: Job,
    pub numbers: Vec<Option<u64>>,
    /// From put to received, in microseconds.
    pub latencies: Histogram<u64>,
}

impl Job {
    pub fn new(count: u64, body_bytes: usize) -> Self {
        Self {
            count,
            body_bytes,
            start: Instant::now(),
        }
    }

    pub fn body(self, number: u64) -> Vec<u8> {
        numbered::body(number, self.start.elapsed(), self.body_bytes)
    }

    /// Returns once every put is acknowledged.
    pub async fn put(
        self,
        mut producer: impl Producer,
        numbers: impl Iterator<Item = u64>,
        in_flight: usize,
    ) -> Result<()> {
        for number in numbers {
            producer.settle(in_flight - 1).await?;
            producer.put(self.body(number)).await?;
        }
        producer.settle(0).await
    }

    /// Takes what has come and acknowledges it. Returns once the last acknowledgement is answered.
    pub async fn take(self, mut consumer: impl Consumer) -> Result<Arrivals> {
        let mut arrivals = Arrivals::new(self)?;
        while (arrivals.numbers.len() as u64) < self.count {
            arrivals.receive(&mut consumer).await?;
            consumer.acknowledge().await?;
        }
        consumer.close().await?;
        Ok(arrivals)
    }
}

impl Arrivals {
    pub fn new(job: Job) -> Result<Self> {
        Ok(Self {
            job,
            numbers: Vec::with_capacity(job.count as usize),
            latencies: Histogram::new(3)?,
        })
    }

    pub async fn receive(&mut self, consumer: &mut impl Consumer) -> Result<()> {
        let (before, put) = (self.numbers.len(), self.job.count);
        timeout(PATIENCE, consumer.receive(|body| self.record(body)))
            .await
            .map_err(|_| format!("audit failed: only {before} of {put} messages arrived"))?
    }

    /// For a job whose every put was acknowledged. Messages took `lanes` ways in turn, and keep their order in each.
    pub fn audit(&self, lanes: u64) -> Result<()> {
        let mut arrived = vec![Vec::new(); lanes as usize];
        for number in &self.numbers {
            arrived[(number.unwrap_or(0) % lanes) as usize].push(number.map(|it| it / lanes));
        }
        for (lane, numbers) in (0..).zip(&arrived) {
            let count = self.job.count.saturating_sub(lane).div_ceil(lanes);
            audit::check(&vec![Put::Acknowledged; count as usize], numbers)
                .map_err(|faults| format!("audit failed: {faults}"))?;
        }
        Ok(())
    }

    fn record(&mut self, body: &[u8]) {
        let read = numbered::read(body, self.job.body_bytes);
        self.numbers.push(read.map(|(number, _)| number));
        if let Some((_, put_at)) = read {
            let latency = self.job.start.elapsed().saturating_sub(put_at);
            self.latencies += latency.as_micros() as u64;
        }
    }
}
