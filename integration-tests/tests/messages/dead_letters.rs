//! What a channel cannot deliver is kept, and `ferry dlq` lists and replays it.

use ferrymq_integration_tests::{QueueManager, Root, json_lines, lines, wait_until};
use ferrymq_proto::Reason;
use serde_json::Value;

#[test]
fn letters_for_a_missing_queue_outlast_a_crash_and_are_replayed_as_they_were_sent() {
    let (a, mut b) = Root::temporary().two_sites();
    a.mqsc("STOP CHANNEL(A.B)");
    let arguments = ["LATER@B", "--correl-id", "c0ffee", "--property", "till=3"];
    a.ferry("put", &arguments, &lines(0..3)).succeeds();
    let mut sent = a.described("browse", &["B"]);
    a.put("ORDERS", "not held up\n");
    a.mqsc("START CHANNEL(A.B)");
    assert_eq!(b.receive("ORDERS", 1), "not held up\n");
    b.crash_and_restart();
    assert_letters(&b, 3, Reason::UNKNOWN_OBJECT_NAME, "LATER");

    b.root()
        .ferry(&["dlq", "replay", "B"], "")
        .fails_with(Reason::UNKNOWN_OBJECT_NAME, &["LATER"]);
    assert_letters(&b, 3, Reason::UNKNOWN_OBJECT_NAME, "LATER");

    b.mqsc("DEFINE QLOCAL(LATER)");
    dlq(&b, "replay");
    b.crash_and_restart();
    assert!(dlq(&b, "list").is_empty());
    for message in &mut sent {
        let fields = message.as_object_mut().unwrap();
        fields.remove("destinations").unwrap();
    }
    assert_eq!(b.described("get", &["LATER"]), sent);
}

#[test]
fn a_queue_that_stays_full_overflows_and_a_replay_makes_up_the_rest() {
    let (a, b) = Root::temporary().two_sites();
    b.mqsc("ALTER QLOCAL(ORDERS) MAXDEPTH(4)\nALTER CHANNEL(A.B) CHLTYPE(RCVR) MRRTY(2) MRTMR(50)");
    a.put("ORDERS", &lines(0..7));
    a.wait_until_empty("B");
    assert_letters(&b, 3, Reason::Q_FULL, "ORDERS");
    assert_eq!(b.get("ORDERS"), lines(0..4));
    dlq(&b, "replay");
    assert_eq!(b.get("ORDERS"), lines(4..7));
}

#[test]
fn a_letter_too_long_for_the_channel_is_replayed_across_it_once_it_fits() {
    let (a, b) = Root::temporary().two_sites();
    a.mqsc("ALTER CHANNEL(A.B) CHLTYPE(SDR) MAXMSGL(100)");
    let long = format!("{}\n", "x".repeat(101));
    a.put("ORDERS", &format!("{long}short\n"));
    a.wait_until_empty("B");
    assert_letters(&a, 1, Reason::MSG_TOO_BIG_FOR_CHANNEL, "ORDERS");

    // The two ends agree on the limit when the channel starts.
    a.mqsc("ALTER CHANNEL(A.B) CHLTYPE(SDR) MAXMSGL(101)\nSTOP CHANNEL(A.B)");
    wait_until("it stops", || a.channel("A.B")["state"] == "STOPPED");
    a.mqsc("START CHANNEL(A.B)");
    dlq(&a, "replay");
    a.wait_until_empty("B");
    assert_eq!(b.get("ORDERS"), format!("short\n{long}"));
    assert!(dlq(&a, "list").is_empty());
}

#[track_caller]
fn dlq(site: &QueueManager, verb: &str) -> Vec<Value> {
    let outcome = site.root().ferry(&["dlq", verb, site.name(), "--json"], "");
    json_lines(&outcome.succeeds())
}

#[track_caller]
fn assert_letters(site: &QueueManager, count: usize, reason: Reason, queue_on_b: &str) {
    let letters = dlq(site, "list");
    assert_eq!(letters.len(), count, "{letters:#?}");
    for header in letters.iter().map(|letter| &letter["dead_letter"]) {
        assert_eq!(header["reason"], reason.code(), "{header}");
        assert_eq!(header["queue"], queue_on_b, "{header}");
        assert_eq!(header["qmgr"], "B", "{header}");
    }
}

#[test]
fn a_letter_that_comes_back_uses_up_its_attempts() {
    let (a, _b) = Root::temporary().two_sites();
    a.mqsc("DEFINE QLOCAL(PARKED)\nALTER CHANNEL(A.B) CHLTYPE(SDR) MAXMSGL(3)");
    a.put("ORDERS", "too long\n");
    a.wait_for_depth("SYSTEM.DEAD.LETTER.QUEUE", 1);
    let rules = "WAIT(2) RETRYINT(0)\nACTION(RETRY) RETRY(3)\nACTION(FWD) FWDQ(PARKED)\n";
    let done = a
        .root()
        .ferry(&["dlq", "run", "A", "--json"], rules)
        .succeeds();
    assert_eq!(done.matches(r#""action":"replay""#).count(), 3, "{done}");
    assert_eq!(a.get("PARKED"), "too long\n");
}
