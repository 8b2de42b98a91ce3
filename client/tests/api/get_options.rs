use ferrymq_client::{Descriptor, Message, MessageExt, MessageFlags, Queue, Reason};

use crate::fixture::*;

async fn put_parts(queue: &Queue, parts: &[(&str, MessageFlags)]) -> ferrymq_client::Id {
    let mut group = Default::default();
    for (body, flags) in parts {
        let put = queue.put(Message::text(*body).with_flags(*flags));
        group = put.logical_order().await.unwrap().group_id;
    }
    group
}

#[tokio::test]
async fn a_get_matches_on_group_number_and_offset() {
    let broker = Broker::start().await;
    let (_connection, queue) = broker.open().await;
    let last = MessageFlags::LAST_IN_GROUP;
    let parts = [
        ("a", MessageFlags::IN_GROUP),
        ("bb", last | MessageFlags::SEGMENT),
        ("c", last | MessageFlags::LAST_SEGMENT),
    ];
    put_parts(&queue, &[("other", last)]).await;
    let group = put_parts(&queue, &parts).await;
    assert_eq!(body(queue.get().offset(2).await), "c");
    assert_eq!(body(queue.get().msg_seq_number(2).await), "bb");
    assert_eq!(body(queue.get().group_id(group).await), "a");
}

#[tokio::test]
async fn a_short_buffer_leaves_the_message_unless_truncation_is_accepted() {
    let broker = Broker::start().await;
    let (_connection, queue) = broker.open().await;
    queue.put(Message::new("0123456789")).await.unwrap();
    assert_eq!(
        reason(queue.get().max_length(4).await),
        Reason::TRUNCATED_MSG_FAILED
    );
    for (get, warning, depth) in [
        (queue.get().max_length(4), Reason::TRUNCATED_MSG_FAILED, 1),
        (
            queue.get().truncate_to(4),
            Reason::TRUNCATED_MSG_ACCEPTED,
            0,
        ),
    ] {
        let got = get.detailed().await.unwrap().unwrap();
        assert_eq!((text(&got.message).as_str(), got.length), ("0123", 10));
        assert_eq!(warned(got.warning), warning);
        assert_eq!(broker.status().await.depth, depth);
    }
}

#[tokio::test]
async fn a_locked_message_is_hidden_until_it_is_unlocked_or_removed() {
    let broker = Broker::start().await;
    broker.fill(0..2).await;
    let (_connection, queue) = broker.open().await;
    assert_eq!(
        reason(queue.get_under_cursor().await),
        Reason::NO_MSG_UNDER_CURSOR
    );
    assert_eq!(body(queue.browse_first().lock().await), "0");
    assert_eq!(broker.contents().await, ["1"]);
    assert_eq!(queue.unlock().await, Ok(None));
    assert_eq!(warned(queue.unlock().await.unwrap()), Reason::NO_MSG_LOCKED);

    assert_eq!(body(queue.browse_next().await), "1");
    assert_eq!(body(queue.browse_under_cursor().lock().await), "1");
    assert_eq!(body(queue.get_under_cursor().await), "1");
    assert_eq!(broker.contents().await, ["0"]);
}

#[tokio::test]
async fn syncpoint_if_persistent_brings_back_only_the_persistent() {
    let broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    for persistent in [true, false] {
        queue
            .put(Message::new(persistent.to_string()).with_persistence(persistent))
            .await
            .unwrap();
        queue
            .get()
            .syncpoint_if_persistent()
            .await
            .unwrap()
            .unwrap();
    }
    connection.backout().await.unwrap();
    assert_eq!(broker.contents().await, ["true"]);
}

#[tokio::test]
async fn gets_and_consumers_convert_text_and_warn_of_the_rest() {
    let broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    queue.put(Message::text("Aé")).await.unwrap();
    let converted = async |get: ferrymq_client::Get<'_>| get.await.unwrap().unwrap().body;
    assert_eq!(
        converted(queue.browse_first().convert(37)).await,
        &b"\xC1\x51"[..]
    );
    assert_eq!(
        converted(queue.get().convert_with_encoding(1200, 273)).await,
        &b"\0A\0\xE9"[..]
    );

    let mut chinese = Message::text("");
    (chinese.body, chinese.descriptor.ccsid) = (b"\xD6\xD0"[..].into(), 1381);
    let mut opaque = chinese.clone();
    opaque.descriptor.format.clear();
    for message in [opaque, chinese] {
        queue.put(message).await.unwrap();
    }
    let mut consumer = connection
        .consume("Q")
        .convert(Descriptor::UTF_8)
        .await
        .unwrap();
    assert_eq!(next(&mut consumer).await.unwrap().unwrap().as_text(), None);
    assert_eq!(warned(consumer.warning()), Reason::FORMAT_ERROR);
    assert_eq!(
        next(&mut consumer).await.unwrap().unwrap().as_text(),
        Some("中")
    );
    assert_eq!(consumer.warning(), None);
}

#[tokio::test]
async fn a_consumer_takes_whole_groups_and_whole_messages() {
    let broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    let (_other, unfinished) = broker.open().await;
    put_parts(
        &unfinished,
        &[("x", MessageFlags::IN_GROUP | MessageFlags::SEGMENT)],
    )
    .await;
    let last = MessageFlags::LAST_IN_GROUP;
    let parts = [
        ("a", MessageFlags::IN_GROUP),
        ("b", last | MessageFlags::SEGMENT),
        ("c", last | MessageFlags::LAST_SEGMENT),
    ];
    put_parts(&queue, &parts).await;

    for (consume, expected) in [
        (connection.consume("Q").joined(), &["a", "bc"][..]),
        (
            connection.consume("Q").segments_in_order(),
            &["a", "b", "c"],
        ),
        (
            connection
                .consume("Q")
                .logical_order()
                .all_messages_available(),
            &["a", "b", "c"],
        ),
        (connection.consume("Q").logical_order(), &["x"]),
    ] {
        assert_eq!(drain(&mut consume.await.unwrap()).await, expected);
    }
    let more: Vec<_> = broker
        .messages("Q")
        .await
        .iter()
        .map(|it| (it.has_more_segments(), it.has_more_in_group()))
        .collect();
    assert_eq!(
        more,
        [(true, true), (false, true), (true, true), (false, false)]
    );
}

#[tokio::test]
async fn only_calls_that_ask_for_it_and_waiting_gets_fail_while_the_queue_manager_ends() {
    let broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    // Open work keeps the queue manager waiting for this connection.
    queue.put(Message::new("1")).syncpoint().await.unwrap();
    let (waited, ()) = tokio::join!(queue.get().wait(LONG).into_future(), broker.quiesce());
    assert_eq!(reason(waited), Reason::Q_MGR_QUIESCING);

    let put = queue.put(Message::new("2")).fail_if_quiescing(true);
    assert_eq!(reason(put.await), Reason::Q_MGR_QUIESCING);
    let open = connection.open("Q").for_output().fail_if_quiescing(true);
    assert_eq!(reason(open.await), Reason::Q_MGR_QUIESCING);
    queue.put(Message::new("3")).await.unwrap();
    assert_eq!(
        body(queue.get().wait(LONG).fail_if_quiescing(false).await),
        "3"
    );
    assert_eq!(queue.get().await, Ok(None));
}
