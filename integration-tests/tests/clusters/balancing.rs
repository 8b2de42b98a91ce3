//! Which instance a message goes to.

use ferrymq_integration_tests::{cluster::queue_to, lines, noise, wait_until};
use ferrymq_proto::Reason;

use crate::shop::{Shop, assert_each_once};

#[track_caller]
fn assert_within_two_percent(shares: [usize; 3], expected: [usize; 3]) {
    println!("{shares:?}, for {expected:?}");
    for (share, expected) in shares.into_iter().zip(expected) {
        assert!(share.abs_diff(expected) * 50 <= expected, "{shares:?}");
    }
}

#[test]
fn messages_are_split_evenly_and_then_by_weight() {
    let shop = Shop::open("");
    assert_within_two_percent(shop.split(3000), [1000; 3]);

    for (worker, weight) in [10, 30, 60].into_iter().enumerate() {
        shop.alter_receiver(worker, &format!("CLWLWGHT({weight})"));
    }
    assert_within_two_percent(shop.split(3000), [300, 900, 1800]);

    // Traffic for another queue uses the channel to C too.
    shop.workers[2].mqsc("DEFINE QLOCAL(OTHER) CLUSTER(SHOP) DEFBIND(NOTFIXED)");
    shop.producer().wait_for_instances("OTHER", 1);
    let both = ["WORK", "OTHER", "--bind", "not-fixed", "--batch", "100"];
    shop.producer()
        .ferry("put", &both, &lines(0..1000))
        .succeeds();
    assert_within_two_percent(
        shop.collect(1000).map(|share| share.lines().count()),
        [100, 300, 600],
    );
}

#[test]
fn rank_priority_inhibition_and_suspension_narrow_the_choice() {
    let shop = Shop::open("");
    let [a, b, c] = &shop.workers;
    shop.alter_queue(1, "PUT(DISABLED)");
    shop.assert_split([300, 0, 300]);
    shop.alter_queue(1, "PUT(ENABLED)");

    c.mqsc("SUSPEND QMGR CLUSTER(SHOP)");
    a.wait_for_member("C", "suspended", true);
    shop.assert_split([300, 300, 0]);
    a.put("WORK@C", "by name\n");
    assert_eq!(c.receive("WORK", 1), "by name\n");
    c.mqsc("RESUME QMGR CLUSTER(SHOP)");
    a.wait_for_member("C", "suspended", false);

    a.mqsc("ALTER QLOCAL(WORK) CLWLUSEQ(QMGR)");
    assert_eq!(shop.split(60), [60, 0, 0]);
    a.mqsc("ALTER QMGR CLWLUSEQ(ANY)");
    shop.assert_split([200, 200, 200]);

    shop.alter_queue(1, "CLWLPRTY(5)");
    assert_eq!(shop.split(60), [0, 60, 0]);
    shop.alter_receiver(2, "CLWLPRTY(1)");
    assert_eq!(shop.split(60), [0, 0, 60]);
    shop.alter_queue(0, "CLWLRANK(9)");
    assert_eq!(shop.split(60), [60, 0, 0]);
    shop.alter_receiver(1, "CLWLRANK(1)");
    assert_eq!(shop.split(60), [0, 60, 0]);

    b.mqsc("DEFINE QLOCAL(SHUT) CLUSTER(SHOP) PUT(DISABLED)");
    a.wait_for_instances("SHUT", 1);
    a.ferry("put", &["SHUT"], "no\n")
        .fails_with(Reason::CLUSTER_PUT_INHIBITED, &["SHUT"]);
}

#[test]
fn netprty_chooses_among_the_ways_to_one_member() {
    let shop = Shop::open("");
    let [a, b, _] = &shop.workers;
    b.mqsc(&format!(
        "DEFINE CHANNEL(FAST.B) CHLTYPE(CLUSRCVR) CLUSTER(SHOP) NETPRTY(5) {}",
        b.conname()
    ));
    a.wait_for_member("B", "channel", "FAST.B");
    assert_eq!(shop.split(300), [100; 3]);
    assert!(a.channel("FAST.B")["messages"].as_u64() >= Some(100));
}

#[test]
fn binding_keeps_a_handle_or_a_group_together() {
    let shop = Shop::open("DEFBIND(OPEN)");
    let in_order = |shares: [String; 3]| {
        let mut shares = shares.to_vec();
        shares.sort();
        assert_eq!(shares, [0..10, 10..20, 20..30].map(lines));
    };
    for options in [&[][..], &["--group", "--bind", "group"]] {
        for start in [0, 10, 20] {
            shop.put(start..start + 10, options);
        }
        in_order(shop.collect(30));
    }
    shop.put(0..30, &["--bind", "group"]);
    let shares = shop.collect(30);
    assert_each_once(&shares, 0..30);
    assert!(
        shares.iter().all(|share| share.lines().count() == 10),
        "{shares:?}"
    );
}

#[test]
fn the_segments_of_a_message_go_to_one_instance() {
    let shop = Shop::open("DEFBIND(NOTFIXED)");
    let file = shop.r1.root().path().join("file");
    noise::write_file(&file, 3_500_000).unwrap();
    for _ in 0..3 {
        let arguments = ["WORK", "--segment", "--file", file.to_str().unwrap()];
        shop.producer().ferry("put", &arguments, "").succeeds();
    }
    for worker in &shop.workers {
        let whole = worker.described(
            "get",
            &["WORK", "--complete", "--count", "1", "--wait", "60"],
        );
        assert_eq!(whole[0]["length"], 3_500_000);
    }
}

#[test]
fn members_get_their_shares_again_after_a_refresh() {
    let shop = Shop::open("");
    shop.assert_split([10; 3]);
    let producer = shop.producer();
    producer.mqsc("REFRESH CLUSTER(SHOP)");
    producer.wait_for_instances("WORK", 3);
    for member in ["B", "C"] {
        producer.wait_for_member(member, "reachable", true);
    }
    shop.assert_split([100; 3]);
}

#[test]
fn a_paused_channel_is_avoided_until_it_flows_again() {
    let shop = Shop::open("DEFBIND(NOTFIXED)");
    let [a, b, c] = &shop.workers;
    b.mqsc("ALTER QLOCAL(WORK) MAXDEPTH(0)\nALTER CHANNEL(SHOP.B) CHLTYPE(CLUSRCVR) MRRTY(9999)");
    a.put("WORK@B", "waits\n");
    a.wait_for_state("SHOP.B", "PAUSED");
    let backlog = || a.depth(&queue_to("B"));
    wait_until("B is avoided", || {
        let before = backlog();
        shop.put(0..9, &[]);
        backlog() == before
    });
    b.mqsc("ALTER QLOCAL(WORK) MAXDEPTH(999999)");
    a.wait_until_empty(&queue_to("B"));
    let before = b.depth("WORK");
    wait_until("B is used again", || {
        shop.put(0..9, &[]);
        b.depth("WORK") > before
    });
    assert!(c.depth("WORK") > 0);
}

#[test]
fn a_trace_waits_for_the_repositories_and_takes_no_turn() {
    let shop = Shop::open("DEFBIND(NOTFIXED)");
    let [a, b, _] = &shop.workers;
    b.mqsc("DEFINE QLOCAL(FRESH) CLUSTER(SHOP)");
    for repository in [&shop.r1, &shop.r2] {
        repository.wait_for_instances("FRESH", 1);
    }
    a.ferry("route", &["FRESH"], "").succeeds();
    for number in 0..6 {
        for _ in 0..2 {
            a.ferry("route", &["WORK"], "").succeeds();
        }
        shop.put(number..number + 1, &[]);
    }
    let shares = shop.collect(6).map(|share| share.lines().count());
    assert!(!shares.contains(&0), "{shares:?}");
}
