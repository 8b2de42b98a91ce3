//! Full dumps go in, and our own come out and replay.

use ferrymq_integration_tests::{Root, assert_has};

use crate::without_services;

#[test]
fn a_full_dump_loads_and_our_dump_of_it_replays_to_itself() {
    let mut first = without_services("QM1");
    first.mqsc(include_str!("full_dump.mqsc"));
    first.mqsc(
        "DELETE QLOCAL(SYSTEM.ADMIN.COMMAND.EVENT)\nDELETE QLOCAL(SYSTEM.CHANNEL.SYNCQ)\nDEFINE QALIAS(SYSTEM.CHANNEL.SYNCQ)
         SET CHLAUTH(SYSTEM.DEF.SVRCONN) TYPE(SSLPEERMAP) ACTION(REMOVEALL)
         DEFINE CHANNEL(OLD) CHLTYPE(RCVR) MSGEXIT('a(One)','b(Two)') MSGDATA('x')",
    );
    let dump = first.ferry("dump", &[], "").succeeds();
    assert_has(
        &dump,
        &[
            "CCSID(819)",
            "GROUP('Domain Users')",
            "'b(Two)'",
            "SUB('QM1 SYSTEM.BROKER",
        ],
    );
    first.kill();
    first.start_with(&["--no-services"]);
    assert_eq!(first.ferry("dump", &[], "").succeeds(), dump);

    let second = without_services("QM1");
    for _ in 0..2 {
        second.mqsc(&dump);
        assert_eq!(second.ferry("dump", &[], "").succeeds(), dump);
    }
}

#[test]
fn inserts_take_their_values_from_the_ini_file_or_the_command_line() {
    let root = Root::temporary();
    let [ini, script] =
        ["qm.ini", "cluster.mqsc"].map(|name| root.path().join(name).display().to_string());
    std::fs::write(
        &ini,
        "AutoCluster:\n  ClusterName=Shop\nVariables:\n  CONNAME=a.invalid(1415)\n",
    )
    .unwrap();
    let command = "DEFINE CHANNEL('+AUTOCL+.+QMNAME+') CHLTYPE(CLUSRCVR) CLUSTER(+AUTOCL+) CONNAME(+CONNAME+) REPLACE";
    std::fs::write(&script, command).unwrap();
    let mut a = root.create("A");
    a.start_with(&["--no-services", "--ini", &ini, "--mqsc", &script]);
    assert_has(
        a.mqsc("DISPLAY CHANNEL('Shop.A')"),
        &["CLUSTER(Shop)", "CONNAME(a.invalid(1415))"],
    );
    let outcome = a.ferry("mqsc", &["--insert", "AUTOCL=BANK"], command);
    assert_has(
        &outcome.stderr,
        &["warning: <stdin>:1:", "+CONNAME+ has no value"],
    );
    assert_has(a.mqsc("DISPLAY CHANNEL(BANK.A)"), &["CONNAME(localhost)"]);
}
