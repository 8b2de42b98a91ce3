use ferrymq_client::{Message, Reason};

use crate::fixture::*;

/// Q takes bodies of up to 4 bytes.
async fn strict_broker() -> Broker {
    let broker = Broker::start().await;
    broker.define("Q", &[("MAXMSGL", 4)]).await;
    broker
}

#[tokio::test]
async fn the_connection_carries_on_after_a_plain_put_fails() {
    let broker = strict_broker().await;
    let (connection, queue) = broker.open().await;
    let earlier = queue.put(Message::new("1")).pipelined().await.unwrap();
    let failed = queue.put(Message::new("too long")).await;
    assert_eq!(reason(failed), Reason::MSG_TOO_BIG_FOR_Q);
    earlier.await.unwrap();
    queue.put(Message::new("2")).syncpoint().await.unwrap();
    connection.commit().await.unwrap();
    assert_eq!(broker.contents().await, ["1", "2"]);
}

#[tokio::test]
async fn a_pipeline_stops_at_its_first_failure_until_resumed() {
    let broker = strict_broker().await;
    let (connection, queue) = broker.open().await;
    let mut outcomes = Vec::new();
    for body in ["1", "too long", "3"] {
        outcomes.push(queue.put(Message::new(body)).pipelined().await.unwrap());
    }
    let outcomes = futures_util::future::join_all(outcomes).await;
    let reasons = outcomes.into_iter().map(|it| Some(it.err()?.reason()));
    let halted = Reason::EARLIER_PUT_FAILED;
    let expected = [None, Some(Reason::MSG_TOO_BIG_FOR_Q), Some(halted)];
    assert_eq!(reasons.collect::<Vec<_>>(), expected);
    for _ in 0..2 {
        assert_eq!(reason(queue.put(Message::new("4")).await), halted);
        assert_eq!(reason(connection.commit().await), halted);
    }
    connection.resume().await.unwrap();
    queue.put(Message::new("5")).await.unwrap();
    assert_eq!(broker.contents().await, ["1", "5"]);
}

#[tokio::test]
async fn a_plain_failure_leaves_no_gap_in_a_pipeline_behind_it() {
    let broker = strict_broker().await;
    let (connection, queue) = broker.open().await;
    let (plain, behind) = tokio::join!(
        biased;
        queue.put(Message::new("too long")),
        queue.put(Message::new("1")).pipelined()
    );
    assert_eq!(reason(plain), Reason::MSG_TOO_BIG_FOR_Q);
    let later = queue.put(Message::new("2")).pipelined().await;
    for receipt in [behind, later] {
        assert_eq!(reason(receipt.unwrap().await), Reason::EARLIER_PUT_FAILED);
    }
    connection.backout().await.unwrap();
    queue.put(Message::new("3")).await.unwrap();
    assert_eq!(broker.contents().await, ["3"]);
}

#[tokio::test]
async fn a_disconnect_does_not_commit_half_a_pipeline() {
    let broker = strict_broker().await;
    let (connection, queue) = broker.open().await;
    for body in ["1", "too long"] {
        let put = queue.put(Message::new(body)).syncpoint();
        drop(put.pipelined().await.unwrap());
    }
    assert_eq!(reason(connection.disconnect().await), Reason::BACKED_OUT);
    assert_eq!(broker.status().await.depth, 0);
}

#[tokio::test]
async fn a_commit_refused_behind_a_failed_put_can_be_made_again() {
    let broker = strict_broker().await;
    broker.fill(1..=2).await;
    let (connection, queue) = broker.open().await;
    let mut consumer = connection.consume("Q").await.unwrap();
    assert_eq!(body(next(&mut consumer).await), "1");
    drop(queue.put(Message::new("too long")).pipelined().await);
    assert_eq!(reason(consumer.commit().await), Reason::EARLIER_PUT_FAILED);
    connection.resume().await.unwrap();
    consumer.commit().await.unwrap();
    consumer.close().await.unwrap();
    assert_eq!(broker.contents().await, ["2"]);
}
