//! Seeded bytes that do not compress or repeat, so a misplaced piece shows.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use rand::{Rng, SeedableRng, rngs::SmallRng};

const CHUNK_BYTES: usize = 1 << 20;

pub fn bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    SmallRng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

pub fn write_file(path: &Path, length: u64) -> io::Result<()> {
    let mut file = File::create(path)?;
    for start in (0..length).step_by(CHUNK_BYTES) {
        let chunk_length = (length - start).min(CHUNK_BYTES as u64);
        file.write_all(&bytes(start, chunk_length as usize))?;
    }
    Ok(())
}

/// The offset of the first byte that differs, or that only one of the files has.
pub fn first_difference(left: &Path, right: &Path) -> io::Result<Option<u64>> {
    let (left, right) = (File::open(left)?, File::open(right)?);
    let mut offset = 0;
    loop {
        let (left, right) = (next_chunk(&left)?, next_chunk(&right)?);
        if left != right {
            let equal = left.iter().zip(&right).take_while(|(l, r)| l == r);
            return Ok(Some(offset + equal.count() as u64));
        }
        if left.is_empty() {
            return Ok(None);
        }
        offset += left.len() as u64;
    }
}

fn next_chunk(file: &File) -> io::Result<Vec<u8>> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    file.take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
    Ok(chunk)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_changed_missing_extra_or_misplaced_byte_is_found() {
        const CHUNK: u64 = CHUNK_BYTES as u64;
        let directory = tempfile::tempdir().unwrap();
        let [original, copy] = ["original", "copy"].map(|name| directory.path().join(name));
        write_file(&original, 2 * CHUNK + 3).unwrap();
        let after = |change: fn(&mut Vec<u8>)| {
            let mut bytes = fs::read(&original).unwrap();
            change(&mut bytes);
            fs::write(&copy, bytes).unwrap();
            first_difference(&original, &copy).unwrap()
        };
        assert_eq!(after(|_| ()), None);
        assert_eq!(after(|it| it[CHUNK_BYTES + 5] ^= 1), Some(CHUNK + 5));
        assert_eq!(after(|it| it.truncate(CHUNK_BYTES)), Some(CHUNK));
        assert_eq!(after(|it| it.push(0)), Some(2 * CHUNK + 3));
        assert_eq!(after(|it| it.rotate_left(CHUNK_BYTES)), Some(0));
    }
}
