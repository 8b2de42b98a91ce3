//! Kills either end of channel A.B again and again while messages flow, and audits what arrives.
//! `FERRY_TEST_SEED` varies when.
//!
//! A producer puts on A. On B a mover takes from ORDERS and puts on SEEN in one unit of work, so
//! SEEN shows exactly what was consumed, even when the reply to a commit is lost.

use std::{
    collections::VecDeque,
    env,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
    time::Duration,
};

use ferrymq_client::{ConnectOptions, Message, Reason, Result};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::{
    QueueManager,
    audit::{self, Put},
    block_on, numbered, wait_until,
};

const BODY_BYTES: usize = 512;
const PUTS_IN_FLIGHT: usize = 100;
/// How far the producer may get ahead of the mover, which keeps the test short.
const MAX_LEAD: u64 = 1500;
const PAUSE: Duration = Duration::from_millis(5);

/// Each counter is one more than the highest message number to reach that stage.
#[derive(Default)]
struct Progress {
    acknowledged: AtomicU64,
    moved: AtomicU64,
    finished: AtomicBool,
}

/// Ends the clients' threads, after a panic too.
struct Finish<'a>(&'a Progress);

/// How often a kill came at the worst moment.
pub struct Caught {
    pub unanswered_puts: usize,
    /// Kills of B that left A with messages in doubt.
    pub batches: usize,
}

/// ORDERS on `a` must lead to ORDERS on `b`, through the transmission queue B.
pub fn audit_under_kills(
    a: &mut QueueManager,
    b: &mut QueueManager,
    kills_of_each: usize,
) -> Caught {
    audit_under_strikes(a, b, kills_of_each, |_| {}, QueueManager::kill)
}

/// `strike` must end the process. `prepare` comes a few hundred messages before it.
pub fn audit_under_strikes(
    a: &mut QueueManager,
    b: &mut QueueManager,
    kills_of_each: usize,
    prepare: impl FnMut(&QueueManager),
    strike: impl FnMut(&mut QueueManager),
) -> Caught {
    let seed = env::var("FERRY_TEST_SEED").map_or(1, |text| text.parse().unwrap());
    println!("FERRY_TEST_SEED={seed}");
    a.lift_depth_limit("B");
    b.lift_depth_limit("ORDERS");
    b.mqsc("DEFINE QLOCAL(SEEN) MAXDEPTH(999999999)");

    let progress = &Progress::default();
    let (to_a, to_b) = (a.connect_options(), b.connect_options());
    let mut puts = Vec::new();
    let kills_with_claims = thread::scope(|scope| {
        let _finish = Finish(progress);
        scope.spawn(|| persevere(progress, async || produce(&to_a, progress, &mut puts).await));
        scope.spawn(|| persevere(progress, async || move_to_seen(&to_b, progress).await));
        kill_repeatedly(
            [a, b],
            kills_of_each,
            progress,
            StdRng::seed_from_u64(seed),
            prepare,
            strike,
        )
    });

    a.wait_until_empty("B");
    wait_until("the mover's work is settled", || {
        b.mqsc("DISPLAY QSTATUS(ORDERS) ALL").contains("IPPROCS(0)")
    });
    let arrivals = block_on(drain(&to_b, ["SEEN", "ORDERS"])).unwrap();
    if let Err(faults) = audit::check(&puts, &arrivals) {
        panic!("{faults}");
    }

    let unanswered = puts.iter().filter(|&&put| put == Put::Unknown).count();
    println!(
        "{} put, {unanswered} with no reply, {} arrived; {kills_with_claims} kills of B left A in doubt",
        puts.len(),
        arrivals.len(),
    );
    Caught {
        unanswered_puts: unanswered,
        batches: kills_with_claims,
    }
}

/// Returns how many kills of B left A with messages in doubt.
fn kill_repeatedly(
    [a, b]: [&mut QueueManager; 2],
    kills_of_each: usize,
    progress: &Progress,
    mut random: StdRng,
    mut prepare: impl FnMut(&QueueManager),
    mut strike: impl FnMut(&mut QueueManager),
) -> usize {
    let mut victims = ["A", "B"].repeat(kills_of_each);
    victims.shuffle(&mut random);
    let mut kills_with_claims = 0;
    for victim in victims {
        prepare(if victim == "A" { a } else { b });
        // Sometimes amid the backlog that the last kill left, and sometimes in the flow after it.
        let point = progress.moved.load(SeqCst) + random.random_range(1..2 * MAX_LEAD);
        wait_until("messages have moved, and more are on their way", || {
            let moved = progress.moved.load(SeqCst);
            moved >= point && progress.acknowledged.load(SeqCst) > moved
        });
        if victim == "A" {
            strike(a);
            a.start();
        } else {
            strike(b);
            kills_with_claims += usize::from(a.channel("A.B")["in_doubt"] != 0);
            b.start();
        }
    }
    kills_with_claims
}

/// Runs `client` again whenever its queue manager dies under it.
fn persevere(progress: &Progress, mut client: impl AsyncFnMut() -> Result<()>) {
    while !progress.finished.load(SeqCst) {
        if let Err(error) = block_on(client()) {
            let expected = [
                Reason::CONNECTION_BROKEN,
                Reason::OUTCOME_UNKNOWN,
                Reason::Q_MGR_NOT_AVAILABLE,
                // While its disk is away.
                Reason::Q_MGR_NAME_ERROR,
            ];
            assert!(expected.contains(&error.reason()), "{error}");
            thread::sleep(PAUSE);
        }
    }
}

async fn produce(options: &ConnectOptions, progress: &Progress, puts: &mut Vec<Put>) -> Result<()> {
    let connection = options.connect().await?;
    let orders = connection.open("ORDERS").for_output().await?;
    let mut receipts = VecDeque::new();
    while !progress.finished.load(SeqCst) {
        let number = puts.len() as u64;
        if receipts.len() < PUTS_IN_FLIGHT && number < progress.moved.load(SeqCst) + MAX_LEAD {
            puts.push(Put::Unknown);
            let message = Message::new(numbered::body(number, Duration::ZERO, BODY_BYTES));
            receipts.push_back((number, orders.put(message).pipelined().await?));
        } else if let Some((number, receipt)) = receipts.pop_front() {
            receipt.await?;
            puts[number as usize] = Put::Acknowledged;
            progress.acknowledged.store(number + 1, SeqCst);
        } else {
            tokio::time::sleep(PAUSE).await;
        }
    }
    for (number, receipt) in receipts {
        receipt.await?;
        puts[number as usize] = Put::Acknowledged;
    }
    Ok(())
}

async fn move_to_seen(options: &ConnectOptions, progress: &Progress) -> Result<()> {
    let connection = options.connect().await?;
    let seen = connection.open("SEEN").for_output().await?;
    let mut orders = connection.consume("ORDERS").await?;
    while !progress.finished.load(SeqCst) {
        let Some(first) = orders.next_within(PAUSE * 10).await? else {
            continue;
        };
        let more = std::iter::from_fn(|| orders.next_buffered()).take(99);
        let batch: Vec<_> = [first].into_iter().chain(more).collect();
        let last = batch.last().and_then(number_of);
        let mut receipts = Vec::new();
        for message in batch {
            receipts.push(
                seen.put(Message::new(message.body))
                    .syncpoint()
                    .pipelined()
                    .await?,
            );
        }
        for receipt in receipts {
            receipt.await?;
        }
        connection.commit().await?;
        progress
            .moved
            .fetch_max(last.map_or(0, |last| last + 1), SeqCst);
    }
    Ok(())
}

async fn drain(options: &ConnectOptions, queues: [&str; 2]) -> Result<Vec<Option<u64>>> {
    let connection = options.connect().await?;
    let mut arrivals = Vec::new();
    for queue in queues {
        let mut browser = connection.consume(queue).browse().await?;
        while let Some(message) = browser.next_within(Duration::ZERO).await? {
            arrivals.push(number_of(&message));
        }
    }
    Ok(arrivals)
}

fn number_of(message: &Message) -> Option<u64> {
    numbered::read(&message.body, BODY_BYTES).map(|(number, _)| number)
}

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.finished.store(true, SeqCst);
    }
}
