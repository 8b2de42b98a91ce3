//! Name resolution across sites, and `ferry route`.

use std::thread;

use ferrymq_client::{Message, MessageExt, MessageType};
use ferrymq_integration_tests::{PATIENCE, QueueManager, Root, assert_has, block_on, lines};
use ferrymq_proto::Reason;
use serde_json::Value;

use crate::DEAD_LETTERS;

/// Each is linked both ways with its neighbours, and the ends reach each other.
fn chain_of_four() -> [QueueManager; 4] {
    let root = Root::temporary();
    let sites = ["A", "B", "C", "D"].map(|name| root.start(name));
    for pair in sites.windows(2) {
        pair[0].link_to(&pair[1]);
        pair[1].link_to(&pair[0]);
    }
    let [a, b, c, d] = &sites;
    a.mqsc("ALTER QMGR DEFXMITQ(B)");
    b.mqsc("DEFINE QREMOTE(D) RQMNAME(D) XMITQ(C)");
    c.mqsc("DEFINE QREMOTE(A) RQMNAME(A) XMITQ(B)");
    d.mqsc("ALTER QMGR DEFXMITQ(C)\nDEFINE QLOCAL(ORDERS)");
    sites
}

/// Each hop's queue manager, queue and channel.
fn path(site: &QueueManager, destination: &str) -> Vec<String> {
    let traced = site.ferry("route", &[destination, "--json"], "");
    let trace: Value = serde_json::from_str(&traced.stdout).unwrap();
    assert_eq!(trace["arrives"], traced.status.success(), "{traced:#?}");
    let step = |hop: &Value| {
        let names = ["queue_manager", "queue", "channel"].map(|field| hop[field].as_str());
        Vec::from_iter(names.into_iter().flatten()).join(" ")
    };
    trace["hops"].as_array().unwrap().iter().map(step).collect()
}

#[test]
fn every_kind_of_name_leads_where_its_trace_says() {
    let [a, b, c, d] = chain_of_four();
    a.mqsc(
        "DEFINE QREMOTE(FAR) RNAME(ORDERS) RQMNAME(D)\n\
         DEFINE QREMOTE(VIA.B) RNAME(ORDERS) RQMNAME(D) XMITQ(B)\n\
         DEFINE QALIAS(NEAR) TARGET(FAR)\n\
         DEFINE QREMOTE(DEPOT) RQMNAME(D) XMITQ(B)",
    );
    b.mqsc("DEFINE QREMOTE(RELAY) RNAME(ORDERS) RQMNAME(D) XMITQ(C)\nDEFINE QREMOTE(OLD) RQMNAME(FORMER) XMITQ(C)");
    c.mqsc("DEFINE QREMOTE(FORMER) RQMNAME(FORMER) XMITQ(D)");
    d.mqsc("DEFINE QREMOTE(FORMER) RQMNAME(D)\nDEFINE QALIAS(INBOX) TARGET(ORDERS)");
    for name in [
        "ORDERS@D",
        "FAR",
        "FAR@A",
        "VIA.B",
        "NEAR",
        "ORDERS@DEPOT",
        "RELAY@B",
        "ORDERS@OLD",
        "INBOX@D",
    ] {
        assert_eq!(
            path(&a, name),
            ["A B A.B", "B C B.C", "C D C.D", "D ORDERS"],
            "{name}"
        );
        a.put(name, name);
        assert_eq!(d.receive("ORDERS", 1).trim(), name);
    }
    assert_eq!(d.depth("ORDERS"), 0, "a trace puts nothing");
    let table = a.ferry("route", &["NEAR"], "").succeeds();
    assert_has(table, &["NEAR, FAR", "QUIC", "would arrive on ORDERS at D"]);
}

#[test]
fn a_reply_to_alias_sends_the_reply_by_another_way() {
    let (a, b) = Root::temporary().two_sites();
    a.mqsc(
        "DEFINE QLOCAL(ANSWERS)\n\
         DEFINE QREMOTE(REPLY) RNAME(ANSWERS) RQMNAME(A.RELIEF)\n\
         DEFINE QREMOTE(A.RELIEF) RQMNAME(A)\n\
         DEFINE CHANNEL(RELIEF) CHLTYPE(RCVR)",
    );
    b.mqsc(&format!(
        "DEFINE QLOCAL(A.RELIEF) USAGE(XMITQ)\nDEFINE CHANNEL(RELIEF) CHLTYPE(SDR) XMITQ(A.RELIEF) {}",
        a.conname()
    ));
    a.ferry("put", &["ORDERS", "--reply-to", "REPLY"], "ask")
        .succeeds();
    let asked = &b.described("get", &["ORDERS", "--count", "1", "--wait", "60"])[0];
    assert_eq!(
        [&asked["reply_to_queue"], &asked["reply_to_qmgr"]],
        ["ANSWERS", "A.RELIEF"]
    );
    b.put("ANSWERS@A.RELIEF", "answer");
    assert_eq!(a.receive("ANSWERS", 1), "answer\n");
}

#[test]
fn requests_and_replies_cross_three_hops_while_the_middle_restarts() {
    const REQUESTS: usize = 40;
    let [a, mut b, mut c, d] = chain_of_four();
    thread::scope(|scope| {
        scope.spawn(|| {
            block_on(async {
                let connection = d.connect().await;
                let orders = connection.open("ORDERS").for_input().await.unwrap();
                for number in 0..REQUESTS {
                    let request = orders.get().syncpoint().wait(PATIENCE).await;
                    let request = request.unwrap().expect("a request comes");
                    assert_eq!(request.body, number.to_string());
                    let reply = Message::text(format!("done {number}"));
                    connection.reply(&request, reply).syncpoint().await.unwrap();
                    connection.commit().await.unwrap();
                    if number % 10 == 5 {
                        c.crash_and_restart();
                    }
                }
            })
        });
        a.mqsc("DEFINE QLOCAL(ANSWERS)");
        block_on(async {
            let connection = a.connect().await;
            for number in 0..REQUESTS {
                let mut request = Message::text(number.to_string());
                request.descriptor.msg_type = MessageType::REQUEST;
                request.descriptor.reply_to = Some("ANSWERS".parse().unwrap());
                connection.put("ORDERS@D", request).await.unwrap();
                if number % 10 == 0 {
                    b.crash_and_restart();
                }
            }
        });
    });
    let expected: String = (0..REQUESTS)
        .map(|number| format!("done {number}\n"))
        .collect();
    assert_eq!(a.receive("ANSWERS", REQUESTS as u32), expected);
    for (site, queue) in [
        (&a, "B"),
        (&b, "C"),
        (&c, "D"),
        (&d, "C"),
        (&c, "B"),
        (&b, "A"),
    ] {
        site.wait_until_empty(queue);
    }
    assert_eq!((a.depth("ANSWERS"), d.depth("ORDERS")), (0, 0));
}

#[test]
fn a_loop_ends_on_a_dead_letter_queue_with_its_cause() {
    let [a, b, _c] = Root::temporary().three_sites();
    a.mqsc("ALTER QMGR DEFXMITQ(B)");
    b.mqsc("ALTER QMGR DEFXMITQ(A)");
    a.ferry("route", &["ORDERS@NOWHERE"], "")
        .fails_with(Reason::ROUTING_LOOP, &["stops at A", "loop"]);
    a.put("ORDERS@NOWHERE", "round and round");
    let letter = &a.described("get", &[DEAD_LETTERS, "--count", "1", "--wait", "60"])[0];
    assert_eq!(letter["body"], "round and round");
    assert_eq!(letter["dead_letter"]["reason"], Reason::ROUTING_LOOP.code());
    assert_eq!(letter["dead_letter"]["qmgr"], "NOWHERE");
    a.wait_until_logged(Reason::ROUTING_LOOP);
    a.wait_until_empty("B");
    b.wait_until_empty("A");
}

#[test]
fn a_trace_names_the_hop_where_it_stops() {
    let [a, b, mut c] = Root::temporary().three_sites();
    let stops = |destination, reason, words: &[&str]| {
        a.ferry("route", &[destination], "")
            .fails_with(reason, words);
    };
    stops(
        "ORDERS@Z",
        Reason::UNKNOWN_REMOTE_Q_MGR,
        &["stops at A", "no route to Z"],
    );
    stops(
        "MISSING@C",
        Reason::UNKNOWN_OBJECT_NAME,
        &["stops at C", "MISSING"],
    );
    a.mqsc("DEFINE QREMOTE(Z) RQMNAME(Z) XMITQ(B)");
    stops(
        "ORDERS@Z",
        Reason::UNKNOWN_REMOTE_Q_MGR,
        &["stops at B", "no route to Z"],
    );

    c.mqsc("ALTER QLOCAL(ORDERS) MAXDEPTH(2)");
    c.put("ORDERS", &lines(0..2));
    stops("ORDERS@C", Reason::Q_FULL, &["stops at C"]);
    c.mqsc("ALTER QLOCAL(ORDERS) MAXDEPTH(9) PUT(DISABLED)");
    stops("ORDERS@C", Reason::PUT_INHIBITED, &["stops at C"]);

    b.mqsc("STOP CHANNEL(B.C) MODE(FORCE)");
    stops(
        "ORDERS@C",
        Reason::CHANNEL_NOT_AVAILABLE,
        &["stops at B, on channel B.C", "stopped"],
    );
    c.kill();
    b.mqsc("START CHANNEL(B.C)");
    stops(
        "ORDERS@C",
        Reason::HOST_NOT_AVAILABLE,
        &["stops at B, on channel B.C"],
    );
    assert_eq!(path(&a, "ORDERS@C"), ["A B A.B", "B C B.C"]);
}

#[test]
fn a_remote_queue_follows_an_alias_and_a_namesake_does_not_hide_defxmitq() {
    let [a, _b, c] = Root::temporary().three_sites();
    a.mqsc("DEFINE QREMOTE(FAR) RNAME(ORDERS) RQMNAME(C)");
    a.put("FAR", "by the alias\n");
    assert_eq!(c.receive("ORDERS", 1), "by the alias\n");
    a.mqsc("DELETE QREMOTE(C)\nDEFINE QLOCAL(C)\nALTER QMGR DEFXMITQ(B)");
    a.put("ORDERS@C", "by default\n");
    assert_eq!(c.receive("ORDERS", 1), "by default\n");
}
