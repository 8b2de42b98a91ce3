//! A named client puts each message exactly once, while its connection is cut and its queue manager
//! is killed. `FERRY_TEST_SEED` varies where.

mod proxy;

use std::{
    collections::VecDeque,
    env,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use ferrymq_client::{ConnectOptions, Message, Producer, Result, Tls};
use ferrymq_integration_tests::{
    QueueManager, Root,
    audit::{self, Put},
    numbered, wait_until,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tokio::runtime::Runtime;

use self::proxy::{Cut, Proxy, Remnant};

const ROUNDS_OF_EACH_FAULT: usize = 6;
const BODY_BYTES: usize = 256;
const OPERATIONS_IN_FLIGHT: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    CutEarly,
    CutRequests,
    CutReplies,
    /// The queue manager sees no cut, and the last requests reach it after the client is back.
    DelayRequests,
    Kill,
    CutRepliesAndKill,
}

struct Client {
    producer: Producer,
    batch: u64,
    handed_over: AtomicU64,
    finished: AtomicBool,
}

/// The faults that left the client unsure of operations that had, and had not, taken effect.
#[derive(Debug, Default)]
struct Doubts {
    stored: Vec<Fault>,
    not_stored: Vec<Fault>,
}

#[test]
fn each_put_takes_effect_once_and_in_order() {
    survives(1);
}

#[test]
fn each_batch_takes_effect_once_and_in_order() {
    survives(3);
}

fn survives(batch: u64) {
    let seed = env::var("FERRY_TEST_SEED").map_or(1, |text| text.parse().unwrap());
    println!("FERRY_TEST_SEED={seed}");
    let mut a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(ORDERS) MAXDEPTH(999999999)");
    let mut proxy = Proxy::before(a.port().address());
    let file = |name| a.root().authority_file(name);
    let tls = Tls::new(file("ca.pem")).client_certificate(file("admin.pem"), file("admin.key"));
    let options = ConnectOptions::new("A").remote(proxy.address().to_string(), tls);

    let runtime = Runtime::new().unwrap();
    let connecting = runtime.spawn(async move { options.producer("payroll").await });
    let link = proxy.relay(Cut::Never);
    let client = Arc::new(Client {
        producer: runtime.block_on(connecting).unwrap().unwrap(),
        batch,
        handed_over: AtomicU64::new(0),
        finished: AtomicBool::new(false),
    });
    let producing = runtime.spawn({
        let client = client.clone();
        async move { client.produce().await.unwrap() }
    });
    a.crash_and_restart();
    link.wait_for_end();

    let doubts = inflict(&mut a, &mut proxy, &client, StdRng::seed_from_u64(seed));
    client.finished.store(true, SeqCst);
    let _link = proxy.relay(Cut::Never);
    wait_until("every put has its outcome", || producing.is_finished());
    runtime.block_on(producing).unwrap();
    let operations = client.handed_over.load(SeqCst);
    assert_eq!(client.producer.last_operation(), operations);

    a.crash_and_restart();
    let arrivals = runtime.block_on(arrivals(&a)).unwrap();
    let puts = vec![Put::Acknowledged; (operations * batch) as usize];
    if let Err(faults) = audit::check(&puts, &arrivals) {
        panic!("{faults}");
    }
    println!("{} messages; {doubts:?}", puts.len());
    for fault in [Fault::CutReplies, Fault::CutRepliesAndKill] {
        let landed = doubts.stored.contains(&fault);
        assert!(landed, "no {fault:?} lost the reply to a stored put");
    }
    for fault in [Fault::CutRequests, Fault::DelayRequests, Fault::Kill] {
        let landed = doubts.not_stored.contains(&fault);
        assert!(landed, "no {fault:?} caught a put on its way");
    }
}

fn inflict(a: &mut QueueManager, proxy: &mut Proxy, client: &Client, mut random: StdRng) -> Doubts {
    use Fault::*;
    let mut faults = [
        CutEarly,
        CutRequests,
        CutReplies,
        DelayRequests,
        Kill,
        CutRepliesAndKill,
    ]
    .repeat(ROUNDS_OF_EACH_FAULT);
    faults.shuffle(&mut random);
    let mut doubts = Doubts::default();
    let mut delayed: Option<Remnant> = None;
    for fault in faults {
        let known_before = client.producer.last_operation();
        let link = proxy.relay(match fault {
            // Amid the handshake or the greeting.
            CutEarly if random.random() => Cut::Requests(random.random_range(0..1500)),
            CutEarly => Cut::Replies(random.random_range(0..1500)),
            CutRequests | DelayRequests => Cut::Requests(random.random_range(2_000..100_000)),
            CutReplies | CutRepliesAndKill => Cut::Replies(random.random_range(2_000..20_000)),
            Kill => Cut::Never,
        });
        if fault == Kill {
            let point = known_before + random.random_range(1..200);
            wait_until("puts flow", || client.producer.last_operation() >= point);
            a.kill();
        }
        let remnant = link.wait_for_end();
        if let Some(older) = delayed.take() {
            older.deliver_late();
        }
        delayed = Some(remnant).filter(|_| fault == DelayRequests);
        match fault {
            Kill => a.start(),
            CutRepliesAndKill => a.crash_and_restart(),
            _ => {}
        }

        proxy.wait_for_dial();
        // The depth counts uncommitted puts too, so the last operation on it may yet be undone.
        let on_queue = a.depth("ORDERS") / client.batch;
        if on_queue > client.producer.last_operation() + 1 {
            doubts.stored.push(fault);
        }
        if on_queue < client.handed_over.load(SeqCst) {
            doubts.not_stored.push(fault);
        }
    }
    doubts
}

impl Client {
    /// Any failure ends it: there is no retry here.
    async fn produce(&self) -> Result<()> {
        let mut receipts = VecDeque::new();
        while !self.finished.load(SeqCst) {
            let first = self.handed_over.fetch_add(1, SeqCst) * self.batch;
            let message = |number| Message::new(numbered::body(number, Duration::ZERO, BODY_BYTES));
            let operation = match self.batch {
                1 => self.producer.put("ORDERS", message(first)),
                size => self
                    .producer
                    .put_batch((first..first + size).map(|number| ("ORDERS", message(number)))),
            };
            receipts.push_back(operation.pipelined().await?);
            if receipts.len() == OPERATIONS_IN_FLIGHT {
                receipts.pop_front().unwrap().await?;
            }
        }
        for receipt in receipts {
            receipt.await?;
        }
        Ok(())
    }
}

async fn arrivals(a: &QueueManager) -> Result<Vec<Option<u64>>> {
    let connection = a.connect().await;
    let mut browser = connection.consume("ORDERS").browse().await?;
    let mut numbers = Vec::new();
    while let Some(message) = browser.next_within(Duration::ZERO).await? {
        numbers.push(numbered::read(&message.body, BODY_BYTES).map(|(number, _)| number));
    }
    Ok(numbers)
}
