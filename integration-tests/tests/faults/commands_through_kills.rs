//! One `ferry get` prints each message once, however often its queue manager dies under it.

use std::{
    fs,
    io::{self, PipeReader, Read, Write},
    ops::Range,
};

use ferrymq_client::{Id, Message};
use ferrymq_integration_tests::{Process, QueueManager, Root, block_on, wait_for};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use tempfile::NamedTempFile;

const LINE_BYTES: usize = 1000;

/// A `ferry get` that writes to a pipe. While the test does not read, it stays between a write and
/// its commit, since a batch is more than the pipe holds.
struct Get {
    process: Process,
    pipe: PipeReader,
    printed: Vec<u8>,
    stderr: NamedTempFile,
}

impl Get {
    fn start(queue_manager: &QueueManager, arguments: &str) -> Self {
        let (pipe, stdout) = io::pipe().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        let mut command = queue_manager.root().command();
        command.args(["get", queue_manager.name()]);
        command.args(arguments.split_whitespace());
        command.stdout(stdout).stderr(stderr.reopen().unwrap());
        Self {
            process: Process::spawn(&mut command),
            pipe,
            printed: Vec::new(),
            stderr,
        }
    }

    #[track_caller]
    fn read_to(&mut self, bytes: usize) {
        let more = (bytes - self.printed.len()) as u64;
        let read = (&self.pipe).take(more).read_to_end(&mut self.printed);
        assert_eq!(read.unwrap() as u64, more, "{}", self.said());
    }

    /// Returns what it said on standard error.
    #[track_caller]
    fn ends(mut self, code: i32, expected: impl AsRef<[u8]>) -> String {
        self.pipe.read_to_end(&mut self.printed).unwrap();
        let status = wait_for("get ends", || self.process.ended());
        assert_eq!(status.code(), Some(code), "{}", self.said());
        let (printed, expected) = (&self.printed, expected.as_ref());
        let same = printed.iter().zip(expected).take_while(|(a, b)| a == b);
        let (same, length) = (same.count(), expected.len());
        assert_eq!((same, printed.len()), (length, length), "{}", self.said());
        self.said()
    }

    fn said(&self) -> String {
        fs::read_to_string(self.stderr.path()).unwrap()
    }
}

fn lines(numbers: Range<usize>) -> String {
    let line = |number| format!("{number:<0$}\n", LINE_BYTES - 1);
    numbers.map(line).collect()
}

fn holding(numbers: Range<usize>) -> QueueManager {
    let b = Root::temporary().start("B");
    b.mqsc("DEFINE QLOCAL(Q)");
    b.put("Q", &lines(numbers));
    b
}

#[test]
fn every_line_is_printed_once_while_the_receiver_is_killed_again_and_again() {
    const KILLS: usize = 12;
    const ROUND: usize = 1500;
    let total = (KILLS + 1) * ROUND;
    let (a, mut b) = Root::temporary().two_sites();
    a.lift_depth_limit("B");
    b.lift_depth_limit("ORDERS");
    let (stdin, mut input) = io::pipe().unwrap();
    let mut put = Process::spawn(a.root().command().args(["put", "A", "ORDERS"]).stdin(stdin));
    let mut send = |round: usize| {
        let lines = lines(round * ROUND..(round + 1) * ROUND);
        input.write_all(lines.as_bytes()).unwrap();
    };

    let mut get = Get::start(
        &b,
        &format!("ORDERS --count {total} --wait 60 --reconnect 60"),
    );
    send(0);
    for round in 0..KILLS {
        // Some kills find it writing, and the others committing or waiting.
        let unread = if round % 2 == 0 { 700 + round } else { 0 };
        get.read_to(((round + 1) * ROUND - unread) * LINE_BYTES);
        send(round + 1);
        b.crash_and_restart();
    }
    drop(input);
    put.succeeds("put");
    let said = get.ends(0, lines(0..total));
    assert_eq!(said.matches("reconnected").count(), KILLS, "{said}");
    a.wait_until_empty("B");
    assert_eq!(b.depth("ORDERS"), 0);
}

#[test]
fn what_was_printed_is_removed_from_behind_newcomers_and_without_what_others_took() {
    let mut b = holding(0..0);
    // The pipe cannot hold the first line, so even a batch of one stays uncommitted.
    let input = "y".repeat(200_000) + "\n" + &lines(0..210);
    b.put("Q", &input);
    let mut get = Get::start(&b, "Q --count 200");
    get.read_to(1);
    b.crash_and_restart();
    b.receive("Q", 1);

    // It has the id and the length of a printed message, and stands before it.
    let second = &b.described("browse", &["Q", "--count", "1"])[0];
    let mut twin = Message::new("x".repeat(LINE_BYTES - 1));
    twin.descriptor.msg_id = second["msg_id"].as_str().unwrap().parse::<Id>().unwrap();
    twin.descriptor.priority = Some(9);
    block_on(async { b.connect().await.put("Q", twin).await.unwrap() });

    get.pipe.read_to_end(&mut get.printed).unwrap();
    let printed = String::from_utf8(get.printed.clone()).unwrap();
    get.ends(0, &printed);
    assert_eq!(printed.lines().count(), 200);
    let (twin, all) = ("x".repeat(LINE_BYTES - 1) + "\n", printed + &b.get("Q"));
    assert_eq!(all.matches(&twin).count(), 1);
    assert!(all.replace(&twin, "") == input);
}

#[test]
fn a_large_message_goes_on_from_where_it_was_before_any_other() {
    let mut b = holding(0..3);
    let file = b.root().path().join("large");
    let large = lines(0..24_000);
    fs::write(&file, &large).unwrap();
    let put = ["Q", "--segment", "--file", file.to_str().unwrap()];
    b.ferry("put", &put, "").succeeds();
    b.put("Q", "after\nleft\n");

    let mut get = Get::start(&b, "Q --complete --count 6");
    get.read_to(2 << 20);
    b.crash_and_restart();
    b.ferry("put", &["Q", "--priority", "9"], "urgent\n")
        .succeeds();
    get.read_to(14 << 20);
    b.crash_and_restart();
    let said = get.ends(0, lines(0..3) + &large + "\nurgent\nafter\n");
    assert_eq!(said.matches("reconnected").count(), 2, "{said}");
    assert_eq!(b.get("Q"), "left\n");
}

#[test]
fn a_group_goes_on_from_where_it_was_and_is_removed_whole() {
    let mut b = holding(0..3);
    b.mqsc("ALTER QLOCAL(Q) MAXDEPTH(20000)");
    for group in [3..9000, 9000..9500] {
        b.ferry("put", &["Q", "--group"], &lines(group)).succeeds();
    }
    let mut get = Get::start(&b, "Q --group");
    get.read_to(100 * LINE_BYTES);
    b.crash_and_restart();
    b.ferry("put", &["Q", "--priority", "9"], "urgent\n")
        .succeeds();
    get.read_to(9100 * LINE_BYTES);
    b.crash_and_restart();
    let said = get.ends(0, lines(0..9000) + "urgent\n" + &lines(9000..9500));
    assert_eq!(said.matches("reconnected").count(), 2, "{said}");
    assert_eq!(b.depth("Q"), 0);
}

#[test]
fn converted_messages_are_recognised() {
    for options in ["", "--complete"] {
        let mut b = holding(0..0);
        let input = lines(0..300).replace("  ", "é");
        b.ferry("put", &["Q", "--segment"], &input).succeeds();
        let arguments = format!("Q --convert 819 {options}");
        let mut get = Get::start(&b, &arguments);
        get.read_to(LINE_BYTES);
        b.crash_and_restart();
        get.ends(0, input.chars().map(|it| it as u8).collect::<Vec<_>>());
        assert_eq!(b.depth("Q"), 0);
    }
}

#[test]
fn an_immediate_stop_repeats_nothing() {
    let b = holding(0..600);
    let mut get = Get::start(&b, "Q --reconnect 60");
    get.read_to(LINE_BYTES);
    b.ferry("stop", &["--immediate"], "").succeeds();
    let root = b.root().clone();
    let mut again = Process::spawn(
        root.command()
            .args(["run", "B"])
            .stderr(tempfile::tempfile().unwrap()),
    );
    assert!(get.ends(0, lines(0..600)).contains("2162"));
    assert_eq!(b.depth("Q"), 0);
    assert_eq!(again.ended(), None);
}

#[test]
fn a_failed_write_of_the_commit_repeats_nothing() {
    let b = holding(0..600);
    let limit_file_size = |current| {
        let (process, maximum) = (Pid::from_raw(b.process_id() as i32), None);
        prlimit(process, Resource::Fsize, Rlimit { current, maximum }).unwrap();
    };
    let mut get = Get::start(&b, "Q --reconnect 60");
    get.read_to(LINE_BYTES);
    limit_file_size(Some(0));
    let stderr = get.stderr.path().to_owned();
    std::thread::scope(|scope| {
        scope.spawn(|| get.ends(0, lines(0..600)));
        wait_for("get is told of the failure", || {
            fs::read_to_string(&stderr).unwrap().find("5002")
        });
        limit_file_size(None);
    });
    assert_eq!(b.depth("Q"), 0);
}

#[test]
fn if_it_does_not_come_back_the_error_says_how_many_may_come_again() {
    for (option, tries) in [("0", false), ("0.2", true)] {
        let mut b = holding(0..0);
        let line = "x".repeat(500_000) + "\n";
        b.put("Q", &line);
        let mut get = Get::start(&b, &format!("Q --reconnect {option}"));
        get.read_to(1);
        b.kill();
        let said = get.ends(1, &line);
        assert!(said.contains("0 messages; up to 1 more"), "{said}");
        assert_eq!(said.contains("reconnecting"), tries, "{said}");
        b.start();
        assert_eq!(b.depth("Q"), 1);
    }
}
