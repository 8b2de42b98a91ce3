//! Compiles the stored format with protox, so that no `protoc` is needed.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=proto");
    prost_build::Config::new()
        .extern_path(".ferrymq.v1", "::ferrymq_proto::v1")
        .compile_fds(protox::compile(["store.proto"], ["proto", "../../proto"])?)?;
    Ok(())
}
