//! Backups, restores, and what channels do when one end is restored, cloned or made anew.

mod backups;
mod holds;
mod moving;
mod recreated;
mod refusals;
mod support;
