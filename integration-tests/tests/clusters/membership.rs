//! Joining, advertising, leaving, and coming back.

use ferrymq_client::{Message, MessageExt};
use ferrymq_integration_tests::{
    PATIENCE, QueueManager, Root, assert_has, block_on,
    cluster::{CLUSTER, member, queue_to, repositories},
    lines, wait_until,
};
use ferrymq_proto::Reason;

/// R1, R2, A and B, where B advertises ORDERS and A has used it.
fn four() -> [QueueManager; 4] {
    let [r1, r2] = repositories(&Root::temporary());
    let (a, b) = (member("A", &r1), member("B", &r2));
    b.mqsc("DEFINE QLOCAL(ORDERS) CLUSTER(SHOP)");
    a.wait_for_instances("ORDERS", 1);
    [r1, r2, a, b]
}

#[track_caller]
fn deliver(from: &QueueManager, to: &QueueManager) {
    from.put("ORDERS", &lines(0..5));
    assert_eq!(to.receive("ORDERS", 5), lines(0..5));
}

#[test]
fn a_reply_finds_its_way_back_with_no_definitions() {
    let [_r1, _r2, a, b] = four();
    block_on(async {
        let (asker, server) = (a.connect().await, b.connect().await);
        let answer = async {
            let orders = server.open("ORDERS").for_input().await.unwrap();
            let request = orders.get().wait(PATIENCE).await.unwrap().unwrap();
            server.reply(&request, Message::text("TEA")).await.unwrap();
        };
        let request = asker
            .request("ORDERS", Message::text("tea"))
            .timeout(PATIENCE);
        let (reply, ()) = tokio::join!(request.into_future(), answer);
        assert_eq!(reply.unwrap().body, "TEA");
    });
    assert_has(
        a.ferry("route", &["ORDERS"], "").succeeds(),
        &["SHOP.B", "ORDERS at B"],
    );
}

#[test]
fn a_partial_repository_learns_only_what_it_uses() {
    let [r1, r2, a, b] = four();
    let c = member("C", &r1);
    c.mqsc("DEFINE QLOCAL(STOCK) CLUSTER(SHOP)");
    for repository in [&r1, &r2] {
        repository.wait_until_shown("DISPLAY QCLUSTER(*)", &["QUEUE(ORDERS)", "QUEUE(STOCK)"]);
    }
    deliver(&a, &b);
    assert!(a.members_named("C").is_empty());
    assert!(!a.mqsc("DISPLAY QCLUSTER(*)").contains("STOCK"));
    for (name, words) in [
        ("A", ["DEFTYPE(CLUSRCVR)", "QMTYPE(NORMAL)"]),
        ("B", ["DEFTYPE(CLUSSDRA)", "STATUS(RUNNING)"]),
        ("R1", ["DEFTYPE(CLUSSDRB)", "QMTYPE(REPOS)"]),
    ] {
        assert_has(a.mqsc(&format!("DISPLAY CLUSQMGR({name}) ALL")), &words);
    }
}

#[test]
fn a_name_follows_its_definition() {
    let [_r1, _r2, a, b] = four();
    let refused = || {
        a.ferry("put", &["LATER"], "no\n")
            .fails_with(Reason::UNKNOWN_OBJECT_NAME, &["LATER"])
    };
    refused();
    b.mqsc("DEFINE QALIAS(LATER) TARGET(ORDERS) CLUSTER(SHOP)");
    a.wait_for_instances("LATER", 1);
    a.put("LATER", "yes\n");
    assert_eq!(b.receive("ORDERS", 1), "yes\n");
    b.mqsc("ALTER QALIAS(LATER) CLUSTER('')");
    a.wait_for_instances("LATER", 0);
    refused();
    a.ferry("get", &["ORDERS"], "")
        .fails_with(Reason::UNKNOWN_OBJECT_NAME, &["ORDERS"]);
    a.ferry("put", &["ORDERS@NOBODY"], "no\n")
        .fails_with(Reason::UNKNOWN_REMOTE_Q_MGR, &["NOBODY"]);
}

#[test]
fn a_recreated_member_replaces_its_old_self() {
    let [r1, r2, a, mut b] = four();
    deliver(&a, &b);
    a.wait_until_empty(&queue_to("B"));
    b.kill();
    a.put("ORDERS", "in doubt or waiting\n");
    b.ferry("delete", &["--yes"], "").succeeds();
    let port = b.port().number().to_string();
    b.start_with(&["--port", &port, "--bind", "127.0.0.1"]);
    b.mqsc("DEFINE QLOCAL(ORDERS) CLUSTER(SHOP)");
    b.enter(CLUSTER, &r2);
    b.wait_until_joined();
    let qmid = b.members_named("B")[0]["qmid"].clone();
    for other in [&r1, &r2, &a] {
        other.wait_for_member("B", "qmid", qmid.clone());
        assert_eq!(other.members_named("B").len(), 1);
        other.wait_for_instances("ORDERS", 1);
    }
    a.put("ORDERS", "new\n");
    wait_until("the channel runs on", || {
        b.ferry("browse", &["ORDERS"], "").stdout.contains("new\n")
    });
    if a.channel("SHOP.B")["in_doubt"] != 0 {
        a.mqsc("RESOLVE CHANNEL(SHOP.B) ACTION(BACKOUT)");
    }
    a.wait_until_empty(&queue_to("B"));
    let mut arrived = Vec::from_iter(b.get("ORDERS").lines().map(str::to_owned));
    arrived.sort();
    assert_eq!(arrived, ["in doubt or waiting", "new"]);
}

#[test]
fn a_removed_member_is_forgotten_until_it_refreshes() {
    let [r1, r2, a, b] = four();
    let remove = "RESET CLUSTER(SHOP) QMNAME(B) ACTION(FORCEREMOVE) QUEUES(YES)";
    a.mqsc_fails(remove, &["full repository"]);
    r1.mqsc(remove);
    for other in [&r1, &r2, &a] {
        wait_until("B is forgotten", || other.members_named("B").is_empty());
    }
    a.ferry("put", &["ORDERS"], "no\n")
        .fails_with(Reason::UNKNOWN_OBJECT_NAME, &["ORDERS"]);
    b.mqsc("REFRESH CLUSTER(SHOP)");
    a.wait_for_instances("ORDERS", 1);
    deliver(&a, &b);

    r1.mqsc_fails("REFRESH CLUSTER(SHOP) REPOS(YES)", &["full repository"]);
    for (site, command) in [
        (&a, "REFRESH CLUSTER(*) REPOS(YES)"),
        (&r1, "REFRESH CLUSTER(SHOP)"),
    ] {
        site.mqsc(command);
        deliver(&a, &b);
    }
    r1.wait_for_member("B", "name", "B");
}

#[test]
fn a_member_that_cannot_join_says_why() {
    let root = Root::temporary();
    let (r1, a) = (root.start("R1"), root.start("A"));
    let wait_for_words = |words: &str| {
        wait_until(&format!("A says {words:?}"), || {
            a.clusters()[0]["problems"].to_string().contains(words)
        })
    };
    a.enter(CLUSTER, &r1);
    wait_for_words("SHOP.R1 on R1 is not defined");
    r1.define_cluster_receiver(CLUSTER);
    wait_for_words("REPOS");
    r1.mqsc("ALTER QMGR REPOS(SHOP)");
    a.wait_until_joined();
    r1.wait_for_member("A", "repository", false);
}

#[test]
fn thirty_members_pass_messages_round_a_ring() {
    let repositories = repositories(&Root::temporary());
    let members: Vec<_> = (0..28)
        .map(|n| member(&format!("M{n}"), &repositories[n % 2]))
        .collect();
    let ring: Vec<_> = repositories.iter().chain(&members).collect();
    for site in &ring {
        site.mqsc(&format!("DEFINE QLOCAL(IN.{}) CLUSTER(SHOP)", site.name()));
    }
    for (from, to) in ring.iter().zip(ring.iter().cycle().skip(1)) {
        let queue = format!("IN.{}", to.name());
        from.wait_for_instances(&queue, 1);
        from.put(&queue, from.name());
        assert_eq!(to.receive(&queue, 1).trim(), from.name());
    }
}
