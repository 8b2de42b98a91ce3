use std::net::TcpListener;

use ferrymq_proto::DataRoot;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fixture::*;

#[test]
fn a_queue_manager_is_created_started_stopped_and_deleted() {
    let home = Home::new();
    home.run("status QM").fails_with(&["2058"]);
    home.run("create QM").ok();
    home.run("create QM").fails_with(&["5007"]);
    home.run("status QM")
        .fails_with(&["2059", "ferry start QM"]);

    home.run("start QM").ok();
    let pid = home.run("status QM --json").json()["pid"].clone();
    let listed = |state, pid| json!([{ "name": "QM", "state": state, "pid": pid }]);
    assert_eq!(home.run("list --json").json(), listed("running", pid));
    for refused in ["start QM", "run QM", "delete QM"] {
        home.run(refused).fails_with(&["5006"]);
    }

    home.run("stop QM").ok();
    let stopped = listed("stopped", Value::Null);
    assert_eq!(home.run("list --json").json(), stopped);
    home.run("stop QM").fails_with(&["2059"]);
    home.run("delete QM").ok();
    assert_eq!(home.run("list --json").json(), json!([]));
    home.run("delete QM").fails_with(&["2058"]);
}

#[test]
fn each_signal_ends_a_run_cleanly_and_its_log_is_json_on_request() {
    let home = Home::new();
    for ending in [Signal::TERM, Signal::INT, Signal::HUP] {
        let child = home.spawn_under(&["env", "--default-signal=HUP"], "run QM --log-format json");
        eventually(|| home.run("status QM").code == Some(0));
        signal(child.id(), ending);
        let ran = finish(child);
        let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].clone();
        let ids: Vec<Value> = ran.stderr.lines().map(id).collect();
        assert!(ids.contains(&json!("AMQ8004I")), "{}", ran.stderr);
        assert_eq!(ran.ok(), "");
    }
}

#[test]
fn start_fails_with_the_queue_managers_own_error() {
    let home = Home::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let busy = home.run(&format!("start BUSY --bind 127.0.0.1 --port {port}"));
    busy.fails_with(&["4024", &port.to_string()]);
    home.file("bad.mqsc", "ALTER QLOCAL(ABSENT)");
    // Repeated, because an exit that races the store's closing aborts only now and then.
    for _ in 0..15 {
        let bad = home.run("start QM --mqsc bad.mqsc");
        assert!(!bad.stderr.contains("SIGABRT"), "{}", bad.stderr);
        bad.fails_with(&["bad.mqsc", "ABSENT"]);
    }
    assert_eq!(home.running(), [0; 0]);
}

#[test]
fn a_run_under_nohup_outlives_a_hangup() {
    let home = Home::new();
    let child = home.spawn_under(&["nohup"], "run QM");
    eventually(|| home.run("status QM").code == Some(0));
    signal(child.id(), Signal::HUP);
    home.feed("mqsc QM", "DEFINE QLOCAL(Q)").ok();
    home.run("stop QM").ok();
    finish(child).ok();
}

#[test]
fn a_script_that_cannot_run_creates_nothing() {
    let home = Home::new();
    home.file("good.mqsc", "DEFINE QLOCAL(Q)");
    home.file("bad.mqsc", "DEFINE QLOCAL(Q) MAXDEPHT(1)");
    for verb in ["start", "run"] {
        for file in ["missing.mqsc", "bad.mqsc"] {
            home.run(&format!("{verb} NEW --mqsc good.mqsc --mqsc {file}"))
                .fails_with(&[file]);
            assert_eq!(home.run("list --json").json(), json!([]));
        }
    }
}

#[test]
fn stopping_an_unknown_queue_manager_does_not_suggest_creating_it() {
    let refused = Home::new().run("stop nope");
    refused.fails_with(&["2058", "ferry list"]);
    assert!(!refused.stderr.contains("create"), "{}", refused.stderr);
}

#[test]
fn stop_ends_a_queue_manager_whose_socket_was_deleted() {
    let home = Home::new();
    let child = home.spawn("run QM");
    eventually(|| home.run("status QM").code == Some(0));
    let (root, name) = (DataRoot::new(home.path()), "QM".parse().unwrap());
    std::fs::remove_file(root.socket_path(&name).unwrap()).unwrap();
    let stopped = home.run("stop QM");
    let note = format!("SIGTERM to process {}", child.id());
    assert!(stopped.stderr.contains(&note), "{}", stopped.stderr);
    stopped.ok();
    let threads = std::fs::read_dir(format!("/proc/{}/task", child.id()));
    assert_eq!(threads.unwrap().count(), 1, "only a zombie is left");
    finish(child).ok();
}

#[test]
fn every_command_gives_up_on_a_suspended_queue_manager() {
    let home = Home::with("DEFINE QLOCAL(Q)");
    let pid = home.running()[0];
    signal(pid, Signal::STOP);
    let stop = home.spawn("stop QM");
    let others = [
        "status QM",
        "mqsc QM",
        "dump QM",
        "get QM Q",
        "browse QM Q",
        "put QM Q",
    ];
    for ended in others.map(|command| home.spawn(command)).map(finish) {
        assert!(matches!(ended.code, Some(1 | 20)), "{ended:?}");
        assert!(ended.stderr.contains("did not answer in"), "{ended:?}");
    }
    finish(stop).fails_with(&["SIGTERM", &format!("process {pid} still holds")]);
    signal(pid, Signal::CONT);
    eventually(|| home.running().is_empty());
}

#[test]
fn status_shows_a_backlog_with_its_age_and_cause() {
    let home = Home::with("DEFINE QLOCAL(B) USAGE(XMITQ)");
    home.feed("put QM ORDERS@B", lines(1..=3)).ok();
    let route = home.run("status QM --json").json()["routes"][0].clone();
    assert_eq!(route["transmission_queue"], "B");
    assert_eq!(route["backlog"], 3);
    assert!(route["oldest_age_ms"].is_u64());
    assert_eq!(route["problem"]["reason"], 5009);
    let text = home.run("status QM").ok();
    assert!(text.contains("Route B: 5009"), "{text}");
    assert!(!text.contains("SYSTEM.DEF"), "{text}");
}

#[test]
fn a_url_reaches_only_the_queue_manager_named() {
    let (home, elsewhere) = (Home::new(), Home::new());
    let port = free_port();
    home.file("q.mqsc", "DEFINE QLOCAL(Q)");
    let start = format!("start QM --bind 127.0.0.1 --port {port} --mqsc q.mqsc");
    home.run(&start).ok();
    let url = format!("--url 127.0.0.1:{port}");
    home.feed(&format!("put QM Q {url}"), "far\n").ok();
    let misnamed = home.run(&format!("stop OTHER {url}"));
    misnamed.fails_with(&["2058"]);

    let mut get = elsewhere.command("get QM Q");
    get.env("FERRY_URL", format!("https://127.0.0.1:{port}"));
    for (setting, file) in [
        ("CA", "ca.pem"),
        ("CERT", "admin.pem"),
        ("KEY", "admin.key"),
    ] {
        get.env(
            format!("FERRY_{setting}"),
            home.path().join("ca").join(file),
        );
    }
    assert_eq!(finish(get.spawn().unwrap()).ok(), "far\n");
    home.run(&format!("stop QM {url}")).ok();
    eventually(|| home.running().is_empty());
}
