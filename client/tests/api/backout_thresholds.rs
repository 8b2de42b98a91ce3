use ferrymq_client::{Connection, Consumer, Message, MessageExt, Reason};

use crate::fixture::*;

const DEAD: &str = "SYSTEM.DEAD.LETTER.QUEUE";

/// Q has BOTHRESH(2) and BOQNAME(BAD), and these messages. Those named `poison` have reached it.
async fn start(bodies: &[&str]) -> Broker {
    let broker = Broker::start().await;
    broker
        .mqsc("DEFINE QLOCAL(BAD)\nDEFINE QLOCAL(OUT)\nALTER QLOCAL(Q) BOTHRESH(2) BOQNAME(BAD)")
        .await;
    let (connection, queue) = broker.open().await;
    for body in bodies {
        let id = queue.put(Message::text(*body)).await.unwrap().msg_id;
        for _ in 0..if body.starts_with("poison") { 2 } else { 0 } {
            queue.get().msg_id(id).syncpoint().await.unwrap().unwrap();
            connection.backout().await.unwrap();
        }
    }
    connection.disconnect().await.unwrap();
    broker
}

async fn consume(broker: &Broker) -> (Connection, Consumer) {
    let connection = broker.connect().await;
    let consumer = connection.consume("Q").await.unwrap();
    (connection, consumer)
}

#[tokio::test]
async fn a_message_that_keeps_failing_is_moved_with_its_context() {
    let broker = start(&[]).await;
    let sender = broker
        .options()
        .application("sender")
        .connect()
        .await
        .unwrap();
    sender
        .put("Q", Message::text("bad").with_property("n", 1))
        .await
        .unwrap();
    sender.put("Q", Message::text("good")).await.unwrap();
    let original = broker.messages("Q").await.remove(0);

    let (connection, mut consumer) = consume(&broker).await;
    for _ in 0..2 {
        assert_eq!(body(next(&mut consumer).await), "bad");
        connection.backout().await.unwrap();
    }
    assert_eq!(body(next(&mut consumer).await), "good");
    // The move was committed by itself, so this does not undo it.
    connection.backout().await.unwrap();
    assert_eq!(broker.messages("BAD").await, [original]);
    assert_eq!(drain(&mut consumer).await, ["good"]);
}

#[tokio::test]
async fn it_is_dead_lettered_if_the_backout_queue_will_not_take_it() {
    for change in [
        "ALTER QLOCAL(BAD) PUT(DISABLED)",
        "DELETE QLOCAL(BAD)",
        "ALTER QLOCAL(Q) BOQNAME(' ')",
    ] {
        let broker = start(&["poison 1", "poison 2", "good"]).await;
        broker.mqsc(change).await;
        let (connection, mut consumer) = consume(&broker).await;
        assert_eq!(drain(&mut consumer).await, ["good"]);
        connection
            .put("OUT", Message::text("puts still work"))
            .await
            .unwrap();
        assert_eq!(broker.bodies(DEAD).await, ["poison 1", "poison 2"]);
        let why = broker
            .messages(DEAD)
            .await
            .remove(0)
            .descriptor
            .dead_letter
            .unwrap();
        assert_eq!(why.reason, Reason::BACKOUT_THRESHOLD_REACHED);
        assert_eq!(why.destination, "Q@QM".parse().ok());
    }
}

#[tokio::test]
async fn with_work_open_it_moves_in_the_applications_commit_and_returns_in_its_backout() {
    let broker = start(&["1", "poison", "2"]).await;
    let (connection, mut consumer) = consume(&broker).await;
    connection
        .put("OUT", Message::text("undone"))
        .syncpoint()
        .await
        .unwrap();
    assert_eq!(drain(&mut consumer).await, ["1", "2"]);
    connection.backout().await.unwrap();
    assert_eq!(broker.status().await.depth, 3);
    assert_eq!(broker.status_of("BAD").await.depth, 0);
    assert_eq!(broker.status_of("OUT").await.depth, 0);

    assert_eq!(drain(&mut consumer).await, ["1", "2"]);
    // Neither a second commit nor a close, queued behind the first, may double or lose it.
    let commits = [consumer.commit(), connection.commit()];
    drop(consumer);
    for commit in commits {
        commit.await.unwrap();
    }
    assert_eq!(broker.bodies("BAD").await, ["poison"]);
    assert_eq!(broker.messages("Q").await, []);
}

#[tokio::test]
async fn it_never_commits_the_applications_put_and_moves_once_that_is_committed() {
    let broker = start(&["poison"]).await;
    let (connection, mut consumer) = consume(&broker).await;
    connection
        .put("OUT", Message::text("mine"))
        .syncpoint()
        .await
        .unwrap();
    assert_eq!(next(&mut consumer).await, Ok(None));
    assert_eq!(broker.messages("OUT").await, []);
    connection.commit().await.unwrap();
    eventually(async || broker.bodies("BAD").await == ["poison"]).await;
    assert_eq!(broker.status().await.depth, 0);
}

#[tokio::test]
async fn a_disconnect_moves_what_it_covers() {
    let broker = start(&["1", "poison", "2"]).await;
    broker.mqsc("ALTER QLOCAL(BAD) PUT(DISABLED)").await;
    let (connection, mut consumer) = consume(&broker).await;
    assert_eq!(drain(&mut consumer).await, ["1", "2"]);
    connection.disconnect().await.unwrap();
    assert_eq!(broker.bodies(DEAD).await, ["poison"]);
    assert_eq!(broker.messages("Q").await, []);
}

#[tokio::test]
async fn a_failed_put_of_the_applications_stays_unacknowledged() {
    let broker = start(&["poison", "1"]).await;
    let (connection, mut consumer) = consume(&broker).await;
    let put = connection
        .put("MISSING", Message::text("x"))
        .pipelined()
        .await
        .unwrap();
    assert_eq!(reason(put.await), Reason::UNKNOWN_OBJECT_NAME);
    assert_eq!(drain(&mut consumer).await, ["1"]);
    assert_eq!(reason(consumer.commit().await), Reason::EARLIER_PUT_FAILED);
    connection.resume().await.unwrap();
    consumer.commit().await.unwrap();
    assert_eq!(broker.bodies("BAD").await, ["poison"]);
    assert_eq!(broker.messages("Q").await, []);
}

#[tokio::test]
async fn if_it_can_go_nowhere_the_consumer_says_so_and_nothing_is_lost() {
    let broker = start(&["poison", "1"]).await;
    broker
        .mqsc("ALTER QLOCAL(BAD) PUT(DISABLED)\nALTER QMGR DEADQ(' ')")
        .await;
    let (connection, mut consumer) = consume(&broker).await;
    let error = next(&mut consumer).await.unwrap_err();
    assert_eq!(error.reason(), Reason::BACKOUT_THRESHOLD_REACHED);
    assert!(
        error.cause().contains("BAD") && error.cause().contains("no DEADQ"),
        "{error}"
    );
    assert_eq!(consumer.next_buffered(), None);
    connection
        .put("OUT", Message::text("puts still work"))
        .await
        .unwrap();
    connection.disconnect().await.unwrap();
    assert_eq!(broker.contents().await, ["poison", "1"]);

    let connection = broker.connect().await;
    let mut everything = connection
        .consume("Q")
        .ignore_backout_threshold()
        .await
        .unwrap();
    assert_eq!(drain(&mut everything).await, ["poison", "1"]);
}

#[tokio::test]
async fn a_commit_that_would_lose_it_commits_nothing() {
    let bodies = ["1", "poison 1", "poison 2", "2"];
    let broker = start(&bodies).await;
    broker
        .mqsc(&format!(
            "ALTER QLOCAL(BAD) MAXDEPTH(1)\nALTER QLOCAL({DEAD}) PUT(DISABLED)"
        ))
        .await;
    let (connection, mut consumer) = consume(&broker).await;
    assert_eq!(drain(&mut consumer).await, ["1", "2"]);
    connection
        .put("OUT", Message::text("mine"))
        .syncpoint()
        .await
        .unwrap();
    for commit in [consumer.commit(), connection.commit()] {
        assert_eq!(reason(commit.await), Reason::BACKOUT_THRESHOLD_REACHED);
    }
    eventually(async || broker.queue_manager_status().await.connections == 0).await;
    assert_eq!(broker.contents().await, bodies);
    assert_eq!(broker.status_of("BAD").await.depth, 0);
    assert_eq!(broker.status_of("OUT").await.depth, 0);
}

#[tokio::test]
async fn a_moved_message_does_not_count_towards_the_limit() {
    let broker = start(&["poison 1", "1", "poison 2", "2", "3"]).await;
    let connection = broker.connect().await;
    let mut consumer = connection.consume("Q").limit(2).await.unwrap();
    assert_eq!(drain(&mut consumer).await, ["1", "2"]);
    consumer.commit().await.unwrap();
    assert_eq!(broker.bodies("BAD").await, ["poison 1", "poison 2"]);
    assert_eq!(broker.contents().await, ["3"]);
}

#[tokio::test]
async fn what_waits_for_a_commit_is_bounded() {
    let large = format!("poison{}", "x".repeat(3 << 20));
    let bodies: Vec<&str> = ["1"]
        .into_iter()
        .chain([large.as_str(); 8])
        .chain(["2"])
        .collect();
    let broker = start(&bodies).await;
    let (_connection, mut consumer) = consume(&broker).await;
    assert_eq!(body(next(&mut consumer).await), "1");
    assert_eq!(
        reason(next(&mut consumer).await),
        Reason::SYNCPOINT_LIMIT_REACHED
    );
    consumer.commit().await.unwrap();
    assert_eq!(drain(&mut consumer).await, ["2"]);
    assert_eq!(broker.status_of("BAD").await.depth, 8);
}
