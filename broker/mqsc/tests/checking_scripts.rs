//! What `--verify` says of scripts: good, mistaken, oddly saved or hostile.

use std::{
    io::{self, BufReader, Read},
    pin::pin,
    task::{Context, Poll, Waker},
};

use ferrymq_mqsc::{MAX_COMMAND_BYTES, Script, Session};
use proptest::prelude::*;

/// Each failure and warning, and then the summary.
fn check(script: impl Read, buffer_bytes: usize) -> Vec<String> {
    let mut session = Session::verifying("s.mqsc");
    let mut findings = Vec::new();
    for line in Script::new(BufReader::with_capacity(buffer_bytes, script)) {
        let line = line.unwrap();
        session.echo(&line);
        let Some(statement) = line.statement else {
            continue;
        };
        let context = &mut Context::from_waker(Waker::noop());
        let Poll::Ready(outcome) = pin!(session.run(&statement)).poll(context) else {
            panic!("verifying waits for nothing");
        };
        findings.extend(outcome.failure.map(|failure| failure.to_string()));
        findings.extend(outcome.warnings);
        if outcome.ends {
            break;
        }
    }
    findings.push(session.summary());
    findings
}

fn check_bytes(script: impl AsRef<[u8]>) -> Vec<String> {
    check(script.as_ref(), 4096)
}

#[test]
fn every_form_of_command_passes() {
    let script = "\
        def ql ( a ) , maxdepth( 9 )descr('it''s; (fine)') noshare like('b') noreplace;\n\
        DEFINE QR(R) RNAME('') RQMNAME(B) XMITQ(' ') DESCR() REPLACE; * an alias\n\
        DEF CHL(A.B) XMITQ(B) CONNAME('a(1),b') CHLTYPE(SDR) TRPTYPE(TCP)\n\
        DEF LSTR(L) TRPTYPE(TCP) PORT(1415) CONTROL(QMGR)\n\
        ALT QMGR MAXUMSGS(5) FORCE\n\
        DEF QA(A) TARGQ(B) TARGTYPE(QUEUE)\n\
        ALT QA(A) TARGET(C) FORCE\n\
        DEF QM(M) DEFTYPE(PERMDYN) SHARE NOTRIGGER HARDENBO\n\
        DEF PRO(P) APPLTYPE(DEF) APPLICID('/bin/p') ENVRDATA('&')\n\
        ALT NL(N) NAMES(A, 'b' C)\n\
        DELETE PRO(P) IGNSTATE(YES)\n\
        DELETE QL(A) PURGE IGNSTATE(YES)\n\
        CLEAR QL(A)\n\
        DIS Q(*) TYPE(QL) WHERE(CURDEPTH GT 0) ALL\n\
        DIS CHL(A*) TYPE(SDR) WHERE(CONNAME LK 'a*') BATCHSZ\n\
        DIS CHS(*) SAVED WHERE(STATUS NE RUNNING)\n\
        DIS QS(A) TYPE(QUEUE) MSGAGE\n\
        DIS QMSTATUS ALL\n\
        DIS LSSTATUS(*)\n\
        STA CHL(A.B)\n\
        STOP CHL(A.B) MODE(FORCE) STATUS(INACTIVE)\n\
        RESET CHL(A.B)\n\
        RESOLVE CHL(A.B) ACTION(COMMIT) SEQNUM(7)\n\
        HELP QL\n\
        end\n\
        never read";
    assert_eq!(
        check_bytes(script),
        ["24 MQSC commands read.\nNo commands have a syntax error."]
    );
}

#[test]
fn a_mistake_is_placed_across_continuations() {
    let script = "* é\nDEFINE QLOCAL(A) +\n* note\n   DESCR('é')         MAXDE+\n  PHT(9)\n";
    assert_eq!(
        check_bytes(script),
        [
            "s.mqsc:4:23: unknown attribute MAXDEPHT for QLOCAL; did you mean MAXDEPTH? \
             (4005 ATTR_VALUE_ERROR)",
            "One MQSC command read.\nOne command has a syntax error."
        ]
    );
}

#[test]
#[rustfmt::skip]
fn each_mistake_is_named() {
    for (script, start) in [
        ("DEFI QL(A)", "1:1: unknown command DEFI; did you mean DEFINE?"),
        ("DEF QLOCL(A)", "1:5: unknown type QLOCL for DEFINE; did you mean QLOCAL?"),
        ("DEF", "1:1: DEFINE needs a type."),
        ("DIS QL", "1:5: DISPLAY QLOCAL needs a name."),
        ("DEF Q(A)", "1:5: DEFINE does not apply to QUEUE."),
        ("DEF QL(A-B)", "1:8: \"A-B\" is not a queue name: it contains '-'."),
        ("DELETE QL(A*)", "1:11: \"A*\" is not a queue name"),
        ("DIS QL(*A)", "1:8: \"*A\" is not a queue name"),
        ("# note", "1:1: # does not start a comment."),
        ("DEF QL(A) * note", "1:11: a comment cannot follow a command."),
        ("DEF QL(A) + * note", "1:11: a continuation sign is not at the end"),
        ("DEF QL(A) +\n", "1:11: the input ends in the middle of a continued command."),
        ("DEF QL(A); DEF QL(B)", "1:12: what follows the semicolon is ignored."),
        ("DEF QL(A MAXDEPTH(1)", "1:7: the ( after QL is not closed."),
        ("DEF QL(A) DESCR('a)", "1:17: this quote is not closed."),
        ("DEF QL(A) DESCR(‘a’)", "1:17: ‘ is a typographic quote."),
        ("DEF QL(A) DESCR('a’)", "1:19: ’ is a typographic quote."),
        ("DEF QL(A) DESCR(\"a b\")", "1:20: DESCR takes one value. Put it in single quotes; double"),
        ("DEF QL(A) -\n  MAXMSGL()", "2:3: MAXMSGL cannot be blank."),
        ("DEF QL(A) DEFPRTY(10)", "1:19: DEFPRTY cannot be 10. Use a number from 0 to 9."),
        ("DEF QL(A) USAGE(XMIT)", "1:17: USAGE cannot be XMIT; did you mean XMITQ?"),
        ("DEF QL(A) CURDEPTH(0)", "1:11: attribute CURDEPTH is read-only."),
        ("DEF QL(A) GET(ENABLED) GET(ENABLED)", "1:24: GET is given twice."),
        ("DEF QL(A) REPLACE NOREPLACE", "1:19: REPLACE and NOREPLACE contradict"),
        ("DEF QL(A) SHARE(YES)", "1:11: SHARE takes no value here."),
        ("DEF QL(A) REPLCE", "1:11: unknown attribute REPLCE for QLOCAL; did you mean REPLACE?"),
        ("DEF QL(A) DEFTYPE(PERMDYN)", "1:11: attribute DEFTYPE is read-only."),
        ("DEF QL(A) TARGET(B)", "1:11: unknown attribute TARGET for QLOCAL."),
        ("DEF QA(A) TARGET(B) TARGQ(C)", "1:21: TARGQ and TARGET are one attribute."),
        ("DEF NL(N) NAMES(A, B-C)", "1:20: in NAMES, \"B-C\" is not an object name."),
        ("DEF NL(N) NAMES", "1:11: NAMES needs a value."),
        ("DEF PRO(P-1)", "1:9: \"P-1\" is not a process name."),
        ("ALT PRO(P) FORCE", "1:12: unknown attribute FORCE for PROCESS."),
        ("ALT QMGR MAXPROPL(NOLIMT)", "1:19: MAXPROPL cannot be NOLIMT; did you mean NOLIMIT?"),
        ("DIS NL(*) WHERE(NAMES EQ A)", "1:23: the operator for NAMES cannot be EQ. Use CT, EX, CTG, EXG."),
        ("DIS NL(*) WHERE(NAMES CTG A)", "1:27: the pattern for CTG cannot be A."),
        ("ALT CHL(C) BATCHSZ(1)", "1:9: the channel needs CHLTYPE."),
        ("DEF CHL(C) CHLTYPE(RCVR) XMITQ(B)", "1:26: unknown attribute XMITQ for CHANNEL CHLTYPE(RCVR)."),
        ("DEF CHL(C) CHLTYPE(SDR) CONNAME(b(1))", "1:34: an unquoted value cannot hold parentheses."),
        ("DEF CHL(C) CHLTYPE(SDR) CONNAME('b:1')", "1:33: in CONNAME, \"b:1\" is not a connection name"),
        ("DIS QL(*) WHERE(CURDEPTH LK 1)", "1:26: the operator for CURDEPTH cannot be LK."),
        ("DIS QL(*) WHERE(DESCR LK a)", "1:26: the pattern for LK cannot be A."),
        ("STOP CHL(C) MOED(FORCE)", "1:13: unknown keyword MOED for STOP CHANNEL; did you mean MODE?"),
        ("STOP CHL(C) QMNAME(A) STATUS(STOPPED)", "1:20: single instances cannot be left STOPPED."),
        ("STOP CHL(C) CONNAME('')", "1:21: \"\" is not a connection name"),
        ("PING CHL(C) DATALEN(15)", "1:21: DATALEN cannot be 15. Use a number from 16 to 32768."),
        ("RESET CHL(C) SEQNUM(0)", "1:21: SEQNUM cannot be 0."),
        ("RESOLVE CHL(C)", "1:13: RESOLVE CHANNEL needs ACTION."),
        ("RESOLVE CHL(C) ACTION(BACKOUT) SEQNUM(1)", "1:39: SEQNUM does not go with BACKOUT."),
        ("SET POLICY(Q)", "1:5: this version does not offer SET POLICY."),
        ("PURGE CHANNEL(A)", "1:1: this version does not offer the command PURGE."),
        ("SUSPEND QMGR", "1:9: SUSPEND QMGR needs CLUSTER or CLUSNL."),
        ("RESUME QMGR CLUSTER(A) CLUSNL(B)", "1:31: CLUSTER and CLUSNL do not go together."),
        ("RESUME QMGR CLUSTR(A)", "1:13: unknown keyword CLUSTR for RESUME QMGR; did you mean CLUSTER?"),
        ("RESET CLUSTER(A) QMNAME(B)", "1:15: RESET CLUSTER needs ACTION."),
    ] {
        let finding = &check_bytes(script)[0];
        assert!(finding.starts_with(&format!("s.mqsc:{start}")), "{script}: {finding}");
    }
}

#[test]
fn however_a_script_is_saved_it_reads_the_same() {
    let clean = "* note\nDEFINE QLOCAL(A) +\n DESCR('é€') +\n MAXDEPTH(x)\nDISPLAY QMGR\n";
    let expected = check_bytes(clean);
    assert!(expected[0].starts_with("s.mqsc:4:11: MAXDEPTH cannot be X."));
    assert!(expected[1].starts_with("2 MQSC commands read."));

    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf_16 =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let commented = |comment: &[u8]| [b"* ", comment, &clean.as_bytes()[6..]].concat();
    let variants: [Vec<u8>; 11] = [
        marked.clone().into(),
        clean.replace('\n', "\r").into(),
        clean.replace(' ', "\t").into(),
        clean.replace(' ', "\u{a0}").into(),
        clean.trim_end().into(),
        format!("{clean}\u{1a}").into(),
        utf_16(&marked, u16::to_le_bytes),
        utf_16(&marked, u16::to_be_bytes),
        utf_16(clean, u16::to_le_bytes),
        commented(b"caf\xe9"),
        commented(b"\xb6\xd3\xc1\xd0\x81\x5c\xe4"),
    ];
    for variant in variants {
        for buffer_bytes in [2, 3, 4096] {
            assert_eq!(check(&*variant, buffer_bytes), expected, "{variant:?}");
        }
    }
}

#[test]
fn bytes_that_are_not_text_fail_their_command_only() {
    let findings = check_bytes(b"DEF QL(A) DESCR('caf\xe9')\nDEF QL(B)\n");
    assert!(findings[0].starts_with("s.mqsc:1:21: the command holds bytes that are not valid"));
    assert_eq!(
        findings[1],
        "2 MQSC commands read.\nOne command has a syntax error."
    );
}

#[test]
fn an_endless_command_is_refused_without_waiting_for_its_end() {
    let first = Script::new(BufReader::new(io::repeat(b'x'))).next();
    assert!(first.unwrap().unwrap().statement.is_some());
}

#[test]
fn a_long_command_is_skipped_whole_and_a_long_comment_is_harmless() {
    let padding = " ".repeat(MAX_COMMAND_BYTES - "DIS QMGR".len());
    let script = format!(
        "DIS {padding}QMGR\n*{padding}{padding}.\nDIS  {padding}QMGR +\n REST +\n MORE\nDIS QMGR"
    );
    let findings = check_bytes(script);
    assert!(findings[0].starts_with("s.mqsc:3:1: the command is longer than 64 KiB."));
    assert_eq!(
        findings[1],
        "3 MQSC commands read.\nOne command has a syntax error."
    );
}

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "DEF QL(A)", "ALTER CHL(C) CHLTYPE(SDR)", "DIS Q(*)", "DIS CHS(", "RESOLVE CHL(C)", "HELP", "END",
    "DEF NL(N) NAMES(", "DIS NL(*) WHERE(NAMES CTG ", "DEF QA(A)", "TARGQ",
    "WHERE(", "DESCR", "CONNAME", "SEQNUM", "TYPE", "SHARE", "CURDEPTH", " LK ", " EQ ", "99999999999999999999",
    "(", ")", "'", "''", " ", ",", ";", "*", "+", "-", "+\n", "-\n", "\n", "\r", "\t", "\0", "é", "’", "\u{a0}",
    "\u{feff}", "\u{1b}", ":", "%", "[",
];

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn any_bytes_get_a_summary(script: Vec<u8>, buffer_bytes in 1..9_usize) {
        let findings = check(&*script, buffer_bytes);
        prop_assert!(findings.last().unwrap().contains("MQSC command"));
    }

    #[test]
    fn any_finding_is_one_placed_line(
        fragments in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..24),
    ) {
        let mut findings = check_bytes(fragments.concat());
        findings.pop();
        for finding in findings {
            prop_assert!(finding.starts_with("s.mqsc:") && !finding.starts_with("s.mqsc:0"));
            prop_assert!(!finding.contains(char::is_control), "{:?}", finding);
        }
    }
}
