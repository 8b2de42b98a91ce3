//! STREAMQ and CAPEXPRY.

use ferrymq_client::Message;
use ferrymq_integration_tests::{Root, block_on, lines};
use ferrymq_proto::Reason;

#[test]
fn a_copy_shares_the_fate_of_its_original() {
    let mut a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(NEWS)\nDEFINE QLOCAL(Q) STREAMQ(COPY) STRMQOS(MUSTDUP)\nDEFINE QLOCAL(COPY) MAXDEPTH(2) STREAMQ(Q)");
    block_on(async {
        let connection = a.connect().await;
        connection
            .put("Q", ferrymq_client::Message::new("undone"))
            .syncpoint()
            .await
            .unwrap();
        connection.backout().await.unwrap();
        let mut message = Message::new("reported");
        (message.descriptor.report, message.descriptor.reply_to) = (0x100, "NEWS".parse().ok());
        message.descriptor.persistent = Some(true);
        connection.put("Q", message).await.unwrap();
    });
    a.ferry("put", &["Q"], "second\nthird\n")
        .fails_with(Reason::Q_FULL, &["must copy each message to COPY"]);
    a.mqsc("ALTER QLOCAL(Q) STRMQOS(BESTEF)");
    a.put("Q", "alone\n");
    a.crash_and_restart();
    assert_eq!(a.depth("NEWS"), 1);
    let [originals, copies] = ["Q", "COPY"].map(|queue| a.described("get", &[queue]));
    assert_eq!((originals.len(), copies.len()), (3, 2));
    for (original, copy) in originals.iter().zip(&copies) {
        assert_eq!(
            (&original["body"], &original["msg_id"]),
            (&copy["body"], &copy["msg_id"])
        );
    }
}

#[test]
fn what_a_channel_brings_is_copied_in_order_even_to_another_site() {
    let (a, b) = Root::temporary().two_sites();
    b.link_to(&a);
    a.mqsc("DEFINE QLOCAL(AUDIT)");
    b.mqsc(
        "DEFINE QREMOTE(AUDIT) RNAME(AUDIT) RQMNAME(A)\nALTER QLOCAL(A) MAXDEPTH(5)
         ALTER QLOCAL(ORDERS) STREAMQ(AUDIT) STRMQOS(MUSTDUP)",
    );
    a.put("ORDERS", &lines(0..200));
    assert_eq!(b.receive("ORDERS", 200), lines(0..200));
    assert_eq!(a.receive("AUDIT", 200), lines(0..200));
}

#[test]
fn the_lowest_cap_on_the_way_limits_a_lifetime() {
    let a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q) CUSTOM('CAPEXPRY(1)')\nDEFINE QALIAS(DOOR) TARGET(Q) CAPEXPRY(99999)");
    a.put("DOOR", "brief\n");
    a.wait_until_empty("Q");
}
