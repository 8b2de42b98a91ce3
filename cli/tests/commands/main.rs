//! Each command's own behaviour, through the real binary.

mod dead_letters;
mod demonstrating;
mod distributing;
mod explaining;
mod fixture;
mod getting;
mod groups_and_segments;
mod managing;
mod putting;
mod triggering;
