//! The content of a journal's entry: for each change, a byte that gives its kind, and then what it needs.

use ferrymq_commit_stream::{Change, Place, QueueId};
use ferrymq_proto::encoding::{Output, take_bytes, take_varint};

use crate::{failure::Failure, heading::Series, record};

/// Later changes are on this queue, and count their places from zero again.
const QUEUE: u8 = 1;
const STORED: u8 = 2;
const PUBLISHED: u8 = 3;
const REMOVED: u8 = 4;
const BACKED_OUT: u8 = 5;
const EMPTIED: u8 = 6;
const RECORD_SET: u8 = 7;
const RECORD_DELETED: u8 = 8;

pub enum Replayed {
    Messages(Change),
    /// A key and its value, or `None` if it was deleted.
    Record(Vec<u8>, Option<Vec<u8>>),
}

/// What the next change's queue and place are given against.
#[derive(Default)]
struct Cursor {
    queue: Option<QueueId>,
    place: u64,
}

/// Gives up, and returns false, if `output` would grow past `limit`.
pub fn write<'a>(
    changes: impl Iterator<Item = &'a Change>,
    output: &mut Vec<u8>,
    limit: usize,
) -> bool {
    let (mut cursor, mut series) = (Cursor::default(), Series::default());
    for change in changes {
        match *change {
            Change::MessageStored {
                queue,
                place,
                ref entry,
            } => {
                if output.len() + entry.message.body.len() > limit {
                    return false;
                }
                cursor.write(STORED, queue, place, output);
                series.write(entry, None, output);
                output.raw(&entry.message.body);
            }
            Change::MessagePublished { queue, place } => {
                cursor.write(PUBLISHED, queue, place, output)
            }
            Change::MessageRemoved { queue, place } => cursor.write(REMOVED, queue, place, output),
            Change::MessageBackedOut {
                queue,
                place,
                count,
            } => {
                cursor.write(BACKED_OUT, queue, place, output);
                output.varint(count.into());
            }
            Change::QueueEmptied { queue } => {
                output.push(EMPTIED);
                output.varint(queue.0);
            }
            Change::RecordSet(ref set) => {
                write_parts(
                    RECORD_SET,
                    &[record::key(&set.key()), record::encode(set)],
                    output,
                );
            }
            Change::RecordDeleted(ref key) => {
                write_parts(RECORD_DELETED, &[record::key(key)], output)
            }
        }
        if output.len() > limit {
            return false;
        }
    }
    output.len() <= limit
}

pub fn read(
    mut input: &[u8],
    mut take: impl FnMut(Replayed) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (mut cursor, mut series, input) = (Cursor::default(), Series::default(), &mut input);
    let number = |input: &mut &[u8]| take_varint(input).ok_or_else(malformed);
    let part = |input: &mut &[u8]| take_bytes(input).map(<[u8]>::to_vec).ok_or_else(malformed);
    while let Some(&kind) = input.split_off_first() {
        take(match kind {
            QUEUE => {
                cursor = Cursor {
                    queue: Some(QueueId(number(input)?)),
                    place: 0,
                };
                continue;
            }
            STORED..=BACKED_OUT => {
                cursor.place ^= number(input)?;
                let (queue, place) = (cursor.queue.ok_or_else(malformed)?, Place(cursor.place));
                Replayed::Messages(match kind {
                    STORED => {
                        let heading = series.read(input)?;
                        let body = input
                            .split_off(..heading.body_length)
                            .ok_or_else(malformed)?;
                        Change::MessageStored {
                            queue,
                            place,
                            entry: heading.with_body(body)?,
                        }
                    }
                    PUBLISHED => Change::MessagePublished { queue, place },
                    REMOVED => Change::MessageRemoved { queue, place },
                    _ => Change::MessageBackedOut {
                        queue,
                        place,
                        count: number(input)? as u32,
                    },
                })
            }
            EMPTIED => Replayed::Messages(Change::QueueEmptied {
                queue: QueueId(number(input)?),
            }),
            RECORD_SET => Replayed::Record(part(input)?, Some(part(input)?)),
            RECORD_DELETED => Replayed::Record(part(input)?, None),
            _ => {
                return Err(Failure::Newer(format!(
                    "its journal has a change of kind {kind}"
                )));
            }
        })?;
    }
    Ok(())
}

impl Cursor {
    fn write(&mut self, kind: u8, queue: QueueId, place: Place, output: &mut Vec<u8>) {
        if self.queue.replace(queue) != Some(queue) {
            self.place = 0;
            output.push(QUEUE);
            output.varint(queue.0);
        }
        output.push(kind);
        output.varint(std::mem::replace(&mut self.place, place.0) ^ place.0);
    }
}

fn write_parts(kind: u8, parts: &[Vec<u8>], output: &mut Vec<u8>) {
    output.push(kind);
    for part in parts {
        output.varint(part.len() as u64);
        output.raw(part);
    }
}

fn malformed() -> Failure {
    Failure::Damaged("an entry of its journal cannot be read".into())
}
