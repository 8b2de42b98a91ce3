//! Members that each have a data root of their own.

use ferrymq_integration_tests::{
    QueueManager, Root,
    cluster::{CLUSTER, repositories},
    wait_until,
};
use ferrymq_proto::Reason;

fn enter(site: &QueueManager, repository: &QueueManager) {
    site.mqsc(&format!("DEFINE QLOCAL(IN.{}) CLUSTER(SHOP)", site.name()));
    site.enter(CLUSTER, repository);
}

fn invited(name: &str, repository: &QueueManager) -> QueueManager {
    let site = Root::temporary().start(name);
    site.pair("join", &[&repository.invite(name, &["--cluster", CLUSTER])])
        .succeeds();
    enter(&site, repository);
    site.wait_until_joined();
    site
}

#[track_caller]
fn exchange(one: &QueueManager, other: &QueueManager) {
    for (from, to) in [(one, other), (other, one)] {
        let queue = format!("IN.{}", to.name());
        from.wait_for_instances(&queue, 1);
        from.put(&queue, from.name());
        assert_eq!(to.receive(&queue, 1).trim(), from.name());
    }
}

#[test]
fn members_trust_each_other_through_configured_authorities() {
    let roots = [(); 3].map(|()| Root::temporary());
    let mut sites = [("R", &roots[0]), ("A", &roots[1]), ("B", &roots[2])]
        .map(|(name, root)| root.create(name));
    for site in &mut sites {
        roots.iter().for_each(|other| site.root().trust(other));
        site.start();
    }
    let [repository, a, b] = &sites;
    repository.mqsc("ALTER QMGR REPOS(SHOP)");
    repository.define_cluster_receiver(CLUSTER);
    enter(a, repository);
    enter(b, repository);
    exchange(a, b);
}

#[test]
fn one_invitation_each_is_enough_and_revoking_it_removes_the_member() {
    let [mut r1, r2] = repositories(&Root::temporary());
    let (mut a, b) = (invited("A", &r1), invited("B", &r2));
    exchange(&a, &b);
    r2.mqsc("DEFINE QLOCAL(IN.R2) CLUSTER(SHOP)");
    exchange(&a, &r2);
    r1.kill();
    a.crash_and_restart();
    exchange(&a, &b);
    r1.start();

    r2.pair("revoke", &["B"]).succeeds();
    for other in [&r1, &r2, &a] {
        wait_until("B is forgotten", || other.members_named("B").is_empty());
    }
    b.put("IN.A", "revoked\n");
    wait_until("A refuses B", || !b.channel("SHOP.A")["problem"].is_null());
    assert_eq!(a.depth("IN.A"), 0);
}

#[test]
fn an_invitation_opens_only_its_cluster() {
    let [r1, _r2] = repositories(&Root::temporary());
    let a = invited("A", &r1);
    r1.mqsc("DEFINE NAMELIST(BOTH) NAMES(SHOP,BANK)\nALTER QMGR REPOS('') REPOSNL(BOTH)");
    r1.define_cluster_receiver("BANK");
    a.enter("BANK", &r1);
    a.wait_for_problem("BANK.R1", Reason::NOT_AUTHORIZED);
    a.link_to(&r1);
    a.put("Q@R1", "no\n");
    a.wait_for_problem("A.R1", Reason::NOT_AUTHORIZED);
    a.pair(
        "invite",
        &["B", "--address", "127.0.0.1:1", "--cluster", CLUSTER],
    )
    .fails_with(Reason::ATTR_VALUE_ERROR, &["not a full repository"]);
}

#[test]
fn a_stranger_with_a_members_name_changes_nothing() {
    let [r1, r2] = repositories(&Root::temporary());
    let (a, b) = (invited("A", &r1), invited("B", &r1));
    exchange(&a, &b);
    let genuine = r2.wait_for_member("B", "name", "B");

    a.root().trust(r1.root());
    let false_b = a.root().start("B");
    enter(&false_b, &r2);
    false_b.wait_for_problem("SHOP.R2", Reason::SSL_INITIALIZATION_ERROR);
    false_b
        .pair("join", &[&r2.invite("B", &["--cluster", CLUSTER])])
        .fails_with(Reason::PARTNER_EXISTS, &["another key"]);
    assert_eq!(r2.members_named("B")[0]["qmid"], genuine["qmid"]);
    exchange(&a, &b);
}
