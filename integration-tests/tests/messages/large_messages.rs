//! Size limits count only the user's bytes, and a file of any size crosses in segments.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use ferrymq_integration_tests::{Outcome, Process, QueueManager, Root, noise};
use ferrymq_proto::Reason;

const DEFAULT_MAXMSGL: u64 = 4_194_304;
const LARGEST_MAXMSGL: u64 = 104_857_600;

#[test]
fn a_message_of_exactly_the_default_limit_crosses_default_definitions() {
    let [a, _b, mut c] = Root::temporary().three_sites();
    let over = file_of(&a, DEFAULT_MAXMSGL + 1);
    put(&a, &over, &["ORDERS@C"]).fails_with(Reason::MSG_TOO_BIG_FOR_Q, &["MAXMSGL"]);

    let file = file_of(&a, DEFAULT_MAXMSGL);
    let headers = ["--property", "kind=scan", "--reply-to", "REPLIES"];
    put(&a, &file, &[&["ORDERS@C"][..], &headers].concat()).succeeds();
    c.wait_for_depth("ORDERS", 1);
    c.crash_and_restart();
    assert_receives(&c, &file, &[]);
}

#[test]
fn a_single_message_of_100_mib_crosses_a_channel() {
    let (a, mut b) = Root::temporary().two_sites();
    for (site, queue, kind) in [(&a, "B", "SDR"), (&b, "ORDERS", "RCVR")] {
        site.mqsc(&format!(
            "ALTER QMGR MAXMSGL({LARGEST_MAXMSGL})\n\
             ALTER QLOCAL({queue}) MAXMSGL({LARGEST_MAXMSGL})\n\
             ALTER CHANNEL(A.B) CHLTYPE({kind}) MAXMSGL({LARGEST_MAXMSGL})\n"
        ));
    }
    let file = file_of(&a, LARGEST_MAXMSGL);
    put(&a, &file, &["ORDERS"]).succeeds();
    a.wait_until_empty("B");
    b.crash_and_restart();
    assert_eq!(b.depth("ORDERS"), 1);
    assert_receives(&b, &file, &[]);
}

#[test]
fn a_segmented_file_crosses_two_hops_and_three_restarts_byte_for_byte() {
    let [mut a, mut b, mut c] = Root::temporary().three_sites();
    b.mqsc("STOP CHANNEL(B.C)");
    let length = 30_000_001;
    let file = file_of(&a, length);
    put(&a, &file, &["ORDERS@C", "--segment"]).succeeds();
    a.crash_and_restart();
    a.wait_until_empty("B");
    b.crash_and_restart();
    assert!(b.depth("C") >= length.div_ceil(DEFAULT_MAXMSGL));
    b.mqsc("START CHANNEL(B.C)");
    b.wait_until_empty("C");
    c.crash_and_restart();
    assert_receives(&c, &file, &["--complete"]);
}

fn file_of(site: &QueueManager, length: u64) -> PathBuf {
    let path = site.root().path().join(format!("{length}.sent"));
    noise::write_file(&path, length).unwrap();
    path
}

fn put(site: &QueueManager, file: &Path, arguments: &[&str]) -> Outcome {
    let file = ["--file", file.to_str().unwrap()];
    site.ferry("put", &[arguments, &file].concat(), "")
}

/// One get from ORDERS must yield the whole file, and empty the queue.
#[track_caller]
fn assert_receives(site: &QueueManager, sent: &Path, options: &[&str]) {
    let received = sent.with_extension("received");
    let mut get = site.root().command();
    get.args(["get", site.name(), "ORDERS", "--raw", "--count", "1"])
        .args(options)
        .stdout(File::create(&received).unwrap());
    Process::spawn(&mut get).succeeds("ferry get");
    assert_eq!(noise::first_difference(sent, &received).unwrap(), None);
    assert_eq!(site.depth("ORDERS"), 0);
}
