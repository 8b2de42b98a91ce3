use std::time::Duration;

use ferrymq_client::{Id, Message, MessageType, Property, Reason};

use crate::fixture::*;

#[tokio::test]
async fn a_message_keeps_its_body_and_descriptor() {
    let broker = Broker::start().await;
    let (_connection, queue) = broker.open().await;
    let mut message = Message::new(vec![0, 255, b'\n']);
    message.descriptor.msg_type = MessageType::REQUEST;
    message.descriptor.priority = Some(7);
    message.descriptor.correl_id = Id::new([9; 24]);
    message.descriptor.reply_to = Some("REPLIES@FAR".parse().unwrap());
    message.descriptor.properties.push(Property {
        name: "usr.size".into(),
        value: 5i64.into(),
    });
    let accepted = queue.put(message.clone()).await.unwrap();
    let got = queue.get().await.unwrap().unwrap();

    assert!(!accepted.msg_id.is_none());
    message.descriptor.msg_id = accepted.msg_id;
    message.descriptor.identity = got.descriptor.identity.clone();
    message.descriptor.origin = got.descriptor.origin.clone();
    assert_eq!(got, message);
    assert_eq!(queue.get().await, Ok(None));
}

#[tokio::test]
async fn messages_survive_a_restart_unless_told_otherwise() {
    let mut broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    let mut fleeting = Message::new("fleeting");
    fleeting.descriptor.persistent = Some(false);
    for message in [Message::new("got"), fleeting, Message::new("lasting")] {
        queue.put(message).await.unwrap();
    }
    assert_eq!(body(queue.get().await), "got");
    connection.disconnect().await.unwrap();
    broker.stop().await;
    broker.serve().await;
    assert_eq!(broker.contents().await, ["lasting"]);
}

#[tokio::test]
async fn a_get_matches_on_ids_and_otherwise_follows_priority() {
    let broker = Broker::start().await;
    let (_connection, queue) = broker.open().await;
    let mut ids = Vec::new();
    for (n, priority) in [(1, 0), (2, 0), (3, 0), (4, 9)] {
        let mut message = Message::new(n.to_string());
        message.descriptor.priority = Some(priority);
        message.descriptor.correl_id = Id::new([n; 24]);
        ids.push(queue.put(message).await.unwrap().msg_id);
    }
    assert_eq!(queue.get().correl_id(Id::new([5; 24])).await, Ok(None));
    assert_eq!(body(queue.get().correl_id(Id::new([3; 24])).await), "3");
    assert_eq!(body(queue.get().msg_id(ids[1]).await), "2");
    assert_eq!(body(queue.get().await), "4");
    assert_eq!(body(queue.get().await), "1");
}

#[tokio::test]
async fn a_waiting_get_times_out_or_is_woken_and_holds_up_nothing() {
    let broker = Broker::start().await;
    let (_connection, queue) = broker.open().await;
    assert_eq!(queue.get().wait(Duration::from_millis(20)).await, Ok(None));
    let waiting = queue.get().wait(Duration::MAX);
    let (got, put) = tokio::join!(waiting, queue.put(Message::new("awaited")));
    assert_eq!(got.unwrap().unwrap().descriptor.msg_id, put.unwrap().msg_id);
}

#[tokio::test]
async fn browsing_moves_a_cursor_and_removes_nothing() {
    let broker = Broker::start().await;
    broker.fill(1..=2).await;
    let (_connection, queue) = broker.open().await;
    assert_eq!(body(queue.browse_next().await), "1");
    assert_eq!(body(queue.browse_next().await), "2");
    assert_eq!(queue.browse_next().await, Ok(None));
    assert_eq!(body(queue.browse_first().await), "1");
    assert_eq!(broker.status().await.depth, 2);
}

#[tokio::test]
async fn a_handle_allows_only_what_it_was_opened_for() {
    let broker = Broker::start().await;
    let connection = broker.connect().await;
    let unknown = connection.open("NONE").for_output().await;
    assert_eq!(reason(unknown), Reason::UNKNOWN_OBJECT_NAME);
    let misnamed = connection.open("A-B").for_output().await;
    assert_eq!(reason(misnamed), Reason::OBJECT_NAME_ERROR);
    assert_eq!(reason(connection.open("Q").await), Reason::OPTIONS_ERROR);

    let queue = connection.open("Q@QM").for_input().await.unwrap();
    assert_eq!(queue.resolved().queue.as_str(), "Q");
    let put = queue.put(Message::new("x")).await;
    assert_eq!(reason(put), Reason::NOT_OPEN_FOR_OUTPUT);
    let browsed = queue.browse_first().await;
    assert_eq!(reason(browsed), Reason::NOT_OPEN_FOR_BROWSE);
}

#[tokio::test]
async fn closing_or_dropping_a_handle_frees_the_queue() {
    let broker = Broker::start().await;
    let connection = broker.connect().await;
    let exclusive = || connection.open("Q").for_exclusive_input();
    let first = exclusive().await.unwrap();
    assert_eq!(reason(exclusive().await), Reason::OBJECT_IN_USE);
    assert_eq!(first.close().await, Ok(Vec::new()));
    drop(exclusive().await.unwrap());
    let _consumer = connection.consume("Q").exclusive().await.unwrap();
    let shared = connection.open("Q").for_shared_input().await;
    assert_eq!(reason(shared), Reason::OBJECT_IN_USE);
}

#[tokio::test]
async fn messages_longer_than_every_window_get_through() {
    let broker = Broker::start().await;
    let limit = [("MAXMSGL", 32 << 20)];
    broker.alter_queue_manager(&limit).await;
    broker.define("Q", &limit).await;
    let (connection, queue) = broker.open().await;
    assert_eq!(connection.max_message_length(), 32 << 20);
    for fill in 1..=2 {
        queue.put(Message::new(vec![fill; 20 << 20])).await.unwrap();
    }
    let mut consumer = connection.consume("Q").await.unwrap();
    for fill in 1..=2 {
        let got = next(&mut consumer).await.unwrap().unwrap();
        assert!(got.body == vec![fill; 20 << 20]);
    }
    let too_long = queue.put(Message::new(vec![0; (100 << 20) + 1])).await;
    assert_eq!(reason(too_long), Reason::DATA_LENGTH_ERROR);
    consumer.commit().await.unwrap();
}

#[tokio::test]
async fn a_pipeline_waits_for_room() {
    let broker = Broker::start().await;
    let options = broker.options().in_flight_bytes(1);
    let connection = options.connect().await.unwrap();
    let queue = connection.open("Q").for_output().await.unwrap();
    let first = queue.put(Message::new("1")).pipelined().await.unwrap();
    let second = queue.put(Message::new("2")).pipelined().await.unwrap();
    let answered = futures_util::FutureExt::now_or_never(first);
    assert!(matches!(answered, Some(Ok(_))), "{answered:?}");
    second.await.unwrap();
}
