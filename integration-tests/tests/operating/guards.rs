//! Who and what the HTTP address refuses.

use std::net::{TcpListener, TcpStream};

use ferrymq_client::{DeadLetter, Message, MessageExt};
use ferrymq_integration_tests::{Port, Root, assert_has, block_on};
use ferrymq_proto::Reason;
use serde_json::{Value, json};

use crate::http::Served;

fn calls() -> [(&'static str, Value); 8] {
    [
        ("overview", Value::Null),
        ("history?queue=SECRET", Value::Null),
        ("messages?queue=SECRET", Value::Null),
        ("find?id=c0ffee", Value::Null),
        ("replay", json!({})),
        (
            "channel",
            json!({ "action": "stop", "name": "SYSTEM.ADMIN.SVRCONN" }),
        ),
        ("route", json!({ "destination": "SECRET" })),
        ("mqsc", json!({ "script": "CLEAR QLOCAL(SECRET)" })),
    ]
}

#[test]
fn a_session_has_its_users_rights_and_ends_with_its_password() {
    let served = Served::start(&Root::temporary(), "A");
    let site = &served.site;
    let viewer = json!({ "user": "viewer", "password": "secret" });
    assert_has(
        served.call("", "session", viewer.clone()).1,
        &["DEFINE CHANNEL(SYSTEM.ADMIN.SVRCONN)"],
    );
    served.add_viewer();
    site.mqsc("DEFINE QLOCAL(ORDERS)\nDEFINE QLOCAL(SECRET)");
    for queue in ["ORDERS", "SECRET"] {
        site.ferry(
            "put",
            &[queue, "--correl-id=c0ffee"],
            &format!("on {queue}\n"),
        )
        .succeeds();
    }
    for proof in [
        json!({}),
        json!({ "user": "viewer", "password": "wrong" }),
        json!({ "key": "" }),
    ] {
        assert_eq!(served.call("", "session", proof).0, 403);
    }

    let token = served.sign_in(viewer);
    for (path, body) in calls() {
        assert_eq!(served.call("guess", path, body.clone()).0, 401, "{path}");
        let (status, answer) = served.call(&token, path, body);
        match path {
            "overview" | "find?id=c0ffee" => assert!(
                answer.to_string().contains("ORDERS") && !answer.to_string().contains("SECRET"),
                "{answer}"
            ),
            "mqsc" => assert_has(answer, &["2035"]),
            _ => assert_eq!(status, 403, "{path}: {answer}"),
        }
    }
    assert_eq!(site.depth("SECRET"), 1);
    assert_eq!(
        served.call(&token, "messages?queue=ORDERS", Value::Null).1["messages"][0]["body"],
        "on ORDERS"
    );

    site.root()
        .ferry(&["user", "password", "A", "viewer"], "another\n")
        .succeeds();
    for (path, status) in [
        ("messages?queue=ORDERS", 403),
        ("overview", 403),
        ("overview", 401),
    ] {
        assert_eq!(served.call(&token, path, Value::Null).0, status);
    }
}

#[test]
fn other_sites_and_other_names_are_refused_and_a_link_works_once() {
    let served = Served::start(&Root::temporary(), "A");
    let key = served.owners_key();
    let authorization = format!("Authorization: Bearer {}", served.sign_in(key.clone()));
    assert_eq!(served.call("", "session", key).0, 403);
    served.sign_in(served.owners_key());

    let define = |header: &str| {
        let options = [
            "-H",
            &authorization,
            "-H",
            header,
            "--json",
            r#"{"script": "DEFINE QLOCAL(NEW)"}"#,
        ];
        served.request("/api/mqsc", &options).0
    };
    for header in [
        "Origin: http://127.0.0.1:1",
        "Origin: null",
        "Sec-Fetch-Site: same-site",
        "Host: mq.example.com",
    ] {
        assert_eq!(define(header), 403, "{header}");
    }
    assert_eq!(
        served
            .request(
                "/api/mqsc",
                &["-H", &authorization, "--data", "script=DEFINE+QLOCAL(NEW)"]
            )
            .0,
        415
    );
    served.site.mqsc_fails("DISPLAY QLOCAL(NEW)", &["2085"]);
    assert_eq!(define(&format!("Origin: {}", served.url)), 200);
    served.site.mqsc("DISPLAY QLOCAL(NEW)");
    assert_eq!(
        served
            .request("/metrics", &["-H", "Host: 127.0.0.1.example.com"])
            .0,
        403
    );
    assert_has(
        served.request("/", &["--head"]).1,
        &["default-src 'none'", "frame-ancestors 'none'"],
    );

    let long = served.site.root().path().join("long");
    std::fs::write(&long, vec![b' '; 257 << 10]).unwrap();
    assert_eq!(
        served
            .request("/api/session", &["--json", &format!("@{}", long.display())])
            .0,
        413
    );
    assert_eq!(
        served
            .request("/api/session", &["-H", &authorization, "-X", "DELETE"])
            .0,
        200
    );
    assert_eq!(define("Accept: */*"), 401);
}

#[test]
fn beyond_loopback_there_is_only_tls_and_metrics_need_a_login() {
    let mut served = Served::at(&Root::temporary(), "A", "https", "0.0.0.0");
    served.add_viewer();
    served
        .site
        .mqsc("DEFINE QLOCAL(ORDERS)\nDEFINE QLOCAL(SECRET)");
    assert_eq!(served.request("/readyz", &[]).0, 200);
    assert_eq!(served.request("/metrics", &[]).0, 401);
    assert_eq!(
        served.request("/metrics", &["--user", "viewer:wrong"]).0,
        401
    );
    let shown = served.request("/metrics", &["--user", "viewer:secret"]).1;
    assert!(
        shown.contains("ORDERS") && !shown.contains("SECRET"),
        "{shown}"
    );
    let [certificate, key] = ["admin.pem", "admin.key"].map(|name| {
        served
            .site
            .root()
            .authority_file(name)
            .display()
            .to_string()
    });
    assert_has(
        served
            .request("/metrics", &["--cert", &certificate, "--key", &key])
            .1,
        &["SECRET"],
    );
    assert_has(
        served
            .request(
                "/api/session",
                &["--cert", &certificate, "--key", &key, "--json", "{}"],
            )
            .1,
        &["token"],
    );

    served.url = format!("http://{}", served.port.address());
    assert_eq!(served.request("/readyz", &[]).0, 0);
}

#[test]
fn a_busy_port_fails_the_start_and_an_old_link_is_not_given_out() {
    let mut served = Served::start(&Root::temporary(), "A");
    served.site.crash_and_restart();
    served
        .site
        .ferry("console", &[], "")
        .fails_with(Reason::Q_MGR_NOT_AVAILABLE, &["--http"]);
    served.site.stop();
    let port = Port::claim();
    let _holder = TcpListener::bind(port.address()).unwrap();
    let address = port.address().to_string();
    served
        .site
        .ferry("start", &["--http", &address], "")
        .fails_with(Reason::BIND_FAILED, &[&address]);
}

#[test]
fn one_address_cannot_take_every_connection() {
    let served = Served::start(&Root::temporary(), "A");
    let _idle =
        Vec::from_iter((0..100).map(|_| TcpStream::connect(served.port.address()).unwrap()));
    assert_eq!(served.request("/healthz", &[]).0, 0);
    assert_eq!(
        served.request("/healthz", &["--interface", "127.0.0.2"]).0,
        200
    );
}

#[test]
fn a_search_owns_up_to_held_messages_and_a_replay_takes_one_of_two_namesakes() {
    let served = Served::start(&Root::temporary(), "A");
    let (site, token) = (&served.site, served.sign_in(served.owners_key()));
    site.mqsc("DEFINE QLOCAL(ORDERS)");
    let mut message = Message::text("twin");
    message.descriptor.msg_id = "c0ffee".parse().unwrap();
    message.descriptor.dead_letter = Some(Box::new(DeadLetter::new(
        Reason::Q_FULL,
        "ORDERS".parse().ok(),
        Default::default(),
    )));
    block_on(async {
        let connection = site.connect().await;
        for _ in 0..2 {
            connection
                .put("SYSTEM.DEAD.LETTER.QUEUE", message.clone())
                .await
                .unwrap();
        }
        let found = served.call(&token, "find?id=c0ffee", Value::Null).1;
        assert_eq!(
            served
                .call(
                    &token,
                    "replay",
                    json!({ "letter": found["found"][1]["message"] })
                )
                .1["replayed"],
            1
        );

        let mut consumer = connection.consume("ORDERS").await.unwrap();
        consumer.next().await.unwrap().unwrap();
        let found = served.call(&token, "find?id=c0ffee", Value::Null).1;
        assert_eq!(found["found"].as_array().unwrap().len(), 1);
        assert_has(&found["unsearched"], &["ORDERS", "applications hold"]);
    });
}
