//! `ferry check` and `ferry salvage`. The store's own tests try every file and every kind of damage.

use std::{fs, path::PathBuf};

use ferrymq_integration_tests::{QueueManager, Root, assert_has, lines};
use ferrymq_proto::Reason;

const DAMAGED: Reason = Reason::OBJECT_DAMAGED;

/// Oldest first.
fn files(site: &QueueManager, extension: &str) -> Vec<PathBuf> {
    let store = site.directory().join("store");
    let mut paths = Vec::from_iter(
        fs::read_dir(store)
            .unwrap()
            .map(|entry| entry.unwrap().path()),
    );
    paths.retain(|path| path.extension().is_some_and(|it| it == extension));
    paths.sort();
    paths
}

/// One start moves the journal's commits to a log, and the next moves that to a table and a blob file.
fn move_all_to_tables(site: &mut QueueManager) {
    site.crash_and_restart();
    site.crash_and_restart();
}

#[test]
fn a_damaged_body_is_named_and_only_it_is_lost() {
    let mut a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q) MAXDEPTH(77)");
    let bodies = ["a", "b", "c"].map(|letter| letter.repeat(3000) + "\n");
    bodies.iter().for_each(|body| a.put("Q", body));
    a.ferry("check", &[], "")
        .fails_with(Reason::Q_MGR_RUNNING, &["ferry stop A"]);
    move_all_to_tables(&mut a);
    a.stop();
    assert_has(
        a.ferry("check", &[], "").succeeds(),
        &["whole", "Messages: 3"],
    );
    assert_has(a.ferry("salvage", &[], "").succeeds(), &["left alone"]);

    let blob = files(&a, "blob").pop().unwrap();
    let mut bytes = fs::read(&blob).unwrap();
    let at = bytes
        .windows(8)
        .position(|window| window == b"bbbbbbbb")
        .unwrap();
    bytes[at] ^= 1;
    fs::write(&blob, &bytes).unwrap();
    let name = blob.file_name().unwrap().to_str().unwrap();
    a.ferry("check", &[], "")
        .fails_with(DAMAGED, &[name, "ferry salvage"]);
    a.start();
    a.ferry("browse", &["Q"], "").fails_with(DAMAGED, &[name]);
    a.stop();

    let report = a.ferry("salvage", &[], "").succeeds();
    assert_has(&report, &["Q: 2 saved, 1 lost"]);
    let kept = report
        .lines()
        .next()
        .unwrap()
        .split_once("kept in ")
        .unwrap()
        .1;
    assert_eq!(fs::read(PathBuf::from(kept).join(name)).unwrap(), bytes);
    a.start();
    assert_has(a.mqsc("DISPLAY QLOCAL(Q)"), &["MAXDEPTH(77)"]);
    assert_eq!(a.get("Q"), [&*bodies[0], &*bodies[2]].concat());
}

#[test]
fn a_partner_takes_a_salvage_for_a_restore() {
    let (a, mut b) = Root::temporary().two_sites();
    a.put("ORDERS", &lines(0..10));
    a.wait_until_empty("B");
    move_all_to_tables(&mut b);
    a.put("ORDERS", &lines(10..20));
    a.wait_until_empty("B");
    b.kill();
    let log = files(&b, "log").pop().unwrap();
    fs::write(&log, "").unwrap();
    fs::write(log.with_file_name("journal"), "").unwrap();
    let names = [log.file_name().unwrap().to_str().unwrap(), "journal"];
    b.ferry("run", &[], "").fails_with(DAMAGED, &names);

    assert_has(
        b.ferry("salvage", &[], "").succeeds(),
        &["ORDERS: 10 saved", "may be missing"],
    );
    b.start();
    a.wait_until_shown("DISPLAY CHSTATUS(A.B)", &["RESET CHANNEL"]);
    a.put("ORDERS", &lines(20..30));
    assert_eq!(b.get("ORDERS"), lines(0..10));
    a.mqsc("STOP CHANNEL(A.B) IGNSTATE(YES)\nRESET CHANNEL(A.B)\nSTART CHANNEL(A.B)");
    assert_eq!(b.receive("ORDERS", 10), lines(20..30));
}

#[test]
fn messages_outlive_the_loss_of_every_definition() {
    let mut a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q)");
    a.crash_and_restart();
    a.put("Q", &lines(0..10));
    a.kill();
    for path in [files(&a, "sst"), files(&a, "blob")].concat() {
        fs::remove_file(path).unwrap();
    }
    let report = a.ferry("salvage", &[], "").succeeds();
    assert_has(&report, &["10 saved", "defaults of a new queue manager"]);
    let queue = report
        .lines()
        .find_map(|line| line.strip_suffix(": 10 saved, 0 lost"))
        .unwrap();
    a.start();
    assert_eq!(a.get(queue), lines(0..10));
}

fn flip(path: &PathBuf, at: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_sender_whose_removals_are_lost_is_held_though_its_position_is_current() {
    let (mut a, b) = Root::temporary().two_sites();
    a.mqsc("STOP CHANNEL(A.B)");
    a.put("ORDERS", &lines(0..1000));
    move_all_to_tables(&mut a);
    a.mqsc("START CHANNEL(A.B)");
    a.wait_until_empty("B");
    move_all_to_tables(&mut a);
    a.put("ORDERS", &lines(1000..1001));
    assert_eq!(b.receive("ORDERS", 1001), lines(0..1001));
    a.wait_until_empty("B");
    a.stop();
    flip(&files(&a, "sst").pop().unwrap(), 50);
    fs::write(a.directory().join("notes.txt"), "mine").unwrap();

    assert_has(a.ferry("salvage", &[], "").succeeds(), &["is held"]);
    assert!(a.directory().join("notes.txt").exists());
    a.start();
    a.mqsc("START CHANNEL(A.B) IGNSTATE(YES)");
    a.wait_until_shown("DISPLAY CHSTATUS(A.B)", &["A was salvaged"]);
    a.crash_and_restart();
    a.wait_until_shown("DISPLAY CHSTATUS(A.B)", &["A was salvaged"]);
    a.mqsc("STOP CHANNEL(A.B) MODE(FORCE)");
    a.wait_until_shown("DISPLAY CHSTATUS(A.B)", &["STATUS(STOPPED)"]);
    a.mqsc("CLEAR QLOCAL(B)\nRESET CHANNEL(A.B) SEQNUM(1002)\nSTART CHANNEL(A.B)");
    a.put("ORDERS", "next\n");
    assert_eq!(b.receive("ORDERS", 1), "next\n");
}

#[test]
fn a_receiver_that_loses_its_identity_is_still_itself() {
    let (a, mut b) = Root::temporary().two_sites();
    a.put("ORDERS", &lines(0..20));
    a.wait_until_empty("B");
    b.stop();
    flip(&files(&b, "sst")[0], 100);
    assert_has(
        b.ferry("salvage", &[], "").succeeds(),
        &["defaults of a new"],
    );
    b.start();
    b.mqsc(&format!(
        "DEFINE LISTENER(AGAIN) TRPTYPE(TCP) IPADDR('127.0.0.1') PORT({})\nSTART LISTENER(AGAIN)",
        b.port().number()
    ));
    a.put("ORDERS", &lines(20..30));
    assert_eq!(b.receive("ORDERS", 30), lines(0..30));
}

#[test]
fn without_a_store_the_advice_is_to_restore() {
    let mut a = Root::temporary().start("A");
    a.stop();
    fs::remove_dir_all(a.directory().join("store")).unwrap();
    a.ferry("salvage", &[], "")
        .fails_with(DAMAGED, &["no tables or logs", "Restore a backup"]);
}
