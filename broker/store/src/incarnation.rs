//! A spare copy of the queue manager's incarnation. Without one, partners would take a salvaged store for a new one.

use std::{fs, path::Path};

use ferrymq_commit_stream::Record;
use ferrymq_proto::link::Incarnation;

const FILE: &str = "incarnation";

pub fn read(directory: &Path) -> Option<Incarnation> {
    let text = fs::read_to_string(directory.join(FILE)).ok()?;
    let digits = text.strip_suffix('\n')?;
    u128::from_str_radix(digits, 16).ok().map(Incarnation)
}

pub fn keep(directory: &Path, records: &[Record]) {
    for record in records {
        if let Record::Identity(identity) = record
            && read(directory) != Some(identity.incarnation)
        {
            // A full disk must not stop a start, and the next one tries again.
            drop(fs::write(
                directory.join(FILE),
                format!("{}\n", identity.incarnation),
            ));
        }
    }
}
