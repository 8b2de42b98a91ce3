//! Wherever a message was split, it is whole again at its destination after a restart.

use ferrymq_integration_tests::{QueueManager, Root};
use serde_json::Value;

/// The MAXMSGL of A's and B's transmission queues, and of C's ORDERS.
type Limits = [u32; 3];

const ROOMY: u32 = 4_194_304;

#[test]
fn split_by_the_first_queue_manager() {
    rejoins([100, ROOMY, ROOMY], [6, 6, 6]);
}

#[test]
fn split_by_a_middle_queue_manager() {
    rejoins([ROOMY, 100, ROOMY], [1, 6, 6]);
}

#[test]
fn split_by_the_last_queue_manager() {
    rejoins([ROOMY, ROOMY, 100], [1, 1, 6]);
}

#[test]
fn split_again_by_each() {
    // 256 + 249, then 96 + 96 + 64 + 96 + 96 + 57, then each of those in two.
    rejoins([256, 100, 50], [2, 6, 12]);
}

#[test]
fn a_group_of_segmented_messages_is_held_back_until_all_of_it_has_come() {
    let [a, b, mut c] = sites([256, 100, ROOMY]);
    c.mqsc("ALTER QLOCAL(ORDERS) MAXDEPTH(8)\nALTER CHANNEL(B.C) CHLTYPE(RCVR) USEDLQ(NO)");
    let members = format!("{}\nshort\n{}\n", text('a'), text('A'));
    a.ferry("put", &["ORDERS@C", "--group", "--segment"], &members)
        .succeeds();
    c.wait_for_depth("ORDERS", 8);
    c.mqsc("STOP CHANNEL(B.C)");
    c.crash_and_restart();
    c.lift_depth_limit("ORDERS");

    let whole_groups = ["ORDERS", "--group", "--complete"];
    c.put("ORDERS", "not held up\n");
    let got = c.ferry("get", &whole_groups, "").succeeds();
    assert_eq!(got, "not held up\n");

    c.mqsc("START CHANNEL(B.C)");
    a.wait_until_empty("B");
    b.wait_until_empty("C");
    c.crash_and_restart();
    assert_eq!(c.depth("ORDERS"), 13);
    let seen = c.described("browse", &whole_groups);
    assert_eq!(column(&seen, "seq"), [1, 2, 3]);
    assert_one_group(&seen);
    assert_eq!(c.ferry("get", &whole_groups, "").succeeds(), members);
    assert_eq!(c.depth("ORDERS"), 0);
}

/// Stops the message at each queue manager, which crashes, and counts its pieces there.
fn rejoins(limits: Limits, pieces: [u64; 3]) {
    let [mut a, mut b, mut c] = sites(limits);
    a.mqsc("STOP CHANNEL(A.B)");
    b.mqsc("STOP CHANNEL(B.C)");
    let body = text('a');
    a.ferry("put", &["ORDERS@C", "--segment"], &body).succeeds();
    for (site, next, pieces) in [(&mut a, "B", pieces[0]), (&mut b, "C", pieces[1])] {
        site.crash_and_restart();
        assert_eq!(site.depth(next), pieces, "on {}", site.name());
        site.mqsc(&format!("START CHANNEL({}.{next})", site.name()));
        site.wait_until_empty(next);
    }
    c.crash_and_restart();

    let segments = c.described("browse", &["ORDERS"]);
    let mut flags = vec![3; pieces[2] as usize - 1];
    flags.push(7);
    assert_eq!(column(&segments, "flags"), flags);
    assert_one_group(&segments);
    let mut offset = 0;
    for segment in &segments {
        assert_eq!(segment["offset"], offset);
        offset += segment["length"].as_u64().unwrap();
    }
    let joined = c.ferry("get", &["ORDERS", "--complete", "--count", "1"], "");
    assert_eq!(joined.succeeds(), format!("{body}\n"));
    assert_eq!(c.depth("ORDERS"), 0);
}

fn sites(limits: Limits) -> [QueueManager; 3] {
    let sites = Root::temporary().three_sites();
    for ((site, queue), limit) in sites.iter().zip(["B", "C", "ORDERS"]).zip(limits) {
        site.mqsc(&format!("ALTER QLOCAL({queue}) MAXMSGL({limit})"));
    }
    sites
}

/// 505 bytes, no two stretches of them alike.
fn text(mark: char) -> String {
    (0..101).map(|n| format!("{mark}{n:04}")).collect()
}

fn column(messages: &[Value], field: &str) -> Vec<u64> {
    let number = |message: &Value| message[field].as_u64().unwrap();
    messages.iter().map(number).collect()
}

#[track_caller]
fn assert_one_group(messages: &[Value]) {
    let id = &messages[0]["group_id"];
    assert_ne!(*id, "0".repeat(48));
    for message in messages {
        assert_eq!(message["group_id"], *id);
    }
}
