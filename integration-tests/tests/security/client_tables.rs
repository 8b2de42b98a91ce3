//! CLNTCONN, channel tables in JSON, and MQSERVER.

use std::fs;

use ferrymq_client::{ChannelTable, ConnectOptions, Tls};
use ferrymq_integration_tests::{Port, Root, assert_has, block_on, run};
use ferrymq_proto::Reason;

use crate::support::*;

#[test]
fn a_client_finds_its_way_by_a_table_or_by_mqserver() {
    let (a, elsewhere, dead) = (site(), Root::temporary(), Port::claim());
    add_user(&a, "alice", "all");
    let addresses = format!(
        "127.0.0.1({}),127.0.0.1({})",
        dead.number(),
        a.port().number()
    );
    a.mqsc(&format!(
        "DEFINE CHANNEL(APP) CHLTYPE(CLNTCONN) CONNAME('{addresses}') QMNAME(A) SSLPEER('CN=A')
         DEFINE CHANNEL(POOL) CHLTYPE(CLNTCONN) CONNAME('{addresses}') QMNAME(ANY) CLNTWGHT(5)
         DEFINE CHANNEL(POOL) CHLTYPE(SVRCONN)"
    ));
    assert_has(
        a.mqsc("DISPLAY CHANNEL(APP)"),
        &["CHLTYPE(SVRCONN)", "CHLTYPE(CLNTCONN)"],
    );
    let (json, path) = (
        a.ferry("ccdt", &[], "").succeeds(),
        elsewhere.path().join("ccdt.json"),
    );
    fs::write(&path, format!("\u{feff}{}", json.replace('\n', "\r\n"))).unwrap();

    let authority = a.root().authority_file("ca.pem");
    let put = |variables: &[(&str, &str)]| {
        let mut command = elsewhere.command();
        command
            .args(["put", "A", "Q", "--user=alice", "--ca"])
            .arg(&authority);
        run(
            command
                .env("FERRY_PASSWORD", PASSWORD)
                .envs(variables.iter().copied()),
            "hello\n",
        )
    };
    let url = format!("file://{}", path.display());
    put(&[("MQSERVER", &format!("APP/TCP/{addresses}"))]).succeeds();
    put(&[("MQCCDTURL", &url)]).succeeds();
    put(&[
        ("MQCHLLIB", elsewhere.path().to_str().unwrap()),
        ("MQCHLTAB", "ccdt.json"),
    ])
    .succeeds();
    put(&[("MQSERVER", "APP/host")]).fails_with(Reason::CLIENT_CONN_ERROR, &["APP/TCP/host(1414)"]);
    assert_eq!(a.depth("Q"), 3);

    block_on(async {
        let connect = async |name| {
            let options = ConnectOptions::new(name).channel_table(
                ChannelTable::from_file(&path).unwrap(),
                Tls::new(&authority),
            );
            options.password("alice", PASSWORD).connect().await
        };
        let _pooled = connect("*ANY").await.unwrap();
        assert_has(
            a.mqsc("DISPLAY CONN(*) ALL"),
            &["CHANNEL(POOL)", "USERID(alice)"],
        );
        assert_eq!(
            connect("ANY").await.unwrap_err().reason(),
            Reason::Q_MGR_NAME_ERROR
        );
    });
    fs::write(&path, json.replace("CN=A", "CN=B")).unwrap();
    put(&[("MQCCDTURL", &url)]).fails_with(Reason::SSL_INITIALIZATION_ERROR, &["peer name"]);
    fs::write(&path, &json[..40]).unwrap();
    put(&[("MQCCDTURL", &url)]).fails_with(Reason::CLIENT_CONN_ERROR, &["line "]);
    a.mqsc("DELETE CHANNEL(APP) CHLTABLE(CLNTTBL)\nDISPLAY CHANNEL(APP) CHLTYPE(SVRCONN)");
}
