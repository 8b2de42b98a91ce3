//! A channel with a restored or cloned end holds, and then loses or repeats only what it said.

use ferrymq_integration_tests::{QueueManager, Root, lines};
use ferrymq_proto::Reason;

use crate::support::{Backup, dam, follow, send, wait_for_hold, wait_until_in_doubt};

const OUT_OF_STEP: Reason = Reason::CHANNEL_OUT_OF_STEP;

/// `lines(0..n)` are the channel's messages 1 to n.
fn sites_after(sent: u32) -> (QueueManager, QueueManager) {
    let (a, b) = Root::temporary().two_sites();
    send(&a, &lines(0..sent));
    (a, b)
}

#[test]
fn a_restored_receiver_holds_and_loses_what_came_after_its_backup() {
    for (sent, back_to) in [(10, "message 10"), (0, "before the first message")] {
        let (a, mut b) = sites_after(sent);
        let backup = Backup::of(&b);
        send(&a, &lines(sent..20));
        b.kill();
        b.ferry("restore", &[backup.name()], "").succeeds();
        a.mqsc("STOP CHANNEL(A.B) MODE(FORCE)");
        b.start();
        a.put("ORDERS", &lines(20..30));
        a.mqsc("START CHANNEL(A.B)");

        let went_back = format!("receiver B went back to {back_to}");
        let lost = format!("lost messages {} to 20", sent + 1);
        let remedy = wait_for_hold(&a, &b, OUT_OF_STEP, &[&went_back, &lost]);
        assert_eq!((a.depth("B"), b.depth("ORDERS")), (10, sent.into()));
        follow(&a, &remedy, "RESET");
        a.wait_until_empty("B");
        assert_eq!(b.get("ORDERS"), lines(0..sent) + &lines(20..30));
    }
}

#[test]
fn messages_in_doubt_with_a_restored_receiver_are_not_lost() {
    let (a, mut b) = Root::temporary().two_sites();
    let backup = Backup::of(&b);
    dam(&b, 10);
    a.put("ORDERS", &lines(0..15));
    a.wait_for_depth("B", 5);
    wait_until_in_doubt(&a, 5);
    backup.roll_back(&mut b);

    let remedy = wait_for_hold(&a, &b, OUT_OF_STEP, &["lost messages 1 to 10"]);
    assert!(remedy.contains("`ferry indoubt A A.B`"), "{remedy}");
    let early = a.ferry("mqsc", &[], "RESET CHANNEL(A.B)");
    assert!(
        !early.status.success() && early.stdout.contains("ferry indoubt"),
        "{early:?}"
    );
    follow(&a, &remedy, "RESOLVE");
    follow(&a, &remedy, "RESET");
    a.wait_until_empty("B");
    assert_eq!(b.get("ORDERS"), lines(10..15));
}

#[test]
fn a_restored_sender_holds_and_repeats_what_was_waiting_in_its_backup() {
    for (sent, back_to) in [(10, "message 10"), (0, "before the first message")] {
        let (mut a, b) = sites_after(sent);
        let backup = back_up_with_waiting(&a, &lines(sent..15));
        send(&a, &lines(15..20));
        backup.roll_back(&mut a);
        a.put("ORDERS", &lines(20..30));
        a.mqsc("START CHANNEL(A.B)");

        let went_back = format!("sender A went back to {back_to}");
        let repeated = format!(
            "messages {} to 20 that are on the transmission queue",
            sent + 1
        );
        let remedy = wait_for_hold(&a, &b, OUT_OF_STEP, &[&went_back, &repeated]);
        assert_eq!(b.get("ORDERS"), lines(0..20));
        follow(&a, &remedy, "RESET");
        a.wait_until_empty("B");
        assert_eq!(b.get("ORDERS"), lines(sent..15) + &lines(20..30));
    }
}

#[test]
fn a_reset_in_a_backup_does_not_let_a_restored_sender_through() {
    let (mut a, b) = sites_after(10);
    a.mqsc("STOP CHANNEL(A.B)\nRESET CHANNEL(A.B) SEQNUM(11)");
    a.put("ORDERS", &lines(10..15));
    let backup = Backup::of(&a);
    a.mqsc("START CHANNEL(A.B)");
    a.wait_until_empty("B");
    backup.roll_back(&mut a);
    a.mqsc("START CHANNEL(A.B)");
    wait_for_hold(&a, &b, OUT_OF_STEP, &["messages 11 to 15", "repeated"]);
    assert_eq!(b.get("ORDERS"), lines(0..15));
}

#[test]
fn of_two_copies_of_a_sender_the_one_behind_holds() {
    let (a, b) = sites_after(10);
    let backup = back_up_with_waiting(&a, &lines(10..15));
    a.mqsc("STOP CHANNEL(A.B)");
    let copy = backup.start_elsewhere("A");
    copy.put("ORDERS", &lines(100..103));
    copy.mqsc("START CHANNEL(A.B)");

    let words = ["another copy", "messages 11 to 15"];
    let remedy = wait_for_hold(&copy, &b, OUT_OF_STEP, &words);
    assert!(remedy.contains("two copies of A"), "{remedy}");
    assert_eq!(b.get("ORDERS"), lines(0..15));
    follow(&copy, &remedy, "RESET");
    copy.wait_until_empty("B");
    assert_eq!(b.get("ORDERS"), lines(10..15) + &lines(100..103));

    // Now the original is behind, and the receiver must not be blamed.
    a.put("ORDERS", &lines(15..20));
    a.mqsc("START CHANNEL(A.B)");
    wait_for_hold(&a, &b, OUT_OF_STEP, &["another copy", "B holds up to 23"]);
    assert_eq!((a.depth("B"), b.depth("ORDERS")), (5, 0));
}

/// Backs A up with its channel stopped and these lines waiting, and then delivers them.
fn back_up_with_waiting(a: &QueueManager, lines: &str) -> Backup {
    a.mqsc("STOP CHANNEL(A.B)");
    a.put("ORDERS", lines);
    let backup = Backup::of(a);
    a.mqsc("START CHANNEL(A.B)");
    a.wait_until_empty("B");
    backup
}
