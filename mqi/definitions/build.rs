//! Turns the lists in `constants/` into Rust constants, and into a table for the headers.
//!
//! A list has one for each header. `PREFIX:` starts a family, and `NAME=VALUE` adds `PREFIX_NAME`. A value is
//! a number, `"text"` with `~` for a blank, `zeros:COUNT` or `hex:DIGITS`.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=constants");
    let (mut items, mut table, mut checks) = (String::new(), String::new(), String::new());
    for header in ["cmqc", "cmqxc", "cmqcfc", "cmqbc"] {
        let list = fs::read_to_string(format!("constants/{header}.txt"))?;
        let mut family = "";
        for word in list.split_whitespace() {
            let Some((name, value)) = word.split_once('=') else {
                family = word.trim_end_matches(':');
                continue;
            };
            let name = format!("{family}_{name}");
            let value = if let Ok(number) = value.parse::<i64>() {
                writeln!(items, "pub const {name}: i32 = {};", number as i32)?;
                // The crate that checks them lacks this structure.
                if family != "MQTMC" {
                    writeln!(checks, "same!({name});")?;
                }
                format!("Constant::Number({number})")
            } else if let Some(count) = value.strip_prefix("zeros:") {
                format!("Constant::Bytes(&[0; {count}])")
            } else if let Some(digits) = value.strip_prefix("hex:") {
                format!("Constant::Bytes(&[0x{digits}])")
            } else {
                let text = value.replace('~', " ");
                writeln!(items, "pub const {name}: &str = {text};")?;
                format!("Constant::Bytes(b{text})")
            };
            writeln!(table, "({header:?}, {name:?}, {value}),")?;
        }
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("constants.rs"), items)?;
    fs::write(out.join("table.rs"), format!("[{table}]"))?;
    fs::write(
        out.join("checks.rs"),
        format!("[{}]", checks.replace(';', ",")),
    )?;
    Ok(())
}
