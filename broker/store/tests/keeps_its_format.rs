//! Stores in use hold these bytes, so a change to them needs a new format version.

mod support;

use std::fs;

use ferrymq_commit_stream::Record;
use ferrymq_proto::link::{Incarnation, Partner};
use support::{Store, puts};

#[test]
fn keys_and_values_are_as_documented() {
    let parent = tempfile::tempdir().unwrap();
    let [draft, directory] = ["draft", "A"].map(|name| parent.path().join(name));
    let identity = Record::Identity(Partner {
        name: "A".parse().unwrap(),
        incarnation: Incarnation(u128::from_be_bytes(*b"0123456789abcdef")),
    });
    ferrymq_store::create(&draft, vec![identity]).unwrap();
    fs::rename(&draft, &directory).unwrap();
    Store::open(&directory).commit(puts(513..515, 2));
    assert!(!draft.exists());

    let expected: [(&[u8], &[u8]); 7] = [
        (
            b"B\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\x02\x01",
            b"\x01\x01\x02\x02",
        ),
        (
            b"D\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\x02\x01",
            b"\x18\x0a\x0d\x10\x08\x28\xa2\x04\x30\xb8\x09\x48\x01\xb0\x01\x01\x10\x02\x18\x01\x35\xa6\x6c\xa8\x10\
              \x18\x0a\x0d\x10\x08\x28\xa2\x04\x30\xb8\x09\x48\x01\xb0\x01\x01\x10\x02\x18\x01\x35\xcb\x37\x1f\x37",
        ),
        (b"F", b"\0\0\0\0\0\0\0\x01"),
        (
            b"P\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\0\x01",
            b"\x0a\x08\x06\0\0\0\0\0\0\0\x1a\x08\x02\0\0\0\0\0\0\0\x30\x36",
        ),
        (b"R\x01", b"\x0a\x15\x0a\x01A\x12\x100123456789abcdef"),
        (b"S", b"\0\0\0\0\0\0\0\x01"),
        (b"W\0\0\0\0\0\0\0\x01", b"\0\0\0\0\0\0\0\x01"),
    ];
    let expected = expected.map(|(key, value)| (key.to_vec(), value.to_vec()));
    let mut contents = support::contents(&directory);
    assert_eq!(contents.remove(3).0, b"J");
    assert_eq!(contents, expected);
}

#[test]
fn a_journal_entry_is_as_documented() {
    let directory = support::new_directory();
    Store::open(directory.path()).journal(puts(513..514, 2).chain(support::removals(513..514)));
    let journal = fs::read(directory.path().join("store/journal")).unwrap();
    let changes = b"\x01\x07\x02\x81\x04\x13\x0a\x0d\x10\x08\x28\xa2\x04\x30\xb8\x09\x48\x01\xb0\x01\x01\x10\x02\x18\x01\
                    \x01\x01\x03\0\x04\0";
    let (entry, rest) = journal.split_at(32 + changes.len());
    assert_eq!(entry[..4], crc32fast::hash(&entry[4..]).to_be_bytes());
    assert_eq!(entry[4..8], (changes.len() as u32).to_be_bytes());
    let (key, stamp) = &support::contents(directory.path())[1];
    assert_eq!(
        (&key[..], &stamp[..4], &stamp[4..]),
        (&b"J"[..], &[0; 4][..], &entry[8..12])
    );
    assert_eq!(entry[16..32], 1u128.to_be_bytes());
    assert_eq!(entry[32..], *changes);
    assert!(rest.iter().all(|byte| *byte == 0));
}
