use ferrymq_client::{Message, Reason};

use crate::fixture::*;

#[tokio::test]
async fn puts_and_gets_under_syncpoint_take_effect_together_or_not_at_all() {
    let broker = Broker::start().await;
    broker.fill([1]).await;
    let (connection, queue) = broker.open().await;
    let work = async || {
        queue.put(Message::new("2")).syncpoint().await.unwrap();
        queue.get().syncpoint().await.unwrap().unwrap()
    };
    assert_eq!(work().await.descriptor.backout_count, 0);
    assert_eq!(broker.contents().await, [""; 0]);
    connection.backout().await.unwrap();
    assert_eq!(broker.contents().await, ["1"]);

    assert_eq!(work().await.descriptor.backout_count, 1);
    connection.commit().await.unwrap();
    assert_eq!(broker.contents().await, ["2"]);
}

#[tokio::test]
async fn a_disconnect_commits_and_a_drop_backs_out() {
    let broker = Broker::start().await;
    broker.fill(1..=3).await;
    for disconnect in [false, true] {
        let (connection, queue) = broker.open().await;
        assert_eq!(body(queue.get().syncpoint().await), "1");
        let mut consumer = connection.consume("Q").await.unwrap();
        assert_eq!(body(next(&mut consumer).await), "2");
        queue.put(Message::new("4")).syncpoint().await.unwrap();
        if disconnect {
            connection.disconnect().await.unwrap();
            assert_eq!(broker.contents().await, ["3", "4"]);
        } else {
            drop(connection);
            eventually(async || broker.status().await.input_handles == 0).await;
            assert_eq!(broker.contents().await, ["1", "2", "3"]);
        }
    }
}

#[tokio::test]
async fn a_unit_of_work_is_limited_by_maxumsgs() {
    let broker = Broker::start().await;
    broker.alter_queue_manager(&[("MAXUMSGS", 2)]).await;
    let (connection, queue) = broker.open().await;
    assert_eq!(connection.max_uncommitted_messages(), 2);
    let put = |body| queue.put(Message::new(body)).syncpoint();
    put("1").await.unwrap();
    put("2").await.unwrap();
    assert_eq!(reason(put("3").await), Reason::SYNCPOINT_LIMIT_REACHED);
    connection.commit().await.unwrap();
    assert_eq!(broker.contents().await, ["1", "2"]);
}
