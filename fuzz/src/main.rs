//! `FERRY_FUZZ` names the parser.
#![no_main]

use std::{env, sync::LazyLock};

use ferrymq_fuzz::{PARSERS, Parser};

static CHOSEN: LazyLock<&Parser> = LazyLock::new(|| {
    let name = env::var("FERRY_FUZZ").unwrap_or_default();
    let chosen = PARSERS.iter().find(|parser| parser.name == name);
    chosen.expect("set FERRY_FUZZ to mqsc, ini, rules or frames")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    (CHOSEN.accepts)(bytes);
});
