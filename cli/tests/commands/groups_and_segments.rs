use std::io::Write;

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::fixture::*;

/// Not UTF-8, and no two segments of it are alike.
fn noise(length: u32) -> Vec<u8> {
    (0..length)
        .map(|it| (it.wrapping_mul(2_654_435_761) >> 19) as u8)
        .collect()
}

#[test]
fn a_file_of_any_length_comes_back_whole_and_counts_as_one() {
    let home = Home::with("DEFINE QLOCAL(Q)");
    for length in [0, 1, 1 << 20, (5 << 20) + 1] {
        let contents = noise(length);
        home.file("data", &contents);
        home.run("put QM Q --segment --file data").ok();
        home.feed("put QM Q --segment --file -", &contents).ok();
        assert!(home.run("browse QM Q --complete --raw").stdout == contents.repeat(2));
        assert!(home.run("get QM Q --complete --raw --count 1").stdout == contents);
        let rest = home.run("get QM Q --complete --count 2");
        assert!(rest.code == Some(2) && rest.stdout == [&contents[..], b"\n"].concat());
        assert_eq!(home.queue()["depth"], 0);
    }
}

#[test]
fn a_file_is_cut_as_a_queue_manager_would_cut_it() {
    let home = Home::with("DEFINE QLOCAL(Q) MAXMSGL(100)");
    for contents in ["Hello".repeat(101), "Hi".into()] {
        home.feed("put QM Q --segment --file -", contents).ok();
    }
    let stored = home.run("get QM Q --json").json_lines();
    let shapes: Vec<_> = stored
        .iter()
        .map(|it| format!("{}/{}", it["length"], it["flags"]))
        .collect();
    assert_eq!(
        shapes,
        ["96/3", "96/3", "96/3", "96/3", "96/3", "25/7", "2/1"]
    );
}

#[test]
fn a_long_line_is_split_by_the_queue_manager() {
    let home = Home::with("DEFINE QLOCAL(Q) MAXMSGL(100)");
    let input = format!("{}\nshort\n", "x".repeat(505));
    home.feed("put QM Q --segment", &input).ok();
    assert_eq!(home.queue()["depth"], 7);
    assert_eq!(home.run("get QM Q --complete").ok(), input);
}

#[test]
fn a_segmented_message_is_one_json_object() {
    let home = Home::with("DEFINE QLOCAL(Q)");
    let text = "中\"\n€é".repeat(300_000);
    home.feed("put QM Q --segment --file - --property a=b", &text)
        .ok();
    let got = home.run("get QM Q --complete --json").json();
    assert!(got["body"] == text && got["length"] == text.len());
    assert_eq!(
        (&got["flags"], &got["properties"]["a"]),
        (&1.into(), &"b".into())
    );

    let cut = &text.as_bytes()[..text.len() - 1];
    home.feed("put QM Q --segment --file -", cut).ok();
    let got = home.run("get QM Q --complete --json").json();
    assert!(got["body_base64"] == STANDARD.encode(cut) && got.get("body").is_none());
}

#[test]
fn a_character_that_spans_two_segments_is_converted() {
    let home = Home::with("DEFINE QLOCAL(Q) MAXMSGL(16)");
    home.feed("put QM Q --segment", format!("a{}\n", "é".repeat(20)))
        .ok();
    let got = home.run("get QM Q --complete --raw --convert 819");
    assert_eq!(got.stdout, [&b"a"[..], &[0xe9; 20]].concat(), "{got:?}");
}

#[test]
fn a_file_is_put_wholly_or_not_at_all_and_removed_only_once_written() {
    let home = Home::with("DEFINE QLOCAL(Q) MAXDEPTH(4)");
    let refused = home.feed("put QM Q --segment --file -", noise(6 << 20));
    refused.fails_with(&["2053", "Nothing was put"]);
    assert_eq!(home.queue()["depth"], 0);

    let contents = noise(4 << 20);
    home.feed("put QM Q --segment --file -", &contents).ok();
    let mut get = home.spawn("get QM Q --complete --raw");
    let mut output = get.stdout.take().unwrap();
    std::io::Read::read_exact(&mut output, &mut vec![0; 3 << 20]).unwrap();
    drop(output);
    finish(get).fails_with(&["Printed and removed: 0 messages"]);
    assert!(home.run("get QM Q --complete --raw").stdout == contents);
}

#[test]
fn the_last_line_ends_the_group() {
    let home = Home::with("DEFINE QLOCAL(Q) MAXMSGL(16)");
    for options in ["", "--batch 2", "--batch 3"] {
        home.feed(&format!("put QM Q --group {options}"), "a\nb\nc")
            .ok();
        let got = home.run("get QM Q --group --json").json_lines();
        let places: Vec<_> = got
            .iter()
            .map(|it| format!("{}:{}", it["seq"], it["flags"]))
            .collect();
        assert_eq!(places, ["1:8", "2:8", "3:24"]);
        assert!(got.iter().all(|it| it["group_id"] == got[0]["group_id"]));
    }
    let input = format!("{0}\nb\n{0}\n", "x".repeat(40));
    home.feed("put QM Q --group --segment --batch 2", &input)
        .ok();
    home.feed("put QM Q --group --segment --file -", "y".repeat(40))
        .ok();
    let got = home.run("get QM Q --group --complete").ok();
    assert_eq!(got, input + &"y".repeat(40) + "\n");
}

#[test]
fn an_incomplete_group_shows_in_status_and_blocks_nothing() {
    let home = Home::with("DEFINE QLOCAL(Q)");
    let put = home.spawn("put QM Q --group");
    write!(put.stdin.as_ref().unwrap(), "1\n2\n3\n").unwrap();
    eventually(|| home.queue()["depth"] == 2);
    home.feed("put QM Q --group", "a\nb\n").ok();
    let group = home.queue()["incomplete_groups"][0].clone();
    assert!(
        group["messages"] == 2 && group["age_ms"].is_u64(),
        "{group}"
    );
    assert!(
        home.run("status QM")
            .ok()
            .contains(group["group_id"].as_str().unwrap())
    );
    assert_eq!(home.run("get QM Q --group").ok(), "a\nb\n");
    home.feed("put QM Q", "plain\n").ok();
    finish(put).ok();
    assert_eq!(home.run("get QM Q --group").ok(), "1\n2\n3\nplain\n");
}

#[test]
fn only_a_count_can_remove_part_of_a_group() {
    let home = Home::with("ALTER QMGR MAXUMSGS(400)\nDEFINE QLOCAL(Q)");
    home.feed("put QM Q --group", lines(1..=500)).ok();
    home.run("get QM Q --group")
        .fails_with(&["2024", "MAXUMSGS"]);
    assert_eq!(home.queue()["depth"], 500);
    assert_eq!(home.run("get QM Q --group --count 2").ok(), "1\n2\n");
    assert_eq!(home.queue()["incomplete_messages"], 498);
}
