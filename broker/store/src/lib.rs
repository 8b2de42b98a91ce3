//! The commit stream, kept in a journal and in RocksDB. `docs/store.md` describes the format and its guarantees.

mod blobs;
mod chain;
mod check;
mod contents;
mod database;
mod edit;
mod failure;
mod files;
mod heading;
mod incarnation;
mod journal;
mod key;
mod opening;
mod page;
mod reader;
mod reclaim;
mod record;
mod reserve;
mod run;
mod salvage;
mod snapshot;
mod witness;
mod wreck;
mod writer;

pub use check::check;
pub use opening::{WITNESS, create, open};
pub use reader::StoreReader;
pub use reserve::{Space, spare_bytes};
pub use salvage::{Counts, Salvage, salvage};
pub use snapshot::{mark_restored, restore_snapshot, verify_snapshot};
pub use writer::StoreWriter;

/// Generated from `store.proto`.
#[allow(dead_code, reason = "`heading` reads and writes its message by hand")]
mod stored {
    include!(concat!(env!("OUT_DIR"), "/ferrymq.store.rs"));
}
