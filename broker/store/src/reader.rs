use std::{ops::ControlFlow, sync::Arc};

use ferrymq_commit_stream::{Load, Loaded, Reader};
use ferrymq_proto::Error;
use rocksdb::{DB, ReadOptions};

use crate::{failure::Failure, key::PageId, page::Page, run::StoredRun};

/// Reads messages by their known keys. It never seeks, so deleted messages cost it nothing.
#[derive(Clone, Debug)]
pub struct StoreReader {
    pub(crate) database: Arc<DB>,
}

impl Reader for StoreReader {
    fn load(&self, load: &Load) -> Result<Vec<Loaded>, Error> {
        self.read(load)
            .map_err(|failure| failure.at(self.database.path()))
    }
}

impl StoreReader {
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
