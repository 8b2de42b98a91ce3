//! How RocksDB is set up and called.

use rocksdb::{
    BlockBasedOptions, Cache, DB, DBCompressionType, DBRecoveryMode, LogLevel, Options,
    ReadOptions, WriteBatch, WriteOptions,
};

use crate::failure::Failure;

const MIB: u64 = 1 << 20;

/// A log ends when its memtable is full, so this also bounds what RocksDB replays.
const MEMTABLE_BYTES: u64 = 32 * MIB;

/// The longer a lap, the smaller the share of messages that are still there at its end.
const JOURNAL_BYTES: u64 = 64 * MIB;

/// Longer values are written to a blob file once, and stay out of compactions.
const MIN_BLOB_BYTES: u64 = 1024;

/// `disk_bytes` is the size of the file system, of which the journal and the logs must take only a small part.
pub fn journal_bytes(disk_bytes: u64) -> u64 {
    (disk_bytes / 64).clamp(MIB / 2, JOURNAL_BYTES)
}

pub fn options(disk_bytes: u64) -> Options {
    let memtable_bytes = (disk_bytes / 32).clamp(MIB, MEMTABLE_BYTES);
    let mut options = Options::default();
    options.set_write_buffer_size(memtable_bytes as usize);
    options.set_max_write_buffer_number(3);

    // A sync that overwrites an old log changes no file metadata, and takes about half as long.
    // RocksDB silently turns recycling off in the stricter recovery modes.
    options.set_recycle_log_file_num(2);
    options.set_wal_recovery_mode(DBRecoveryMode::PointInTime);

    options.set_enable_blob_files(true);
    options.set_min_blob_size(MIN_BLOB_BYTES);
    options.set_compression_type(DBCompressionType::None);
    // Small compactions need little spare disk.
    options.set_target_file_size_base(memtable_bytes / 2);
    options.set_max_bytes_for_level_base(memtable_bytes * 4);
    options.set_max_compaction_bytes(memtable_bytes * 4);

    let mut tables = BlockBasedOptions::default();
    tables.set_block_size(16 << 10);
    tables.set_block_cache(&Cache::new_lru_cache(16 * MIB as usize));
    tables.set_cache_index_and_filter_blocks(true);
    options.set_block_based_table_factory(&tables);

    // There is one writer.
    options.set_allow_concurrent_memtable_write(false);
    // Many systems allow a process 1,024 files, and connections need most of them.
    options.set_max_open_files(256);
    options.set_table_cache_num_shard_bits(2);
    options.set_max_file_opening_threads(2);
    // Deleting a file can take longer than a sync, and no reader or writer should wait for it.
    options.set_avoid_unnecessary_blocking_io(true);

    options.set_max_manifest_file_size(8 * MIB as usize);
    options.set_manifest_preallocation_size(256 << 10);
    options.set_log_level(LogLevel::Warn);
    options.set_max_log_file_size(MIB as usize);
    options.set_keep_log_file_num(4);
    options.set_stats_dump_period_sec(0);
    options.set_stats_persist_period_sec(0);
    options
}

pub fn write_synced(database: &DB, batch: WriteBatch) -> Result<(), Failure> {
    let mut options = WriteOptions::default();
    options.set_sync(true);
    Ok(database.write_opt(batch, &options)?)
}

/// Visits every key that starts with `prefix`, in order, with its value.
pub fn scan(
    database: &DB,
    prefix: u8,
    mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut options = ReadOptions::default();
    options.set_iterate_upper_bound([prefix + 1]);
    options.fill_cache(false);
    let mut cursor = database.raw_iterator_opt(options);
    cursor.seek([prefix]);
    while let Some((key, value)) = cursor.item() {
        visit(key, value)?;
        cursor.next();
    }
    Ok(cursor.status()?)
}

pub fn read_number(database: &DB, key: &[u8], name: &str) -> Result<u64, Failure> {
    let value = database.get_pinned(key)?;
    value
        .and_then(|value| Some(u64::from_be_bytes((*value).try_into().ok()?)))
        .ok_or_else(|| Failure::Damaged(format!("it has no {name}")))
}

/// One of RocksDB's statistics, or zero if it has none.
pub fn statistic(database: &DB, name: &str) -> u64 {
    let value = database.property_int_value(name);
    value.ok().flatten().unwrap_or(0)
}
