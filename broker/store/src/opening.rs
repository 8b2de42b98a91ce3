//! Making a store, and recovering one.

use std::{
    fs::{self, File},
    path::Path,
    sync::Arc,
};

use ferrymq_commit_stream::{Record, Recovered, StreamPosition};
use ferrymq_proto::Error;
use rocksdb::{DB, Options, WriteBatch};

use crate::{
    StoreReader, StoreWriter, blobs,
    chain::Chain,
    contents::{self, Contents},
    database,
    failure::Failure,
    files, incarnation,
    journal::{JOURNAL, Journal, Stamp},
    key, record,
    reserve::{Disk, Reserve},
    witness::Witness,
};

/// Raised when an older version would misread what this one writes.
const FORMAT_VERSION: u64 = 1;

pub const DATABASE: &str = "store";
pub const WITNESS: &str = "witness";
const RESERVE: &str = "reserve";

/// Makes a store that holds `records`, in a queue manager's directory. All of it is synced, and
/// the directory may then be renamed.
pub fn create(directory: &Path, records: Vec<Record>) -> Result<(), Error> {
    let create = || -> Result<(), Failure> {
        fs::create_dir_all(directory)?;
        let disk = Disk::of(directory)?;
        let mut options = database::options(disk.total_bytes);
        options.create_if_missing(true);
        options.set_error_if_exists(true);
        let database = DB::open(&options, directory.join(DATABASE))?;

        let mut batch = WriteBatch::default();
        batch.put(key::FORMAT, FORMAT_VERSION.to_be_bytes());
        contents::put_checkpoint(&mut batch, Stamp(rand::random()), StreamPosition::default());
        Chain::begin(&mut batch);
        for record in &records {
            batch.put(record::key(&record.key()), record::encode(record));
        }
        database::write_synced(&database, batch)?;
        drop(database);

        Journal::create(&directory.join(DATABASE))?;
        Witness::create(&directory.join(WITNESS))?;
        Reserve::open(&directory.join(RESERVE), &disk)?.sync()?;
        Ok(File::open(directory)?.sync_all()?)
    };
    create().map_err(|failure| failure.at(directory))
}

/// Recovers the store in a queue manager's directory. All that it reports is durable. It never
/// creates a store, and leaves a damaged one as it found it. It can be called again once the
/// writer and every reader are dropped.
pub fn open(directory: &Path) -> Result<(StoreWriter, StoreReader, Recovered), Error> {
    let [path, reserve_path] = [DATABASE, RESERVE].map(|name| directory.join(name));
    let in_store = |failure: Failure| files::blame(failure, &path);
    // A writable open would flush a shortened recovery, and delete the log that has the rest.
    let (read_only, mut witness, disk) = open_witnessed(directory)?;
    blobs::remove_abandoned(&read_only.database).map_err(in_store)?;
    drop(read_only);
    let options = database::options(disk.total_bytes);

    let reserve = Reserve::open(&reserve_path, &disk)
        .map_err(|error| Failure::File(error).at(&reserve_path))?;
    let (contents, recovered) = recover(&path, &options).map_err(in_store)?;
    check_nothing_lost(recovered.position, &witness).map_err(in_store)?;
    witness.record(recovered.position)?;
    incarnation::keep(directory, &recovered.records);
    let journal = Journal::open(
        &path,
        contents.stamp(),
        database::journal_bytes(disk.total_bytes),
    )
    .map_err(|error| Failure::File(error).at(&path.join(JOURNAL)))?;

    let contents = Arc::new(contents);
    let reader = StoreReader::new(contents.clone());
    Ok((
        StoreWriter::new(contents, journal, witness, reserve),
        reader,
        recovered,
    ))
}

/// Opens it read-only, if it has every write that was acknowledged.
pub fn open_witnessed(directory: &Path) -> Result<(Contents, Witness, Disk), Error> {
    let [path, witness_path] = [DATABASE, WITNESS].map(|name| directory.join(name));
    let in_store = |failure: Failure| files::blame(failure, &path);
    // Asked to open a directory that is missing, the rocksdb crate would make it.
    let current = path.join("CURRENT");
    let disk = Disk::of(&current).map_err(|error| Failure::File(error).at(&current))?;
    let database = open_read_only(&path, &database::options(disk.total_bytes)).map_err(in_store)?;
    let witness = Witness::open(&witness_path).map_err(|failure| failure.at(&witness_path))?;
    let contents = Contents::read(database).map_err(in_store)?;
    check_nothing_lost(contents.position(), &witness).map_err(in_store)?;
    Ok((contents, witness, disk))
}

/// Checks the store's format and files, without changing it.
pub fn open_read_only(path: &Path, options: &Options) -> Result<DB, Failure> {
    let database = DB::open_for_read_only(options, path, false)?;
    let version = database::read_number(&database, key::FORMAT, "format version")?;
    if version > FORMAT_VERSION {
        return Err(Failure::Newer(format!(
            "its format is {version}, and this version reads up to {FORMAT_VERSION}"
        )));
    }
    check_files(&database)?;
    Chain::read(&database)?;
    Ok(database)
}

/// RocksDB opens most files only when it first reads them, which could be days from now.
fn check_files(database: &DB) -> Result<(), Failure> {
    for table in database.live_files()? {
        let name = table.name.trim_start_matches('/');
        check_length(database.path(), name, table.size as u64)?;
    }
    for (name, bytes) in blobs::listed(database)? {
        check_length(database.path(), &name, bytes)?;
    }
    Ok(())
}

fn check_length(directory: &Path, name: &str, at_least: u64) -> Result<(), Failure> {
    let path = directory.join(name);
    if !path.try_exists()? {
        return Err(Failure::Damaged(format!("its file {name} is missing")));
    }
    if path.metadata()?.len() < at_least {
        return Err(Failure::Damaged(format!("its file {name} is cut short")));
    }
    Ok(())
}

fn check_nothing_lost(found: StreamPosition, witness: &Witness) -> Result<(), Failure> {
    let (found, witnessed) = (found.0, witness.position().0);
    if found >= witnessed {
        return Ok(());
    }
    Err(Failure::Damaged(format!(
        "it ends at commit {found}, and commits {} to {witnessed}, which the file {WITNESS} shows \
         were durable, would be lost",
        found + 1,
    )))
}

/// After a crash or a failed sync, the end of a log or of the journal may be only in the page cache. A writable open
/// and a checkpoint copy all that they replay into synced files, so what is read here is durable.
fn recover(path: &Path, options: &Options) -> Result<(Contents, Recovered), Failure> {
    let contents = Contents::read(DB::open(options, path)?)?;
    contents.checkpoint()?;
    contents.drop_unpublished()?;
    let recovered = contents.recovered()?;
    Ok((contents, recovered))
}
