use std::{
    fmt,
    ops::ControlFlow,
    sync::{Arc, OnceLock},
};

use ferrymq_commit_stream::{Entry, Load, LoadPart, Loaded, PAGE_SLOTS, Reader, Slots};
use ferrymq_proto::Error;
use rocksdb::ReadOptions;

use crate::{contents::Contents, failure::Failure, files, key::PageId, page::Page, run::StoredRun};

/// Reads messages by their known keys. It never seeks, so deleted messages cost it nothing.
#[derive(Clone)]
pub struct StoreReader {
    pub(crate) contents: Arc<Contents>,
    /// Finding which blob file is damaged reads them all, so it is done once.
    blob_damage: Arc<OnceLock<Error>>,
}

impl Reader for StoreReader {
    fn load(&self, load: &Load) -> Result<Vec<Loaded>, Error> {
        let path = self.contents.database.path();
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
    pub(crate) fn new(contents: Arc<Contents>) -> Self {
        Self {
            contents,
            blob_damage: Arc::default(),
        }
    }

    fn read(&self, load: &Load) -> Result<Vec<Loaded>, Failure> {
        let database = &*self.contents.database;
        let id = PageId {
            queue: load.queue,
            number: load.page,
        };
        let edits = self.contents.edits();
        // Without a snapshot, the writer could delete a run that the page's record names.
        let snapshot = database.snapshot();
        let (mut wanted, mut fresh) = (load.wanted, Vec::new());
        if let Some(edit) = edits.of_page(id) {
            wanted = (wanted & edit.page.held) - edit.fresh;
            fresh.extend(
                edit.arrivals
                    .iter()
                    .filter(|(slot, _)| load.wanted.contains(*slot))
                    .cloned(),
            );
        }
        drop(edits);

        let mut options = ReadOptions::default();
        options.set_snapshot(&snapshot);
        let page = match wanted.is_empty() {
            true => None,
            false => database.get_pinned_opt(id.key(), &options)?,
        };
        let page = page
            .map(|value| Page::decode(&value))
            .transpose()?
            .unwrap_or_default();
        wanted = wanted & page.held;

        let (mut messages, mut bytes) = (Vec::with_capacity(wanted.len() + fresh.len()), 0);
        let mut take = |loaded: Loaded| {
            bytes += loaded.entry.message.footprint();
            messages.push(loaded);
            match bytes >= load.max_bytes {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        };
        let (mut fresh, mut flow) = (fresh.into_iter().peekable(), ControlFlow::Continue(()));
        while flow.is_continue() {
            let next_fresh = fresh.peek().map_or(PAGE_SLOTS, |(slot, _)| *slot);
            if let Some(slot) = wanted.first_from(0).filter(|slot| *slot < next_fresh) {
                let run = page.run_around(slot)?;
                let stored = StoredRun {
                    database,
                    options: &options,
                    page: id,
                    start: run.start,
                };
                let end = run.end.min(next_fresh);
                flow = stored.read(wanted, end, load.part, &mut take)?;
                wanted = wanted - Slots::from_iter(slot..end);
            } else if let Some((slot, entry)) = fresh.next() {
                flow = take(as_loaded(load, slot, entry));
            } else {
                break;
            }
        }
        Ok(messages)
    }
}

impl fmt::Debug for StoreReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StoreReader")
            .field(&self.contents.database.path())
            .finish()
    }
}

fn as_loaded(load: &Load, slot: usize, mut entry: Entry) -> Loaded {
    let body_length = entry.message.body.len();
    if load.part == LoadPart::Descriptors {
        Arc::make_mut(&mut entry.message).body = Default::default();
    }
    Loaded {
        place: load.page.place(slot),
        entry,
        body_length,
    }
}
