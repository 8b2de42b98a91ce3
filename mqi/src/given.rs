//! The caller's parameters, copied in and out.

use std::ops::{Deref, DerefMut};

use ferrymq_client::Error;
use ferrymq_conversion::{Charset, convert};
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{NATIVE, fault};
use ferrymq_proto::MAX_PROPERTY_BYTES;

use crate::Pointer;

/// A copy of a structure, as long as its version says. Later versions' fields have their initial values.
pub struct Given<S> {
    value: S,
    pub pointer: Pointer,
    bytes: Vec<u8>,
}

impl<S: Structure> Given<S> {
    pub fn read(pointer: Pointer, reason: i32) -> Result<Self, Error> {
        Self::with_version_at(pointer, S::ID.len(), reason)
    }

    pub fn optional(pointer: Pointer, reason: i32) -> Result<Option<Self>, Error> {
        (!pointer.is_null())
            .then(|| Self::read(pointer, reason))
            .transpose()
    }

    pub fn with_version_at(pointer: Pointer, offset: usize, reason: i32) -> Result<Self, Error> {
        let wrong = |why: &str| {
            fault(reason, format!("the {} {why}", S::NAME))
                .with_remedy(format!("Start from {}_DEFAULT.", S::NAME))
        };
        let start = pointer
            .read(offset + 4)
            .ok_or_else(|| wrong("is missing"))?;
        if !start.starts_with(S::ID.as_bytes()) {
            return Err(wrong("has the wrong StrucId"));
        }
        let version = i32::get(&start[offset..], Order::NATIVE);
        let length =
            S::length_of(version).ok_or_else(|| wrong(&format!("has no version {version}")))?;
        let bytes = pointer.read(length).unwrap_or_default();
        Ok(Self {
            value: S::decode(&bytes, Order::NATIVE),
            pointer,
            bytes,
        })
    }

    /// Writes it back, but for its version and the fields that its version lacks.
    pub fn store(mut self) {
        const ID_AND_VERSION: usize = 8;
        let length = self.bytes.len();
        self.bytes.resize(size_of::<S>(), 0);
        self.value.set(&mut self.bytes, Order::NATIVE);
        self.pointer
            .plus(ID_AND_VERSION)
            .write(&self.bytes[ID_AND_VERSION..length]);
    }
}

impl<S> Deref for Given<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.value
    }
}

impl<S> DerefMut for Given<S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.value
    }
}

/// A buffer and its length, which have been checked against each other.
#[derive(Clone, Copy)]
pub struct Buffer {
    pointer: Pointer,
    pub length: usize,
}

impl Buffer {
    /// The reasons are for a wrong length, and for a missing buffer.
    pub fn new(pointer: Pointer, length: i32, reasons: [i32; 2]) -> Result<Self, Error> {
        let length = usize::try_from(length)
            .map_err(|_| fault(reasons[0], format!("a length cannot be {length}")))?;
        if pointer.is_null() && length > 0 {
            return Err(fault(
                reasons[1],
                "a buffer is null, though its length is not 0",
            ));
        }
        Ok(Self { pointer, length })
    }

    pub fn of_message(pointer: Pointer, length: i32) -> Result<Self, Error> {
        Self::new(
            pointer,
            length,
            [MQRC_BUFFER_LENGTH_ERROR, MQRC_BUFFER_ERROR],
        )
    }

    pub fn read(self) -> Vec<u8> {
        self.pointer.read(self.length).unwrap_or_default()
    }

    /// Writes as much as fits, and returns whether that was all.
    pub fn fill(self, bytes: &[u8]) -> bool {
        self.pointer.write(&bytes[..bytes.len().min(self.length)]);
        bytes.len() <= self.length
    }
}

/// A place for a result. It is checked before the verb does anything that could not be told.
#[derive(Clone, Copy)]
pub struct Output(Pointer);

impl Output {
    pub fn new(pointer: Pointer, reason: i32) -> Result<Self, Error> {
        if pointer.is_null() {
            Err(fault(reason, "a parameter for a result is null"))
        } else {
            Ok(Self(pointer))
        }
    }

    pub fn set<T: Field>(self, value: T) {
        let mut bytes = vec![0; size_of::<T>()];
        value.set(&mut bytes, Order::NATIVE);
        self.0.write(&bytes);
    }

    pub fn set_length(self, length: usize) {
        self.set(i32::try_from(length).unwrap_or(i32::MAX));
    }
}

/// The text that a structure at `base` leads to.
pub fn text_at(
    base: Pointer,
    (address, offset, length): (Address, i32, i32),
    reason: i32,
) -> Result<String, Error> {
    Ok(text_of(&bytes_at(
        base.follow(address, offset),
        length,
        reason,
    )?))
}

/// `base` is the structure that holds it, or else the MQCHARV itself.
pub fn variable_text(base: Pointer, text: &MQCHARV, reason: i32) -> Result<String, Error> {
    let bytes = bytes_at(
        base.follow(text.VSPtr, text.VSOffset),
        text.VSLength,
        reason,
    )?;
    Ok(text_of(&convert(
        &bytes,
        charset(text.VSCCSID, MQENC_NATIVE),
        NATIVE,
    )?))
}

/// A length of -1 reads up to a terminator.
pub fn bytes_at(pointer: Pointer, length: i32, reason: i32) -> Result<Vec<u8>, Error> {
    let bytes = match usize::try_from(length) {
        Ok(length) if length <= MAX_PROPERTY_BYTES => pointer.read(length),
        Err(_) if length == MQVS_NULL_TERMINATED => pointer.read_terminated(MAX_PROPERTY_BYTES + 1),
        _ => None,
    };
    bytes.ok_or_else(|| {
        fault(
            reason,
            format!("a string is missing, or cannot have the length {length}"),
        )
    })
}

/// The program's own character set, and the queue manager's, are UTF-8.
pub fn charset(ccsid: i32, encoding: i32) -> Charset {
    Charset {
        ccsid: if ccsid == MQCCSI_Q_MGR || ccsid == MQCCSI_APPL {
            NATIVE.ccsid
        } else {
            ccsid
        },
        encoding: encoding as u32,
    }
}
