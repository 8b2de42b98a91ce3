//! A message that arrives over a channel starts a program, through `ferry trigger-monitor`.

use std::{fs, process::Stdio};

use ferrymq_integration_tests::{Process, QueueManager, Root, lines, wait_until};

/// A shell that read this as a command would leave a file.
const TRIGGER_DATA: &str = "$(touch ran); touch ran";

/// Records what it was told, and drains the queue.
const WORKER: &str = r#"
printf '%s\n' "$FERRY_TRIGGER_DATA" >> starts
printf '%s' "$2" > argument
exec "$1" get "$FERRY_QMGR" "$FERRY_QUEUE" >> taken
"#;

#[test]
fn each_arrival_on_the_empty_queue_starts_the_program() {
    let (a, b) = sites(WORKER);
    let monitor = start_monitor(&b);
    for count in 1..=2 {
        a.put("ORDERS", &lines(count - 1..count));
        wait_until_taken(&b, count);
    }
    monitor.stop("the monitor");

    assert_eq!(read(&b, "starts"), format!("{TRIGGER_DATA}\n").repeat(2));
    assert!(!b.root().path().join("ran").exists());
    let argument = read(&b, "argument");
    assert_eq!(argument.len(), 732, "{argument:?}");
    let fields = [0..4, 8..56, 56..104, 104..168, 684..732].map(|at| argument[at].trim_end());
    assert_eq!(fields, ["TMC", "ORDERS", "WORKER", TRIGGER_DATA, "B"]);
}

#[test]
fn what_arrived_before_a_restart_starts_it_once_a_monitor_runs() {
    let (a, mut b) = sites(WORKER);
    a.put("ORDERS", &lines(0..5));
    a.wait_until_empty("B");
    b.crash_and_restart();
    let monitor = start_monitor(&b);
    wait_until_taken(&b, 5);
    monitor.stop("the monitor");
    assert_eq!(read(&b, "starts").lines().count(), 1);
}

#[test]
fn a_monitor_outlasts_a_crash_of_its_queue_manager() {
    let (a, mut b) = sites(WORKER);
    let monitor = start_monitor(&b);
    b.kill();
    a.put("ORDERS", &lines(0..1));
    b.start();
    wait_until_taken(&b, 1);
    monitor.stop("the monitor");
}

#[test]
fn a_program_that_dies_without_draining_the_queue_is_started_again() {
    let fails_once = "[ -e failed ] || { echo once > failed; kill -KILL $$; }";
    let (a, b) = sites(&format!("{fails_once}{WORKER}"));
    let monitor = start_monitor(&b);
    a.put("ORDERS", &lines(0..1));
    wait_until_taken(&b, 1);
    monitor.stop("the monitor");
    assert_eq!(read(&b, "failed"), "once\n");
}

fn sites(script: &str) -> (QueueManager, QueueManager) {
    let root = Root::temporary();
    let (a, b) = root.two_sites();
    fs::write(root.path().join("worker.sh"), script).unwrap();
    let ferry = root.command();
    let ferry = ferry.get_program().display();
    b.mqsc(&format!(
        "DEFINE QLOCAL(INITQ)\n\
         DEFINE PROCESS(WORKER) APPLICID('/bin/sh worker.sh \"{ferry}\"')\n\
         ALTER QLOCAL(ORDERS) TRIGGER INITQ(INITQ) PROCESS(WORKER) TRIGDATA('{TRIGGER_DATA}')\n"
    ));
    (a, b)
}

fn start_monitor(b: &QueueManager) -> Process {
    let mut command = b.root().command();
    command
        .args(["trigger-monitor", "B", "INITQ"])
        .current_dir(b.root().path())
        .stdin(Stdio::null());
    let monitor = Process::spawn(&mut command);
    wait_until("the monitor listens", || readers(b, "INITQ", 1));
    monitor
}

/// Also waits for the program to let go of the queue, since only then can it be triggered again.
#[track_caller]
fn wait_until_taken(b: &QueueManager, count: u32) {
    wait_until("the program has taken them", || {
        read(b, "taken") == lines(0..count) && readers(b, "ORDERS", 0)
    });
    assert_eq!(b.depth("ORDERS"), 0);
}

fn readers(b: &QueueManager, queue: &str, count: u32) -> bool {
    b.mqsc(&format!("DISPLAY QSTATUS({queue}) ALL"))
        .contains(&format!("IPPROCS({count})"))
}

fn read(b: &QueueManager, name: &str) -> String {
    fs::read_to_string(b.root().path().join(name)).unwrap_or_default()
}
