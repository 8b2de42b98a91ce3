//! Reads back the commits that the database does not hold yet.

use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

use ferrymq_commit_stream::{Change, StreamPosition};

use super::{
    BLOCK_BYTES, HEADER_BYTES, Header, JOURNAL, MAX_ENTRY_BYTES, Stamp,
    changes::{self, Replayed},
};
use crate::{
    edit::{Edits, Pages},
    failure::Failure,
};

/// The intact entries of one lap.
struct Entries {
    file: File,
    stamp: Stamp,
    length: usize,
    offset: usize,
    lap: Option<u32>,
    entry: Vec<u8>,
}

/// What the commits after `position` do to `pages`, and the position that they reach. A last entry that is not intact
/// is taken for a torn write: only the witness can tell that from damage.
pub fn replay(
    store: &Path,
    stamp: Stamp,
    pages: &Pages,
    mut position: StreamPosition,
) -> Result<(Edits, StreamPosition), Failure> {
    let mut edits = Edits::default();
    let mut entries = Entries::open(store, stamp)?;
    while let Some(header) = entries
        .next_after_gap(MAX_ENTRY_BYTES)
        .map_err(unreadable)?
    {
        if header.to <= position {
            continue;
        } else if header.from != position {
            let (first, last) = (position.0 + 1, header.from.0);
            return Err(Failure::Damaged(format!(
                "commits {first} to {last} are missing, though later ones are there"
            )));
        }
        let applied = changes::read(entries.content(), |replayed| {
            apply(&mut edits, pages, replayed)
        });
        applied.map_err(|failure| match failure {
            Failure::Misuse(how) => Failure::Damaged(how),
            other => other,
        })?;
        position = header.to;
    }
    Ok((edits, position))
}

/// The same for a damaged store, as far as it makes sense. The position is `None` if something is missing before it.
pub fn salvage(
    store: &Path,
    stamp: Stamp,
    pages: &Pages,
    position: StreamPosition,
) -> Result<(Edits, Option<StreamPosition>), Failure> {
    let (mut edits, mut reached, mut is_whole) = (Edits::default(), position, true);
    let Ok(mut entries) = Entries::open(store, stamp) else {
        return Ok((edits, None));
    };
    while entries.offset < entries.length {
        let Ok(Some(header)) = entries.next() else {
            entries.offset += BLOCK_BYTES;
            continue;
        };
        if header.to <= reached {
            continue;
        }
        is_whole &= std::mem::replace(&mut reached, header.to) == header.from;
        changes::read(entries.content(), |replayed| {
            if let Replayed::Messages(Change::MessageStored { queue, place, .. }) = replayed {
                // The removal of the place's last message may be lost.
                drop(edits.apply(pages, &Change::MessageRemoved { queue, place }));
            }
            is_whole &= apply(&mut edits, pages, replayed).is_ok();
            Ok(())
        })?;
    }
    Ok((edits, is_whole.then_some(reached)))
}

fn apply(edits: &mut Edits, pages: &Pages, replayed: Replayed) -> Result<(), Failure> {
    match replayed {
        Replayed::Messages(change) => edits.apply(pages, &change)?,
        Replayed::Record(key, value) => drop(edits.records.insert(key, value)),
    }
    Ok(())
}

fn unreadable(error: io::Error) -> Failure {
    Failure::Damaged(format!("its file {JOURNAL} cannot be read: {error}"))
}

impl Entries {
    fn open(store: &Path, stamp: Stamp) -> Result<Self, Failure> {
        let file = File::open(store.join(JOURNAL)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Failure::Damaged(format!("its file {JOURNAL} is missing")),
            _ => Failure::File(error),
        })?;
        Ok(Self {
            length: file.metadata()?.len() as usize,
            file,
            stamp,
            offset: 0,
            lap: None,
            entry: Vec::new(),
        })
    }

    /// It looks past what is not intact, since an entry after that shows it to be damage.
    fn next_after_gap(&mut self, most_bytes: usize) -> io::Result<Option<Header>> {
        let last = self.length.min(self.offset + most_bytes);
        while self.offset <= last {
            match self.next()? {
                None => self.offset += BLOCK_BYTES,
                header => return Ok(header),
            }
        }
        Ok(None)
    }

    /// `None` if the next is not intact, or is not of the first one's lap.
    fn next(&mut self) -> io::Result<Option<Header>> {
        let (mut bytes, left) = ([0; HEADER_BYTES], self.length.saturating_sub(self.offset));
        if left < HEADER_BYTES {
            return Ok(None);
        }
        self.file.read_exact_at(&mut bytes, self.offset as u64)?;
        let (header, checksum) = Header::read(&bytes);
        let length = HEADER_BYTES + header.length;
        let is_of_this_lap =
            header.stamp == self.stamp && self.lap.is_none_or(|lap| lap == header.lap);
        if !is_of_this_lap || length > left.min(MAX_ENTRY_BYTES) || header.from >= header.to {
            return Ok(None);
        }
        self.entry.resize(length, 0);
        self.file
            .read_exact_at(&mut self.entry, self.offset as u64)?;
        if crc32fast::hash(&self.entry[4..]) != checksum {
            return Ok(None);
        }
        self.lap = Some(header.lap);
        self.offset += length.next_multiple_of(BLOCK_BYTES);
        Ok(Some(header))
    }

    fn content(&self) -> &[u8] {
        &self.entry[HEADER_BYTES..]
    }
}
