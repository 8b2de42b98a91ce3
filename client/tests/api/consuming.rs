use std::time::Duration;

use ferrymq_client::{Id, Message, Reason};
use futures_util::TryStreamExt;

use crate::fixture::*;

#[tokio::test]
async fn a_deep_queue_streams_out_in_order_with_pipelined_commits() {
    let mut broker = Broker::start().await;
    broker.fill(0..25_000).await;
    broker.stop().await;
    broker.serve().await;
    let connection = broker.connect().await;
    let mut consumer = connection.consume("Q").await.unwrap();
    let (mut got, mut commits) = (Vec::new(), Vec::new());
    while let Some(first) = next(&mut consumer).await.unwrap() {
        got.push(text(&first));
        got.extend(std::iter::from_fn(|| consumer.next_buffered()).map(|it| text(&it)));
        commits.extend([consumer.commit(), consumer.commit()]);
    }
    for commit in commits {
        commit.await.unwrap();
    }
    assert!(got == numbers(0..25_000));
    assert_eq!(broker.status().await.depth, 0);
}

#[tokio::test]
async fn a_commit_removes_exactly_what_was_taken() {
    let broker = Broker::start().await;
    broker.fill(1..=5).await;
    let connection = broker.connect().await;
    let mut consumer = connection.consume("Q").await.unwrap();
    assert_eq!(body(next(&mut consumer).await), "1");
    assert_eq!(body(next(&mut consumer).await), "2");
    let commit = consumer.commit();
    assert_eq!(body(next(&mut consumer).await), "3");
    commit.await.unwrap();
    consumer.close().await.unwrap();

    assert_eq!(broker.contents().await, ["3", "4", "5"]);
    let (_other, queue) = broker.open().await;
    let returned = queue.get().await.unwrap().unwrap();
    assert_eq!(returned.descriptor.backout_count, 0);
}

#[tokio::test]
async fn a_consumer_commits_only_its_own_and_the_connection_commits_all() {
    let broker = Broker::start().await;
    broker.fill(1..=2).await;
    let connection = broker.connect().await;
    let mut first = connection.consume("Q").limit(1).await.unwrap();
    assert_eq!(drain(&mut first).await, ["1"]);
    let mut second = connection.consume("Q").await.unwrap();
    assert_eq!(drain(&mut second).await, ["2"]);
    second.commit().await.unwrap();
    assert_eq!(broker.status().await.depth, 1);
    connection.commit().await.unwrap();
    assert_eq!(broker.status().await.depth, 0);
}

#[tokio::test]
async fn after_a_backout_everything_comes_again_once_and_in_order() {
    let broker = Broker::start().await;
    broker.fill(0..100).await;
    for prefetch in [1, 7, 1000] {
        let connection = broker.connect().await;
        let mut consumer = connection.consume("Q").prefetch(prefetch).await.unwrap();
        for _ in 0..5 {
            for expected in numbers(0..3) {
                assert_eq!(body(next(&mut consumer).await), expected);
            }
            connection.backout().await.unwrap();
        }
        assert_eq!(drain(&mut consumer).await, numbers(0..100));
        consumer.close().await.unwrap();
    }
    let connection = broker.connect().await;
    let consumer = connection.consume("Q").limit(4).await.unwrap();
    let counts = consumer.map_ok(|message| message.descriptor.backout_count);
    assert_eq!(counts.try_collect().await, Ok(vec![15, 15, 15, 0]));
}

#[tokio::test]
async fn a_limit_reserves_no_more_and_outlasts_a_backout() {
    let broker = Broker::start().await;
    broker.fill(1..=5).await;
    let connection = broker.connect().await;
    let mut consumer = connection.consume("Q").limit(3).await.unwrap();
    assert_eq!(body(next(&mut consumer).await), "1");
    connection.backout().await.unwrap();
    assert_eq!(drain(&mut consumer).await, ["1", "2"]);
    assert!(consumer.next().await.is_none());
    let (_other, queue) = broker.open().await;
    assert_eq!(body(queue.get().await), "3");
}

#[tokio::test]
async fn an_idle_consumer_wakes_for_a_message_that_matches() {
    let broker = Broker::start().await;
    broker.fill([1]).await;
    let (connection, queue) = broker.open().await;
    let wanted = Id::new([7; 24]);
    let mut consumer = connection.consume("Q").correl_id(wanted).await.unwrap();
    let nothing = consumer.next_within(Duration::from_millis(20)).await;
    assert_eq!(nothing, Ok(None));

    let mut message = Message::new("2");
    message.descriptor.correl_id = wanted;
    let (got, put) = tokio::join!(consumer.next_within(LONG), queue.put(message));
    assert_eq!(body(got), "2");
    consumer.close().await.unwrap();
    let by_id = connection.consume("Q").msg_id(put.unwrap().msg_id);
    assert_eq!(drain(&mut by_id.await.unwrap()).await, ["2"]);
}

#[tokio::test]
async fn taking_maxumsgs_without_a_commit_is_an_error_rather_than_a_stall() {
    let broker = Broker::start().await;
    broker.alter_queue_manager(&[("MAXUMSGS", 3)]).await;
    broker.fill(1..=5).await;
    assert_eq!(broker.contents().await, numbers(1..=5));
    let connection = broker.connect().await;
    let mut consumer = connection.consume("Q").await.unwrap();
    for expected in numbers(1..=3) {
        assert_eq!(body(next(&mut consumer).await), expected);
    }
    let stalled = consumer.next().await.unwrap();
    assert_eq!(reason(stalled), Reason::SYNCPOINT_LIMIT_REACHED);
    let commit = consumer.commit();
    assert_eq!(body(consumer.next().await.transpose()), "4");
    commit.await.unwrap();
}

#[tokio::test]
async fn a_backout_does_not_disturb_a_browse() {
    let broker = Broker::start().await;
    broker.fill(0..50).await;
    let connection = broker.connect().await;
    let mut browser = connection.consume("Q").browse().prefetch(8).await.unwrap();
    assert_eq!(body(next(&mut browser).await), "0");
    connection.backout().await.unwrap();
    assert_eq!(drain(&mut browser).await, numbers(1..50));
    connection.disconnect().await.unwrap();
    assert_eq!(broker.status().await.depth, 50);
}
