//! Each data root has its own CA, and trusts no other.

use std::path::PathBuf;

use ferrymq_integration_tests::{Root, lines};
use ferrymq_proto::Reason;

const UNTRUSTED: Reason = Reason::SSL_INITIALIZATION_ERROR;

#[test]
fn messages_wait_for_the_real_partner() {
    let root = Root::temporary();
    let (a, b) = (root.start("A"), root.start("B"));
    let stranger = Root::temporary().start("B");
    stranger.define_receiving_end();
    a.define_sending_end(stranger.port().number());
    a.put("ORDERS", &lines(0..10));
    a.wait_for_problem("A.B", UNTRUSTED);
    a.wait_until_logged(UNTRUSTED);
    stranger.wait_until_logged(UNTRUSTED);
    assert_eq!((a.depth("B"), stranger.depth("ORDERS")), (10, 0));

    b.define_receiving_end();
    let port = b.port().number();
    a.mqsc(&format!(
        "ALTER CHANNEL(A.B) CHLTYPE(SDR) CONNAME('127.0.0.1({port})')"
    ));
    a.wait_until_empty("B");
    assert_eq!(b.get("ORDERS"), lines(0..10));
}

#[test]
fn a_client_must_trust_and_be_trusted() {
    let (ours, theirs) = (Root::temporary(), Root::temporary());
    let (a, _other) = (ours.start("A"), theirs.create("A"));
    a.mqsc("DEFINE QLOCAL(Q)");
    let url = a.port().address().to_string();
    let put = |trusted: &Root, identity: Option<&Root>, line| {
        let mut files: Vec<(&str, PathBuf)> = vec![("--ca", trusted.authority_file("ca.pem"))];
        if let Some(root) = identity {
            files.push(("--cert", root.authority_file("admin.pem")));
            files.push(("--key", root.authority_file("admin.key")));
        }
        let mut arguments = vec!["Q", "--url", &url];
        arguments.extend(
            files
                .iter()
                .flat_map(|(flag, path)| [flag, path.to_str().unwrap()]),
        );
        a.ferry("put", &arguments, line)
    };
    put(&ours, Some(&theirs), "foreign\n").fails_with(UNTRUSTED, &["certificate"]);
    a.wait_until_logged(UNTRUSTED);
    put(&ours, None, "anonymous\n").fails_with(Reason::NOT_AUTHORIZED, &["certificate"]);
    put(&theirs, Some(&ours), "wary\n").fails_with(UNTRUSTED, &["certificate"]);
    put(&ours, Some(&ours), "trusted\n").succeeds();
    assert_eq!(a.get("Q"), "trusted\n");
}
