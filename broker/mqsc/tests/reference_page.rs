//! The reference page is what the tables generate.

use std::{env, fs};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/mqsc-reference.md");

#[test]
fn the_reference_page_is_up_to_date() {
    let generated = ferrymq_mqsc::reference_page();
    if env::var_os("UPDATE_DOCS").is_some_and(|value| value == "1") {
        fs::write(PAGE, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(PAGE).unwrap() == generated,
        "docs/mqsc-reference.md is stale: run UPDATE_DOCS=1 cargo test -p ferrymq-mqsc"
    );
}
