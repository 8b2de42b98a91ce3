use crate::fixture::*;

const QUEUES: &str = "\
DEFINE QLOCAL(Q)
DEFINE QLOCAL(SMALL) MAXDEPTH(3) MAXMSGL(100)
DEFINE QLOCAL(FAR) USAGE(XMITQ)";

#[test]
fn every_destination_gets_every_line_and_remote_ones_share_a_copy() {
    let home = Home::with(QUEUES);
    let put = home.feed("put QM Q SMALL A@FAR B@FAR --echo", "1\n2\n");
    assert_eq!(put.ok(), "1\n2\n");
    assert_eq!(home.run("get QM Q").ok(), "1\n2\n");
    assert_eq!(home.run("get QM SMALL").ok(), "1\n2\n");
    let sent = home.run("browse QM FAR --json").json_lines();
    assert_eq!(sent.len(), 2);
    assert_eq!(
        sent[0]["destinations"],
        serde_json::json!(["A@FAR", "B@FAR"])
    );
}

#[test]
fn a_line_reaches_every_destination_or_none_so_a_retry_doubles_nothing() {
    let home = Home::with(QUEUES);
    let unopened = home.feed("put QM NONE Q X@NOWHERE", "1\n");
    unopened.fails_with(&["NONE: 2085", "X@NOWHERE: 2087"]);
    for (options, put) in [("", 3), ("--batch 2", 2)] {
        let ran = home.feed(&format!("put QM Q SMALL --echo {options}"), lines(1..=6));
        ran.fails_with(&[
            "SMALL: 2053",
            &format!("{put} lines were put; line 4 failed"),
        ]);
        assert_eq!(ran.stdout, lines(1..=put).as_bytes());
        assert_eq!(home.run("get QM Q").ok(), lines(1..=put));
        assert_eq!(home.run("get QM SMALL").ok(), lines(1..=put));
    }
    for options in ["", "--segment"] {
        let ran = home.feed(&format!("put QM Q SMALL --file - {options}"), [b'x'; 400]);
        ran.fails_with(&["SMALL: 20"]);
        assert_eq!(home.queue()["depth"], 0);
    }
    let fits = "x".repeat(250);
    home.feed("put QM Q SMALL --file - --segment", &fits).ok();
    assert_eq!(home.run("get QM Q --complete --raw").ok(), fits);
    assert_eq!(home.run("get QM SMALL --complete --raw").ok(), fits);
}
