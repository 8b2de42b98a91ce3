use std::time::Duration;

use ferrymq_client::{
    Connection, Feedback, Id, Message, MessageExt, MessageType, Queue, Reason, ReportData, Reports,
};
use futures_util::future::join_all;

use crate::fixture::*;

const MOMENT: Duration = Duration::from_millis(30);

/// Takes this many requests, then answers them, the last first.
async fn answer(connection: &Connection, queue: &Queue, count: usize) -> Vec<Message> {
    let mut requests = Vec::new();
    for _ in 0..count {
        requests.push(queue.get().wait(LONG).await.unwrap().unwrap());
    }
    for request in requests.iter().rev() {
        connection
            .reply(request, Message::text(format!("re {}", text(request))))
            .await
            .unwrap();
    }
    requests
}

#[tokio::test]
async fn concurrent_requests_share_one_temporary_queue_and_leave_the_unit_of_work_alone() {
    let broker = Broker::start().await;
    broker.mqsc("DEFINE QLOCAL(OUT)").await;
    let (responder, queue) = broker.open().await;
    let connection = broker.connect().await;
    connection
        .put("OUT", Message::new("mine"))
        .syncpoint()
        .await
        .unwrap();
    let asks = (0..50).map(|n| {
        connection
            .request("Q", Message::text(n.to_string()))
            .into_future()
    });
    let (replies, requests) = tokio::join!(join_all(asks), answer(&responder, &queue, 50));

    let reply_to = requests[0].descriptor.reply_to.clone().unwrap();
    for ((n, reply), request) in replies.into_iter().enumerate().zip(&requests) {
        let reply = reply.unwrap();
        assert_eq!(text(&reply), format!("re {n}"));
        assert_eq!(
            (reply.descriptor.msg_type, reply.descriptor.persistent),
            (MessageType::REPLY, Some(false))
        );
        assert_eq!(request.descriptor.msg_type, MessageType::REQUEST);
        assert_eq!(request.descriptor.reply_to.as_ref(), Some(&reply_to));
    }
    assert_eq!(broker.messages("OUT").await, []);
    connection.disconnect().await.unwrap();
    assert_eq!(
        reason(responder.reply(&requests[0], Message::new("x")).await),
        Reason::UNKNOWN_OBJECT_NAME
    );
}

#[tokio::test]
async fn late_replies_are_removed_and_other_peoples_are_not() {
    let broker = Broker::start().await;
    broker.mqsc("DEFINE QLOCAL(SHARED)").await;
    let (responder, queue) = broker.open().await;
    responder
        .put("SHARED", Message::new("not theirs"))
        .await
        .unwrap();
    let connection = broker.connect().await;
    for (open, others) in [
        (connection.requester(), 0),
        (connection.requester().reply_queue("SHARED"), 1),
        (connection.requester().model_queue("SHARED"), 1),
    ] {
        let requester = open.await.unwrap();
        for _ in 0..3 {
            let request = requester
                .request("Q", Message::text("late"))
                .timeout(MOMENT);
            assert_eq!(reason(request.await), Reason::NO_MSG_AVAILABLE);
        }
        answer(&responder, &queue, 3).await;
        let replies = requester.reply_queue().queue.to_string();
        eventually(async || broker.status_of(&replies).await.depth == others).await;

        let ask = requester
            .request("Q", Message::text("prompt"))
            .into_future();
        let reply = tokio::join!(ask, answer(&responder, &queue, 1)).0.unwrap();
        assert_eq!(text(&reply), "re prompt");
        assert_eq!(reply.descriptor.is_persistent(), replies == "SHARED");
    }
    assert_eq!(broker.bodies("SHARED").await, ["not theirs"]);
}

#[tokio::test]
async fn a_reply_follows_the_requests_report_options() {
    let broker = Broker::start().await;
    let (responder, queue) = broker.open().await;
    let connection = broker.connect().await;
    let reports = Reports::NONE
        .pass_msg_id()
        .pass_correl_id()
        .pass_discard_and_expiry();
    let reports = reports
        .discard_if_undeliverable()
        .on_delivery(ReportData::None);
    let id = Id::new([7; 24]);
    let request = Message::text("x")
        .with_reports(reports)
        .with_correl_id(id)
        .with_expiry(LONG)
        .with_priority(6);
    let ask = connection
        .request("Q", request.with_persistence(false))
        .into_future();
    let (reply, requests) = tokio::join!(ask, answer(&responder, &queue, 1));

    let reply = reply.unwrap();
    assert_eq!(
        (text(&reply).as_str(), reply.reports()),
        ("re x", Reports::NONE.discard_if_undeliverable())
    );
    let reply = reply.descriptor;
    assert_eq!(
        (reply.msg_id, reply.correl_id, reply.priority),
        (requests[0].descriptor.msg_id, id, Some(6))
    );
    assert!(reply.expiry.is_some_and(|left| left <= LONG));
    assert_eq!(
        reason(responder.reply(&Message::new("x"), Message::new("y")).await),
        Reason::MISSING_REPLY_TO_Q
    );
}

#[tokio::test]
async fn a_reply_to_another_queue_manager_is_persistent_unless_its_queue_looks_temporary() {
    let broker = Broker::start().await;
    broker.mqsc("DEFINE QLOCAL(FAR) USAGE(XMITQ)").await;
    let connection = broker.connect().await;
    for queue in ["REPLIES@FAR", "AMQ.0123@FAR"] {
        let request = Message::new("x").with_reply_to(queue.parse().unwrap());
        connection
            .reply(&request, Message::new("y"))
            .syncpoint()
            .await
            .unwrap();
    }
    connection.commit().await.unwrap();
    let sent: Vec<_> = broker
        .messages("FAR")
        .await
        .iter()
        .map(|it| it.descriptor.is_persistent())
        .collect();
    assert_eq!(sent, [true, false]);
}

#[tokio::test]
async fn a_request_fails_at_once_if_it_is_refused_or_reported_or_its_connection_ends() {
    let mut broker = Broker::start().await;
    let (responder, queue) = broker.open().await;
    let connection = broker.connect().await;
    let ask = |queue| {
        connection
            .request(queue, Message::new("x"))
            .timeout(LONG)
            .into_future()
    };
    assert_eq!(reason(ask("MISSING").await), Reason::UNKNOWN_OBJECT_NAME);

    let refuse = async {
        let request = queue.get().wait(LONG).await.unwrap().unwrap();
        let report = Message::new("").with_feedback(Feedback::from(Reason::Q_FULL));
        responder.reply(&request, report).await.unwrap();
    };
    assert_eq!(reason(tokio::join!(ask("Q"), refuse).0), Reason::Q_FULL);

    let stop = async {
        queue.get().wait(LONG).await.unwrap().unwrap();
        broker.stop().await;
    };
    let ended = reason(tokio::join!(ask("Q"), stop).0);
    assert!(
        matches!(ended, Reason::Q_MGR_STOPPING | Reason::Q_MGR_QUIESCING),
        "{ended}"
    );
}
