//! Each pair of channel types, on each transport.

use ferrymq_integration_tests::{
    QueueManager, Root, assert_has, kills::audit_under_kills, lines, wait_until,
};
use ferrymq_proto::Reason;

/// Channel A.B. `{A}` and `{B}` in an end's attributes stand for those sites' CONNAMEs.
fn sites(sending: &str, receiving: &str) -> (QueueManager, QueueManager) {
    let root = Root::temporary();
    let (a, b) = (root.start("A"), root.start("B"));
    let fill = |end: &str| {
        end.replace("{A}", &a.conname())
            .replace("{B}", &b.conname())
    };
    a.mqsc(&format!(
        "DEFINE QLOCAL(B) USAGE(XMITQ)\n\
         DEFINE QREMOTE(ORDERS) RNAME(ORDERS) RQMNAME(B)\n\
         DEFINE CHANNEL(A.B) {} XMITQ(B)",
        fill(sending)
    ));
    b.mqsc(&format!(
        "DEFINE QLOCAL(ORDERS)\nDEFINE CHANNEL(A.B) {}\nSTART CHANNEL(A.B)",
        fill(receiving)
    ));
    (a, b)
}

fn survives_kills(sending: &str, receiving: &str) {
    for (pinned, shown) in [("QUIC", "QUIC"), ("TLS", "TCP")] {
        let [sending, receiving] =
            [sending, receiving].map(|end| format!("{end} TRPTYPE({pinned})"));
        let (mut a, mut b) = sites(&sending, &receiving);
        audit_under_kills(&mut a, &mut b, 3);
        a.put("ORDERS", "one more\n");
        for end in [&a, &b] {
            wait_until(&format!("{} names {shown}", end.name()), || {
                end.channel("A.B")["link"]["transport"] == shown
            });
        }
    }
}

#[test]
fn sender_to_receiver_survives_kills() {
    survives_kills("CHLTYPE(SDR) {B}", "CHLTYPE(RCVR)");
}

#[test]
fn server_to_requester_survives_kills() {
    survives_kills("CHLTYPE(SVR)", "CHLTYPE(RQSTR) {A}");
}

#[test]
fn server_to_receiver_survives_kills() {
    survives_kills("CHLTYPE(SVR) {B}", "CHLTYPE(RCVR)");
}

#[test]
fn sender_to_requester_survives_kills() {
    survives_kills("CHLTYPE(SDR) {B}", "CHLTYPE(RQSTR) {A}");
}

#[test]
fn server_and_requester_that_both_dial_survive_kills() {
    survives_kills("CHLTYPE(SVR) {B}", "CHLTYPE(RQSTR) {A}");
}

#[test]
fn a_sender_calls_back_only_its_own_conname() {
    let (a, b) = sites("CHLTYPE(SDR) {B}", "CHLTYPE(RQSTR) {A}");
    // Nothing waits, so only the request can have started the sender.
    for end in [&a, &b] {
        end.wait_for_state("A.B", "RUNNING");
    }

    let other = a.root().start("C");
    other.mqsc(&format!(
        "DEFINE QLOCAL(ORDERS)\nDEFINE CHANNEL(A.B) CHLTYPE(RQSTR) {}\nSTART CHANNEL(A.B)",
        a.conname()
    ));
    let unanswered = other.wait_for_problem("A.B", Reason::HOST_NOT_AVAILABLE);
    assert_has(unanswered, &["A agreed to call back"]);
    a.put("ORDERS", &lines(0..5));
    assert_eq!(b.receive("ORDERS", 5), lines(0..5));
    other.wait_for_problem("A.B", Reason::CHANNEL_PARTNER_CHANGED);
    assert_eq!(other.depth("ORDERS"), 0);
}

#[test]
fn a_site_with_no_listener_sends_and_receives() {
    let root = Root::temporary();
    let (mut hub, mut shop) = (root.start("HUB"), root.start("SHOP"));
    shop.stop_listening();
    shop.link_to(&hub);
    hub.mqsc("DEFINE QLOCAL(IN)\nDEFINE QLOCAL(SHOP) USAGE(XMITQ)\nDEFINE CHANNEL(HUB.SHOP) CHLTYPE(SVR) XMITQ(SHOP)");
    hub.put("IN@SHOP", "early\n");
    assert_has(
        hub.ferry("status", &[], "").succeeds(),
        &["no requester is connected"],
    );
    shop.mqsc(&format!(
        "DEFINE QLOCAL(IN)\nDEFINE CHANNEL(HUB.SHOP) CHLTYPE(RQSTR) {}\nSTART CHANNEL(HUB.SHOP)",
        hub.conname()
    ));
    assert_eq!(shop.receive("IN", 1), "early\n");

    shop.stop();
    shop.start();
    hub.stop();
    hub.start();
    hub.put("IN@SHOP", "down\n");
    shop.put("IN@HUB", "up\n");
    assert_eq!(shop.receive("IN", 1), "down\n");
    assert_eq!(hub.receive("IN", 1), "up\n");
}

#[test]
fn one_receiver_serves_many_senders() {
    let root = Root::temporary();
    let mut hub = root.start("HUB");
    hub.mqsc("DEFINE CHANNEL(TO.HUB) CHLTYPE(RCVR)");
    let shops = ["S1", "S2", "S3"].map(|name| root.start(name));
    for shop in &shops {
        hub.mqsc(&format!("DEFINE QLOCAL({})", shop.name()));
        shop.mqsc(&format!(
            "DEFINE QLOCAL(HUB) USAGE(XMITQ)\nDEFINE CHANNEL(TO.HUB) CHLTYPE(SDR) XMITQ(HUB) {}",
            hub.conname()
        ));
    }
    for numbers in [0..300, 300..600] {
        for shop in &shops {
            shop.put(&format!("{}@HUB", shop.name()), &lines(numbers.clone()));
        }
        if numbers.start == 0 {
            hub.crash_and_restart();
        }
    }
    for shop in &shops {
        shop.wait_until_empty("HUB");
        assert_eq!(hub.get(shop.name()), lines(0..600));
    }
    let shown = hub.mqsc("DISPLAY CHSTATUS(TO.HUB) LSTSEQNO");
    assert_has(&shown, &["RQMNAME(S1)", "RQMNAME(S2)", "RQMNAME(S3)"]);
    assert_eq!(shown.matches("LSTSEQNO(600)").count(), 3, "{shown}");
}

#[test]
fn a_wrong_pairing_is_refused_with_its_cause_at_both_ends() {
    for (receiving, words) in [
        ("CHLTYPE(SVR) XMITQ(X)", ["is a SVR", "SDR on A"]),
        ("CHLTYPE(CLUSRCVR) {B}", ["is a CLUSRCVR", "SDR on A"]),
        ("CHLTYPE(SVRCONN)", ["A.B on B", "for clients"]),
    ] {
        let (a, b) = sites("CHLTYPE(SDR) {B}", "CHLTYPE(RCVR)");
        b.mqsc(&format!(
            "DEFINE QLOCAL(X) USAGE(XMITQ)\nDELETE CHANNEL(A.B)\nDEFINE CHANNEL(A.B) {}",
            receiving.replace("{B}", &b.conname())
        ));
        a.put("ORDERS", "held\n");
        assert_has(
            a.wait_for_problem("A.B", Reason::WRONG_CHANNEL_TYPE),
            &words,
        );
        for end in [&a, &b] {
            end.wait_until_logged(Reason::WRONG_CHANNEL_TYPE);
            assert_has(end.log(), &words);
        }
        assert_eq!((a.depth("B"), b.depth("ORDERS")), (1, 0));
    }

    let (a, b) = sites("CHLTYPE(SVR)", "CHLTYPE(RQSTR) {A}");
    a.mqsc("DEFINE CHANNEL(B.A) CHLTYPE(RCVR)");
    b.mqsc(&format!(
        "DEFINE CHANNEL(B.A) CHLTYPE(RQSTR) {}\nSTART CHANNEL(B.A)",
        a.conname()
    ));
    for end in [&a, &b] {
        let status = end.wait_for_problem("B.A", Reason::WRONG_CHANNEL_TYPE);
        assert_has(status, &["is a RCVR", "RQSTR on B"]);
    }
}

#[test]
fn a_wrong_name_is_refused_at_both_ends_until_it_is_defined() {
    let (a, b) = sites("CHLTYPE(SDR) {B}", "CHLTYPE(RCVR)");
    b.mqsc("DELETE CHANNEL(A.B)\nDEFINE CHANNEL('a.b') CHLTYPE(RCVR)");
    a.put("ORDERS", "held\n");
    let words = [
        "channel A.B on B is not defined",
        "DEFINE CHANNEL('A.B') CHLTYPE(RCVR)",
    ];
    assert_has(
        a.wait_for_problem("A.B", Reason::UNKNOWN_CHANNEL_NAME),
        &words,
    );
    b.wait_until_logged(Reason::UNKNOWN_CHANNEL_NAME);
    assert_has(b.log(), &words);
    b.mqsc(words[1]);
    assert_eq!(b.receive("ORDERS", 1), "held\n");
}
