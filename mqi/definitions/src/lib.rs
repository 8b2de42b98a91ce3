//! The MQI's constants and structures, under their C names, and the headers that declare them.

#![allow(non_snake_case, clippy::upper_case_acronyms)]

mod field;
pub mod headers;
mod prototypes;
mod structure;
mod structures;

pub use field::{Address, Char, Chars, Field, Order, text_of};
pub use structure::{Layout, Member, Structure};
pub use structures::*;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));
