use std::{
    fs,
    process::{Command, Stdio},
};

use ferrymq_client::Reason;
use ferrymq_integration_tests::{Process, Root, block_on, wait_until};

use crate::{over_network, url_option};

#[test]
fn a_leaking_client_is_named_and_keeps_out_neither_administrators_nor_channels() {
    let root = Root::temporary();
    let (a, mut b) = (root.start("A"), root.create("B"));
    let ini = root.path().join("qm.ini");
    fs::write(
        &ini,
        "\u{feff}SSL:\r\n\tOCSPAuthentication=REQUIRED\r\nCHANNELS:\r\n\tmaxchannels = 3",
    )
    .unwrap();
    b.start_with(&["--ini", ini.to_str().unwrap()]);
    assert!(b.log().contains("SSL has no effect"));
    assert!(b.mqsc("DISPLAY QMGR ACTCHL").contains("ACTCHL(3)"));
    b.define_receiving_end();
    a.define_sending_end(b.port().number());
    let url = url_option(&b);
    block_on(async {
        let leaky = over_network(&b, b.port().address()).application("leaky");
        let mut leaked = Vec::new();
        for _ in 0..3 {
            leaked.push(leaky.connect().await.unwrap());
        }
        let culprit = ["MAXCHL(3)", "\"leaky\"", "127.0.0.1 holds 3"];
        for _ in 0..2 {
            b.ferry("put", &["ORDERS", &url], "refused\n")
                .fails_with(Reason::CHANNEL_NOT_AVAILABLE, &culprit);
        }
        let log = b.log();
        let line = log.lines().find(|line| line.contains("AMQ9513E")).unwrap();
        assert!(culprit.iter().all(|word| line.contains(word)), "{line}");

        let status = b.ferry("status", &[&url], "").succeeds();
        let rows: Vec<Vec<_>> = (status.lines().filter(|line| line.contains("SVRCONN")))
            .map(|line| line.split_whitespace().collect())
            .collect();
        assert_eq!(
            rows,
            [[
                "leaky",
                "admin",
                "127.0.0.1",
                "SYSTEM.DEF.SVRCONN",
                "3",
                "0"
            ]]
        );
        a.put("ORDERS", "by channel\n");
        assert_eq!(b.receive("ORDERS", 1), "by channel\n");

        b.ferry("mqsc", &[&url], "ALTER QMGR MAXCHL(9) ACTCHL(9)")
            .succeeds();
        b.ferry("put", &["ORDERS", &url], "let in\n").succeeds();
    });
}

#[test]
fn a_named_channel_has_its_own_limits() {
    let a = Root::temporary().start("A");
    a.mqsc("DEFINE QLOCAL(Q)\nDEFINE CHANNEL(APP) CHLTYPE(SVRCONN) MAXINST(1)");
    a.mqsc("SET CHLAUTH(APP) TYPE(BLOCKUSER) USERLIST('nobody')");
    let put = |channel| a.ferry("put", &["Q", "--channel", channel], "line\n");
    put("OTHER").fails_with(Reason::UNKNOWN_CHANNEL_NAME, &["OTHER"]);
    block_on(async {
        let options = over_network(&a, a.port().address()).channel_name("APP");
        let holder = options.application("till").connect().await.unwrap();
        put("APP").fails_with(Reason::CHANNEL_NOT_AVAILABLE, &["MAXINST(1)", "till"]);
        assert!(a.log().contains("AMQ9489E"));
        assert_eq!(a.channel("APP")["application"], "till");
        assert!(
            a.mqsc("DISPLAY CHSTATUS(APP) ALL")
                .contains("RAPPLTAG(till)")
        );

        a.mqsc("STOP CHANNEL(APP)");
        let ended = holder.commit().await.unwrap_err();
        assert!(ended.cause().contains("stopped channel APP"), "{ended}");
        put("APP").fails_with(Reason::CHANNEL_NOT_AVAILABLE, &["START CHANNEL"]);
        a.mqsc("START CHANNEL(APP)");
        put("APP").succeeds();
    });
}

#[test]
fn a_bad_ini_file_stops_the_start_before_anything_is_created() {
    let root = Root::temporary();
    let ini = root.path().join("qm.ini");
    fs::write(&ini, "Channels:\n  MaxChannels=many\n").unwrap();
    for verb in ["run", "start"] {
        root.ferry(&[verb, "A", "--ini", ini.to_str().unwrap()], "")
            .fails_with(
                Reason::PARM_SYNTAX_ERROR,
                &["qm.ini:2", "many", "whole number"],
            );
    }
    assert!(!root.path().join("qmgrs/A").exists());
}

#[test]
fn idle_network_connections_leave_descriptors_for_local_clients() {
    const OPEN_FILES: usize = 256;

    let a = Root::temporary().create("A");
    let ferry = a.root().command();
    let mut limited = Command::new("sh");
    limited
        .arg("-c")
        .arg(format!("ulimit -n {OPEN_FILES} && exec \"$0\" run A"));
    limited
        .arg(ferry.get_program())
        .env("FERRY_HOME", a.root().path());
    let _process = Process::spawn(limited.stderr(Stdio::null()));
    wait_until("A serves", || a.ferry("status", &[], "").status.success());
    block_on(async {
        let (options, mut idle) = (over_network(&a, a.port().address()), Vec::new());
        for _ in 0..OPEN_FILES {
            idle.extend(options.channel().await);
        }
        assert!(idle.len() >= OPEN_FILES / 8);
        a.mqsc("DEFINE QLOCAL(Q)");
        a.put("Q", "local\n");
    });
}
