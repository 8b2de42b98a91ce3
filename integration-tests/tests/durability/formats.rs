//! Each directory in `stored/` holds the stores of A and B, as a version that wrote that format left
//! them. Never rewrite one. For a new format, set `FERRY_TEST_WRITE_FORMAT` to its number to add one.

use std::{env, fs, path::Path};

use ferrymq_integration_tests::{Root, assert_has, lines, wait_until};
use rustix::process::{Pid, Signal, kill_process};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/durability/stored");

const DEFINITIONS: &str = "\
    DEFINE QLOCAL(KEPT) DESCR('größer') MAXDEPTH(123) DEFPRTY(3)
    DEFINE QALIAS(DOOR) TARGET(KEPT)
    DEFINE NAMELIST(SITES) NAMES(A, B)
    SET CHLAUTH(APP) TYPE(ADDRESSMAP) ADDRESS('192.0.2.*') USERSRC(NOACCESS)
    SET AUTHREC OBJTYPE(QMGR) GROUP('tills') AUTHADD(CONNECT)
    SET AUTHREC PROFILE(KEPT) OBJTYPE(QUEUE) GROUP('tills') AUTHADD(BROWSE, INQ)";

/// RocksDB's notes are left out, since they hold the writer's paths.
fn copy_store(from: &Path, to: &Path) {
    fs::create_dir_all(to.join("store")).unwrap();
    fs::copy(from.join("witness"), to.join("witness")).unwrap();
    for entry in fs::read_dir(from.join("store")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if !["LO", "OPTIONS"]
            .iter()
            .any(|start| name.starts_with(start))
        {
            fs::copy(from.join("store").join(&name), to.join("store").join(&name)).unwrap();
        }
    }
}

/// A has sent orders 0 to 9, and has 10 to 19 in doubt.
fn write(to: &Path) {
    assert!(!to.exists(), "that format is stored already");
    let (mut a, mut b) = Root::temporary().two_sites();
    a.mqsc(DEFINITIONS);
    a.root()
        .ferry(
            &["user", "add", "A", "till", "--group", "tills"],
            "secret\n",
        )
        .succeeds();
    a.put("DOOR", &format!("{}\n", "long ".repeat(600)));
    a.crash_and_restart();
    let descriptor = [
        "KEPT",
        "--priority=7",
        "--correl-id=c0ffee",
        "--property=total:int32=42",
        "--reply-to=REPLIES@B",
    ];
    a.ferry("put", &descriptor, "urgent\n").succeeds();
    a.ferry("put", &["KEPT", "--group"], "first\nlast\n")
        .succeeds();
    a.put("ORDERS", &lines(0..10));
    a.wait_until_empty("B");
    kill_process(Pid::from_raw(b.process_id() as i32).unwrap(), Signal::STOP).unwrap();
    a.put("ORDERS", &lines(10..20));
    wait_until("they are in doubt", || a.channel("A.B")["in_doubt"] == 10);
    a.wait_for_depth("B", 10);
    for site in [&mut a, &mut b] {
        site.kill();
        copy_store(&site.directory(), &to.join(site.name()));
    }
}

fn read(from: &Path) {
    let root = Root::temporary();
    let [mut a, mut b] = ["A", "B"].map(|name| root.create(name));
    for site in [&mut a, &mut b] {
        fs::remove_dir_all(site.directory().join("store")).unwrap();
        copy_store(&from.join(site.name()), &site.directory());
        site.ferry("check", &[], "").succeeds();
        site.start_with(&["--no-services"]);
        site.mqsc(&format!(
            "ALTER LISTENER(SYSTEM.LISTENER.TCP.1) TRPTYPE(TCP) PORT({})",
            site.port().number()
        ));
    }
    let definitions = [
        "DESCR('größer')",
        "MAXDEPTH(123)",
        "TARGET('KEPT')",
        "NAMELIST('SITES')",
        "ADDRESS('192.0.2.*')",
    ];
    assert_has(a.ferry("dump", &[], "").succeeds(), &definitions);
    let password = root.path().join("password");
    fs::write(&password, "secret").unwrap();
    let kept = a.described(
        "browse",
        &[
            "KEPT",
            "--user=till",
            "--password-file",
            password.to_str().unwrap(),
        ],
    );
    let bodies = Vec::from_iter(kept.iter().map(|message| message["body"].as_str().unwrap()));
    assert_eq!(bodies, ["urgent", "first", "last", &"long ".repeat(600)]);
    assert_has(
        &kept[0],
        &[
            r#""priority":7"#,
            r#""correl_id":"c0ffee"#,
            r#""total":42"#,
            r#""reply_to_queue":"REPLIES""#,
        ],
    );
    assert_eq!(
        a.ferry("get", &["KEPT", "--group", "--count=3"], "")
            .succeeds(),
        "urgent\nfirst\nlast\n"
    );
    assert_eq!(a.channel("A.B")["in_doubt"], 10);

    a.mqsc(&format!("ALTER CHANNEL(A.B) CHLTYPE(SDR) {}", b.conname()));
    b.crash_and_restart();
    a.crash_and_restart();
    a.put("ORDERS", &lines(20..30));
    a.wait_until_empty("B");
    assert_eq!(b.get("ORDERS"), lines(0..30));
}

#[test]
fn every_stored_format_opens_whole() {
    if let Ok(format) = env::var("FERRY_TEST_WRITE_FORMAT") {
        write(&Path::new(STORED).join(format));
    }
    let formats = Vec::from_iter(
        fs::read_dir(STORED)
            .unwrap()
            .map(|entry| entry.unwrap().path()),
    );
    assert!(!formats.is_empty());
    formats.iter().for_each(|format| read(format));
}
