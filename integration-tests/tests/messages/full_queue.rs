//! A full queue refuses or holds back what does not fit, and order is kept.

use ferrymq_integration_tests::{Root, lines, wait_until};
use ferrymq_proto::Reason;

#[test]
fn a_put_stops_at_the_first_line_that_does_not_fit() {
    let a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(SMALL) MAXDEPTH(5)");
    let outcome = a.ferry("put", &["SMALL", "--echo"], &lines(0..20));
    assert_eq!(
        outcome.fails_with(Reason::Q_FULL, &["SMALL", "MAXDEPTH"]),
        lines(0..5)
    );
    assert_eq!(a.get("SMALL"), lines(0..5));
}

#[test]
fn a_full_queue_at_the_far_end_pauses_the_channel_until_there_is_room() {
    let (a, b) = Root::temporary().two_sites();
    b.mqsc("ALTER QLOCAL(ORDERS) MAXDEPTH(7)\nALTER CHANNEL(A.B) CHLTYPE(RCVR) USEDLQ(NO)");
    a.put("ORDERS", &lines(0..200));
    for end in [&a, &b] {
        let status = end.wait_for_problem("A.B", Reason::Q_FULL);
        assert_eq!(status["state"], "PAUSED");
        assert!(status["problem"].to_string().contains("ORDERS"), "{status}");
    }
    assert_eq!(b.depth("ORDERS"), 7);
    wait_until("the rest is left on A", || a.depth("B") == 193);

    assert_eq!(b.receive("ORDERS", 200), lines(0..200));
    a.wait_until_empty("B");
    assert_eq!(b.get("ORDERS"), "");
    wait_until("the status clears", || {
        let status = a.channel("A.B");
        status["state"] == "RUNNING" && status["problem"].is_null()
    });
}

#[test]
fn killing_either_end_of_a_paused_channel_loses_nothing() {
    let (mut a, mut b) = Root::temporary().two_sites();
    b.mqsc("ALTER QLOCAL(ORDERS) MAXDEPTH(7)\nALTER CHANNEL(A.B) CHLTYPE(RCVR) USEDLQ(NO)");
    a.put("ORDERS", &lines(0..100));
    for end in [&mut b, &mut a] {
        end.wait_for_problem("A.B", Reason::Q_FULL);
        end.crash_and_restart();
    }
    b.lift_depth_limit("ORDERS");
    a.wait_until_empty("B");
    assert_eq!(b.get("ORDERS"), lines(0..100));
}
