//! A steady flow of persistent messages from A to B, and its audit.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use ferrymq_client::{ConnectOptions, Message, Result};
use ferrymq_integration_tests::{
    audit::{self, Put},
    block_on, numbered, wait_until,
};

use crate::sites::Sites;

const BODY_BYTES: usize = 2048;
const PACE: Duration = Duration::from_millis(20);

pub struct Flow<'a> {
    sites: &'a Sites,
    producer: Client<Vec<Put>>,
    consumer: Client<Vec<Option<u64>>>,
}

/// A thread that ends once this is dropped.
struct Client<T> {
    progress: Arc<Progress>,
    thread: Option<JoinHandle<T>>,
}

#[derive(Default)]
struct Progress {
    count: AtomicU64,
    finished: AtomicBool,
}

impl<'a> Flow<'a> {
    pub fn start(sites: &'a Sites) -> Self {
        Self {
            sites,
            producer: Client::spawn(sites.a.connect_options(), produce),
            consumer: Client::spawn(sites.b.connect_options(), consume),
        }
    }

    /// The number of the first message whose put has not begun.
    pub fn next_put(&self) -> u64 {
        self.producer.progress.count.load(SeqCst)
    }

    /// How many have arrived, which is the number of the next to come.
    pub fn arrived(&self) -> u64 {
        self.consumer.progress.count.load(SeqCst)
    }

    #[track_caller]
    pub fn wait_for_message(&self, number: u64) {
        wait_until(&format!("message {number} arrives"), || {
            self.arrived() > number
        });
    }

    /// Waits for a message that is put from now on.
    #[track_caller]
    pub fn wait_until_current(&self) {
        self.wait_for_message(self.next_put());
    }

    /// Ends the flow, and asserts that each message arrived once and in order.
    #[track_caller]
    pub fn audit(self) {
        self.wait_until_current();
        let puts = self.producer.finish();
        self.sites.a.wait_until_empty("B");
        self.sites.b.wait_until_empty("ORDERS");
        if let Err(faults) = audit::check(&puts, &self.consumer.finish()) {
            panic!("{faults}");
        }
    }
}

impl<T: Send + 'static> Client<T> {
    fn spawn(
        options: ConnectOptions,
        work: impl AsyncFnOnce(ConnectOptions, &Progress) -> Result<T> + Send + 'static,
    ) -> Self {
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        let thread = Some(thread::spawn(move || {
            block_on(work(options, &shared)).unwrap()
        }));
        Self { progress, thread }
    }

    fn finish(mut self) -> T {
        self.progress.finished.store(true, SeqCst);
        self.thread.take().unwrap().join().unwrap()
    }
}

impl<T> Drop for Client<T> {
    fn drop(&mut self) {
        self.progress.finished.store(true, SeqCst);
    }
}

async fn produce(options: ConnectOptions, progress: &Progress) -> Result<Vec<Put>> {
    let connection = options.connect().await?;
    let orders = connection.open("ORDERS").for_output().await?;
    let mut puts = Vec::new();
    while !progress.finished.load(SeqCst) {
        let number = progress.count.fetch_add(1, SeqCst);
        let body = numbered::body(number, Duration::ZERO, BODY_BYTES);
        orders.put(Message::new(body)).await?;
        puts.push(Put::Acknowledged);
        tokio::time::sleep(PACE).await;
    }
    Ok(puts)
}

async fn consume(options: ConnectOptions, progress: &Progress) -> Result<Vec<Option<u64>>> {
    let connection = options.connect().await?;
    let mut orders = connection.consume("ORDERS").await?;
    let mut arrivals = Vec::new();
    while !progress.finished.load(SeqCst) {
        let Some(first) = orders.next_within(PACE * 10).await? else {
            continue;
        };
        for message in [first]
            .into_iter()
            .chain(std::iter::from_fn(|| orders.next_buffered()))
        {
            assert!(message.descriptor.is_persistent());
            arrivals.push(numbered::read(&message.body, BODY_BYTES).map(|(number, _)| number));
        }
        progress.count.store(arrivals.len() as u64, SeqCst);
        connection.commit().await?;
    }
    Ok(arrivals)
}
