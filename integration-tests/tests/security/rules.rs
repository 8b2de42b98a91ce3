//! CHLAUTH, on clients, the admin service and channels.

use ferrymq_integration_tests::{Root, assert_has};
use ferrymq_proto::Reason;

use crate::support::*;

const BLOCKED: &str = "a CHLAUTH rule blocks it";

#[test]
fn the_log_names_the_rule_and_its_advice_works() {
    let a = site();
    add_user(&a, "alice", "all");
    add_user(&a, "root", "mqm");
    let (alice, root) = (Client::user(&a, "alice"), Client::user(&a, "root"));
    follow(
        &a,
        &root.is_refused(BLOCKED, &["AMQ9777E", "USERLIST('*MQADMIN')"]),
    );
    assert_eq!(root.identity(), "root");

    let by_default = alice.clone().with("--channel=SYSTEM.DEF.SVRCONN");
    follow(
        &a,
        &by_default.is_refused(BLOCKED, &["CHLAUTH('SYSTEM.*')"]),
    );
    assert_eq!(by_default.identity(), "alice");

    a.mqsc("SET CHLAUTH('*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS) DESCR('back-stop')");
    root.ferry("mqsc", &[], "DISPLAY QMGR")
        .fails_with(Reason::NOT_AUTHORIZED, &[BLOCKED]);
    follow(&a, &alice.is_refused(BLOCKED, &["back-stop", "alice"]));
    assert_eq!(alice.identity(), "alice");
    root.is_refused(BLOCKED, &["back-stop", "root"]);
    a.mqsc("ALTER QMGR CHLAUTH(DISABLED)");
    assert_eq!(root.identity(), "root");
}

#[test]
fn each_more_specific_rule_takes_over_and_runcheck_agrees() {
    let mut a = site();
    let directory = a.root().path().join("alice");
    a.root()
        .ferry(
            &[
                "user",
                "certificate",
                "A",
                "alice",
                directory.to_str().unwrap(),
            ],
            "",
        )
        .succeeds();
    let steps = [
        "CHLAUTH('*') TYPE(SSLPEERMAP) SSLPEER('CN=alice')",
        "CHLAUTH(A*) TYPE(ADDRESSMAP) ADDRESS('*')",
        "CHLAUTH(APP) TYPE(ADDRESSMAP) ADDRESS('127.*')",
        "CHLAUTH(APP) TYPE(ADDRESSMAP) ADDRESS('127.0.0.1-9')",
        "CHLAUTH(APP) TYPE(USERMAP) CLNTUSER('alice')",
        "CHLAUTH(APP) TYPE(USERMAP) CLNTUSER('alice') ADDRESS('127.0.0.1')",
        "CHLAUTH(APP) TYPE(SSLPEERMAP) SSLPEER('OU=FerryMQ*')",
        "CHLAUTH(APP) TYPE(SSLPEERMAP) SSLPEER('CN=al*')",
        "CHLAUTH(APP) TYPE(SSLPEERMAP) SSLPEER('CN=al*') SSLCERTI('OU=FerryMQ data root')",
    ];
    a.mqsc(
        "SET CHLAUTH(APP) TYPE(SSLPEERMAP) SSLPEER('CN=alice') ADDRESS('10.*') USERSRC(NOACCESS)",
    );
    for (index, rule) in steps.iter().enumerate() {
        a.mqsc(&format!(
            "SET {rule} MCAUSER(U{index})\nSET AUTHREC OBJTYPE(QMGR) PRINCIPAL(U{index}) AUTHADD(CONNECT)
             SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL(U{index}) AUTHADD(PUT)"
        ));
        if index == 4 {
            a.crash_and_restart();
        }
        let file = |option: &str, name| format!("--{option}={}", directory.join(name).display());
        let alice = Client::anonymous(&a)
            .with(&file("cert", "client.pem"))
            .with(&file("key", "client.key"));
        assert_eq!(alice.identity(), format!("U{index}"), "{rule}");
        let check = "DISPLAY CHLAUTH(APP) MATCH(RUNCHECK) ADDRESS('127.0.0.1') CLNTUSER('alice') +
                     SSLPEER('CN=alice,OU=FerryMQ client') SSLCERTI('OU=FerryMQ data root')";
        assert_has(a.mqsc(check), &["AMQ8878I", &format!("MCAUSER(U{index})")]);
    }
}

#[test]
fn lists_warnings_host_names_and_actions() {
    let a = site();
    add_user(&a, "alice", "all");
    let alice = Client::user(&a, "alice");
    assert_has(
        a.mqsc("DISPLAY CHLAUTH(APP) MATCH(RUNCHECK) ADDRESS('::1') CLNTUSER('alice')"),
        &["AMQ9783I"],
    );
    a.mqsc("SET CHLAUTH('*') TYPE(BLOCKADDR) ADDRLIST('10.*')\nSET CHLAUTH('*') TYPE(BLOCKADDR) ADDRLIST('127.0.0.1')");
    alice.is_refused(BLOCKED, &["ADDRLIST('10.*','127.0.0.1')"]);
    let as_owner = a.ferry("status", &[&format!("--url={}", a.port().address())], "");
    as_owner.fails_with(Reason::NOT_AUTHORIZED, &[BLOCKED]);
    a.mqsc("SET CHLAUTH('*') TYPE(BLOCKADDR) ADDRLIST('127.0.0.1') ACTION(REMOVE)");

    a.mqsc("SET CHLAUTH(APP) TYPE(BLOCKUSER) USERLIST('alice') WARN(YES)");
    assert_eq!(alice.identity(), "alice");
    a.logged(&["AMQ9787W", "USERLIST('alice')"]);
    a.mqsc("SET CHLAUTH(APP) TYPE(BLOCKUSER) USERLIST('alice') ACTION(REPLACE)");
    alice.is_refused(BLOCKED, &["AMQ9777E", "USERLIST('alice')"]);
    a.mqsc("SET CHLAUTH(APP) TYPE(BLOCKUSER) ACTION(REMOVEALL)");

    let by_name = "SET CHLAUTH(APP) TYPE(ADDRESSMAP) ADDRESS('*.example.com')";
    assert_has(
        a.ferry("mqsc", &[], &format!("{by_name} USERSRC(CHANNEL)"))
            .stderr,
        &["warning: "],
    );
    alice.is_refused(BLOCKED, &["host names are not looked up"]);
    a.mqsc_fails(&format!("{by_name} USERSRC(NOACCESS)"), &["AMQ8883E"]);
    a.mqsc(&format!("{by_name} ACTION(REMOVE)"));
    a.mqsc_fails(&format!("{by_name} ACTION(REMOVE)"), &["AMQ8884E"]);
    assert_eq!(alice.identity(), "alice");
}

#[test]
fn a_partner_is_blocked_and_mapped_like_a_client() {
    let (a, b) = Root::temporary().two_sites();
    b.mqsc("SET CHLAUTH('*') TYPE(QMGRMAP) QMNAME('*') USERSRC(NOACCESS)");
    a.put("ORDERS", "waits\n");
    a.wait_for_problem("A.B", Reason::NOT_AUTHORIZED);
    follow(&b, &b.logged(&["AMQ9777E", "refused A at 127.0.0.1"]));
    assert_eq!(b.receive("ORDERS", 1), "waits\n");

    b.mqsc("SET CHLAUTH(A.B) TYPE(SSLPEERMAP) SSLPEER('CN=A') MCAUSER('branch')\nSTOP CHANNEL(A.B) STATUS(INACTIVE)");
    a.put("ORDERS", "refused\n");
    b.wait_for_depth("SYSTEM.DEAD.LETTER.QUEUE", 1);
    follow(
        &b,
        &b.logged(&["AMQ8077W", "\"branch\" lacks PUT on queue ORDERS"]),
    );
    a.put("ORDERS", "allowed\n");
    assert_eq!(b.receive("ORDERS", 1), "allowed\n");

    a.mqsc(
        "STOP CHANNEL(A.B)\nALTER CHANNEL(A.B) CHLTYPE(SDR) SSLPEER('CN=C')\nSTART CHANNEL(A.B)",
    );
    a.wait_for_problem("A.B", Reason::NOT_AUTHORIZED);
    a.logged(&["refused B", "SSLPEER(CN=C)"]);
}

#[test]
fn advice_unblocks_no_other_user_and_the_default_channel_heeds_the_general_list() {
    let a = site();
    for (name, group) in [("alice", "all"), ("bob", "all"), ("root", "mqm")] {
        add_user(&a, name, group);
    }
    a.mqsc(
        "SET CHLAUTH('*') TYPE(BLOCKUSER) USERLIST('alice','bob')
         SET CHLAUTH(SYSTEM.DEF.SVRCONN) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(CHANNEL)",
    );
    let alice = Client::user(&a, "alice");
    follow(&a, &alice.is_refused(BLOCKED, &["let user \"alice\" in"]));
    assert_eq!(alice.identity(), "alice");
    for name in ["bob", "root"] {
        let client = Client::user(&a, name);
        client.is_refused(BLOCKED, &["channel APP", name]);
        let by_default = client.with("--channel=SYSTEM.DEF.SVRCONN");
        by_default.is_refused(BLOCKED, &["SYSTEM.DEF.SVRCONN", name]);
    }
    let check = "DISPLAY CHLAUTH(APP) MATCH(RUNCHECK) ADDRESS('127.0.0.1') CLNTUSER('admin') +
                 SSLPEER('CN=admin,OU=FerryMQ administrator') SSLCERTI('OU=FerryMQ data root')";
    assert_has(a.mqsc(check), &["*MQADMIN"]);

    a.mqsc(
        "SET CHLAUTH(APP) TYPE(USERMAP) CLNTUSER('alice') USERSRC(CHANNEL)
            SET CHLAUTH('*') TYPE(BLOCKADDR) ADDRLIST('10.*','127.*')",
    );
    follow(
        &a,
        &alice.is_refused(BLOCKED, &["ADDRLIST('127.*') ACTION(REMOVE)"]),
    );
    assert_eq!(alice.identity(), "alice");
}

#[test]
fn the_right_to_change_an_object_loosens_no_check() {
    let a = site();
    add_user(&a, "bob", "all");
    a.mqsc(
        "SET AUTHREC PROFILE('**') OBJTYPE(CHANNEL) GROUP('all') AUTHADD(CHG)
         SET AUTHREC PROFILE('**') OBJTYPE(AUTHINFO) GROUP('all') AUTHADD(CHG)
         DEFINE CHANNEL(IN) CHLTYPE(RCVR) MCAUSER('app')
         DEFINE CHANNEL(OPS) CHLTYPE(SVRCONN) MCAUSER('mqm') SSLPEER('CN=ops')",
    );
    let run = |command| Client::user(&a, "bob").ferry("mqsc", &[], command);
    run("ALTER CHANNEL(IN) CHLTYPE(RCVR) DESCR('fine')").succeeds();
    for command in [
        "ALTER CHANNEL(IN) CHLTYPE(RCVR) MCAUSER(' ')",
        "ALTER CHANNEL(OPS) CHLTYPE(SVRCONN) SSLPEER(' ')",
        "ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) AUTHTYPE(IDPWOS) CHCKCLNT(NONE)",
    ] {
        run(command).fails_with(Reason::NOT_AUTHORIZED, &["needs an administrator"]);
    }
}
