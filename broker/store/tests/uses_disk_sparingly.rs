//! What is written, what is written over, and what is given back.

mod support;

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use ferrymq_commit_stream::Change;
use support::{QUEUE, Store, files, puts, removals};

const MIB: u64 = 1 << 20;

fn bytes(directory: &Path, extension: &str) -> u64 {
    let length = |path| Some(fs::metadata(path).ok()?.len());
    files(directory, extension)
        .into_iter()
        .filter_map(length)
        .sum()
}

#[test]
fn messages_that_come_and_go_between_checkpoints_never_reach_the_database() {
    let directory = support::new_directory();
    let mut store = Store::open(directory.path());
    store.journal(puts(0..1000, 2000));
    store.commit(removals(0..1000));
    assert!(bytes(directory.path(), "log") < 100);
}

#[test]
fn messages_of_one_write_share_two_keys() {
    let directory = support::new_directory();
    Store::open(directory.path()).commit(puts(0..500, 256));
    assert_eq!(support::prefixes(directory.path()), b"BDFJPSW");
}

#[test]
fn logs_are_recycled_and_stay_few() {
    let directory = support::new_directory();
    let root = directory.path();
    let mut store = Store::open(root);
    // While it is open, no other file can get its inode number.
    let first_path = files(root, "log").pop().unwrap();
    let first = fs::File::open(&first_path).unwrap();
    let is_first_renamed = |path: &Path| {
        let inode = fs::metadata(path).map(|metadata| metadata.ino());
        path != first_path && inode.ok() == Some(first.metadata().unwrap().ino())
    };
    let mut place = 0;
    while !files(root, "log").iter().any(|path| is_first_renamed(path)) {
        assert!(place < 200, "the first log was never used again");
        let previous = place.max(1) - 1..place;
        store.commit(puts(place..place + 1, MIB as usize).chain(removals(previous)));
        assert!(files(root, "log").len() <= 5);
        place += 1;
    }
    // The old content after these must not be taken for data, or for damage.
    store.commit(puts(place..place + 1, 10));
    drop(store);
    let store = Store::open(root);
    let published = (place as usize - 1..=place as usize).collect();
    assert_eq!(store.recovered.pages[0].published, published);
}

#[test]
fn space_comes_back_while_idle_though_a_few_messages_stay() {
    let directory = support::new_directory();
    let root = directory.path();
    let mut store = Store::open(root);
    for first in (0..400).step_by(50) {
        store.commit(puts(first..first + 50, 256 << 10));
    }
    drop(store);
    let mut store = Store::open(root);
    assert!(bytes(root, "blob") >= 100 * MIB);

    store.commit(
        (0..400)
            .step_by(50)
            .flat_map(|kept| removals(kept + 1..kept + 50)),
    );
    let deadline = Instant::now() + Duration::from_secs(60);
    while bytes(root, "blob") + bytes(root, "sst") > 4 * MIB {
        assert!(Instant::now() < deadline, "the space never came back");
        store.writer.check_space();
        thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(store.body(50), Some(vec![50; 256 << 10]));

    store.commit([Change::QueueEmptied { queue: QUEUE }]);
    drop(store);
    assert_eq!(support::prefixes(root), b"FJSW");
}

#[test]
fn the_end_of_a_backlog_frees_the_file_that_it_kept() {
    let directory = support::new_directory();
    let root = directory.path();
    for half in [0..120, 120..240] {
        Store::open(root).commit(puts(half, 256 << 10));
    }
    let mut store = Store::open(root);
    for (places, most) in [(0..200, 31 * MIB), (200..240, MIB)] {
        store.commit(removals(places));
        let deadline = Instant::now() + Duration::from_secs(60);
        while bytes(root, "blob") > most {
            assert!(Instant::now() < deadline, "the space never came back");
            store.writer.check_space();
            thread::sleep(Duration::from_millis(20));
        }
    }
}

#[test]
fn a_blob_file_that_a_crash_left_unfinished_is_removed() {
    let directory = support::new_directory();
    let root = directory.path();
    Store::open(root).commit(puts(0..4, 2000));
    drop(Store::open(root));
    let whole = std::fs::read(&support::files(root, "blob")[0]).unwrap();
    let unfinished = root.join("store/000099.blob");
    std::fs::write(&unfinished, &whole[..5000]).unwrap();

    assert_eq!(Store::open(root).body(3), Some(vec![3; 2000]));
    assert!(!unfinished.exists());
}

#[test]
fn a_full_journal_starts_again_and_loses_nothing() {
    let directory = support::new_directory();
    let mut store = Store::open(directory.path());
    for place in 0..100 {
        store
            .journal(puts(place..place + 1, MIB as usize).chain(removals(place.max(1) - 1..place)));
    }
    drop(store);
    assert!(
        fs::metadata(directory.path().join("store/journal"))
            .unwrap()
            .len()
            <= 65 * MIB
    );
    let store = Store::open(directory.path());
    assert_eq!(store.recovered.pages[0].published, (99..100).collect());
    assert_eq!(store.body(99), Some(vec![99; MIB as usize]));
}
