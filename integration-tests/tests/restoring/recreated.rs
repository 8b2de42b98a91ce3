//! One end is deleted and created again, perhaps with messages in doubt.

use std::fs;

use ferrymq_integration_tests::{QueueManager, Root, json_lines, lines};
use ferrymq_proto::Reason;
use serde_json::Value;

use crate::support::{dam, follow, send, wait_for_hold, wait_until_in_doubt};

fn recreate(queue_manager: &mut QueueManager) {
    queue_manager.kill();
    queue_manager.ferry("delete", &[], "").succeeds();
    let port = queue_manager.port().number().to_string();
    queue_manager.start_with(&["--port", &port, "--bind", "127.0.0.1"]);
}

fn bodies(messages: &[Value]) -> String {
    let body = |message: &Value| format!("{}\n", message["body"].as_str().unwrap());
    messages.iter().map(body).collect()
}

fn numbers(messages: &[Value]) -> Vec<u64> {
    let number = |message: &Value| message["sequence_number"].as_u64().unwrap();
    messages.iter().map(number).collect()
}

#[test]
fn a_recreated_sender_just_works() {
    let (mut a, b) = Root::temporary().two_sites();
    send(&a, &lines(0..20));
    recreate(&mut a);
    a.define_sending_end(b.port().number());
    // The same bodies under the same sequence numbers.
    send(&a, &lines(0..10));
    send(&a, &lines(10..30));
    assert_eq!(b.get("ORDERS"), lines(0..20) + &lines(0..30));
}

#[test]
fn messages_in_doubt_with_a_recreated_receiver_can_be_exported_and_then_resolved() {
    for commit_through in [None, Some(300)] {
        let (mut a, mut b) = Root::temporary().two_sites();
        dam(&b, 10);
        a.put("ORDERS", &lines(0..610));
        a.wait_for_depth("B", 600);
        wait_until_in_doubt(&a, 600);
        let in_memory = a.described("indoubt", &["A.B"]);
        assert_eq!(bodies(&in_memory), lines(10..610));
        assert_eq!(numbers(&in_memory), Vec::from_iter(11..=610));
        a.kill();
        recreate(&mut b);
        b.define_receiving_end();
        a.start();

        let words = ["messages 11 to 610", "an earlier B"];
        let remedy = wait_for_hold(&a, &b, Reason::CHANNEL_INDOUBT, &words);
        assert!(remedy.contains("`ferry indoubt A A.B`"), "{remedy}");
        assert_listed_and_exported(&a, &in_memory);
        assert_eq!((a.depth("B"), b.depth("ORDERS")), (600, 0));

        match commit_through {
            Some(last) => drop(a.mqsc(&format!(
                "RESOLVE CHANNEL(A.B) ACTION(COMMIT) SEQNUM({last})"
            ))),
            None => follow(&a, &remedy, "RESOLVE"),
        }
        a.wait_until_empty("B");
        assert_eq!(b.get("ORDERS"), lines(commit_through.unwrap_or(10)..610));
        assert_eq!(a.ferry("indoubt", &["A.B"], "").succeeds(), "");
    }
}

#[test]
fn large_and_non_persistent_messages_in_doubt_are_accounted_for() {
    let (mut a, mut b) = Root::temporary().two_sites();
    dam(&b, 0);
    a.mqsc("ALTER CHANNEL(A.B) CHLTYPE(SDR) NPMSPEED(NORMAL)");
    let large: String = ["x", "y", "z"]
        .map(|letter| letter.repeat(700_000) + "\n")
        .concat();
    a.put("ORDERS", &large);
    a.ferry("put", &["ORDERS", "--non-persistent"], "fleeting\n")
        .succeeds();
    a.put("ORDERS", "last\n");
    wait_until_in_doubt(&a, 5);
    assert!(bodies(&a.described("indoubt", &["A.B"])) == large.clone() + "fleeting\nlast\n");

    a.kill();
    b.kill();
    a.start_with(&["--no-services"]);
    let mut listed = a.described("indoubt", &["A.B"]);
    assert_eq!(numbers(&listed), [1, 2, 3, 4, 5]);
    assert_eq!(listed.remove(3)["gone"], true);
    assert!(bodies(&listed) == large + "last\n");
    a.ferry("indoubt", &["NONE"], "")
        .fails_with(Reason::CHANNEL_NOT_FOUND, &["NONE"]);
}

fn assert_listed_and_exported(a: &QueueManager, expected: &[Value]) {
    let table = a.ferry("indoubt", &["A.B"], "").succeeds();
    assert_eq!(table.lines().count(), 1 + expected.len());
    let text = |field| expected[0][field].as_str().unwrap();
    assert_eq!(
        Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace()),
        [
            "11",
            text("batch_id"),
            "B",
            "ORDERS@B",
            text("msg_id"),
            "8",
            text("put_time")
        ]
    );

    let file = a.root().path().join("in-doubt.jsonl");
    let export = || a.ferry("indoubt", &["A.B", "--export", file.to_str().unwrap()], "");
    export().succeeds();
    export().fails_with(Reason::PATH_NOT_USABLE, &["exists"]);
    assert!(json_lines(&fs::read_to_string(&file).unwrap()) == expected);
}
