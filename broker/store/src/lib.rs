//! The commit stream, kept in RocksDB.
