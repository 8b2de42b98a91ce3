use ferrymq_client::{DestinationResults, Id, Message, Overrides, Reason};

use crate::fixture::*;

async fn start() -> Broker {
    let broker = Broker::start().await;
    broker
        .mqsc(
            "DEFINE QLOCAL(R)\nDEFINE QLOCAL(SHUT) PUT(DISABLED)\nDEFINE QLOCAL(FAR) USAGE(XMITQ)",
        )
        .await;
    broker
}

fn codes(results: &DestinationResults) -> Vec<u32> {
    let errors = results.iter().map(|result| result.error.as_ref());
    errors
        .map(|error| error.map_or(0, |it| it.reason().code()))
        .collect()
}

#[tokio::test]
async fn each_destination_has_its_own_result() {
    let broker = start().await;
    let connection = broker.connect().await;
    let list = connection
        .open_list(["Q", "MISSING", "X@FAR", "SHUT", "Y@FAR"])
        .await
        .unwrap();
    assert_eq!(warned(list.warning().cloned()), Reason::MULTIPLE_REASONS);
    assert_eq!(codes(list.destinations()), [0, 2085, 0, 0, 0]);

    let accepted = list.put(Message::new("news")).await.unwrap();
    let results = &accepted.destinations;
    assert_eq!(codes(results), [0, 2137, 0, 2051, 0]);
    assert_eq!(
        (results.known(), results.unknown(), results.invalid()),
        (1, 2, 2)
    );
    assert_ne!(results[0].msg_id, results[2].msg_id);
    assert_eq!(
        broker.messages("Q").await[0].descriptor.msg_id,
        results[0].msg_id
    );
    assert_eq!(broker.status_of("FAR").await.depth, 1);
    assert_eq!(warned(accepted.warning), Reason::MULTIPLE_REASONS);
    assert_eq!(list.close().await, Ok(None));
}

#[tokio::test]
async fn a_call_that_fails_as_a_whole_still_has_results() {
    let broker = start().await;
    let connection = broker.connect().await;
    let failure = connection
        .open_list(["MISSING", "not a name", "Q@NOWHERE"])
        .await
        .unwrap_err();
    assert_eq!(failure.error.reason(), Reason::MULTIPLE_REASONS);
    assert_eq!(codes(&failure.destinations), [2085, 2152, 2087]);

    let failure = connection
        .put_list(["SHUT", "MISSING"], Message::new("x"))
        .await
        .unwrap_err();
    assert_eq!(codes(&failure.destinations), [2051, 2085]);
    let failure = connection
        .put_list(["SHUT", "SHUT"], Message::new("x"))
        .await
        .unwrap_err();
    assert_eq!(
        (failure.error.reason(), failure.destinations.invalid()),
        (Reason::PUT_INHIBITED, 2)
    );
    let empty = connection.open_list([""; 0]).await.unwrap_err();
    assert_eq!(empty.error.reason(), Reason::OPTIONS_ERROR);
}

#[tokio::test]
async fn overrides_reach_their_own_copies_which_commit_together() {
    let broker = start().await;
    let connection = broker.connect().await;
    let ids = [Id::new([1; 24]), Id::new([2; 24])];
    let overrides = ids.map(|id| {
        let mut overrides = Overrides::default();
        overrides.correl_id = Some(id);
        overrides
    });
    let put = connection.put_list(["Q", "R"], Message::new("news"));
    let receipt = put
        .overrides(overrides)
        .syncpoint()
        .pipelined()
        .await
        .unwrap();
    assert_eq!(receipt.await.unwrap().warning, None);
    assert_eq!(broker.messages("R").await, []);
    connection.commit().await.unwrap();
    for (queue, id) in ["Q", "R"].into_iter().zip(ids) {
        assert_eq!(broker.messages(queue).await[0].descriptor.correl_id, id);
    }
}
