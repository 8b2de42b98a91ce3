use std::fs;

use ferrymq_client::Message;
use ferrymq_integration_tests::{Root, block_on, checkout, lines, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use crate::http::Served;

/// Of the first sample whose line has all these parts.
#[track_caller]
fn value(text: &str, name: &str, parts: &[&str]) -> f64 {
    let is_it = |line: &&str| {
        line.starts_with(&format!("ferrymq_{name}{{qmgr=\"A\""))
            && parts.iter().all(|part| line.contains(part))
    };
    let line = text
        .lines()
        .find(is_it)
        .unwrap_or_else(|| panic!("no {name} {parts:?} in {text}"));
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn metrics_follow_a_route_and_cover_what_the_alerts_and_the_dashboard_use() {
    let root = Root::temporary();
    let (served, b) = (Served::start(&root, "A"), root.start("B"));
    let (a, scrape) = (&served.site, || served.request("/metrics", &[]).1);
    b.define_receiving_end();
    a.define_sending_end(b.port().number());
    a.put("ORDERS", &lines(0..7));
    a.wait_until_empty("B");
    let (flowing, queue) = (scrape(), [r#"queue="B""#]);
    assert_eq!(value(&flowing, "queue_removed_total", &queue), 7.0);
    assert_eq!(value(&flowing, "channel_messages_total", &["A.B"]), 7.0);
    assert_eq!(value(&flowing, "channel_state", &["A.B", "RUNNING"]), 1.0);
    assert_eq!(value(&flowing, "stuck", &[]), 0.0);

    kill_process(Pid::from_raw(b.process_id() as i32).unwrap(), Signal::STOP).unwrap();
    a.put("ORDERS", &lines(7..10));
    wait_until("they are in doubt", || {
        value(&scrape(), "channel_in_doubt", &["A.B"]) == 3.0
    });
    drop(b);
    wait_until("the route is blocked", || {
        value(&scrape(), "route_blocked", &queue) == 1.0
    });
    let blocked = scrape();
    assert_eq!(value(&blocked, "queue_depth", &queue), 3.0);
    assert_eq!(value(&blocked, "queue_added_total", &queue), 10.0);
    assert_eq!(value(&blocked, "stuck", &[]), 1.0);
    assert!(value(&blocked, "queue_oldest_age_seconds", &queue) > 0.0);
    assert!(
        value(&blocked, "store_sync_seconds_count", &[])
            > value(&flowing, "store_sync_seconds_count", &[])
    );
    assert!(value(&blocked, "disk_free_bytes", &[]) > value(&blocked, "disk_needed_bytes", &[]));
    assert_eq!(
        value(&blocked, "disk_reserve_bytes", &[]),
        fs::metadata(a.directory().join("reserve")).unwrap().len() as f64
    );
    let lifetime = value(&blocked, "certificate_expiry_time_seconds", &["own"])
        - value(&blocked, "start_time_seconds", &[]);
    assert_eq!((lifetime / 86_400.0).round(), 36_500.0);

    for file in [
        "deploy/monitoring/alerts.yml",
        "deploy/monitoring/dashboard.json",
        "docs/monitoring.md",
    ] {
        let text = fs::read_to_string(checkout(file)).unwrap();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names =
            Vec::from_iter(words.filter(|word| word.len() > 8 && word.starts_with("ferrymq_")));
        assert!(names.len() > 10, "{file}");
        for name in names {
            assert!(
                [' ', '{']
                    .iter()
                    .any(|end| flowing.contains(&format!("{name}{end}"))),
                "{name} of {file}"
            );
        }
    }
}

#[test]
fn it_is_alive_but_not_ready_while_it_ends() {
    let served = Served::start(&Root::temporary(), "A");
    assert_eq!(served.request("/readyz", &[]), (200, "ready\n".to_owned()));
    block_on(async {
        // A stop waits for an open unit of work.
        let connection = served.site.connect().await;
        connection
            .put("SYSTEM.DEFAULT.LOCAL.QUEUE", Message::new("open"))
            .syncpoint()
            .await
            .unwrap();
        kill_process(
            Pid::from_raw(served.site.process_id() as i32).unwrap(),
            Signal::TERM,
        )
        .unwrap();
        wait_until("it is not ready", || {
            served.request("/readyz", &[]).0 == 503
        });
        assert_eq!(served.request("/healthz", &[]).0, 200);
    });
}
