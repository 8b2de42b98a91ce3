use std::{
    net::Ipv4Addr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use ferrymq_client::{ConnectOptions, Message, Reason};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::{
    io::{AsyncReadExt, copy},
    net::{TcpListener, TcpStream},
    time::timeout,
};

use crate::fixture::*;

/// Forwards connections to a queue manager, and cuts each after some bytes in either direction.
struct Proxy {
    address: String,
    target: Arc<Mutex<String>>,
    connections: Arc<AtomicUsize>,
}

impl Proxy {
    /// `budgets` gives each connection's bytes to the queue manager, and from it.
    async fn start(
        target: String,
        mut budgets: impl FnMut() -> (u64, u64) + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap().to_string(),
            target: Arc::new(Mutex::new(target)),
            connections: Arc::default(),
        };
        let (target, connections) = (proxy.target.clone(), proxy.connections.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                connections.fetch_add(1, Ordering::Relaxed);
                let target = target.lock().unwrap().clone();
                tokio::spawn(forward(client, target, budgets()));
            }
        });
        proxy
    }

    fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}

async fn forward(
    mut client: TcpStream,
    target: String,
    (up, down): (u64, u64),
) -> std::io::Result<u64> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, mut to_client), (from_server, mut to_server)) =
        (client.split(), server.split());
    let (mut from_client, mut from_server) = (from_client.take(up), from_server.take(down));
    tokio::select! {
        copied = copy(&mut from_client, &mut to_server) => copied,
        copied = copy(&mut from_server, &mut to_client) => copied,
    }
}

fn numbered(n: u32) -> Message {
    Message::new(n.to_string())
}

#[tokio::test]
async fn puts_and_batches_arrive_once_and_in_order_through_cuts_and_restarts() {
    let seed = std::env::var("FERRY_TEST_SEED")
        .map_or_else(|_| rand::random(), |seed| seed.parse().unwrap());
    println!("FERRY_TEST_SEED={seed}");
    let mut random = StdRng::seed_from_u64(seed);
    let (mut broker, address) = Broker::start_listening().await;
    let budgets = move || {
        (
            random.random_range(4000..16_000),
            random.random_range(4000..12_000),
        )
    };
    let proxy = Proxy::start(address, budgets).await;
    let options = ConnectOptions::new("QM").remote(&proxy.address, broker.tls());
    let producer = options
        .in_flight_bytes(64 << 10)
        .producer("p")
        .await
        .unwrap();

    let (mut receipts, mut total) = (Vec::new(), 0);
    for operation in 1..=1500 {
        let size = if operation % 5 == 0 { 4 } else { 1 };
        let batch = producer.put_batch((total..total + size).map(|n| ("Q", numbered(n))));
        receipts.push(timeout(LONG, batch.pipelined()).await.unwrap().unwrap());
        total += size;
        if operation % 400 == 0 {
            broker.stop().await;
            broker.serve().await;
        }
    }
    for (receipt, operation) in receipts.into_iter().zip(1..) {
        assert_eq!(
            timeout(LONG, receipt).await.unwrap().unwrap().operation,
            operation
        );
    }
    producer.close().await.unwrap();
    assert_eq!(broker.contents().await, numbers(0..total));
    assert!(proxy.connections() > 10, "{}", proxy.connections());
}

#[tokio::test]
async fn a_program_that_starts_again_goes_on_from_its_last_operation() {
    let mut broker = Broker::start().await;
    let producer = broker.options().producer("p").await.unwrap();
    producer.put("Q", numbered(0)).await.unwrap();
    producer.put("Q", numbered(1)).operation(70).await.unwrap();
    drop(producer);
    broker.stop().await;
    broker.serve().await;

    let producer = broker.options().producer("p").await.unwrap();
    assert_eq!(producer.last_operation(), 70);
    assert_eq!(
        reason(producer.put("Q", numbered(1)).operation(70).await),
        Reason::OPERATION_REPEATED
    );
    assert_eq!(producer.put("Q", numbered(2)).await.unwrap().operation, 71);
    producer.close_and_forget().await.unwrap();
    assert_eq!(
        broker
            .options()
            .producer("p")
            .await
            .unwrap()
            .last_operation(),
        0
    );
    assert_eq!(broker.contents().await, numbers(0..3));
}

#[tokio::test]
async fn a_refusal_stops_the_pipeline_undoes_its_batch_and_frees_its_number() {
    let broker = Broker::start().await;
    let producer = broker.options().producer("p").await.unwrap();
    let mut receipts = Vec::new();
    for operation in [
        producer.put("Q", numbered(0)),
        producer.put_batch([("Q", numbered(1)), ("MISSING", numbered(2))]),
        producer.put("Q", numbered(3)),
    ] {
        receipts.push(operation.pipelined().await.unwrap());
    }
    let outcomes = futures_util::future::join_all(receipts).await;
    let reasons: Vec<_> = outcomes
        .into_iter()
        .map(|it| it.err().map(|error| error.reason().code()))
        .collect();
    assert_eq!(reasons, [None, Some(2085), Some(5001)]);
    assert_eq!(
        reason(producer.put("Q", numbered(4)).await),
        Reason::EARLIER_PUT_FAILED
    );

    producer.resume();
    let to_model = producer.put("SYSTEM.DEFAULT.MODEL.QUEUE", Message::default());
    assert_eq!(reason(to_model.await), Reason::Q_TYPE_ERROR);
    assert_eq!(producer.put("Q", numbered(1)).await.unwrap().operation, 2);
    drop(
        producer
            .put("MISSING", numbered(2))
            .pipelined()
            .await
            .unwrap(),
    );
    assert_eq!(reason(producer.close().await), Reason::UNKNOWN_OBJECT_NAME);
    assert_eq!(broker.contents().await, numbers(0..2));
}

#[tokio::test]
async fn a_replaced_producer_never_takes_its_name_back() {
    let mut broker = Broker::start().await;
    let old = broker.options().producer("p").await.unwrap();
    let new = broker.options().producer("p").await.unwrap();
    for _ in 0..2 {
        assert_eq!(
            reason(old.put("Q", numbered(9)).await),
            Reason::CLIENT_REPLACED
        );
    }
    new.put("Q", numbered(0)).await.unwrap();

    // This one is replaced while it has no connection to be told on.
    broker.stop().await;
    broker.serve().await;
    let newest = broker.options().producer("p").await.unwrap();
    newest.put("Q", numbered(1)).await.unwrap();
    assert_eq!(
        reason(new.put("Q", numbered(9)).await),
        Reason::CLIENT_REPLACED
    );
    assert_eq!(broker.contents().await, numbers(0..2));
}

#[tokio::test]
async fn a_queue_manager_that_has_forgotten_the_producer_is_sent_nothing() {
    let mut broker = Broker::start().await;
    let producer = broker.options().producer("p").await.unwrap();
    producer.put("Q", numbered(0)).await.unwrap();
    broker.stop().await;
    broker.serve().await;
    let named = broker.options().client_name("p").connect().await.unwrap();
    named.disconnect_and_forget().await.unwrap();
    assert_eq!(
        reason(producer.put("Q", numbered(1)).await),
        Reason::OUTCOME_UNKNOWN
    );
    assert_eq!(broker.contents().await, numbers(0..1));
}

#[tokio::test]
async fn a_producer_never_takes_another_ones_operation_for_its_own() {
    let (broker, address) = Broker::start_listening().await;
    let mut first_budget = Some(8000);
    let budgets = move || (first_budget.take().unwrap_or(u64::MAX), u64::MAX);
    let proxy = Proxy::start(address.clone(), budgets).await;
    let options = ConnectOptions::new("QM").remote(&proxy.address, broker.tls());
    let cut_off = options.producer("p").await.unwrap();
    // The proxy takes connections, but nothing can listen on port 0.
    *proxy.target.lock().unwrap() = "127.0.0.1:0".into();
    let lost = cut_off
        .put("Q", Message::new(vec![0; 50_000]))
        .pipelined()
        .await
        .unwrap();
    while proxy.connections() < 2 {
        tokio::task::yield_now().await;
    }

    let usurper = ConnectOptions::new("QM")
        .remote(&address, broker.tls())
        .producer("p")
        .await
        .unwrap();
    assert_eq!(usurper.put("Q", numbered(0)).await.unwrap().operation, 1);
    *proxy.target.lock().unwrap() = address;
    assert_eq!(reason(lost.await), Reason::CLIENT_REPLACED);
}

#[tokio::test]
async fn a_producer_never_moves_to_another_queue_manager_and_can_give_up() {
    let (mut broker, address) = Broker::start_listening().await;
    let (other, other_address) = broker.start_sibling("OTHER").await;
    let proxy = Proxy::start(address, || (u64::MAX, u64::MAX)).await;
    let options = ConnectOptions::new("").remote(&proxy.address, broker.tls());
    let producer = options
        .reconnect_timeout(Duration::from_secs(2))
        .producer("p")
        .await
        .unwrap();
    *proxy.target.lock().unwrap() = other_address;
    broker.stop().await;

    let error = producer.put("Q", numbered(0)).await.unwrap_err();
    assert_eq!(error.reason(), Reason::OUTCOME_UNKNOWN);
    assert!(
        error.cause().contains("this is queue manager OTHER"),
        "{error}"
    );
    assert_eq!(other.messages("Q").await, []);
}

#[tokio::test]
async fn a_list_of_addresses_is_tried_until_the_named_queue_manager_answers() {
    let (broker, address) = Broker::start_listening().await;
    let (_other, other_address) = broker.start_sibling("OTHER").await;
    let silent = format!("127.0.0.1:{}", free_port());
    let connect = async |addresses: &[&str]| {
        let options = ConnectOptions::new("QM").remote_list(addresses.to_vec(), broker.tls());
        options.connect().await
    };
    let connection = connect(&[&silent, &other_address, &address]).await.unwrap();
    assert_eq!(connection.queue_manager().as_str(), "QM");
    let error = connect(&[&silent, &other_address]).await.unwrap_err();
    assert_eq!(error.reason(), Reason::Q_MGR_NAME_ERROR);
    assert!(error.cause().contains(&silent), "{error}");
    assert_eq!(
        reason(connect(&[&address, "a:b"]).await),
        Reason::OPTIONS_ERROR
    );
    assert_eq!(reason(connect(&[]).await), Reason::OPTIONS_ERROR);
}

#[tokio::test]
async fn a_plain_connection_can_number_its_own_operations() {
    let broker = Broker::start().await;
    let connect = async || broker.options().client_name("c").connect().await.unwrap();
    connect()
        .await
        .put("Q", numbered(0))
        .operation(5)
        .await
        .unwrap();
    let connection = connect().await;
    assert_eq!(connection.last_operation(), 5);
    let mut consumer = connection.consume("Q").await.unwrap();
    assert_eq!(drain(&mut consumer).await, ["0"]);
    assert_eq!(
        reason(connection.commit_as(5).await),
        Reason::OPERATION_REPEATED
    );
    consumer.commit_as(6).await.unwrap();
    assert_eq!(connect().await.last_operation(), 6);
    assert_eq!(broker.messages("Q").await, []);
}
