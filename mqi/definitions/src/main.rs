//! `ferry-headers DIRECTORY` writes the C headers there.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    let usage = || io::Error::other("usage: ferry-headers DIRECTORY");
    let directory = PathBuf::from(env::args_os().nth(1).ok_or_else(usage)?);
    fs::create_dir_all(&directory)?;
    for (name, text) in ferrymq_mqi_definitions::headers::all() {
        fs::write(directory.join(name), text)?;
    }
    Ok(())
}
