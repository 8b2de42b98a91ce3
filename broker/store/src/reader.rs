use std::{
    ops::ControlFlow,
    sync::{Arc, OnceLock},
};

use ferrymq_commit_stream::{Load, Loaded, Reader};
use ferrymq_proto::Error;
use rocksdb::{DB, ReadOptions};

use crate::{failure::Failure, files, key::PageId, page::Page, run::StoredRun};

/// Reads messages by their known keys. It never seeks, so deleted messages cost it nothing.
#[derive(Clone, Debug)]
pub struct StoreReader {
    pub(crate) database: Arc<DB>,
    /// Finding which blob file is damaged reads them all, so it is done once.
    blob_damage: Arc<OnceLock<Error>>,
}

impl Reader for StoreReader {
    fn load(&self, load: &Load) -> Result<Vec<Loaded>, Error> {
        let path = self.database.path();
        self.read(load)
            .map_err(|failure| match failure.is_in_a_blob() {
                true => self
                    .blob_damage
                    .get_or_init(|| files::blame(failure, path))
                    .clone(),
                false => failure.at(path),
            })
    }
}

impl StoreReader {
    pub(crate) fn new(database: Arc<DB>) -> Self {
        Self {
            database,
            blob_damage: Arc::default(),
        }
    }

    fn read(&self, load: &Load) -> Result<Vec<Loaded>, Failure> {
        // Without a snapshot, the writer could delete a run that the page's record names.
        let snapshot = self.database.snapshot();
        let mut options = ReadOptions::default();
        options.set_snapshot(&snapshot);
        let id = PageId {
            queue: load.queue,
            number: load.page,
        };
        let Some(value) = self.database.get_pinned_opt(id.key(), &options)? else {
            return Ok(Vec::new());
        };
        let page = Page::decode(&value)?;
        let wanted = load.wanted & page.held;

        let mut messages = Vec::with_capacity(wanted.len());
        let mut bytes = 0;
        let mut from = 0;
        while let Some(slot) = wanted.first_from(from) {
            let run = page.run_around(slot)?;
            let stored = StoredRun {
                database: &self.database,
                options: &options,
                page: id,
                start: run.start,
            };
            let flow = stored.read(wanted, run.end, load.part, |loaded| {
                bytes += loaded.entry.message.footprint();
                messages.push(loaded);
                if bytes >= load.max_bytes {
                    return ControlFlow::Break(());
                }
                ControlFlow::Continue(())
            })?;
            if flow.is_break() {
                break;
            }
            from = run.end;
        }
        Ok(messages)
    }
}
