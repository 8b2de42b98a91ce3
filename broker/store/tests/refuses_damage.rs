//! A store that has lost something says so, and is left as it was found.

mod support;

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use ferrymq_commit_stream::{Commit, StreamPosition, Writer};
use ferrymq_proto::{Error, Reason};
use ferrymq_store::Counts;
use rocksdb::{DB, Options};
use support::{QUEUE, Store, files, puts, removals};
use tempfile::TempDir;

/// Ten commits, all still in the log. The last is in the journal too.
fn used_directory() -> TempDir {
    let directory = support::new_directory();
    let mut store = Store::open(directory.path());
    for place in 0..10 {
        store.commit(puts(place..place + 1, 2000));
    }
    directory
}

fn refusal(directory: &Path, reason: Reason, words: &[&str]) -> Error {
    let error = ferrymq_store::open(directory).unwrap_err();
    assert_eq!(error.reason(), reason, "{error}");
    for word in words {
        assert!(error.cause().contains(word), "no {word:?} in: {error}");
    }
    error
}

fn journal(directory: &Path) -> PathBuf {
    directory.join("store/journal")
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

fn writable(path: &Path) -> File {
    File::options().write(true).open(path).unwrap()
}

fn put_raw(directory: &Path, key: &[u8], value: &[u8]) {
    let mut options = Options::default();
    options.set_compression_type(rocksdb::DBCompressionType::None);
    let database = DB::open(&options, directory.join("store")).unwrap();
    database.put(key, value).unwrap();
}

#[test]
fn a_truncated_log_is_refused_and_kept() {
    let directory = used_directory();
    let log = files(directory.path(), "log").pop().unwrap();
    let whole = fs::read(&log).unwrap();
    writable(&log).set_len(whole.len() as u64 - 3000).unwrap();
    for _ in 0..2 {
        let words = [name(&log), "commits 9 to 9"];
        refusal(directory.path(), Reason::OBJECT_DAMAGED, &words);
    }
    fs::write(&log, whole).unwrap();
    assert_eq!(Store::open(directory.path()).body(9), Some(vec![9; 2000]));
}

#[test]
fn damage_in_the_middle_of_the_log_is_refused() {
    let directory = used_directory();
    let log = files(directory.path(), "log").pop().unwrap();
    writable(&log).write_all_at(b"rot", 7500).unwrap();
    let damaged = fs::read(&log).unwrap();
    let words = [name(&log), "commits 4 to 9"];
    refusal(directory.path(), Reason::OBJECT_DAMAGED, &words);
    assert_eq!(fs::read(&log).unwrap(), damaged);
}

#[test]
fn a_torn_write_that_was_never_acknowledged_is_dropped() {
    let directory = support::new_directory();
    let witness = directory.path().join("witness");
    let mut store = Store::open(directory.path());
    store.commit(puts(0..1, 2000));
    let before = fs::read(&witness).unwrap();
    store.journal(puts(1..2, 2000));
    drop(store);
    fs::write(&witness, before).unwrap();
    writable(&journal(directory.path()))
        .write_all_at(&[0; 512], 1024)
        .unwrap();

    let mut store = Store::open(directory.path());
    assert_eq!(store.recovered.position, StreamPosition(1));
    assert_eq!(store.body(1), None);
    store.commit(puts(1..2, 5));
    drop(store);
    assert_eq!(Store::open(directory.path()).body(1), Some(vec![1; 5]));
}

#[test]
fn either_witness_slot_is_enough() {
    for offset in [8, 4096 + 8] {
        let directory = used_directory();
        let witness = writable(&directory.path().join("witness"));
        witness.write_all_at(b"torn", offset).unwrap();
        let log = files(directory.path(), "log").pop().unwrap();
        let whole = fs::read(&log).unwrap();
        writable(&log).set_len(5000).unwrap();
        refusal(directory.path(), Reason::OBJECT_DAMAGED, &["commits 3 to"]);
        fs::write(&log, whole).unwrap();
        let store = Store::open(directory.path());
        assert_eq!(store.recovered.position, StreamPosition(10));
    }
}

#[test]
fn a_witness_with_no_good_slot_is_refused() {
    let directory = used_directory();
    for content in [&[0; 8192][..], &[]] {
        fs::write(directory.path().join("witness"), content).unwrap();
        refusal(directory.path(), Reason::OBJECT_DAMAGED, &["witness"]);
    }
}

#[test]
fn a_missing_or_shortened_file_is_named() {
    let directory = used_directory();
    let root = directory.path();
    // Reopening moves the log's content to a table and a blob file.
    let mut reopened = Store::open(root);
    (10..12).for_each(|place| reopened.commit(puts(place..place + 1, 10)));
    drop(reopened);
    let store = root.join("store");
    let manifest = store.join(fs::read_to_string(store.join("CURRENT")).unwrap().trim());
    let [table, blob, log] = ["sst", "blob", "log"].map(|kind| files(root, kind).pop().unwrap());

    let aside = root.join("aside");
    let current = store.join("CURRENT");
    for path in [
        &store,
        &current,
        &manifest,
        &table,
        &blob,
        &log,
        &root.join("witness"),
    ] {
        fs::rename(path, &aside).unwrap();
        let word = if *path == log { "log" } else { name(path) };
        refusal(root, Reason::OBJECT_DAMAGED, &[word]);
        assert!(!path.exists());
        fs::rename(&aside, path).unwrap();
    }
    for path in [&table, &blob] {
        let whole = fs::read(path).unwrap();
        fs::write(path, &whole[..whole.len() / 2]).unwrap();
        refusal(root, Reason::OBJECT_DAMAGED, &[name(path)]);
        fs::write(path, whole).unwrap();
    }
    fs::remove_file(root.join("reserve")).unwrap();
    assert_eq!(Store::open(root).body(3), Some(vec![3; 2000]));
    assert!(root.join("reserve").exists());
}

#[test]
fn a_newer_format_is_refused() {
    let directory = used_directory();
    put_raw(directory.path(), b"F", &2u64.to_be_bytes());
    refusal(
        directory.path(),
        Reason::VERSION_NOT_SUPPORTED,
        &["format is 2"],
    );
}

#[test]
fn an_unknown_kind_of_record_is_refused() {
    let directory = used_directory();
    put_raw(directory.path(), b"R\x63", &[0x9a, 0x06, 0]);
    refusal(directory.path(), Reason::VERSION_NOT_SUPPORTED, &["record"]);
}

#[test]
fn a_store_is_never_made_over_another() {
    let directory = used_directory();
    ferrymq_store::create(directory.path(), Vec::new()).unwrap_err();
    assert_eq!(Store::open(directory.path()).body(9), Some(vec![9; 2000]));
}

#[test]
fn a_stream_that_breaks_the_contract_changes_nothing() {
    let directory = used_directory();
    let commit = |position, changes| Commit {
        position: StreamPosition(position),
        changes,
    };
    for broken in [
        commit(12, Vec::new()),
        commit(11, removals(0..11).collect()),
        commit(11, puts(9..11, 1).collect()),
    ] {
        let mut store = Store::open(directory.path());
        assert_eq!(store.recovered.pages[0].published, (0..10).collect());
        let error = store.writer.write(&[broken]).unwrap_err();
        assert_eq!(error.reason(), Reason::UNEXPECTED_ERROR);
        assert_eq!(store.writer.write(&[commit(11, Vec::new())]), Err(error));
    }
}

/// Ten commits, each in a block of the journal and nowhere else.
fn journalled_directory() -> TempDir {
    let directory = support::new_directory();
    let mut store = Store::open(directory.path());
    (0..10).for_each(|place| store.journal(puts(place..place + 1, 2000)));
    directory
}

#[test]
fn damage_to_the_journal_is_refused_and_costs_a_salvage_one_entry() {
    for (entry, within) in [
        (0, 1),
        (0, 900),
        (3, 6),
        (3, 12),
        (3, 20),
        (3, 900),
        (9, 900),
    ] {
        let directory = journalled_directory();
        let path = journal(directory.path());
        writable(&path)
            .write_all_at(b"rot", entry * 4096 + within)
            .unwrap();
        let damaged = fs::read(&path).unwrap();
        let lost = format!("commits {0} to {0}", entry + 1);
        refusal(
            directory.path(),
            Reason::OBJECT_DAMAGED,
            &["journal", &lost],
        );
        assert_eq!(fs::read(&path).unwrap(), damaged);

        let new = tempfile::tempdir().unwrap();
        let salvage = ferrymq_store::salvage(directory.path(), new.path()).unwrap();
        assert!(salvage.has_gaps);
        assert_eq!(salvage.queues[&QUEUE], Counts { saved: 9, lost: 0 });
        let salvaged = Store::open(new.path());
        for place in 0..10 {
            assert_eq!(
                salvaged.body(place),
                (place != entry).then(|| vec![place as u8; 2000])
            );
        }
    }
}

/// A power cut can leave the witness that far behind.
#[test]
fn a_hole_in_the_journal_or_its_loss_is_refused_without_the_witness() {
    let (directory, unused) = (journalled_directory(), support::new_directory());
    fs::copy(
        unused.path().join("witness"),
        directory.path().join("witness"),
    )
    .unwrap();
    writable(&journal(directory.path()))
        .write_all_at(&[0; 8192], 0)
        .unwrap();
    refusal(
        directory.path(),
        Reason::OBJECT_DAMAGED,
        &["journal", "commits 1 to 2"],
    );
    fs::remove_file(journal(directory.path())).unwrap();
    refusal(
        directory.path(),
        Reason::OBJECT_DAMAGED,
        &["journal is missing"],
    );
}

/// The other store's second entry follows on from this one's first, as a forged one in a body could.
#[test]
fn an_entry_of_another_store_is_neither_replayed_nor_salvaged() {
    let (other, directory) = (journalled_directory(), support::new_directory());
    Store::open(directory.path()).journal(puts(0..1, 2000));
    let entries = fs::read(journal(other.path())).unwrap();
    writable(&journal(directory.path()))
        .write_all_at(&entries[4096..], 4096)
        .unwrap();
    assert_eq!(
        ferrymq_store::check(directory.path()).unwrap().position,
        StreamPosition(1)
    );

    writable(&journal(directory.path()))
        .write_all_at(b"rot", 900)
        .unwrap();
    let new = tempfile::tempdir().unwrap();
    let salvage = ferrymq_store::salvage(directory.path(), new.path()).unwrap();
    assert!(salvage.has_gaps && salvage.queues.is_empty(), "{salvage:?}");
}

#[test]
fn a_snapshot_in_the_middle_of_a_lap_has_all_before_it_and_loses_nothing_after() {
    let (directory, copy) = (support::new_directory(), tempfile::tempdir().unwrap());
    let mut store = Store::open(directory.path());
    store.journal(puts(0..2, 10));
    store.reader.snapshot(copy.path()).unwrap();
    store.journal(puts(2..3, 10).chain(removals(0..1)));
    drop(store);
    assert_eq!(
        Store::open(directory.path()).recovered.pages[0].published,
        (1..3).collect()
    );
    ferrymq_store::restore_snapshot(copy.path(), Default::default()).unwrap();
    assert_eq!(
        Store::open(copy.path()).recovered.pages[0].published,
        (0..2).collect()
    );
}
