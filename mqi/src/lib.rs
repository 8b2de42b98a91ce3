//! The MQI's verbs, on the Rust client. The crates in `c/` and `cobol/` export them.
//!
//! Only `boundary` touches the caller's memory, or has unsafe code.

mod attributes;
#[allow(unsafe_code)]
mod boundary;
mod callbacks;
mod connecting;
mod connection;
mod converting;
mod getting;
mod given;
mod lists;
mod objects;
mod outcome;
mod pipeline;
mod properties;
mod putting;
mod waiting;

pub use boundary::{Passed, Pointer};
pub use outcome::conclude;

/// Each takes its verb's parameters, but for the completion code and the reason.
pub mod verbs {
    pub use crate::{
        attributes::{inquire, set},
        callbacks::{control, register},
        connecting::{connect, connect_with},
        connection::{back_out, commit, disconnect},
        converting::convert_characters,
        getting::get,
        objects::{close, open},
        outcome::not_offered,
        pipeline::status,
        properties::{
            buffer_to_handle, create_handle, delete_handle, delete_property, handle_to_buffer,
            inquire_property, set_property,
        },
        putting::{put, put_one},
    };
}
