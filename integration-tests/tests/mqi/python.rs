use std::{fs, process::Command};

use ferrymq_integration_tests::{Outcome, QueueManager, assert_has, run};

use crate::support::{PREFIX, application, program, python_home, site};

/// Topics and IBM's key stores are not offered. The last dials port 22, which is not the test's own.
const LEFT_OUT: [&str; 3] = [
    "test_pubsub",
    "test_tls",
    "test_zzz_connect_tcp_client_conection_list",
];

#[test]
fn ibmmq_puts_and_gets() {
    let site = site();
    let _partner = partner_of(&site);
    passes(&site, "messaging");
}

#[test]
fn ibmmq_finds_headers_and_properties() {
    passes(&site(), "headers");
}

#[test]
fn ibmmq_connects_in_every_way() {
    passes(&site(), "connecting");
}

#[test]
fn ibmmq_is_called_back() {
    passes(&site(), "callbacks");
}

#[test]
fn ibmmq_administers_by_pcf() {
    let site = site();
    let _partner = partner_of(&site);
    passes(&site, "administering");
    site.logged(&["FMQ1040I", "admin", "DEFINE QLOCAL(PCF.Q)"]);
}

#[test]
fn ibmmq_passes_its_own_suite() {
    let site = site();
    let source = unpack(&site, "ibmmq-2.1.2");
    let mut suite = python(&site);
    suite
        .current_dir(source.join("code/tests"))
        .arg(program("their_suite.py"))
        .args(LEFT_OUT);
    suite
        .env("PY_IBMMQ_TEST_QM_HOST", "127.0.0.1")
        .env("PY_IBMMQ_TEST_QM_PORT", site.port().number().to_string());
    assert_ran(run(&mut suite, ""), 100);
}

#[test]
fn pymqi_compiles_against_the_headers_and_puts_and_gets() {
    let site = site();
    site.mqsc("DEFINE QLOCAL(APP.Q)");
    let (source, installed) = (
        unpack(&site, "pymqi-1.12.13"),
        site.root().path().join("packages"),
    );
    let mut pip = python(&site);
    pip.args([
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-build-isolation",
        "--no-cache-dir",
        "--target",
    ]);
    run(
        pip.arg(&installed)
            .arg(source)
            .env("MQ_FILE_PATH", &*PREFIX),
        "",
    )
    .succeeds();
    let printed = run(
        python(&site)
            .arg(program("with_pymqi.py"))
            .env("PYTHONPATH", installed),
        "",
    )
    .succeeds();
    assert_eq!(printed, "b'first'\n");
    assert_eq!(site.get("APP.Q"), "second\n");
}

fn python(site: &QueueManager) -> Command {
    let mut command = application(site, python_home().join("bin/python"));
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

#[track_caller]
fn passes(site: &QueueManager, module: &str) {
    let mut command = python(site);
    command
        .env("PYTHONPATH", program(""))
        .env("FERRY", PREFIX.join("bin/ferry"));
    assert_ran(run(command.args(["-m", "unittest", module]), ""), 5);
}

#[track_caller]
fn assert_ran(outcome: Outcome, at_least: u32) {
    assert!(
        outcome.status.success(),
        "{}\n{}",
        outcome.stdout,
        outcome.stderr
    );
    assert_has(&outcome.stderr, &["\nOK"]);
    let (_, count) = outcome.stderr.rsplit_once("\nRan ").unwrap();
    assert!(
        count.split(' ').next().unwrap().parse::<u32>().unwrap() >= at_least,
        "{count}"
    );
}

fn unpack(site: &QueueManager, name: &str) -> std::path::PathBuf {
    let (archive, directory) = (
        python_home().join(format!("sources/{name}.tar.gz")),
        site.root().path().join("sources"),
    );
    fs::create_dir_all(&directory).unwrap();
    run(
        Command::new("tar")
            .arg("xzf")
            .arg(archive)
            .arg("-C")
            .arg(&directory),
        "",
    )
    .succeeds();
    directory.join(name)
}

/// QM2, with channels both ways.
fn partner_of(site: &QueueManager) -> QueueManager {
    let partner = site.root().start("QM2");
    site.link_to(&partner);
    partner.link_to(site);
    partner.mqsc("DEFINE QLOCAL(FAR)");
    partner
}
