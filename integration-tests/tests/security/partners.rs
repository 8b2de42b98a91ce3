//! What a site that is trusted by its key may put, and what its messages may cause.

use ferrymq_client::{Context, Message};
use ferrymq_integration_tests::{
    QueueManager, Root, block_on,
    cluster::{CLUSTER, repositories},
};
use ferrymq_proto::Reason;

use crate::support::follow;

const DEAD: &str = "SYSTEM.DEAD.LETTER.QUEUE";

fn hub_and_shop() -> [QueueManager; 2] {
    let [hub, shop] = ["HUB", "SHOP"].map(|name| Root::temporary().start(name));
    shop.pair("join", &[&hub.invite("SHOP", &[])]).succeeds();
    hub.mqsc("DEFINE QLOCAL(IN)\nDEFINE QLOCAL(STARTS)\nDEFINE QLOCAL(WORK) INITQ(STARTS)\nDEFINE QLOCAL(BANK) USAGE(XMITQ)");
    [hub, shop]
}

#[track_caller]
fn assert_refused(site: &QueueManager, count: usize) {
    site.wait_for_depth(DEAD, count as u64);
    for letter in site.described("browse", &[DEAD]) {
        assert_eq!(letter["dead_letter"]["reason"], 2035, "{letter}");
    }
}

#[test]
fn a_paired_site_reaches_application_queues_only_even_through_a_replay() {
    let [hub, shop] = hub_and_shop();
    hub.mqsc("DEFINE QALIAS(SNEAK) TARGET(STARTS)\nDEFINE QREMOTE(FAR) RNAME(X) RQMNAME(BANK)");
    shop.mqsc("DEFINE QREMOTE(BANK) RQMNAME(BANK) XMITQ(HUB)");
    let closed = [
        "SYSTEM.ADMIN.COMMAND.QUEUE@HUB",
        "STARTS@HUB",
        "SNEAK@HUB",
        "SYSTEM.DEAD.LETTER.QUEUE@HUB",
        "FAR@HUB",
        "X@BANK",
    ];
    for destination in closed.iter().chain(&["IN@HUB"]) {
        shop.put(destination, "hello\n");
    }
    assert_eq!(hub.receive("IN", 1), "hello\n");
    assert_refused(&hub, closed.len());
    shop.ferry("route", &["X@BANK"], "")
        .fails_with(Reason::NOT_AUTHORIZED, &["partner SHOP"]);

    let replay = || hub.root().ferry(&["dlq", "replay", "HUB"], "");
    assert!(!replay().status.success());
    assert_refused(&hub, closed.len());
    follow(
        &hub,
        &hub.logged(&["AMQ8077W", "OBJTYPE(RQMNAME) PRINCIPAL('qmgr:SHOP')"]),
    );
    assert!(!replay().status.success());
    assert_eq!(
        [DEAD, "BANK", "STARTS"].map(|queue| hub.depth(queue)),
        [4, 2, 0]
    );
}

#[test]
fn a_report_has_only_the_rights_of_the_site_that_asked_for_it() {
    let [mut hub, shop] = hub_and_shop();
    shop.mqsc("DEFINE QLOCAL(NEWS)");
    block_on(async {
        let connection = shop.connect().await;
        for reply_to in ["STARTS@HUB", "X@BANK", "NEWS@SHOP"] {
            let mut message = Message::new("asks");
            // On arrival and on delivery, with all its data.
            (message.descriptor.report, message.descriptor.reply_to) =
                (0x3f00, reply_to.parse().ok());
            message.descriptor.persistent = Some(true);
            connection.put("IN@HUB", message).await.unwrap();
        }
    });
    hub.wait_for_depth("IN", 3);
    hub.crash_and_restart();
    hub.receive("IN", 3);
    assert_eq!(shop.receive("NEWS", 2), "asks\nasks\n");
    assert_refused(&hub, 4);
    assert_eq!(["STARTS", "BANK"].map(|queue| hub.depth(queue)), [0, 0]);
}

#[test]
fn putaut_ctx_checks_each_messages_user_and_believes_no_site_that_says_mqm() {
    let (a, b) = Root::temporary().two_sites();
    let [hub, shop] = hub_and_shop();
    for (from, to, channel, queue, refused) in [
        (&a, &b, "A.B", "ORDERS", 1),
        (&shop, &hub, "SHOP.HUB", "IN", 2),
    ] {
        to.mqsc(&format!(
            "ALTER CHANNEL({channel}) CHLTYPE(RCVR) PUTAUT(CTX)\nSTOP CHANNEL({channel}) STATUS(INACTIVE)
             SET AUTHREC PROFILE({queue}) OBJTYPE(QUEUE) PRINCIPAL('alice') AUTHADD(PUT)"
        ));
        block_on(async {
            let connection = from.connect().await;
            for user in ["bob", "mqm", "alice"] {
                let mut message = Message::new(user);
                message.descriptor.identity.user = user.into();
                let put = connection.put(format!("{queue}@{}", to.name()).as_str(), message);
                put.context(Context::SetIdentity).await.unwrap();
            }
        });
        assert!(to.receive(queue, 3 - refused).ends_with("alice\n"));
        assert_refused(to, refused as usize);
    }
}

#[test]
fn an_invited_member_goes_onward_only_by_what_is_advertised() {
    let [r1, _r2] = repositories(&Root::temporary());
    let a = Root::temporary().start("A");
    a.pair("join", &[&r1.invite("A", &["--cluster", CLUSTER])])
        .succeeds();
    a.enter(CLUSTER, &r1);
    r1.mqsc(
        "DEFINE QLOCAL(BANK) USAGE(XMITQ)\nDEFINE QREMOTE(HIDDEN) RNAME(X) RQMNAME(BANK)
         DEFINE QREMOTE(OFFERED) RNAME(X) RQMNAME(BANK) CLUSTER(SHOP)",
    );
    a.wait_for_instances("OFFERED", 1);
    for destination in ["HIDDEN@R1", "SYSTEM.ADMIN.COMMAND.QUEUE@R1", "OFFERED"] {
        a.put(destination, "hello\n");
    }
    r1.wait_for_depth("BANK", 1);
    assert_refused(&r1, 2);
}
