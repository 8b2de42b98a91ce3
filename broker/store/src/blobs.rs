//! Reads blob files without RocksDB, which neither names a damaged one nor repairs a store with them.
//!
//! A file has a header, records and a footer. A record has the lengths of its key and value, an
//! expiry, a checksum of those three, a checksum of the rest, the key and the value.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufReader, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use rocksdb::DB;

use crate::{failure::Failure, files};

/// The magic number, version 1, the first column family, no expiry and no compression.
const HEADER: &[u8; 30] = b"\x37\x8f\x24\0\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
const HEAD_BYTES: usize = 32;

/// Where the newest value of each key lies: its file, and its place there.
pub struct Index {
    files: Vec<PathBuf>,
    values: BTreeMap<Vec<u8>, (usize, Place)>,
    newest_damaged: Option<usize>,
}

#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    length: usize,
    is_sound: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum AtFault {
    Stop,
    GoOn,
}

/// The names of those that fail a checksum. It reads them all.
pub fn damaged(store: &Path) -> Vec<String> {
    let mut names = files::named(store, |name| name.ends_with(".blob"));
    names.retain(|name| !walk(&store.join(name), AtFault::Stop, |_, _| {}).unwrap_or(false));
    names
}

/// Those that the database uses, with the bytes of their records.
pub fn listed(database: &DB) -> Result<BTreeMap<String, u64>, Failure> {
    // They are listed only in this text, as "blob_file_number: 9 total_blob_count: ...".
    let listing = database
        .property_value("rocksdb.sstables")?
        .unwrap_or_default();
    let file = |line: &str| {
        let number_after = |label| -> Option<u64> {
            let mut words = line.split_whitespace().skip_while(|word| *word != label);
            words.nth(1)?.parse().ok()
        };
        let name = format!("{:06}.blob", number_after("blob_file_number:")?);
        Some((name, number_after("total_blob_bytes:")?))
    };
    let lines = listing
        .lines()
        .filter(|line| line.starts_with("blob_file_number:"));
    Ok(lines.filter_map(file).collect())
}

/// A crash during a flush leaves a file without a footer, which RocksDB would keep for ever. Nothing may be writing.
pub fn remove_abandoned(database: &DB) -> Result<(), Failure> {
    let listed = listed(database)?;
    let is_unlisted = |name: &str| name.ends_with(".blob") && !listed.contains_key(name);
    for name in files::named(database.path(), is_unlisted) {
        let path = database.path().join(name);
        if !has_footer(&File::open(&path)?)? {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn has_footer(file: &File) -> io::Result<bool> {
    let Some(offset) = file.metadata()?.len().checked_sub(HEAD_BYTES as u64) else {
        return Ok(false);
    };
    let mut footer = [0; HEAD_BYTES];
    file.read_exact_at(&mut footer, offset)?;
    Ok(is_footer(&footer))
}

fn is_footer(bytes: &[u8; HEAD_BYTES]) -> bool {
    bytes[28..] == checksum(&bytes[..28])
}

impl Index {
    pub fn of(store: &Path) -> Self {
        let names = files::named(store, |name| name.ends_with(".blob"));
        let files = Vec::from_iter(names.iter().map(|name| store.join(name)));
        let (mut values, mut newest_damaged) = (BTreeMap::new(), None);
        for (file, path) in files.iter().enumerate() {
            // What cannot be read is found missing when it is wanted.
            let mut last_key = Vec::new();
            let is_whole = walk(path, AtFault::GoOn, |key, place| {
                // Within a file, a key's newest value comes first.
                if key != last_key {
                    key.clone_into(&mut last_key);
                    values.insert(key.to_vec(), (file, place));
                }
            });
            if !is_whole.unwrap_or(false) {
                newest_damaged = Some(file);
            }
        }
        Self {
            files,
            values,
            newest_damaged,
        }
    }

    /// Otherwise a value that RocksDB failed to read from a blob file is not the one that is known here.
    pub fn is_in_newest_damaged_file(&self, key: &[u8]) -> bool {
        matches!(self.values.get(key), Some((file, _)) if Some(*file) == self.newest_damaged)
    }

    pub fn keys(&self, prefix: u8) -> impl Iterator<Item = &Vec<u8>> {
        self.values
            .range(vec![prefix]..vec![prefix + 1])
            .map(|(key, _)| key)
    }

    pub fn value(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.unchecked_value(key)
            .filter(|_| self.values[key].1.is_sound)
    }

    /// It may be damaged, or older than the one that is wanted.
    pub fn unchecked_value(&self, key: &[u8]) -> Option<Vec<u8>> {
        let (file, Place { offset, length, .. }) = *self.values.get(key)?;
        let mut value = vec![0; length];
        File::open(&self.files[file])
            .ok()?
            .read_exact_at(&mut value, offset)
            .ok()?;
        Some(value)
    }
}

/// Gives each key, with its value's place. Returns whether all is.
fn walk(path: &Path, at_fault: AtFault, mut visit: impl FnMut(&[u8], Place)) -> io::Result<bool> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut reader = BufReader::new(file);
    let (mut header, mut head, mut content) = ([0; HEADER.len()], [0; HEAD_BYTES], Vec::new());
    reader.read_exact(&mut header)?;
    let (mut is_whole, mut offset) = (header == *HEADER, HEADER.len() as u64);
    while is_whole || at_fault == AtFault::GoOn {
        reader.read_exact(&mut head)?;
        let number = |at: usize| u64::from_le_bytes(std::array::from_fn(|n| head[at + n]));
        let (key_bytes, left) = (number(0), length - offset - HEAD_BYTES as u64);
        let bytes = key_bytes.saturating_add(number(8));
        if left == 0 {
            return Ok(is_whole && is_footer(&head));
        } else if key_bytes == 0 || bytes > left || head[24..28] != checksum(&head[..24]) {
            // The next record is wherever a head fits its checksum.
            (is_whole, offset) = (false, offset + 1);
            reader.seek_relative(1 - HEAD_BYTES as i64)?;
            continue;
        }
        content.resize(bytes as usize, 0);
        reader.read_exact(&mut content)?;
        offset += HEAD_BYTES as u64 + bytes;
        let (key, value) = content.split_at(key_bytes as usize);
        let is_sound = head[28..] == checksum(&content);
        is_whole &= is_sound;
        visit(
            key,
            Place {
                offset: offset - value.len() as u64,
                length: value.len(),
                is_sound,
            },
        );
    }
    Ok(false)
}

/// CRC-32C, masked as RocksDB stores it.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes)
        .rotate_right(15)
        .wrapping_add(0xa282_ead8)
        .to_le_bytes()
}
