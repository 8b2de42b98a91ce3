use ferrymq_proto::{MessageType, Origin, Reason};
use proptest::{collection::vec, prelude::*, sample::select};

use super::*;

const SAMPLE: &str = "\
* Größe +
inputq('my.dlq'), INPUTQM(' ') +
   RETRYINT (5) WAIT(no)

REASON(MQRC_Q_FULL) ACTION(RETRY) RETRY(3)
DESTQ(pay.*) ACT+
* A comment in the middle.
    ION(FWD) FWDQ(&destq) FWDQM(&REPLYQM) HEADER(NO) PUTAUT(CTX)
APPLNAME('it''s -
 me') action(discard)";

fn letter() -> (Descriptor, DeadLetter) {
    let mut it = Descriptor::default();
    (it.msg_type, it.feedback, it.persistent) = (MessageType::REPORT, 259, Some(true));
    (it.format, it.reply_to) = ("MQSTR   ".into(), "ANSWERS@A".parse().ok());
    (it.identity.user, it.identity.data) = ("app".into(), "till 7".into());
    (it.origin.appl_name, it.origin.appl_type) = ("it's  me".into(), Origin::UNIX);
    let letter = DeadLetter::new(Reason::Q_FULL, "PAY.IN@B".parse().ok(), Origin::default());
    (it, letter)
}

fn faults(table: &str) -> Vec<String> {
    let faults = Table::parse(table.as_bytes()).err().expect("a fault");
    faults.iter().map(Fault::to_string).collect()
}

#[test]
fn a_table_means_the_same_however_it_was_saved() {
    let utf_16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    };
    let windows = format!("\u{feff}{}\r\n\u{1a}", SAMPLE.replace('\n', " \r\n"));
    for saved in [
        SAMPLE.as_bytes().to_vec(),
        SAMPLE.replace('\n', "\r").into_bytes(),
        encoding_rs::WINDOWS_1252.encode(SAMPLE).0.into_owned(),
        utf_16(&windows, u16::to_le_bytes),
        utf_16(&windows, u16::to_be_bytes),
        utf_16(SAMPLE, u16::to_le_bytes),
        windows.into_bytes(),
    ] {
        let table = Table::parse(&saved).unwrap();
        let control = Control {
            queue: "my.dlq".parse().ok(),
            queue_manager: None,
            retry_interval: Duration::from_secs(5),
            wait: Some(Duration::ZERO),
        };
        assert_eq!(table.control, control);
        let rules: Vec<_> = table
            .rules
            .iter()
            .map(|it| (it.line, it.attempts))
            .collect();
        assert_eq!(rules, [(5, 3), (6, 1), (9, 1)]);
        let (it, letter) = letter();
        let matches = [0, 1, 2, 3].map(|start| table.next_match(start, &it, &letter));
        assert_eq!(matches, [Some(0), Some(1), Some(2), None]);
        let Action::Forward(forward) = &table.rules[1].action else {
            panic!("{:?}", table.rules[1].action);
        };
        assert_eq!(forward.destination(&it, &letter), "PAY.IN@A".parse().ok());
        assert!(!forward.keeps_header);
    }
}

#[test]
fn each_pattern_tests_its_own_field() {
    let (it, letter) = letter();
    for (keyword, fits, misses) in [
        ("APPLIDAT", "'till ?'", "'till ??'"),
        ("APPLNAME", "'*me'", "*me"),
        ("APPLTYPE", "MQAT_UNIX", "7"),
        ("DESTQ", "P?Y*", "PAY"),
        ("DESTQM", "b", "A"),
        ("FEEDBACK", "mqfb_coa", "MQRC_Q_FULL"),
        ("FORMAT", "'MQSTR '", "' '"),
        ("MSGTYPE", "MQMT_REPORT", "MQMT_REPLY"),
        ("PERSIST", "MQPER_PERSISTENT", "0"),
        ("REASON", "2053", "MQFB_TM_ERROR"),
        ("REPLYQ", "?*", "PAY.IN"),
        ("REPLYQM", "A", "B"),
        ("USERID", "'app'", "app"),
    ] {
        let table = [misses, fits, "*"].map(|it| format!("{keyword}({it}) ACTION(IGNORE)\n"));
        let table = Table::parse(table.concat().as_bytes()).unwrap();
        assert_eq!(table.next_match(0, &it, &letter), Some(1), "{keyword}");
        assert_eq!(table.next_match(2, &it, &letter), Some(2), "{keyword}");
    }
}

#[test]
fn a_mistake_has_a_place_and_a_remedy() {
    for (table, place, advice) in [
        (
            "ACTION(RETRY) +\n  RESON(1)",
            "2:3:",
            "Did you mean REASON?",
        ),
        ("REASON(MQRC_QFULL) ACTION(RETRY)", "1:8:", "MQRC_Q_FULL?"),
        ("ACTION(DISCRAD)", "1:8:", "Did you mean DISCARD?"),
        ("ACTION(FWD) FWDQ(&DESTQM)", "1:18:", "Did you mean &DESTQ?"),
        ("ACTION(FWD) FWDQ(A*)", "1:18:", "contains '*'"),
        ("ACTION(FWD)", "1:1:", "Add FWDQ"),
        ("ACTION(DISCARD) FWDQ(Q)", "1:17:", "only for ACTION(FWD)"),
        ("ACTION(RETRY) RETRY(0)", "1:21:", "from 1"),
        ("ACTION(RETRY) action(RETRY)", "1:15:", "twice"),
        ("ACTION(RETRY) * why", "1:15:", "whole line"),
        ("ACTION(RETRY) +", "1:15:", "remove the last +"),
        ("ACTION(RETRY)\nWAIT(NO)", "2:1:", "first entry"),
        ("WAIT(NO) ACTION(RETRY)", "1:10:", "line of its own"),
        ("WAIT(NO)", "1:1:", "no rule"),
        ("DESTQ(Q)\nACTION(DISCARD)", "1:1:", "no ACTION"),
        ("DESTQ('Q) ACTION(RETRY)", "1:7:", "never closed"),
        ("DESTQ(“Q”) ACTION(RETRY)", "1:7:", "single quotes"),
        ("DESTQ() ACTION(RETRY)", "1:7:", "no value"),
        ("FORMAT(MQFMT_STRING) ACTION(RETRY)", "1:8:", "at most 8"),
        ("MSGTYPE(2*) ACTION(RETRY)", "1:9:", "Give a number"),
        ("ACTION(RETRY", "1:13:", "Add the )"),
    ] {
        let faults = faults(table);
        let told = |fault: &String| fault.starts_with(place) && fault.contains(advice);
        assert!(faults.len() == 1 && told(&faults[0]), "{table}: {faults:?}");
    }
    assert_eq!(faults("A(1)\nACTION(RETRY)\nB(2)").len(), 2);
}

fn parse_and_apply(bytes: &[u8]) {
    let (it, letter) = letter();
    match Table::parse(bytes) {
        Ok(table) => {
            assert!(!table.rules.is_empty());
            table.next_match(0, &it, &letter);
        }
        Err(faults) => {
            let placed = |fault: &Fault| (1..=bytes.len() + 1).contains(&fault.at.line);
            assert!(!faults.is_empty() && faults.iter().all(placed));
        }
    }
}

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "ACTION(FWD)", "ACTION(RETRY)", "FWDQ(", "DESTQ(", "REASON(", "WAIT(", "RETRY", "&DESTQ", "Q)", "(",
    ")", "'", "*", "?", "+", "-", ",", " ", "\n", "\r", "é", "\u{feff}", "7", "99999999999", "\0",
];

proptest! {
    #[test]
    fn any_bytes_give_rules_or_placed_faults(bytes in vec(any::<u8>(), 0..200)) {
        parse_and_apply(&bytes);
    }

    #[test]
    fn any_pieces_give_rules_or_placed_faults(pieces in vec(select(PIECES), 0..30)) {
        parse_and_apply(pieces.concat().as_bytes());
    }

    #[test]
    fn a_damaged_table_gives_rules_or_placed_faults(at in 0..SAMPLE.len(), piece in select(PIECES)) {
        let (before, after) = SAMPLE.as_bytes().split_at(at);
        parse_and_apply(&[before, piece.as_bytes(), &after[1..]].concat());
    }
}
