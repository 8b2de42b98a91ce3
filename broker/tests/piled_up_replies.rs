//! A client whose replies far outweigh its requests is held back, and loses none of them.

use ferrymq_broker::{QueueManager, RunOptions};
use ferrymq_proto::{
    DataRoot,
    v1::{self, event::Kind, messaging_client::MessagingClient, request::Verb},
};

#[tokio::test]
async fn every_reply_comes_in_order_before_the_stream_ends() {
    const INQUIRIES: usize = 20_000;
    let home = tempfile::tempdir().unwrap();
    let (root, name) = (DataRoot::new(home.path()), "A".parse().unwrap());
    ferrymq_broker::create(&root, &name, None).unwrap();
    let queue_manager = QueueManager::open(&root, &name, RunOptions::default())
        .await
        .unwrap();

    let queue = "SYSTEM.DEAD.LETTER.QUEUE".to_owned();
    let open = v1::Open {
        destination: Some(v1::Destination {
            queue,
            ..Default::default()
        }),
        inquire: true,
        ..Default::default()
    };
    let inquiries = std::iter::repeat_n(
        Verb::Inquire(v1::Inquire {
            handle: 1,
            keywords: Vec::new(),
        }),
        INQUIRIES,
    );
    let verbs = [Verb::Hello(v1::Hello::default()), Verb::Open(open)]
        .into_iter()
        .chain(inquiries);
    let requests = verbs.zip(0..).map(|(verb, id)| v1::Request {
        id,
        verb: Some(verb),
        ..Default::default()
    });
    let frames = tokio_stream::once(v1::ClientFrame {
        requests: requests.collect(),
    });
    let mut client = MessagingClient::new(queue_manager.admin_channel().await.unwrap());
    let mut replies = client.session(frames).await.unwrap().into_inner();

    let mut answered = Vec::new();
    while let Some(frame) = replies.message().await.unwrap() {
        for event in frame.events {
            let Some(Kind::Reply(reply)) = event.kind else {
                panic!("{event:?}")
            };
            assert!(
                !matches!(reply.outcome, Some(v1::reply::Outcome::Error(_))),
                "{reply:?}"
            );
            answered.push(reply.id);
        }
    }
    assert!(answered.into_iter().eq(0..INQUIRIES as u64 + 2));
    queue_manager.close().await;
}
