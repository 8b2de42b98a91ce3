//! Whatever happens to any one file, the data is whole or the file is named, and salvage invents nothing.

mod support;

use std::{fs, path::Path};

use ferrymq_commit_stream::Change;
use ferrymq_proto::{Message, Reason};
use ferrymq_store::Counts;
use support::{QUEUE, Store, files, puts, removals};
use tempfile::TempDir;

/// Places below this were removed again.
const FIRST: u64 = 5;
/// From here on, they are only in the journal.
const JOURNALLED: u64 = 55;
const END: u64 = 60;

/// Long bodies go to blob files, and short ones stay in tables.
fn length(place: u64) -> usize {
    if place.is_multiple_of(2) { 1500 } else { 40 }
}

/// Each opening moves the log to a table and a blob file.
fn used_directory() -> TempDir {
    let directory = support::new_directory();
    for third in [0..20, 20..40, 40..END] {
        let mut store = Store::open(directory.path());
        for place in third.clone() {
            store.journal(puts(place..place + 1, length(place)));
            if place < JOURNALLED {
                store.writer.checkpoint().unwrap();
            }
        }
        if third.start == 20 {
            store.commit(removals(0..FIRST));
        }
    }
    directory
}

fn copy_of(original: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    fs::create_dir(copy.path().join("store")).unwrap();
    for name in names(original) {
        fs::copy(original.join(&name), copy.path().join(&name)).unwrap();
    }
    copy
}

fn names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory.join("store")).unwrap();
    let names = entries.map(|entry| format!("store/{}", entry.unwrap().file_name().display()));
    names.chain(["witness".to_owned()]).collect()
}

/// `None` deletes it.
fn damages(whole: &[u8], pieces: usize) -> Vec<(String, Option<Vec<u8>>)> {
    let mut damages = vec![("deleted".to_owned(), None)];
    for piece in (0..=pieces).filter(|_| !whole.is_empty()) {
        let at = (whole.len() - 1) * piece / pieces;
        let mut flipped = whole.to_vec();
        flipped[at] ^= 0x10;
        damages.push((format!("flipped at {at}"), Some(flipped)));
        damages.push((format!("cut at {at}"), Some(whole[..at].to_vec())));
    }
    damages
}

/// How many of the messages that were never removed it has.
fn count_whole(directory: &Path) -> u64 {
    let store = Store::open(directory);
    let bodies = (FIRST..END).filter_map(|place| Some((place, store.body(place)?)));
    bodies
        .map(|(place, body)| assert_eq!(body, vec![place as u8; length(place)]))
        .count() as u64
}

/// Returns how many messages are left, if the damage was refused.
fn examine(directory: &Path, name: &str, case: &str) -> Option<u64> {
    let Err(error) = ferrymq_store::check(directory) else {
        assert_eq!(count_whole(directory), END - FIRST, "{case}");
        assert_eq!(Store::open(directory).body(0), None, "{case}");
        return None;
    };
    let file = name.trim_start_matches("store/");
    let word = if file.ends_with(".log") && !directory.join(name).exists() {
        "*.log"
    } else {
        file
    };
    assert_eq!(error.reason(), Reason::OBJECT_DAMAGED, "{case}: {error}");
    assert!(error.cause().contains(word), "{case}: {error}");

    let before = names(directory)
        .into_iter()
        .map(|name| fs::read(directory.join(name)).ok());
    let before: Vec<_> = before.collect();
    let new = tempfile::tempdir().unwrap();
    let salvage = ferrymq_store::salvage(directory, new.path())
        .unwrap_or_else(|error| panic!("{case}: {error}"));
    let counts = salvage.queues.get(&QUEUE).copied().unwrap_or_default();
    let left = count_whole(new.path());
    assert!(
        salvage.has_gaps || (left, counts.saved + counts.lost) == (counts.saved, END - FIRST),
        "{case}: {salvage:?}"
    );
    assert!(
        names(directory)
            .into_iter()
            .map(|name| fs::read(directory.join(name)).ok())
            .eq(before),
        "{case}"
    );
    Some(left)
}

#[test]
fn every_file_flipped_cut_and_deleted() {
    let original = used_directory();
    let mut refusals = 0;
    for name in names(original.path()) {
        let is_read = !["LOG", "OPTIONS", "IDENTITY"]
            .iter()
            .any(|word| name.contains(word));
        for (how, content) in damages(
            &fs::read(original.path().join(&name)).unwrap(),
            if is_read { 7 } else { 1 },
        ) {
            let copy = copy_of(original.path());
            match content {
                Some(content) => fs::write(copy.path().join(&name), content).unwrap(),
                None => fs::remove_file(copy.path().join(&name)).unwrap(),
            }
            let case = format!("{name} {how}");
            if let Some(left) = examine(copy.path(), &name, &case) {
                refusals += 1;
                let at_risk = match name.rsplit_once('.') {
                    Some((_, "blob")) if how.starts_with("flipped") => 1,
                    Some(_) => 20,
                    None if name == "store/journal" => END - JOURNALLED,
                    None => 0,
                };
                assert!(left + at_risk >= END - FIRST, "{case} left {left}");
            }
        }
    }
    assert!(refusals > 100, "{refusals}");
}

#[test]
fn a_manifest_that_ends_at_any_record_is_refused() {
    let original = used_directory();
    let name = names(original.path())
        .into_iter()
        .find(|name| name.contains("MANIFEST"))
        .unwrap();
    let whole = fs::read(original.path().join(&name)).unwrap();
    let mut end = 0;
    while end < whole.len() {
        let copy = copy_of(original.path());
        fs::write(copy.path().join(&name), &whole[..end]).unwrap();
        let case = format!("cut at {end}");
        assert_eq!(
            examine(copy.path(), &name, &case).unwrap_or(END - FIRST),
            END - FIRST,
            "{case}"
        );
        // A record has a checksum, a length and a type.
        end += 7 + usize::from(u16::from_le_bytes([whole[end + 4], whole[end + 5]]));
    }
}

/// A crash during a flush leaves two logs. RocksDB alone would replay the second without the first.
#[test]
fn the_loss_of_an_older_log_is_refused() {
    let directory = used_directory();
    let earlier = copy_of(directory.path());
    Store::open(directory.path()).commit(puts(END..END + 1, 10));
    let newer = files(directory.path(), "log").pop().unwrap();
    fs::copy(
        &newer,
        earlier
            .path()
            .join("store")
            .join(newer.file_name().unwrap()),
    )
    .unwrap();
    fs::copy(
        directory.path().join("witness"),
        earlier.path().join("witness"),
    )
    .unwrap();
    fs::write(earlier.path().join("store/journal"), []).unwrap();
    // The opening moved the journal's commits to that log.
    ferrymq_store::check(earlier.path()).unwrap();

    fs::remove_file(&files(earlier.path(), "log")[0]).unwrap();
    let error = ferrymq_store::open(earlier.path()).unwrap_err();
    assert!(
        error
            .cause()
            .contains("some writes after commit 41 are missing"),
        "{error}"
    );
}

/// A place is used again after a restart, and an older blob file still has what was there before.
#[test]
fn salvage_never_takes_an_earlier_message_for_a_lost_one() {
    for (with_manifest, is_deleted) in [(true, false), (true, true), (false, false), (false, true)]
    {
        let directory = support::new_directory();
        let open = || Store::open(directory.path());
        open().commit(puts(0..1, 3000).chain(puts(600..601, 3000)));
        open().commit(removals(0..1));
        open().commit(puts(0..1, 3000).map(|mut change| {
            if let Change::MessageStored { entry, .. } = &mut change {
                entry.message = Message::new(vec![9; 3000]).into();
            }
            change
        }));
        drop(open());
        let newest = files(directory.path(), "blob").pop().unwrap();
        match is_deleted {
            true => fs::remove_file(newest).unwrap(),
            false => fs::write(&newest, &fs::read(&newest).unwrap()[..100]).unwrap(),
        }
        if !with_manifest {
            fs::remove_file(directory.path().join("store/CURRENT")).unwrap();
        }

        let new = tempfile::tempdir().unwrap();
        let salvage = ferrymq_store::salvage(directory.path(), new.path()).unwrap();
        assert_eq!(salvage.queues[&QUEUE], Counts { saved: 1, lost: 1 });
        assert_eq!(Store::open(new.path()).body(0), None);
    }
}
