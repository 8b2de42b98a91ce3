use ferrymq_objects::Definition;

use super::*;
use crate::{command::Request, testing};

const OBJECTS: &str = "
    DEF NL(EMPTY)
    DEF NL(SITES) NAMES(EAST.1, 'west' NORTH)
    DEF PRO(OWN) APPLTYPE(65536)
    DEF PRO(SCRIPT) APPLICID('/bin/x')
    DEF QA(A) TARGQ(L)
    DEF QL(L) TRIGGER PROCESS(SCRIPT)
    DEF QM(M) DEFTYPE(PERMDYN)";

fn query(command: &str) -> Query {
    match testing::requests(command).next() {
        Some(Request::Display(query)) => *query,
        other => panic!("{other:?} is no DISPLAY"),
    }
}

fn display(command: &str) -> String {
    let (query, catalog) = (query(command), testing::catalog(OBJECTS));
    let Subject::Objects(object_type) = query.subject else {
        panic!("{command} shows no objects");
    };
    let objects = catalog
        .matching(object_type, &query.pattern)
        .map(Definition::to_object);
    let rows: Vec<_> = objects.map(fields::object_row).collect();
    format!(
        "{}\n{}",
        query.heading().id,
        query.blocks(&rows).unwrap().join("\n")
    )
}

fn squeezed(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn a_wide_item_gets_its_own_line() {
    let wide = "W".repeat(40);
    let items = ["A(é)", "B(2)", "C(3)", &wide, "D(4)"].map(String::from);
    let gap = " ".repeat(36);
    assert_eq!(
        two_columns(items.into_iter()),
        format!("   A(é){gap}B(2)\n   C(3)\n   {wide}\n   D(4)")
    );
}

#[test]
fn a_list_has_one_item_to_a_line() {
    assert_eq!(
        display("DIS NL(SITES) NAMES"),
        "AMQ8550I\n   NAMELIST(SITES)\n   NAMES(EAST.1\n        ,west\n        ,NORTH)"
    );
}

#[test]
#[rustfmt::skip]
fn each_type_has_its_heading_and_its_conditions() {
    for (command, expected) in [
        ("DIS QMGR QMNAME CCSID", "AMQ8408I QMNAME(QM) CCSID(1208)"),
        ("DIS QA(A) TARGQ", "AMQ8409I QUEUE(A) TYPE(QALIAS) TARGET(L)"),
        ("DIS Q(*) WHERE(TARGQ EQ L)", "AMQ8409I QUEUE(A) TYPE(QALIAS) TARGET(L)"),
        ("DIS Q(*) TYPE(QM) WHERE(DEFTYPE EQ PERMDYN)", "AMQ8409I QUEUE(M) TYPE(QMODEL) DEFTYPE(PERMDYN)"),
        ("DIS Q(L*) WHERE(DEFTYPE EQ PREDEFINED) TRIGGER PROCESS", "AMQ8409I QUEUE(L) TYPE(QLOCAL) DEFTYPE(PREDEFINED) PROCESS(SCRIPT) TRIGGER"),
        ("DIS PRO(*) WHERE(APPLTYPE NE UNIX)", "AMQ8407I PROCESS(OWN) APPLTYPE(65536)"),
        ("DIS PRO(*) WHERE(APPLTYPE EQ 65536)", "AMQ8407I PROCESS(OWN) APPLTYPE(65536)"),
        ("DIS NL(EMPTY) WHERE(NAMES EXG *) NAMCOUNT", "AMQ8550I NAMELIST(EMPTY) NAMCOUNT(0) NAMES( )"),
    ] {
        assert_eq!(squeezed(&display(command)), expected);
    }
}

#[test]
fn a_list_is_tested_for_what_it_contains() {
    for (condition, holds) in [
        ("CT 'west'", true),
        ("CT EAST", false),
        ("CT 'EAST*'", false),
        ("CTG EAST*", true),
        ("CTG S*", false),
        ("EX WEST", true),
        ("EX NORTH", false),
        ("EXG N*", false),
    ] {
        let query = query(&format!("DIS NL(*) WHERE(NAMES {condition})"));
        let sites = testing::catalog(OBJECTS)
            .find(ObjectType::Namelist, "SITES")
            .unwrap()
            .to_object();
        assert_eq!(
            query.blocks(&[fields::object_row(sites)]).is_ok(),
            holds,
            "{condition}"
        );
    }
}

#[test]
fn queue_status_explains_incomplete_groups_and_triggers() {
    let group = |byte, messages, age_ms| v1::IncompleteGroup {
        group_id: vec![byte; 2],
        messages,
        age_ms,
    };
    let troubled = v1::QueueStatus {
        incomplete_messages: 4,
        incomplete_groups: vec![group(0xAB, 1, 2_000), group(0x01, 3, 61_500)],
        trigger: Some(v1::TriggerStatus {
            explanation: "no monitor".into(),
            blocked: true,
            fired: 2,
            last_time_us: Some(1_746_564_199_000_000),
            last_failure: "exit\n1".into(),
        }),
        ..Default::default()
    };
    let rows = status::rows(status::QUEUE, &[troubled, v1::QueueStatus::default()]);
    let blocks = query("DIS QS(Q)").blocks(&rows).unwrap();
    for expected in [
        "INCGRPS(ABAB: 1 here for 2 s ,0101: 3 here for 61 s)",
        "INCAGE(61)",
        "INCMSGS(4)",
        "LTRGDATE(2025-05-06)",
        "LTRGTIME(20.43.19)",
        "TRIGBLKD(YES)",
        "TRIGCNT(2)",
        "TRIGSTAT(no monitor)",
        "TRIGFAIL(exit\u{fffd}1)",
    ] {
        assert!(squeezed(&blocks[0]).contains(expected), "{}", blocks[0]);
    }
    for absent in ["TRG", "TRIG", "INCGRPS"] {
        assert!(!blocks[1].contains(absent), "{}", blocks[1]);
    }
    for condition in ["TRIGBLKD EQ YES", "INCAGE GT 60", "TRIGCNT GE 0"] {
        let found = query(&format!("DIS QS(*) WHERE({condition})")).blocks(&rows);
        assert_eq!(found.unwrap().len(), 1, "{condition}");
    }
}

#[test]
fn channel_status_counts_dead_letters() {
    let channels = [0, 3].map(|dead_letters| v1::ChannelStatus {
        dead_letters,
        ..Default::default()
    });
    let rows = status::rows(status::CHANNEL, &channels);
    let blocks = query("DIS CHS(*) WHERE(DLQMSGS GT 0)")
        .blocks(&rows)
        .unwrap();
    assert!(
        matches!(&blocks[..], [only] if only.contains("DLQMSGS(3)")),
        "{blocks:?}"
    );
}
