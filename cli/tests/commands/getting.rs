use rustix::process::Signal;

use crate::fixture::*;

fn home_with_messages(count: u32) -> Home {
    let home = Home::with("DEFINE QLOCAL(Q) MAXDEPTH(100000)");
    home.feed("put QM Q", lines(1..=count)).ok();
    home
}

#[test]
fn a_count_takes_no_more_and_exits_2_with_fewer() {
    let home = home_with_messages(5);
    assert_eq!(home.run("browse QM Q --count 2").ok(), "1\n2\n");
    assert_eq!(home.run("get QM Q --count 0").ok(), "");
    assert_eq!(home.run("get QM Q --count 2").ok(), "1\n2\n");
    assert_eq!(home.run("browse QM Q --raw").ok(), "345");
    let short = home.run("get QM Q --count 4 --wait 0.05");
    assert_eq!((short.code, &*short.stdout), (Some(2), &b"3\n4\n5\n"[..]));
    assert_eq!(home.run("get QM Q").ok(), "");
}

#[test]
fn ids_pick_out_messages() {
    let home = home_with_messages(2);
    home.feed("put QM Q --correl-id 0a", "3\n").ok();
    let third = home.run("browse QM Q --correl-id 0A --json").json();
    let by_id = format!("get QM Q --msg-id {}", third["msg_id"].as_str().unwrap());
    assert_eq!(home.run(&by_id).ok(), "3\n");
    assert_eq!(home.run("get QM Q").ok(), "1\n2\n");
}

#[test]
fn what_could_not_be_written_stays_on_the_queue() {
    let home = home_with_messages(3);
    let (_, closed) = std::io::pipe().unwrap();
    let get = home.command("get QM Q").stdout(closed).spawn().unwrap();
    finish(get).fails_with(&["standard output", "Printed and removed: 0 messages"]);
    assert_eq!(home.run("get QM Q").ok(), "1\n2\n3\n");
}

#[test]
fn a_signal_leaves_each_message_either_printed_or_on_the_queue() {
    let home = home_with_messages(50_000);
    // Nothing reads its output yet, so it stops part of the way through.
    let get = home.spawn("get QM Q --wait 600");
    eventually(|| home.queue()["depth"] != 50_000);
    signal(get.id(), Signal::TERM);
    let ended = finish(get);
    assert_eq!(ended.code, Some(143), "{}", ended.stderr);
    let rest = home.run("get QM Q").stdout;
    assert!(!rest.is_empty());
    assert!([ended.stdout, rest].concat() == lines(1..=50_000).as_bytes());
}

#[test]
fn a_waiting_get_prints_what_comes_and_accounts_for_a_crash() {
    let home = home_with_messages(0);
    let mut get = home.spawn("get QM Q --wait 600 --reconnect 0.1");
    let printed = line_reader(get.stdout.take().unwrap());
    eventually(|| home.queue()["input_handles"] == 1);
    home.feed("put QM Q", "late\n").ok();
    assert_eq!(printed(), "late");
    signal(home.running()[0], Signal::KILL);
    finish(get).fails_with(&["2009", "be delivered again"]);
}

#[test]
fn a_clean_stop_fails_a_waiting_get_at_once() {
    let home = home_with_messages(0);
    let get = home.spawn("get QM Q --wait 600 --reconnect 600");
    eventually(|| home.queue()["input_handles"] == 1);
    home.run("stop QM").ok();
    let ended = finish(get);
    ended.fails_with(&["nothing printed will be delivered again"]);
    assert!(!ended.stderr.contains("reconnecting"), "{}", ended.stderr);
}

#[test]
fn a_wait_goes_on_after_a_crash_and_still_ends() {
    let home = home_with_messages(1);
    let get = home.spawn("get QM Q --count 3 --wait 8 --reconnect 60");
    eventually(|| home.queue()["depth"] == 0);
    signal(home.running()[0], Signal::KILL);
    eventually(|| home.running().is_empty());
    home.run("start QM").ok();
    home.feed("put QM Q", "2\n").ok();
    let ended = finish(get);
    assert_eq!((ended.code, &*ended.stdout), (Some(2), &b"1\n2\n"[..]));
    assert!(ended.stderr.contains("2 of 3"), "{}", ended.stderr);
}

#[test]
fn a_get_that_ends_leaves_no_client_name_behind() {
    let home = home_with_messages(1);
    let get = home.spawn("get QM Q --count 2 --wait 600");
    eventually(|| home.queue()["depth"] == 0);
    // The store's journal is the only place that shows the name.
    let stored_name = || {
        let bytes = std::fs::read(home.path().join("qmgrs/QM/store/journal")).unwrap();
        let found = bytes.windows(42).find(|it| it.starts_with(b"ferry-get-"));
        found.map(|it| String::from_utf8(it.to_vec()).unwrap())
    };
    eventually(|| stored_name().is_some());
    let name = stored_name().unwrap();
    home.feed("put QM Q", "2\n").ok();
    assert_eq!(finish(get).ok(), "1\n2\n");
    let root = ferrymq_client::DataRoot::new(home.path());
    let options = ferrymq_client::ConnectOptions::new("QM").data_root(root);
    let options = options.client_name(name);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    assert_eq!(
        runtime
            .block_on(options.connect())
            .unwrap()
            .last_operation(),
        0
    );
}

#[test]
fn output_to_dev_null_or_closed_removes_the_messages() {
    for redirection in [">/dev/null", ">&-"] {
        let home = home_with_messages(2);
        let script = format!("exec \"$0\" \"$@\" {redirection}");
        finish(home.spawn_under(&["sh", "-c", &script], "get QM Q")).ok();
        assert_eq!(home.queue()["depth"], 0);
    }
}

#[test]
fn text_is_converted_and_anything_else_comes_with_a_warning() {
    let home = home_with_messages(0);
    home.feed("put QM Q --ccsid 37", b"\xc8\x89\n").ok();
    home.feed("put QM Q --ccsid 37 --file -", b"\xc8\x89").ok();
    let got = home.run("get QM Q --convert 1208");
    assert_eq!((got.code, &*got.stdout), (Some(0), &b"Hi\n\xc8\x89\n"[..]));
    assert_eq!(got.stderr.matches("2110").count(), 1, "{}", got.stderr);
}

#[test]
fn a_message_past_its_backout_threshold_is_printed_and_not_moved() {
    let home = Home::with("DEFINE QLOCAL(Q) BOTHRESH(1) BOQNAME(BAD)\nDEFINE QLOCAL(BAD)");
    home.feed("put QM Q", "poison\n").ok();
    let root = ferrymq_client::DataRoot::new(home.path());
    let options = ferrymq_client::ConnectOptions::new("QM").data_root(root);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let connection = options.connect().await.unwrap();
        let queue = connection.open("Q").for_input().await.unwrap();
        queue.get().syncpoint().await.unwrap().unwrap();
        connection.backout().await.unwrap();
    });
    assert_eq!(home.run("get QM Q --json").json()["backout_count"], 1);
    assert_eq!(home.queue_named("BAD")["depth"], 0);
}
