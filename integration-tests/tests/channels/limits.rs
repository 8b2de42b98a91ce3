//! MAXCHL and ACTCHL, for message channels.

use ferrymq_integration_tests::{Root, assert_has};
use ferrymq_proto::Reason;

#[test]
fn a_caller_beyond_the_limit_is_told_who_uses_it_up() {
    for keyword in ["MAXCHL", "ACTCHL"] {
        let (mut a, b) = Root::temporary().two_sites();
        let c = a.root().start("C");
        c.link_to(&b);
        b.mqsc(&format!("ALTER QMGR {keyword}(1)"));
        a.put("ORDERS", "first\n");
        assert_eq!(b.receive("ORDERS", 1), "first\n");

        // The stale instance is adopted, so it does not keep its own sender out.
        a.crash_and_restart();
        a.put("ORDERS", "again\n");
        assert_eq!(b.receive("ORDERS", 1), "again\n");

        c.put("ORDERS@B", "second\n");
        let status = c.wait_for_problem("C.B", Reason::CHANNEL_LIMIT_REACHED);
        assert_has(status, &[&format!("{keyword}(1)"), "A.B from A"]);
        a.mqsc("STOP CHANNEL(A.B)");
        assert_eq!(b.receive("ORDERS", 1), "second\n");
    }
}

#[test]
fn a_sender_beyond_the_limit_waits_for_room() {
    let [a, b, c] = Root::temporary().three_sites();
    a.mqsc("DEFINE QLOCAL(ORDERS)");
    b.mqsc("ALTER QMGR MAXCHL(1)");
    b.put("ORDERS@A", "first\n");
    assert_eq!(a.receive("ORDERS", 1), "first\n");
    b.put("ORDERS@C", "second\n");
    assert_has(b.wait_for_state("B.C", "STARTING"), &["MAXCHL(1)", "B.A"]);
    b.mqsc("ALTER QMGR MAXCHL(2)");
    assert_eq!(c.receive("ORDERS", 1), "second\n");
}
