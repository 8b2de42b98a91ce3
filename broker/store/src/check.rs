//! Reads a whole store, and changes nothing.

use std::{ops::ControlFlow, path::Path};

use ferrymq_commit_stream::{LoadPart, Recovered};
use ferrymq_proto::Error;
use rocksdb::{DB, ReadOptions};

use crate::{
    contents::Contents,
    database,
    edit::Pages,
    failure::Failure,
    files, key,
    opening::{self, DATABASE},
    run::StoredRun,
};

/// Fails wherever a start or a get would. Otherwise it returns what a start would recover.
pub fn check(directory: &Path) -> Result<Recovered, Error> {
    let (contents, ..) = opening::open_witnessed(directory)?;
    read_all(&contents).map_err(|failure| files::blame(failure, &directory.join(DATABASE)))
}

fn read_all(contents: &Contents) -> Result<Recovered, Failure> {
    contents.with_pages(|pages| read_messages(&contents.database, pages))?;
    contents.recovered()
}

fn read_messages(database: &DB, pages: &Pages) -> Result<(), Failure> {
    let mut options = ReadOptions::default();
    options.fill_cache(false);
    for (&id, page) in pages {
        let mut from = 0;
        while let Some(slot) = page.held.first_from(from) {
            let run = page.run_around(slot)?;
            let stored = StoredRun {
                database,
                options: &options,
                page: id,
                start: run.start,
            };
            let _ = stored.read(page.held, run.end, LoadPart::Whole, |_| {
                ControlFlow::Continue(())
            })?;
            from = run.end;
        }
    }
    // A compaction reads every block of a table, even those that hold only deleted keys.
    for prefix in [key::BODIES_PREFIX, key::DESCRIPTORS_PREFIX] {
        database::scan(database, prefix, |_, _| Ok(()))?;
    }
    Ok(())
}
