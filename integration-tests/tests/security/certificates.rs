//! Client certificates, and an operator's own CA and certificates.

use std::{fs, os::unix::fs::PermissionsExt};

use ferrymq_integration_tests::{
    Root,
    cluster::{member, repositories},
};
use ferrymq_proto::Reason;

use crate::{
    issuing::{Authority, write},
    support::*,
};

pub const REFRESH: &str = "REFRESH SECURITY TYPE(SSL)";

#[test]
fn a_certificate_names_a_user_who_is_never_privileged_by_it_alone() {
    let (a, bank) = (site(), Authority::new());
    add_user(&a, "alice", "all");
    add_user(&a, "root", "all,mqm");
    let (alice, root) = (bank.client(&a, "alice", 1), bank.client(&a, "root", 2));
    alice
        .put("Q")
        .fails_with(Reason::SSL_INITIALIZATION_ERROR, &["refused this client"]);
    write(&a, "clients/bank.pem", bank.pem());
    a.mqsc(REFRESH);
    assert_eq!([alice.identity(), root.identity()], ["alice", "root"]);
    root.ferry("mqsc", &[], "DEFINE QLOCAL(X)")
        .fails_with(Reason::NOT_AUTHORIZED, &["lacks CRT"]);

    let by_password = Client::user(&a, "alice");
    a.mqsc("ALTER CHANNEL(APP) CHLTYPE(SVRCONN) SSLCIPH(ANY_TLS12)");
    by_password.is_refused("needs a certificate", &["SSLCAUTH(OPTIONAL)"]);
    a.mqsc("ALTER CHANNEL(APP) CHLTYPE(SVRCONN) SSLCAUTH(OPTIONAL)");
    assert_eq!(by_password.identity(), "alice");
    a.mqsc("ALTER CHANNEL(APP) CHLTYPE(SVRCONN) SSLPEER('CN=ali*, O=bank')");
    assert_eq!(alice.identity(), "alice");
    root.is_refused(
        "not accepted",
        &["CN=root,O=Bank", "SSLPEER(CN=ali*,O=bank)"],
    );
    by_password.is_refused("needs a certificate", &["showed no certificate"]);
    a.mqsc("SET CHLAUTH(APP) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(CHANNEL) CHCKCLNT(REQUIRED)");
    alice.is_refused("needs a password", &["CHCKCLNT"]);
    assert_eq!(alice.with("--user=alice").identity(), "alice");
}

#[test]
fn certificates_are_replaced_without_dropping_a_channel() {
    let bank = Authority::new();
    let [a, b] = ["A", "B"].map(|name| Root::temporary().start(name));
    for (site, serial) in [(&a, 1), (&b, 2)] {
        bank.equip(site, serial);
        site.mqsc(REFRESH);
    }
    b.define_receiving_end();
    a.define_sending_end(b.port().number());
    a.put("ORDERS", "first\n");
    assert_eq!(b.receive("ORDERS", 1), "first\n");
    let connection = || {
        a.channel("A.B")["link"]["local_address"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let before = connection();

    bank.equip(&a, 3);
    bank.equip(&b, 4);
    let key = write(&b, "qmgr.key", "not a key");
    b.mqsc_fails(REFRESH, &["private key", "qmgr.key"]);
    bank.equip(&b, 4);
    fs::set_permissions(&key, fs::Permissions::from_mode(0o644)).unwrap();
    b.mqsc_fails(REFRESH, &["chmod 600"]);
    bank.equip(&b, 4);
    a.mqsc(&format!(
        "{REFRESH}\nALTER CHANNEL(A.B) CHLTYPE(SDR) SSLPEER('SERIALNUMBER=04')"
    ));
    b.mqsc(&format!(
        "{REFRESH}\nALTER CHANNEL(A.B) CHLTYPE(RCVR) SSLPEER('SERIALNUMBER=03')"
    ));
    a.put("ORDERS", "second\n");
    assert_eq!(b.receive("ORDERS", 1), "second\n");
    assert_eq!(connection(), before);
    for transport in ["QUIC", "TLS"] {
        a.mqsc(&format!(
            "ALTER CHANNEL(A.B) CHLTYPE(SDR) TRPTYPE({transport})\nPING CHANNEL(A.B)"
        ));
    }

    b.mqsc("DEFINE QLOCAL(Q)\nDEFINE CHANNEL(APP) CHLTYPE(SVRCONN)\nSET CHLAUTH(APP) TYPE(BLOCKUSER) USERLIST('nobody')");
    add_user(&b, "root", "mqm");
    let trusting = format!("--ca={}", write(&b, "bank.txt", bank.pem()).display());
    assert_eq!(Client::user(&b, "root").with(&trusting).identity(), "root");
}

#[test]
fn a_cluster_learns_a_new_key_and_a_pairing_forbids_one() {
    let (bank, [r1, r2]) = (Authority::new(), repositories(&Root::temporary()));
    let a = member("A", &r1);
    for site in [&r1, &r2] {
        write(site, "trusted/bank.pem", bank.pem());
        site.mqsc(REFRESH);
    }
    bank.equip(&a, 1);
    a.mqsc(&format!("{REFRESH}\nDEFINE QLOCAL(NEW) CLUSTER(SHOP)"));
    r2.wait_for_instances("NEW", 1);

    let kiosk = Root::temporary().start("KIOSK");
    kiosk.pair("join", &[&a.invite("KIOSK", &[])]).succeeds();
    bank.equip(&a, 2);
    a.mqsc_fails(REFRESH, &["KIOSK is paired with the old one"]);
}
