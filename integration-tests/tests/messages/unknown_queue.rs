//! A name that leads nowhere is refused at the put, or held on the way.

use ferrymq_integration_tests::{Root, lines};
use ferrymq_proto::Reason;

#[test]
fn a_local_name_is_refused() {
    let a = Root::temporary().start("A");
    for verb in ["put", "get", "browse"] {
        let outcome = a.ferry(verb, &["NOWHERE"], "line\n");
        assert_eq!(
            outcome.fails_with(Reason::UNKNOWN_OBJECT_NAME, &["NOWHERE"]),
            ""
        );
    }
    a.ferry("put", &["Q@ELSEWHERE"], "line\n")
        .fails_with(Reason::UNKNOWN_REMOTE_Q_MGR, &["ELSEWHERE"]);
}

#[test]
fn messages_for_a_queue_that_the_partner_lacks_wait_until_it_is_defined() {
    let (a, b) = Root::temporary().two_sites();
    b.mqsc("ALTER CHANNEL(A.B) CHLTYPE(RCVR) USEDLQ(NO)");
    a.put("LATER@B", &lines(0..10));
    let status = a.wait_for_problem("A.B", Reason::UNKNOWN_OBJECT_NAME);
    assert!(status["problem"].to_string().contains("LATER"), "{status}");
    assert_eq!(a.depth("B"), 10);

    b.mqsc("DEFINE QLOCAL(LATER)");
    a.wait_until_empty("B");
    assert_eq!(b.get("LATER"), lines(0..10));
}
