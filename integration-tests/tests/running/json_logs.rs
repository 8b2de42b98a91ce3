//! With `--log-format json`, every line of the log is a JSON object.

use ferrymq_integration_tests::{Root, lines};
use ferrymq_proto::{Reason, log_ids};
use serde_json::Value;

#[test]
fn every_line_parses_and_events_carry_their_ids() {
    let root = Root::temporary();
    let (mut a, mut b) = (root.create("A"), root.start("B"));
    b.define_receiving_end();
    b.stop();
    a.start_with(&["--log-format", "json"]);
    a.define_sending_end(b.port().number());
    a.put("ORDERS", &lines(0..3));
    a.wait_until_logged(Reason::HOST_NOT_AVAILABLE);
    b.start();
    a.wait_until_empty("B");
    a.stop();

    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    let log = a.log();
    let events: Vec<Value> = log.lines().map(parse).collect();
    for event in &events {
        for field in ["timestamp", "level", "message"] {
            assert!(event[field].is_string(), "no {field} in {event}");
        }
    }
    let find = |id: &str| events.iter().find(|event| event["id"] == id).expect(id);
    assert_eq!(find(log_ids::HOST_NOT_AVAILABLE)["reason"], 2538);
    assert_eq!(find(log_ids::CHANNEL_STARTED)["channel"], "A.B");
    assert_eq!(find(log_ids::QUEUE_MANAGER_STARTED)["level"], "INFO");
    assert_eq!(find(log_ids::QUEUE_MANAGER_ENDED)["level"], "INFO");
}
