//! Enough kills of a sender and its receiver that some are sure to come at the worst moments.

use ferrymq_integration_tests::{Root, kills::audit_under_kills};

#[test]
fn every_acknowledged_put_arrives_once_and_in_order() {
    let (mut a, mut b) = Root::temporary().two_sites();
    let caught = audit_under_kills(&mut a, &mut b, 12);
    assert!(
        caught.unanswered_puts > 0,
        "no kill of A caught a put under way"
    );
    assert!(caught.batches > 0, "no kill of B caught a batch under way");
}
