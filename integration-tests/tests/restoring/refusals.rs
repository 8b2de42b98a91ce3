//! A backup or a restore that cannot be trusted is refused, and changes nothing.

use std::{fs, path::Path, process::Command};

use ferrymq_integration_tests::{QueueManager, lines, run};
use ferrymq_proto::Reason;
use serde_json::{Value, json};

use crate::support::{Backup, assert_no_leftovers, files, with_ten_orders};

const NOT_VALID: Reason = Reason::BACKUP_NOT_VALID;

fn flip_a_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_damaged_truncated_or_foreign_backup_leaves_the_queue_manager_whole() {
    let mut a = with_ten_orders();
    let backup = Backup::of(&a);
    a.put("Q", &lines(10..20));
    let restore = |a: &QueueManager, path: &str| a.ferry("restore", &[path], "");
    restore(&a, backup.name()).fails_with(Reason::Q_MGR_RUNNING, &["ferry stop A"]);
    a.stop();

    let manifest_path = backup.path.join("manifest.json");
    for (path, bytes) in files(&backup.path) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if path != manifest_path {
            flip_a_bit(&path);
            restore(&a, backup.name()).fails_with(NOT_VALID, &[name, "checksum"]);
        }
        fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
        restore(&a, backup.name()).fails_with(NOT_VALID, &[name]);
        fs::remove_file(&path).unwrap();
        restore(&a, backup.name()).fails_with(NOT_VALID, &[name, "missing"]);
        fs::write(&path, bytes).unwrap();
    }

    let manifest: Value = serde_json::from_slice(&fs::read(&manifest_path).unwrap()).unwrap();
    let mut without_tables = manifest["files"].as_array().unwrap().clone();
    without_tables.retain(|file| !file["path"].as_str().unwrap().ends_with(".sst"));
    for (pointer, value, reason) in [
        ("/format", json!(2), Reason::VERSION_NOT_SUPPORTED),
        ("/incarnation", json!("1234"), NOT_VALID),
        ("/files/0/path", json!("store/../ca/ca.pem"), NOT_VALID),
        ("/files", without_tables.into(), NOT_VALID),
    ] {
        let mut edited = manifest.clone();
        *edited.pointer_mut(pointer).unwrap() = value;
        fs::write(&manifest_path, edited.to_string()).unwrap();
        restore(&a, backup.name()).fails_with(reason, &[]);
    }

    let other = Backup::of(&a.root().create("B"));
    restore(&a, other.name()).fails_with(Reason::Q_MGR_NAME_ERROR, &["of queue manager B"]);
    restore(&a, Backup::absent().name()).fails_with(NOT_VALID, &["no such directory"]);
    assert_no_leftovers(a.root());
    a.start();
    assert_eq!(a.get("Q"), lines(0..20));

    let as_on_windows = format!("\u{feff}{manifest:#}").replace('\n', "\r\n");
    fs::write(&manifest_path, as_on_windows).unwrap();
    backup.roll_back(&mut a);
    assert_eq!(a.get("Q"), lines(0..10));
}

#[test]
fn a_backup_goes_only_to_an_empty_local_directory() {
    let a = with_ten_orders();
    let taken = Backup::of(&a);
    let before = files(&taken.path);
    for (path, why) in [
        (taken.path.clone(), "not empty"),
        (taken.path.join("manifest.json"), "not a directory"),
        (a.root().path().join("qmgrs/A/backup"), "own files"),
    ] {
        a.ferry("backup", &[path.to_str().unwrap()], "")
            .fails_with(Reason::PATH_NOT_USABLE, &[why]);
    }
    assert!(files(&taken.path) == before);

    let backup = Backup::absent();
    a.root()
        .ferry(&["backup", "B", backup.name()], "")
        .fails_with(Reason::Q_MGR_NAME_ERROR, &[]);
    let mut remote = a.root().command();
    remote.env("FERRY_URL", a.port().address().to_string());
    run(remote.args(["backup", "A", backup.name()]), "")
        .fails_with(Reason::ENVIRONMENT_ERROR, &["FERRY_URL"]);
    assert!(!backup.path.exists());
}

#[test]
fn a_backup_that_runs_out_of_room_leaves_nothing_and_the_queue_manager_serves_on() {
    let mut a = with_ten_orders();
    let large = "x".repeat(1 << 20) + "\n";
    a.put("Q", &large);
    let backup = Backup::absent();
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 200 && exec "$@""#, "sh"]);
    limited.arg(a.root().command().get_program());
    limited.args(["backup", "A", backup.name()]);
    limited.env_clear().env("FERRY_HOME", a.root().path());
    run(&mut limited, "").fails_with(Reason::Q_SPACE_NOT_AVAILABLE, &[backup.name()]);

    assert!(!backup.path.exists());
    assert_no_leftovers(a.root());
    a.assert_running();
    a.put("Q", "after\n");
    assert!(a.get("Q") == lines(0..10) + &large + "after\n");
}

#[test]
fn a_damaged_store_is_not_backed_up() {
    let mut a = with_ten_orders();
    a.put("Q", &("x".repeat(100_000) + "\n"));
    Backup::of(&a);
    a.stop();
    let stored = files(&a.root().path().join("qmgrs/A/store"));
    let is_blob = |path: &&std::path::PathBuf| path.extension().is_some_and(|it| it == "blob");
    flip_a_bit(stored.keys().rfind(is_blob).unwrap());
    let backup = Backup::absent();
    a.ferry("backup", &[backup.name()], "")
        .fails_with(Reason::OBJECT_DAMAGED, &["fails its check"]);
    assert!(!backup.path.exists());
}
