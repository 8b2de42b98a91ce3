//! Revocation lists, in files and in a real LDAP directory.

use std::{
    env, fs,
    io::{self, Write},
    net::TcpStream,
    path::Path,
    process::{Command, Stdio},
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use ferrymq_client::{Message, Tls};
use ferrymq_integration_tests::{
    Port, Process, QueueManager, Root, assert_has, block_on, run, wait_until,
};
use ferrymq_proto::Reason;

use crate::{
    certificates::REFRESH,
    issuing::{Authority, write},
    support::*,
};

const SLAPD: &str = "/usr/sbin/slapd";
const NOT_ACCEPTED: &str = "certificate is not accepted";

fn site_for(bank: &Authority) -> QueueManager {
    let a = site();
    add_user(&a, "alice", "all");
    write(&a, "clients/bank.pem", bank.pem());
    a.mqsc(REFRESH);
    a
}

#[test]
fn a_list_in_a_file_ends_the_clients_that_it_names_and_no_others() {
    let bank = Authority::new();
    let a = site_for(&bank);
    write(&a, "revoked/older.crl", bank.list(&[], 1).der());
    block_on(async {
        let connect = async |serial| {
            let [certificate, key] = bank.client_files(&a, "alice", serial);
            let tls =
                Tls::new(a.root().authority_file("ca.pem")).client_certificate(certificate, key);
            network_options(&a, "APP")
                .remote(a.port().address().to_string(), tls)
                .connect()
                .await
        };
        let (lost, kept) = (connect(1).await.unwrap(), connect(2).await.unwrap());
        write(
            &a,
            "revoked/update.pem",
            bank.list(&[1], 1).pem().unwrap().replace('\n', "\r\n"),
        );
        assert_has(a.mqsc(REFRESH), &["revoked certificate: 1"]);
        assert!(lost.put("Q", Message::new("no")).await.is_err());
        assert_eq!(
            connect(1).await.unwrap_err().reason(),
            Reason::NOT_AUTHORIZED
        );
        a.logged(&["is revoked by the list of", "update.pem"]);

        write(&a, "revoked/update.pem", bank.list(&[1], -1).pem().unwrap());
        a.mqsc(REFRESH);
        bank.client(&a, "alice", 3)
            .is_refused(NOT_ACCEPTED, &["update.pem has expired"]);
        kept.put("Q", Message::new("yes")).await.unwrap();
    });
    write(&a, "revoked/update.pem", "not a list");
    a.mqsc_fails(REFRESH, &["update.pem"]);
}

#[test]
fn a_revoked_partner_loses_its_channel_at_either_end() {
    let bank = Authority::new();
    for revoked in [1, 2] {
        let [a, b] = ["A", "B"].map(|name| Root::temporary().start(name));
        for (site, serial) in [(&a, 1), (&b, 2)] {
            bank.equip(site, serial);
            site.mqsc(REFRESH);
        }
        b.define_receiving_end();
        a.define_sending_end(b.port().number());
        a.put("ORDERS", "before\n");
        assert_eq!(b.receive("ORDERS", 1), "before\n");
        let judge = if revoked == 1 { &b } else { &a };
        write(judge, "revoked/bank.crl", bank.list(&[revoked], 1).der());
        judge.mqsc(REFRESH);
        a.put("ORDERS", "after\n");
        a.wait_for_problem("A.B", Reason::SSL_INITIALIZATION_ERROR);
        judge.logged(&["does not trust", "is revoked"]);
        assert_eq!(b.depth("ORDERS"), 0);
    }
}

#[test]
fn lists_come_from_a_directory_and_without_them_certificates_are_refused() {
    if !Path::new(SLAPD).exists() {
        assert!(env::var_os("CI").is_none(), "run `scripts/setup ldap`");
        // The test harness would hide what `eprintln!` prints.
        return io::stderr()
            .write_all(b"skipped: slapd is not installed\n")
            .unwrap();
    }
    let (bank, port) = (Authority::new(), Port::claim());
    let mut a = site_for(&bank);
    let directory = serve(&port, bank.list(&[1], 1).der());
    a.mqsc(&format!(
        "DEFINE AUTHINFO(LISTS) AUTHTYPE(CRLLDAP) CONNAME('127.0.0.1({})') LDAPUSER('cn=reader,o=Bank') LDAPPWD('guess')
         DEFINE NAMELIST(DIRECTORIES) NAMES(LISTS)\nALTER QMGR SSLCRLNL(DIRECTORIES)",
        port.number()
    ));
    bank.client(&a, "alice", 2).is_refused(
        NOT_ACCEPTED,
        &["may have been revoked", "invalidCredentials"],
    );
    a.mqsc("ALTER AUTHINFO(LISTS) AUTHTYPE(CRLLDAP) LDAPPWD('hush')");
    a.crash_and_restart();
    bank.client(&a, "alice", 1)
        .is_refused(NOT_ACCEPTED, &["is revoked by the list of AUTHINFO LISTS"]);
    assert_eq!(bank.client(&a, "alice", 2).identity(), "alice");

    drop(directory);
    a.mqsc(REFRESH);
    assert_eq!(bank.client(&a, "alice", 2).identity(), "alice");
    a.crash_and_restart();
    bank.client(&a, "alice", 2)
        .is_refused(NOT_ACCEPTED, &["may have been revoked", "refused"]);
    assert_eq!(Client::user(&a, "alice").identity(), "alice");

    let _directory = serve(&port, bank.list(&[1, 2], 1).der());
    wait_until("it asks again by itself", || {
        bank.client(&a, "alice", 3).put("Q").status.success()
    });
    bank.client(&a, "alice", 2)
        .is_refused(NOT_ACCEPTED, &["SERIALNUMBER=02", "is revoked"]);
    assert!(!a.log().contains("hush"));
}

fn serve(port: &Port, list: &[u8]) -> (Process, tempfile::TempDir) {
    let home = tempfile::tempdir().unwrap();
    let (data, settings) = (home.path().join("data"), home.path().join("slapd.conf"));
    fs::create_dir(&data).unwrap();
    let lines = format!(
        "include /etc/ldap/schema/core.schema\ndatabase ldif\nsuffix o=Bank\nrootdn cn=reader,o=Bank\nrootpw hush\n\
         directory {}\naccess to * by anonymous auth\n",
        data.display()
    );
    fs::write(&settings, lines).unwrap();
    let entries = format!(
        "dn: o=Bank\nobjectClass: organization\no: Bank\n\n\
         dn: cn=Bank CA,o=Bank\nobjectClass: cRLDistributionPoint\ncn: Bank CA\ncertificateRevocationList;binary:: {}\n",
        BASE64_STANDARD.encode(list)
    );
    run(
        Command::new(SLAPD).args(["-Tadd", "-f"]).arg(&settings),
        &entries,
    )
    .succeeds();
    let mut command = Command::new(SLAPD);
    command
        .args(["-d0", "-h", &format!("ldap://{}", port.address()), "-f"])
        .arg(&settings);
    let server = Process::spawn(command.stderr(Stdio::null()));
    wait_until("slapd listens", || {
        TcpStream::connect(port.address()).is_ok()
    });
    (server, home)
}
