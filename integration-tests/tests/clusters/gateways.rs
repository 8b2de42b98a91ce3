//! Overlapping clusters, and ways in and out.

use ferrymq_integration_tests::{Root, cluster::member, lines};
use ferrymq_proto::Reason;

use crate::shop::{Shop, assert_each_once};

#[test]
fn a_member_of_two_clusters_passes_on_only_what_it_advertises() {
    let root = Root::temporary();
    let [repository, gate, till, vault] =
        ["R", "GATE", "TILL", "VAULT"].map(|name| root.start(name));
    for site in [&repository, &gate] {
        site.mqsc("DEFINE NAMELIST(BOTH) NAMES(SHOP,BANK)");
    }
    repository.mqsc("ALTER QMGR REPOSNL(BOTH)");
    for (cluster, own) in [("SHOP", &till), ("BANK", &vault)] {
        repository.define_cluster_receiver(cluster);
        own.enter(cluster, &repository);
        gate.enter(cluster, &repository);
    }
    vault.mqsc("DEFINE QLOCAL(LEDGER) CLUSTER(BANK)");
    gate.mqsc(
        "DEFINE QLOCAL(NOTICES) CLUSNL(BOTH)\n\
         DEFINE QALIAS(PAY) TARGET(LEDGER) CLUSTER(SHOP) DEFBIND(NOTFIXED)\n\
         DEFINE QREMOTE(TILL) RQMNAME(TILL) CLUSTER(BANK)",
    );
    till.mqsc("DEFINE QLOCAL(RECEIPTS)");
    for site in [&till, &vault] {
        site.wait_for_instances("NOTICES", 1);
        site.put("NOTICES", site.name());
        assert_eq!(gate.receive("NOTICES", 1).trim(), site.name());
    }
    repository.wait_for_instances("LEDGER", 1);
    till.ferry("put", &["LEDGER"], "no\n")
        .fails_with(Reason::UNKNOWN_OBJECT_NAME, &["LEDGER"]);

    till.wait_for_instances("PAY", 1);
    till.put("PAY", &lines(0..5));
    assert_eq!(vault.receive("LEDGER", 5), lines(0..5));
    vault.put("RECEIPTS@TILL", "paid\n");
    assert_eq!(till.receive("RECEIPTS", 1), "paid\n");
    assert!(till.members_named("VAULT").is_empty() && vault.members_named("TILL").is_empty());
}

#[test]
fn an_outsider_is_balanced_through_a_gateway_and_answered() {
    let shop = Shop::open("DEFBIND(NOTFIXED)");
    let (gate, outsider) = (member("GATE", &shop.r1), shop.r1.root().start("OUT"));
    outsider.link_to(&gate);
    gate.link_to(&outsider);
    gate.mqsc(
        "DEFINE QREMOTE(ANY) RNAME('') RQMNAME('')\n\
         DEFINE QREMOTE(RESULTS) RNAME(IN) RQMNAME(OUT) CLUSTER(SHOP)",
    );
    outsider.mqsc("DEFINE QLOCAL(IN)\nDEFINE QREMOTE(WORK) RNAME(WORK) RQMNAME(ANY) XMITQ(GATE)");
    outsider.put("WORK", &lines(0..300));
    let shares = shop.collect(300);
    assert_each_once(&shares, 0..300);
    assert_eq!(shares.map(|share| share.lines().count()), [100; 3]);

    shop.workers[1].wait_for_instances("RESULTS", 1);
    shop.workers[1].put("RESULTS", "done\n");
    assert_eq!(outsider.receive("IN", 1), "done\n");
}
