//! RocksDB's files, and which of them to blame for damage that names none.

use std::{fs, path::Path};

use ferrymq_proto::{Error, Reason};

use crate::{blobs, failure::Failure, journal::JOURNAL};

/// In order, which for one kind is their age.
pub fn named(store: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let entries = fs::read_dir(store).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.filter_map(|it| it.file_name().into_string().ok()));
    names.retain(|name| is_wanted(name));
    names.sort_by_cached_key(|name| (name.len(), name.clone()));
    names
}

/// All that a repair needs.
pub fn tables_and_logs(store: &Path) -> Vec<String> {
    named(store, |name| {
        name.ends_with(".sst") || name.ends_with(".log")
    })
}

/// It may read every blob file.
pub fn blame(failure: Failure, store: &Path) -> Error {
    let about_blobs = failure.is_in_a_blob();
    // RocksDB blames the MANIFEST for a table whose properties it cannot read.
    let may_be_a_table = matches!(failure, Failure::Database(_));
    let error = failure.at(store);
    let cause = error.cause();
    let names_one = [".sst", ".blob", "CURRENT", "file journal"]
        .iter()
        .any(|it| cause.contains(it));
    if error.reason() != Reason::OBJECT_DAMAGED || names_one {
        return error;
    }
    let damaged = if about_blobs {
        blobs::damaged(store)
    } else {
        Vec::new()
    };
    let cause = if damaged.is_empty() {
        let suspects = named(store, |name| {
            name.ends_with(".log")
                || name.starts_with("MANIFEST-")
                || name == JOURNAL
                || (may_be_a_table && name.ends_with(".sst"))
        });
        format!(
            "{cause}; a *.log file is missing, or one of these is incomplete or unreadable: CURRENT, {}",
            suspects.join(", ")
        )
    } else {
        format!("{cause}, in {}", damaged.join(", "))
    };
    Error::new(Reason::OBJECT_DAMAGED, cause)
}
