use std::{fs, process::Child};

use rustix::process::Signal;

use crate::fixture::*;

const INITQ: &str = "SYSTEM.DEFAULT.INITIATION.QUEUE";

/// Dropping it kills the process.
struct Monitor(Option<Child>);

impl Monitor {
    fn start(home: &Home) -> Self {
        let mut command = home.command("trigger-monitor QM");
        command.env("FERRY", env!("CARGO_BIN_EXE_ferry"));
        let monitor = Self(Some(command.spawn().unwrap()));
        eventually(|| {
            let status = home.feed("mqsc QM", format!("DISPLAY QLOCAL({INITQ}) IPPROCS"));
            status.ok().contains("IPPROCS(1)")
        });
        monitor
    }

    fn end(mut self) -> Ran {
        let child = self.0.take().unwrap();
        signal(child.id(), Signal::TERM);
        finish(child)
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            drop(child.kill());
            drop(child.wait());
        }
    }
}

fn home_with(process: &str, queue: &str, script: &str) -> Home {
    let home = Home::with(&format!(
        "DEFINE PROCESS(P) {process}\nDEFINE QLOCAL(Q) TRIGGER PROCESS(P) INITQ({INITQ}) {queue}"
    ));
    home.file("my app", script);
    home
}

fn read(home: &Home, name: &str) -> String {
    fs::read_to_string(home.path().join(name)).unwrap_or_default()
}

const APP: &str = r#"APPLICID('sh "my app"')"#;
const DRAIN: &str = r#""$FERRY" get "$FERRY_QMGR" "$FERRY_QUEUE" >> got"#;

#[test]
fn trigger_data_and_user_data_stay_text() {
    let process = format!("{APP} ENVRDATA('\"a b\" $HOME >x') USERDATA('`touch x`')");
    let script = r#"printf '%s\n' "$@" "$FERRY_TRIGGER_DATA" "$FERRY_USER_DATA" > seen; "#;
    let home = home_with(
        &process,
        "TRIGDATA('$(touch x); ''')",
        &(script.to_owned() + DRAIN),
    );
    home.feed("put QM Q", "1\n").ok();
    let trigger = &home.queue()["trigger"];
    assert!(trigger["blocked"] == true, "{trigger}");
    assert!(home.run("status QM").ok().contains("no trigger monitor"));

    let monitor = Monitor::start(&home);
    eventually(|| read(&home, "got") == "1\n");
    let seen = read(&home, "seen");
    let (mqtmc2, rest) = seen.split_once('\n').unwrap();
    assert_eq!((mqtmc2.len(), &mqtmc2[..10]), (732, "TMC    2Q "));
    assert_eq!(mqtmc2[104..168].trim_end(), "$(touch x); '");
    assert_eq!(rest, "a b\n$HOME\n>x\n$(touch x); '\n`touch x`\n");
    assert!(!home.path().join("x").exists());
    monitor.end().ok();
}

#[test]
fn a_program_that_dies_without_draining_is_run_again_with_growing_gaps() {
    let home = home_with(APP, "", "date +%s%N >> runs; exit 3");
    let _monitor = Monitor::start(&home);
    home.feed("put QM Q", "1\n").ok();
    eventually(|| read(&home, "runs").lines().count() >= 4);
    let runs: Vec<u64> = read(&home, "runs")
        .lines()
        .map(|it| it.parse().unwrap())
        .collect();
    let gap_ms = |run: usize| (runs[run] - runs[run - 1]) / 1_000_000;
    assert!(gap_ms(2) >= 950 && gap_ms(3) >= 1950, "{runs:?}");
    assert_eq!(
        home.queue()["trigger"]["last_failure"],
        "\"sh\" exited with code 3"
    );
    assert!(home.run("status QM").ok().contains("exited with code 3"));
}

#[test]
fn what_cannot_be_started_is_dead_lettered_once() {
    for (process, reason) in [
        ("APPLICID('./absent')", 265),
        ("APPLICID(X) APPLTYPE(CICS)", 267),
    ] {
        let home = home_with(process, "", "");
        let _monitor = Monitor::start(&home);
        home.feed(&format!("put QM {INITQ}"), "junk\n").ok();
        home.feed("put QM Q", "1\n").ok();
        eventually(|| home.queue()["trigger"]["fired"].as_u64() >= Some(3));
        let letters = home.run("dlq list QM --json").json_lines();
        let reasons: Vec<_> = letters
            .iter()
            .map(|it| &it["dead_letter"]["reason"])
            .collect();
        assert_eq!(reasons, [266, reason]);
        assert_eq!(letters[0]["body"], "junk");
        let failure = home.queue()["trigger"]["last_failure"].to_string();
        assert!(failure.contains(&reason.to_string()), "{failure}");
    }
}

#[test]
fn background_programs_run_together_and_end_with_the_monitor() {
    let process = format!("{APP} ENVRDATA('&')");
    let home = home_with(
        &process,
        "TRIGTYPE(EVERY)",
        "echo $$ >> runs; exec sleep 100",
    );
    let monitor = Monitor::start(&home);
    home.feed("put QM Q", "1\n2\n3\n").ok();
    eventually(|| read(&home, "runs").lines().count() == 3);
    // The programs hold its output open, so this returns only once they have gone too.
    monitor.end().ok();
}

#[test]
fn the_monitor_outlasts_its_queue_manager() {
    let home = home_with(APP, "", DRAIN);
    let monitor = Monitor::start(&home);
    home.run("stop QM").ok();
    home.run("start QM").ok();
    home.feed("put QM Q", "1\n").ok();
    eventually(|| read(&home, "got") == "1\n" && home.queue()["depth"] == 0);
    signal(home.running()[0], Signal::KILL);
    eventually(|| home.running().is_empty());
    home.run("start QM").ok();
    home.feed("put QM Q", "2\n").ok();
    eventually(|| read(&home, "got").ends_with("2\n"));
    monitor.end().ok();
    home.run("trigger-monitor QM NONE").fails_with(&["2085"]);
}
