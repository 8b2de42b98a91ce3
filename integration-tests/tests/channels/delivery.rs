//! What a receiver does with messages that it cannot place at once.

use std::time::Duration;

use ferrymq_integration_tests::{PATIENCE, Root, assert_has, block_on, lines};
use ferrymq_proto::Reason;

use crate::DEAD_LETTERS;

#[test]
fn a_tiny_queue_with_a_slow_consumer_gets_everything_in_order() {
    const COUNT: u32 = 10_000;
    let (a, b) = Root::temporary().two_sites();
    a.lift_depth_limit("B");
    b.mqsc("ALTER QLOCAL(ORDERS) MAXDEPTH(10)");
    a.ferry("put", &["ORDERS", "--batch", "500"], &lines(0..COUNT))
        .succeeds();
    block_on(async {
        let connection = b.connect().await;
        let orders = connection.open("ORDERS").for_input().await.unwrap();
        for number in 0..COUNT {
            let message = orders
                .get()
                .wait(PATIENCE)
                .await
                .unwrap()
                .expect("one comes");
            assert_eq!(message.body, format!("order {number}"));
            // The consumer's own slowness. In all, it outlasts MRRTY times MRTMR.
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    });
    a.wait_until_empty("B");
    assert_eq!((b.depth("ORDERS"), b.depth(DEAD_LETTERS)), (0, 0));
}

#[test]
fn a_missing_target_is_dead_lettered_and_the_rest_flow_on() {
    let (a, b) = Root::temporary().two_sites();
    a.put("ORDERS", &lines(0..5));
    a.put("MISSING@B", "astray");
    a.put("ORDERS", &lines(5..10));
    assert_eq!(b.receive("ORDERS", 10), lines(0..10));
    let letters = b.described("get", &[DEAD_LETTERS]);
    assert_eq!(letters.len(), 1);
    assert_eq!(letters[0]["dead_letter"]["reason"], 2085);
    assert_eq!(b.channel("A.B")["dead_letters"], 1);
}

#[test]
fn without_a_dead_letter_queue_the_sender_says_what_holds_it() {
    let (a, b) = Root::temporary().two_sites();
    b.mqsc("ALTER CHANNEL(A.B) CHLTYPE(RCVR) USEDLQ(NO)");
    a.put("MISSING@B", "astray");
    a.put("ORDERS", &lines(0..5));
    let status = a.wait_for_problem("A.B", Reason::UNKNOWN_OBJECT_NAME);
    assert_eq!(status["state"], "PAUSED");
    assert_has(
        a.mqsc("DISPLAY CHSTATUS(A.B)"),
        &["STATUS(PAUSED)", "MISSING", "2085"],
    );
    assert_has(a.ferry("status", &[], "").succeeds(), &["MISSING", "2085"]);
    assert_eq!(
        (a.depth("B"), b.depth("ORDERS"), b.depth(DEAD_LETTERS)),
        (6, 0, 0)
    );

    b.mqsc("DEFINE QLOCAL(MISSING)");
    assert_eq!(b.receive("ORDERS", 5), lines(0..5));
    assert_eq!(b.get("MISSING"), "astray\n");
}

#[test]
fn a_put_inhibited_queue_is_retried() {
    let (a, b) = Root::temporary().two_sites();
    b.mqsc("ALTER QLOCAL(ORDERS) PUT(DISABLED)\nALTER CHANNEL(A.B) CHLTYPE(RCVR) MRRTY(1000)");
    a.put("ORDERS", &lines(0..3));
    a.wait_for_problem("A.B", Reason::PUT_INHIBITED);
    b.mqsc("ALTER QLOCAL(ORDERS) PUT(ENABLED)");
    assert_eq!(b.receive("ORDERS", 3), lines(0..3));
}
