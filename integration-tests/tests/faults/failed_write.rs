//! After a write fails, nothing that waited for it is acknowledged, and the same process serves again.

use ferrymq_integration_tests::{QueueManager, Root, lines, wait_until};
use ferrymq_proto::Reason;
use rustix::process::{Pid, Resource, Rlimit, prlimit};

/// With a limit of zero, every write to a file fails: the store's, and the log's too.
fn limit_file_size(queue_manager: &QueueManager, bytes: Option<u64>) {
    let process = Pid::from_raw(queue_manager.process_id() as i32);
    let limit = Rlimit {
        current: bytes,
        maximum: None,
    };
    prlimit(process, Resource::Fsize, limit).unwrap();
}

fn is_serving(queue_manager: &QueueManager) -> bool {
    queue_manager.ferry("status", &[], "").status.success()
}

#[test]
fn a_put_whose_write_fails_is_not_acknowledged() {
    let mut a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q)");
    a.put("Q", &lines(0..100));

    limit_file_size(&a, Some(0));
    let refused = a.ferry("put", &["Q", "--echo"], "never\n");
    assert_eq!(refused.stdout, "");
    refused.fails_with(Reason::OUTCOME_UNKNOWN, &["store failed"]);
    a.ferry("status", &[], "")
        .fails_with(Reason::Q_MGR_NOT_AVAILABLE, &["reloading"]);

    limit_file_size(&a, None);
    wait_until("A serves again", || is_serving(&a));
    a.assert_running();
    a.put("Q", &lines(100..200));
    assert_eq!(a.get("Q"), lines(0..200));
}

#[test]
fn a_batch_whose_write_fails_is_not_confirmed() {
    let (a, mut b) = Root::temporary().two_sites();
    a.put("ORDERS", &lines(0..100));
    a.wait_until_empty("B");

    limit_file_size(&b, Some(0));
    a.put("ORDERS", &lines(100..200));
    wait_until("B's store fails", || !is_serving(&b));
    assert_eq!(a.depth("B"), 100);

    limit_file_size(&b, None);
    a.wait_until_empty("B");
    b.assert_running();
    assert_eq!(b.get("ORDERS"), lines(0..200));
}
