//! Passwords, anonymous clients, and which user a client becomes.

use std::time::{Duration, Instant};

use ferrymq_client::Message;
use ferrymq_integration_tests::{assert_has, block_on};
use ferrymq_proto::Reason;

use crate::support::*;

const POLICY: &str = "ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) AUTHTYPE(IDPWOS)";

#[test]
fn only_the_right_password_lets_a_user_in_and_it_outlasts_a_crash() {
    let mut a = site();
    add_user(&a, "alice", "all");
    a.crash_and_restart();
    assert_eq!(Client::user(&a, "alice").identity(), "alice");
    Client::anonymous(&a).is_refused(
        "a password or a certificate",
        &["AMQ5534E", "ALLOWANON(YES)"],
    );
    Client::user(&a, "Alice")
        .is_refused("user or the password is wrong", &["\"Alice\" is unknown"]);

    a.mqsc(&format!("{POLICY} FAILDLAY(2)"));
    let start = Instant::now();
    Client::user(&a, "alice")
        .password("guess")
        .is_refused("user or the password is wrong", &["\"alice\""]);
    assert!(start.elapsed() >= Duration::from_secs(2));

    a.root()
        .ferry(&["user", "password", "A", "alice"], "\u{feff}another")
        .succeeds();
    assert_eq!(
        Client::user(&a, "alice").password("another").identity(),
        "alice"
    );
    let listed = a
        .root()
        .ferry(&["user", "list", "A", "--json"], "")
        .succeeds();
    assert_has(&listed, &["alice", "all"]);
    for text in [listed, a.log(), a.ferry("dump", &[], "").succeeds()] {
        assert!(
            ["argon2", PASSWORD, "guess", "another\""]
                .iter()
                .all(|secret| !text.contains(secret)),
            "{text}"
        );
    }
    a.logged(&["FMQ1040I", "user add alice password groups(all)"]);
}

#[test]
fn removing_a_user_ends_its_connections() {
    let a = site();
    add_user(&a, "alice", "all");
    block_on(async {
        let options = network_options(&a, "APP").password("alice", PASSWORD);
        let connection = options.connect().await.unwrap();
        connection.put("Q", Message::new("before")).await.unwrap();
        a.root()
            .ferry(&["user", "remove", "A", "alice"], "")
            .succeeds();
        assert!(connection.put("Q", Message::new("after")).await.is_err());
        assert_eq!(
            options.connect().await.unwrap_err().reason(),
            Reason::NOT_AUTHORIZED
        );
    });
    assert_eq!(a.get("Q"), "before\n");
}

#[test]
fn a_mapping_beats_adoption_which_beats_mcauser() {
    let a = site();
    for name in ["alice", "fixed", "mapped"] {
        add_user(&a, name, "all");
    }
    let alice = Client::user(&a, "alice");
    a.mqsc("ALTER CHANNEL(APP) CHLTYPE(SVRCONN) MCAUSER('fixed')");
    assert_eq!(alice.identity(), "alice");
    a.mqsc(&format!("{POLICY} ADOPTCTX(NO)"));
    assert_eq!(alice.identity(), "fixed");
    a.mqsc(&format!(
        "{POLICY} ADOPTCTX(YES)\nSET CHLAUTH(APP) TYPE(USERMAP) CLNTUSER('alice') MCAUSER('mapped')"
    ));
    assert_eq!(alice.identity(), "mapped");
}

#[test]
fn switching_checks_off_with_mcauser_mqm_opens_nothing_until_allowanon() {
    let a = site();
    a.mqsc(
        "ALTER QMGR CHLAUTH(DISABLED) CONNAUTH(' ')\nREFRESH SECURITY TYPE(CONNAUTH)
         ALTER CHANNEL(APP) CHLTYPE(SVRCONN) MCAUSER('mqm')\nDEFINE QLOCAL(STARTS)\nDEFINE QLOCAL(WORK) INITQ(STARTS)
         DEFINE QALIAS(SNEAK) TARGET(STARTS)",
    );
    let (anyone, claiming) = (Client::anonymous(&a), Client::user(&a, "mqm"));
    for client in [&anyone, &claiming] {
        client.is_refused("a password or a certificate", &["ALLOWANON"]);
    }
    a.mqsc("ALTER CHANNEL(APP) CHLTYPE(SVRCONN) ALLOWANON(YES)");
    for client in [&anyone, &claiming] {
        assert_eq!(client.identity(), "mqm");
        for queue in [
            "SYSTEM.ADMIN.COMMAND.QUEUE",
            "STARTS",
            "SNEAK",
            "SYSTEM.DEAD.LETTER.QUEUE",
        ] {
            client
                .put(queue)
                .fails_with(Reason::NOT_AUTHORIZED, &[queue]);
        }
        client
            .ferry("mqsc", &[], "DISPLAY QMGR")
            .fails_with(Reason::NOT_AUTHORIZED, &["administrator"]);
    }
}

#[test]
fn a_login_that_cannot_be_checked_refuses_and_says_why() {
    let a = site();
    add_user(&a, "alice", "all");
    let script = "DEFINE AUTHINFO(CORP) AUTHTYPE(IDPWLDAP) CONNAME('ldap.invalid') FAILDLAY(0) LDAPPWD('hush')\nALTER QMGR CONNAUTH(CORP)";
    let defined = a.ferry("mqsc", &[], script);
    assert_has(&defined.stderr, &["warning: ", "every password is refused"]);
    Client::user(&a, "alice").is_refused("cannot check passwords", &["LDAP login is not offered"]);
    for text in [
        defined.succeeds(),
        a.mqsc("DISPLAY AUTHINFO(CORP) ALL"),
        a.ferry("dump", &[], "").succeeds(),
        a.log(),
    ] {
        assert!(text.contains("CORP") && !text.contains("hush"), "{text}");
    }
    a.mqsc("ALTER QMGR CONNAUTH(GONE)");
    Client::user(&a, "alice").is_refused("cannot check passwords", &["CONNAUTH names GONE"]);
}

#[test]
fn chcklocl_binds_local_applications_and_never_locks_the_owner_out() {
    let a = site();
    add_user(&a, "alice", "all");
    a.mqsc(&format!("{POLICY} CHCKLOCL(REQUIRED)"));
    a.ferry("put", &["Q"], "no\n")
        .fails_with(Reason::NOT_AUTHORIZED, &["needs a password"]);
    block_on(async {
        let connection = a
            .connect_options()
            .password("alice", PASSWORD)
            .connect()
            .await
            .unwrap();
        connection.put("Q", Message::new("yes")).await.unwrap();
        let elsewhere = connection
            .put("SYSTEM.DEFAULT.LOCAL.QUEUE", Message::new("no"))
            .await;
        assert_eq!(elsewhere.unwrap_err().reason(), Reason::NOT_AUTHORIZED);
    });
    a.mqsc(&format!("{POLICY} CHCKLOCL(OPTIONAL)"));
    assert_eq!(a.get("Q"), "yes\n");
}

#[test]
fn a_connection_that_proves_nothing_is_closed() {
    let a = site();
    let sockets = || {
        std::fs::read_dir(format!("/proc/{}/fd", a.process_id()))
            .unwrap()
            .count()
    };
    block_on(async {
        let mut idle = Vec::new();
        for _ in 0..40 {
            idle.push(network_options(&a, "APP").channel().await.unwrap());
        }
        let while_open = sockets();
        ferrymq_integration_tests::wait_until("they are closed", || sockets() + 35 < while_open);
    });
}
