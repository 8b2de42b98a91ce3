//! SERVICE objects start and stop real programs.

use std::{fs, path::Path};

use ferrymq_integration_tests::{QueueManager, Root, assert_has, wait_until};

use crate::without_services;

fn process_of(site: &QueueManager, service: &str) -> String {
    let status = site.mqsc(&format!("DISPLAY SVSTATUS({service})"));
    format!(
        "/proc/{}",
        status
            .split_once("PID(")
            .unwrap()
            .1
            .split_once(')')
            .unwrap()
            .0
    )
}

#[test]
fn a_server_runs_once_and_follows_its_queue_manager() {
    let mut a = Root::temporary().start("A");
    a.mqsc(
        "DEFINE SERVICE(S) SERVTYPE(SERVER) CONTROL(QMGR) STARTCMD('sleep') STARTARG('300') +
         STOPCMD('sh') STOPARG('-c \"kill +MQ_SERVER_PID+\"')\nSTART SERVICE(S)\nSTART SERVICE(S) IGNSTATE(YES)",
    );
    let first = process_of(&a, "S");
    a.mqsc_fails("START SERVICE(S)", &["SERVICE_RUNNING"]);
    a.mqsc_fails("DELETE SERVICE(S)", &["SERVICE_RUNNING"]);
    a.mqsc("STOP SERVICE(S)");
    wait_until("it ends", || !Path::new(&first).exists());
    a.mqsc_fails("STOP SERVICE(S)", &["SERVICE_STOPPED"]);

    a.mqsc("ALTER SERVICE(S) STOPCMD(' ')");
    a.stop();
    a.start();
    a.wait_until_shown("DISPLAY SVSTATUS(S)", &["RUNNING"]);
    let second = process_of(&a, "S");
    a.stop();
    wait_until("it ends with the queue manager", || {
        !Path::new(&second).exists()
    });
}

#[test]
fn arguments_reach_no_shell_and_a_missing_process_id_is_never_passed() {
    let a = Root::temporary().start("A");
    a.mqsc(
        "DEFINE SERVICE(C) STARTCMD('printf') STARTARG('[%s] +QMNAME+ \"two words\" $HOME;ls DOM\\user #c it''s') +
         STDOUT('+MQ_DATA_PATH+out.txt') STOPCMD('echo') STOPARG(+MQ_SERVER_PID+)\nSTART SERVICE(C)
         DEFINE SERVICE(GONE) STARTCMD('/no/such/program')",
    );
    let output = a.root().path().join("out.txt");
    wait_until("it has printed", || {
        fs::read_to_string(&output).unwrap() == "[A][two words][$HOME;ls][DOM\\user][#c][it's]"
    });
    a.mqsc_fails("STOP SERVICE(C)", &["has no process for +MQ_SERVER_PID+"]);
    a.mqsc_fails("START SERVICE(GONE)", &["cannot run", "/no/such/program"]);
}

#[test]
fn with_no_services_nothing_is_launched() {
    let a = without_services("A");
    let script = "DEFINE SERVICE(C) STARTCMD('true') STDOUT('+MQ_DATA_PATH+out.txt')\nSTART SERVICE(C)\nSTOP SERVICE(C)";
    assert_has(a.mqsc(script), &["AMQ8733I", "--no-services"]);
    assert!(!a.root().path().join("out.txt").exists());
}
