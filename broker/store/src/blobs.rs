//! Reads blob files without RocksDB, which neither names a damaged one nor repairs a store with them.
//!
//! A file has a header, records and a footer. A record has the lengths of its key and value, an
//! expiry, a checksum of those three, a checksum of the rest, the key and the value.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use crate::files;

/// The magic number, version 1, the first column family, no expiry and no compression.
const HEADER: &[u8; 30] = b"\x37\x8f\x24\0\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
const HEAD_BYTES: usize = 32;

/// Where the newest value of each key lies, or `None` if that one is damaged.
pub struct Index {
    files: Vec<PathBuf>,
    values: BTreeMap<Vec<u8>, Option<(usize, u64, usize)>>,
}

/// The names of those that fail a checksum. It reads them all.
pub fn damaged(store: &Path) -> Vec<String> {
    let mut names = files::named(store, |name| name.ends_with(".blob"));
    names.retain(|name| !walk(&store.join(name), |_, _| {}).unwrap_or(false));
    names
}

impl Index {
    pub fn of(store: &Path) -> Self {
        let names = files::named(store, |name| name.ends_with(".blob"));
        let files = Vec::from_iter(names.iter().map(|name| store.join(name)));
        let mut values = BTreeMap::new();
        for (file, path) in files.iter().enumerate() {
            // What cannot be read is found missing when it is wanted.
            drop(walk(path, |key, place| {
                values.insert(
                    key.to_vec(),
                    place.map(|(offset, length)| (file, offset, length)),
                );
            }));
        }
        Self { files, values }
    }

    pub fn keys(&self, prefix: u8) -> impl Iterator<Item = &Vec<u8>> {
        self.values
            .range(vec![prefix]..vec![prefix + 1])
            .map(|(key, _)| key)
    }

    pub fn value(&self, key: &[u8]) -> Option<Vec<u8>> {
        let (file, offset, length) = (*self.values.get(key)?)?;
        let mut value = vec![0; length];
        File::open(&self.files[file])
            .ok()?
            .read_exact_at(&mut value, offset)
            .ok()?;
        Some(value)
    }
}

/// Gives each key, with its value's offset and length if that is whole. Returns whether all is.
fn walk(path: &Path, mut visit: impl FnMut(&[u8], Option<(u64, usize)>)) -> io::Result<bool> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut reader = BufReader::new(file);
    let (mut header, mut head, mut content) = ([0; HEADER.len()], [0; HEAD_BYTES], Vec::new());
    reader.read_exact(&mut header)?;
    let (mut is_whole, mut offset) = (header == *HEADER, HEADER.len() as u64);
    loop {
        reader.read_exact(&mut head)?;
        let number = |at: usize| u64::from_le_bytes(std::array::from_fn(|n| head[at + n]));
        let (key_bytes, left) = (number(0), length - offset - HEAD_BYTES as u64);
        let bytes = key_bytes.saturating_add(number(8));
        if left == 0 {
            return Ok(is_whole && head[28..] == checksum(&head[..28]));
        } else if head[24..28] != checksum(&head[..24]) || bytes > left {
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
            is_sound.then_some((offset - value.len() as u64, value.len())),
        );
    }
}

/// CRC-32C, masked as RocksDB stores it.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes)
        .rotate_right(15)
        .wrapping_add(0xa282_ead8)
        .to_le_bytes()
}
