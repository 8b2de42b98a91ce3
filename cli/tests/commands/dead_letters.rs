use crate::fixture::*;

const DEADQ: &str = "SYSTEM.DEAD.LETTER.QUEUE";

/// SHUT refuses puts with 2051, and GONE with 2085.
fn home() -> Home {
    Home::with("DEFINE QLOCAL(Q)\nDEFINE QLOCAL(SHUT) PUT(DISABLED)\nDEFINE QLOCAL(PARKED)")
}

/// Each line becomes an arrival report that cannot be delivered.
fn dead_letter(home: &Home, destination: &str, lines: &str) {
    let put = format!("put QM Q --report coa-with-full-data --reply-to {destination}");
    home.feed(&put, lines).ok();
}

fn bodies(home: &Home, filters: &str) -> String {
    let listed = home
        .run(&format!("dlq list QM --json {filters}"))
        .json_lines();
    listed
        .iter()
        .map(|it| it["body"].as_str().unwrap())
        .collect()
}

#[test]
fn dead_letters_stand_out_in_status_and_can_be_filtered() {
    let home = home();
    assert!(!home.run("status QM").ok().contains("ATTENTION"));
    dead_letter(&home, "SHUT", "a\nb\n");
    dead_letter(&home, "GONE", "c\n");
    assert!(
        home.run("status QM")
            .ok()
            .contains("ATTENTION: 3 dead letters")
    );
    assert_eq!(
        home.run("status QM --json").json()["dead_letter_queue"]["depth"],
        3
    );
    let listed = home.run("dlq list QM").ok();
    assert!(
        listed.contains("2085 UNKNOWN_OBJECT_NAME") && listed.contains("GONE@QM"),
        "{listed}"
    );
    let second = &home.run("dlq list QM --json").json_lines()[1]["msg_id"];
    for (filters, expected) in [
        ("--reason put_inhibited", "ab"),
        ("--reason 2085", "c"),
        ("--dest GONE", "c"),
        ("--dest SHUT@QM", "ab"),
        ("--dest SHUT@OTHER", ""),
        ("--dest SHUT --reason 2085", ""),
        (&format!("--msg-id {}", second.as_str().unwrap()), "b"),
    ] {
        assert_eq!(bodies(&home, filters), expected, "{filters}");
    }
}

#[test]
fn a_replay_keeps_order_and_context_and_leaves_what_fails_untouched() {
    let home = home();
    dead_letter(&home, "SHUT", "a\n");
    dead_letter(&home, "GONE", "b\n");
    dead_letter(&home, "SHUT", "c\n");
    let mut before = home.run("dlq list QM --json").json_lines();
    home.feed("mqsc QM", "ALTER QLOCAL(SHUT) PUT(ENABLED)").ok();
    assert_eq!(
        home.run("dlq replay QM --dry-run --json")
            .json_lines()
            .len(),
        3
    );
    assert_eq!(bodies(&home, ""), "abc");

    home.run("dlq replay QM").fails_with(&["2085", "1 message"]);
    assert_eq!(home.run("dlq list QM --json").json(), before.remove(1));
    for message in &mut before {
        message.as_object_mut().unwrap().shift_remove("dead_letter");
    }
    assert_eq!(home.run("get QM SHUT --json").json_lines(), before);

    home.run(&format!("dlq replay QM --to {DEADQ}"))
        .fails_with(&["itself"]);
    home.run("dlq replay QM --to PARKED").ok();
    assert_eq!(home.run("get QM PARKED").ok(), "b\n");
    assert_eq!(bodies(&home, ""), "");
}

#[test]
fn an_alias_cannot_lead_a_replay_back_to_the_same_queue() {
    let home = home();
    home.feed("mqsc QM", format!("DEFINE QALIAS(BACK) TARGET({DEADQ})"))
        .ok();
    dead_letter(&home, "GONE", "a\n");
    home.run("dlq replay QM --to BACK").fails_with(&["itself"]);
    assert_eq!(bodies(&home, "--reason 2085"), "a");
}

#[test]
fn a_discard_needs_a_filter_or_all() {
    let home = home();
    dead_letter(&home, "SHUT", "a\n");
    dead_letter(&home, "GONE", "b\n");
    home.feed(&format!("put QM {DEADQ}"), "c\n").ok();
    assert_eq!(home.run("dlq discard QM").code, Some(64));
    assert_eq!(home.run("dlq discard QM --all --dest GONE").code, Some(64));
    home.run("dlq discard QM --all --dry-run").ok();
    assert_eq!(bodies(&home, ""), "abc");
    home.run("dlq discard QM --dest GONE").ok();
    assert_eq!(bodies(&home, ""), "ac");
    home.run("dlq discard QM --all").ok();
    assert_eq!(bodies(&home, ""), "");
}

#[test]
fn rules_apply_in_order_each_until_its_attempts_run_out() {
    let home = home();
    dead_letter(&home, "SHUT", "a\n");
    dead_letter(&home, "GONE", "b\n");
    dead_letter(&home, "JUNK", "c\n");
    dead_letter(&home, "KEPT", "d\n");
    home.feed(&format!("put QM {DEADQ}"), "e\n").ok();
    let rules = "RETRYINT(0) WAIT(NO)
        REASON(MQRC_PUT_INHIBITED) ACTION(RETRY) RETRY(3)
        DESTQ(SH*) ACTION(FWD) FWDQ(PARKED)
        DESTQ(GONE) ACTION(FWD) FWDQ(PARKED) FWDQM(&DESTQM) HEADER(NO)
        DESTQ(J?NK) ACTION(DISCARD)";
    home.feed("dlq run QM --dry-run", rules).ok();
    assert_eq!(bodies(&home, ""), "abcde");

    let ran = home.feed("dlq run QM --json", rules);
    assert_eq!(
        ran.stderr.matches("no dead-letter header").count(),
        1,
        "{ran:?}"
    );
    let step =
        |it: &serde_json::Value| format!("{} {}", it["rule_line"], it["outcome"].as_str().unwrap());
    let steps: Vec<_> = ran.json_lines().iter().map(step).collect();
    assert_eq!(
        steps,
        [
            "2 failed", "4 done", "5 done", "2 failed", "2 failed", "3 done"
        ]
    );
    assert_eq!(bodies(&home, ""), "de");
    let parked = home.run("get QM PARKED --json").json_lines();
    assert!(parked[0]["body"] == "b" && parked[0].get("dead_letter").is_none());
    assert!(parked[1]["body"] == "a" && parked[1]["dead_letter"]["reason"] == 2051);
}

#[test]
fn a_waiting_handler_retries_what_arrives_until_it_goes_through() {
    let home = home();
    home.file("rules", "RETRYINT(1) WAIT(30)\nACTION(RETRY) RETRY(60)");
    let mut handler = home.spawn("dlq run QM -f rules");
    let complaint = line_reader(handler.stderr.take().unwrap());
    dead_letter(&home, "SHUT", "a\n");
    assert!(complaint().contains("2051"));
    home.feed("mqsc QM", "ALTER QLOCAL(SHUT) PUT(ENABLED)").ok();
    assert_eq!(home.run("get QM SHUT --count 1 --wait 50").ok(), "a\n");
    signal(handler.id(), rustix::process::Signal::TERM);
    finish(handler).ok();
}

#[test]
fn a_table_with_a_mistake_does_nothing() {
    let home = home();
    dead_letter(&home, "GONE", "a\n");
    home.file("rules", "ACTION(DISCARD)\n DESTQ(A) ACTON(RETRY)");
    let ran = home.run("dlq run QM -f rules");
    ran.fails_with(&["rules:2:11: ACTON is not a keyword. Did you mean ACTION?"]);
    assert_eq!(bodies(&home, ""), "a");
}
