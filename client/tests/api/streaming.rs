use std::{
    io::{self, Cursor},
    pin::Pin,
    task::{Context, Poll},
};

use ferrymq_client::{Message, MessageExt, MessageFlags, Reason};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, ReadBuf};

use crate::fixture::*;

const MIB: usize = 1 << 20;

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|n| (n % 251) as u8).collect()
}

struct Unreadable;

impl AsyncRead for Unreadable {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Ready(Err(io::Error::other("bad sector")))
    }
}

#[tokio::test]
async fn any_length_comes_back_byte_for_byte_with_progress() {
    let broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    for (length, segments) in [
        (0, 1),
        (1, 1),
        (MIB, 1),
        (MIB + 1, 2),
        (2 * MIB, 2),
        (12 * MIB + 5, 13),
    ] {
        let (data, mut steps) = (pattern(length), Vec::new());
        let sent = queue
            .put_stream(&data[..])
            .progress(|bytes| steps.push(bytes))
            .await
            .unwrap();
        assert_eq!((sent.length, sent.segments), (length as u64, segments));
        let expected: Vec<_> = (1..=segments)
            .map(|n| (n * MIB as u64).min(length as u64))
            .collect();
        assert_eq!(steps, expected);

        let mut consumer = connection.consume("Q").segments_in_order().await.unwrap();
        let (mut written, mut steps) = (Vec::new(), Vec::new());
        let write = consumer
            .write_next(&mut written)
            .progress(|bytes| steps.push(bytes));
        assert_eq!(
            write.await.unwrap().unwrap().descriptor.msg_id,
            sent.descriptor.msg_id
        );
        assert!(written == data);
        assert_eq!(steps, expected);
        consumer.commit().await.unwrap();
        assert_eq!(consumer.write_next(&mut written).await, Ok(None));
        assert_eq!(broker.status().await.depth, 0);
    }
}

#[tokio::test]
async fn segments_fit_the_queue_and_carry_the_descriptor() {
    let broker = Broker::start().await;
    broker.mqsc("ALTER QLOCAL(Q) MAXMSGL(100)").await;
    let (_connection, queue) = broker.open().await;
    let (data, template) = (pattern(250), Message::new("").with_priority(5));
    let sent = queue
        .put_stream(&data[..])
        .descriptor(template.descriptor)
        .await
        .unwrap();
    let stored = broker.messages("Q").await;
    let shapes: Vec<_> = stored
        .iter()
        .map(|it| (it.body.len(), it.descriptor.flags.0, it.descriptor.priority))
        .collect();
    assert_eq!(
        shapes,
        [(96, 3, Some(5)), (96, 3, Some(5)), (58, 7, Some(5))]
    );
    assert!(
        stored
            .iter()
            .all(|it| it.descriptor.msg_id == sent.descriptor.msg_id)
    );
    assert_eq!(queue.get().joined().await.unwrap().unwrap().body, data);
}

#[tokio::test]
async fn a_put_that_fails_or_is_cancelled_leaves_nothing() {
    let broker = Broker::start().await;
    broker
        .mqsc("ALTER QLOCAL(Q) MAXMSGL(100) MAXDEPTH(5)")
        .await;
    let (connection, queue) = broker.open().await;
    let data = pattern(1000);
    assert_eq!(reason(queue.put_stream(&data[..]).await), Reason::Q_FULL);
    let error = queue
        .put_stream(AsyncReadExt::chain(&data[..300], Unreadable))
        .await
        .unwrap_err();
    assert!(error.cause().contains("bad sector"), "{error}");

    let (mut writer, stalling) = tokio::io::duplex(1000);
    writer.write_all(&data[..350]).await.unwrap();
    tokio::select! {
        outcome = queue.put_stream(stalling).into_future() => panic!("{outcome:?}"),
        () = eventually(async || broker.status().await.depth == 2) => {}
    }
    connection.commit().await.unwrap();
    assert_eq!(broker.status().await.depth, 0);
    assert_eq!(queue.put_stream(&data[..480]).await.unwrap().segments, 5);
}

#[tokio::test]
async fn a_stream_commits_other_work_only_if_the_application_does() {
    let broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    queue.put(Message::new("mine")).syncpoint().await.unwrap();
    assert_eq!(
        reason(queue.put_stream(&b"file"[..]).await),
        Reason::UOW_NOT_AVAILABLE
    );
    queue.put_stream(&b"file"[..]).syncpoint().await.unwrap();
    assert_eq!(broker.messages("Q").await, []);
    connection.commit().await.unwrap();
    assert_eq!(broker.contents().await, ["mine", "file"]);
}

#[tokio::test]
async fn a_write_skips_unfinished_messages_and_one_that_fails_loses_nothing() {
    let broker = Broker::start().await;
    broker
        .mqsc("ALTER QLOCAL(Q) MAXMSGL(100) BOTHRESH(1)")
        .await;
    let (connection, queue) = broker.open().await;
    connection
        .put(
            "Q",
            Message::new("never finished").with_flags(MessageFlags::SEGMENT),
        )
        .await
        .unwrap();
    let data = pattern(450);
    queue.put_stream(&data[..]).await.unwrap();
    let mut plain = connection.consume("Q").browse().await.unwrap();
    assert_eq!(
        reason(plain.write_next(Vec::new()).await),
        Reason::OPTIONS_ERROR
    );

    let mut consumer = connection.consume("Q").segments_in_order().await.unwrap();
    let mut too_small = [0; 250];
    assert_eq!(
        reason(consumer.write_next(Cursor::new(&mut too_small[..])).await),
        Reason::RESOURCE_PROBLEM
    );
    consumer.commit().await.unwrap();
    let mut written = Vec::new();
    consumer.write_next(&mut written).await.unwrap().unwrap();
    assert_eq!(written, data);
}

#[tokio::test]
async fn an_input_longer_than_any_message_is_refused() {
    let broker = Broker::start().await;
    let (connection, queue) = broker.open().await;
    let endless = queue.put_stream(tokio::io::repeat(0));
    let mut accepted = 0;
    assert_eq!(
        reason(endless.progress(|bytes| accepted = bytes).await),
        Reason::DATA_LENGTH_ERROR
    );
    assert!(
        (900_000_000..=999_999_999).contains(&accepted),
        "{accepted}"
    );
    connection.commit().await.unwrap();
    assert_eq!(broker.status().await.depth, 0);
}
