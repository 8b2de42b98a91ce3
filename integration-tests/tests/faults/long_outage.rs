//! The benchmark's backlog in small: twice what a queue keeps in memory.

use std::fs;

use ferrymq_integration_tests::{QueueManager, Root, wait_until};

fn bytes_in_blobs(site: &QueueManager) -> u64 {
    let files = fs::read_dir(site.directory().join("store"))
        .unwrap()
        .flatten();
    files
        .filter(|file| file.path().extension().is_some_and(|it| it == "blob"))
        .filter_map(|file| Some(file.metadata().ok()?.len()))
        .sum()
}

#[test]
fn a_backlog_outlives_a_restart_drains_in_order_and_gives_its_space_back() {
    let (mut a, mut b) = Root::temporary().two_sites();
    b.stop();
    let filler = "x".repeat(64 << 10);
    let backlog = String::from_iter((0..1000).map(|number| format!("{number}{filler}\n")));
    a.put("ORDERS", &backlog);
    a.crash_and_restart();
    assert!(bytes_in_blobs(&a) > 60 << 20);

    b.start();
    assert!(b.receive("ORDERS", 1000) == backlog);
    wait_until("the space is back", || bytes_in_blobs(&a) < 16 << 20);
}
