//! A restore into another data root, as after the loss of a machine.

use ferrymq_integration_tests::{Outcome, QueueManager, Root, lines, run};
use ferrymq_proto::Reason;

use crate::support::{Backup, send};

const UNTRUSTED: Reason = Reason::SSL_INITIALIZATION_ERROR;

#[test]
fn a_moved_receiver_goes_on_with_its_old_partner_and_meets_new_ones() {
    let (a, mut old) = Root::temporary().two_sites();
    send(&a, &lines(0..10));
    old.stop();
    a.mqsc("STOP CHANNEL(A.B) MODE(FORCE)");
    // Twice, since the second backup must pass on the first data root's CA.
    let between = Backup::of(&old).start_elsewhere("B");
    let b = Backup::of(&between).start_elsewhere("B");
    let port = b.port().number();
    a.mqsc(&format!(
        "ALTER CHANNEL(A.B) CHLTYPE(SDR) CONNAME('127.0.0.1({port})')\nSTART CHANNEL(A.B)"
    ));
    send(&a, &lines(10..20));
    assert_eq!(b.get("ORDERS"), lines(0..20));

    let mut c = b.root().start("C");
    c.link_to(&b);
    c.put("ORDERS@B", &lines(20..30));
    c.wait_for_problem("C.B", UNTRUSTED);
    b.root().trust(a.root());
    c.crash_and_restart();
    assert_eq!(b.receive("ORDERS", 10), lines(20..30));

    // The old CA counts for channels, but its administrator is nobody here.
    for (server, issuer) in [(&b, a.root()), (&c, c.root())] {
        status_over_tls(server, issuer, b.root()).succeeds();
        status_over_tls(server, issuer, a.root()).fails_with(UNTRUSTED, &[]);
    }
}

fn status_over_tls(server: &QueueManager, issuer: &Root, administrator: &Root) -> Outcome {
    let mut command = server.root().command();
    command.args([
        "status",
        server.name(),
        "--url",
        &server.port().address().to_string(),
    ]);
    command.arg("--ca").arg(issuer.authority_file("ca.pem"));
    command
        .arg("--cert")
        .arg(administrator.authority_file("admin.pem"));
    command
        .arg("--key")
        .arg(administrator.authority_file("admin.key"));
    run(&mut command, "")
}
