use ferrymq_client::{Message, Reason, Setting, TriggerType};

use crate::fixture::*;

#[tokio::test]
async fn every_setting_is_read_back_and_takes_effect() {
    let broker = Broker::start().await;
    broker.fill(0..2).await;
    let connection = broker.connect().await;
    let open = connection.open("Q").for_inquire().for_set();
    let queue = open.for_output().for_input().await.unwrap();
    assert_eq!(queue.depth().await, Ok(2));
    let settings = [
        Setting::GetEnabled(false),
        Setting::PutEnabled(false),
        Setting::Trigger(true),
        Setting::TriggerType(TriggerType::Depth),
        Setting::TriggerDepth(7),
        Setting::TriggerPriority(3),
        Setting::TriggerData("größe".into()),
        Setting::DistributionLists(true),
    ];
    queue.set(settings).await.unwrap();

    let all = queue.inquire(&[]).await.unwrap();
    assert_eq!((all.name(), all.object_type()), ("Q", "QLOCAL"));
    let texts = ["GET", "PUT", "TRIGTYPE", "TRIGDATA", "distl"].map(|it| all.text(it).unwrap());
    assert_eq!(texts, ["DISABLED", "DISABLED", "DEPTH", "größe", "YES"]);
    assert_eq!(
        (all.number("TRIGDPTH"), all.number("TRIGMPRI")),
        (Some(7), Some(3))
    );
    assert_eq!(all.flag("TRIGGER"), Some(true));
    assert_eq!(
        reason(queue.put(Message::new("x")).await),
        Reason::PUT_INHIBITED
    );
    assert_eq!(reason(queue.get().await), Reason::GET_INHIBITED);

    let partly_wrong = [Setting::GetEnabled(true), Setting::TriggerPriority(10)];
    queue.set(partly_wrong).await.unwrap_err();
    assert_eq!(reason(queue.get().await), Reason::GET_INHIBITED);
}

#[tokio::test]
async fn an_alias_reports_itself_and_warns_of_what_it_lacks() {
    let broker = Broker::start().await;
    broker.mqsc("DEFINE QALIAS(A) TARGET(Q)").await;
    let connection = broker.connect().await;
    let alias = connection.open("A").for_inquire().await.unwrap();
    let found = alias.inquire(&["TARGET", "CURDEPTH"]).await.unwrap();
    assert_eq!((found.text("TARGET"), found.iter().count()), (Some("Q"), 1));
    assert_eq!(
        warned(found.warning().cloned()),
        Reason::SELECTOR_NOT_FOR_TYPE
    );
    assert_eq!(reason(alias.depth().await), Reason::SELECTOR_NOT_FOR_TYPE);
    assert_eq!(
        reason(alias.inquire(&["NONSENSE"]).await),
        Reason::SELECTOR_ERROR
    );
    assert_eq!(
        reason(alias.set([Setting::PutEnabled(false)]).await),
        Reason::NOT_OPEN_FOR_SET
    );
}

#[tokio::test]
async fn namelists_processes_and_the_queue_manager_can_be_inquired() {
    let broker = Broker::start().await;
    broker
        .mqsc("DEFINE NAMELIST(N) NAMES(A,B)\nDEFINE PROCESS(P) APPLICID('pack')")
        .await;
    let connection = broker.connect().await;
    let namelist = connection.open_namelist("N").await.unwrap();
    assert_eq!(
        namelist
            .inquire(&["NAMES"])
            .await
            .unwrap()
            .list("NAMES")
            .unwrap(),
        ["A", "B"]
    );
    namelist.close().await.unwrap();
    let process = connection.open_process("P").await.unwrap();
    assert_eq!(
        process.inquire(&[]).await.unwrap().text("APPLICID"),
        Some("pack")
    );
    let queue_manager = connection.open_queue_manager().await.unwrap();
    let found = queue_manager.inquire(&["MAXHANDS"]).await.unwrap();
    assert_eq!((found.name(), found.number("MAXHANDS")), ("QM", Some(256)));
    assert_eq!(
        reason(connection.open_process("N").await),
        Reason::UNKNOWN_OBJECT_NAME
    );
}
