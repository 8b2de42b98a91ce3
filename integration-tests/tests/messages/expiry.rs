//! A lifetime runs down wherever the message waits, even while its queue manager is down.

use std::{
    thread,
    time::{Duration, Instant},
};

use ferrymq_integration_tests::{QueueManager, Root};

/// The passing of time is what is under test, so there is no condition to wait for.
const STAY: Duration = Duration::from_millis(500);
/// Lifetimes are rounded to milliseconds at each step.
const ROUNDING: Duration = Duration::from_millis(10);

#[test]
fn the_lifetime_left_counts_the_stay_at_both_ends() {
    let (mut a, mut b) = Root::temporary().two_sites();
    a.mqsc("STOP CHANNEL(A.B)");
    let before_put = Instant::now();
    put_living(&a, "600", "mortal\n");
    let after_put = Instant::now();
    a.put("ORDERS", "immortal\n");
    stay_down(&mut a);
    let on_a = after_put.elapsed();

    a.mqsc("START CHANNEL(A.B)");
    a.wait_until_empty("B");
    let arrived = Instant::now();
    stay_down(&mut b);
    let on_b = arrived.elapsed();

    let got = b.described("get", &["ORDERS", "--count", "2"]);
    let left = Duration::from_millis(got[0]["expiry_ms"].as_u64().unwrap());
    let used = Duration::from_secs(600) - left;
    let possible = on_a + on_b - ROUNDING..before_put.elapsed() + ROUNDING;
    assert!(possible.contains(&used), "{used:?} is not in {possible:?}");
    assert!(got[1]["expiry_ms"].is_null(), "{}", got[1]);
}

#[test]
fn a_message_that_expires_on_the_way_is_never_delivered() {
    let (mut a, b) = Root::temporary().two_sites();
    a.mqsc("STOP CHANNEL(A.B)");
    a.put("ORDERS", "before\n");
    put_living(&a, "0.4", "stale\n");
    a.put("ORDERS", "after\n");
    stay_down(&mut a);
    a.mqsc("START CHANNEL(A.B)");
    a.wait_until_empty("B");
    assert_eq!(b.get("ORDERS"), "before\nafter\n");
    assert_eq!(b.depth("SYSTEM.DEAD.LETTER.QUEUE"), 0);
}

fn put_living(site: &QueueManager, seconds: &str, line: &str) {
    site.ferry("put", &["ORDERS", "--expiry", seconds], line)
        .succeeds();
}

fn stay_down(site: &mut QueueManager) {
    site.kill();
    thread::sleep(STAY);
    site.start();
}
