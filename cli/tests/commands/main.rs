//! Each command's own behaviour, through the real binary.

mod demonstrating;
mod explaining;
mod fixture;
mod getting;
mod managing;
mod putting;
