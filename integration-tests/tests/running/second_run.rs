//! Only one process can have a queue manager.

use ferrymq_integration_tests::{Root, lines};
use ferrymq_proto::Reason;

#[test]
fn a_second_run_or_a_delete_is_refused_and_the_first_serves_on() {
    let mut a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q)");
    a.put("Q", &lines(0..3));
    let process = a.process_id().to_string();
    for verb in ["run", "delete"] {
        a.ferry(verb, &[], "")
            .fails_with(Reason::Q_MGR_RUNNING, &[&process]);
    }
    a.put("Q", &lines(3..6));
    a.kill();
    a.start();
    assert_eq!(a.get("Q"), lines(0..6));
}
