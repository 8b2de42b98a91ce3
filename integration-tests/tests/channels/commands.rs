//! START, STOP, PING and RESET, and the attributes that CHSTATUS shows in effect.

use ferrymq_integration_tests::{QueueManager, Root, assert_has, lines, wait_until};
use ferrymq_proto::Reason;

const STATUS: &str = "DISPLAY CHSTATUS(A.B) ALL";

fn sites(sending: &str, receiving: &str) -> (QueueManager, QueueManager) {
    let (a, b) = Root::temporary().two_sites();
    a.mqsc(&format!("ALTER CHANNEL(A.B) CHLTYPE(SDR) {sending}"));
    b.mqsc(&format!("ALTER CHANNEL(A.B) CHLTYPE(RCVR) {receiving}"));
    (a, b)
}

#[track_caller]
fn counter(site: &QueueManager, keyword: &str) -> u64 {
    let shown = site.mqsc(STATUS);
    let (_, rest) = shown.split_once(&format!(" {keyword}(")).expect(&shown);
    rest[..rest.find(')').unwrap()].parse().unwrap()
}

#[test]
fn stopped_survives_a_restart_at_either_end() {
    let (mut a, mut b) = Root::temporary().two_sites();
    for (mode, numbers) in [
        ("QUIESCE", 0..500),
        ("FORCE", 500..1000),
        ("TERMINATE", 1000..1500),
    ] {
        a.put("ORDERS", &lines(numbers));
        a.mqsc(&format!("STOP CHANNEL(A.B) MODE({mode})"));
        let stopped = a.wait_for_state("A.B", "STOPPED");
        if mode == "QUIESCE" {
            assert_eq!(stopped["in_doubt"], 0);
        }
        a.crash_and_restart();
        assert_eq!(a.channel("A.B")["state"], "STOPPED");
        a.mqsc("START CHANNEL(A.B)");
    }
    assert_eq!(b.receive("ORDERS", 1500), lines(0..1500));

    b.mqsc("STOP CHANNEL(A.B)");
    b.crash_and_restart();
    a.put("ORDERS", "held\n");
    wait_until("the sender says why", || {
        a.channel("A.B").to_string().contains("A.B on B is stopped")
    });
    assert_eq!(b.channel("A.B")["state"], "STOPPED");
    assert_eq!(b.depth("ORDERS"), 0);
    b.mqsc("START CHANNEL(A.B)");
    assert_eq!(b.receive("ORDERS", 1), "held\n");
}

#[test]
fn an_inactive_channel_starts_for_the_next_message() {
    let (a, b) = sites("DISCINT(1)", "");
    a.put("ORDERS", "first\n");
    assert_eq!(b.receive("ORDERS", 1), "first\n");
    for end in [&a, &b] {
        end.wait_for_state("A.B", "INACTIVE");
    }
    a.mqsc("ALTER CHANNEL(A.B) CHLTYPE(SDR) DISCINT(0)");
    a.put("ORDERS", "second\n");
    assert_eq!(b.receive("ORDERS", 1), "second\n");
    a.mqsc("STOP CHANNEL(A.B) STATUS(INACTIVE)");
    a.wait_for_state("A.B", "INACTIVE");
    a.put("ORDERS", "third\n");
    assert_eq!(b.receive("ORDERS", 1), "third\n");
}

#[test]
fn ping_tests_the_way_and_moves_nothing() {
    let (a, mut b) = Root::temporary().two_sites();
    a.mqsc("STOP CHANNEL(A.B)");
    a.put("ORDERS", "waits\n");
    assert_has(a.mqsc("PING CHANNEL(A.B) DATALEN(1000)"), &["AMQ8020"]);
    assert_eq!(a.channel("A.B")["state"], "STOPPED");
    assert_eq!((a.depth("B"), b.depth("ORDERS")), (1, 0));
    b.mqsc_fails("PING CHANNEL(A.B)", &["does not dial"]);
    b.mqsc("DELETE CHANNEL(A.B)");
    a.mqsc_fails("PING CHANNEL(A.B)", &["A.B on B is not defined"]);
    b.kill();
    a.mqsc_fails(
        "PING CHANNEL(A.B)",
        &[&Reason::HOST_NOT_AVAILABLE.to_string()],
    );
}

#[test]
fn both_ends_take_a_reset() {
    let (a, b) = Root::temporary().two_sites();
    a.put("ORDERS", &lines(0..3));
    b.wait_until_shown(STATUS, &["LSTSEQNO(3)"]);
    a.mqsc_fails("RESET CHANNEL(A.B)", &["is running"]);
    a.mqsc("STOP CHANNEL(A.B)");
    a.wait_for_state("A.B", "STOPPED");
    a.mqsc("RESET CHANNEL(A.B) SEQNUM(500)");
    assert_has(a.mqsc(STATUS), &["RESETSEQ(500)"]);
    a.put("ORDERS", &lines(3..4));
    a.mqsc("START CHANNEL(A.B)");
    a.wait_until_shown(STATUS, &["LSTSEQNO(500)", "RESETSEQ(NO)"]);
    b.wait_until_shown(STATUS, &["LSTSEQNO(500)"]);
    assert_eq!(b.get("ORDERS"), lines(0..4));
}

#[test]
fn status_shows_the_agreed_terms_and_counts_the_traffic() {
    let (a, b) = sites(
        "BATCHSZ(20) MAXMSGL(9000)",
        "BATCHSZ(10) MAXMSGL(70000) NPMSPEED(NORMAL)",
    );
    a.ferry("put", &["ORDERS", "--batch", "95"], &lines(0..95))
        .succeeds();
    let terms = [
        "BATCHSZ(10)",
        "MAXMSGL(9000)",
        "NPMSPEED(NORMAL)",
        "COMPMSG(NONE)",
        "TRANSPORT(QUIC)",
    ];
    for (end, partner) in [(&a, "RQMNAME(B)"), (&b, "RQMNAME(A)")] {
        end.wait_until_shown(
            STATUS,
            &[" MSGS(95)", "LSTSEQNO(95)", "INDOUBT(NO)", "NETTIME("],
        );
        assert_has(end.mqsc(STATUS), &[&terms[..], &[partner]].concat());
        assert_eq!(counter(end, "BATCHES"), 10);
    }
    assert!(counter(&a, "BYTSSENT") > lines(0..95).len() as u64);
}

#[test]
fn a_batch_closes_at_batchlim_and_waits_for_batchint() {
    let (a, b) = sites("BATCHLIM(2)", "");
    let text = format!("{}\n", "x".repeat(1100)).repeat(10);
    a.ferry("put", &["ORDERS", "--batch", "10"], &text)
        .succeeds();
    a.wait_until_shown(STATUS, &[" MSGS(10)", "BATCHES(5)"]);
    assert_eq!(b.get("ORDERS"), text);

    let (a, b) = sites("BATCHSZ(3) BATCHINT(600000)", "");
    a.mqsc("START CHANNEL(A.B)");
    a.wait_for_state("A.B", "RUNNING");
    for number in 0..3 {
        a.put("ORDERS", &lines(number..number + 1));
    }
    a.wait_until_shown(STATUS, &[" MSGS(3)", "BATCHES(1)"]);
    assert_eq!(b.get("ORDERS"), lines(0..3));
}

#[test]
fn compression_needs_both_ends_and_shrinks_the_traffic() {
    let text = format!("{}\n", "sameness ".repeat(1000)).repeat(50);
    for (sending, receiving, agreed) in [
        ("ZLIBFAST", "ANY", "ZLIBFAST"),
        ("ZLIBHIGH,ZLIBFAST", "ZLIBFAST,ZLIBHIGH", "ZLIBHIGH"),
        ("ZLIBFAST", "NONE", "NONE"),
    ] {
        let (a, b) = sites(
            &format!("COMPMSG({sending})"),
            &format!("COMPMSG({receiving})"),
        );
        a.put("ORDERS", &text);
        assert_eq!(b.receive("ORDERS", 50), text);
        assert_has(a.mqsc(STATUS), &[&format!("COMPMSG({agreed})")]);
        let shrunk = counter(&a, "BYTSSENT") < text.len() as u64 / 5;
        assert_eq!(shrunk, agreed != "NONE", "{}", a.mqsc(STATUS));
    }
}

#[test]
fn fast_messages_take_no_sequence_number() {
    for (speed, last) in [("FAST", "LSTSEQNO(0)"), ("NORMAL", "LSTSEQNO(20)")] {
        let (a, b) = sites(&format!("NPMSPEED({speed})"), "");
        a.ferry("put", &["ORDERS", "--non-persistent"], &lines(0..20))
            .succeeds();
        assert_eq!(b.receive("ORDERS", 20), lines(0..20));
        b.wait_until_shown(STATUS, &[" MSGS(20)", last]);
    }
}

#[test]
fn a_sender_stops_when_its_retries_run_out() {
    let (a, mut b) = sites("SHORTRTY(1) SHORTTMR(1) LONGRTY(1) LONGTMR(1)", "");
    b.stop();
    a.put("ORDERS", "waits\n");
    let stopped = a.wait_for_state("A.B", "STOPPED");
    assert_has(stopped, &["START CHANNEL"]);
    b.start();
    a.mqsc("START CHANNEL(A.B)");
    assert_eq!(b.receive("ORDERS", 1), "waits\n");
}

#[test]
fn a_trigger_chooses_among_the_channels_of_a_transmission_queue() {
    let (a, b) = Root::temporary().two_sites();
    b.mqsc("DEFINE CHANNEL(SPARE) CHLTYPE(RCVR)");
    a.mqsc(&format!(
        "DEFINE CHANNEL(SPARE) CHLTYPE(SDR) XMITQ(B) {}\n\
         ALTER QLOCAL(B) TRIGGER TRIGTYPE(FIRST) INITQ(SYSTEM.CHANNEL.INITQ) TRIGDATA(SPARE)",
        b.conname()
    ));
    a.put("ORDERS", "triggered\n");
    assert_eq!(b.receive("ORDERS", 1), "triggered\n");
    assert_eq!(a.channel("SPARE")["state"], "RUNNING");
    assert_eq!(a.channel("A.B")["state"], "INACTIVE");
    assert_eq!(a.depth("SYSTEM.CHANNEL.INITQ"), 0);
}
