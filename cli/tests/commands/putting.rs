use std::io::Write;

use rustix::process::Signal;

use crate::fixture::*;

#[test]
fn lines_of_any_bytes_come_back_as_they_went() {
    let home = Home::with("DEFINE QLOCAL(Q)");
    let echoed = home.feed("put QM Q --echo", b"\xef\xbb\xbfone\r\n\n\xff\0\nlast");
    assert_eq!(echoed.stdout, b"one\n\n\xff\0\nlast\n", "{echoed:?}");
    assert_eq!(home.run("get QM Q").stdout, echoed.stdout);
}

#[test]
fn a_long_input_keeps_its_order_with_or_without_batches() {
    let home = Home::with("DEFINE QLOCAL(Q) MAXDEPTH(50000)");
    let input = lines(0..25_000);
    for put in ["put QM Q --echo", "put QM Q --echo --batch 777"] {
        assert!(home.feed(put, &input).ok() == input);
        assert!(home.run("get QM Q").ok() == input);
    }
}

#[test]
fn a_slow_pipe_has_each_line_put_and_echoed_before_the_next() {
    let home = Home::with("DEFINE QLOCAL(Q)");
    let mut put = home.spawn("put QM Q --echo");
    let echoed = line_reader(put.stdout.take().unwrap());
    for n in 1..=3 {
        writeln!(put.stdin.as_ref().unwrap(), "{n}").unwrap();
        assert_eq!(echoed(), n.to_string());
        assert_eq!(home.queue()["depth"], n);
    }
    finish(put).ok();
}

#[test]
fn a_refusal_names_the_line_and_nothing_after_it_is_put() {
    let home = Home::with("DEFINE QLOCAL(Q) MAXMSGL(4)");
    let input = "1\n2\n3\ntoo long\n5\n6\n7\n";
    let single = home.feed("put QM Q --echo", input);
    single.fails_with(&["2030", "3 lines were put; line 4 failed"]);
    assert_eq!(single.stdout, b"1\n2\n3\n");
    assert_eq!(home.run("get QM Q").ok(), "1\n2\n3\n");

    let batched = home.feed("put QM Q --echo --batch 2", input);
    batched.fails_with(&["2030", "2 lines were put; line 4 failed"]);
    assert_eq!(batched.stdout, b"1\n2\n");
    assert_eq!(home.run("get QM Q").ok(), "1\n2\n");

    let endless = home.feed("put QM Q", format!("1\n{}", "x".repeat(101 << 20)));
    endless.fails_with(&["2031", "1 line was put; line 2 failed"]);
    home.feed("put QM NONE", "1\n").fails_with(&["2085"]);
}

#[test]
fn a_broken_connection_names_the_lines_whose_outcome_is_unknown() {
    let home = Home::with("DEFINE QLOCAL(Q)");
    let mut put = home.spawn("put QM Q --echo");
    let echoed = line_reader(put.stdout.take().unwrap());
    let mut input = put.stdin.take().unwrap();
    writeln!(input, "1").unwrap();
    assert_eq!(echoed(), "1");
    let queue_manager = home.running()[0];
    signal(queue_manager, Signal::STOP);
    // Far more than the pipe and the read buffer hold, so by its end the first lines were sent.
    let long_line = format!("{}\n", "x".repeat(100_000));
    input.write_all(long_line.repeat(20).as_bytes()).unwrap();
    signal(queue_manager, Signal::KILL);
    finish(put).fails_with(&["2009", "1 line was put; the outcome of lines 2 to"]);
}

/// A `put` with endless input, once it is well under way.
fn endless_put(home: &Home, options: &str) -> std::process::Child {
    let mut put = home.spawn(&format!("put QM Q {options}"));
    let mut input = put.stdin.take().unwrap();
    let chunk = lines(0..10_000);
    std::thread::spawn(move || while input.write_all(chunk.as_bytes()).is_ok() {});
    eventually(|| home.queue()["depth"].as_u64().unwrap() > 2000);
    put
}

#[test]
fn a_stop_leaves_no_line_in_doubt() {
    for (options, stop) in [("", ""), ("", "--immediate"), ("--batch 50", "--immediate")] {
        let home = Home::with("DEFINE QLOCAL(Q) MAXDEPTH(999999999)");
        let put = endless_put(&home, options);
        home.run(&format!("stop QM {stop}")).ok();
        let ended = finish(put);
        home.run("start QM").ok();
        let put = format!(" {} lines were put; ", home.queue()["depth"]);
        ended.fails_with(&["2162", &put, "no other line was put"]);
    }
}

#[test]
fn a_signal_ends_the_put_with_an_exact_count() {
    for (options, ending, code) in [("", Signal::INT, 130), ("--batch 777", Signal::TERM, 143)] {
        let home = Home::with("DEFINE QLOCAL(Q) MAXDEPTH(999999999)");
        let put = endless_put(&home, options);
        signal(put.id(), ending);
        let ended = finish(put);
        assert_eq!(ended.code, Some(code), "{}", ended.stderr);
        let count = home.run("get QM Q").ok().lines().count();
        assert!(options.is_empty() || count.is_multiple_of(777));
        let put = format!(" {count} lines were put; no other line was put");
        assert!(ended.stderr.contains(&put), "{put}: {}", ended.stderr);
    }
}

#[test]
fn a_closed_echo_stops_the_put_with_an_exact_count() {
    let home = Home::with("DEFINE QLOCAL(Q) MAXDEPTH(500000)");
    let input = std::fs::File::open(home.file("input", lines(0..500_000))).unwrap();
    let (_, closed) = std::io::pipe().unwrap();
    let mut put = home.command("put QM Q --echo");
    let ended = finish(put.stdin(input).stdout(closed).spawn().unwrap());
    let depth = home.queue()["depth"].as_u64().unwrap();
    assert!(depth < 500_000);
    ended.fails_with(&[&format!(" {depth} lines were put; no other line was put")]);
}

#[test]
fn options_set_the_descriptor() {
    let home = Home::with("DEFINE QLOCAL(Q)");
    home.feed("put QM Q", "plain\n").ok();
    let plain = home.run("get QM Q --json").json();
    assert_eq!(plain["persistent"], true);
    assert_eq!(plain["format"], "MQSTR");

    let options = "--non-persistent --priority 7 --expiry 600.5 --correl-id C0ffee --ccsid 819";
    let put = format!("put QM Q {options} --reply-to R@FAR");
    home.feed(&put, "größe\n").ok();
    let got = home.run("get QM Q --json").json();
    assert_eq!(got["body"], "größe");
    assert_eq!(got["length"], 7);
    assert_eq!(got["persistent"], false);
    assert_eq!(got["priority"], 7);
    assert_eq!(got["correl_id"], format!("{:0<48}", "c0ffee"));
    assert_eq!(got["ccsid"], 819);
    assert_eq!(got["reply_to_queue"], "R");
    assert_eq!(got["reply_to_qmgr"], "FAR");
    assert!((1..=600_500).contains(&got["expiry_ms"].as_u64().unwrap()));
}

#[test]
fn a_file_is_one_message_byte_for_byte() {
    let home = Home::with("DEFINE QLOCAL(Q)");
    let contents = b"\xef\xbb\xbf\xff\r\n\n";
    home.file("data", contents);
    home.run("put QM Q --file data").ok();
    home.feed("put QM Q --file -", contents).ok();
    assert_eq!(home.run("get QM Q --count 1 --raw").stdout, contents);
    let got = home.run("get QM Q --json").json();
    assert_eq!(got["body_base64"], "77u//w0KCg==");
    home.run("put QM Q --file absent").fails_with(&["absent"]);
}

#[test]
fn properties_keep_their_types_and_reports_come_back() {
    let home = Home::with("DEFINE QLOCAL(Q)\nDEFINE QLOCAL(R)");
    let properties = "--property a.b=x=1 --property n:int32=-7 --property raw:bytes=ff00";
    let put = format!("put QM Q {properties} --format MINE --report coa,cod-with-data");
    home.feed(&put, "paid\n").fails_with(&["2027"]);
    home.feed(&format!("{put} --reply-to R"), "paid\n").ok();
    let got = home.run("get QM Q --json").json();
    let expected = serde_json::json!({ "a.b": "x=1", "n": -7, "raw": { "base64": "/wA=" } });
    assert_eq!(
        (&got["properties"], &got["format"]),
        (&expected, &"MINE".into())
    );
    let reports = home.run("get QM R --json").json_lines();
    let reports: Vec<_> = reports
        .iter()
        .map(|it| format!("{} {}", it["feedback"], it["body"]))
        .collect();
    assert_eq!(reports, [r#"259 """#, r#"260 "paid""#]);
    assert_eq!(home.run("put QM Q --property n:int8=300").code, Some(64));
}
