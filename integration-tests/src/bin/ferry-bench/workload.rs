//! The ways that messages are driven from A to B, the same for every product.

use std::{
    process, thread,
    time::{Duration, Instant},
};

use ferrymq_integration_tests::{block_on, numbered};
use futures_util::future::try_join_all;
use tokio::sync::mpsc;

use crate::{
    Result,
    job::{Arrivals, Job, PUTS_IN_FLIGHT},
    machine, median,
    products::{Consumer, End, Producer, Product},
};

/// A paced producer's messages fall due together, this often.
const TICK: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub struct Workload {
    pub body_bytes: usize,
    pub pattern: Pattern,
}

#[derive(Clone, Copy)]
pub enum Pattern {
    Flood {
        producers: usize,
        in_flight: usize,
    },
    /// Each is put when the one before has been received and acknowledged.
    OneAtATime,
    /// Messages a second. Latency counts from when each was due, so a stall is charged to all that it delays.
    Paced(f64),
}

/// One audited job.
#[derive(Clone, Copy)]
pub struct Run {
    /// Messages a second, from the first put on A to the last acknowledgement on B.
    pub rate: f64,
    /// From put to received, in milliseconds.
    pub p50: f64,
    pub p99: f64,
    /// Microseconds a message, of A, B and the clients.
    pub cpu: [f64; 3],
    /// By A and B, for each byte of a body.
    pub written: [f64; 2],
}

/// A workload's runs on one product, after as many as it took to find their length.
pub struct Series {
    workload: Workload,
    count: u64,
    runs: Vec<Run>,
}

impl Workload {
    pub const fn pipelined(body_bytes: usize) -> Self {
        Self::flood(body_bytes, 1, PUTS_IN_FLIGHT)
    }

    pub const fn flood(body_bytes: usize, producers: usize, in_flight: usize) -> Self {
        let pattern = Pattern::Flood {
            producers,
            in_flight,
        };
        Self {
            body_bytes,
            pattern,
        }
    }

    pub fn run(self, product: &impl Product, count: u64) -> Result<Run> {
        // What an earlier run left unsynced would be charged to this one.
        rustix::fs::sync();
        let producers = match self.pattern {
            Pattern::Flood { producers, .. } => producers,
            _ => 1,
        };
        let ids = [
            product.process_ids(End::A),
            product.process_ids(End::B),
            vec![process::id()],
        ];
        let usage = || {
            ids.iter()
                .map(|ids| machine::usage(ids))
                .collect::<Result<Vec<_>>>()
        };
        let (arrivals, time, before) = block_on(async {
            let consumer = product.consumer().await?;
            let mut connected = Vec::new();
            for index in 0..producers {
                connected.push(product.producer(index).await?);
            }
            let (before, job) = (usage()?, Job::new(count, self.body_bytes));
            let arrivals = self.pattern.drive(job, connected, consumer).await?;
            Result::Ok((arrivals, job.start.elapsed(), before))
        })?;
        let after = usage()?;
        if let Err(error) = arrivals
            .audit(producers as u64 * product.queues())
            .and_then(|()| product.finish_job())
        {
            return Err(format!("{}: {error}", product.label()?.name).into());
        }
        let (count, bytes) = (count as f64, self.body_bytes as f64);
        let [p50, p99] =
            [0.5, 0.99].map(|at| arrivals.latencies.value_at_quantile(at) as f64 / 1e3);
        Ok(Run {
            rate: count / time.as_secs_f64(),
            p50,
            p99,
            cpu: std::array::from_fn(|n| (after[n].cpu - before[n].cpu).as_micros() as f64 / count),
            written: std::array::from_fn(|n| {
                (after[n].written - before[n].written) as f64 / count / bytes
            }),
        })
    }
}

impl Pattern {
    async fn drive(
        self,
        job: Job,
        mut producers: Vec<impl Producer>,
        consumer: impl Consumer,
    ) -> Result<Arrivals> {
        match self {
            Self::Flood {
                producers: lanes,
                in_flight,
            } => {
                let put = |(lane, producer)| {
                    job.put(producer, (lane..job.count).step_by(lanes), in_flight)
                };
                let putting = try_join_all((0..).zip(producers).map(put));
                Ok(tokio::try_join!(putting, job.take(consumer))?.1)
            }
            Self::OneAtATime => one_at_a_time(job, producers.remove(0), consumer).await,
            Self::Paced(rate) => {
                Ok(tokio::try_join!(pace(job, producers.remove(0), rate), job.take(consumer))?.1)
            }
        }
    }
}

impl Series {
    /// Warms the product up with ever longer jobs, and chooses one that should take `seconds`.
    pub fn begin(workload: Workload, product: &impl Product, seconds: f64) -> Result<Self> {
        let mut count = 100;
        // The first job also waits for channels to start.
        workload.run(product, count)?;
        loop {
            let rate = workload.run(product, count)?.rate;
            let fitting = (rate * seconds).ceil() as u64;
            if count * 2 >= fitting {
                return Ok(Self {
                    workload,
                    count: fitting,
                    runs: Vec::new(),
                });
            }
            count = fitting.min(count * 16);
        }
    }

    pub fn measured(
        workload: Workload,
        product: &impl Product,
        settings: &crate::Settings,
    ) -> Result<Run> {
        let mut series = Self::begin(workload, product, settings.seconds)?;
        for _ in 0..settings.rounds {
            series.extend(product)?;
        }
        Ok(series.medians())
    }

    pub fn extend(&mut self, product: &impl Product) -> Result<()> {
        self.runs.push(self.workload.run(product, self.count)?);
        Ok(())
    }

    pub fn medians(&self) -> Run {
        let of = |figure: &dyn Fn(&Run) -> f64| median(self.runs.iter().map(figure));
        Run {
            rate: of(&|run| run.rate),
            p50: of(&|run| run.p50),
            p99: of(&|run| run.p99),
            cpu: std::array::from_fn(|n| of(&|run| run.cpu[n])),
            written: std::array::from_fn(|n| of(&|run| run.written[n])),
        }
    }
}

async fn one_at_a_time(
    job: Job,
    mut producer: impl Producer,
    mut consumer: impl Consumer,
) -> Result<Arrivals> {
    let mut arrivals = Arrivals::new(job)?;
    for number in 0..job.count {
        producer.put(job.body(number)).await?;
        tokio::try_join!(producer.settle(0), arrivals.receive(&mut consumer))?;
        consumer.settle().await?;
    }
    consumer.close().await?;
    Ok(arrivals)
}

async fn pace(job: Job, mut producer: impl Producer, rate: f64) -> Result<()> {
    // tokio's timers are too coarse: their lateness would count as latency.
    let (tick, mut ticks) = mpsc::unbounded_channel();
    thread::spawn(move || {
        for due in (0..).map(|number| TICK * number) {
            thread::sleep((job.start + due).saturating_duration_since(Instant::now()));
            if tick.send(due).is_err() {
                break;
            }
        }
    });
    let mut next = 0;
    while next < job.count
        && let Some(due) = ticks.recv().await
    {
        let end = job.count.min(((due + TICK).as_secs_f64() * rate) as u64);
        for number in next..end {
            producer.settle(PUTS_IN_FLIGHT - 1).await?;
            producer
                .put(numbered::body(number, due, job.body_bytes))
                .await?;
        }
        producer.flush().await?;
        next = end;
    }
    producer.settle(0).await
}
