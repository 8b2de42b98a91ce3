//! A stock gRPC tool can administer a queue manager, knowing only what reflection tells it.

use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    process::Command,
};

use ferrymq_integration_tests::{QueueManager, Root, lines, run};
use ferrymq_proto::{DataRoot, TLS_SERVER_NAME};
use serde_json::{Value, json};

#[test]
fn over_the_local_socket() {
    let Some(grpcurl) = find_grpcurl() else {
        return;
    };
    let root = Root::temporary();
    let (a, _b) = root.two_sites();
    let socket = DataRoot::new(root.path())
        .socket_path(&"A".parse().unwrap())
        .unwrap();
    let address = format!("unix://{}", socket.as_ref().display());
    administer(&a, &address, || {
        let mut command = Command::new(&grpcurl);
        command.arg("-plaintext");
        command
    });
}

#[test]
fn over_tls() {
    let Some(grpcurl) = find_grpcurl() else {
        return;
    };
    let root = Root::temporary();
    let (a, _b) = root.two_sites();
    administer(&a, &a.port().address().to_string(), || {
        let mut command = Command::new(&grpcurl);
        command.args(["-servername", TLS_SERVER_NAME]);
        for (flag, file) in [
            ("-cacert", "ca.pem"),
            ("-cert", "admin.pem"),
            ("-key", "admin.key"),
        ] {
            command.arg(flag).arg(root.authority_file(file));
        }
        command
    });
}

fn administer(a: &QueueManager, address: &str, grpcurl: impl Fn() -> Command) {
    let call = |method: &str, request: Value| -> Value {
        let reply = run(
            grpcurl().args(["-d", "@", address, method]),
            &request.to_string(),
        );
        serde_json::from_str(&reply.succeeds()).unwrap()
    };
    let services = run(grpcurl().args([address, "list"]), "").succeeds();
    for service in [
        "ferrymq.v1.Admin",
        "ferrymq.v1.Messaging",
        "grpc.health.v1.Health",
    ] {
        assert!(services.lines().any(|line| line == service), "{services}");
    }
    assert_eq!(
        call("grpc.health.v1.Health/Check", json!({}))["status"],
        "SERVING"
    );

    let queue = json!({
        "type": "OBJECT_TYPE_QLOCAL",
        "name": "MADE",
        "attributes": { "MAXDEPTH": { "number": 42 } },
    });
    call("ferrymq.v1.Admin/DefineObject", queue);
    assert!(
        a.mqsc("DISPLAY QLOCAL(MADE) MAXDEPTH")
            .contains("MAXDEPTH(42)")
    );

    a.put("ORDERS", &lines(0..3));
    a.wait_until_empty("B");
    let status = call(
        "ferrymq.v1.Admin/ListChannelStatus",
        json!({ "name": "A.B" }),
    );
    let channel = &status["channels"][0];
    assert_eq!(channel["state"], "CHANNEL_STATE_RUNNING", "{status}");
    assert_eq!(channel["partner"], "B", "{status}");
}

/// On PATH, or where `make test` installs it.
fn find_grpcurl() -> Option<PathBuf> {
    let on_path = |program: &str| {
        let directories = env::var_os("PATH")?;
        env::split_paths(&directories)
            .map(|it| it.join(program))
            .find(|path| path.is_file())
    };
    let cache = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty());
    let cache = cache
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let installed = cache.map(|cache| cache.join("ferrymq/grpcurl/bin/grpcurl"));
    let found = on_path("grpcurl").or(installed.filter(|path| path.is_file()));
    if found.is_none() {
        let required =
            env::var("CI").is_ok_and(|ci| ci == "true") && on_path("micromamba").is_some();
        assert!(
            !required,
            "grpcurl is missing, though `make test` can install it here"
        );
        // Unlike eprintln!, this is shown for a test that passes.
        let _ = writeln!(io::stderr(), "SKIPPED: grpcurl is not installed");
    }
    found
}
