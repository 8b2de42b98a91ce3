//! `FERRY_TEST_CUTS` is how often each end loses its power.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

use ferrymq_integration_tests::{QueueManager, kills, noise, wait_until};

use crate::disk::Disk;

#[test]
fn a_cut_loses_what_was_not_synced() {
    let Some(disk) = Disk::of_mebibytes(16) else {
        return;
    };
    let path = disk.path().join("file");
    fs::write(&path, "old").unwrap();
    disk.sync();
    std::os::unix::fs::FileExt::write_all_at(
        &File::options().write(true).open(&path).unwrap(),
        b"new",
        0,
    )
    .unwrap();
    disk.cut_power();
    disk.restore_power();
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
}

#[test]
fn no_acknowledged_message_is_lost_or_repeated() {
    let cuts: usize = env::var("FERRY_TEST_CUTS").map_or(4, |text| text.parse().unwrap());
    // B keeps every message for the audit, and they pin the ballast's blob files.
    let mebibytes = 200 + 80 * cuts as u64;
    let [Some(of_a), Some(of_b)] = [(); 2].map(|()| Disk::of_mebibytes(mebibytes)) else {
        return;
    };
    let (mut a, mut b) = (of_a.root().create("A"), of_b.root().create("B"));
    a.root().trust(b.root());
    b.root().trust(a.root());
    for (site, disk) in [(&mut a, &of_a), (&mut b, &of_b)] {
        site.start();
        site.mqsc("ALTER QMGR MAXMSGL(9437184)\nDEFINE QLOCAL(BALLAST) MAXMSGL(9437184)");
        // Too long for the journal, so it goes to a log at once.
        noise::write_file(&site.root().path().join("ballast"), 9 << 20).unwrap();
        disk.sync();
    }
    b.define_receiving_end();
    a.define_sending_end(b.port().number());

    let mut count = 0;
    let prepare = |site: &QueueManager| {
        count += 1;
        if count % 2 == 0 {
            write_until_a_log_is_reused(site);
        }
    };
    let caught = kills::audit_under_strikes(&mut a, &mut b, cuts, prepare, |site| {
        let disk = if site.name() == "A" { &of_a } else { &of_b };
        disk.cut_power();
        site.kill();
        disk.restore_power();
    });
    assert!(
        caught.unanswered_puts + caught.batches > 0,
        "no cut met any work"
    );
}

/// The newest log is then an old one under a new name, with old records beyond its end.
fn write_until_a_log_is_reused(site: &QueueManager) {
    let ballast = site.root().path().join("ballast");
    let store = site.directory().join("store");
    // While one is open, no other file can get its inode number.
    let mut seen: Vec<(PathBuf, File)> = Vec::new();
    wait_until("a log is reused", || {
        site.ferry("put", &["BALLAST", "--file", ballast.to_str().unwrap()], "")
            .succeeds();
        site.mqsc("CLEAR QLOCAL(BALLAST)");
        let paths = fs::read_dir(&store)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let newest = paths
            .filter(|path| path.extension().is_some_and(|it| it == "log"))
            .max()
            .unwrap();
        let file = File::open(&newest).unwrap();
        let inode = |file: &File| file.metadata().unwrap().ino();
        let is_reused = seen
            .iter()
            .any(|(path, old)| *path != newest && inode(old) == inode(&file));
        seen.push((newest, file));
        is_reused
    });
}
