//! The files that `ferry` reads besides MQSC. They are apart from it so that they can be fuzzed.

pub mod ini;
pub mod rules;
