//! Reports of what became of a message find their way back over two hops.

use ferrymq_integration_tests::{QueueManager, Root};
use ferrymq_proto::Reason;
use serde_json::Value;

const REPORT: u32 = 4;
const EXPIRY: u32 = 258;
const ARRIVAL: u32 = 259;
const DELIVERY: u32 = 260;

#[test]
fn arrival_and_then_delivery_are_reported_once_each() {
    let [a, b, mut c] = sites();
    let body = "0123456789".repeat(15);
    let asked = ["--report", "coa,cod-with-data"];
    let id = send(&a, "ORDERS@C", &asked, &body);
    assert_report(&a, &id, ARRIVAL, "C", "");

    c.crash_and_restart();
    c.ferry("browse", &["ORDERS", "--count", "1"], "")
        .succeeds();
    assert_no_more_reports([&a, &b, &c]);

    // The report is stored with the get, so it outlasts a crash before it could leave.
    c.mqsc("STOP CHANNEL(C.B)");
    assert_eq!(c.get("ORDERS"), format!("{body}\n"));
    c.crash_and_restart();
    c.mqsc("START CHANNEL(C.B)");
    assert_report(&a, &id, DELIVERY, "C", &body[..100]);
    assert_no_more_reports([&a, &b, &c]);
}

#[test]
fn expiry_is_reported_after_a_restart_though_nobody_reads_the_queue() {
    let [a, b, mut c] = sites();
    let asked = ["--report", "expiry-with-full-data,cod", "--expiry", "5"];
    let id = send(&a, "ORDERS@C", &asked, "perishable");
    a.wait_until_empty("B");
    b.wait_until_empty("C");
    c.crash_and_restart();
    assert_report(&a, &id, EXPIRY, "C", "perishable");
    assert_eq!(c.depth("ORDERS"), 0);
    assert_no_more_reports([&a, &b, &c]);
}

#[test]
fn an_undeliverable_message_is_reported_and_dead_lettered() {
    let [a, b, c] = sites();
    let id = send(&a, "NOWHERE@C", &["--report", "exception,coa"], "stray");
    assert_report(&a, &id, Reason::UNKNOWN_OBJECT_NAME.code(), "C", "");
    assert_eq!(c.get("SYSTEM.DEAD.LETTER.QUEUE"), "stray\n");
    assert_no_more_reports([&a, &b, &c]);
}

#[test]
fn with_discard_an_undeliverable_message_returns_to_its_sender() {
    let [a, b, c] = sites();
    b.mqsc("ALTER QLOCAL(C) MAXMSGL(100)");
    let body = "0123456789".repeat(15);
    let asked = ["--report", "exception-with-full-data,discard"];
    let id = send(&a, "ORDERS@C", &asked, &body);
    assert_report(&a, &id, Reason::MSG_TOO_BIG_FOR_Q.code(), "B", &body);
    assert_eq!(b.depth("SYSTEM.DEAD.LETTER.QUEUE"), 0);
    assert_no_more_reports([&a, &b, &c]);
}

fn sites() -> [QueueManager; 3] {
    let sites = Root::temporary().three_sites();
    sites[0].mqsc("DEFINE QLOCAL(REPORTS)");
    sites
}

/// Returns the message's id.
fn send(a: &QueueManager, destination: &str, options: &[&str], body: &str) -> Value {
    a.mqsc("STOP CHANNEL(A.B)");
    let arguments = [&[destination, "--reply-to", "REPORTS"], options].concat();
    a.ferry("put", &arguments, body).succeeds();
    let waiting = a.described("browse", &["B", "--count", "1"]);
    a.mqsc("START CHANNEL(A.B)");
    waiting[0]["msg_id"].clone()
}

#[track_caller]
fn assert_report(a: &QueueManager, about: &Value, feedback: u32, from: &str, body: &str) {
    let report = &a.described("get", &["REPORTS", "--count", "1", "--wait", "60"])[0];
    assert_eq!(report["feedback"], feedback, "{report}");
    assert_eq!(report["msg_type"], REPORT, "{report}");
    assert_eq!(&report["correl_id"], about, "{report}");
    assert_eq!(report["put_appl_name"], from, "{report}");
    assert_eq!(report["persistent"], true, "{report}");
    assert_eq!(report["body"], body, "{report}");
}

#[track_caller]
fn assert_no_more_reports([a, b, c]: [&QueueManager; 3]) {
    c.wait_until_empty("B");
    b.wait_until_empty("A");
    assert_eq!(a.described("get", &["REPORTS"]), [] as [Value; 0]);
}
