use ferrymq_client::{
    Context, ContextAccess, Deletion, Feedback, Message, MessageExt, MessageFlags, Origin,
    PropertyValue, Reason, ReportData, Reports,
};

use crate::fixture::*;

#[tokio::test]
async fn a_temporary_queue_is_named_by_its_pattern_and_goes_with_its_handle() {
    let broker = Broker::start().await;
    let connection = broker.connect().await;
    let model = connection.open("SYSTEM.DEFAULT.MODEL.QUEUE");
    let queue = model.dynamic_name("MINE.*").for_input().await.unwrap();
    let name = queue.resolved().queue.to_string();
    assert!(name.starts_with("MINE.") && name.len() == 21, "{name}");
    assert_eq!(
        reason(connection.put(&name, Message::new("x")).await),
        Reason::PERSISTENT_NOT_ALLOWED
    );
    connection
        .put(&name, Message::new("x").with_persistence(false))
        .await
        .unwrap();
    queue.close().await.unwrap();
    assert_eq!(
        reason(connection.open(&name).for_input().await),
        Reason::UNKNOWN_OBJECT_NAME
    );
}

#[tokio::test]
async fn a_refused_deletion_leaves_the_queue_open() {
    let broker = Broker::start().await;
    broker.mqsc("DEFINE QMODEL(M) DEFTYPE(PERMDYN)").await;
    let connection = broker.connect().await;
    let mut queue = connection
        .open("M")
        .dynamic_name("D")
        .for_output()
        .await
        .unwrap();
    queue.put(Message::new("1")).await.unwrap();
    assert_eq!(
        reason(queue.close_with(Deletion::IfEmpty).await),
        Reason::Q_NOT_EMPTY
    );
    queue.put(Message::new("2")).await.unwrap();
    queue.close_with(Deletion::Purge).await.unwrap();
    assert_eq!(
        reason(queue.put(Message::new("3")).await),
        Reason::HOBJ_ERROR
    );
    assert_eq!(
        reason(connection.open("D").for_input().await),
        Reason::UNKNOWN_OBJECT_NAME
    );
}

#[tokio::test]
async fn a_put_returns_what_was_stored_and_its_warning() {
    let broker = Broker::start().await;
    let (_connection, mut queue) = broker.open().await;
    let segment = || {
        Message::new("abc")
            .with_flags(MessageFlags::SEGMENT)
            .with_priority(10)
    };
    queue.put(segment()).logical_order().await.unwrap();
    let accepted = queue
        .put(segment())
        .logical_order()
        .new_correl_id()
        .await
        .unwrap();
    let stored = broker.messages("Q").await.remove(1).descriptor;
    assert!(!accepted.correl_id.is_none() && !accepted.remote);
    assert_eq!(
        (
            accepted.msg_id,
            accepted.correl_id,
            accepted.group_id,
            accepted.offset,
            accepted.put_time
        ),
        (
            stored.msg_id,
            stored.correl_id,
            stored.group_id,
            3,
            stored.origin.time
        )
    );
    assert_eq!(warned(accepted.warning), Reason::PRIORITY_EXCEEDS_MAXIMUM);
    let closed = queue.close_with(Deletion::Keep).await.unwrap();
    assert_eq!(warned(closed.warning), Reason::INCOMPLETE_MSG);
}

#[tokio::test]
async fn context_is_set_passed_on_or_emptied() {
    let broker = Broker::start().await;
    let connection = broker
        .options()
        .application("relay")
        .connect()
        .await
        .unwrap();
    let open = connection.open("Q").for_input().save_context().for_output();
    let queue = open.allow_context(ContextAccess::SetAll).await.unwrap();
    let mut message = Message::new("x");
    message.descriptor.identity.data = "branch 7".into();
    message.descriptor.origin = Origin::new(6, "till".into(), Default::default());

    for (context, message, identity, program) in [
        (Context::SetAll, message.clone(), "branch 7", "till"),
        (
            Context::PassAll(&queue),
            Message::new("x"),
            "branch 7",
            "till",
        ),
        (
            Context::PassIdentity(&queue),
            Message::new("x"),
            "branch 7",
            "relay",
        ),
        (Context::SetIdentity, message.clone(), "branch 7", "relay"),
        (Context::Default, message.clone(), "", "relay"),
        (Context::None, message.clone(), "", ""),
    ] {
        queue.put(message).context(context).await.unwrap();
        let got = queue.get().await.unwrap().unwrap().descriptor;
        assert_eq!(
            [got.identity.data, got.origin.appl_name],
            [identity, program],
            "{context:?}"
        );
    }
    let (_other, plain) = broker.open().await;
    let put = |context| plain.put(message.clone()).context(context);
    assert_eq!(
        reason(put(Context::SetAll).await),
        Reason::NOT_OPEN_FOR_SET_ALL
    );
    assert_eq!(
        reason(put(Context::PassAll(&queue)).await),
        Reason::CONTEXT_HANDLE_ERROR
    );
}

#[tokio::test]
async fn reports_and_properties_arrive_typed() {
    let broker = Broker::start().await;
    broker.mqsc("DEFINE QLOCAL(REPORTS)").await;
    let (_connection, queue) = broker.open().await;
    let reports = Reports::NONE
        .on_arrival(ReportData::None)
        .on_delivery(ReportData::Start);
    let message = Message::new(vec![b'x'; 150])
        .with_reports(reports)
        .with_reply_to("REPORTS".parse().unwrap());
    queue
        .put(
            message
                .with_property("n", 1)
                .with_property("n", "one")
                .with_property("N", 1.5),
        )
        .await
        .unwrap();

    let mut got = queue.get().await.unwrap().unwrap();
    assert_eq!((got.reports(), got.feedback()), (reports, None));
    assert_eq!(got.remove_property("n"), Some("one".into()));
    assert_eq!(
        (got.property("n"), got.property("N")),
        (None, Some(&PropertyValue::Float64(1.5)))
    );
    let sent: Vec<_> = broker
        .messages("REPORTS")
        .await
        .iter()
        .map(|it| (it.feedback(), it.body.len()))
        .collect();
    assert_eq!(
        sent,
        [
            (Some(Feedback::ARRIVAL), 0),
            (Some(Feedback::DELIVERY), 100)
        ]
    );
}
