//! Random verbs, against a plain model of the rules and against no model at all.
//!
//! `FERRY_TEST_SEED` replays one run, and `FERRY_TEST_RUNS` sets how many are made.

#[path = "../support/mod.rs"]
mod support;

mod arbitrary;
mod comparison;
mod dice;
mod generator;
mod model;
mod nonsense;
mod rare_cases;
