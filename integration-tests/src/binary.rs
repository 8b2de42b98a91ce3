use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use serde_json::Value;

/// With the MQI's libraries beside it: the `ferry` that `FERRY_BIN` names, or else one built from this checkout in this profile.
pub fn path() -> &'static Path {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os("FERRY_BIN").map_or_else(build, PathBuf::from));
    &PATH
}

/// Cargo does not build one package's binary for another's tests, so one on disk may be stale.
fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .args([
            "build",
            "--quiet",
            "--workspace",
            "--lib",
            "--bin",
            "ferry",
            "--bin",
            "ferry-headers",
        ])
        .arg("--message-format=json-render-diagnostics")
        // Asking for examples selects the features that `cargo test` did, so its build is shared.
        .arg(if cfg!(debug_assertions) {
            "--examples"
        } else {
            "--release"
        })
        .stderr(Stdio::inherit());
    // Some build scripts watch these, which cargo set for this program, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let output = cargo.output().expect("cargo runs");
    assert!(output.status.success(), "ferry does not build");
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == "ferry")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the binary")
}
