//! What is only stored is reported, and what depends on a missing feature refuses to run.

use ferrymq_integration_tests::{Root, assert_has, cluster::repositories};
use ferrymq_proto::Reason;

const MISSING: Reason = Reason::FUNCTION_NOT_SUPPORTED;

#[test]
fn verify_reports_each_with_its_place_and_passes_over_defaults() {
    let script = "DEFINE QLOCAL(Q) MAXDEPTH(9) STATQ(QMGR) MONQ(HIGH)
DEFINE CHANNEL(C) CHLTYPE(RCVR) MSGEXIT(' ') +
  SCYEXIT('guard(Check)')
DEFINE SUB(S) TOPICSTR('prices') DEST(Q)";
    let report = Root::temporary()
        .ferry(&["mqsc", "A", "--verify", "-e"], script)
        .succeeds();
    let remarks: Vec<_> = report
        .lines()
        .filter(|line| line.contains("<stdin>"))
        .collect();
    let expected = [
        "notice: <stdin>:1:42: MONQ is only stored",
        "warning: <stdin>:3:3: SCYEXIT is only stored",
        "warning: <stdin>:4:12: this subscription is only stored",
    ];
    assert_eq!(remarks.len(), expected.len(), "{report}");
    remarks
        .iter()
        .zip(expected)
        .for_each(|(remark, start)| assert_has(remark, &[start]));
}

#[test]
fn a_channel_with_an_exit_at_either_end_moves_nothing_until_it_is_cleared() {
    let (a, b) = Root::temporary().two_sites();
    a.mqsc("ALTER CHANNEL(A.B) CHLTYPE(SDR) SENDEXIT('cipher(Out)')");
    b.mqsc("ALTER CHANNEL(A.B) CHLTYPE(RCVR) SCYEXIT('guard(Check)')");
    a.mqsc_fails(
        "START CHANNEL(A.B)",
        &["SENDEXIT(cipher(Out))", "SENDEXIT(' ')"],
    );
    a.put("ORDERS", "waits\n");
    a.wait_until_shown("DISPLAY CHSTATUS(A.B)", &["SENDEXIT"]);
    a.mqsc("ALTER CHANNEL(A.B) CHLTYPE(SDR) SENDEXIT(' ')");
    a.wait_until_shown("DISPLAY CHSTATUS(A.B)", &["SCYEXIT"]);
    b.mqsc("ALTER QMGR SSLFIPS(YES)\nALTER CHANNEL(A.B) CHLTYPE(RCVR) SCYEXIT(' ')");
    a.wait_until_shown("DISPLAY CHSTATUS(A.B)", &["SSLFIPS"]);
    assert_eq!(b.depth("ORDERS"), 0);
    b.mqsc("ALTER QMGR SSLFIPS(NO)");
    assert_eq!(b.receive("ORDERS", 1), "waits\n");
}

#[test]
fn whatever_else_depends_on_a_missing_feature_says_so() {
    let [a, b] = repositories(&Root::temporary());
    b.mqsc("DEFINE QLOCAL(FAR) CLUSTER(SHOP)");
    a.wait_for_instances("FAR", 1);
    a.mqsc(
        "DEFINE QLOCAL(NEWS)\nDEFINE TOPIC(NEWS) TOPICSTR('news')\nDEFINE QALIAS(PUB) TARGTYPE(TOPIC) TARGET(NEWS)
         DEFINE CHANNEL(APP) CHLTYPE(SVRCONN) SCYEXIT('guard(Check)')\nDEFINE LISTENER(OLD) TRPTYPE(LU62)
         ALTER QMGR CLWLEXIT('pick(One)')",
    );
    a.ferry("put", &["PUB"], "no\n")
        .fails_with(MISSING, &["a topic"]);
    a.ferry("put", &["FAR"], "no\n")
        .fails_with(MISSING, &["CLWLEXIT"]);
    let url = format!("--url={}", a.port().address());
    a.ferry("put", &["NEWS", &url, "--channel=APP"], "no\n")
        .fails_with(MISSING, &["SCYEXIT"]);
    a.mqsc_fails("START CHANNEL(SYSTEM.DEF.AMQP)", &["AMQP is not offered"]);
    a.mqsc_fails("START LISTENER(OLD)", &["TRPTYPE(LU62)"]);
    assert_eq!(a.depth("NEWS"), 0);
}
