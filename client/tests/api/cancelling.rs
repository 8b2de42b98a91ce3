use ferrymq_client::{Get, Id, Message, Reason};
use futures_util::FutureExt;

use crate::fixture::*;

/// Sends the get, and drops its future before the answer can come.
fn abandon(get: Get<'_>) {
    assert!(get.into_future().now_or_never().is_none());
}

#[tokio::test]
async fn a_dropped_wait_takes_nothing_later() {
    let broker = Broker::start().await;
    let (_connection, queue) = broker.open().await;
    abandon(queue.get().wait(LONG));
    queue.put(Message::new("1")).await.unwrap();
    assert_eq!(broker.contents().await, ["1"]);
}

#[tokio::test]
async fn what_a_dropped_get_took_goes_to_the_next_get_that_matches() {
    let broker = Broker::start().await;
    broker.fill(1..=3).await;
    let (_connection, queue) = broker.open().await;
    abandon(queue.get());
    assert_eq!(queue.get().correl_id(Id::new([1; 24])).await, Ok(None));
    assert_eq!(broker.status().await.depth, 2);
    assert_eq!(body(queue.get().await), "1");

    abandon(queue.browse_next());
    assert_eq!(body(queue.browse_next().await), "2");

    abandon(queue.get());
    let kept = queue.close().await.unwrap();
    assert_eq!(kept.iter().map(text).collect::<Vec<_>>(), ["2"]);
}

#[tokio::test]
async fn a_kept_message_that_was_backed_out_comes_only_from_the_queue() {
    let broker = Broker::start().await;
    broker.fill([1]).await;
    let (connection, queue) = broker.open().await;
    abandon(queue.get().syncpoint());
    connection.backout().await.unwrap();
    assert_eq!(body(queue.get().await), "1");
    assert_eq!(queue.get().await, Ok(None));
}

#[tokio::test]
async fn a_message_that_nobody_can_see_is_not_committed() {
    let broker = Broker::start().await;
    broker.fill([1]).await;
    let (connection, queue) = broker.open().await;
    abandon(queue.get().syncpoint());
    assert_eq!(reason(connection.disconnect().await), Reason::BACKED_OUT);
    assert_eq!(broker.contents().await, ["1"]);

    for answered_first in [true, false] {
        let (connection, queue) = broker.open().await;
        abandon(queue.get().syncpoint());
        drop(queue);
        if answered_first {
            connection.resume().await.unwrap();
        }
        assert_eq!(reason(connection.commit().await), Reason::BACKED_OUT);
        eventually(async || broker.contents().await == ["1"]).await;
    }
}

#[tokio::test]
async fn a_dropped_get_that_took_nothing_does_not_spoil_a_commit() {
    let broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    queue.put(Message::new("1")).syncpoint().await.unwrap();
    abandon(
        queue
            .get()
            .syncpoint()
            .correl_id(Id::new([1; 24]))
            .wait(LONG),
    );
    drop(queue);
    connection.commit().await.unwrap();
    assert_eq!(broker.contents().await, ["1"]);
}

#[tokio::test]
async fn a_dropped_open_leaves_no_handle() {
    let broker = Broker::start().await;
    let connection = broker.connect().await;
    let opening = connection.open("Q").for_exclusive_input().into_future();
    assert!(opening.now_or_never().is_none());
    // Its reply has come once a later one has.
    connection.resume().await.unwrap();
    eventually(async || broker.status().await.input_handles == 0).await;
}
