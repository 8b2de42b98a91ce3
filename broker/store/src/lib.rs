//! The commit stream, kept in RocksDB. `docs/store.md` describes the format and its guarantees.

mod database;
mod edit;
mod failure;
mod key;
mod opening;
mod page;
mod reader;
mod reclaim;
mod record;
mod reserve;
mod run;
mod snapshot;
mod witness;
mod writer;

pub use opening::{create, open};
pub use reader::StoreReader;
pub use reserve::spare_bytes;
pub use snapshot::{restore_snapshot, verify_snapshot};
pub use writer::StoreWriter;

/// Generated from `store.proto`.
mod stored {
    include!(concat!(env!("OUT_DIR"), "/ferrymq.store.rs"));
}
