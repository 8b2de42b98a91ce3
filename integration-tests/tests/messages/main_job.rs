//! Lines put on A while B is down come out of B once and in order.

use ferrymq_integration_tests::{Root, lines};
use ferrymq_proto::Reason;

#[test]
fn lines_put_while_the_partner_is_down_arrive_once_and_in_order() {
    let root = Root::temporary();
    let (mut a, mut b) = (root.start("A"), root.start("B"));
    b.define_receiving_end();
    b.stop();
    a.define_sending_end(b.port().number());

    a.put("ORDERS", &lines(0..3000));
    assert_eq!(a.depth("B"), 3000);
    a.wait_for_problem("A.B", Reason::HOST_NOT_AVAILABLE);
    a.kill();
    a.start();

    b.start();
    a.wait_until_empty("B");
    b.kill();
    b.start();
    assert_eq!(b.get("ORDERS"), lines(0..3000));
    assert_eq!(b.get("ORDERS"), "");
}

#[test]
fn a_queue_named_with_its_queue_manager_needs_no_remote_definition() {
    let (a, b) = Root::temporary().two_sites();
    b.mqsc("DEFINE QLOCAL(INVOICES)");
    a.put("INVOICES@B", &lines(0..10));
    assert_eq!(b.receive("INVOICES", 10), lines(0..10));
    assert!(a.mqsc("DISPLAY CHSTATUS(A.B)").contains("STATUS(RUNNING)"));
}
