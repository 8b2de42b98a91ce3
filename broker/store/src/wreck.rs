//! A damaged store, read as far as it can be.

use std::{cell::Cell, collections::BTreeSet, fs, path::Path};

use rocksdb::{DB, ReadOptions};

use crate::{blobs, database, failure::Failure, files, key, reserve::Disk};

pub struct Wreck {
    pub database: DB,
    blobs: blobs::Index,
    /// Its tables were gathered anew, and any that could not be read were left out.
    pub was_rebuilt: bool,
    /// It gave a value that may have been replaced since.
    pub has_guessed: Cell<bool>,
}

impl Wreck {
    /// It changes nothing in `store`. `scratch` must not exist, and must be on the same disk.
    pub fn open(store: &Path, scratch: &Path) -> Result<Self, Failure> {
        let mut options = database::options(Disk::of(store)?.total_bytes);
        options.set_paranoid_checks(false);
        let as_it_is = DB::open_for_read_only(&options, store, false)
            .ok()
            .filter(|database| {
                let is_readable = |prefix| database::scan(database, prefix, |_, _| Ok(())).is_ok();
                [key::RECORD_PREFIX, key::PAGE_PREFIX]
                    .into_iter()
                    .all(is_readable)
                    && lists_every_table(database)
            });
        let was_rebuilt = as_it_is.is_none();
        let database = match as_it_is {
            Some(database) => database,
            None => {
                fs::create_dir(scratch)?;
                for name in files::tables_and_logs(store) {
                    // A repair only reads and renames these.
                    fs::hard_link(store.join(&name), scratch.join(&name))?;
                }
                DB::repair(&options, scratch)?;
                DB::open_for_read_only(&options, scratch, false)?
            }
        };
        Ok(Self {
            database,
            blobs: blobs::Index::of(store),
            was_rebuilt,
            has_guessed: Cell::new(false),
        })
    }

    /// `Ok(None)` if it was deleted.
    pub fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Failure> {
        self.database
            .get(key)
            .map_err(Failure::from)
            .or_else(|failure| {
                let value = if self.was_rebuilt || !failure.is_about_a_blob() {
                    self.guess(key)
                } else {
                    // Keys are used again, so an older file may have an older value.
                    self.blobs
                        .value(key)
                        .filter(|_| self.blobs.is_in_newest_damaged_file(key))
                };
                value.map(Some).ok_or(failure)
            })
    }

    /// For a key that must be there, though the table that listed it may be gone.
    pub fn wanted_value(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.value(key).ok()?.or_else(|| self.guess(key))
    }

    /// Failing that, whatever a blob file has for them, since each body has a checksum of its own.
    pub fn bodies(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.wanted_value(key)
            .or_else(|| self.blobs.unchecked_value(key))
    }

    fn guess(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.blobs
            .value(key)
            .inspect(|_| self.has_guessed.set(true))
    }

    /// Some of them may be deleted.
    pub fn keys(&self, prefix: u8) -> BTreeSet<Vec<u8>> {
        let mut keys: BTreeSet<_> = self.blobs.keys(prefix).cloned().collect();
        // A scan ends at a value that is in a blob file, so another starts after each.
        let after_blobs = self.blobs.keys(prefix).map(|key| [key, &[0][..]].concat());
        let mut reached = Vec::new();
        for start in [vec![prefix]].into_iter().chain(after_blobs) {
            if start <= reached {
                continue;
            }
            let mut options = ReadOptions::default();
            options.set_iterate_upper_bound([prefix + 1]);
            let mut cursor = self.database.raw_iterator_opt(options);
            cursor.seek(start);
            while let Some(key) = cursor.key() {
                reached = key.to_vec();
                keys.insert(key.to_vec());
                cursor.next();
            }
        }
        keys
    }
}

/// A MANIFEST that has lost its end opens as an earlier one, without the newest tables.
fn lists_every_table(database: &DB) -> bool {
    let listed = database.live_files().unwrap_or_default();
    let mut present = files::named(database.path(), |name| name.ends_with(".sst"));
    present.retain(|name| !listed.iter().any(|table| table.name.ends_with(name)));
    present.is_empty()
}
