//! Eight typical MQI programs, mistakes included, with the results that the MQI's rules give them.

#[allow(dead_code)]
#[path = "api/fixture.rs"]
mod fixture;

use std::time::Duration;

use ferrymq_client::{
    Connection, Id, Message, MessageExt, MessageFlags, MessageType, Queue, Reason, TriggerMessage,
};
use fixture::*;

fn flagged(body: &str, flags: u32) -> Message {
    Message::text(body).with_flags(MessageFlags(flags))
}

/// Each message's flags, sequence number and offset. All must be of one group.
fn positions(messages: &[Message]) -> Vec<(u32, u32, u32)> {
    let descriptors = || messages.iter().map(|message| &message.descriptor);
    let group = messages[0].descriptor.group_id;
    assert!(!group.is_none() && descriptors().all(|it| it.group_id == group));
    descriptors()
        .map(|it| (it.flags.0, it.msg_seq_number, it.offset))
        .collect()
}

async fn put_three_hellos(queue: &Queue, flags: [u32; 3]) {
    for (n, flags) in flags.into_iter().enumerate() {
        let put = queue.put(flagged(&format!("Hello{n}"), flags));
        put.logical_order().syncpoint().await.unwrap();
    }
}

fn hand_numbered(body: &str, flags: u32) -> Message {
    let mut segment = flagged(body, flags).with_reply_to("REPLIES".parse().unwrap());
    segment.descriptor.msg_type = MessageType::REQUEST;
    segment
}

/// It counts characters for the offset, and wrongly raises the sequence number.
async fn put_second_by_hand(queue: &Queue, group: Id, first: &str, second: &str) {
    let mut segment = hand_numbered(second, 4);
    segment.descriptor.group_id = group;
    segment.descriptor.msg_seq_number = 2;
    segment.descriptor.offset = first.chars().count() as u32;
    assert_eq!(queue.put(segment).await.unwrap().msg_seq_number, 1);
}

#[tokio::test]
async fn segmentation_by_the_queue_manager() {
    let broker = Broker::start().await;
    broker.mqsc("ALTER QLOCAL(Q) MAXMSGL(100)").await;
    let (_connection, queue) = broker.open().await;
    let long = "Hello".repeat(101);
    assert_eq!(
        reason(queue.put(flagged(&long, 0)).await),
        Reason::MSG_TOO_BIG_FOR_Q
    );

    assert_eq!(queue.put(flagged(&long, 1)).await.unwrap().warning, None);
    assert_eq!(broker.status().await.depth, 6);
    let segments = broker.messages("Q").await;
    let sizes: Vec<_> = segments.iter().map(|it| it.body.len()).collect();
    assert_eq!(sizes, [96, 96, 96, 96, 96, 25]);
    assert_eq!(
        positions(&segments),
        [
            (3, 1, 0),
            (3, 1, 96),
            (3, 1, 192),
            (3, 1, 288),
            (3, 1, 384),
            (7, 1, 480)
        ]
    );

    assert_eq!(body(queue.get().joined().await), long);
    assert_eq!(broker.status().await.depth, 0);
}

#[tokio::test]
async fn segmentation_by_the_application() {
    let broker = Broker::start().await;
    let (writer, output) = broker.open().await;
    let (reader, input) = broker.open().await;
    let get = || {
        input
            .get()
            .logical_order()
            .all_segments_available()
            .syncpoint()
    };
    put_three_hellos(&output, [2, 2, 4]).await;
    assert_eq!(get().await, Ok(None));
    writer.disconnect().await.unwrap();

    let mut segments: Vec<Message> = Vec::new();
    while segments
        .last()
        .is_none_or(|last| last.descriptor.flags.0 != 6)
    {
        segments.push(get().await.unwrap().unwrap());
    }
    assert_eq!(positions(&segments), [(2, 1, 0), (2, 1, 6), (6, 1, 12)]);
    assert_eq!(
        segments.iter().map(text).collect::<String>(),
        "Hello0Hello1Hello2"
    );
    reader.disconnect().await.unwrap();
    assert_eq!(broker.messages("Q").await, []);
}

#[tokio::test]
async fn a_group() {
    let broker = Broker::start().await;
    let (writer, output) = broker.open().await;
    let (_reader, input) = broker.open().await;
    let get = || {
        input
            .get()
            .logical_order()
            .all_messages_available()
            .syncpoint()
    };
    put_three_hellos(&output, [8, 8, 16]).await;
    assert_eq!(get().await, Ok(None));
    writer.commit().await.unwrap();

    let mut group: Vec<Message> = Vec::new();
    while group
        .last()
        .is_none_or(|last| last.descriptor.flags.0 != 24)
    {
        group.push(get().await.unwrap().unwrap());
    }
    assert_eq!(positions(&group), [(8, 1, 0), (8, 2, 0), (24, 3, 0)]);
    assert_eq!(
        group.iter().map(text).collect::<Vec<_>>(),
        ["Hello0", "Hello1", "Hello2"]
    );
}

#[tokio::test]
async fn segments_numbered_by_hand() {
    let broker = Broker::start().await;
    let (_connection, queue) = broker.open().await;
    let mut as_printed = hand_numbered("first ", 2);
    as_printed.descriptor.reply_to = None;
    assert_eq!(
        reason(queue.put(as_printed).await),
        Reason::MISSING_REPLY_TO_Q
    );

    let group = queue
        .put(hand_numbered("first ", 2))
        .await
        .unwrap()
        .group_id;
    put_second_by_hand(&queue, group, "first ", "second").await;
    assert_eq!(
        positions(&broker.messages("Q").await),
        [(2, 1, 0), (6, 1, 6)]
    );
    assert_eq!(body(queue.get().joined().await), "first second");

    let group = queue.put(hand_numbered("第一", 2)).await.unwrap().group_id;
    put_second_by_hand(&queue, group, "第一", "第二").await;
    assert_eq!(queue.get().joined().await, Ok(None));
    assert_eq!(broker.status().await.incomplete_messages, 2);
}

#[tokio::test]
async fn the_reader_of_segments_numbered_by_hand() {
    let broker = Broker::start().await;
    let (_writer, output) = broker.open().await;
    let (reader, input) = broker.open().await;
    let get = || input.get().logical_order().syncpoint();
    let group = output
        .put(hand_numbered("first ", 2))
        .await
        .unwrap()
        .group_id;
    output.put(Message::text("unrelated")).await.unwrap();

    assert_eq!(body(get().await), "first ");
    // The handle is in the middle of the message, and so is the unit of work.
    assert_eq!(get().await, Ok(None));
    assert_eq!(broker.status().await.uncommitted, 1);

    put_second_by_hand(&output, group, "first ", "second").await;
    assert_eq!(body(get().await), "second");
    reader.commit().await.unwrap();
    assert_eq!(broker.contents().await, ["unrelated"]);
}

#[tokio::test]
async fn request_and_reply_with_message_types_mistaken_for_flags() {
    let broker = Broker::start().await;
    broker.mqsc("DEFINE QLOCAL(REPLIES)").await;
    let (requester, requests_out) = broker.open().await;
    let (responder, requests_in) = broker.open().await;
    let replies_in = requester.open("REPLIES").for_input().await.unwrap();
    let moment = Duration::from_millis(50);

    let mut request =
        flagged(&"q".repeat(44), MessageType::REQUEST.0).with_reply_to("REPLIES".parse().unwrap());
    request.descriptor.ccsid = 1381;
    let sent = requests_out.put(request).syncpoint().await.unwrap();
    let get_reply = || replies_in.get().correl_id(sent.msg_id);
    // Until the requester commits, both wait in vain.
    assert_eq!(requests_in.get().wait(moment).await, Ok(None));
    assert_eq!(get_reply().wait(moment).await, Ok(None));
    requester.commit().await.unwrap();

    let request = requests_in.get().wait(LONG).await.unwrap().unwrap();
    let asked = &request.descriptor;
    assert_eq!(
        (asked.msg_type, asked.flags.0, asked.ccsid),
        (MessageType::DATAGRAM, 1, 1381)
    );
    assert_eq!((request.body.len(), asked.group_id.is_none()), (44, false));

    let replies_out = responder
        .open(asked.reply_to.as_ref().unwrap())
        .for_output()
        .await
        .unwrap();
    let reply = flagged(&"r".repeat(33), MessageType::REPLY.0).with_correl_id(asked.msg_id);
    assert_eq!(replies_out.put(reply).await.unwrap().warning, None);

    assert_eq!(get_reply().joined().await, Ok(None));
    let got = get_reply().wait(LONG).detailed().await.unwrap().unwrap();
    let answered = &got.message.descriptor;
    assert_eq!(
        (answered.msg_type, answered.flags.0),
        (MessageType::DATAGRAM, 2)
    );
    assert_eq!((got.length, got.warning), (33, None));
    for mut queue in [replies_out, replies_in] {
        assert_eq!(
            queue.close_with(Default::default()).await.unwrap().warning,
            None
        );
    }
}

#[tokio::test]
async fn a_poller_that_forgets_to_disconnect() {
    let broker = Broker::start().await;
    let connections = async || broker.queue_manager_status().await.connections;
    broker.fill(0..3).await;

    let (poller, queue) = broker.open().await;
    let mut drained = Vec::new();
    while let Some(message) = queue.get().await.unwrap() {
        drained.push(text(&message));
    }
    assert_eq!(drained, numbers(0..3));
    // The gets were outside syncpoint, so there is nothing to commit or to back out.
    assert_eq!(broker.status().await.uncommitted, 0);
    poller.backout().await.unwrap();
    assert_eq!(broker.status().await.depth, 0);
    poller.disconnect().await.unwrap();
    eventually(async || connections().await == 0).await;

    let mut forgotten: Vec<(Connection, Queue)> = Vec::new();
    for polls in 1..=120 {
        let (poller, queue) = broker.open().await;
        assert_eq!(queue.get().await, Ok(None));
        forgotten.push((poller, queue));
        assert_eq!(connections().await, polls);
    }
    assert_eq!(broker.status().await.input_handles, 120);
    drop(forgotten);
    eventually(async || connections().await == 0).await;
    assert_eq!(broker.status().await.input_handles, 0);
}

#[tokio::test]
async fn a_triggered_program() {
    let broker = Broker::start().await;
    let definitions =
        "DEFINE QLOCAL(WORK) TRIGGER TRIGTYPE(FIRST) INITQ(INIT) PROCESS(WORKER) TRIGDATA('data')
        DEFINE QLOCAL(INIT)
        DEFINE PROCESS(WORKER) APPLICID('/opt/worker') USERDATA('user')";
    broker.mqsc(definitions).await;
    let monitor = broker.connect().await;
    let initiation = monitor.open("INIT").for_input().await.unwrap();
    let next_trigger = async || {
        let message = initiation.get().wait(LONG).await.unwrap().unwrap();
        assert_eq!(message.descriptor.format, TriggerMessage::FORMAT);
        assert!(!message.descriptor.is_persistent());
        TriggerMessage::decode(&message.body).unwrap()
    };

    let sender = broker.connect().await;
    for n in 0..3 {
        sender
            .put("WORK", Message::text(n.to_string()))
            .await
            .unwrap();
    }
    let trigger = next_trigger().await;
    assert_eq!(
        [&trigger.queue, &trigger.process, &trigger.trigger_data],
        ["WORK", "WORKER", "data"]
    );
    assert_eq!(
        [&trigger.application_id, &trigger.user_data],
        ["/opt/worker", "user"]
    );
    assert_eq!(initiation.get().await, Ok(None));

    let program = broker.connect().await;
    assert_eq!(
        drain(&mut program.consume(&trigger.queue).await.unwrap()).await,
        numbers(0..3)
    );
    // It ended without committing, so it is started again.
    drop(program);
    initiation
        .trigger_ended(&trigger.queue, Some("exit status 1"))
        .await
        .unwrap();
    assert_eq!(next_trigger().await, trigger);
    assert_eq!(
        broker.status_of("WORK").await.trigger.unwrap().last_failure,
        "exit status 1"
    );

    let program = broker.connect().await;
    let mut work = program.consume(&trigger.queue).await.unwrap();
    assert_eq!(drain(&mut work).await, numbers(0..3));
    program.disconnect().await.unwrap();
    initiation
        .trigger_ended(&trigger.queue, None)
        .await
        .unwrap();
    assert_eq!(initiation.get().await, Ok(None));
    assert_eq!(broker.status_of("WORK").await.trigger.unwrap().fired, 2);
}
