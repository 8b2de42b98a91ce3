//! The producer on A, the consumer on B, and the audit of what passed between them.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use ferrymq_client::{ConnectOptions, Connection, Consumer, Message, PutReceipt, Reason};
use ferrymq_integration_tests::{
    PATIENCE, QueueManager,
    audit::{self, Put},
    numbered,
};
use hdrhistogram::Histogram;

use crate::Result;

pub const PUTS_IN_FLIGHT: usize = 1000;
pub const MAX_GETS_PER_COMMIT: usize = 1000;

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
    numbers: Vec<Option<u64>>,
    /// From put to received, in microseconds.
    pub latencies: Histogram<u64>,
}

/// Puts them on ORDERS, and returns once every put is acknowledged.
pub async fn put_all(
    options: &ConnectOptions,
    messages: impl Iterator<Item = Message>,
) -> Result<()> {
    let connection = options.connect().await?;
    let orders = connection.open("ORDERS").for_output().await?;
    let mut receipts = VecDeque::<PutReceipt>::new();
    for message in messages {
        if receipts.len() == PUTS_IN_FLIGHT
            && let Some(oldest) = receipts.pop_front()
        {
            oldest.await?;
        }
        receipts.push_back(orders.put(message).pipelined().await?);
    }
    for receipt in receipts {
        receipt.await?;
    }
    Ok(connection.disconnect().await?)
}

/// For a queue manager that has just been spawned.
pub async fn connect_once_serving(queue_manager: &mut QueueManager) -> Result<Connection> {
    let start = Instant::now();
    loop {
        match queue_manager.connect_options().connect().await {
            Err(error)
                if error.reason() == Reason::Q_MGR_NOT_AVAILABLE && start.elapsed() < PATIENCE =>
            {
                queue_manager.assert_running();
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            outcome => return Ok(outcome?),
        }
    }
}

impl Job {
    pub fn new(count: u64, body_bytes: usize) -> Self {
        Self {
            count,
            body_bytes,
            start: Instant::now(),
        }
    }

    pub fn message(self, number: u64) -> Message {
        Message::new(numbered::body(
            number,
            self.start.elapsed(),
            self.body_bytes,
        ))
    }

    /// Returns once every put is acknowledged.
    pub async fn produce(self, options: &ConnectOptions) -> Result<()> {
        put_all(options, (0..self.count).map(|number| self.message(number))).await
    }

    /// Takes what has come and commits it, with one commit under way while it takes more. Returns
    /// once the last commit is durable.
    pub async fn consume(self, options: &ConnectOptions) -> Result<Arrivals> {
        let connection = options.connect().await?;
        let mut orders = connection.consume("ORDERS").limit(self.count).await?;
        let mut arrivals = Arrivals::new(self)?;
        let mut committing = None;
        while (arrivals.numbers.len() as u64) < self.count {
            arrivals.wait_for_one(&mut orders).await?;
            let buffered = std::iter::from_fn(|| orders.next_buffered());
            for message in buffered.take(MAX_GETS_PER_COMMIT - 1) {
                arrivals.record(&message)?;
            }
            if let Some(previous) = committing.replace(orders.commit()) {
                previous.await?;
            }
        }
        if let Some(last) = committing {
            last.await?;
        }
        connection.disconnect().await?;
        Ok(arrivals)
    }

    /// Puts each message only when the one before has been received and committed.
    pub async fn one_at_a_time(self, a: &ConnectOptions, b: &ConnectOptions) -> Result<Arrivals> {
        let (a, b) = (a.connect().await?, b.connect().await?);
        let output = a.open("ORDERS").for_output().await?;
        let mut orders = b.consume("ORDERS").await?;
        let mut arrivals = Arrivals::new(self)?;
        for number in 0..self.count {
            let receipt = output.put(self.message(number)).pipelined().await?;
            arrivals.wait_for_one(&mut orders).await?;
            receipt.await?;
            orders.commit().await?;
        }
        a.disconnect().await?;
        b.disconnect().await?;
        Ok(arrivals)
    }
}

impl Arrivals {
    /// For a job whose every put was acknowledged.
    pub fn audit(&self, a: &QueueManager, b: &QueueManager) -> Result<()> {
        self.audit_order()?;
        a.wait_until_empty("B");
        match b.depth("ORDERS") {
            0 => Ok(()),
            extra => {
                Err(format!("audit failed: {extra} more messages arrived than were put").into())
            }
        }
    }

    pub fn audit_order(&self) -> Result<()> {
        let puts = vec![Put::Acknowledged; self.job.count as usize];
        Ok(audit::check(&puts, &self.numbers)
            .map_err(|faults| format!("audit failed: {faults}"))?)
    }

    fn new(job: Job) -> Result<Self> {
        Ok(Self {
            job,
            numbers: Vec::with_capacity(job.count as usize),
            latencies: Histogram::new(3)?,
        })
    }

    async fn wait_for_one(&mut self, orders: &mut Consumer) -> Result<()> {
        let message = orders.next_within(PATIENCE).await?.ok_or_else(|| {
            let (arrived, put) = (self.numbers.len(), self.job.count);
            format!("audit failed: only {arrived} of {put} messages arrived")
        })?;
        self.record(&message)
    }

    fn record(&mut self, message: &Message) -> Result<()> {
        let read = numbered::read(&message.body, self.job.body_bytes);
        self.numbers.push(read.map(|(number, _)| number));
        if let Some((_, put_at)) = read {
            let latency: Duration = self.job.start.elapsed().saturating_sub(put_at);
            self.latencies.record(latency.as_micros() as u64)?;
        }
        Ok(())
    }
}
