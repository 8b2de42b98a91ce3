//! AUTHREC, at opens and in administration.

use ferrymq_client::{Context, Message};
use ferrymq_integration_tests::{assert_has, block_on};
use ferrymq_proto::Reason;

use crate::support::*;

const REFUSED: Reason = Reason::NOT_AUTHORIZED;

#[test]
fn the_most_specific_profile_of_each_holder_counts_and_holders_add_up() {
    let mut a = site();
    add_user(&a, "alice", "all,pay");
    a.mqsc(
        "DEFINE QLOCAL(PAY.IN)\nDEFINE QLOCAL(PAY.IN.OLD)\nDEFINE QLOCAL(PAY.SECRET)\nDEFINE QALIAS(PAY.DOOR) TARGET(PAY.SECRET)
         SET AUTHREC PROFILE('PAY.**') OBJTYPE(QUEUE) GROUP('pay') AUTHADD(BROWSE)
         SET AUTHREC PROFILE('PAY.*') OBJTYPE(QUEUE) GROUP('pay') AUTHADD(PUT, GET)
         SET AUTHREC PROFILE('PAY.*') OBJTYPE(QUEUE) GROUP('pay') AUTHRMV(GET)
         SET AUTHREC PROFILE(PAY.SECRET) OBJTYPE(QUEUE) GROUP('pay') AUTHADD(NONE)
         SET AUTHREC PROFILE('PAY.I?') OBJTYPE(QUEUE) PRINCIPAL('alice') AUTHADD(INQ)",
    );
    a.crash_and_restart();
    let alice = Client::user(&a, "alice");
    for queue in ["PAY.IN", "PAY.DOOR"] {
        alice.put(queue).succeeds();
    }
    for queue in ["PAY.IN.OLD", "PAY.SECRET", "PAY.SECRET@A", "MISSING"] {
        alice.put(queue).fails_with(REFUSED, &["lacks PUT"]);
    }
    alice
        .ferry("put", &["Q", "PAY.SECRET"], "half\n")
        .fails_with(REFUSED, &["PAY.SECRET"]);
    alice.ferry("browse", &["PAY.IN.OLD"], "").succeeds();
    alice
        .ferry("get", &["PAY.IN"], "")
        .fails_with(REFUSED, &["lacks GET"]);
    follow(&a, &a.logged(&["AMQ8077W", "lacks GET on queue PAY.IN"]));
    assert_eq!(alice.ferry("get", &["PAY.IN"], "").succeeds(), "hello\n");
    assert_has(
        a.mqsc("DISPLAY ENTAUTH PRINCIPAL('alice') OBJTYPE(QUEUE) OBJNAME(PAY.IN)"),
        &["AUTHLIST(GET,INQ,PUT)"],
    );

    a.mqsc("DELETE QLOCAL(PAY.IN)\nDEFINE QLOCAL(PAY.IN)");
    alice
        .ferry("get", &["PAY.IN"], "")
        .fails_with(REFUSED, &["lacks GET"]);
    a.mqsc("DELETE AUTHREC PROFILE('PAY.*') OBJTYPE(QUEUE) GROUP('pay')");
    alice.put("PAY.IN").fails_with(REFUSED, &["lacks PUT"]);
    a.mqsc("SET AUTHREC OBJTYPE(QMGR) GROUP('all') AUTHRMV(ALL)");
    alice.is_refused(
        "lacks CONNECT",
        &["OBJTYPE(QMGR) PRINCIPAL('alice') AUTHADD(CONNECT)"],
    );
}

#[test]
fn other_queue_managers_context_and_reports_need_rights_of_their_own() {
    let a = site();
    add_user(&a, "alice", "all");
    a.mqsc("DEFINE QLOCAL(B) USAGE(XMITQ)\nDEFINE QLOCAL(SECRET)\nDEFINE QREMOTE(HERE) RQMNAME(A)");
    let alice = Client::user(&a, "alice");
    alice.put("Q@B").fails_with(REFUSED, &["queue manager B"]);
    a.mqsc("SET AUTHREC PROFILE('*') OBJTYPE(RQMNAME) PRINCIPAL('alice') AUTHADD(PUT)");
    alice.put("Q@B").succeeds();
    alice.put("SECRET@HERE").fails_with(REFUSED, &["SECRET"]);

    block_on(async {
        let connection = network_options(&a, "APP")
            .password("alice", PASSWORD)
            .connect()
            .await
            .unwrap();
        let forged = connection
            .put("Q@B", Message::new("x"))
            .context(Context::SetAll)
            .await;
        assert_has(forged.unwrap_err(), &["2035", "SETALL"]);
        let mut asking = Message::new("x");
        (asking.descriptor.report, asking.descriptor.reply_to) = (0x700, "SECRET".parse().ok());
        assert_eq!(
            connection
                .put("Q@B", asking.clone())
                .await
                .unwrap_err()
                .reason(),
            REFUSED
        );
        connection.put("Q", asking).await.unwrap();
    });
    assert_eq!(a.depth("SECRET"), 0);
    let letters = a.described("browse", &["SYSTEM.DEAD.LETTER.QUEUE"]);
    assert_eq!(letters[0]["dead_letter"]["reason"], 2035);
}

#[test]
fn whoever_makes_a_dynamic_queue_may_use_it_and_nobody_else() {
    let a = site();
    for name in ["alice", "bob"] {
        add_user(&a, name, "all");
    }
    a.mqsc(
        "DEFINE QMODEL(M.TEMP)\nDEFINE QMODEL(M.KEPT) DEFTYPE(PERMDYN)
         SET AUTHREC PROFILE('M.*') OBJTYPE(QUEUE) GROUP('all') AUTHADD(GET)",
    );
    block_on(async {
        let connect = async |name| {
            network_options(&a, "APP")
                .password(name, PASSWORD)
                .connect()
                .await
                .unwrap()
        };
        let (alice, bob) = (connect("alice").await, connect("bob").await);
        for (model, name) in [("M.TEMP", "T"), ("M.KEPT", "K")] {
            let _made = alice
                .open(model)
                .dynamic_name(name)
                .for_input()
                .await
                .unwrap();
            let mut message = Message::new("x");
            message.descriptor.persistent = Some(false);
            alice.put(name, message.clone()).await.unwrap();
            assert_eq!(bob.put(name, message).await.unwrap_err().reason(), REFUSED);
        }
        let squatting = bob
            .open("M.KEPT")
            .dynamic_name("SYSTEM.MINE")
            .for_input()
            .await;
        assert_eq!(squatting.unwrap_err().reason(), REFUSED);
    });
    a.mqsc_fails("DISPLAY QLOCAL(SYSTEM.MINE)", &["AMQ8147E"]);
}

#[test]
fn a_delegate_administers_its_own_objects_and_cannot_rise() {
    let a = site();
    add_user(&a, "dana", "all");
    for object_type in ["QUEUE", "CHANNEL", "PROCESS", "SERVICE", "QMGR"] {
        a.mqsc(&format!("SET AUTHREC PROFILE('D.**') OBJTYPE({object_type}) PRINCIPAL('dana') AUTHADD(ALLADM, CRT)"));
    }
    let dana = Client::user(&a, "dana");
    let script = "DEFINE QLOCAL(D.1) MAXDEPTH(7)\nDEFINE CHANNEL(D.C) CHLTYPE(SVRCONN) MCAUSER('app')\nDISPLAY QLOCAL(*)";
    let shown = dana.ferry("mqsc", &[], script).succeeds();
    assert_eq!(shown.matches(" QUEUE(").count(), 1, "{shown}");
    a.logged(&[
        "FMQ1040I",
        "user=\"dana\"",
        "from=\"127.0.0.1\"",
        "DEFINE QLOCAL(D.1) MAXDEPTH(7)",
    ]);
    for command in [
        "DEFINE QLOCAL(Q) REPLACE",
        "DEFINE QLOCAL(D.2) LIKE(Q)",
        "DISPLAY QLOCAL(Q)",
        "ALTER QLOCAL(D.1) STREAMQ(SYSTEM.ADMIN.COMMAND.QUEUE)",
        "ALTER CHANNEL(D.C) CHLTYPE(SVRCONN) MCAUSER('mqm')",
        "ALTER CHANNEL(D.C) CHLTYPE(SVRCONN) ALLOWANON(YES)",
        "ALTER QMGR CHLAUTH(DISABLED)",
        "DEFINE PROCESS(D.P) APPLICID('/bin/true')",
        "DEFINE SERVICE(D.S) STARTCMD('/bin/true')",
        "SET AUTHREC PROFILE('**') OBJTYPE(QUEUE) PRINCIPAL('dana') AUTHADD(ALL)",
    ] {
        assert_has(
            dana.ferry("mqsc", &[], command).fails_with(REFUSED, &[]),
            &["AMQ8135E"],
        );
    }
}
