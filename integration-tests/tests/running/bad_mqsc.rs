//! A bad MQSC line is pointed out, and changes nothing.

use ferrymq_integration_tests::{Root, lines};

#[test]
fn a_bad_line_is_located_and_the_others_still_run() {
    let a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(KEPT)");
    a.put("KEPT", &lines(0..3));
    for (bad, word) in [
        ("DEFINE QLOCAL(KEPT) REPLACE MAXDEPHT(1)", "MAXDEPTH"),
        ("ALTER QLOCAL(KEPT) MAXDEPTH(many)", "MAXDEPTH"),
        ("ALTER QLOCAL(KEPT) DESCR('no end", "quot"),
        ("DELEET QLOCAL(KEPT) PURGE", "DELEET"),
    ] {
        let script = format!("* A comment\n{bad}\nDEFINE QLOCAL(NEXT)\n");
        let outcome = a.ferry("mqsc", &[], &script);
        assert_eq!(outcome.status.code(), Some(10), "{outcome:#?}");
        let said = format!("{}{}", outcome.stdout, outcome.stderr);
        assert!(said.contains(":2:") && said.contains(word), "{said}");
        a.mqsc("DELETE QLOCAL(NEXT)");
    }
    assert!(
        a.mqsc("DISPLAY QLOCAL(KEPT) MAXDEPTH")
            .contains("MAXDEPTH(5000)")
    );
    assert_eq!(a.get("KEPT"), lines(0..3));
}
