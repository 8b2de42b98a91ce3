//! Snapshots: the database as of one write, from which a backup is copied and a store restored.

use std::{fs, path::Path};

use ferrymq_commit_stream::{Change, Commit, Record, Writer};
use ferrymq_proto::{Error, Timestamp, link::Partner};
use rocksdb::{ErrorKind, checkpoint::Checkpoint};

use crate::{
    StoreReader, database,
    failure::Failure,
    journal::Journal,
    key,
    opening::{self, DATABASE, WITNESS},
    record,
    reserve::Disk,
    witness::Witness,
};

const ATTEMPTS: usize = 3;

impl StoreReader {
    /// Gives `directory` all that was durable when this was called, while writes go on. On the
    /// store's own disk its files are hard links, so it is quick, and must not be written to.
    pub fn snapshot(&self, directory: &Path) -> Result<(), Error> {
        let path = directory.join(DATABASE);
        self.link_files(&path)
            .and_then(|()| remove_logs(&path))
            .map_err(|failure| failure.at(&path))
    }

    fn link_files(&self, path: &Path) -> Result<(), Failure> {
        self.contents.checkpoint()?;
        let checkpoint = Checkpoint::new(&*self.contents.database)?;
        for _ in 1..ATTEMPTS {
            match checkpoint.create_checkpoint(path) {
                // A reused log is cut to its true length when it ends, which fails a copy of it.
                Err(error) if error.kind() == ErrorKind::Corruption => {}
                outcome => return Ok(outcome?),
            }
        }
        Ok(checkpoint.create_checkpoint(path)?)
    }
}

/// Reads all of the snapshot in `directory` against its checksums, and says whose it is.
pub fn verify_snapshot(directory: &Path) -> Result<Partner, Error> {
    let path = directory.join(DATABASE);
    let verify = || -> Result<Partner, Failure> {
        let options = database::options(Disk::of(&path)?.total_bytes);
        let database = opening::open_read_only(&path, &options)?;
        for prefix in [
            key::BODIES_PREFIX,
            key::DESCRIPTORS_PREFIX,
            key::PAGE_PREFIX,
        ] {
            database::scan(&database, prefix, |_, _| Ok(()))?;
        }
        let mut identity = None;
        database::scan(&database, key::RECORD_PREFIX, |key, value| {
            if let Record::Identity(found) = record::decode(key, value)? {
                identity = Some(found);
            }
            Ok(())
        })?;
        identity.ok_or_else(|| Failure::Damaged("it does not say whose it is".into()))
    };
    verify().map_err(|failure| failure.at(&path))
}

/// Turns a copy of a snapshot into a store, which records that it was restored.
pub fn restore_snapshot(directory: &Path, at: Timestamp) -> Result<(), Error> {
    let [store, witness] = [DATABASE, WITNESS].map(|name| directory.join(name));
    Journal::create(&store).map_err(|error| Failure::File(error).at(&store))?;
    Witness::create(&witness).map_err(|error| Failure::File(error).at(&witness))?;
    mark_restored(directory, Vec::new(), at, false)
}

/// Adds `records` to a store, and notes that it has gone back in time.
pub fn mark_restored(
    directory: &Path,
    records: Vec<Record>,
    at: Timestamp,
    with_gaps: bool,
) -> Result<(), Error> {
    let (mut writer, _, recovered) = opening::open(directory)?;
    let set = |record| Change::RecordSet(Box::new(record));
    // A RESET or an invitation works once, and may have been used since the snapshot.
    let withdraw = |record| match record {
        Record::ChannelControl {
            channel,
            mut control,
        } => {
            control.reset.take()?;
            Some(set(Record::ChannelControl { channel, control }))
        }
        Record::Invitation { .. } => Some(Change::RecordDeleted(record.key())),
        _ => None,
    };
    let withdrawn = recovered
        .records
        .into_iter()
        .chain(records.clone())
        .filter_map(withdraw);
    let changes = records
        .into_iter()
        .map(set)
        .chain(withdrawn)
        .chain([set(Record::Restored { at, with_gaps })]);
    writer.write(&[Commit {
        position: recovered.position.next(),
        changes: changes.collect(),
    }])?;
    writer.checkpoint()
}

/// A snapshot begins with a flush, so its logs hold only later writes. They were copied while
/// being overwritten, and may end in a write that was never synced.
fn remove_logs(path: &Path) -> Result<(), Failure> {
    for entry in fs::read_dir(path)? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "log") {
            fs::remove_file(file)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use ferrymq_commit_stream::{ChannelControl, Invitation};
    use ferrymq_proto::link::{Incarnation, Position, SecretDigest};

    use super::*;

    #[test]
    fn a_restore_is_recorded_and_withdraws_what_works_only_once() {
        let identity = Partner {
            name: "A".parse().unwrap(),
            incarnation: Incarnation(7),
        };
        let control = |reset| Record::ChannelControl {
            channel: "A.B".parse().unwrap(),
            control: ChannelControl {
                stopped: true,
                reset,
                ..ChannelControl::default()
            },
        };
        let at = Timestamp::from_micros(5);
        let invitation = Record::Invitation {
            partner: "B".parse().unwrap(),
            invitation: Invitation {
                token: SecretDigest([1; 32]),
                expires: at,
                cluster: None,
            },
        };
        let [original, copy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let records = vec![
            Record::Identity(identity.clone()),
            control(Some(Position::ZERO)),
            invitation,
        ];
        opening::create(original.path(), records).unwrap();
        let (_writer, reader, _) = opening::open(original.path()).unwrap();
        reader.snapshot(copy.path()).unwrap();
        assert_eq!(verify_snapshot(copy.path()), Ok(identity.clone()));

        restore_snapshot(copy.path(), at).unwrap();
        assert_eq!(
            opening::open(copy.path()).unwrap().2.records,
            [
                Record::Identity(identity),
                control(None),
                Record::Restored {
                    at,
                    with_gaps: false
                }
            ]
        );
    }
}
