use std::process::Command;

use ferrymq_integration_tests::{Root, binary, checkout, lines, python_home, run};

use crate::http::Served;

/// B is full, and has a dead letter. Its channel to A is stopped, with messages waiting.
#[test]
fn an_operator_finds_what_is_stuck_and_mends_it_in_chromium() {
    let root = Root::temporary();
    let (a, served) = (root.start("A"), Served::start(&root, "B"));
    let b = &served.site;
    served.add_viewer();
    a.link_to(b);
    b.link_to(&a);
    a.mqsc("DEFINE QLOCAL(REPLIES)");
    b.mqsc("DEFINE QLOCAL(ORDERS) MAXDEPTH(60)\nSTOP CHANNEL(B.A)");
    b.put("REPLIES@A", &lines(0..3));
    let markup = "<img src=x onerror=alert(1)><script>alert(2)</script>";
    b.ferry(
        "put",
        &[
            "ORDERS",
            "--correl-id=c0ffee",
            "--property",
            &format!("note={markup}"),
        ],
        markup,
    )
    .succeeds();
    b.put("ORDERS", &lines(1..60));
    a.put("RETURNS@B", "a hat\n");
    b.wait_for_depth("SYSTEM.DEAD.LETTER.QUEUE", 1);

    let mut python = root.isolate(Command::new(python_home().join("bin/python")));
    python
        .arg(checkout("integration-tests/tests/operating/browser.py"))
        .arg(binary::path())
        .arg(markup);
    run(&mut python, "").succeeds();
    assert_eq!(a.receive("REPLIES", 3), lines(0..3));
    assert_eq!(b.get("RETURNS"), "a hat\n");
    assert_eq!(b.depth("ORDERS"), 60);
}
