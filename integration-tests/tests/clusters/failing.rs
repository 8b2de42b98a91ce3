//! Members and repositories that die.

use std::thread;

use ferrymq_integration_tests::{assert_has, cluster::queue_to, lines, wait_until};
use ferrymq_proto::Reason;

use crate::shop::{Shop, assert_each_once};

const NOT_FIXED: &[&str] = &["--bind", "not-fixed"];

#[test]
fn a_dead_instance_loses_its_unbound_backlog_and_nothing_is_lost_or_repeated() {
    const COUNT: u32 = 9000;
    let mut shop = Shop::open("DEFBIND(NOTFIXED)");
    let [a, b, c] = &mut shop.workers;
    thread::scope(|scope| {
        scope.spawn(|| a.put("WORK", &lines(0..COUNT / 3)));
        wait_until("C has some", || c.depth("WORK") > 0);
        c.kill();
    });
    a.put("WORK@C", "bound\n");
    // However late the kill came, C's share of these is more than its channel will claim.
    a.put("WORK", &lines(COUNT / 3..COUNT + 300));

    a.wait_for_member("C", "reachable", false);
    let in_doubt = a.channel("SHOP.C")["in_doubt"].as_u64().unwrap();
    wait_until("only what must stay is left", || {
        a.depth(&queue_to("C")) <= in_doubt + 1
    });
    a.wait_until_empty(&queue_to("B"));
    assert!(a.depth("WORK") + b.depth("WORK") > u64::from(COUNT + 300) * 2 / 3);
    let status = a.root().ferry(&["cluster", "status", "A"], "").succeeds();
    assert_has(status, &["SHOP.C", "RETRYING"]);
    assert!(a.members_named("C")[0]["backlog"].as_u64() >= Some(1));

    a.crash_and_restart();
    c.start();
    a.wait_until_empty(&queue_to("C"));
    a.wait_until_empty(&queue_to("B"));
    a.wait_for_member("C", "reachable", true);
    let mut shares = shop.collect(0);
    assert_eq!(shares[2].matches("bound\n").count(), 1);
    shares[2] = shares[2].replace("bound\n", "");
    assert_each_once(&shares, 0..COUNT + 300);
    assert_eq!(shop.split(30), [10; 3]);
}

#[test]
fn bound_messages_wait_for_their_member_and_delay_no_other() {
    let mut shop = Shop::open("");
    shop.producer().mqsc("ALTER QMGR DEFCLXQ(SCTQ)");
    for worker in [0, 1] {
        shop.alter_queue(worker, "PUT(DISABLED)");
    }
    shop.workers[2].kill();
    shop.put(0..6000, &["--bind", "open", "--batch", "500"]);
    shop.producer().wait_for_member("C", "reachable", false);
    shop.put(6000..6010, NOT_FIXED);
    shop.alter_queue(1, "PUT(ENABLED)");
    let [a, b, c] = &mut shop.workers;
    // These were behind the bound ones, which were therefore passed over.
    assert_eq!(b.receive("WORK", 10), lines(6000..6010));
    a.put("WORK@B", "not held up\n");
    assert_eq!(b.receive("WORK", 1), "not held up\n");
    c.start();
    assert_eq!(shop.collect(6000), ["", "", &lines(0..6000)]);
}

#[test]
fn a_top_rank_is_waited_for_and_a_top_priority_is_not() {
    let mut shop = Shop::open("");
    shop.alter_queue(2, "CLWLPRTY(9)");
    shop.alter_queue(1, "CLWLPRTY(5)");
    shop.workers[2].stop();
    shop.put(0..50, NOT_FIXED);
    assert_each_once(&[shop.workers[1].receive("WORK", 50)], 0..50);

    shop.workers[2].start();
    shop.alter_queue(2, "CLWLRANK(9)");
    shop.workers[2].stop();
    shop.put(0..50, NOT_FIXED);
    shop.producer().wait_for_member("C", "reachable", false);
    shop.workers[2].start();
    assert_eq!(
        shop.collect(50),
        [String::new(), String::new(), lines(0..50)]
    );
}

#[test]
fn known_routes_go_on_with_both_repositories_dead() {
    let mut shop = Shop::open("");
    shop.workers[1].mqsc("DEFINE QLOCAL(UNUSED) CLUSTER(SHOP)");
    shop.producer().mqsc("DEFINE QLOCAL(ANSWERS)");
    shop.r1.kill();
    shop.r2.kill();
    assert_eq!(shop.split(300), [100; 3]);
    for worker in &mut shop.workers {
        worker.crash_and_restart();
    }
    assert_eq!(shop.split(300), [100; 3]);
    let [a, b, _] = &shop.workers;
    b.put("ANSWERS@A", "a reply\n");
    assert_eq!(a.receive("ANSWERS", 1), "a reply\n");

    a.ferry("put", &["UNUSED"], "new\n").fails_with(
        Reason::CLUSTER_RESOLUTION_ERROR,
        &["no full repository", "UNUSED"],
    );
    shop.r2.start();
    a.wait_for_instances("UNUSED", 1);
    a.put("UNUSED", "new\n");
    assert_eq!(b.receive("UNUSED", 1), "new\n");
}
